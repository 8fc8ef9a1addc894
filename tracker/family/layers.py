"""A history as layers: one row for each node at each step where it has an edge, chained through time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracker.compiled import kernel
from tracker.family.components import diagonal_block
from tracker.graph.csr import Csr
from tracker.graph.snapshot import Pairs


class Chains(NamedTuple):
    """Items in time order, each linked to the last earlier item of the same node or pair."""

    previous: np.ndarray  # int32, -1 at the start of a chain
    gaps: np.ndarray  # int32, the steps since then, or 0

    def fades(self, persistence: float) -> np.ndarray:
        """persistence^gap. Summing out the steps that a node missed leaves exactly this coupling."""
        powers = persistence ** np.arange(self.gaps.max(initial=0) + 1.0)
        powers[0] = 0
        return powers.astype(np.float32)[self.gaps]

    def pooled(self, values: np.ndarray, persistence: float) -> np.ndarray:
        """For each item, the sum of value * persistence^distance along its chain."""
        return _pool(self.previous, self.fades(persistence), values.astype(np.float32, copy=False))


@dataclass(frozen=True)
class Layers:
    """Rows `bounds[t]:bounds[t + 1]` are step t. Memory is linear in the edges, whoever comes and goes."""

    bounds: np.ndarray
    nodes: np.ndarray  # each row's node
    graph: Csr  # the snapshots side by side
    visits: Chains  # of rows
    repeats: Chains  # of the graph's entries

    @classmethod
    def of(cls, snapshots: Sequence[Pairs], nodes: int) -> Layers:
        """Each snapshot has at least one edge, between nodes numbered under `nodes`."""
        latest, bounds = np.full(nodes, -1, np.int32), [0]
        members, previous, lows, highs = [], [], [], []
        for pairs in snapshots:
            active = np.zeros(nodes, bool)
            active[pairs.low] = active[pairs.high] = True
            members.append(np.flatnonzero(active).astype(np.int32))
            previous.append(latest[members[-1]])
            bounds.append(bounds[-1] + len(members[-1]))
            latest[members[-1]] = np.arange(*bounds[-2:])
            lows.append(latest.view(np.uint32).take(pairs.low))
            highs.append(latest.view(np.uint32).take(pairs.high))
        weights = np.concatenate([pairs.weights for pairs in snapshots], dtype=np.float32)
        graph = Pairs(np.concatenate(lows), np.concatenate(highs), weights).to_csr(bounds[-1])
        owners, before = np.concatenate(members), np.concatenate(previous)
        steps = np.repeat(np.arange(len(snapshots), dtype=np.int32), np.diff(bounds))
        visits = Chains(before, np.where(before >= 0, steps - steps[before], 0))
        repeats = Chains(np.full(len(graph.weights), -1, np.int32), np.zeros(len(graph.weights), np.int32))
        _link_repeats(graph.offsets, graph.neighbours, owners, steps, before, latest, *repeats)
        return cls(np.array(bounds), owners, graph, visits, repeats)

    @property
    def steps(self) -> int:
        return len(self.bounds) - 1

    def rows(self, step: int) -> slice:
        return slice(self.bounds[step], self.bounds[step + 1])

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        """For each step, how many rows have each label."""
        width = int(labels.max()) + 2
        return np.array(
            [np.bincount(part + 1, minlength=width)[1:] for part in np.split(labels, self.bounds[1:-1])]
        )

    def alphas(self, cohesions: float | np.ndarray) -> np.ndarray:
        """Each snapshot's signal, lambda * sqrt(c Phi), if these shares of its edges stay in their group."""
        degrees = self.graph.degrees().astype(np.float64)
        return cohesions * np.sqrt(self.by_step(degrees**2) / self.by_step(degrees) - 1)

    def reruns(self) -> np.ndarray:
        """The steps that hold exactly the edges of the step before."""
        ends = self.graph.offsets[self.bounds].astype(np.int64)
        lasting = np.logical_and.reduceat(self.repeats.gaps == 1, ends[:-1])
        return 1 + np.flatnonzero(lasting[1:] & (np.diff(ends, 2) == 0))

    def reweighted(self, weights: np.ndarray) -> Layers:
        return replace(self, graph=self.graph._replace(weights=weights))

    def snapshots(self, weights: np.ndarray) -> list[Csr]:
        """Each step's graph on its own rows, with these weights for the entries."""
        graph = self.graph._replace(weights=weights)
        return [diagonal_block(graph, first, last) for first, last in pairwise(self.bounds)]

    def by_step(self, values: np.ndarray) -> np.ndarray:
        """The sum over each step's rows."""
        return np.add.reduceat(values, self.bounds[:-1], dtype=np.float64)

    def for_rows(self, values: np.ndarray) -> np.ndarray:
        """Each step's value, on each of its rows."""
        return np.repeat(values.astype(np.float32), np.diff(self.bounds), axis=0)

    def turn(self, vectors: np.ndarray, turns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Each step's rows times its own matrix. `out` may be `vectors`."""
        out = np.empty((len(vectors), turns.shape[2]), np.float32) if out is None else out
        for step, matrix in enumerate(turns.astype(np.float32)):
            out[self.rows(step)] = vectors[self.rows(step)] @ matrix
        return out


@kernel
def _pool(previous: np.ndarray, fades: np.ndarray, values: np.ndarray) -> np.ndarray:
    past, future = values.copy(), np.zeros_like(values)
    for item in range(len(values)):
        if previous[item] >= 0:
            past[item] += fades[item] * past[previous[item]]
    for item in range(len(values) - 1, -1, -1):
        if previous[item] >= 0:
            future[previous[item]] = fades[item] * (values[item] + future[item])
        past[item] += future[item]
    return past


@kernel
def _link_repeats(
    offsets: np.ndarray,
    neighbours: np.ndarray,
    owners: np.ndarray,
    steps: np.ndarray,
    earlier_rows: np.ndarray,
    last_rows: np.ndarray,
    previous: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Walk each node's rows backwards, noting for each partner the entry and step where it was last met."""
    met = np.full((len(last_rows), 3), -1, np.int32)
    for node in range(len(last_rows)):
        row = last_rows[node]
        while row >= 0:
            for entry in range(offsets[row], offsets[row + 1]):
                partner = owners[neighbours[entry]]
                if met[partner, 0] == node:
                    previous[met[partner, 1]], gaps[met[partner, 1]] = entry, met[partner, 2] - steps[row]
                met[partner, 0], met[partner, 1], met[partner, 2] = node, entry, steps[row]
            row = earlier_rows[row]
