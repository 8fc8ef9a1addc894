"""Chebyshev-filtered subspace iteration for the largest eigenvalues, started from known vectors.

A round applies a polynomial that is small on the unwanted part of the spectrum, and then solves the
small problem on the block's span (Rayleigh-Ritz). Columns past the wanted ones are guards: a new
eigenvalue that rises over the threshold shows up in them.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np

from tracker.lanes import LANES
from tracker.spectral.operator import Block, Operator

MIN_GUARDS = 1
# How far the filter may lift the top eigenvector over a guard before float32 loses the guard.
MAX_GAIN = 300.0
MAX_DEGREE = 16
# Until the top residual is under the second figure, the top may be far higher than it looks.
FIRST_COLD_DEGREE, UNKNOWN_TOP = 3, 0.2
# A round aims this far under the tolerance, as one more product costs less than one more round.
OVERSHOOT = 1.5
# The damped interval ends this far under the threshold. Were it to end on it, nothing would draw the
# guards to the top of the bulk, where new eigenvalues appear.
GUARD_ROOM = 0.1
# Estimates of the spectrum's lower end may be this far out.
FLOOR_SLACK = 0.1
# Directions weaker than this, in the Gram matrix of unit columns, are rounding error.
RANK_FLOOR = 1e-6
# A cold solve filters long enough for an eigenvalue this far over the threshold to emerge.
COLD_RESOLUTION, COLD_PATIENCE = 0.04, 2


@dataclass(frozen=True)
class Spectrum:
    """Ritz pairs in descending order. Small arrays have one row for each part of the operator."""

    values: np.ndarray
    vectors: np.ndarray
    residuals: np.ndarray  # relative to the value, where that is above 1
    counts: np.ndarray  # how many leading pairs were wanted
    floor: float  # an estimate of the lowest eigenvalue
    products: int
    seconds: float
    converged: bool

    @property
    def residual(self) -> float:
        """The worst residual of a wanted pair."""
        wanted = np.arange(self.values.shape[1]) < self.counts[:, None]
        return float(self.residuals.max(initial=0, where=wanted))


def solve(
    operator: Operator,
    start: np.ndarray | None = None,
    *,
    count: int | None = None,
    threshold: float = 1.0,
    max_width: int = 64,
    tolerance: float = 1e-3,
    floor: float = -1.0,
    top: float | None = None,
    min_products: int | None = None,
    max_products: int = 400,
    seed: int = 0,
) -> Spectrum:
    """The eigenpairs above `threshold`, as many as fit in `max_width`, or else the largest `count`.

    `start` holds earlier vectors, of any width; `floor` and `top` are guesses at the spectrum's ends,
    which the solver corrects. It stops once `min_products` are spent and the wanted residuals are
    under `tolerance`, or unconverged at `max_products`. The block grows when the wanted pairs fill
    it, and the result is cut back to them and their guards.
    """
    began = time.perf_counter()
    random = np.random.default_rng(seed)
    sizes = np.diff(operator.bounds)
    rows = int(operator.bounds[-1])
    if count is not None:
        max_width = _width_for(count + 1)
    cold = _cold_products(int(sizes.max())) if start is None and min_products is None and count is None else 0
    min_products = min_products or cold
    if start is None:
        start = np.empty((rows, 0), np.float32)
    width = max_width if count is not None else min(_width_for(start.shape[1] - MIN_GUARDS), max_width)
    block = _first_block(operator, start, width, random)
    image = operator.blank(block)
    cut, products, known_image = threshold - GUARD_ROOM * (threshold - floor) / 2, 0, False
    degree = FIRST_COLD_DEGREE if top is None else filter_degree(top, cut, floor, MAX_GAIN)
    if count is not None and top is None:
        degree = 0  # nothing says yet where the wanted values begin
    while True:
        block, image = chebyshev_filter(operator, block, image, known_image, degree, floor, cut)
        operator.multiply(block, image)
        products += degree + (not known_image)
        values, rotations, real = ritz(*operator.project(block, image))
        errors = operator.rotate(block, image, rotations, values)
        residuals = errors / np.maximum(np.abs(values), 1)
        counts = (real & (values > threshold)).sum(axis=1) if count is None else np.minimum(count, sizes)
        wanted = np.arange(width) < counts[:, None]

        # An eigenvalue under the floor is amplified like a wanted one, and so gives itself away.
        lowest = float((values - errors).min(initial=floor, where=real))
        sunk = lowest < floor - FLOOR_SLACK * abs(floor)
        floor = lowest * (1 + FLOOR_SLACK / 4) if lowest < floor else floor
        lost = bool((real.sum(axis=1) < np.minimum(sizes, np.minimum(counts + MIN_GUARDS, width))).any())
        full = counts.max() + MIN_GUARDS > width and width < min(max_width, sizes.max())
        worst = float(residuals.max(initial=0, where=wanted))
        converged = worst <= tolerance and not (sunk or lost or full)
        exact = bool((real.sum(axis=1) >= sizes).all())
        # A cold solve goes on, for a while, as long as a guard could still turn out to be wanted.
        rising = (values + errors)[real & ~wanted].max(initial=floor) > threshold + COLD_RESOLUTION
        if cold and rising and products < COLD_PATIENCE * cold:
            min_products = max(min_products, products + MAX_DEGREE // 2)
        if (converged and (products >= min_products or exact)) or products >= max_products:
            break

        smallest = float(values[:, -1].min())
        if count is None:
            cut = max(threshold - GUARD_ROOM * (threshold - floor) / 2, smallest - FLOOR_SLACK / 2)
        else:
            cut = max(float(values.min(initial=values.max(), where=real)), floor + FLOOR_SLACK)
        known_image = not (full or lost)
        # Guards hold as little of the top vectors as those have error, unless they are fresh noise.
        mixed = min(max(float(residuals[:, 0].max()), 1e-2), 1.0) if known_image else 1.0
        degree = filter_degree(float((values + errors).max()), cut, floor, MAX_GAIN / mixed)
        if count is None and residuals[:, 0].max() > UNKNOWN_TOP:
            degree = min(degree, FIRST_COLD_DEGREE)
        if known_image and not sunk:  # do no more than the residuals and `min_products` still ask
            weakest = float(values.min(initial=np.inf, where=wanted & (residuals > tolerance)))
            needed = 0 if converged else filter_degree(weakest, cut, floor, OVERSHOOT * worst / tolerance) + 1
            degree = min(degree, max(needed, min_products - products))
        if not known_image:
            width = min(2 * width, max_width) if full else width
            # New columns need as long to show what they can find as the first ones did.
            min_products = (
                max(min_products, products + cold) if products < COLD_PATIENCE * cold else min_products
            )
            vectors = _widened(operator.get(block), width, random)
            missing = np.repeat(~real, sizes, axis=0)
            vectors[:, : real.shape[1]][missing] = _noise(random, int(missing.sum()))
            block = operator.put(vectors)
            image = operator.blank(block)

    keep = min(_width_for(int(counts.max())), width)
    values = np.where(real, values, floor)
    return Spectrum(
        values[:, :keep],
        np.ascontiguousarray(operator.get(block)[:, :keep]),
        residuals[:, :keep],
        counts,
        floor,
        products,
        time.perf_counter() - began,
        converged,
    )


def _width_for(wanted: int) -> int:
    return max(math.ceil((wanted + MIN_GUARDS) / LANES), 1) * LANES


def _cold_products(rows: int) -> int:
    """A random vector holds about rows^-1/2 of any eigenvector; the filter must make up for that."""
    return math.ceil(math.acosh(math.sqrt(rows) + 1) / math.acosh(1 + COLD_RESOLUTION))


def _noise(random: np.random.Generator, shape: int | tuple[int, int]) -> np.ndarray:
    return random.random(shape, np.float32) - np.float32(0.5)


def _first_block(operator: Operator, start: np.ndarray, width: int, random: np.random.Generator) -> Block:
    """Noise goes in the rows that are next to zero: no product could reach them in a new component."""
    typical = 1 / max(len(start), 1)
    asleep = np.flatnonzero(np.einsum("ij,ij->i", start, start) < 1e-6 * typical)
    noise = _noise(random, (len(asleep), start.shape[1])) * typical**0.5
    block = operator.put(_widened(start, width, random))
    operator.put_rows(block, asleep, noise[:, :width])
    return block


def _widened(vectors: np.ndarray, width: int, random: np.random.Generator) -> np.ndarray:
    if vectors.shape[1] >= width:
        return vectors[:, :width]
    return np.hstack([vectors, _noise(random, (len(vectors), width - vectors.shape[1]))], dtype=np.float32)


def filter_degree(top: float, cut: float, floor: float, gain: float) -> int:
    """The highest degree at which the filter lifts `top` by no more than `gain`."""
    height = max((2 * top - cut - floor) / (cut - floor), 1.001)
    return min(max(int(math.acosh(gain) / math.acosh(height)), 1), MAX_DEGREE)


def chebyshev_filter(
    operator: Operator, block: Block, spare: Block, known_image: bool, degree: int, floor: float, cut: float
) -> tuple[Block, Block]:
    """T_degree((A - centre) / radius) block, and a spare block. `spare` may hold A block already."""
    centre, radius = (cut + floor) / 2, (cut - floor) / 2
    for order in range(degree):
        if order:
            operator.multiply(block, spare, 2 / radius, -2 * centre / radius, -1)
        elif known_image:
            operator.multiply(block, spare, 0, -centre / radius, 1 / radius)
        else:
            operator.multiply(block, spare, 1 / radius, -centre / radius)
        block, spare = spare, block
    return block, spare


def ritz(gram: np.ndarray, projected: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Descending Ritz values, the rotations to their vectors, and which of those are not null."""
    norms = np.sqrt(np.maximum(np.einsum("pii->pi", gram), 1e-60))[:, :, None]
    strengths, axes = np.linalg.eigh(gram / (norms * norms.mT))
    null = strengths < RANK_FLOOR * np.maximum(strengths[:, -1:], 1)
    whiten = axes / norms * np.where(null, 0, np.maximum(strengths, RANK_FLOOR) ** -0.5)[:, None, :]
    small = whiten.mT @ (projected + projected.mT) @ whiten / 2
    depth = 2 * np.abs(small).sum() + 1  # under every eigenvalue, so that null directions sort last
    np.einsum("pii->pi", small)[null] = -depth
    values, turns = np.linalg.eigh(small)
    real = values[:, ::-1] > -depth * 0.75
    return values[:, ::-1] * real, (whiten @ turns[:, :, ::-1]) * real[:, None, :], real
