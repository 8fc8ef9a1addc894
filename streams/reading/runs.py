"""Rows in any order in, windows in order out: a sort by window that holds little in memory."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from streams.reading.limits import MEGABYTE
from streams.windows import count_rows, sum_counts

RUN_ROWS = 2_000_000  # rows sorted together: few enough to be quick, enough to keep the runs few
HELD_BYTES = 2048 * MEGABYTE  # later runs wait in a temporary folder
GROUP_ROWS = 2_000_000  # rows fetched together from the runs
VIEW_BYTES = 16  # what polars spends on a text cell besides its characters
INLINE_BYTES = 12  # shorter text fits inside those


@dataclass(frozen=True)
class _Run:
    rows: pl.DataFrame | Path
    counts: pl.DataFrame

    def between(self, first: pl.Series, last: pl.Series) -> pl.DataFrame:
        """The run's rows of the windows from `first` to `last`."""
        windows, rows = self.counts["window"], self.counts["rows"]
        offset = int(rows.filter(windows < first).sum())
        length = int(rows.filter(windows <= last).sum()) - offset
        if isinstance(self.rows, Path):
            return pl.scan_ipc(self.rows, glob=False).slice(offset, length).collect()
        return self.rows.slice(offset, length)


class Runs:
    """Frames with a `window` column, kept as sorted runs."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._pending: list[pl.DataFrame] = []
        self._pending_rows = self._held = 0
        self._sorting: Future[None] | None = None
        self._schemas: set[str] = set()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.counts = pl.DataFrame(schema={"window": pl.Null, "rows": pl.Int64})

    def add(self, frame: pl.DataFrame) -> None:
        self._pending.append(frame)
        self._pending_rows += frame.height
        if self._pending_rows >= RUN_ROWS:  # sorted on another thread, while the next rows are read
            self._wait()
            pool = ThreadPoolExecutor(1)
            self._sorting = pool.submit(self._keep, self._take_pending())
            pool.shutdown(wait=False)

    def flush(self) -> None:
        self._wait()
        if self._pending_rows:
            self._keep(self._take_pending())

    def _wait(self) -> None:
        if self._sorting is not None:
            self._sorting.result()

    def _take_pending(self) -> pl.DataFrame:
        frame = pl.concat(self._pending, how="diagonal_relaxed")
        self._pending, self._pending_rows = [], 0
        return frame

    def _keep(self, frame: pl.DataFrame) -> None:
        frame, counts = _by_window(frame)
        self.counts = sum_counts([self.counts, counts])
        self._schemas.add(str(frame.schema))
        self._held += _size(frame)
        if self._held <= HELD_BYTES:
            self._runs.append(_Run(frame, counts))
            return
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="driftgraph-")
        path = Path(self._folder.name, f"{len(self._runs)}.arrow")
        frame.write_ipc(path, compat_level=pl.CompatLevel.oldest())
        self._runs.append(_Run(path, counts))

    def __iter__(self) -> Iterator[tuple[Any, pl.DataFrame]]:
        """Each window and its rows."""
        groups = self.counts.with_columns(group=(pl.col("rows").cum_sum() - pl.col("rows")) // GROUP_ROWS)
        for group in groups.partition_by("group"):
            first, last = group["window"].head(1), group["window"].tail(1)
            pieces: list[list[pl.DataFrame]] = [[] for _ in range(group.height)]
            for run in self._runs:
                counts = run.counts.filter((run.counts["window"] >= first) & (run.counts["window"] <= last))
                if counts.is_empty():
                    continue
                rows, offset = run.between(first, last), 0
                places = group["window"].search_sorted(counts["window"].cast(group["window"].dtype))
                for place, count in zip(places, counts["rows"], strict=True):
                    pieces[place].append(rows.slice(offset, count))
                    offset += count
            for window, frames in zip(group["window"], pieces, strict=True):
                yield (
                    window,
                    pl.concat(frames, how="diagonal_relaxed" if len(self._schemas) > 1 else "vertical"),
                )


def _by_window(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows in order of their windows, without that column, and the count of each window's."""
    windows, rows = frame["window"], frame.drop("window")
    counts = count_rows(windows).sort("window")
    if windows.is_sorted():
        return rows, counts
    keys, distinct = windows.to_physical().to_numpy(), counts["window"].to_physical().to_numpy()
    spacing = np.diff(distinct).min()
    if keys.dtype.kind == "i" and (distinct[-1] - distinct[0]) // spacing < 2**16:
        keys = ((keys - distinct[0]) // spacing).astype(np.uint16)  # numpy sorts these by radix
    return rows.rechunk()[np.argsort(keys, kind="stable").astype(np.uint32)], counts


def _size(frame: pl.DataFrame) -> int:
    size = 0
    for column in frame:
        if column.dtype == pl.String:
            lengths = column.gather_every(1000).str.len_bytes()
            size += VIEW_BYTES * column.len() + 1000 * int(lengths.filter(lengths > INLINE_BYTES).sum())
        else:
            size += int(column.estimated_size())
    return size
