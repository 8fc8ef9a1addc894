"""The nodes that the page can search, and the sample of them that it draws step by step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tracker.report.overview import Overview
from tracker.report.packing import pack

MAX_SAMPLE = 5000  # more dots than this hide each other
SAMPLE_CELLS = 500_000  # nodes x columns, at up to four bytes of page each
SEARCH_BYTES = 4_500_000  # with the sample and the alluvial, this keeps the page under 10 MB
RUN_BYTES = 5  # one stay in one community, packed
ESCAPED = r"""[<>&'"\\\x00-\x1f]"""  # characters that take up to six bytes in the page
MAX_ATTRIBUTES = 8
CORE_MEMBERS = 12
NO_COMMUNITY = -1
# A cell is 0 for an absent node, and otherwise 1 + its confidence in percent, plus ACTIVE.
UNKNOWN_CONFIDENCE, ACTIVE = 101, 128
NO_POSITION = -128
OUTLIERS, MARGIN = 0.002, 1.05  # the map is fitted to all but this share of dots on each side


@dataclass(frozen=True)
class Paths:
    """Nodes are numbered from the most active down; the first `sampled` of them are drawn."""

    searchable: int
    sampled: int
    data: dict[str, Any]
    cores: dict[int, list[int]]


def trace_paths(overview: Overview) -> Paths:
    # A hash breaks ties, which makes a fair sample.
    nodes = overview.activity.sort(-pl.col("active"), pl.col("node").hash(0)).select("node")
    numbers = nodes.with_row_index("number")
    runs = _runs(overview).join(numbers, on="node").drop("node")
    nodes = _fitting(overview, nodes, runs)
    sampled = min(nodes.height, MAX_SAMPLE, SAMPLE_CELLS // max(len(overview.axis), 1))
    if overview.anonymise:
        nodes = nodes.head(sampled)
    runs = runs.filter(pl.col("number") < nodes.height)
    cells, places = _sample(overview, numbers.head(sampled))
    if overview.anonymise:
        order = _order_by_content(runs, cells, places)
        cells, places = cells[order], places[:, order]
        runs = runs.with_columns(number=np.argsort(order)[runs["number"].to_numpy()])
    runs = runs.sort(pl.col("number").cast(pl.Int64) * len(overview.axis) + pl.col("column"))
    data = {
        "count": nodes.height,
        "sampled": sampled,
        "runCounts": pack(np.bincount(runs["number"].to_numpy(), minlength=nodes.height), "u1"),
        "runColumns": pack(runs["column"], "u1"),
        "runCommunities": pack(runs["community"].fill_null(NO_COMMUNITY), "i4"),
        "runConfidences": pack(runs["confidence"].round().fill_null(UNKNOWN_CONFIDENCE), "u1"),
        "cells": pack(cells, "u1"),
        "places": pack(places, "i1") if (places != NO_POSITION).any() else None,
    }
    if overview.anonymise:
        return Paths(0, sampled, data, {})
    headers = overview.node_table.attributes
    data |= {
        "ids": nodes["node"].to_list(),
        "names": nodes["name"].fill_null("").to_list() if nodes["name"].count() else None,
        "attributes": [[headers[c], nodes[c].fill_null("").to_list()] for c in headers if c in nodes.columns],
    }
    return Paths(nodes.height, sampled, data, _cores(overview, numbers.head(nodes.height)))


def _runs(overview: Overview) -> pl.DataFrame:
    """The column in which each stay begins, with the node's mean confidence in that community."""
    opening = (
        overview.scan("memberships")
        .filter((pl.col("step") == overview.first_step) & pl.col("community").is_not_null())
        .select(pl.col("node").cast(pl.String), column=pl.lit(0, pl.Int64), community="community")
        .collect()
    )
    runs = pl.concat([opening, overview.changes.select("node", "column", community="after")])
    return runs.join(
        overview.tenures.select("node", "community", "confidence"), on=["node", "community"], how="left"
    )


def _fitting(overview: Overview, nodes: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """As many of `nodes` as fit the page, with their names and attributes."""
    cost = RUN_BYTES * np.bincount(runs["number"].to_numpy(), minlength=nodes.height)
    if not overview.anonymise:
        table = overview.node_table.rows
        nodes = nodes.join(table[:, : 2 + MAX_ATTRIBUTES], on="node", how="left", maintain_order="left")
        escapes = pl.all().str.count_matches(ESCAPED) * len("u003c")
        quoted = (pl.all().str.len_bytes() + escapes).fill_null(0) + len('"",')
        cost += nodes.select(pl.sum_horizontal(quoted)).to_series().to_numpy()
    return nodes.head(int(np.searchsorted(cost.cumsum(), SEARCH_BYTES, "right")))


def _sample(overview: Overview, numbers: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The sampled nodes' cells (node x column) and places in the embedding (2 x node x column)."""
    axis = overview.axis

    def rows(table: str, *values: pl.Expr) -> list[np.ndarray]:
        source = overview.scan(table)
        wanted = numbers.cast({"node": source.collect_schema()["node"]})
        chosen = source.filter(axis.drawn() & pl.col("node").is_in(wanted["node"].implode()))
        found = chosen.select("step", "node", *values).collect(engine="streaming").join(wanted, on="node")
        return [
            column.to_numpy()
            for column in found.select("number", axis.column(), pl.exclude("step", "node", "number"))
        ]

    cells = np.zeros((numbers.height, len(axis)), np.uint8)
    confidence = (pl.col("confidence").fill_nan(None) * 100).round().fill_null(UNKNOWN_CONFIDENCE)
    number, column, cell = rows("memberships", confidence + 1 + ACTIVE * pl.col("active"))
    cells[number, column] = cell
    places = np.full((2, *cells.shape), NO_POSITION, np.int8)
    number, column, *coordinates = rows("positions", pl.col("x"), pl.col("y"))
    points = np.array(coordinates, float)
    known = np.isfinite(points).all(axis=0)
    if known.any():
        low, high = np.quantile(points[:, known], [OUTLIERS, 1 - OUTLIERS], axis=1, keepdims=True)
        reach = MARGIN * (high - low).max() / 2 or 1
        fitted = ((points[:, known] - (low + high) / 2) / reach).clip(-1, 1)
        places[:, number[known], column[known]] = np.round(fitted * 127)
    return cells, places


def _order_by_content(runs: pl.DataFrame, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """An order of the nodes that owes nothing to their ids, so that a row's number gives none away."""
    marks = np.zeros((2, *cells.shape), np.int64)
    where = runs["number"].to_numpy(), runs["column"].to_numpy()
    marks[0][where] = runs["community"].fill_null(NO_COMMUNITY).to_numpy() + 2
    marks[1][where] = runs["confidence"].round().fill_null(0).to_numpy()
    return np.lexsort(np.hstack([*places, cells, *marks[::-1]]).T) if cells.size else np.arange(len(cells))


def _cores(overview: Overview, numbers: pl.DataFrame) -> dict[int, list[int]]:
    """Each community's members who were active in it longest and most surely."""
    members = overview.tenures.drop_nulls("community").join(numbers, on="node")
    best = pl.col("number").sort_by("loyalty", "number", descending=[True, False]).head(CORE_MEMBERS)
    return dict(members.group_by("community").agg(best).rows())
