"""The memory graph's Bethe-Hessian embedding, updated from the last one and turned to face it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tracker.graph.csr import Csr
from tracker.graph.weights import sample_step
from tracker.lanes import LANES
from tracker.partition.kmeans import unit_rows
from tracker.spectral.bethe import THRESHOLD, bethe_hessian
from tracker.spectral.operator import Operator
from tracker.spectral.solver import solve

# One cache line a node. Communities beyond it are found by dividing further.
MAX_WIDTH = 16
# The vectors' sampling noise is many times this.
TOLERANCE = 0.03
WARM_PRODUCTS, RECOVERY_PRODUCTS = 40, 400
ALIGNMENT_ROWS = 1000
# Communities account for a direction if their means carry this share of its variance.
EXPLAINED = 0.3


@dataclass(frozen=True)
class Embedding:
    """The coordinates are `vectors[:, :len(turn)] @ turn`; the further columns are guards."""

    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, LANES), np.float32))
    turn: np.ndarray = field(default_factory=lambda: np.zeros((2, 2), np.float32))
    floor: float = -1.0
    top: float = 0.0  # the largest eigenvalue, or 0 before the first solve

    def coordinates(self, rows: Any = slice(None)) -> np.ndarray:
        return self.vectors[rows, : len(self.turn)] @ self.turn

    def shows_more_than(self, labels: np.ndarray) -> bool:
        """Whether some negative direction cuts across these communities, or may lie beyond the block."""
        width = len(self.turn)
        if width >= self.vectors.shape[1]:
            return True
        rows = np.flatnonzero(labels >= 0)
        rows = rows[:: sample_step(len(rows), 2 * ALIGNMENT_ROWS)]
        points, sizes = unit_rows(self.vectors[rows, :width]).astype(float), np.bincount(labels[rows])
        means = np.array([np.bincount(labels[rows], axis) for axis in points.T]) / np.sqrt(
            np.maximum(sizes, 1)
        )
        # einsum, because a BLAS call of this size would leave its threads spinning against ours.
        shortfall = np.einsum("ik,jk->ij", means, means) - EXPLAINED * np.einsum("ni,nj->ij", points, points)
        return bool(np.linalg.eigvalsh(shortfall)[0] < 0)


def embed(
    memory: Csr, before: Embedding, seed: int, count: int | None = None, device: str = "cpu"
) -> tuple[Embedding, dict[str, Any]]:
    """The new embedding, and the solver's figures. `before` has a row for each node."""
    operator: Operator = (compiled := bethe_hessian(memory))
    if device == "cuda":
        from tracker.spectral.torch_backend import TorchOperator

        operator = TorchOperator(compiled, device)
    common: dict[str, Any] = {
        "count": count,
        "threshold": THRESHOLD,
        "max_width": MAX_WIDTH,
        "tolerance": TOLERANCE,
        "seed": seed,
    }
    tries = []
    if before.top:
        # The floor is let up a little each step, or one bipartite snapshot would slow all later ones.
        floor = min(before.floor * 0.97, -1.0)
        tries.append(
            solve(operator, before.vectors, floor=floor, top=before.top, max_products=WARM_PRODUCTS, **common)
        )
    if not tries or not tries[0].converged:
        tries.append(solve(operator, max_products=RECOVERY_PRODUCTS, **common))
    spectrum = tries[-1]
    figures = {
        "solver_block": spectrum.vectors.shape[1],
        "solver_products": sum(one.products for one in tries),
        "solver_residual": spectrum.residual,
        "solver_status": ("converged", "recovered")[len(tries) - 1] if spectrum.converged else "unconverged",
        "solver_seconds": sum(one.seconds for one in tries),
    }
    turn = facing(spectrum.vectors[:, : max(int(spectrum.counts[0]), 2)], before)
    return Embedding(spectrum.vectors, turn, spectrum.floor, max(float(spectrum.values[0, 0]), 1.0)), figures


def facing(vectors: np.ndarray, before: Embedding) -> np.ndarray:
    """The rotation that brings `vectors` closest to the earlier coordinates, scaled to entries near 1."""
    rows, width = slice(None, None, sample_step(len(vectors), ALIGNMENT_ROWS)), vectors.shape[1]
    earlier = before.vectors[rows, : len(before.turn)]
    # The faint identity settles the directions that the earlier coordinates leave open.
    agreement = 1e-6 * np.eye(width)
    agreement[:, : len(before.turn)] += (np.einsum("ni,nj->ij", vectors[rows], earlier) @ before.turn)[
        :, :width
    ]
    left, _, right = np.linalg.svd(agreement)
    return (left @ right * np.sqrt(len(vectors))).astype(np.float32)
