"""H_r = (r^2 - 1) I + D - r A, and the values of r that matter (Dall'Amico, Couillet, Tremblay 2019-2021).

Negative eigenvalues at r = sqrt(rho) count the groups. At r = zeta_p the p-th smallest eigenvalue is zero,
and its vector is the one least polluted by degrees.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq

from tracker.family.modes import TOLERANCE, Modes, Solver, with_fixed_signs
from tracker.graph.csr import Csr
from tracker.partition.kmeans import unit_rows
from tracker.spectral.bethe import bethe_hessian
from tracker.spectral.operator import SparseOperator

# Each round roughly squares the error in r, so this is seldom reached.
MAX_ROUNDS = 12
# The bulk's edge is flat in r around sqrt(rho), so a rough rho serves.
RADIUS_TOLERANCE = 1e-3


class Hessians:
    """The matrices H_r of one connected graph with positive weights.

    Weights are measured in their size-biased mean, which gives them the variance of counts. Equal weights
    are then 1, and the matrices are the published ones.
    """

    trivial = 1  # the leading vector divides nothing

    def __init__(self, graph: Csr, solver: Solver) -> None:
        self.weighted = bool(np.ptp(graph.weights) > 0)
        weights = graph.weights.astype(np.float64)
        weights = weights * weights.sum() / (weights @ weights) if self.weighted else np.ones(len(weights))
        self.graph = graph._replace(weights=weights.astype(np.float32))
        self.degrees = self.graph.strengths()
        self.solver = solver
        self._start: np.ndarray | None = None

    def at(self, r: float) -> SparseOperator:
        """The operator whose eigenvalues above 1 are the negative ones of H_r."""
        return SparseOperator(self.graph, (self.degrees + (r * r - 1)) / r)

    @cached_property
    def radius(self) -> float:
        """rho, the spectral radius of the non-backtracking matrix: the largest r with H_r singular."""
        degrees = self.degrees.astype(np.float64)
        if self.graph.edges <= self.graph.nodes:
            return 1.0
        if self.weighted:
            return max(float(degrees @ degrees / degrees.sum()) - 1, 1.0)
        # The constant vector's root lies under rho, and each better vector raises it.
        radius, vectors = float(degrees.mean()) - 1, np.ones((len(degrees), 1), np.float32)
        for _ in range(MAX_ROUNDS):
            vectors = self.solver.leading(self.at(radius), 1, vectors, tolerance=1e-2).vectors
            top = vectors[:, 0].astype(np.float64)
            linear, constant = top @ (self.graph.to_scipy() @ top), top @ ((degrees - 1) * top)
            root = (linear + math.sqrt(max(linear**2 - 4 * constant * (top @ top), 0))) / (2 * top @ top)
            if root < radius * (1 + RADIUS_TOLERANCE):
                break
            radius = float(root)
        return radius

    @cached_property
    def critical(self) -> SparseOperator:
        """The operator at the temperature where noise ends."""
        return bethe_hessian(self.graph) if self.weighted else self.at(math.sqrt(self.radius))

    def count(self) -> int:
        """The number of groups. A graph with at most one cycle has no room for two."""
        if self.graph.edges <= self.graph.nodes:
            return 1
        count, spectrum = self.solver.above_noise(self.critical)
        self._start = spectrum.vectors
        return max(count, 1)

    def modes(self, count: int) -> Modes:
        """Each vector at its own zeta_p, or at sqrt(rho) where the graph shows fewer groups than `count`."""
        vectors = np.ones((self.graph.nodes, count), np.float32)  # zeta_1 = 1 gives the constant vector
        zetas, converged = np.ones(count), True
        r = math.sqrt(self.radius)
        span = None
        for index in range(count - 1, 0, -1):
            for attempt in range(MAX_ROUNDS + 1):
                if span is not None:
                    r = span.root(index, r)  # a span's root is an upper bound, so r only falls
                    vectors[:, index], residual = span.vector(index, r)
                    # Close zetas share a solve: the span of one already holds the other's vector.
                    if residual < 2 * TOLERANCE or attempt == MAX_ROUNDS:
                        converged &= residual < 2 * TOLERANCE
                        break
                start = self._start if span is None else span.basis
                span = _Span(self, self.solver.leading(self.at(r), index + 1, start).vectors)
            zetas[index] = r
        return Modes(unit_rows(with_fixed_signs(vectors)), tuple(zetas.tolist()), converged)


class _Span:
    """H_r on the span of a few vectors, where finding a root in r costs nothing."""

    def __init__(self, hessians: Hessians, basis: np.ndarray) -> None:
        self.degrees = hessians.degrees
        self.basis = basis[:, np.abs(basis).max(axis=0) > 0]
        self.image = hessians.graph.to_scipy() @ self.basis
        exact = self.basis.astype(np.float64)
        self.whiten = np.linalg.inv(np.linalg.cholesky(exact.T @ exact)).T
        forms = (exact.T @ (self.degrees[:, None] * exact), exact.T @ self.image)
        self.diagonal, self.adjacency = (self.whiten.T @ form @ self.whiten for form in forms)

    def root(self, index: int, limit: float) -> float:
        """The r in [1, limit] at which eigenvalue `index`, from the smallest, is nearest to zero."""

        def value(r: float) -> float:
            return float(np.linalg.eigvalsh(self.diagonal - r * self.adjacency)[index] + r * r - 1)

        if value(limit) >= 0:
            return limit
        return float(brentq(value, 1, limit, xtol=1e-7)) if value(1) > 0 else 1.0

    def vector(self, index: int, r: float) -> tuple[np.ndarray, float]:
        """The best guess at that eigenvector of `at(r)`, and its residual."""
        mass = self.diagonal + (r * r - 1) * np.eye(len(self.diagonal))
        values, turns = eigh(r * self.adjacency, mass)
        mix = (self.whiten @ turns[:, -1 - index]).astype(np.float32)
        vector, masses = self.basis @ mix, self.degrees + (r * r - 1)
        error = r * (self.image @ mix) - values[-1 - index] * masses * vector
        return vector, math.sqrt(float(error @ (error / masses))) / max(float(values[-1 - index]), 1)
