"""Clustering feature vectors from a small random share of their inner products."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import davies_bouldin_score

from tracker.compiled import in_threads, kernel
from tracker.errors import InputError
from tracker.family.modes import RESTARTS, Solver, by_size
from tracker.family.settings import checked_count, checked_seed
from tracker.family.signed import SignedHessians
from tracker.graph.csr import Csr
from tracker.partition.kmeans import kmeans

# Partners for each point: half a percent of the pairs of 20,000 points.
DEGREE = 100
# Classes can outnumber the directions that stand out from the noise: in a plane, or when some are small.
SPARE = 5


def cluster_vectors(
    points: Any, communities: int | None = None, *, degree: float = DEGREE, polish: bool = True, seed: int = 0
) -> np.ndarray:
    """A label for each row of `points`, from 0 for the largest class.

    Each point is joined to about `degree` random others by their centred inner product, and that signed
    graph is embedded at its Nishimori temperature. With `polish`, the points are then projected on the
    feature directions that the eigenvectors follow, which removes the noise of sampling and forms no further
    pair. Without `communities`, the count is the one whose classes are best separated (Davies-Bouldin).

    >>> cluster_vectors([[0, 0], [0, 1], [1, 0], [1, 1], [9, 9], [9, 8], [8, 9]], 2).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """
    centred = _centred(points)
    count, seed = checked_count(communities, len(centred), "points"), checked_seed(seed)
    if not isinstance(degree, Real) or not 2 <= float(degree) < np.inf:
        raise InputError(f"degree is {degree!r}. Give each point at least 2 partners.")
    one_class = np.zeros(len(centred), np.int64)
    if count == 1 or not centred.any():
        return one_class
    hessians = SignedHessians(similarity_graph(centred, degree, seed), Solver(seed))
    if count is None and not hessians.negative:
        return one_class

    def classes(vectors: np.ndarray, count: int) -> np.ndarray:
        embedding = _projected(centred, vectors) if polish else vectors
        return by_size(kmeans(embedding, count, seed=seed, restarts=RESTARTS))

    def blur(count: int) -> float:
        labels = classes(hessians.spectrum.vectors[:, : count - 1 + polish * SPARE], count)
        return float(davies_bouldin_score(centred, labels)) if labels.any() else np.inf

    if count is None:
        count, least = 2, np.inf
        for candidate in range(2, min(hessians.negative + SPARE + 2, len(centred) // 2 + 1)):
            if candidate > count + SPARE:
                break
            least, count = min((least, count), (blur(candidate), candidate))
    vectors = hessians.vectors(min(count - 1, max(hessians.negative, 1))).points
    if polish:
        fainter = hessians.solver.leading(
            hessians.critical, count - 1 + SPARE, hessians.spectrum.vectors, tolerance=1
        )
        vectors = np.hstack([vectors, fainter.vectors[:, vectors.shape[1] :]])
    return classes(vectors, count)


def similarity_graph(centred: np.ndarray, degree: float, seed: int) -> Csr:
    """Inner products on a random set of pairs, in which each point has about `degree` partners."""
    size, random = len(centred), np.random.default_rng(seed)
    if degree >= size - 1:
        low, high = np.triu_indices(size, 1)
    else:
        low = np.arange(round(size * degree / 2)) % size
        high = (low + random.integers(1, size, len(low))) % size
    pairs = sp.csr_array((np.ones(len(low), np.float32), (low, high)), shape=(size, size))
    graph = Csr.from_scipy(pairs + pairs.T)
    in_threads(_inner_products, graph.offsets, *graph, centred)
    return graph


def _centred(points: Any) -> np.ndarray:
    """Checked float32 rows around their mean, scaled so that no product overflows."""
    try:
        values = np.array(points.toarray() if sp.issparse(points) else points, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be a table of numbers, one row a point: {error}.") from error
    if values.ndim != 2 or not values.size:
        raise InputError(f"points has shape {values.shape}. Give one row a point and one column a feature.")
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise InputError(f"Row {finite.argmin()} of points has a missing or infinite value. Fill or drop it.")
    values -= values[0].copy()  # first, so that a constant column becomes exactly zero
    values -= values.mean(axis=0)
    values /= max(values.max(), -values.min()) or 1
    return np.ascontiguousarray(values, np.float32)


def _projected(points: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The points, seen in the span of the feature directions that the vectors follow."""
    return points @ np.linalg.qr(points.T @ vectors).Q


@kernel
def _inner_products(
    first: int, last: int, offsets: np.ndarray, neighbours: np.ndarray, out: np.ndarray, points: np.ndarray
) -> None:
    for point in range(first, last):
        for entry in range(offsets[point], offsets[point + 1]):
            own, other = points[point], points[neighbours[entry]]
            total = np.float32(0)
            for feature in range(len(own)):
                total += own[feature] * other[feature]
            out[entry] = total
