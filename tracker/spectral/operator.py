"""What the eigensolver needs of a matrix, and the compiled sparse matrix that gives it."""

from __future__ import annotations

from typing import Any, Protocol, TypeAlias

import numpy as np

from tracker.compiled import in_threads
from tracker.graph.csr import Csr
from tracker.spectral import kernels

Block: TypeAlias = Any
"""Float32 vectors, one a column, wherever the operator keeps them."""

# Sums run in float32 over a tile, which stays in cache, and in float64 across tiles.
TILE_ROWS = 256
CACHE_LINE = 64


class Operator(Protocol):
    """A matrix A that is symmetric in the inner product x' diag(mass) y.

    It may be block diagonal: rows `bounds[p]:bounds[p + 1]` are part p, with a spectrum of its own.
    Small arrays are numpy, with one leading entry for each part.
    """

    bounds: np.ndarray

    def put(self, vectors: np.ndarray) -> Block:
        """A copy that the solver may overwrite."""

    def put_rows(self, block: Block, rows: np.ndarray, values: np.ndarray) -> None:
        """Overwrite the first columns of some rows."""

    def get(self, block: Block) -> np.ndarray: ...

    def blank(self, like: Block) -> Block:
        """Room for a block of the same shape."""

    def multiply(
        self, block: Block, out: Block, scale: float = 1, shift: float = 0, carry: float = 0
    ) -> None:
        """out = scale * A block + shift * block + carry * out. With no carry, `out` is not read."""

    def project(self, block: Block, image: Block) -> tuple[np.ndarray, np.ndarray]:
        """The inner products of `block` with itself, and with `image`, in float64."""

    def rotate(self, block: Block, image: Block, rotations: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply both by `rotations` in place; give each column's norm of image - values * block."""


class SparseOperator:
    """A = diag(mass)^-1 W. Its eigenvalues above 1 are the negative ones of diag(mass) - W.

    Each part has at least one row, and no edge joins two parts.
    """

    def __init__(self, couplings: Csr, mass: np.ndarray, bounds: np.ndarray | None = None) -> None:
        self.couplings = couplings
        self.mass = mass.astype(np.float32, copy=False)
        self.bounds = np.array([0, len(mass)]) if bounds is None else bounds
        self._tiles = np.union1d(self.bounds, np.arange(0, len(mass), TILE_ROWS))
        self._first_tiles = np.searchsorted(self._tiles, self.bounds[:-1])
        self._tile_parts = np.searchsorted(self.bounds, self._tiles[:-1], side="right") - 1

    def put(self, vectors: np.ndarray) -> np.ndarray:
        block = self.blank(vectors)

        def copy(first: int, last: int) -> None:
            rows = slice(self._tiles[first], self._tiles[last])
            block[rows] = vectors[rows]

        # Most of the cost is the system's, in handing over fresh pages, and threads share that too.
        in_threads(copy, self._tiles)
        return block

    def put_rows(self, block: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
        block[rows, : values.shape[1]] = values

    def get(self, block: np.ndarray) -> np.ndarray:
        return block

    def blank(self, like: np.ndarray) -> np.ndarray:
        # A row that straddled two cache lines would double the traffic of a product.
        room = np.empty(like.size + CACHE_LINE // 4, np.float32)
        skip = -room.__array_interface__["data"][0] % CACHE_LINE // 4
        return room[skip : skip + like.size].reshape(like.shape)

    def multiply(
        self, block: np.ndarray, out: np.ndarray, scale: float = 1, shift: float = 0, carry: float = 0
    ) -> None:
        factors = float(scale), float(shift), float(carry)
        graph = self.couplings
        in_threads(kernels.multiply, graph.offsets, *graph, self.mass, block, *factors, out)

    def project(self, block: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        width = block.shape[1]
        sums = np.empty((len(self._tile_parts), 2, width, width), np.float32)
        in_threads(
            kernels.inner_products, self._tiles, self._tiles, self.mass, block, image, sums, cost=width
        )
        totals = np.add.reduceat(sums, self._first_tiles, dtype=np.float64)
        return totals[:, 0], totals[:, 1]

    def rotate(
        self, block: np.ndarray, image: np.ndarray, rotations: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        width = block.shape[1]
        errors = np.zeros((len(self._tile_parts), width), np.float32)
        small = (np.ascontiguousarray(array, np.float32) for array in (rotations, values))
        arguments = (self._tiles, self._tile_parts, self.mass, block, image, *small, errors)
        in_threads(kernels.rotate, self._tiles, *arguments, cost=width)
        return np.sqrt(np.add.reduceat(errors, self._first_tiles, dtype=np.float64))
