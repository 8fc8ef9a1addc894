"""Refinement of one attributed graph.

Two partitions compete as the start: the spectral one, and k-means on features smoothed over the graph.
Each settles under its neighbours' and its features' evidence, and the MinCut head trains from the
better. Whichever partition describes edges and features together most briefly is the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
import torch
from scipy.special import log_softmax

from tracker.partition.kmeans import kmeans, unit_rows
from tracker.refine import head
from tracker.refine.batch import GraphBatch
from tracker.refine.device import choose_device, repeatable
from tracker.refine.encoding import Codes, encode, no_codes
from tracker.refine.evidence import as_counts, belief_matrix, fit_edges, fit_features, one_hot
from tracker.refine.features import read_features

# Features are summed over walks of up to this length, which spans a sparse community.
HOPS = 12
RESTARTS = 10
# Later rounds move almost no node.
ROUNDS = 4
TOP_COMMUNITIES = 3
# Features that form crisp groups of their own, across the graph's, would win on description length.
# So a partition must also explain this share of what the spectral one explains of the edges.
MIN_EDGE_FIT = 0.5


@dataclass(frozen=True)
class RefinedGraph:
    """`labels` is -1 for no community. `start` is the partition that MinCut started from."""

    labels: np.ndarray
    confidence: np.ndarray
    kept: bool
    reason: str
    start: np.ndarray


@dataclass(frozen=True)
class _Partition:
    name: str
    labels: np.ndarray
    confidence: np.ndarray
    beliefs: sp.csr_array


@dataclass(frozen=True)
class _Problem:
    graph: sp.csr_array
    codes: Codes
    embedding: np.ndarray
    count: int
    device: torch.device

    def crisp(self, name: str, labels: np.ndarray) -> _Partition:
        return _Partition(name, labels, (labels >= 0).astype(np.float32), one_hot(labels, self.count))

    def inputs(self, partition: _Partition) -> head.Inputs:
        """The head's inputs, with what each node's neighbours say as its prior."""
        edges = fit_edges(self.graph, partition.labels, self.count)
        votes, degrees = self.graph @ edges.messages(partition.beliefs), self.graph.sum(1)
        sizes = np.bincount(partition.labels + 1, minlength=self.count + 1)[1:] + 1
        shares = sizes / sizes.sum()
        expected = max(edges.inside - edges.outside, 0) * edges.volumes

        def log_prior(rows: np.ndarray) -> np.ndarray:
            return log_softmax(np.log(shares) + votes[rows].toarray() - degrees[rows, None] * expected, 1)

        fit = fit_features(self.codes, partition.labels, self.count)
        return head.Inputs(log_prior, shares, self.codes, fit, self.embedding)

    def step(self, name: str, partition: _Partition, seed: int | None = None) -> _Partition:
        """Every node weighs its evidence once. With a seed, the head is trained first."""
        inputs = self.inputs(partition)
        parameters = inputs.untrained()
        if seed is not None:
            parameters = head.train(parameters, inputs, self.graph, np.random.default_rng(seed), self.device)
        placed = (partition.labels >= 0) | (self.codes.described & (inputs.fit.directions > 0))
        communities, probabilities = head.predict(parameters, inputs, placed, TOP_COMMUNITIES, self.device)
        # Half steps, or two neighbours that disagree would swap for ever.
        beliefs = (partition.beliefs + belief_matrix(communities, probabilities, self.count)) / 2
        return _Partition(name, communities[:, 0], probabilities[:, 0], beliefs)

    def settled(self, partition: _Partition) -> _Partition:
        for _ in range(ROUNDS):
            partition = self.step(partition.name, partition)
        return partition

    def saving(self, partition: _Partition, spectral: _Partition) -> float:
        """Nats saved on edges and features, less those spent on the labels; -inf if it is not eligible."""
        edges, reference = (fit_edges(self.graph, p.labels, self.count).nats for p in (partition, spectral))
        sizes, before = (np.unique_counts(p.labels[p.labels >= 0]).counts for p in (partition, spectral))
        if edges < MIN_EDGE_FIT * reference or len(sizes) < len(before):
            return -np.inf
        naming = -float(sizes @ np.log(sizes / max(sizes.sum(), 1)))
        naming += np.count_nonzero(partition.labels < 0) * np.log(self.count)
        return edges + fit_features(self.codes, partition.labels, self.count).nats - naming


def refine_graph(
    *,
    nodes: pl.Series,
    adjacency: sp.csr_array,
    embedding: np.ndarray,
    labels: np.ndarray,
    communities: int,
    features: Any = None,
    seed: int = 0,
    device: str = "auto",
) -> RefinedGraph:
    """Improve the spectral `labels` of a symmetric graph, or give them back as they are.

    `features` is a frame with a `node` column, or a matrix with a row for each of `nodes`.
    """
    chosen = choose_device(device)
    with repeatable():
        codes = (
            no_codes(len(nodes)) if features is None else encode(read_features(features, nodes), nodes, seed)
        )
        count = max(communities, int(labels.max(initial=-1)) + 1)
        if count < 2:
            reason = "not kept: fewer than two communities"
            return RefinedGraph(labels, (labels >= 0).astype(np.float32), False, reason, labels)
        problem = _Problem(as_counts(adjacency), codes, unit_rows(embedding), count, chosen)
        spectral = problem.crisp("the spectral partition", labels.astype(np.int32))
        starts = [problem.settled(spectral)]
        if codes.described.any():
            starts.append(problem.settled(problem.crisp("smoothed features", _feature_start(problem, seed))))
        candidates = [spectral, *starts]
        savings = [problem.saving(candidate, spectral) for candidate in candidates]
        start = candidates[int(np.argmax(savings))]
        trained = problem.step(start.name, start, seed)
        gain = problem.saving(trained, spectral) - max(savings)

    best = trained if gain > 0 else start
    if np.array_equal(best.labels, labels):
        reason = "not kept: nothing describes the graph better than the spectral partition"
        return RefinedGraph(labels, spectral.confidence, False, reason, start.labels)
    verdict = f"MinCut saves {gain:,.0f} more" if gain > 0 else "MinCut saves none, and is left out"
    reason = f"kept: the start from {start.name} saves {max(savings) - savings[0]:,.0f} nats; {verdict}"
    return RefinedGraph(best.labels.astype(np.int64), best.confidence, True, reason, start.labels)


def _feature_start(problem: _Problem, seed: int) -> np.ndarray:
    # A loop on each node keeps the walks of trees and other bipartite parts from alternating.
    looped = problem.graph + sp.eye_array(problem.graph.shape[0], dtype=np.float32)
    graphs = GraphBatch.from_scipy(looped, problem.device)
    walked = torch.tensor(problem.codes.values, device=problem.device)
    total = walked.clone()
    for _ in range(HOPS):
        walked = graphs.propagate(walked)
        total += walked
    smoothed = unit_rows(total.cpu().numpy())
    reached = smoothed.any(1)
    labels = np.full(len(smoothed), -1, np.int32)
    labels[reached] = kmeans(smoothed[reached], problem.count, seed=seed, restarts=RESTARTS)
    return labels
