"""`streams.read`: sources to the windows that the tracker takes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from streams.reading.batches import read_batches
from streams.reading.files import expand
from streams.reading.formats import EMPTY
from streams.reading.ids import RECIPIENT_MARK
from streams.reading.options import ReadOptions
from streams.reading.rows import Rows, check_alike, stack
from streams.reading.runs import Runs
from streams.windows import MAX_WINDOWS, STRAGGLERS, Windows, check_counts
from tracker.errors import InputError
from tracker.window import Window


def read(source: Any, every: Any = None, lateness: Any = None, **options: Any) -> Reading:
    """Read edges and cut them into windows, for `tracker.track`.

    `source` is a file, a folder, a glob, "-" for standard input, a polars or pandas frame, a networkx
    graph, a scipy sparse matrix, or a list of those. `every` is a length such as "1h", or a bare number
    in the time column's units. Without it, each distinct time or each untimed source is one snapshot.
    `ReadOptions` lists the other options. Direction is dropped later, by the tracker.

    >>> calls = pl.DataFrame({"from": [1, 2], "to": [2, 3], "date": ["2024-01-02", "2024-01-01"]})
    >>> [(str(window.time.date()), window.edges.height) for window in read(calls, every="1d")]
    [('2024-01-01', 1), ('2024-01-02', 1)]
    """
    settings = ReadOptions.of(every=every, **options)
    return Reading(
        read_batches(list_sources(source), settings, keep_ids=True), Windows.of(settings, lateness)
    )


def list_sources(source: Any) -> list[Any]:
    """Files in the order of `expand`, or Python's objects in the order given."""
    several = isinstance(source, list | tuple | Iterator) and not hasattr(source, "read")
    sources = list(source) if several else [source]
    if sources and all(isinstance(item, Mapping) for item in sources):
        return [sources]
    if all(isinstance(item, str | os.PathLike) for item in sources):
        return list(expand(sources))
    return sources


class Reading:
    """The windows of a stream in time order, and the account of its rows. It can be iterated again."""

    def __init__(self, batches: Iterator[Rows], windows: Windows) -> None:
        self._windows, self._runs = windows, Runs()
        self._cursor: Iterator[Window] | None = None
        self._newest: list[pl.Series] = []
        self._ids: set[pl.DataType] = set()
        accounts: list[Rows] = []
        first: Rows | None = None
        whole: list[Rows] = []  # intervals and event ids are judged against all the other rows
        for rows in batches:
            if rows.frame.height:
                first = first or replace(rows, frame=rows.frame.clear(1))
                check_alike(first, rows)
                if {"end", "id"} & set(rows.frame.columns):
                    whole.append(rows)
                else:
                    self._add(rows.frame, rows.part, rows.name)
            accounts.append(replace(rows, frame=rows.frame.clear(min(1, rows.frame.height))))
        account = account_of(accounts)
        self.total, self.set_aside = account.total, dict(account.set_aside)
        self.notes, self.roles, self.loops = account.notes, account.roles, account.loops
        self.timed = account.timed
        self._all_complete = windows.every is None and (not account.timed or account.dated_by_name)
        if whole:
            self._add_whole(whole)
        self._runs.flush()
        if not self._all_complete:
            self._check(account.name)

    def _add(self, frame: pl.DataFrame, part: int | pl.Series, name: str) -> None:
        self._ids.add(frame["source"].dtype)
        if "time" in frame.columns:
            self._newest.append(frame["time"].top_k(STRAGGLERS + 1))
            frame = self._windows.assign(frame)
        else:
            frame = frame.with_columns(window=pl.lit(part, pl.Int64))
        weighted = (frame["weight"] != 1).any()
        self._runs.add(frame.select("source", "target", *["weight"] * weighted, "window"))
        if self._runs.counts.height > MAX_WINDOWS:
            self._check(name)

    def _add_whole(self, batches: list[Rows]) -> None:
        frame = stack([rows.frame.with_columns(part=pl.lit(rows.part, pl.Int64)) for rows in batches])
        if "id" in frame.columns:
            repeated, rows = repeated_events(frame["id"])
            self.set_aside |= {"repeated event id": rows} if rows else {}
            frame = frame.filter(~repeated)
        self._add(frame, frame["part"], batches[0].name)

    def _check(self, name: str) -> None:
        try:
            check_counts(self._runs.counts, self._windows)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    @property
    def used(self) -> int:
        return self.total - sum(self.set_aside.values())

    def __len__(self) -> int:
        return self._runs.counts.height

    def __iter__(self) -> Iterator[Window]:
        closed = len(self)
        if not self._all_complete and closed:
            times = pl.concat([it.to_frame() for it in self._newest], how="vertical_relaxed").to_series()
            closed = self._windows.count_closed(self._runs.counts["window"], self._windows.watermark(times))
        for index, (start, edges) in enumerate(self._runs):
            weight = edges["weight"].fill_null(1.0) if edges.width > 2 else pl.Series(np.ones(edges.height))
            edges = pl.DataFrame({"source": edges["source"], "target": edges["target"], "weight": weight})
            if len(self._ids) > 1:  # integers in one source and text in another
                kind = pl.String if pl.String in self._ids else pl.Int128
                edges = edges.cast({"source": kind, "target": kind})
            yield Window(edges, start if self.timed else None, provisional=index >= closed)

    def __next__(self) -> Window:
        self._cursor = self._cursor or iter(self)
        return next(self._cursor)


def account_of(batches: list[Rows]) -> Rows:
    """The batches of a whole stream as one, which must hold something."""
    if not batches:
        raise InputError("there is nothing to read. Give at least one file or frame.")
    if all(rows.form == EMPTY for rows in batches):
        raise InputError(f"{batches[0].name}: the file is empty. Export it again, or name another.")
    return Rows.concat(batches)


def repeated_events(ids: pl.Series) -> tuple[pl.Series, int]:
    """Which ids came before, and how many source rows that is: a message has an id for each recipient."""
    repeated = ids.is_not_null() & ~ids.is_first_distinct()
    counts = ids.filter(repeated).value_counts(name="rows")
    events = counts.group_by(pl.col("id").str.split(RECIPIENT_MARK).list.first()).agg(pl.col("rows").max())
    return repeated, int(events["rows"].sum())
