"""The eigensolver's operator in torch, for `device="cuda"`. Blocks stay on the device between products."""

from __future__ import annotations

from tracker.refine.batch import csr_tensor  # isort: skip  (first: without torch, it says what to install)

import numpy as np
import torch
from torch import Tensor

from tracker.spectral.operator import TILE_ROWS, SparseOperator


class TorchOperator:
    """The same matrix as a SparseOperator, on any torch device.

    Each part is padded to whole tiles of rows. Sums and rotations within parts are then one batched
    matrix product, however many parts there are.
    """

    def __init__(self, source: SparseOperator, device: torch.device | str) -> None:
        self.bounds, self.device = source.bounds, torch.device(device)
        sizes = np.diff(self.bounds)
        self._tile = int(min(TILE_ROWS, -(-sizes.sum() // len(sizes))))
        tiles = -(-sizes // self._tile)
        padding = tiles * self._tile - sizes
        places = np.arange(sizes.sum()) + np.repeat(padding.cumsum() - padding, sizes)
        self._rows = int(tiles.sum()) * self._tile
        self._places = self._tensor(places, torch.int64)
        self._tile_counts = self._tensor(tiles, torch.int64)
        self._tile_parts = torch.repeat_interleave(self._tile_counts)

        _, neighbours, weights = source.couplings
        degrees = source.couplings.degrees()
        padded = np.zeros(self._rows + 1, np.int64)
        padded[places + 1] = degrees
        self._matrix = csr_tensor(
            self._tensor(padded.cumsum(), torch.int32),
            self._tensor(places[neighbours], torch.int32),
            self._tensor(weights / np.repeat(source.mass, degrees)),
        )
        self._mass = self._tiled(self.put(source.mass[:, None]))

    def put(self, vectors: np.ndarray) -> Tensor:
        block = torch.zeros(self._rows, vectors.shape[1], dtype=torch.float32, device=self.device)
        return block.index_copy_(0, self._places, self._tensor(vectors))

    def put_rows(self, block: Tensor, rows: np.ndarray, values: np.ndarray) -> None:
        places = self._places[torch.as_tensor(rows, device=self.device)]
        block[places, : values.shape[1]] = self._tensor(values)

    def get(self, block: Tensor) -> np.ndarray:
        return block.index_select(0, self._places).cpu().numpy()

    def blank(self, like: Tensor) -> Tensor:
        return torch.zeros_like(like)

    def multiply(
        self, block: Tensor, out: Tensor, scale: float = 1, shift: float = 0, carry: float = 0
    ) -> None:
        if carry:
            out.mul_(carry).add_(block, alpha=shift)
        else:
            torch.mul(block, shift, out=out)
        if scale:
            out.addmm_(self._matrix, block, alpha=scale)

    def project(self, block: Tensor, image: Tensor) -> tuple[np.ndarray, np.ndarray]:
        weighted = (self._tiled(block) * self._mass).mT
        return self._by_part(weighted @ self._tiled(block)), self._by_part(weighted @ self._tiled(image))

    def rotate(self, block: Tensor, image: Tensor, rotations: np.ndarray, values: np.ndarray) -> np.ndarray:
        turns = self._tensor(rotations)[self._tile_parts]
        vectors, mapped = self._tiled(block), self._tiled(image)
        vectors.copy_(vectors @ turns)
        mapped.copy_(mapped @ turns)
        residuals = mapped - vectors * self._tensor(values)[self._tile_parts, None]
        return np.sqrt(self._by_part((residuals.square_() * self._mass).sum(1)))

    def _tensor(self, array: np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=self.device)

    def _tiled(self, block: Tensor) -> Tensor:
        return block.view(-1, self._tile, block.shape[1])

    def _by_part(self, by_tile: Tensor) -> np.ndarray:
        """In float64, and in a fixed order: `index_add` on a GPU would not repeat exactly."""
        return torch.segment_reduce(by_tile.double(), "sum", lengths=self._tile_counts).cpu().numpy()
