"""The classical spectral methods that the Bethe-Hessian contains as limits, for comparison."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from tracker.family.modes import Modes, Solver, with_fixed_signs
from tracker.family.temperatures import Hessians
from tracker.graph.csr import Csr
from tracker.partition.kmeans import unit_rows
from tracker.spectral.operator import SparseOperator

# Dividing a matrix by its largest degree squeezes its gaps too. This is about float32's limit.
SQUEEZED_TOLERANCE = 5e-6


def fixed_temperature(hessians: Hessians, count: int) -> Modes:
    """The smallest eigenvectors of H_r at r = sqrt(rho) (Saade, Krzakala and Zdeborová 2014)."""
    r = math.sqrt(hessians.radius)
    modes = _solved(_reflected(hessians, r), count, hessians.solver, SQUEEZED_TOLERANCE)
    return Modes(unit_rows(modes.points), (r,) * count, modes.converged)


def laplacian(hessians: Hessians, count: int) -> Modes:
    """The smallest eigenvectors of D - A, which is H_r at r = 1."""
    return _solved(_reflected(hessians, 1), count, hessians.solver, SQUEEZED_TOLERANCE)


def normalised_laplacian(hessians: Hessians, count: int) -> Modes:
    """The largest eigenvectors of D^-1/2 A D^-1/2, with rows of length one."""
    return _regularised(hessians, count, 0)


def regularised_laplacian(hessians: Hessians, count: int) -> Modes:
    """The same with D + tau I in place of D, where tau is the mean degree."""
    return _regularised(hessians, count, float(hessians.degrees.mean()))


def modularity_matrix(hessians: Hessians, count: int) -> Modes:
    """The largest `count` - 1 eigenvectors of A - d d' / sum(d), with rows of length one."""
    modes = _solved(_Modularity(hessians), count - 1, hessians.solver, SQUEEZED_TOLERANCE)
    return Modes(unit_rows(modes.points), (), modes.converged)


DEFAULT = "bethe-hessian"
METHODS: dict[str, Callable[[Hessians, int], Modes]] = {
    DEFAULT: Hessians.modes,
    "fixed-bethe-hessian": fixed_temperature,
    "laplacian": laplacian,
    "normalised-laplacian": normalised_laplacian,
    "regularised-laplacian": regularised_laplacian,
    "modularity": modularity_matrix,
}


def _solved(operator: SparseOperator, count: int, solver: Solver, tolerance: float) -> Modes:
    spectrum = solver.leading(operator, count, tolerance=tolerance)
    return Modes(with_fixed_signs(spectrum.vectors[:, :count]), (), spectrum.converged)


def _regularised(hessians: Hessians, count: int, tau: float) -> Modes:
    mass = hessians.degrees + tau
    spectrum = hessians.solver.leading(SparseOperator(hessians.graph, mass), count)
    vectors = with_fixed_signs(spectrum.vectors[:, :count] * np.sqrt(mass)[:, None])
    return Modes(unit_rows(vectors), (), spectrum.converged)


def _reflected(hessians: Hessians, r: float) -> SparseOperator:
    """(c I - D + r A) / (c r) for the largest degree c: H_r's eigenvectors, in reverse, within [-1, 1]."""
    largest = float(hessians.degrees.max())
    matrix = r * hessians.graph.to_scipy() + sp.diags_array(largest - hessians.degrees)
    return SparseOperator(Csr.from_scipy(matrix), np.full(hessians.graph.nodes, largest * r))


class _Modularity(SparseOperator):
    """The modularity matrix over the largest degree. It is dense, so its rank-one part is applied apart."""

    def __init__(self, hessians: Hessians) -> None:
        degrees = hessians.degrees
        super().__init__(hessians.graph, np.full(len(degrees), degrees.max()))
        self._expected = degrees / np.float32(math.sqrt(degrees.sum(dtype=np.float64) * degrees.max()))

    def multiply(
        self, block: np.ndarray, out: np.ndarray, scale: float = 1, shift: float = 0, carry: float = 0
    ) -> None:
        super().multiply(block, out, scale, shift, carry)
        out -= np.outer(self._expected, scale * np.einsum("i,ij->j", self._expected, block, dtype=np.float64))
