"""One graph or many, as the products that MinCutPool needs. Nothing here is n x n."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tracker.errors import InputError

# A node or cluster with less weight than this is empty. EMPTY ** -1.5 still fits float32,
# which keeps the gradient of degree ** -0.5 finite.
EMPTY = 1e-12


def csr_tensor(offsets: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """A square CSR tensor from parts that are known to be sound."""
    size = len(offsets) - 1
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(offsets, columns, values, (size, size), check_invariants=False)


def inverse_root(degrees: Tensor) -> Tensor:
    """degree ** -0.5, and zero for a node with no edges."""
    return torch.where(degrees > EMPTY, degrees.clamp_min(EMPTY).rsqrt(), 0.0)


class _SymmetricProduct(torch.autograd.Function):
    """matrix @ x. Symmetry spares the backward pass the transpose that torch would build."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, values: Tensor, matrix: Tensor) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(x if values.requires_grad else None)
        return matrix @ x.contiguous()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x,) = ctx.saved_tensors
        by_x = ctx.matrix @ gradient.contiguous() if ctx.needs_input_grad[0] else None
        by_values = None
        if ctx.needs_input_grad[1]:
            rows = torch.repeat_interleave(ctx.matrix.crow_indices().diff())
            by_values = (gradient[rows] * x[ctx.matrix.col_indices()]).sum(1)
        return by_x, by_values, None


class GraphBatch:
    """Undirected graphs side by side, with the normalised adjacency An = D^-1/2 A D^-1/2.

    Build one with `from_edges` or `from_scipy`, once, and use it in every training step. Rows of a
    feature matrix are nodes, graph after graph.

    Attributes:
        degrees: the row sums of An, one for each node.
        owner: the graph that each node belongs to.
        sizes: the number of nodes in each graph.
    """

    def __init__(self, product: Callable[[Tensor], Tensor], degrees: Tensor, sizes: Tensor) -> None:
        self._product, self.degrees, self.sizes = product, degrees, sizes
        graphs = torch.arange(len(sizes), device=sizes.device)
        self.owner = torch.repeat_interleave(graphs, sizes)
        # Sums within graphs run on tiles of the mean size. Padding every graph to the largest would
        # let one giant multiply the memory; tiles at most double it.
        self._tile = max(-(-len(degrees) // len(sizes)), 1)
        tiles = (sizes + self._tile - 1) // self._tile
        self._tile_owner = torch.repeat_interleave(graphs, tiles)
        padding = tiles * self._tile - sizes
        self._places = torch.arange(len(degrees), device=sizes.device)
        self._places += (padding.cumsum(0) - padding)[self.owner]

    @classmethod
    def from_edges(
        cls, edges: Tensor, nodes: int, weights: Tensor | None = None, batch: Tensor | None = None
    ) -> GraphBatch:
        """From a 2 x E tensor of node numbers, as PyTorch Geometric's `edge_index`.

        List each edge once, or each in both directions; repeats add up. `batch` gives each node's
        graph, in rising order. Gradients flow to `weights`, whose type and device the batch takes.
        """
        if weights is None:
            weights = torch.ones(edges.shape[-1], device=edges.device)
        elif not weights.is_floating_point():
            weights = weights.to(torch.get_default_dtype())
        _check(edges, nodes, weights, batch)
        source, target = edges.long()
        pairs, places = torch.cat([source * nodes + target, target * nodes + source]).unique(
            return_inverse=True
        )
        rows, columns = pairs // nodes, pairs % nodes
        values = weights.new_zeros(len(pairs)).index_add(0, places, weights.repeat(2))
        if len(values):  # An has no unit, so tiny weights must not be taken for absent ones
            values = values / values.detach().max().clamp_min(torch.finfo(values.dtype).tiny)
        scale = inverse_root(values.new_zeros(nodes).index_add(0, rows, values))
        values = values * scale[rows] * scale[columns]
        offsets = torch.searchsorted(rows, torch.arange(nodes + 1, device=rows.device))
        matrix = csr_tensor(offsets, columns, values.detach())
        return cls(
            lambda x: _SymmetricProduct.apply(x, values, matrix),
            values.new_zeros(nodes).index_add(0, rows, values),
            rows.new_tensor([nodes]) if batch is None else torch.bincount(batch),
        )

    @classmethod
    def from_scipy(cls, adjacency: Any, device: torch.device | str = "cpu") -> GraphBatch:
        """One graph from a square scipy matrix, in float32."""
        entries = sp.coo_array(adjacency)
        if entries.shape[0] != entries.shape[1]:
            raise InputError(f"An adjacency matrix must be square, and this one is {entries.shape}.")
        edges = torch.tensor(np.stack(entries.coords), device=device)
        weights = torch.tensor(entries.data, dtype=torch.float32, device=device)
        return cls.from_edges(edges, entries.shape[0], weights)

    @classmethod
    def from_normalised(cls, blocks: Tensor) -> GraphBatch:
        """From a B x K x K stack of small normalised adjacencies, such as pooling gives."""
        graphs, size, _ = blocks.shape
        return cls(
            lambda x: (blocks @ x.reshape(graphs, size, -1)).flatten(0, 1),
            blocks.sum(2).flatten(),
            torch.full((graphs,), size, device=blocks.device),
        )

    def propagate(self, x: Tensor) -> Tensor:
        """An @ x: one round of message passing."""
        return self._product(x)

    def total(self, x: Tensor) -> Tensor:
        """The sum of the rows of `x` in each graph."""
        if len(self.sizes) == 1:
            return x.sum(0, keepdim=True)
        return x.new_zeros(len(self.sizes), *x.shape[1:]).index_add(0, self.owner, x)

    def contract(self, left: Tensor, right: Tensor) -> Tensor:
        """left' @ right within each graph: N x K and N x F give B x K x F."""
        if len(self.sizes) == 1:
            return (left.T @ right)[None]
        products = self._tiled(left).mT @ self._tiled(right)
        return products.new_zeros(len(self.sizes), *products.shape[1:]).index_add(
            0, self._tile_owner, products
        )

    def expand(self, left: Tensor, blocks: Tensor) -> Tensor:
        """Each row of `left` times its graph's block: N x K and B x K x F give N x F."""
        return (self._tiled(left) @ blocks[self._tile_owner]).flatten(0, 1).index_select(0, self._places)

    def _tiled(self, x: Tensor) -> Tensor:
        rows = len(self._tile_owner) * self._tile
        if rows != len(x):
            x = x.new_zeros(rows, x.shape[1]).index_copy(0, self._places, x)
        return x.reshape(-1, self._tile, x.shape[1])


def _check(edges: Tensor, nodes: int, weights: Tensor, batch: Tensor | None) -> None:
    if edges.ndim != 2 or len(edges) != 2 or edges.is_floating_point():
        raise InputError(f"Edges must be a 2 x E tensor of integers, not {edges.dtype} {tuple(edges.shape)}.")
    if nodes < 1 or bool(((edges < 0) | (edges >= nodes)).any()):
        raise InputError(f"A graph needs a node, and its edges must name nodes from 0 to {nodes - 1}.")
    if weights.shape != edges.shape[1:] or not bool((weights.isfinite() & (weights >= 0)).all()):
        raise InputError("Give one weight for each edge, finite and not negative.")
    if batch is None:
        return
    if batch.shape != (nodes,) or bool(batch[0] < 0) or bool((batch.diff() < 0).any()):
        raise InputError("`batch` must give each node's graph, from 0 up and in rising order.")
    if bool((batch[edges[0]] != batch[edges[1]]).any()):
        raise InputError("An edge joins two graphs of the batch. Number the nodes across the whole batch.")
