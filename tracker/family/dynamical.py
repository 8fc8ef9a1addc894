"""The dynamical Bethe-Hessian (Dall'Amico, Couillet and Tremblay 2020), applied without being built.

H = M - W. W holds each snapshot's edges, and M the diagonal and the links of each node to itself at other
steps. M is tridiagonal along each node's chain, so two sweeps invert it. The eigenvalues of M^-1 W above 1
are the negative ones of H, and they stand far further from the bulk than in H itself.
"""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.family.layers import Layers
from tracker.lanes import LANES, fused, load, splat, store
from tracker.spectral.bethe import MAX_COUPLING
from tracker.spectral.operator import SparseOperator

# At a persistence of 1 the links in time are infinite. This is as near as float32 can invert.
MAX_PERSISTENCE = 0.995
# A pair that meets n times within a label's lifetime is one edge, n to this power as strong.
RECURRENCE = 0.5


def critical_couplings(layers: Layers, persistence: float) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's coupling, at the temperature where noise ends, and its share of one edge.

    An edge that persists is one piece of evidence, so its appearances share one edge between them.
    With fresh, unweighted snapshots the coupling is the paper's xi = alpha_c / sqrt(c Phi), taken step by
    step so that a busy step does not set the temperature of a quiet one.
    """
    graph, ones = layers.graph, np.ones_like(layers.graph.weights)
    appearances = layers.repeats.pooled(ones, persistence)
    strengths = graph.weights * appearances**RECURRENCE
    squares = strengths**2 / layers.repeats.pooled(ones, persistence**2)
    own = graph._replace(weights=squares).strengths()
    backtracking = graph._replace(weights=squares * strengths**2).strengths()
    onward = layers.by_step(own * layers.visits.pooled(own, persistence**2) - backtracking)
    total = layers.by_step(own)
    xi = np.sqrt(total / np.maximum(onward, 1e-6 * total))
    strengths *= np.repeat(xi.astype(np.float32), np.diff(graph.offsets[layers.bounds]))
    return np.minimum(strengths, MAX_COUPLING), 1 / appearances


class DynamicalOperator(SparseOperator):
    """M^-1 W in coordinates that make M diagonal: with M^-1 = F' diag(mass)^-1 F, a vector is x = F' y.

    The paper drops the first eigenvector, which only reflects degrees. It has a copy for each frequency in
    time, so here W loses that direction at every step instead, as the modularity matrix does.
    """

    def __init__(self, layers: Layers, persistence: float, couplings: np.ndarray, shares: np.ndarray) -> None:
        weights = shares * couplings / (1 - couplings**2)
        reaction = layers.graph._replace(weights=weights * couplings).strengths()
        self.layers, self.persistence, self.edge_couplings = layers, persistence, couplings
        self._previous, self._following = layers.visits.previous, np.full_like(layers.visits.previous, -1)
        fades = layers.visits.fades(persistence)
        self._carries, pivots, inertia = _factor(self._previous, fades, reaction, self._following)
        super().__init__(layers.graph._replace(weights=weights), pivots)
        self.steps = SparseOperator(self.couplings, inertia, layers.bounds)
        """For inner products within each step, under the mass that a vector steady in time feels."""
        self._edges = SparseOperator(self.couplings, np.ones_like(pivots))
        strengths = self.couplings.strengths()
        self._expected = strengths / layers.for_rows(np.sqrt(layers.by_step(strengths)))
        self._room: list[np.ndarray] = []

    @classmethod
    def critical(cls, layers: Layers, persistence: float) -> DynamicalOperator:
        persistence = min(persistence, MAX_PERSISTENCE)
        return cls(layers, persistence, *critical_couplings(layers, persistence))

    def multiply(
        self, block: np.ndarray, out: np.ndarray, scale: float = 1, shift: float = 0, carry: float = 0
    ) -> None:
        if not scale:
            super().multiply(block, out, scale, shift, carry)
            return
        if not self._room or self._room[0].shape != block.shape:
            self._room = [self.blank(block), self.blank(block)]
        vectors, fields = self._room
        means = self.lift(block, vectors)
        self._edges.multiply(vectors, fields)
        chain = (self.layers.bounds, self._previous, self._carries, self._expected)
        _sweep_forwards(
            *chain, means, self.mass, fields, block, float(scale), float(shift), float(carry), out
        )

    def lift(self, block: np.ndarray, out: np.ndarray) -> np.ndarray:
        """From the solver's coordinates to a value for each row. Gives each step's part along the degrees."""
        chain = (self.layers.bounds, self._following, self._carries, self._expected)
        return _sweep_backwards(*chain, block, out, out, 1.0)

    def lower(self, vectors: np.ndarray, out: np.ndarray) -> None:
        """The inverse of `lift`, into another array."""
        chain = (self.layers.bounds, self._following, self._carries, self._expected)
        _sweep_backwards(*chain, vectors, vectors, out, -1.0)


@kernel
def _factor(
    previous: np.ndarray, fades: np.ndarray, reaction: np.ndarray, following: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """M = L diag(pivots) L', where -carries[row] stands in L at (row, previous). Also M's row sums."""
    pivots, sums = 1 + reaction.astype(np.float64), 1 + reaction
    carries = np.zeros_like(fades)
    for row in range(len(previous)):
        before = previous[row]
        if before >= 0:
            fade = np.float64(fades[row])
            link = fade / (1 - fade * fade)
            pivots[before] += link * fade
            pivots[row] += link * fade - link * link / pivots[before]
            carries[row], following[before] = link / pivots[before], row
            sums[before] -= fade / (1 + fade)
            sums[row] -= fade / (1 + fade)
    return carries, pivots.astype(np.float32), sums


@kernel
def _sweep_backwards(
    bounds: np.ndarray,
    following: np.ndarray,
    carries: np.ndarray,
    expected: np.ndarray,
    own: np.ndarray,
    later: np.ndarray,
    out: np.ndarray,
    sign: float,
) -> np.ndarray:
    """out[row] = own[row] + sign * carry * later[the node's next row]. Gives each step's expected' out."""
    width = own.shape[1]
    means = np.zeros((len(bounds) - 1, width), np.float32)
    for step in range(len(bounds) - 2, -1, -1):
        for row in range(bounds[step], bounds[step + 1]):
            after = following[row]
            for column in range(0, width, LANES):
                vector, mean = load(own, row * width + column), step * width + column
                if after >= 0:
                    vector = fused(splat(sign * carries[after]), load(later, after * width + column), vector)
                store(out, row * width + column, vector)
                store(means, mean, fused(splat(expected[row]), vector, load(means, mean)))
    return means


@kernel
def _sweep_forwards(
    bounds: np.ndarray,
    previous: np.ndarray,
    carries: np.ndarray,
    expected: np.ndarray,
    means: np.ndarray,
    mass: np.ndarray,
    fields: np.ndarray,
    block: np.ndarray,
    scale: float,
    shift: float,
    carry: float,
    out: np.ndarray,
) -> None:
    """fields = F (fields - expected means'); out = scale * fields / mass + shift * block + carry * out."""
    width = block.shape[1]
    for step in range(len(bounds) - 1):
        for row in range(bounds[step], bounds[step + 1]):
            before, gain = previous[row], splat(scale / mass[row])
            for column in range(0, width, LANES):
                here = row * width + column
                field = fused(splat(-expected[row]), load(means, step * width + column), load(fields, here))
                if before >= 0:
                    field = fused(splat(carries[row]), load(fields, before * width + column), field)
                store(fields, here, field)
                total = fused(gain, field, fused(splat(shift), load(block, here), splat(0)))
                store(out, here, fused(splat(carry), load(out, here), total) if carry != 0 else total)
