"""The columns of every result table. Each table starts with `step` and `time`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from tracker.window import Time

UNTIMED = pl.Datetime("us")
EVENT_KINDS = ("birth", "death", "merge", "split", "grow", "shrink", "revival")

# `node` has the type of the ids that were given; text stands in for it here.
COLUMNS: dict[str, dict[str, Any]] = {
    "memberships": {"node": pl.String, "community": pl.Int64, "confidence": pl.Float32, "active": pl.Boolean},
    # A split's `community` is the parent and `others` its offspring. A merge's `community` is the
    # survivor and `others` those it absorbed. `members` are the nodes that the event moved.
    "events": {
        "kind": pl.String,
        "community": pl.Int64,
        "others": pl.List(pl.Int64),
        "size_before": pl.Int64,
        "size_after": pl.Int64,
        "members": pl.List(pl.String),
    },
    # A null `before` is a node that had no community, and a null `after` one that has none now.
    "moves": {"node": pl.String, "before": pl.Int64, "after": pl.Int64},
    "communities": {
        "community": pl.Int64,
        "size": pl.Int64,
        "active": pl.Int64,
        "confidence": pl.Float32,
        "joined": pl.Int64,
        "left": pl.Int64,
        "changed": pl.Boolean,
    },
    # The embedding seen from one fixed direction, within the unit disc, for drawing.
    "positions": {"node": pl.String, "x": pl.Float32, "y": pl.Float32},
    "steps": {
        "provisional": pl.Boolean,
        "nodes": pl.Int64,
        "active": pl.Int64,
        "edges": pl.Int64,
        "late_rows": pl.Int64,
        "remembered_edges": pl.Int64,
        "communities": pl.Int64,
        "events": pl.Int64,
        "turnover": pl.Float64,
        "signal": pl.Float64,  # above 1, groups stand out from the noise
        "half_life": pl.Float64,
        "persistence": pl.Float64,
        "saturation": pl.Float64,
        "trust": pl.Float64,
        "refined": pl.Boolean,
        "refinement": pl.String,
        "solver_block": pl.Int64,
        "solver_products": pl.Int64,
        "solver_residual": pl.Float64,
        "solver_status": pl.String,
        "solver_seconds": pl.Float64,
        "seconds": pl.Float64,
    },
}
TABLES = tuple(COLUMNS)
TIMINGS = ("solver_seconds", "seconds")
"""The only columns that may differ between two runs on the same rows."""


def schema(table: str, node: Any = pl.String) -> dict[str, Any]:
    """The columns of `table` after `step` and `time`, for node ids of type `node`."""
    by_node = {"node": node, "members": pl.List(node)}
    return {name: by_node.get(name, dtype) for name, dtype in COLUMNS[table].items()}


def stamp(frame: pl.DataFrame, step: int, time: Time) -> pl.DataFrame:
    """Put `step` and `time` in front of a frame's columns."""
    return _stamped(frame.get_columns(), step, time)


def build(table: str, columns: Mapping[str, Any], step: int, time: Time, node: Any) -> pl.DataFrame:
    """One step's rows of `table`."""
    types = schema(table, node).items()
    if not len(next(iter(columns.values()))):
        return _no_rows(_time_column(time).dtype, *types).clone()
    return _stamped([pl.Series(name, columns[name], dtype) for name, dtype in types], step, time)


@cache
def _no_rows(time: Any, *types: tuple[str, Any]) -> pl.DataFrame:
    """Most steps have no events, and an empty frame takes long to make."""
    return pl.DataFrame(schema={"step": pl.Int64, "time": time, **dict(types)})


def _time_column(time: Time) -> pl.Series:
    return pl.Series("time", [time], UNTIMED if time is None else None)


def _stamped(columns: list[pl.Series], step: int, time: Time) -> pl.DataFrame:
    """With no expressions: starting polars' query engine would cost a small step a fifth of its time."""
    front = pl.Series("step", [step], pl.Int64), _time_column(time)
    return pl.DataFrame([*(one.new_from_index(0, len(columns[0])) for one in front), *columns])


def empty(table: str) -> pl.DataFrame:
    """`table` with no rows."""
    return _no_rows(UNTIMED, *schema(table).items()).clone()
