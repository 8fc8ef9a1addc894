"""A stream's table of node features, as it stands at each step."""

from __future__ import annotations

from contextlib import suppress

import polars as pl

from streams.reading import ReadOptions, read_rows, read_table
from streams.settings import Stream
from streams.windows import Windows
from tracker.errors import InputError
from tracker.window import Time


class Features:
    """With a `time` column, a step gets each node's newest row from before the step's end."""

    def __init__(self, stream: Stream) -> None:
        self._name = str(stream.features)
        self._options = stream.reading
        table = read_table(stream.features)
        if "node" not in table.columns:
            raise InputError(
                f"{self._name} has no `node` column. Its columns are {', '.join(table.columns)}."
            )
        names = {"node", "time", "feature"}
        self._table = table.with_columns(_vectors(cells) for cells in table if cells.name not in names)
        self._windows: pl.Series | None = None

    def at(self, time: Time, step: int) -> pl.DataFrame:
        """For untimed snapshots, `time` holds step numbers."""
        if "time" not in self._table.columns:
            return self._table
        if self._windows is None:
            self._windows = self._read_windows(untimed=time is None)
        now = pl.Series([step if time is None else time])
        if now.dtype.is_temporal() != self._windows.dtype.is_temporal():
            raise InputError(
                f"{self._name}: its times and the edges' must both be dates, or both be numbers."
            )
        known = self._table.filter(self._windows.to_physical() <= now.to_physical()[0])
        key = ["node", "feature"] if "feature" in known.columns else ["node"]
        return known.unique(key, keep="last", maintain_order=True).drop("time")

    def _read_windows(self, untimed: bool) -> pl.Series:
        """Sort the table by time, and return each row's window. Times read as the edges' do."""
        shared = {"every", "timezone", "time_unit", "time_format", "day_first"}
        options = (
            ReadOptions(time_unit="step")
            if untimed
            else ReadOptions(**self._options.model_dump(include=shared))
        )
        as_edges = self._table.select("time", source=pl.lit("a"), target=pl.lit("b"))
        times = read_rows(as_edges, options, self._name).frame["time"]
        order = times.to_frame().with_row_index().sort("time", maintain_order=True)["index"]
        self._table = self._table[order]
        return Windows.of(options).starts(times[order])


def _vectors(cells: pl.Series) -> pl.Series:
    """Lists of numbers, where every cell is one. The tracker tells other text's numbers from categories."""
    if cells.count() and cells.str.contains(r"^\[[-+\d\s.,eE]*\]$").all():
        with suppress(pl.exceptions.PolarsError):
            return cells.str.json_decode(pl.List(pl.Float64))
    return cells
