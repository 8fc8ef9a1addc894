"""The alluvial as an SVG file, for slides and papers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tracker.report import story
from tracker.report.alluvial import Alluvial, draw_alluvial
from tracker.report.bands import OTHER
from tracker.report.overview import Overview
from tracker.report.page import alluvial_notes
from tracker.report.payload import MAX_EVENTS
from tracker.report.rendering import NOT_XML, templates

PLOT_WIDTH = 1120
TICK_ROOM = 125  # pixels for one date
MARK_ROOM = 20


def render_svg(overview: Overview) -> str:
    alluvial = draw_alluvial(overview)
    names = ["other" if c == OTHER else overview.name(c).full for c in alluvial.bands.communities]
    svg = (
        templates()
        .get_template("alluvial.svg.j2")
        .render(
            width=PLOT_WIDTH,
            alluvial=alluvial,
            axis=overview.axis,
            headline=story.headline(overview),
            names=names,
            labels=_labels(alluvial, names, {gap.column for gap in overview.axis.gaps}),
            ticks=_ticks(overview),
            marks=_marks(overview, alluvial),
            notes=alluvial_notes(overview, alluvial),
        )
    )
    return NOT_XML.sub("\ufffd", svg)


def _labels(alluvial: Alluvial, names: list[str], gaps: set[int]) -> list[tuple[int, float, float]]:
    """(band, x, y) of each name that fits: where its band first runs level and thick for long enough."""
    bands, labels = alluvial.bands, []
    for band, name in enumerate(names):
        tops, bottoms = bands.tops[band], bands.tops[band] + bands.heights[band]
        length = (7 * len(name) + 2 * MARK_ROOM) / PLOT_WIDTH
        for first in np.flatnonzero(alluvial.lefts + length <= 1):
            stop = np.searchsorted(alluvial.rights, alluvial.lefts[first] + length) + 1
            top, bottom = tops[first:stop].max(), bottoms[first:stop].min()
            if (bottom - top) * alluvial.pixels >= 10 and gaps.isdisjoint(range(first, stop - 1)):
                labels.append(
                    (band, alluvial.lefts[first] * PLOT_WIDTH, (top + bottom) / 2 * alluvial.pixels)
                )
                break
    return labels


def _ticks(overview: Overview) -> list[tuple[float, str]]:
    ticks: list[tuple[float, str]] = []
    for position, x in zip(overview.axis.positions, overview.axis.starts * PLOT_WIDTH, strict=True):
        if not ticks or ticks[-1][0] + TICK_ROOM <= x <= PLOT_WIDTH - TICK_ROOM / 2:
            ticks.append((x, overview.clock.label(position)))
    return ticks


def _marks(overview: Overview, alluvial: Alluvial) -> list[dict[str, Any]]:
    """The biggest events, as many as fit without touching."""
    marks: list[dict[str, Any]] = []
    for event in overview.events.head(MAX_EVENTS).iter_rows(named=True):
        if place := alluvial.mark(event):
            x, y = place[0] * PLOT_WIDTH, place[1] * alluvial.pixels
            if all(np.hypot(x - mark["x"], y - mark["y"]) >= MARK_ROOM for mark in marks):
                marks.append({"kind": event["kind"], "x": x, "y": y})
    return marks
