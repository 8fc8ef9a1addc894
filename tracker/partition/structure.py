"""A graph with hard labels, and what the likelihood makes of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracker.graph.csr import Csr
from tracker.graph.weights import sample_step
from tracker.partition.likelihood import Likelihood, Units, compact

# One part with this share of the volume is the whole graph, if the rest have next to no cycles.
WHOLE = 0.8


@dataclass(frozen=True)
class Structure:
    """Dense labels for a graph's nodes, -1 where a node has no edge."""

    nodes: Units
    labels: np.ndarray

    @classmethod
    def of(cls, graph: Csr, labels: np.ndarray) -> Structure:
        return cls(Units.of_nodes(graph, graph.strengths()), labels.astype(np.int32, copy=False))

    @cached_property
    def communities(self) -> Units:
        return self.nodes.grouped(self.labels, self.count)

    @cached_property
    def count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @cached_property
    def volumes(self) -> np.ndarray:
        return self.nodes.volumes.astype(np.float32)

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.communities.volumes / self.communities.volumes.sum() + 1e-9).astype(np.float32)

    @cached_property
    def model(self) -> Likelihood:
        return self.fitted(self.communities)

    def fitted(self, communities: Units) -> Likelihood:
        """The model for some communities of this graph."""
        weights = self.nodes.graph.weights[:: sample_step(len(self.nodes.graph.weights))]
        repeats = max(float(np.square(weights).sum() / weights.sum()), 1)
        return Likelihood.of(communities, self.communities.volumes.sum(), repeats)

    @property
    def density(self) -> np.ndarray:
        """Each community's inner weight for each member."""
        return self.communities.inside / 2 / np.maximum(self.communities.sizes, 1)

    @property
    def solid(self) -> np.ndarray:
        """The communities with as much weight inside as members, which no tree has."""
        return self.density >= 1

    @property
    def undivided(self) -> bool:
        """Nothing but one mass and some crumbs, as in a random graph."""
        if self.shares.max() <= WHOLE:
            return False
        ends = np.bincount(self.labels + 1, self.nodes.graph.degrees())[1:]
        return np.count_nonzero((ends > 2 * self.communities.sizes) & (self.shares <= WHOLE)) == 0

    def relabelled(self, labels: np.ndarray) -> Structure:
        labels = compact(labels)[0]
        return self if np.array_equal(labels, self.labels) else Structure(self.nodes, labels)

    def moved(self, movable: np.ndarray | None = None) -> Structure:
        return self.relabelled(self.model.moved(self.nodes, self.labels, self.communities, movable))

    def merged(self, wary: bool = True) -> Structure:
        joined = self.model.merged(self.communities, wary)
        return self if joined.max() + 1 == self.count else self.relabelled(np.append(joined, -1)[self.labels])
