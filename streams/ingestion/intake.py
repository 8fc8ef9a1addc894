"""Where every source hands in its rows. An input is taken whole or not at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from streams.ingestion import event_ids, overlap
from streams.ingestion.backlog import Backlog
from streams.ingestion.outcome import Outcome
from streams.ingestion.stepper import Stepper
from streams.reading import ReadOptions, Rows, read_batches
from streams.reading.rows import stack
from streams.settings import Stream
from streams.store.notices import Kind, Notices
from streams.store.position import Position, Timing
from streams.store.writer import Writer
from streams.windows import MANY_STEPS, MAX_WINDOWS, Windows, check_counts
from tracker.errors import InputError

_TIMINGS = {"dates": "dates", "numbers": "plain numbers for times", "untimed": "no times"}
_ENDS = ("source", "target")


def check_timing(name: str, rows: pl.DataFrame, timing: Timing | None) -> Timing | None:
    """How a stream is timed once it has these rows. They must be timed as its others are."""
    if rows.is_empty():
        return timing
    found: Timing = "untimed"
    if "time" in rows.columns:
        found = "dates" if rows["time"].dtype.is_temporal() else "numbers"
    if timing and found != timing:
        raise InputError(
            f"{name} has {_TIMINGS[found]}, but the stream's other rows have {_TIMINGS[timing]}. "
            "Mend its time column, or give it a store of its own."
        )
    return found


class Intake:
    """Timed rows go to the backlog. An untimed input is a snapshot, and becomes a step at once.

    With `strict`, the inputs were named by hand: they are complete, and a bad one is an error.
    """

    def __init__(self, store: Writer, stream: Stream, strict: bool) -> None:
        self.store = store
        self.stream = stream
        self.strict = strict
        self.position = Position.of(store)
        self.notices = Notices(store)
        self.stepper = Stepper(store, stream)
        self.windows = Windows.of(stream, stream.lateness)
        self.outcome = Outcome()
        self.expected: int | None = None  # how many inputs the source has to look at, if it knows
        self.expects_older = False  # an unfinished input may hold rows older than those taken
        # Intervals whose windows depend on all the other rows. No commit may come while there are any.
        self.entangled: list[pl.DataFrame] = []
        self._reading = stream.reading
        self._resumed = self.position.rows_read > 0

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.store, self.position)

    @property
    def options(self) -> ReadOptions:
        """What the first rows settled holds for all later ones."""
        return self._reading.model_copy(update=self.position.settled)

    def read(self, source: Any, **changes: Any) -> Iterator[Rows]:
        # A store's ids are text, but the tracker looks up a Parquet file's integers faster as they are.
        keep_ids = self.stream.kind == "files" and not self.stream.features
        return read_batches([source], self.options.model_copy(update=changes), keep_ids=keep_ids)

    def take(self, name: str, batches: Iterable[Rows], whole_file: bool = False) -> None:
        """Count an input's rows. If that raises, none was counted. A `whole_file` may overlap another."""
        taken, after, changed = Outcome(inputs=1), replace(self.position), 0
        snapshots: dict[int, list[pl.DataFrame]] = {}  # an archive may hold several
        entangled, overlaps = [], None
        with self.store.undone_on_error(), self.backlog.undone_on_error():
            for batch in batches:
                rows = batch.frame
                if rows["source"].dtype != pl.Int64:
                    rows = rows.cast(dict.fromkeys(_ENDS, pl.String))
                if "id" in rows.columns:
                    rows, repeated, differing = event_ids.unseen(self.store, rows)
                    taken.repeated, changed = taken.repeated + repeated, changed + differing
                _count(taken, batch)
                after.settled = after.settled | dict(batch.settled)
                if rows.is_empty():
                    continue
                after.timing = check_timing(batch.name, rows, after.timing)
                if after.timing == "untimed":
                    snapshots.setdefault(batch.part, []).append(rows)
                    continue
                after.review_at, after.dated_by_name = 0.0, batch.dated_by_name
                if self._is_entangled(batch):
                    entangled.append(rows)
                else:
                    rows = self.windows.assign(rows)
                    if overlaps is None:  # only the first block, as later ones would meet their own file
                        overlaps = whole_file and "id" not in rows.columns and not batch.dated_by_name
                        overlaps = overlaps and overlap.repeats_open_rows(self.backlog, rows)
                    taken.late += self.backlog.add(rows)
                    self._check_windows(batch.name)
            self.stepper.close_snapshots([stack(frames) for frames in snapshots.values()])
        self.entangled += entangled
        self._book(taken, after)
        self.outcome.snapshots += [name] * bool(snapshots)
        self.notices.clear(name)
        if overlaps:
            self.notices.post(f"{name} (rows)", Kind.OVERLAP, overlap.REASON)
        if changed:
            reason = f"{changed:,} rows differ from those counted under the same event ids, and are left out"
            self.notices.post(f"{name} (event ids)", Kind.REWRITTEN, reason, changed)

    def finish(self) -> None:
        """Every input has been handed in."""
        if self.entangled:
            self.backlog.add(self.windows.assign(stack(self.entangled)))
            self._check_windows("the intervals")
            self.entangled, self.position.entangled = [], True

    def refuse(self, name: str, kind: Kind, reason: str, rows: int = 0, stamp: str = "") -> None:
        """Leave an input out, where the user will see it."""
        if self.strict:
            raise InputError(reason)
        self.notices.post(name, kind, self.stream.redact(reason), rows, stamp)

    def _is_entangled(self, batch: Rows) -> bool:
        found = "end" in batch.frame.columns and (
            self.stream.every is None or self.stream.open_ends == "ongoing"
        )
        if self.position.entangled or (found and (self._resumed or not self.strict)):
            raise InputError(
                f"{batch.name}: intervals that are ongoing, or have no --every, cannot be added bit by bit, "
                "as their windows depend on rows to come. Track all the files at once into a new folder."
            )
        return found

    def _check_windows(self, name: str) -> None:
        if len(self.backlog) >= (MAX_WINDOWS if self.windows.every else MANY_STEPS):
            try:
                check_counts(self.backlog.counts(), self.windows)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def _book(self, taken: Outcome, after: Position) -> None:
        after.rows_read += taken.rows
        after.rows_repeated += taken.repeated
        after.rows_late += taken.late
        after.rows_set_aside = dict(Counter(after.rows_set_aside) + taken.set_aside)
        vars(self.position).update(vars(after))
        for figure in ("inputs", "rows", "repeated", "set_aside", "self_loops", "late"):
            setattr(self.outcome, figure, getattr(self.outcome, figure) + getattr(taken, figure))
        self.outcome.notes = list(dict.fromkeys(self.outcome.notes + taken.notes))


def _count(taken: Outcome, batch: Rows) -> None:
    taken.rows += batch.total
    taken.set_aside.update(batch.set_aside)
    taken.self_loops += batch.loops
    taken.notes += batch.notes
