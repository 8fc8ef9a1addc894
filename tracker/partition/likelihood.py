"""The planted-partition likelihood of hard labels, and the moves and merges that raise it.

A community with internal weight W, volume V and N nodes scores

    W log(1 + odds * total volume / V) + LABEL_COST * N log N,

where odds = cohesion / (1 - cohesion). Small and large communities are judged alike, so there is
no resolution to choose.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tracker.compiled import kernel
from tracker.graph.csr import Csr, offsets_of, write_rows
from tracker.lanes import prefetch

# The share of the labels' description length that is charged. All of it merges real groups in
# sparse graphs; none of it keeps every chance cluster.
LABEL_COST = 0.5
# Labels fitted to the edges overstate how cohesive they are, which would tip close calls to a merge.
ODDS_DISCOUNT = 0.7
# A split or a merge must gain this many nats, and this many deviations of the noise that repeats add.
MARGIN, MARGIN_DEVIATIONS = 2.0, 1.5
MAX_PASSES = 8
COHESION_RANGE = (0.05, 0.97)


class Units(NamedTuple):
    """What is being grouped: nodes, or groups of them, with the edges between different ones."""

    graph: Csr
    inside: np.ndarray  # twice the weight within each unit
    volumes: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of_nodes(cls, graph: Csr, volumes: np.ndarray) -> Units:
        return cls(graph, np.zeros(graph.nodes), volumes.astype(np.float64), (volumes > 0).astype(np.float64))

    def grouped(self, labels: np.ndarray, count: int) -> Units:
        """One unit for each label under `count`. Only units with no edges may have the label -1."""
        order, totals = by_label(labels, count), np.zeros((3, count))
        members, work = np.zeros(count + 1, np.uint32), np.zeros(count + 1, np.uint32)
        _measure(self.graph.offsets, labels, members, work)
        room = offsets_of(np.minimum(work[1:] - work[:-1], count))
        return Units(
            write_rows(_coarsen, work, room, *self.graph, *self[1:], labels, order, members, totals), *totals
        )

    def cohesion(self) -> float:
        """The share of edges that stay within these units beyond chance."""
        total = max(self.volumes.sum(), 1e-30)
        chance = float(((self.volumes / total) ** 2).sum())
        excess = (self.inside.sum() / total - chance) / max(1 - chance, 1e-9)
        return float(min(max(excess, COHESION_RANGE[0]), COHESION_RANGE[1]))


class Likelihood(NamedTuple):
    reach: float  # odds * total volume
    label_cost: float = LABEL_COST
    wobble: float = 0.0

    @classmethod
    def of(cls, communities: Units, volume: float, repeats: float) -> Likelihood:
        """The model fitted to these communities, in a graph of this volume.

        `repeats` is the weight at which the average unit of weight sits, and at least 1. Repeated
        edges are not independent: they make scores noisier and communities look tighter.
        """
        cohesion = communities.cohesion()
        odds = ODDS_DISCOUNT / math.sqrt(repeats) * cohesion / (1 - cohesion)
        return cls(odds * float(volume), wobble=MARGIN_DEVIATIONS * math.sqrt(repeats - 1))

    def total(self, communities: Units) -> float:
        """The log likelihood of a whole partition, which can be compared between models."""
        volume = communities.volumes.sum()
        return float(self.scores(communities).sum() - volume / 2 * math.log1p(self.reach / volume))

    def margins(self, units: Units) -> np.ndarray:
        """What a split or a merge of each unit must gain, so that close calls do not flip to and fro."""
        return MARGIN + self.wobble * np.sqrt(units.inside / 2)

    def scores(self, units: Units) -> np.ndarray:
        """Each unit's score as a community of its own."""
        fit = units.inside / 2 * np.log1p(self.reach / np.maximum(units.volumes, 1e-30))
        return fit + self.label_cost * units.sizes * np.log(np.maximum(units.sizes, 1))

    def moved(
        self,
        units: Units,
        labels: np.ndarray,
        groups: Units,
        movable: np.ndarray | None = None,
        wary: bool = False,
    ) -> np.ndarray:
        """Labels after each unit has joined its best neighbouring group. `groups` is `units` by `labels`."""
        labels = labels.astype(np.int32)
        waiting = np.ones(len(labels), bool) if movable is None else movable.copy()
        margins = self.margins(units) if wary else np.zeros(len(labels))
        _move(
            *units.graph,
            *units[1:],
            np.array(groups[1:]),
            self.reach,
            self.label_cost,
            margins,
            waiting,
            labels,
        )
        return labels

    def merged(self, units: Units, wary: bool = False) -> np.ndarray:
        """A dense label for each unit, after every merge that gains, by a margin if `wary`."""
        labels = np.arange(len(units.sizes), dtype=np.int32)
        while True:
            count = len(units.sizes)
            joined, left = compact(self.moved(units, np.arange(count), units, wary=wary))
            if left == count:
                return labels
            labels, units = joined[labels], units.grouped(joined, left)


def by_label(labels: np.ndarray, count: int) -> np.ndarray:
    """Positions sorted by label, -1 last. On narrow integers numpy's stable sort is a radix sort."""
    return np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")


def compact(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Labels renumbered from zero in their own order, -1 kept, and how many there are."""
    used = np.bincount(labels + 1, minlength=1)[1:] > 0
    numbers = np.append(np.cumsum(used, dtype=np.int32) - 1, np.int32(-1))
    return numbers[labels], int(used.sum())


@kernel
def _measure(offsets: np.ndarray, labels: np.ndarray, members: np.ndarray, entries: np.ndarray) -> None:
    """Offsets of each label's units and of their entries."""
    for unit in range(len(labels)):
        if labels[unit] >= 0:
            members[labels[unit] + 1] += 1
            entries[labels[unit] + 1] += offsets[unit + 1] - offsets[unit]
    for label in range(1, len(members)):
        members[label] += members[label - 1]
        entries[label] += entries[label - 1]


@kernel
def _coarsen(
    first: int,
    last: int,
    room: np.ndarray,
    degrees: np.ndarray,
    new_neighbours: np.ndarray,
    new_weights: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    volumes: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    members: np.ndarray,
    totals: np.ndarray,
) -> None:
    links = np.zeros(len(degrees))
    touched = np.empty(len(degrees) + 1, np.uint32)
    out = room[first]
    for label in range(first, last):
        count = 0
        for item in range(members[label], members[label + 1]):
            unit = order[item]
            # The rows of one label lie far apart, so ask for a later one now.
            later = offsets[order[min(item + 4, len(order) - 1)]]
            prefetch(neighbours, later)
            prefetch(neighbours, later + 16)
            prefetch(weights, later)
            prefetch(weights, later + 16)
            totals[0, label] += inside[unit]
            totals[1, label] += volumes[unit]
            totals[2, label] += sizes[unit]
            for entry in range(offsets[unit], offsets[unit + 1]):
                other = np.uint32(labels[neighbours[np.uint64(entry)]])
                link = links[other]
                links[other] = link + weights[np.uint64(entry)]
                if link == 0:
                    touched[count] = other
                    count += 1
        totals[0, label] += links[label]
        for place in range(count):
            if touched[place] != label:
                new_neighbours[out], new_weights[out] = touched[place], links[touched[place]]
                degrees[label] += 1
                out += 1
            links[touched[place]] = 0


@kernel
def _score(inside: float, volume: float, size: float, reach: float, label_cost: float) -> float:
    if size < 0.5:
        return 0.0
    return inside / 2 * math.log(1 + reach / max(volume, 1e-30)) + label_cost * size * math.log(size)


@kernel
def _move(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    volumes: np.ndarray,
    sizes: np.ndarray,
    totals: np.ndarray,
    reach: float,
    label_cost: float,
    margins: np.ndarray,
    waiting: np.ndarray,
    labels: np.ndarray,
) -> None:
    """A unit waits for its turn again whenever a neighbour moves elsewhere."""
    links, scores = np.zeros(totals.shape[1]), np.zeros(totals.shape[1])
    touched = np.empty(len(links) + 1, np.uint32)
    for label in range(len(links)):
        scores[label] = _score(totals[0, label], totals[1, label], totals[2, label], reach, label_cost)
    for _ in range(MAX_PASSES):
        for unit in range(len(labels)):
            if not waiting[unit]:
                continue
            waiting[unit] = False
            home, count = labels[unit], 0
            for entry in range(offsets[unit], offsets[unit + 1]):
                other = np.uint32(labels[neighbours[np.uint64(entry)]])
                touched[count] = other
                count += links[other] == 0
                links[other] += weights[np.uint64(entry)]
            own, volume, size = inside[unit], volumes[unit], sizes[unit]
            lost = own + 2 * links[home]
            without = _score(
                totals[0, home] - lost, totals[1, home] - volume, totals[2, home] - size, reach, label_cost
            )
            best, target, gained, joined = scores[home] - without + margins[unit] + 1e-6, home, 0.0, 0.0
            for place in range(count):
                label = touched[place]
                brought, links[label] = own + 2 * links[label], 0
                if label != home:
                    score = _score(
                        totals[0, label] + brought,
                        totals[1, label] + volume,
                        totals[2, label] + size,
                        reach,
                        label_cost,
                    )
                    if score - scores[label] > best:
                        best, target, gained, joined = score - scores[label], label, brought, score
            if target != home:
                totals[0, home] -= lost
                totals[1, home] -= volume
                totals[2, home] -= size
                totals[0, target] += gained
                totals[1, target] += volume
                totals[2, target] += size
                labels[unit], scores[home], scores[target] = target, without, joined
                for entry in range(offsets[unit], offsets[unit + 1]):
                    waiting[neighbours[entry]] |= labels[neighbours[entry]] != target
