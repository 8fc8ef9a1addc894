"""MinCutPool (Bianchi, Grattarola and Alippi, ICML 2020) on sparse graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn

from tracker.errors import InputError
from tracker.refine.batch import EMPTY, GraphBatch, inverse_root


@dataclass(frozen=True)
class Pooled:
    """B graphs of N nodes in all, each pooled into K clusters.

    Attributes:
        assignments: S, N x K; each row sums to one.
        features: S' X, B x K x F.
        adjacency: S' An S with a zero diagonal, normalised by its degrees; B x K x K.
        cut_loss: from -1 (no edge is cut) to 0; the mean over graphs.
        orthogonality_loss: from 0 (crisp clusters of equal size) to 2; the mean over graphs.
        source: the graphs that were pooled.
    """

    assignments: Tensor
    features: Tensor
    adjacency: Tensor
    cut_loss: Tensor
    orthogonality_loss: Tensor
    source: GraphBatch

    @property
    def loss(self) -> Tensor:
        """The paper's unsupervised loss, to add to your own."""
        return self.cut_loss + self.orthogonality_loss

    @cached_property
    def graphs(self) -> GraphBatch:
        """The pooled graphs, for the next layer. Their nodes are the rows of `features.flatten(0, 1)`."""
        return GraphBatch.from_normalised(self.adjacency)

    def unpool(self, features: Tensor) -> Tensor:
        """S X': carry features of the clusters (B x K x F, or flattened) back to the N nodes."""
        blocks = features.reshape(*self.adjacency.shape[:2], features.shape[-1])
        return self.source.expand(self.assignments, blocks)

    def propagate_unpooled(self, x: Tensor) -> Tensor:
        """S A' S' x: message passing on the unpooled adjacency, which is dense and so never formed."""
        return self.unpool(self.adjacency @ self.source.contract(self.assignments, x))


def mincut_losses(
    assignments: Tensor, graphs: GraphBatch, shares: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The cut loss and the orthogonality loss of soft assignments S, each averaged over graphs.

        cut           = -Tr(S' An S) / Tr(S' Dn S)
        orthogonality = || S'S / ||S'S|| - I / sqrt(K) ||

    The second pulls towards clusters of equal size. `shares`, K sizes in any unit, replaces I / sqrt(K)
    by diag(shares) / ||shares||, so that it pulls towards those sizes instead.
    """
    _check_rows(assignments, graphs)
    return _losses(assignments, graphs.propagate(assignments), graphs, shares)


def mincut_pool(x: Tensor, assignments: Tensor, graphs: GraphBatch, shares: Tensor | None = None) -> Pooled:
    """Pool features and edges by soft assignments of your own making, at the cost of one sparse product."""
    _check_rows(x, graphs)
    _check_rows(assignments, graphs)
    spread = graphs.propagate(assignments)
    between = graphs.contract(assignments, spread)
    between = between * (1 - torch.eye(between.shape[1], dtype=between.dtype, device=between.device))
    scale = inverse_root(between.sum(2))
    adjacency = between * scale[:, :, None] * scale[:, None, :]
    cut, orthogonality = _losses(assignments, spread, graphs, shares)
    return Pooled(assignments, graphs.contract(assignments, x), adjacency, cut, orthogonality, graphs)


class MinCutPool(nn.Module):
    """Learn soft clusters S = softmax(MLP(X)), and pool each graph by them.

    X should come from a message-passing layer, so that neighbours look alike. `hidden` gives the
    widths of the MLP's hidden layers; with none it is linear.

    >>> graphs = GraphBatch.from_edges(torch.tensor([[0, 1, 3], [1, 2, 4]]), nodes=5)
    >>> pooled = MinCutPool(channels=3, clusters=2)(torch.randn(5, 3), graphs)
    >>> tuple(pooled.features.shape), tuple(pooled.unpool(pooled.features).shape)
    ((1, 2, 3), (5, 3))
    """

    def __init__(self, channels: int, clusters: int, hidden: Sequence[int] = ()) -> None:
        super().__init__()
        widths = [channels, *hidden, clusters]
        if min(widths) < 1:
            raise InputError(f"Channels, hidden widths and clusters must be at least 1, not {widths}.")
        layers = [part for shape in pairwise(widths) for part in (nn.Linear(*shape), nn.ReLU())]
        self.mlp = nn.Sequential(*layers[:-1])

    def assign(self, x: Tensor) -> Tensor:
        """The soft assignments alone."""
        return self.mlp(x).softmax(1)

    def forward(self, x: Tensor, graphs: GraphBatch, shares: Tensor | None = None) -> Pooled:
        return mincut_pool(x, self.assign(x), graphs, shares)


def _losses(
    assignments: Tensor, spread: Tensor, graphs: GraphBatch, shares: Tensor | None
) -> tuple[Tensor, Tensor]:
    inside = graphs.total((assignments * spread).sum(1))
    volume = graphs.total(graphs.degrees * assignments.square().sum(1))
    cut = -inside / volume.clamp_min(EMPTY)  # a graph with no edges has nothing to cut

    if shares is None:
        shares = assignments.new_ones(assignments.shape[1])
    gram = graphs.contract(assignments, assignments)
    gram = gram / torch.linalg.matrix_norm(gram, keepdim=True).clamp_min(EMPTY)
    orthogonality = torch.linalg.matrix_norm(gram - torch.diag(shares / shares.norm()))
    return cut.mean(), orthogonality.mean()


def _check_rows(x: Tensor, graphs: GraphBatch) -> None:
    if x.ndim != 2 or len(x) != len(graphs.degrees):
        raise InputError(f"Expected a row for each of {len(graphs.degrees)} nodes, not {tuple(x.shape)}.")
