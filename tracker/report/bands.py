"""Which communities get a band in the alluvial, in what order, and where it lies in each column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracker.report import palette
from tracker.report.overview import RESIZING, Overview

OTHER = -1  # stands for all folded communities; real ids are never negative
MAX_ABREAST = 30  # more bands than this in one column are too thin to label
MAX_BANDS = 90
HEADLINE_EVENTS = 5  # communities in this many of the biggest events are drawn first
SLIVER = 0.004  # a band that never has this share of the drawn nodes is about two pixels high
SPECK, LARGE = 0.0025, 0.05  # a band with less of the area is a speck, unless it was once this large
OTHER_CAP = 0.16  # the most height that "other" may take, beside the bands' own
PADDING, MAX_PAD = 0.24, 0.035  # the share of the height left between bands: in all, and between two
STRAIGHTENING_PASSES = 12


@dataclass(frozen=True)
class Bands:
    """Bands from top to bottom. Arrays are band x column, and the diagram's height is 1."""

    communities: list[int]
    colours: list[str]
    sizes: np.ndarray
    tops: np.ndarray
    heights: np.ndarray
    flows: pl.DataFrame
    """`column`, `source` band, `target` band, `nodes`."""
    folded: int
    other_to_scale: bool

    def colour(self, community: int) -> str:
        if community in self.communities:
            return self.colours[self.communities.index(community)]
        return palette.folded(community)


def lay_bands(overview: Overview) -> Bands:
    chosen = _choose(overview)
    folded = overview.sizes["community"].n_unique() - len(chosen)
    # Unrelated bands fall in the order of their names: 1A, 1B, 2A.
    chosen.sort(key=lambda c: (0, name.short, c) if (name := overview.name(c)).share else (1, "", c))
    ties = _ties(_band_flows(overview, chosen), len(chosen))
    order = arrange(ties)
    communities = [chosen[index] for index in order]
    sizes = _band_sizes(overview, communities)
    colours = palette.assign(communities, _clash(sizes[:-1] > 0, ties[np.ix_(order, order)]))
    flows = _band_flows(overview, communities)
    if not folded:
        return Bands(communities, colours, sizes[:-1], *stack(sizes[:-1]), flows, 0, True)
    weights = sizes.astype(float)
    squeeze = min(1, OTHER_CAP * sizes[:-1].sum(axis=0).max() / sizes[-1].max())
    weights[-1] *= squeeze
    return Bands(
        [*communities, OTHER], [*colours, palette.OTHER], sizes, *stack(weights), flows, folded, squeeze == 1
    )


def _choose(overview: Overview) -> list[int]:
    news = overview.events.filter(~pl.col("kind").is_in(RESIZING)).head(HEADLINE_EVENTS)
    in_news = [
        c
        for community, others in news.select("community", "others").rows()
        for c in [community, *(others or [])[:2]]
    ]
    size = pl.col("size")
    candidates = (
        overview.sizes.group_by("community")
        .agg(
            "column",
            peak=size.max(),
            importance=size.max() * size.sum().sqrt(),
            news=pl.col("community").first().is_in(in_news),
        )
        .sort("news", "importance", "community", descending=[True, True, False])
        .head(20 * MAX_BANDS)
    )
    abreast = np.zeros(len(overview.axis), int)
    chosen: list[int] = []
    for community, columns in candidates.select("community", "column").rows():
        if len(chosen) < MAX_BANDS and abreast[columns].max() < MAX_ABREAST:
            chosen.append(community)
            abreast[columns] += 1
    sizes = _band_sizes(overview, chosen)[:-1]
    peaks = sizes.max(axis=1, initial=0) / sizes.sum(axis=0).max(initial=1)
    areas = sizes.sum(axis=1) / max(sizes.sum(), 1)
    visible = (peaks >= SLIVER) & ((areas >= SPECK) | (peaks >= LARGE) | np.isin(chosen, in_news))
    return [community for community, seen in zip(chosen, visible, strict=True) if seen]


def _band_of(column: str, communities: list[int]) -> pl.Expr:
    """Each community's place in `communities`; the rest share the place after the last."""
    places = {community: place for place, community in enumerate(communities)}
    return pl.col(column).replace_strict(places, default=len(places), return_dtype=pl.Int64)


def _band_sizes(overview: Overview, communities: list[int]) -> np.ndarray:
    sizes = np.zeros((len(communities) + 1, len(overview.axis)), np.int64)
    band, column, size = overview.sizes.select(_band_of("community", communities), "column", "size")
    np.add.at(sizes, (band.to_numpy(), column.to_numpy()), size.to_numpy())
    return sizes


def _band_flows(overview: Overview, communities: list[int]) -> pl.DataFrame:
    return (
        overview.flows.with_columns(
            source=_band_of("before", communities), target=_band_of("after", communities)
        )
        .filter(pl.col("source") != pl.col("target"))
        .group_by("column", "source", "target")
        .agg(pl.col("nodes").sum())
        .sort("column", "source", "target")
    )


def _ties(flows: pl.DataFrame, bands: int) -> np.ndarray:
    """How strongly two bands pull together. Squared, so that one split outweighs a long trickle."""
    ties = np.zeros((bands + 1, bands + 1))
    np.add.at(ties, (flows["source"].to_numpy(), flows["target"].to_numpy()), flows["nodes"].to_numpy() ** 2)
    return (ties + ties.T)[:-1, :-1]


def arrange(ties: np.ndarray) -> list[int]:
    """An order in which tied bands lie close, so that their ribbons cross few others.

    Chains are joined along the strongest ties first, each time the way round that keeps ties shortest.
    """

    def length(chain: list[int]) -> float:
        places = np.arange(len(chain))
        return float((ties[np.ix_(chain, chain)] * abs(places[:, None] - places)).sum())

    chains = {band: [band] for band in range(len(ties))}
    pairs = np.argwhere(np.triu(ties) > 0)
    for one, two in pairs[np.argsort(-ties[pairs[:, 0], pairs[:, 1]], kind="stable")]:
        first, second = sorted((chains[one], chains[two]), key=min)
        if first is not second:
            ways = [a + b for a in (first, first[::-1]) for b in (second, second[::-1])]
            joined = min(ways, key=length)
            chains.update(dict.fromkeys(joined, joined))
    return list(dict.fromkeys(band for chain in chains.values() for band in chain))


def _clash(alive: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Sharing a colour is worst for neighbours and kin, and bad for any two that are seen together."""
    level = np.cumsum(alive, axis=0)
    together = alive[:, None] & alive
    apart = np.where(together, abs(level[:, None] - level), np.inf).min(axis=2, initial=np.inf)
    kin = ties / np.maximum(ties.max(axis=1, initial=0, keepdims=True), 1)
    return 0.01 + np.isfinite(apart) + 20 / np.maximum(apart, 1) ** 2 + 10 * np.maximum(kin, kin.T)


def stack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tops and heights that keep the bands in order and apart, and each as level as the room allows."""
    alive = weights > 0
    if not alive.any():
        return np.zeros(weights.shape), np.zeros(weights.shape)
    pad = min(MAX_PAD, PADDING / alive.sum(axis=0).max())
    pads = pad * np.maximum(alive.sum(axis=0) - 1, 0)
    heights = weights / (weights.sum(axis=0) / (1 - pads)).max()
    taken = heights + pad * alive
    packed = np.cumsum(taken, axis=0) - taken
    slack = np.maximum(1 - heights.sum(axis=0) - pads, 0)
    tops = packed + slack / 2
    for _ in range(STRAIGHTENING_PASSES):
        middles = np.average(tops + heights / 2, axis=1, weights=heights + 1e-12, keepdims=True)
        shift = middles - heights / 2 - packed
        # Bands stay apart as long as the shift never falls from one to the next.
        pushed_down = np.maximum.accumulate(np.where(alive, shift, -1), axis=0)
        pushed_up = np.minimum.accumulate(np.where(alive, shift, 1)[::-1], axis=0)[::-1]
        tops = packed + np.clip((pushed_down + pushed_up) / 2, 0, slack)
    return tops, heights
