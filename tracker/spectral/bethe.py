"""The weighted Bethe-Hessian, at the temperature where noise ends and structure begins.

With a coupling t on each edge, H = diag(mass) - W, where mass_i = 1 + sum_j t_ij^2 / (1 - t_ij^2) and
W_ij = t_ij / (1 - t_ij^2). Each negative eigenvalue of H is a direction towards a real grouping.
"""

from __future__ import annotations

import numpy as np

from tracker.compiled import in_threads, kernel
from tracker.graph.csr import Csr
from tracker.spectral.operator import SparseOperator

# The bulk ends at 1, give or take this much in a finite graph.
THRESHOLD = 1.01
# At a coupling of 1 an edge would weld its ends together, and H would be infinite.
MAX_COUPLING = 0.9
# A node may carry this many times the mean squared weight. One hub would otherwise set the
# temperature for the whole graph, and hide every group.
HUB_LIMIT = 6.0
UNDAMPED = 255


def bethe_hessian(graph: Csr, bounds: np.ndarray | None = None) -> SparseOperator:
    """The operator of a graph, or of each of its parts, with the bulk of the spectrum ending at 1.

    Couplings are beta * weight, with beta such that noise branches at rate one along
    non-backtracking walks: sum_i s_i^2 - sum_ij t_ij^4 = sum_i s_i, where s_i = sum_j t_ij^2.
    """
    if bounds is None:
        bounds = np.array([0, graph.nodes])
    sizes, starts = np.diff(bounds), bounds[:-1]
    moments = np.empty((2, graph.nodes), np.float32)
    in_threads(_moments, graph.offsets, graph.offsets, graph.weights, moments)
    squares, fourths = moments
    linked = np.maximum(np.add.reduceat(squares > 0, starts, dtype=np.int64), 1)
    limits = HUB_LIMIT * np.add.reduceat(squares, starts, dtype=np.float64) / linked
    excess = np.maximum(squares / np.repeat(limits.astype(np.float32) + 1e-30, sizes), 1)
    # One byte a node keeps the table in cache, since it is read for every neighbour.
    damping = np.ceil(UNDAMPED / np.sqrt(excess)).astype(np.uint8)
    weights = np.empty_like(graph.weights)
    in_threads(_damp, graph.offsets, *graph, damping, weights)
    in_threads(_moments, graph.offsets, graph.offsets, weights, moments)
    total = np.add.reduceat(squares, starts, dtype=np.float64)
    branching = np.add.reduceat(squares * squares - fourths, starts, dtype=np.float64)
    # A matching never branches. Any beta serves, as a forest has no negative eigenvalue at all.
    beta = np.sqrt(total / np.maximum(branching, 1e-6 * total + 1e-30))
    return _coupled(graph._replace(weights=weights), np.repeat(beta.astype(np.float32), sizes), bounds)


def from_couplings(couplings: Csr, bounds: np.ndarray | None = None, cap: float = 0.9999) -> SparseOperator:
    """The operator for given couplings t, signed or not, each held within `cap`."""
    copy = couplings._replace(weights=couplings.weights.copy())
    return _coupled(copy, np.ones(couplings.nodes, np.float32), bounds, cap)


def _coupled(
    graph: Csr, beta: np.ndarray, bounds: np.ndarray | None, cap: float = MAX_COUPLING
) -> SparseOperator:
    mass = np.empty(graph.nodes, np.float32)
    in_threads(_couple, graph.offsets, graph.offsets, graph.weights, beta, np.float32(cap), mass)
    return SparseOperator(graph, mass, bounds)


@kernel
def _moments(first: int, last: int, offsets: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    for node in range(first, last):
        squares = fourths = np.float32(0)
        for entry in range(offsets[node], offsets[node + 1]):
            square = weights[np.uint64(entry)] * weights[np.uint64(entry)]
            squares += square
            fourths += square * square
        moments[0, node], moments[1, node] = squares, fourths


@kernel
def _damp(
    first: int,
    last: int,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    damping: np.ndarray,
    out: np.ndarray,
) -> None:
    for node in range(first, last):
        own = damping[node]
        for entry in range(offsets[node], offsets[node + 1]):
            at = np.uint64(entry)
            level = damping[neighbours[at]]
            out[at] = weights[at]
            if level < UNDAMPED or own < UNDAMPED:
                out[at] *= np.float32(min(own, level) / UNDAMPED)


@kernel
def _couple(
    first: int,
    last: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    beta: np.ndarray,
    cap: float,
    mass: np.ndarray,
) -> None:
    """Turn weights into W in place."""
    for node in range(first, last):
        total = np.float32(1)
        for entry in range(offsets[node], offsets[node + 1]):
            coupling = max(min(beta[node] * weights[np.uint64(entry)], cap), -cap)
            weight = coupling / (np.float32(1) - coupling * coupling)
            weights[np.uint64(entry)] = weight
            total += weight * coupling
        mass[node] = total
