"""From the dynamical operator to each step's own directions: how many there are, and where nodes lie.

A community has a negative eigenvalue for each slow enough frequency in time, so a history has up to T of
them for each. `from_eigenvectors` finds them all, as published. `from_filter` never needs to: it applies a
Chebyshev polynomial to a few random vectors, and between rounds makes them orthonormal within every step.
Two frequencies of one community then collapse into one column, and the block stays as narrow as the count.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from tracker.family.dynamical import DynamicalOperator
from tracker.family.modes import COUNT_TOLERANCE, Solver
from tracker.lanes import LANES
from tracker.spectral.solver import RANK_FLOOR, chebyshev_filter, filter_degree, ritz

# Communities past this many are found by dividing further, which costs far less than a wider block.
MAX_WIDTH = 32
# How far a round may lift the strongest direction over the bulk. More drowns weak groups in its echoes.
ROUND_GAIN = 30.0
MAX_DEGREE = 4
# The damped interval ends here, which draws the spare columns to the top of the bulk.
CUT = 0.9
# From random vectors, enough products for an eigenvalue of 1.05 to emerge among a million rows.
COLD_PRODUCTS = 24
MAX_PRODUCTS = 160
# The filter stops once no counted direction's growth moves by more than this in a round.
SETTLED = 0.01
# Growth is averaged over neighbouring steps with at most this weight, so that one thin step loses no group.
POOLING = 0.8
# Noise's growth strays over 1 by up to about this over the root of the number of rows behind it.
SCATTER = 2.0
# Steps are turned to face each other even where labels do not last.
LEAST_PULL = 0.5


@dataclass(frozen=True)
class Directions:
    """`vectors` has a row for each row of the layers, comparable between steps."""

    vectors: np.ndarray
    rotations: np.ndarray  # for each step, from those columns to its directions, strongest first
    growth: np.ndarray  # for each step, what the operator multiplies each direction by: noise ends at 1
    counts: np.ndarray  # for each step, the directions that count: one fewer than its communities
    strength: float  # the top eigenvalue, or the mean of each step's top growth
    products: int = 0
    residual: float = 0.0
    converged: bool = True


def from_filter(
    operator: DynamicalOperator, wanted: int | None, start: Directions | None, seed: int
) -> Directions:
    """`wanted` directions at each step, or all that stand out from the noise."""
    random = np.random.default_rng(seed)
    width = -(-((wanted or 0) + 1) // LANES) * LANES
    vectors = _with_noise(operator, None if start is None else start.vectors, width, random)
    products, floor, before = 0, -1.0, None
    least = COLD_PRODUCTS if start is None else 0
    while True:
        block, image, found = _assess(operator, vectors, wanted)
        products += 1
        counted = np.arange(vectors.shape[1]) < np.maximum(found.counts, 1)[:, None]
        change = 1.0
        if before is not None:
            moves = np.abs(found.growth - before) / np.maximum(found.growth, 1)
            change = float((moves * counted).max(axis=1).mean())
        full = wanted is None and found.counts.max() >= vectors.shape[1]
        settled = change < SETTLED or full
        full &= vectors.shape[1] < MAX_WIDTH
        if (settled and products >= least and not full) or products >= MAX_PRODUCTS:
            return replace(found, products=products, residual=change, converged=settled)
        if full:
            vectors = _with_noise(operator, vectors, 2 * vectors.shape[1], random)
            before, least = None, max(least, products + COLD_PRODUCTS // 2)
            continue
        # An eigenvalue under the floor is amplified like a wanted one, and so gives itself away.
        floor = min(floor, 1.1 * float(found.growth.min()))
        degree = filter_degree(max(float(found.growth.max()), 1), CUT, floor, ROUND_GAIN)
        degree = min(max(degree, 2), MAX_DEGREE)
        block, _ = chebyshev_filter(operator, block, image, True, degree, floor, CUT)
        operator.lift(block, vectors)
        _align(operator, vectors)
        products, before = products + degree - 1, found.growth


def from_eigenvectors(
    operator: DynamicalOperator, wanted: int | None, start: Directions | None, seed: int
) -> Directions:
    """The same from the negative eigenvectors, which decides faint signals exactly."""
    solver, first = Solver(seed), None
    if start is not None:
        first = operator.blank(start.vectors)
        operator.lower(start.vectors, first)
    negative, spectrum = solver.above_noise(operator, first)
    kept, products = max(negative, wanted or 1), spectrum.products
    spectrum = solver.leading(operator, kept, spectrum.vectors, COUNT_TOLERANCE / 2)
    vectors = operator.put(spectrum.vectors)
    operator.lift(vectors, vectors)
    vectors[:, kept:] = 0
    _align(operator, vectors)
    *_, found = _assess(operator, vectors, wanted, at_least=min(negative, 1), at_most=negative)
    return replace(
        found,
        strength=float(spectrum.values[0, 0]),
        products=products + spectrum.products,
        residual=spectrum.residual,
        converged=spectrum.converged,
    )


def _assess(
    operator: DynamicalOperator,
    vectors: np.ndarray,
    wanted: int | None,
    at_least: int = 0,
    at_most: int = MAX_WIDTH,
) -> tuple[np.ndarray, np.ndarray, Directions]:
    """One product. Gives the vectors and their image in the solver's coordinates, and each step's growth."""
    block, image, lifted = (operator.blank(vectors) for _ in range(3))
    operator.lower(vectors, block)
    operator.multiply(block, image)
    operator.lift(image, lifted)
    weight = min(operator.persistence, POOLING)
    forms = (_pooled(form, weight) for form in operator.steps.project(vectors, lifted))
    growth, rotations, _ = ritz(*forms)
    edges = 1 + SCATTER / np.sqrt(_pooled(np.diff(operator.layers.bounds), weight))
    counts = np.clip((growth > edges[:, None]).sum(axis=1), at_least, at_most)
    if wanted is not None:
        counts[:] = wanted
    return block, image, Directions(lifted, rotations, growth, counts, float(growth[:, 0].mean()))


def _pooled(by_step: np.ndarray, weight: float) -> np.ndarray:
    """Each step's sum of value * weight^distance over all steps."""
    past, future = (lfilter([1], [1, -weight], values, axis=0) for values in (by_step, by_step[::-1]))
    return past + future[::-1] - by_step


def _with_noise(
    operator: DynamicalOperator, vectors: np.ndarray | None, width: int, random: np.random.Generator
) -> np.ndarray:
    """An aligned block of at least `width` columns. A new column gives each node one value for all time."""
    nodes = operator.layers.nodes
    if vectors is None or vectors.shape[1] < width:
        known = 0 if vectors is None else vectors.shape[1]
        noise = (random.random((nodes.max() + 1, width - known), np.float32) - np.float32(0.5))[nodes]
        vectors = noise if vectors is None else np.hstack([vectors, noise])
    block = operator.put(vectors)
    _align(operator, block)
    return block


def _align(operator: DynamicalOperator, vectors: np.ndarray) -> None:
    """Turn each step's columns to agree with its nodes' last values (Procrustes), and make them orthonormal.

    The turn is found first, while strong directions still outweigh the spare ones.
    """
    layers, masses = operator.layers, operator.steps.mass
    pulls = (layers.visits.fades(max(operator.persistence, LEAST_PULL)) * masses)[:, None]
    for step in range(layers.steps):
        rows = layers.rows(step)
        agreement = vectors[rows].T @ (vectors.take(layers.visits.previous[rows], axis=0) * pulls[rows])
        if agreement.any():
            left, _, right = np.linalg.svd(agreement.astype(np.float64))
            vectors[rows] = vectors[rows] @ (left @ right).astype(np.float32)
    gram = operator.steps.project(vectors, vectors)[0] / layers.by_step(masses)[:, None, None]
    strengths, axes = np.linalg.eigh(gram)
    real = strengths > RANK_FLOOR * strengths[:, -1:]
    scales = real / np.sqrt(np.where(real, strengths, 1))
    layers.turn(vectors, axes * scales[:, None, :] @ axes.mT, vectors)
