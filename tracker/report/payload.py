"""The data that the page's scripts draw from."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from tracker.report import palette, story
from tracker.report.alluvial import HEIGHT, WIDTH, Alluvial
from tracker.report.overview import Overview
from tracker.report.packing import pack
from tracker.report.paths import Paths

MAX_LISTED = 2000
MAX_SIZE_ROWS = 150_000  # communities x columns
MAX_EVENTS = 3000
# Column of `steps`, and how a column that stands for several steps sums them up.
CURVES = {
    "edges": pl.Expr.mean,
    "communities": pl.Expr.last,
    "turnover": pl.Expr.mean,
    "signal": pl.Expr.mean,
    "solver_residual": pl.Expr.max,
}


def listed_communities(overview: Overview, alluvial: Alluvial) -> pl.DataFrame:
    """The communities that get a page of their own: those with a band, then the largest."""
    columns = overview.sizes.group_by("community").agg(columns=pl.len())
    return (
        overview.catalogue.join(columns, on="community", how="left", maintain_order="left")
        .sort(~pl.col("community").is_in(alluvial.bands.communities), maintain_order=True)
        .filter(pl.col("columns").fill_null(0).cum_sum() <= MAX_SIZE_ROWS)
        .head(MAX_LISTED)
    )


def build_payload(
    overview: Overview, alluvial: Alluvial, paths: Paths, listed: pl.DataFrame
) -> dict[str, Any]:
    bands = alluvial.bands
    return {
        "box": [WIDTH, HEIGHT],
        "columns": _columns(overview, alluvial),
        "bands": {
            "communities": bands.communities,
            "inks": [palette.ink_on(colour) for colour in bands.colours],
            "sizes": pack(bands.sizes, "i4"),
            "tops": pack(np.round(bands.tops * HEIGHT), "u2"),
            "heights": pack(np.round(bands.heights * HEIGHT), "u2"),
            "folded": bands.folded,
        },
        "otherColour": palette.OTHER,
        "communities": _communities(overview, alluvial, paths, listed),
        "sizes": _sizes(overview, listed),
        "events": _events(overview, alluvial),
        "nodes": paths.data,
        "allNodes": overview.activity.height,
        "curves": _curves(overview),
    }


def _columns(overview: Overview, alluvial: Alluvial) -> dict[str, Any]:
    clock, axis = overview.clock, overview.axis
    edges = {"starts": axis.starts, "ends": axis.ends, "lefts": alluvial.lefts, "rights": alluvial.rights}
    return {
        **{name: np.round(values, 7).tolist() for name, values in edges.items()},
        "labels": [clock.label(position) for position in axis.positions],
        "ticks": list(map(clock.tick, axis.positions, [0, *axis.positions])),
        "centredTicks": not clock.within_days,
        "gaps": [[gap.column, gap.length] for gap in axis.gaps],
    }


def _communities(
    overview: Overview, alluvial: Alluvial, paths: Paths, listed: pl.DataFrame
) -> list[dict[str, Any]]:
    clock = overview.clock
    return [
        {
            "id": community,
            "name": (name := overview.name(community)).full,
            "short": name.short,
            "attribute": name.attribute,
            "colour": alluvial.bands.colour(community),
            "peak": peak,
            "life": [clock.label(int(position)) for position in np.searchsorted(clock.steps, [first, last])],
            "core": paths.cores.get(community, []),
        }
        for community, peak, first, last in listed.select("community", "peak", "first", "last").rows()
    ]


def _sizes(overview: Overview, listed: pl.DataFrame) -> dict[str, Any]:
    """Size, joiners and leavers of each listed community, in each column where it has any."""
    keys = ["community", "column"]
    rows = overview.sizes
    for side, name in (("after", "joined"), ("before", "left")):
        moved = overview.changes.group_by("column", community=side).agg(pl.len().alias(name))
        rows = rows.join(moved, on=keys, how="full", coalesce=True)
    rows = rows.filter(pl.col("community").is_in(listed["community"].implode())).fill_null(0).sort(keys)
    return {column.name: pack(column, "i4") for column in rows}


def _events(overview: Overview, alluvial: Alluvial) -> list[dict[str, Any]]:
    return [
        {
            "kind": event["kind"],
            "community": event["community"],
            "others": event["others"] or [],
            "step": event["step"],
            "column": event["column"],
            "when": overview.clock.label(event["position"]),
            "told": story.tell(event),
            "moved": event["moved"],
            "sizes": [event["size_before"] or 0, event["size_after"] or 0],
            "mark": alluvial.mark(event),
        }
        for event in overview.events.head(MAX_EVENTS).iter_rows(named=True)
    ]


def _curves(overview: Overview) -> dict[str, list[Any]]:
    figures = pl.col(*CURVES).cast(pl.Float64)
    curves = (
        overview.steps.with_columns(pl.when(figures.is_finite()).then(figures))
        .group_by(overview.axis.column(), maintain_order=True)
        .agg(
            *(sum_up(pl.col(name)) for name, sum_up in CURVES.items()),
            pl.col("solver_status").drop_nulls().unique().sort(),
        )
        .with_columns(
            pl.col("turnover", "signal", "solver_residual").round_sig_figs(3), pl.col("edges").round()
        )
    )
    return curves.drop("column").to_dict(as_series=False)
