"""Rows that were read and are in no closed step yet."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from streams.store.position import Instant, Position
from streams.store.writer import Writer

# About a gigabyte. Further rows wait in the store, so that a long backlog needs no more memory.
ROWS_IN_MEMORY = 20_000_000
COLUMNS = ("window", "time", "source", "target", "weight")


@dataclass(eq=False)
class Lot:
    """Rows that came together, in window order. They are in memory, in the store, or in both."""

    rows: pl.DataFrame | None
    object: int | None
    height: int
    last_window: Instant
    late: bool


class Span(NamedTuple):
    lot: Lot
    offset: int
    length: int


class Backlog:
    """The rows of the open windows, and the late rows that wait for the next step to close.

    A staged lot is not rewritten as its windows close: `closed_until` says which of its rows are spent.
    """

    def __init__(self, store: Writer, position: Position) -> None:
        self._store = store
        self._position = position
        self._lots: list[Lot] = []
        self._spans: dict[Instant, list[Span]] = {}
        self._in_memory = 0
        self._dtype: pl.DataType | None = None  # of the windows, where they are dates
        for object_id, late in store.db.execute("SELECT object, late FROM staged").fetchall():
            self._hold(store.frame(object_id), bool(late), object_id)

    def add(self, assigned: pl.DataFrame) -> int:
        """Take rows that have a `window`. Returns how many of them are late."""
        rows = assigned.select(COLUMNS)
        if not rows["window"].is_sorted():
            rows = rows.sort("window")
        closed_until = self._position.closed_until
        late = 0 if closed_until is None else int((rows["window"].to_physical() <= closed_until).sum())
        self._hold(rows[:late], late=True)
        self._hold(rows[late:], late=False)
        return late

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Forget the rows that the block added if it raises."""
        before = len(self._lots)
        try:
            yield
        except Exception:
            added = set(self._lots[before:])
            del self._lots[before:]
            self._in_memory -= sum(lot.height for lot in added if lot.rows is not None)
            kept = {key: [s for s in spans if s.lot not in added] for key, spans in self._spans.items()}
            self._spans = {key: spans for key, spans in kept.items() if spans}
            raise

    def __len__(self) -> int:
        return len(self._spans)

    def as_times(self, windows: list[Instant]) -> pl.Series:
        """Windows' starts in the type of the rows' times."""
        starts = pl.Series("window", windows, strict=False)
        return starts.cast(self._dtype) if self._dtype else starts

    def counts(self) -> pl.DataFrame:
        windows = self.windows()
        return self.as_times(windows).to_frame().with_columns(rows=pl.Series(list(map(self.count, windows))))

    def windows(self) -> list[Instant]:
        """The open windows, oldest first."""
        return sorted(self._spans)

    def count(self, window: Instant) -> int:
        return sum(span.length for span in self._spans[window])

    def rows(self, window: Instant) -> pl.DataFrame:
        return pl.concat([self._read(*span) for span in self._spans[window]], how="vertical_relaxed")

    def is_open(self, window: Instant) -> bool:
        return window in self._spans

    def newest_rows(self, window: Instant, lots: int) -> pl.DataFrame:
        """The rows that the last so many lots gave to a window."""
        spans = self._spans[window][-lots:]
        return pl.concat([self._read(*span) for span in spans], how="vertical_relaxed")

    def late_rows(self) -> pl.DataFrame | None:
        lots = [self._read(lot, 0, lot.height) for lot in self._lots if lot.late]
        return pl.concat(lots, how="vertical_relaxed") if lots else None

    def close(self, window: Instant) -> None:
        """The oldest window is now a closed step, and that step took the late rows."""
        self._position.closed_until = window
        del self._spans[window]
        spent = [lot for lot in self._lots if lot.last_window <= window]
        if spent:
            self._lots = [lot for lot in self._lots if lot.last_window > window]
            self._release(spent)

    def compact(self) -> None:
        """Keep only the rows that are still needed, in as few lots as may be."""
        if sum(map(self.count, self._spans)) > ROWS_IN_MEMORY:
            return
        late, open_rows = self.late_rows(), [self.rows(window) for window in self.windows()]
        self._release(self._lots)
        self._lots, self._spans = [], {}
        if late is not None:
            self._hold(late.sort("window"), late=True)
        if open_rows:
            self._hold(pl.concat(open_rows, how="vertical_relaxed"), late=False)

    def save(self) -> None:
        """Stage whatever is only in memory, ahead of a commit."""
        for lot in self._lots:
            if lot.object is None and lot.rows is not None:
                lot.object = self._store.stage(lot.rows, lot.late)
        late = sum(lot.height for lot in self._lots if lot.late)
        self._position.rows_staged = late + sum(map(self.count, self._spans))

    def _hold(self, rows: pl.DataFrame, late: bool, object_id: int | None = None) -> None:
        if rows.is_empty():
            return
        self._dtype = rows["window"].dtype if rows["window"].dtype.is_temporal() else None
        windows = rows["window"].to_physical()
        lot = Lot(rows, object_id, rows.height, windows[-1], late)
        self._lots.append(lot)
        if not late:
            offset, closed_until = 0, self._position.closed_until
            for length, window in windows.rle().struct.unnest().iter_rows():
                if closed_until is None or window > closed_until:
                    self._spans.setdefault(window, []).append(Span(lot, offset, length))
                offset += length
        if self._in_memory + lot.height <= ROWS_IN_MEMORY:
            self._in_memory += lot.height
        else:
            lot.rows, lot.object = None, object_id or self._store.stage(rows, late)

    def _read(self, lot: Lot, offset: int, length: int) -> pl.DataFrame:
        if lot.rows is None:
            assert lot.object is not None
            if self._in_memory + lot.height > ROWS_IN_MEMORY:
                return self._store.frame(lot.object, offset, length)
            lot.rows = self._store.frame(lot.object)
            self._in_memory += lot.height
        return lot.rows.slice(offset, length)

    def _release(self, lots: list[Lot]) -> None:
        for lot in lots:
            if lot.rows is not None:
                self._in_memory -= lot.height
            if lot.object is not None:
                self._store.unstage(lot.object)
