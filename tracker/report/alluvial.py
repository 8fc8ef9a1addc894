"""The alluvial's shapes, drawn once for both the page and the SVG file.

They fill a box of WIDTH x HEIGHT that is stretched to fit, so zooming only changes the view.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tracker.report.axis import Axis
from tracker.report.bands import OTHER, Bands, lay_bands
from tracker.report.overview import RESIZING, Overview

WIDTH, HEIGHT = 100_000, 10_000
BEND = 0.42  # the share of a column, on either side, in which bands move to their next place
MAJOR_FLOW = 0.3  # a ribbon with this share of a band branches off it; smaller ones pass behind
FAINT_FLOW = 0.03  # ribbons under this share of both bands are everyday churn, and are left out
THIN_FLOW = 0.0012  # of the height: under a pixel
ROOMY_COLUMNS = 25  # with more, ribbons are so steep that thin ones only look like scratches
MAX_RIBBONS = 900
TUCK = 0.08  # a ribbon reaches this share of its length into each band, which hides the seam


class Ribbon(NamedTuple):
    source: int
    target: int
    nodes: int
    major: bool
    outline: str


class Span(NamedTuple):
    top: float
    bottom: float


@dataclass(frozen=True)
class Alluvial:
    bands: Bands
    outlines: list[str]
    ribbons: list[Ribbon]
    hidden_moves: int
    """Changes of community in ribbons too small to draw."""
    lefts: np.ndarray
    rights: np.ndarray
    """The level stretch of each column, on a scale of 0 to 1."""

    @property
    def ribbon_pairs(self) -> list[tuple[int, int]]:
        return sorted({(ribbon.source, ribbon.target) for ribbon in self.ribbons})

    @property
    def pixels(self) -> int:
        """A height that gives each band room for its label."""
        abreast = (self.bands.sizes > 0).sum(axis=0).max(initial=0)
        return int(np.clip(240 + 20 * abreast, 300, 580))

    def mark(self, event: Mapping[str, Any]) -> tuple[float, float] | None:
        """Where an event is marked: at the end of the band that it began or ended, if that is drawn.

        A change of size shows by itself.
        """
        kind, column, drawn = event["kind"], event["column"], self.bands.communities
        subjects = event["others"] or [] if kind in ("split", "merge") else [event["community"]]
        place, edges = (column - 1, self.rights) if kind in ("death", "merge") else (column, self.lefts)
        for band in [
            drawn.index(subject) for subject in subjects if subject in drawn and kind not in RESIZING
        ]:
            if place >= 0 and self.bands.sizes[band, place]:
                middle = self.bands.tops[band, place] + self.bands.heights[band, place] / 2
                return round(float(edges[place]), 5), round(float(middle), 4)
        return None


def draw_alluvial(overview: Overview) -> Alluvial:
    bands = lay_bands(overview)
    lefts, rights = _level_stretches(overview.axis)
    xs = (lefts * WIDTH, rights * WIDTH)
    column, source, target, nodes = (part.to_numpy() for part in bands.flows)
    out_share = nodes / np.maximum(bands.sizes[source, column - 1], 1)
    in_share = nodes / np.maximum(bands.sizes[target, column], 1)
    thickness = np.maximum(
        out_share * bands.heights[source, column - 1], in_share * bands.heights[target, column]
    )
    # A flow is judged by what it means to a real band: all of "other" may be two nodes.
    real = np.array(bands.communities) != OTHER
    share = np.maximum(out_share * real[source], in_share * real[target])
    thinnest = THIN_FLOW * np.clip(len(lefts) / ROOMY_COLUMNS, 1, 4)
    visible = np.flatnonzero((share >= FAINT_FLOW) & (thickness >= thinnest))
    shown = np.sort(visible[np.argsort(-(thickness * share)[visible], kind="stable")[:MAX_RIBBONS]])
    major = share[shown] >= MAJOR_FLOW
    starts, leaving = _ports(
        bands, source[shown], column[shown] - 1, target[shown], out_share[shown], major, +1
    )
    ends, arriving = _ports(bands, target[shown], column[shown], source[shown], in_share[shown], major, -1)
    ribbons = [
        Ribbon(
            int(source[flow]),
            int(target[flow]),
            int(nodes[flow]),
            bool(big),
            _ribbon(xs[1][column[flow] - 1], start, xs[0][column[flow]], end),
        )
        for flow, big, start, end in zip(shown, major, starts, ends, strict=True)
    ]
    outlines = [
        _outline(bands, band, xs, arriving[band], leaving[band]) for band in range(len(bands.communities))
    ]
    return Alluvial(bands, outlines, ribbons, int(nodes.sum() - nodes[shown].sum()), lefts, rights)


def _level_stretches(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    bend = BEND * (axis.ends - axis.starts)
    lefts, rights = axis.starts + bend, axis.ends - bend
    lefts[:1], rights[-1:] = 0, 1
    return lefts, rights


def _ports(
    bands: Bands,
    band: np.ndarray,
    column: np.ndarray,
    partner: np.ndarray,
    share: np.ndarray,
    major: np.ndarray,
    side: int,
) -> tuple[list[Span], np.ndarray]:
    """Where ribbons meet one `side` of their bands, and the (top, bottom) that is left to each band itself.

    Ribbons to bands above take the top, farthest first, so that none crosses another at the band.
    """
    rest = np.stack([bands.tops, bands.tops + bands.heights], axis=2) * HEIGHT
    spans = [Span(0, 0)] * len(band)
    meetings: dict[tuple[int, int], list[int]] = {}
    for flow in np.lexsort((-abs(partner - band), major)):
        meetings.setdefault((band[flow], column[flow]), []).append(flow)
    for (own, place), flows in meetings.items():
        top, bottom = rest[own, place]
        scale = bottom - top
        branching = share[flows][major[flows]].sum()
        if not bands.sizes[own, place + side] and branching > 0.5:
            scale /= share[flows].sum()  # the band ends in its ribbons, so they take all of it
        for flow in flows:
            height = share[flow] * scale
            if partner[flow] < own:
                spans[flow], top = Span(top, top + height), top + height
            else:
                spans[flow], bottom = Span(bottom - height, bottom), bottom - height
            if major[flow]:
                rest[own, place, int(partner[flow] > own)] = top if partner[flow] < own else bottom
    return spans, rest


def _curve(x0: float, y0: float, x1: float, y1: float) -> str:
    if round(y0) == round(y1):
        return f"H{x1:.0f}"
    middle = (x0 + x1) / 2
    return f"C{middle:.0f} {y0:.0f} {middle:.0f} {y1:.0f} {x1:.0f} {y1:.0f}"


def _ribbon(x0: float, start: Span, x1: float, end: Span) -> str:
    there, back = _curve(x0, start.top, x1, end.top), _curve(x1, end.bottom, x0, start.bottom)
    tuck = TUCK * (x1 - x0)
    upper = f"M{x0 - tuck:.0f} {start.top:.0f}H{x0:.0f}{there}h{tuck:.0f}"
    return f"{upper}V{end.bottom:.0f}H{x1:.0f}{back}h{-tuck:.0f}Z"


def _outline(
    bands: Bands, band: int, xs: tuple[np.ndarray, np.ndarray], arriving: np.ndarray, leaving: np.ndarray
) -> str:
    """One closed shape for each stretch of columns in which the band has members."""
    lefts, rights = (x.tolist() for x in xs)
    body = (np.stack([bands.tops[band], bands.tops[band] + bands.heights[band]], axis=1) * HEIGHT).tolist()
    entries, exits = arriving.tolist(), leaving.tolist()
    shapes = []
    for first, stop in np.flatnonzero(np.diff(bands.sizes[band] > 0, prepend=False, append=False)).reshape(
        -1, 2
    ):
        # Each station is (x, top, bottom). A band that comes from nothing, or ends in it, tapers.
        stations = []
        if first > 0:
            stations += _tip(lefts[first], entries[first], rights[first - 1])
        for column in range(first, stop):
            left, right = lefts[column], rights[column]
            stations += [
                (left, *entries[column]),
                (left, *body[column]),
                (right, *body[column]),
                (right, *exits[column]),
            ]
        if stop < len(lefts):
            stations += _tip(rights[stop - 1], exits[stop - 1], lefts[stop])
        points = [(x, top) for x, top, _ in stations] + [(x, bottom) for x, _, bottom in stations[::-1]]
        path = [f"M{points[0][0]:.0f} {points[0][1]:.0f}"]
        for start, end in pairwise(points):
            if start != end:
                path.append(f"V{end[1]:.0f}" if start[0] == end[0] else _curve(*start, *end))
        shapes.append("".join(path) + "Z")
    return "".join(shapes)


def _tip(x: float, span: list[float], towards: float) -> list[tuple[float, float, float]]:
    middle = sum(span) / 2
    return [(towards, middle, middle)] if span[1] - span[0] > 1 else []
