"""What every static method hands to k-means, and the one way that they call the eigensolver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tracker.spectral.operator import SparseOperator
from tracker.spectral.solver import Spectrum, solve

# Near the threshold a group's eigenvalue is within 1% of the bulk, so vectors must be this exact.
TOLERANCE = 2e-4
# An eigenvalue's error is about the square of its residual, so counting can stop sooner.
COUNT_TOLERANCE = 2e-3
MAX_PRODUCTS = 3000
# With a dozen groups, fewer starts of k-means often leave two of them joined.
RESTARTS = 16
# The widest block of a count. A graph with more groups than this is divided again.
MAX_COUNT = 63
# Noise ends at 1 only in the limit. Its top eigenvalue strays by about nodes^(-2/3) (Tracy-Widom).
EDGE_SCATTER = 0.12


@dataclass(frozen=True)
class Modes:
    """One connected graph's embedding, with a row for each node, ready for k-means."""

    points: np.ndarray
    zetas: tuple[float, ...] = ()
    converged: bool = True
    beta: float | None = None


@dataclass(frozen=True)
class Solver:
    """The tracker's eigensolver, with one seed, on the compiled kernels or on a torch device."""

    seed: int = 0
    device: Any = None

    def leading(
        self,
        matrix: SparseOperator,
        count: int,
        start: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
    ) -> Spectrum:
        """The `count` largest eigenpairs."""
        return self._solve(matrix, start, count=count, tolerance=tolerance, max_products=MAX_PRODUCTS)

    def above_noise(self, matrix: SparseOperator, start: np.ndarray | None = None) -> tuple[int, Spectrum]:
        """How many negative eigenvalues a Bethe-Hessian has, with their vectors and the next one."""
        rows = len(matrix.mass)
        edge = noise_edge(rows)
        spectrum = self._solve(matrix, start, threshold=edge, max_width=MAX_COUNT + 1, tolerance=0.02)
        while True:
            # The count is proved only once the next eigenvalue has settled under the edge.
            count = int((spectrum.values[0] > edge).sum())
            if count >= min(MAX_COUNT, rows):
                return min(count, MAX_COUNT), spectrum
            spectrum = self.leading(matrix, count + 1, spectrum.vectors, COUNT_TOLERANCE)
            if spectrum.values[0, count] <= edge:
                return count, spectrum

    def _solve(self, matrix: SparseOperator, start: np.ndarray | None, **options: Any) -> Spectrum:
        # A subclass adds to the product in numpy, which the torch backend would not see.
        if self.device is None or type(matrix) is not SparseOperator:
            return solve(matrix, start, seed=self.seed, **options)
        from tracker.spectral.torch_backend import TorchOperator

        return solve(TorchOperator(matrix, self.device), start, seed=self.seed, **options)


def noise_edge(nodes: int) -> float:
    """The eigenvalue that a random graph of this size does not reach."""
    return 1 + EDGE_SCATTER * nodes ** (-2 / 3)


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Columns of length one whose largest entry is positive."""
    peaks = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", vectors, vectors, dtype=np.float64))
    return (vectors * np.sign(peaks) / np.maximum(lengths, 1e-30)).astype(np.float32)


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 for the largest. Equal sizes go by first row, and -1 stays."""
    placed = labels >= 0
    _, firsts, groups, sizes = np.unique(labels[placed], True, True, True)
    numbered = np.full(len(labels), -1, np.int64)
    numbered[placed] = np.argsort(np.lexsort((firsts, -sizes)))[groups]
    return numbered
