"""Graphs with negative weights, at the Nishimori temperature (Dall'Amico, Couillet and Tremblay 2021).

Couplings are tanh(beta * weight). Noise ends at the spin-glass beta. Past it the smallest eigenvalue of
the Bethe-Hessian falls, then rises again, and the beta at which it returns to zero suits the data best.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from tracker.family.modes import Modes, Solver, with_fixed_signs
from tracker.graph.csr import Csr
from tracker.partition.kmeans import unit_rows
from tracker.spectral.bethe import from_couplings
from tracker.spectral.operator import SparseOperator

# Without one frustrated cycle the eigenvalue never returns to zero, so beta needs an end. Here, in
# root-mean-square weights, a typical coupling is 0.96.
MAX_BETA = 2.0
# One outlying weight must not weld its ends together.
CAP = 0.99
BETA_TOLERANCE = 2e-3
MAX_ROUNDS = 12
# A direction that is this much of one sign says "all together", and divides nothing.
UNANIMOUS = 0.9


class SignedHessians:
    """The Bethe-Hessians of one connected graph, for every beta."""

    def __init__(self, graph: Csr, solver: Solver) -> None:
        weights = graph.weights.astype(np.float64)
        self.unit = float(np.sqrt(np.mean(weights**2))) or 1.0
        self.graph = graph._replace(weights=(weights / self.unit).astype(np.float32))
        self.solver = solver
        self.spin_glass = _last_root(self._noise_growth, 1e-4)
        self.critical = self.at(self.spin_glass)
        self.negative, self.spectrum = solver.above_noise(self.critical)
        vectors = self.spectrum.vectors[:, : max(self.negative, 1)]
        level = vectors @ (self.critical.mass @ vectors)  # the nearest that they come to a constant
        self.trivial = int(level.sum() > UNANIMOUS * np.abs(level).sum())

    @classmethod
    def of(cls, graph: Csr, solver: Solver) -> SignedHessians:
        """With centred weights, as published, unless the weights as given show their groups more clearly.

        Centring suits weights with an offset. It would turn mild friends into foes where most edges are
        positive and the groups lie in who is linked at all.
        """
        centred = graph._replace(weights=graph.weights - np.float32(graph.weights.mean(dtype=np.float64)))
        candidates = [cls(each, solver) for each in (centred, graph) if each.weights.any()]
        return max(candidates, key=lambda found: found.spectrum.values[0, found.trivial])

    def at(self, beta: float) -> SparseOperator:
        return from_couplings(self._couplings(beta), cap=CAP)

    def count(self) -> int:
        """k groups span k - 1 directions."""
        return max(self.negative - self.trivial, 0) + 1

    def modes(self, count: int) -> Modes:
        """The embedding for `count` groups. For two, it is the signs of one vector."""
        modes = self.vectors(min(count - 1 + self.trivial, self.graph.nodes))
        return replace(modes, points=unit_rows(modes.points))

    def vectors(self, wanted: int) -> Modes:
        """The leading vectors, at the largest beta that leaves the last with an eigenvalue of zero."""
        beta, spectrum = self.spin_glass, self.spectrum
        for _ in range(MAX_ROUNDS):
            spectrum = self.solver.leading(self.at(beta), wanted, spectrum.vectors)
            root = self._return_to_zero(spectrum.vectors[:, wanted - 1], beta)
            if root < beta * (1 + BETA_TOLERANCE):
                break
            beta = root
        return Modes(with_fixed_signs(spectrum.vectors[:, :wanted]), (), spectrum.converged, beta / self.unit)

    def _couplings(self, beta: float) -> Csr:
        return self.graph._replace(weights=np.tanh(np.float32(beta) * self.graph.weights))

    def _noise_growth(self, beta: float) -> float:
        """Zero where noise branches at rate one. On a Poisson graph that is c E[tanh^2(beta J)] = 1."""
        squares = self._couplings(beta).weights ** 2
        sums = self.graph._replace(weights=squares).strengths().astype(np.float64)
        return float((sums @ sums - np.sum(squares**2, dtype=np.float64)) / max(sums.sum(), 1e-30) - 1)

    def _return_to_zero(self, vector: np.ndarray, beta: float) -> float:
        """Where x' H x rises through zero. The eigenvalue, which is no greater, has not yet done so."""
        own = np.repeat(vector, self.graph.degrees())
        squares, products = own * own, own * vector[self.graph.neighbours]
        length = np.sum(vector**2, dtype=np.float64)

        def energy(beta: float) -> float:
            t = np.clip(self._couplings(beta).weights, -CAP, CAP)
            return float(length + np.sum(t * (t * squares - products) / (1 - t * t), dtype=np.float64))

        return _last_root(energy, beta)


def _last_root(rising: Callable[[float], float], start: float) -> float:
    """The beta from `start` to MAX_BETA that is nearest to a root."""
    if rising(start) >= 0:
        return start
    if rising(MAX_BETA) <= 0:
        return MAX_BETA
    return float(brentq(rising, start, MAX_BETA, rtol=BETA_TOLERANCE / 4))
