"""Files as a source. They are only ever read, and each of their rows counts once."""

from __future__ import annotations

import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import polars as pl

from streams.reading import Rows, natural_key, read_batches
from streams.reading.files import in_natural_order
from streams.reading.table import Undecided
from streams.sources.body import NOTHING, Body, UnfinishedError
from streams.sources.ledger import Content, Known, Ledger, opening
from streams.sources.listing import Entry, list_files
from streams.store.notices import PROBLEMS, Kind, Notice
from tracker.errors import InputError

if TYPE_CHECKING:
    from streams.ingestion.intake import Intake

# A log's rows come roughly in time order: this is the least rank correlation of time with position.
LOG_ORDER = 0.9
# An unfinished file is compared by name with this many of the newest, so the cost stays flat.
RECENT_FILES = 100


class _RewrittenError(Exception):
    """Taking the file would count rows twice."""


class FileSource:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._notices = intake.notices
        self._ledger = Ledger(intake.store)
        entries = list_files(intake.stream, intake.strict)
        self._listed = {entry.name for entry in entries}
        changed = [entry for entry in entries if self._ledger.stamp(entry.name) != entry.stamp]
        self._changed = changed if intake.strict else in_natural_order(changed, lambda entry: entry.name)
        self._unfinished: list[str] = []  # files of which nothing is counted yet
        self._found_names = False

    def poll(self) -> Generator[None]:
        intake = self._intake
        for notice in self._notices.newest(Kind.SET_ASIDE) + self._notices.newest(Kind.WAITING):
            if notice.input not in self._listed and not intake.strict:
                self._notices.clear(notice.input)
        intake.expected = len(self._changed)
        yield
        suspects = []
        for entry in self._changed:
            problem = self._problem(entry)
            try:
                if problem is None:
                    self._consider(entry)
            except _RewrittenError:
                problem = Kind.REWRITTEN
            suspects += [entry] * (problem == Kind.REWRITTEN)
            yield
        # A log that starts afresh is no rewrite once its old lines have turned up under another name.
        for entry in suspects:
            try:
                if self._found_names or self._problem(entry) is None:
                    self._consider(entry)
            except _RewrittenError as reason:
                intake.refuse(entry.name, Kind.REWRITTEN, str(reason), stamp=self._stamp(entry))
        if self._unfinished:
            counted = self._ledger.names(RECENT_FILES)
            first = min(map(natural_key, self._unfinished))
            intake.expects_older = any(natural_key(name) > first for name in counted)

    def _stamp(self, entry: Entry) -> str:
        """A file that was left out is tried again when it changes, and when the way to read it does."""
        return f"{entry.stamp} {zlib.crc32(self._intake.options.model_dump_json().encode()):08x}"

    def _problem(self, entry: Entry) -> str | None:
        """What is known to be wrong with the file as it is now."""
        notice = None if self._intake.strict else self._notices.get(entry.name)
        return (
            notice.kind if notice and notice.kind in PROBLEMS and notice.stamp == self._stamp(entry) else None
        )

    def _consider(self, entry: Entry) -> None:
        """Take what can be taken of a file, or leave a notice that says why not."""
        notice = self._notices.get(entry.name)
        watched = not entry.settle or (notice is not None and time.time() - notice.since >= entry.settle)
        complete = _is_complete(entry, notice if watched else None)
        known, body = self._ledger.file(entry.name), None
        try:
            if not (complete or watched or known):
                raise UnfinishedError
            body = Body(entry.fetch(), complete)
            if complete and not entry.is_unchanged():
                complete, body = False, Body(entry.fetch(), complete=False)
            try:
                self._take(entry, body, complete, watched)
            except Undecided:
                self._learn_from_others(entry, body)
                self._take(entry, body, complete, watched)
        except UnfinishedError:
            if self._intake.strict:
                raise InputError(
                    f"{entry.name} changed while it was read. Run again once it is whole."
                ) from None
            self._unfinished += [entry.name] * (known is None)
            if notice is None or notice.kind not in PROBLEMS:
                self._notices.post(
                    entry.name, Kind.WAITING, "it may still be being written", stamp=entry.stamp
                )
        except InputError as error:
            rows = 0
            with suppress(InputError):
                rows = body.lines() if body and not known and not self._intake.strict else 0
            stamp = self._stamp(entry) if complete and body else ""
            self._intake.refuse(entry.name, Kind.SET_ASIDE, str(error), rows, stamp)

    def _learn_from_others(self, entry: Entry, body: Body) -> None:
        """01/02/2024 reads two ways, and a later file may show which is meant."""
        later = (other.fetch() for other in self._changed[self._changed.index(entry) + 1 :])
        with suppress(InputError):
            self._intake.position.settled |= next(
                read_batches(chain([body.source], later), self._intake.options)
            ).settled

    def _take(self, entry: Entry, body: Body, complete: bool, watched: bool) -> None:
        if self._ledger.file(entry.name) is None:
            self._ledger.follow_move(entry, body.digest, self._listed)
        known = self._ledger.file(entry.name)
        before = self._ledger.content(known.content) if known else None
        if known and known.digest == body.digest:
            content = known.content
            if (notice := self._notices.get(entry.name)) and notice.kind != Kind.DUPLICATE:
                self._notices.clear(entry.name)
        elif before and before.opening and self._continue(entry, body, before):
            content = before.id
        elif complete or watched:
            content = self._start(entry, body, before, complete)
        else:
            raise UnfinishedError
        self._ledger.record(entry, Known(entry.stamp if complete else "", body.digest, content))

    def _continue(self, entry: Entry, body: Body, before: Content) -> bool:
        """If the file is a known content and perhaps more lines, count those."""
        if body.digest == before.digest:
            self._notices.clear(entry.name)
            if entry.name != before.name:
                self._notices.post(
                    entry.name, Kind.DUPLICATE, f"its rows were counted once, in {before.name}"
                )
        elif added := body.after(before):
            times = self._count(entry, self._intake.read(added) if added.data.strip() else iter(()))
            newest = max(times if before.newest is None else [*times, before.newest], default=None)
            self._ledger.keep(before._replace(length=body.length, digest=body.digest, newest=newest))
        else:
            return False
        self._found_names = True
        return True

    def _start(self, entry: Entry, body: Body, before: Content | None, complete: bool) -> int | None:
        """A file that does not go on from what was counted under its name."""
        blank = not body.length  # a quiet hour's export, or a log that was just rotated
        if blank and self._intake.strict and len(self._listed) == 1 and not self._intake.position.rows_read:
            raise InputError(f"{body.name}: the file is empty. Export it again, or name another.")
        source = body.source if complete else body.after(NOTHING)
        batches = iter(()) if blank else self._intake.read(source)
        first = next(batches, None)
        rows = first.frame if first else pl.DataFrame()
        starts = opening(rows) if "time" in rows.columns else ""
        similar = self._ledger.starting_with(starts)
        if same := next((content for content in similar if self._continue(entry, body, content)), None):
            return same.id
        is_snapshot = not starts or (first is not None and first.dated_by_name)
        if "id" not in rows.columns and not (blank and before and before.has_ids):
            twins = [] if is_snapshot else [twin for twin in similar if twin.opens_like(starts)]
            self._refuse_overlap(entry, rows, before, twins)
        if not complete and (is_snapshot or not _is_log(rows)):
            raise UnfinishedError
        if self._unfinished and rows.height and not starts:  # untimed, so it counts in the order of names
            raise UnfinishedError
        times = self._count(entry, chain([first] if first else [], batches), whole=complete)
        if first is None or not (first.total or rows.height):
            return None
        content = Content(
            None,
            entry.name,
            body.length,
            body.digest,
            starts,
            max(times, default=None),
            first.header_lines,
            "id" in rows.columns,
        )
        return self._ledger.keep(content)

    def _refuse_overlap(
        self, entry: Entry, rows: pl.DataFrame, before: Content | None, twins: list[Content]
    ) -> None:
        if before and not self._was_rotated(entry, rows, before):
            raise _RewrittenError(
                f"{entry.name} has changed since it was counted, and is not counted again. "
                "Put the old file back, or run `driftgraph rebuild` to count everything as it is now."
            )
        if twins:
            raise _RewrittenError(
                f"{entry.name} starts with the same rows as {twins[0].name}, but then differs. "
                "If it is a correction, remove the older file and run `driftgraph rebuild`."
            )

    def _was_rotated(self, entry: Entry, rows: pl.DataFrame, before: Content) -> bool:
        """Whether the old lines live on under another name, and the new ones come after them."""
        if before.newest is None or not self._ledger.has_other_name(before, entry.name):
            return False
        return rows.is_empty() or ("time" in rows.columns and _times(rows).median() >= before.newest)

    def _count(self, entry: Entry, batches: Iterator[Rows], whole: bool = False) -> list[Any]:
        """Hand the rows in, and return each batch's newest time. A `whole` file must not change meanwhile."""
        times = []

        def watched() -> Iterator[Rows]:
            for batch in batches:
                if batch.timed and batch.frame.height:
                    times.append(_times(batch.frame).max())
                yield batch
            if whole and not entry.is_unchanged():
                raise UnfinishedError

        self._intake.take(entry.name, watched(), whole_file=whole)
        return times


def _is_complete(entry: Entry, first_seen: Notice | None) -> bool:
    # Where the file's clock is ahead of ours, it is complete once we have seen it rest.
    ahead = entry.modified > time.time()
    return entry.has_rested() or (
        ahead and first_seen is not None and first_seen.stamp.startswith(entry.stamp)
    )


def _times(rows: pl.DataFrame) -> Any:
    return rows["time"].to_physical()


def _is_log(rows: pl.DataFrame) -> bool:
    """An unsorted export that is slow to arrive would close windows early, so it has to finish first."""
    order = rows.select(pl.corr(pl.int_range(pl.len()), pl.col("time").rank("ordinal"))).item()
    return rows.height == 1 or order >= LOG_ORDER
