"""K-means on the rows of an embedding, for many parts at once."""

from __future__ import annotations

import numpy as np

from tracker.compiled import in_threads, kernel

# Centres are fitted on a sample of this many rows for each; more would hardly move them.
ROWS_PER_CENTRE = 400
MAX_ROUNDS = 25
# Greedy k-means++: each new centre is the best of this many draws.
DRAWS = 3
# The squares of shorter rows underflow in float32.
SHORTEST_ROW = 1e-16


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one, which removes the effect of degree. Rows next to zero stay there."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.maximum(lengths, SHORTEST_ROW)[:, None]


def kmeans(points: np.ndarray, count: int, *, seed: int = 0, restarts: int = 4) -> np.ndarray:
    """A label under `count` for each row."""
    bounds = np.array([0, len(points)])
    return kmeans_by_part(points, bounds, np.array([count]), seed=seed, restarts=restarts)


def kmeans_by_part(
    points: np.ndarray, bounds: np.ndarray, counts: np.ndarray, *, seed: int = 0, restarts: int = 4
) -> np.ndarray:
    """Rows `bounds[p]:bounds[p + 1]` get labels under `counts[p]`."""
    points = np.array(points, np.float32, order="C")
    labels = np.zeros(len(points), np.int32)
    most = int(counts.max(initial=1))
    chances = np.random.default_rng(seed).random((restarts, most, DRAWS))
    arguments = (points, bounds.astype(np.int64), counts.astype(np.int64), chances, labels)
    in_threads(_cluster_parts, bounds, *arguments, cost=most * restarts)
    return labels


@kernel
def _distance(points: np.ndarray, row: int, centres: np.ndarray, centre: int) -> float:
    total = np.float32(0)
    for column in range(points.shape[1]):
        gap = points[np.uint64(row), np.uint64(column)] - centres[np.uint64(centre), np.uint64(column)]
        total += gap * gap
    return float(total)


@kernel
def assign(
    points: np.ndarray, start: int, end: int, stride: int, centres: np.ndarray, labels: np.ndarray
) -> float:
    """Give rows their nearest centre, move the centres to their rows' mean, and return the cost."""
    sums = np.zeros((len(centres), points.shape[1] + 1), np.float32)
    cost = 0.0
    for row in range(start, end, stride):
        best, nearest = np.inf, 0
        for centre in range(len(centres)):
            distance = _distance(points, row, centres, centre)
            if distance < best:
                best, nearest = distance, centre
        labels[row] = nearest
        cost += best
        sums[nearest, -1] += 1
        for column in range(points.shape[1]):
            sums[nearest, column] += points[row, column]
    for centre in range(len(centres)):
        for column in range(points.shape[1] if sums[centre, -1] else 0):
            centres[centre, column] = sums[centre, column] / sums[centre, -1]
    return cost


@kernel
def _seed(
    points: np.ndarray, start: int, end: int, stride: int, chances: np.ndarray, centres: np.ndarray
) -> None:
    gaps = np.empty((end - start + stride - 1) // stride, np.float32)
    gaps[:] = 1e20
    total = 1e20 * len(gaps)
    for centre in range(len(centres)):
        best, chosen = np.inf, start
        for draw in range(DRAWS):
            left, pick = chances[centre, draw] * total, 0
            while pick < len(gaps) - 1 and left >= gaps[pick]:
                left -= gaps[pick]
                pick += 1
            cost = 0.0
            for item in range(len(gaps)):
                cost += min(
                    gaps[item], _distance(points, start + item * stride, points, start + pick * stride)
                )
            if cost < best:
                best, chosen = cost, start + pick * stride
            if centre == 0:
                break
        total = best
        for item in range(len(gaps)):
            gaps[item] = min(gaps[item], _distance(points, start + item * stride, points, chosen))
        for column in range(points.shape[1]):
            centres[centre, column] = points[chosen, column]


@kernel
def _cluster_parts(
    first: int,
    last: int,
    points: np.ndarray,
    bounds: np.ndarray,
    counts: np.ndarray,
    chances: np.ndarray,
    labels: np.ndarray,
) -> None:
    for part in range(first, last):
        start, end, count = bounds[part], bounds[part + 1], counts[part]
        if count < 2 or end == start:
            continue
        stride = max((end - start) // (ROWS_PER_CENTRE * count), 1)
        best, winner = np.inf, np.empty((count, points.shape[1]), np.float32)
        for restart in range(len(chances)):
            centres = np.empty((count, points.shape[1]), np.float32)
            _seed(points, start, end, stride, chances[restart], centres)
            cost = np.inf
            for _ in range(MAX_ROUNDS):
                before, cost = cost, assign(points, start, end, stride, centres, labels)
                if cost >= before * (1 - 1e-4):
                    break
            if cost < best:
                best, winner = cost, centres
        assign(points, start, end, min(stride, 1), winner, labels)
