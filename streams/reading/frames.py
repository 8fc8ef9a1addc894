"""Parquet, Arrow, and what Python holds (polars, pandas, networkx, scipy) to cells."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from streams.reading import roles
from streams.reading.options import ReadOptions
from streams.reading.records import from_records
from streams.reading.table import Table, numbered
from streams.reading.unpack import Content
from tracker.errors import InputError

BATCH_ROWS = 4_000_000


def _wanted(names: list[str], options: ReadOptions) -> set[int]:
    """The columns that have a role. Others may be large, or of a type that polars cannot hold."""
    if options.header:
        return set(range(len(names)))
    try:
        found = roles.with_key(roles.assign_roles(names, len(names), options.columns), names, options.by)
    except InputError:
        return set()  # raised again, with the source's name, when the roles are needed
    return {position for positions in found.values() for position in positions}


def _from_lazy(frame: pl.LazyFrame, name: str, form: str, options: ReadOptions) -> Iterator[Table]:
    names = frame.collect_schema().names()
    wanted = _wanted(names, options)
    kept = frame.select(pl.nth(sorted(wanted | {0}))) if names else frame
    if form != "Parquet":
        yield _table(kept.collect(), names, 1, name, form)
        return
    for offset in itertools.count(0, BATCH_ROWS):
        batch = kept.slice(offset, BATCH_ROWS).collect()
        yield _table(batch, names, offset + 1, name, form)
        if batch.height < BATCH_ROWS:
            return


def _table(batch: pl.DataFrame, names: list[str], first: int, name: str, form: str) -> Table:
    padded = batch.with_columns(pl.lit(None).alias(column) for column in names if column not in batch.columns)
    return Table(
        name, form, numbered(padded.select(pl.selectors.by_name(names)), first), names, "row", typed=True
    )


def read_columnar(content: Content, options: ReadOptions) -> Iterator[Table]:
    form = "Parquet" if content.head.startswith(b"PAR1") else "Arrow"
    source = content.path.absolute() if content.path else io.BytesIO(content.whole())
    scan: Any = pl.scan_parquet if form == "Parquet" else pl.scan_ipc
    try:
        yield from _from_lazy(scan(source, glob=False, hive_partitioning=False), content.name, form, options)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{content.name}: the file is damaged or cut short ({cause}). Copy it again."
        ) from None


def from_python(source: Any, name: str, options: ReadOptions) -> Iterator[Table]:
    library = type(source).__module__.partition(".")[0]
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield from _from_lazy(source.lazy(), name, "a polars frame", options)
    elif isinstance(source, list | tuple):
        yield from_records(source, name)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        yield _from_pandas(source, name, options)
    elif hasattr(source, "is_multigraph") or library == "scipy":
        yield _from_graph(source, name)
    elif library == "pyarrow":
        yield from _from_lazy(pl.DataFrame(source).lazy(), name, "an Arrow table", options)
    else:
        raise InputError(
            f"a {type(source).__name__} cannot be read. Give a path, a polars or pandas frame, "
            "a networkx graph, a scipy sparse matrix or a list of dicts."
        )


def _from_pandas(frame: Any, name: str, options: ReadOptions) -> Table:
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if not roles.by_position(options.columns):
        if levels:
            frame = frame.reset_index(levels)
        elif frame.index.dtype.kind == "M" and "time" not in map(roles.role_of, map(str, frame.columns)):
            frame = frame.reset_index(names="time")
    names = [str(column) for column in frame.columns]
    wanted = _wanted(names, options)
    columns = [
        (
            _pandas_column(frame.iloc[:, at]) if at in wanted else pl.repeat(None, len(frame), eager=True)
        ).alias(str(at))
        for at in range(len(names))
    ]
    return Table(name, "a pandas frame", numbered(pl.DataFrame(columns)), names, "row", typed=True)


def _pandas_column(column: Any) -> pl.Series:
    if column.dtype.kind == "M" and not hasattr(column.dtype, "pyarrow_dtype"):
        zoned = column.dt.tz is not None  # through numpy, as polars needs pyarrow for zones and for seconds
        wall = column.dt.tz_convert(None) if zoned else column
        return pl.Series(wall.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC" if zoned else None)
    try:
        return pl.from_pandas(column)  # type: ignore[return-value]
    except (ImportError, TypeError, ValueError, OverflowError):  # no pyarrow, or values of several types
        return _series(column.astype(object).where(column.notna(), None).tolist())


def _series(values: list[Any]) -> pl.Series:
    """Integers stay integers. Anything else, or a mixture, is text."""
    values = [value.item() if hasattr(value, "item") else value for value in values]
    if all(value is None or (type(value) is int and abs(value) < 2**63) for value in values):
        return pl.Series(values, dtype=pl.Int64)
    return from_records([{"": value} for value in values], "").cells["c0"].replace("", None)


def _from_graph(graph: Any, name: str) -> Table:
    """A networkx graph, whose edge attributes are columns, or a sparse matrix."""
    from tracker.graph.edges import edge_frame

    frame = edge_frame(graph, signed=True)  # its edges, then a self-loop for each node
    if hasattr(graph, "is_multigraph"):
        attributes = [{"source": None, "target": None} | values for _, _, values in graph.edges(data=True)]
        table, count = from_records(attributes, name, "a networkx graph", "edge"), len(attributes)
    else:
        count = frame.height - graph.shape[0]
        table = Table(name, "a sparse matrix", numbered(frame.head(count)), frame.columns, "entry")
    source, target, nodes = frame["source"].head(count), frame["target"].head(count), frame["source"][count:]
    loners = nodes.filter(~nodes.is_in(pl.concat([source, target]).implode()))
    return replace(
        table, cells=table.cells.with_columns(c0=source, c1=target), typed=True, loners=loners.to_list()
    )
