"""How likely a node is to keep its community from one step to the next, read from an embedding.

A node's neighbours at one step vote on its community. Two of its neighbours at the same step agree by some
amount, and two at consecutive steps by that amount times the persistence, whatever the signal is.
"""

from __future__ import annotations

import numpy as np

from tracker.compiled import in_threads, kernel
from tracker.family.dynamical import DynamicalOperator
from tracker.lanes import LANES, fused, load, splat, store


def estimate_persistence(operator: DynamicalOperator, points: np.ndarray, growth: float) -> float | None:
    """`points` are aligned, eight wide, and grow by `growth`. None if no node has two edges to compare."""
    layers, graph = operator.layers, operator.couplings
    previous, gaps = layers.visits
    votes, selves = operator.blank(points), np.empty((len(points), 4), np.float32)
    echoes = operator.edge_couplings / np.float32(max(growth, 1))
    in_threads(_vote, graph.offsets, *graph, echoes, layers.repeats.gaps, gaps, points, votes, selves)
    totals, linked = graph.strengths(), (previous >= 0).astype(np.float32)
    # An edge agrees with itself, at the same step or when it persists, and that is no evidence.
    same, same_weight, lasting, lasting_weight = selves.sum(axis=0, dtype=np.float64)
    within = np.einsum("ij,ij->", votes, votes, dtype=np.float64) - same
    within_weight = np.sum(totals**2, dtype=np.float64) - same_weight
    across = np.einsum("ij,ij,i->", votes, votes.take(previous, axis=0), linked, dtype=np.float64) - lasting
    weights = totals * totals[previous] * linked
    across_weight = weights.sum(dtype=np.float64) - lasting_weight
    if min(within_weight, across_weight) <= 1e-6 * same_weight:
        return None
    ratio = np.clip(across / across_weight * within_weight / max(within, 1e-30), 0, 1)
    return float(ratio ** (1 / np.average(gaps, weights=weights)))


@kernel
def _vote(
    first: int,
    last: int,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    echoes: np.ndarray,
    edge_gaps: np.ndarray,
    node_gaps: np.ndarray,
    points: np.ndarray,
    votes: np.ndarray,
    selves: np.ndarray,
) -> None:
    """Sum what each neighbour would say without this node's own influence on it, and the squares."""
    squares = np.empty((2, LANES), np.float32)
    for row in range(first, last):
        own = load(points, row * LANES)
        total = same = lasting = splat(0)
        same_weight = lasting_weight = np.float32(0)
        for entry in range(offsets[row], offsets[row + 1]):
            weight = weights[entry]
            opinion = fused(splat(-echoes[entry]), own, load(points, neighbours[entry] * LANES))
            vote = fused(splat(weight), opinion, splat(0))
            total, same = fused(vote, splat(1), total), fused(vote, vote, same)
            same_weight += weight * weight
            if edge_gaps[entry] and edge_gaps[entry] == node_gaps[row]:
                lasting = fused(vote, vote, lasting)
                lasting_weight += weight * weight
        store(votes, row * LANES, total)
        store(squares, 0, same)
        store(squares, LANES, lasting)
        selves[row, 0], selves[row, 1] = squares[0].sum(), same_weight
        selves[row, 2], selves[row, 3] = squares[1].sum(), lasting_weight
