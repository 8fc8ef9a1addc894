"""What people run today: a static method on each snapshot, or on a fading sum of snapshots.

A peer is charged only for its own library's work, which is building its graph and clustering it. Keeping the
memory, numbering the nodes and matching ids between steps are free, so the comparison favours the peers.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from benchmarks.lasting_ids import LastingIds
from benchmarks.measure import Timed, timed

# A faded edge lighter than this changes no partition, and would only slow the peer.
LIGHTEST_EDGE = 0.05


@dataclass(frozen=True)
class Problem:
    """A graph on the nodes 0..n-1. `start` is the last partition, where the peer has a memory."""

    nodes: int
    pairs: np.ndarray
    weights: np.ndarray
    start: list[int] | None


def leiden(problem: Problem) -> Sequence[int]:
    import igraph

    random.seed(1)  # igraph draws from Python's generator.
    graph = igraph.Graph(n=problem.nodes, edges=problem.pairs)
    options = {"weights": problem.weights, "initial_membership": problem.start}
    return graph.community_leiden(objective_function="modularity", **options).membership


def infomap(problem: Problem) -> Sequence[int]:
    from infomap import Infomap

    network = Infomap(two_level=True, seed=1)
    network.add_links(np.column_stack([problem.pairs, problem.weights]))
    modules = network.run().modules()
    return [modules[node] for node in range(problem.nodes)]


def plm(problem: Problem) -> Sequence[int]:
    import networkit

    sources, targets = np.ascontiguousarray(problem.pairs.T, np.uint64)
    graph = networkit.Graph(problem.nodes, weighted=True)
    graph.addEdges((problem.weights, (sources, targets)))
    return networkit.community.PLM(graph).run().getPartition().getVector()


class Peer:
    """A static method on a stream. An edge's weight is multiplied by `keep` at each step."""

    def __init__(self, cluster: Callable[[Problem], Sequence[int]], keep: float = 0.0) -> None:
        self.cluster, self.keep = cluster, keep
        self.memory = pl.DataFrame(schema={"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64})
        self.ids = LastingIds()

    def update(self, edges: pl.DataFrame) -> Timed[pl.DataFrame]:
        """The node and community of each node that has an edge in this snapshot."""
        self._remember(edges)
        ends = self.memory.select("source", "target").to_numpy()
        nodes, pairs = np.unique(ends, return_inverse=True)
        start = self._last_partition(nodes) if self.keep else None
        problem = Problem(nodes.size, pairs, self.memory["weight"].to_numpy(writable=True), start)
        run = timed(lambda: self.cluster(problem))
        found = self.ids.relabel(pl.DataFrame({"node": nodes, "community": run.value}))
        active = pl.concat([edges["source"], edges["target"]]).to_frame("node")
        return Timed(found.join(active, on="node", how="semi"), run.seconds, run.cpu)

    def _remember(self, edges: pl.DataFrame) -> None:
        # Raw counts would let one long conversation outweigh a whole class.
        weight = (pl.col("weight") + 1).log(2) if "weight" in edges.columns else pl.lit(1.0)
        faded = self.memory.with_columns(pl.col("weight") * self.keep)
        both = pl.concat([faded, edges.select("source", "target", weight=weight)])
        summed = both.group_by("source", "target").sum().sort("source", "target")
        self.memory = summed.filter(pl.col("weight") >= LIGHTEST_EDGE)

    def _last_partition(self, nodes: np.ndarray) -> list[int]:
        known = pl.DataFrame({"node": nodes}).join(self.ids.latest, "node", "left", maintain_order="left")
        alone = -1 - pl.int_range(pl.len())
        return known.select(pl.col("id").fill_null(alone).rank("dense") - 1).to_series().to_list()


PEERS: dict[str, Callable[[], Peer]] = {
    "plm": partial(Peer, plm),
    "leiden": partial(Peer, leiden),
    **{f"leiden-keep-{keep}": partial(Peer, leiden, keep) for keep in (0.5, 0.8, 0.95)},
    "infomap": partial(Peer, infomap),
    **{f"infomap-keep-{keep}": partial(Peer, infomap, keep) for keep in (0.5, 0.9)},
}
