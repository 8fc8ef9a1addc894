"""A table's cells to checked rows: the stages in order."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from streams.reading import roles
from streams.reading.files import date_in_name
from streams.reading.formats import EMPTY
from streams.reading.ids import ENDS, as_ids, read_ids
from streams.reading.numbers import read_weights
from streams.reading.options import ReadOptions
from streams.reading.rows import Rows, stack
from streams.reading.table import LINE, Sieve, Table, shown
from streams.reading.times import read_times
from tracker.errors import InputError

COLUMNS = ("source", "target", "weight", "time", "end", "id", "key")
_CLOCK_ALONE = r"(?i)^\d\d?:\d\d"
_CLOCK_CELL = r"^[012]?\d:[0-5]\d(:[0-5]\d([.,]\d+)?)?(Z|[-+]\d\d:?\d\d)?$"


def normalise(table: Table, options: ReadOptions, known: dict[str, Any], keep_ids: bool) -> Rows:
    """Check a table's rows. `known` gains what its values prove, such as the order of day and month."""
    sieve = Sieve(table, table.cells, options.skip_bad_rows, known, repeated_lines=table.total is not None)
    for fault in table.faults:
        sieve.complain(fault)
        sieve.set_aside[fault.reason] += 1
    found = _roles(table, options)
    columns = {role: [table.cells[f"c{at}"] for at in positions] for role, positions in found.items()}
    labels = {role: " and ".join(map(table.label, positions)) for role, positions in found.items()}
    _check_types(table, found)
    _check_no_clock_is_an_id(table, found)
    for role in ("time", "end"):
        if table.sparse and role in columns:
            columns[role] = [column.replace("", None) for column in columns[role]]
        if len(columns.get(role, ())) == 2:
            columns[role] = [_date_with_clock(table, role, found[role])]
    sieve.frame = table.cells.select(LINE, **{role: cells[0] for role, cells in columns.items()})
    sieve.frame = sieve.frame.with_columns(
        as_ids(sieve, sieve.frame[role], False).alias(role) for role in ("id", "key") if role in found
    )
    read_ids(sieve, columns["target"], labels["target"], options, keep_ids and table.typed)
    if "id" in found:
        sieve.reject(pl.col("id").is_null(), "no event id", lambda row: "the event id is empty. Fill it in.")
    loners = _loners(table, sieve.frame["source"].dtype, options)
    named_date = None if "time" in found else date_in_name(table.name, options.length)
    if named_date:
        sieve.frame = pl.concat([sieve.frame, loners], how="diagonal_relaxed").with_columns(
            time=pl.lit(named_date)
        )
        sieve.repeated_lines, loners = True, loners.clear()
        labels["time"] = "the file's name"
        sieve.notes.append("A file with no time column is dated by its name.")
        read_times(sieve, "", options.model_copy(update={"time_format": None}))
    elif "time" in found:
        read_times(sieve, labels["time"], options)
    elif (sieve.frame.height or loners.height) and (flag := _flag_that_needs_times(options)):
        raise InputError(
            f"{table.name}: {flag} needs times, but there is no time column and no date in the name. "
            f"Name the column with --columns time=NAME, or leave out {flag}: each file is then one snapshot."
        )
    read_weights(sieve, options)
    loops = sieve.frame[LINE].filter(sieve.frame["source"] == sieve.frame["target"]).drop_nulls().n_unique()
    frame = sieve.frame.select(column for column in COLUMNS if column in sieve.frame.columns)
    if loners.height and ("time" not in found or frame.height):
        first = [pl.lit(frame["time"].sort()[:1]).first().alias("time")] if "time" in found else []
        frame = stack([frame, loners.with_columns(*first, weight=pl.lit(1.0))])
    return Rows(
        frame,
        table.name,
        (table.cells.height if table.total is None else table.total) + len(table.faults),
        dict(sieve.set_aside),
        loops,
        tuple(dict.fromkeys([*table.notes, *sieve.notes])),
        labels,
        table.form,
        dict(known),
        named_date is not None,
        table.header_lines,
    )


def _roles(table: Table, options: ReadOptions) -> roles.Roles:
    if table.form == EMPTY or (table.sparse and table.cells.is_empty()):
        return {"source": [0], "target": [1]}
    line = table.header_lines or (table.cells[LINE][0] if table.cells.height else 1)
    where = table.where(line) if table.separator else table.name
    if table.width < 2:
        raise InputError(
            f"{where}: there is one column, and an edge needs two. Set --separator, or check the file."
        )
    try:
        found = roles.assign_roles(
            table.names, table.width, options.columns, table.implied, table.index_columns
        )
        return roles.with_key(found, table.names, options.by)
    except InputError as error:
        first = table.cells.drop(LINE).head(1).rows() if table.names is None else []
        example = "".join(f" The row holds {shown(' '.join(filter(None, row)))}." for row in first)
        raise InputError(f"{where}: {error}{example}") from None


def _check_types(table: Table, found: roles.Roles) -> None:
    """Refuse a frame's column whose type cannot play its role."""
    for role, positions in found.items():
        for position in positions:
            kind = table.cells[f"c{position}"].dtype
            if role == "target" and isinstance(kind, pl.List):
                kind = kind.inner  # type: ignore[assignment]
            unfit = kind.is_nested() or (role in ("time", "end", "weight") and kind in (pl.Binary, pl.Object))
            if (
                unfit
                or (role == "weight" and kind.is_temporal())
                or (len(positions) > 1 and kind == pl.Duration)
            ):
                raise InputError(
                    f"{table.name}: the column {shown(table.label(position))} has the type {kind}, "
                    f"which cannot be the {role}. Convert it, or choose another with --columns."
                )


def _check_no_clock_is_an_id(table: Table, found: roles.Roles) -> None:
    """In a whitespace list, `2024-01-31 09:30:00` is two cells, which shifts the roles after it."""
    after = found["time"][-1] + 1 if "time" in found else None
    if table.names is not None or after not in (*found["source"], *found["target"]) or table.cells.is_empty():
        return
    cells = table.cells[f"c{after}"]
    if (
        cells.dtype == pl.String
        and re.match(_CLOCK_CELL, cells[0] or "")
        and cells.str.contains(_CLOCK_CELL).all()
    ):
        raise InputError(
            f"{table.where(table.cells[LINE][0])}: the id {shown(cells[0])} is a time of day. "
            "Give the date and the clock a role each, as in --columns time,time,source,target."
        )


def _date_with_clock(table: Table, role: str, positions: list[int]) -> pl.Series:
    """One column from a date's and a time of day's. Two whole times are an ambiguity."""
    day, clock = (table.cells[f"c{at}"].cast(pl.String) for at in positions)
    if day.str.contains(_CLOCK_ALONE).any():
        day, clock = clock, day
    if clock.count() and not clock.str.contains(_CLOCK_ALONE).any():
        raise InputError(f"{table.name}: {roles.ambiguity(role, [table.label(at) for at in positions])}")
    return day.str.replace(r"[ T]00:00:00(\.0+)?$", "") + " " + clock


def _loners(table: Table, kind: pl.DataType, options: ReadOptions) -> pl.DataFrame:
    """A self-loop for each node that has no edge, which is how a frame lists one."""
    nodes = [node for node in table.loners if str(node) not in options.exclude]
    return pl.DataFrame(dict.fromkeys(ENDS, pl.Series(nodes).cast(kind)))


def _flag_that_needs_times(options: ReadOptions) -> str | None:
    return next((f"--{name}" for name in ("every", "since", "until") if getattr(options, name)), None)
