"""A graph's connected components, and how many communities each of them gets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from tracker.graph.csr import Csr
from tracker.spectral.bethe import bethe_hessian
from tracker.spectral.solver import solve

# A component under this share of the size that it is compared with is minor.
MINOR_SHARE = 0.1
# Components up to this size are first screened together, as there can be very many.
SCREENED_NODES = 200
# The screen's temperature is approximate, so it passes whatever comes near to having two groups.
SCREEN_LEVEL = 0.95


@dataclass(frozen=True)
class Components:
    """The components that have an edge, largest first. `rows[bounds[c]:bounds[c + 1]]` is component c."""

    graph: Csr  # renumbered in the order of `rows`
    rows: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, graph: Csr) -> Components:
        _, found = connected_components(graph.to_scipy(), directed=False)
        sizes = np.bincount(found)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        rows = np.argsort(ranks[found], kind="stable")[: sizes[sizes > 1].sum()]
        return cls(graph.within(rows), rows, np.r_[0, np.cumsum(-np.sort(-sizes[sizes > 1]))])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def cycles(self) -> np.ndarray:
        return np.diff(self.graph.offsets[self.bounds].astype(np.int64)) // 2 - self.sizes + 1

    def members(self, component: int) -> np.ndarray:
        return self.rows[self.bounds[component] : self.bounds[component + 1]]

    def subgraph(self, component: int) -> Csr:
        return diagonal_block(self.graph, *self.bounds[component : component + 2])

    def telling(self) -> np.ndarray:
        """Those that are evidence of a group. Any sparse random graph has small trees beside its giant."""
        giant = self.sizes[self.cycles > 1].max(initial=0)
        return np.flatnonzero((self.cycles > 0) | (self.sizes >= MINOR_SHARE * giant))

    def major(self, communities: int) -> np.ndarray:
        """Those that deserve one of so many communities: not specks beside the mean one, if avoidable."""
        large = int((self.sizes >= MINOR_SHARE * self.bounds[-1] / communities).sum())
        enough = int(np.searchsorted(self.bounds, communities))  # each community needs a node
        return np.arange(min(communities, max(large, enough) if large else len(self.sizes)))

    def divisible(self, seed: int) -> np.ndarray:
        """For each, whether it may hold more than one group."""
        divisible = self.cycles > 1
        positive = np.minimum.reduceat(self.graph.weights, self.graph.offsets[self.bounds[:-1]]) > 0
        small = divisible & positive & (self.sizes <= SCREENED_NODES)
        if small.sum() > 1:
            rows = np.flatnonzero(np.repeat(small, self.sizes))
            operator = bethe_hessian(self.graph.within(rows), np.r_[0, np.cumsum(self.sizes[small])])
            divisible[small] = solve(operator, count=2, tolerance=0.01, seed=seed).values[:, 1] > SCREEN_LEVEL
        return divisible


def diagonal_block(graph: Csr, first: int, last: int) -> Csr:
    """The graph on a range of rows that no edge leaves."""
    offsets = graph.offsets[first : last + 1]
    entries = slice(offsets[0], offsets[-1])
    return Csr(offsets - offsets[0], graph.neighbours[entries] - np.uint32(first), graph.weights[entries])
