"""Result tables made straight from given labels, so that a report can be measured without tracking."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tracker import tables
from tracker.window import Time

GOLDEN_ANGLE = 2.39996  # spreads any number of communities evenly over a disc


def labelled_tables(
    nodes: pl.Series, steps: Iterable[tuple[Time, np.ndarray]], events: Sequence[Mapping[str, Any]] = ()
) -> Iterator[dict[str, pl.DataFrame]]:
    """Each step is a time and a label for each of `nodes`: -1 for no community, and -2 for absent.

    An event has `step`, `kind`, `community` and optionally `others`.
    """
    rng = np.random.default_rng(0)
    before = np.full(len(nodes), -1)
    for step, (time, given) in enumerate(steps):
        present, labels = np.flatnonzero(given > -2), np.maximum(given, -1)
        moved = np.flatnonzero(labels != before)
        ids, sizes = np.unique(labels[labels >= 0], return_counts=True)
        centres = 0.85 * np.sqrt((labels % 50 + 1) / 50) * np.exp(1j * GOLDEN_ANGLE * labels)
        points = centres[present] + rng.normal(0, 0.03, (len(present), 2)) @ [1, 1j]
        columns: dict[str, dict[str, Any]] = {
            "memberships": {
                "node": nodes.gather(present),
                "community": _nullable(labels[present]),
                "confidence": rng.beta(12, 1, len(present)),
                "active": rng.random(len(present)) < 0.95,
            },
            "moves": {
                "node": nodes.gather(moved),
                "before": _nullable(before[moved]),
                "after": _nullable(labels[moved]),
            },
            "communities": {"community": ids, "size": sizes},
            "positions": {"node": nodes.gather(present), "x": points.real, "y": points.imag},
            "events": _events([event for event in events if event["step"] == step], nodes, before, labels),
            "steps": {
                "provisional": [False],
                "nodes": [len(present)],
                "edges": [5 * len(present)],
                "communities": [len(ids)],
                "turnover": [len(moved) / len(nodes) if step else None],
            },
        }
        yield {name: _table(name, columns[name], step, time, nodes.dtype) for name in tables.TABLES}
        before = labels


def _nullable(labels: np.ndarray) -> pl.Series:
    return pl.Series(labels, dtype=pl.Int64).replace(-1, None)


def _events(
    events: list[Mapping[str, Any]], nodes: pl.Series, before: np.ndarray, after: np.ndarray
) -> dict[str, Any]:
    masks = [(before == event["community"], after == event["community"]) for event in events]
    return {
        "kind": [event["kind"] for event in events],
        "community": [event["community"] for event in events],
        "others": [event.get("others", []) for event in events],
        "size_before": [int(was.sum()) for was, _ in masks],
        "size_after": [int(now.sum()) for _, now in masks],
        "members": [nodes.filter(was != now).to_list() for was, now in masks],
    }


def _table(name: str, columns: dict[str, Any], step: int, time: Time, node: Any) -> pl.DataFrame:
    rows = len(next(iter(columns.values())))
    whole = {
        column: columns[column] if column in columns else [None] * rows for column in tables.COLUMNS[name]
    }
    return tables.build(name, whole, step, time, node)
