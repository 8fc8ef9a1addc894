"""What features and edges say about a partition, in closed form and with no labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from tracker.refine.encoding import Codes

# Noise separates k groups of d-dimensional codes by at most about sqrt(k - 1) + sqrt(d) deviations.
# It passes that edge by this much more in under one test of ten thousand.
NOISE_MARGIN = 2.2
# No direction is taken to explain more than this share of its variance, so odds stay finite.
MAX_EXPLAINED = 0.98
# Fewer nodes than this for each code, and any partition could be fitted.
NODES_PER_CODE = 4
# Directions with less variance are rounding error, as between the columns of one category.
RANK_FLOOR = 1e-4


@dataclass(frozen=True)
class FeatureFit:
    """Linear discriminants: a node's log-odds for the communities are codes @ weights + bias.

    Only directions that stand out from noise count. `nats` is how much shorter the partition makes
    the description of the codes, beyond what it would for noise.
    """

    weights: np.ndarray
    bias: np.ndarray
    directions: int
    nats: float


def fit_features(codes: Codes, labels: np.ndarray, count: int) -> FeatureFit:
    """Canonical correlation between the codes and `labels`, which are under `count`, or -1."""
    rows = np.flatnonzero(codes.described & (labels >= 0))
    sizes = np.bincount(labels[rows], minlength=count)
    groups, width = np.count_nonzero(sizes), codes.values.shape[1]
    rank = min(width, (len(rows) - groups + 2) // NODES_PER_CODE)
    if groups < 2 or rank < 1:
        return FeatureFit(np.zeros((width, count), np.float32), np.zeros(count, np.float32), 0, 0.0)
    points = codes.values[rows]
    centre = points.mean(0, dtype=np.float64)
    points -= centre.astype(np.float32)
    variances, axes = np.linalg.eigh((points.T @ points).astype(np.float64) / len(rows))
    solid = np.flatnonzero(variances > RANK_FLOOR)[-rank:]
    whiten = axes[:, solid] / np.sqrt(variances[solid])

    means = one_hot(labels[rows], count).T @ points @ whiten / np.maximum(sizes, 1)[:, None]
    explained, turns = np.linalg.eigh(means.T @ (means * sizes[:, None]) / len(rows))
    explained = explained.clip(0, MAX_EXPLAINED)
    edge = np.sqrt(groups - 1) + np.sqrt(len(solid)) + NOISE_MARGIN
    by_chance = edge**2 / (edge**2 + len(rows) - groups - len(solid))
    real = explained > by_chance

    means = means @ turns[:, real]
    pulls = means / (1 - explained[real])
    weights = whiten @ turns[:, real] @ pulls.T
    bias = -(means * pulls).sum(1) / 2 - centre @ weights
    nats = -len(rows) / 2 * (np.log1p(-explained[real]) - np.log1p(-by_chance)).sum()
    return FeatureFit(weights.astype(np.float32), bias.astype(np.float32), int(real.sum()), float(nats))


@dataclass(frozen=True)
class EdgeFit:
    """The degree-corrected planted partition: how much likelier than chance an edge is, inside and out.

    `chance` is the share of edges that would fall inside communities at random, `volumes` each
    community's share of all degree, and `nats` the gain in log-likelihood over a random graph.
    """

    inside: float
    outside: float
    chance: float
    volumes: np.ndarray
    nats: float

    def messages(self, beliefs: sp.csr_array) -> sp.csr_array:
        """The log-odds that one edge to each node adds, for each community."""
        odds = beliefs.copy()
        odds.data = np.log1p(np.float32(max(self.inside / self.outside - 1, 0)) * odds.data)
        return odds


def fit_edges(graph: sp.csr_array, labels: np.ndarray, count: int) -> EdgeFit:
    """Fit a symmetric graph whose weights are counts of edges."""
    degrees = graph.sum(1, dtype=np.float64)
    total = max(float(degrees.sum()), 1.0)
    volumes = np.bincount(labels + 1, degrees, count + 1)[1:] / total
    chance = float(np.clip(volumes @ volumes, 1e-9, 1 - 1e-9))
    # Two edges placed by chance keep both rates away from zero.
    expected = np.array([1 - chance, chance])
    weights = np.bincount(is_inside(graph, labels), graph.data, 2)
    outside, inside = ((weights + 4 * expected) / (total + 4) / expected).tolist()
    nats = weights @ np.log([outside, inside]) / 2
    return EdgeFit(inside, outside, chance, volumes, float(nats) if inside > outside else 0.0)


def is_inside(graph: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """For each stored entry, whether its two ends share a community."""
    ends = np.repeat(labels, np.diff(graph.indptr))
    return (ends == labels[graph.indices]) & (ends >= 0)


def as_counts(graph: sp.csr_array) -> sp.csr_array:
    """Weights in any unit, damped and scaled to a mean of one edge."""
    counts = sp.csr_array(graph, dtype=np.float64, copy=True)
    counts.eliminate_zeros()
    if counts.nnz:
        counts.data = np.log1p(counts.data / np.median(counts.data))
        counts.data /= counts.data.mean()
    return counts.astype(np.float32)


def one_hot(labels: np.ndarray, count: int) -> sp.csr_array:
    return belief_matrix(labels[:, None], np.ones((len(labels), 1), np.float32), count)


def belief_matrix(communities: np.ndarray, probabilities: np.ndarray, count: int) -> sp.csr_array:
    """Each node's top few communities (-1 for none), as a sparse nodes x `count` matrix."""
    held = communities >= 0
    offsets = np.r_[0, held.sum(1).cumsum()]
    return sp.csr_array((probabilities[held], communities[held], offsets), shape=(len(held), count))
