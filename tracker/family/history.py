"""The spectral stage of `smooth`: every step's communities from the dynamical Bethe-Hessian."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import grey_closing

from tracker.family.directions import Directions, from_eigenvectors, from_filter
from tracker.family.dynamical import MAX_PERSISTENCE, DynamicalOperator
from tracker.family.layers import Layers
from tracker.family.persistence import estimate_persistence
from tracker.lanes import LANES
from tracker.partition.kmeans import assign, kmeans_by_part, unit_rows

SOLVERS = ("auto", "eigenvectors", "filter")
# The search for the persistence starts at the first of these. It tries the others only near the threshold.
GUESSES = (0.8, 0.9, 0.97, 0.65, 0.5, 0.3)
# Under this growth an embedding is mostly noise, and says little of the persistence. There, the growth
# itself peaks at the true persistence, as a matched filter's does.
BARELY = 1.03
# The search stops when the memory, 1 / (1 - persistence), is known to within this factor.
MEMORY_SLACK = 1.25
MAX_SEARCHES = 5
# Under this growth the filter is slow to tell a group from the bulk, and few eigenvalues are negative.
FAINT = 1.1
# Past this many steps, faint eigenvectors each cover a part of the history only.
SHORT_HISTORY = 16
# Neighbouring steps lend each other their best k-means result, which serves as further restarts.
RESTARTS = 16


@dataclass(frozen=True)
class Sketch:
    """A label for each row of the layers, or -1. Labels are each step's own, and not yet matched."""

    labels: np.ndarray
    directions: Directions
    persistence: float
    products: int


def sketch(
    layers: Layers, communities: int | None, persistence: float | None, solver: str, seed: int
) -> Sketch:
    """Embed the history, estimating whichever of `communities` and `persistence` is None, and cluster it."""
    search = _Search(layers, None if communities is None else max(communities - 1, 1), solver, seed)
    if persistence is None and layers.visits.gaps.any():
        persistence, found = search.tuned()
    else:
        persistence = GUESSES[0] if persistence is None else persistence
        _, found = search.embed(persistence)
    # A dip in the count that is shorter than the memory is a lull, not two events.
    counts = grey_closing(found.counts, min(2 * memory_steps(persistence), layers.steps) | 1, mode="nearest")
    width = max(int(counts.max()), 1)
    # The vectors were last multiplied by the operator, which stretched each direction by its growth.
    scales = (np.arange(width) < counts[:, None]) / np.maximum(found.growth[:, :width], 1)
    points = unit_rows(layers.turn(found.vectors, found.rotations[:, :, :width] * scales[:, None, :]))
    wanted = counts + 1 if communities is None else np.full(layers.steps, communities)
    labels = kmeans_by_part(
        points, layers.bounds, wanted, seed=seed, restarts=max(RESTARTS // layers.steps, 2)
    )
    _inherit(layers, points, labels, wanted)
    labels[np.repeat(counts == 0, np.diff(layers.bounds))] = -1
    return Sketch(labels, found, persistence, search.products)


def _inherit(layers: Layers, points: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
    """Start each step's k-means from its neighbours' labels too, and keep the best, in place.

    One step that fell into a local optimum would otherwise read as a merge and then a split.
    """
    costs = np.full(layers.steps, np.inf)
    for order in (range(layers.steps), range(layers.steps - 1, -1, -1)):
        latest = np.full(layers.nodes.max() + 1, -1, np.int32)
        for step in order:
            rows, count = layers.rows(step), counts[step]
            if costs[step] == np.inf:
                labels[rows], costs[step] = kmeans_from(points[rows], labels[rows], count)
            inherited = latest[layers.nodes[rows]]
            found, cost = kmeans_from(points[rows], np.where(inherited < count, inherited, -1), count)
            if cost < costs[step] and np.bincount(found, minlength=count).all():
                labels[rows], costs[step] = found, cost
            latest[layers.nodes[rows]] = labels[rows]


def memory_steps(persistence: float) -> int:
    """How long a label lasts on average."""
    return round(1 / (1 - min(persistence, MAX_PERSISTENCE)))


@dataclass
class _Search:
    layers: Layers
    wanted: int | None
    solver: str
    seed: int
    products: int = 0

    def embed(
        self, persistence: float, start: Directions | None = None
    ) -> tuple[DynamicalOperator, Directions]:
        operator = DynamicalOperator.critical(self.layers, persistence)
        found = start
        if not self._needs_eigenvectors(found):
            found = from_filter(operator, self.wanted, start, self.seed)
            self.products += found.products
        if found is None or self._needs_eigenvectors(found):
            found = from_eigenvectors(operator, self.wanted, found, self.seed)
            self.products += found.products
        return operator, found

    def tuned(self) -> tuple[float, Directions]:
        """The persistence that the embedding made with it bears out, and that embedding."""
        operator, found = self.embed(GUESSES[0])
        blind = found
        for guess in GUESSES[1:] if found.strength < BARELY else ():
            tried = self.embed(guess, found if self._needs_eigenvectors(found) else None)
            operator, found = max((operator, found), tried, key=lambda pair: pair[1].strength)
        if found.strength < 1 or not found.counts.any():
            return GUESSES[0], blind  # the strongest noise says nothing
        low, high = 0.0, 1.0
        for _ in range(MAX_SEARCHES if found.strength >= BARELY else 0):
            used = operator.persistence
            estimate = estimate_persistence(
                operator, steady_points(self.layers, found, LANES), found.strength
            )
            if estimate is None:
                break
            # Near the threshold an estimate overshoots, so it is held inside what earlier ones allow.
            low, high = (used, high) if estimate > used else (low, used)
            if not low < min(estimate, MAX_PERSISTENCE) < high or (estimate == 1 and found.strength < FAINT):
                estimate = (low + high) / 2
            if abs(math.log((1 - min(estimate, MAX_PERSISTENCE)) / (1 - used))) < math.log(MEMORY_SLACK):
                return estimate, found
            operator, found = self.embed(estimate, found)
        return operator.persistence, found

    def _needs_eigenvectors(self, found: Directions | None) -> bool:
        if self.solver != "auto":
            return self.solver == "eigenvectors"
        return found is not None and found.strength < FAINT and self.layers.steps <= SHORT_HISTORY


def steady_points(layers: Layers, found: Directions, width: int) -> np.ndarray:
    """The rows along the counted directions, in `width` axes that are the same for every step."""
    counted = found.rotations * (np.arange(found.growth.shape[1]) < found.counts[:, None])[:, None, :]
    counted /= np.maximum(np.linalg.norm(counted, axis=1, keepdims=True), 1e-30)
    projections = counted @ counted.mT
    axes = np.linalg.eigh(projections.sum(axis=0)).eigenvectors[:, ::-1][:, :width]
    return layers.turn(found.vectors, projections @ axes)


def kmeans_from(points: np.ndarray, labels: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Two rounds of k-means from the means of `labels` (-1 is unknown): the new labels and their cost."""
    sizes = np.maximum(np.bincount(labels + 1, minlength=count + 1)[1:], 1)
    sums = [np.bincount(labels + 1, column, count + 1)[1:] for column in points.T]
    centres, found = (
        (np.column_stack(sums) / sizes[:, None]).astype(np.float32),
        np.empty(len(points), np.int32),
    )
    assign(points, 0, len(points), 1, centres, found)
    return found, assign(points, 0, len(points), 1, centres, found)
