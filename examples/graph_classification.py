"""Classify whole graphs: message passing and MinCutPool in turn, then a mean and a linear layer.

The graphs here are made up: does one have two groups or four? `benchmarks.classification` runs the
same network on public sets.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn

from examples.blocks import MessagePassing
from tracker.refine import GraphBatch, MinCutPool

BATCH = 64
WIDTH = 32
MOST_CLUSTERS = 32  # the paper halves the mean graph; past this, that costs much time

Batch = tuple[Tensor, GraphBatch, Tensor]


@dataclass(frozen=True)
class Sample:
    """One graph: node features, a 2 x E tensor of edges, and its class."""

    x: Tensor
    edges: Tensor
    label: int


class Classifier(nn.Module):
    def __init__(self, channels: int, classes: int, clusters: int) -> None:
        super().__init__()
        self.embed = MessagePassing(channels, WIDTH, normalise=True)
        self.mixes = nn.ModuleList(MessagePassing(WIDTH, WIDTH, normalise=True) for _ in range(3))
        self.pools = nn.ModuleList(MinCutPool(WIDTH, max(size, 2)) for size in (clusters, clusters // 2))
        self.decide = nn.Linear(WIDTH, classes)

    def forward(self, x: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
        """Each graph's class scores, and the pooling layers' own loss."""
        x = self.mixes[0](self.embed(x, graphs), graphs)
        losses = []
        for pool, mix in zip(self.pools, list(self.mixes)[1:], strict=True):
            pooled = pool(x, graphs)
            losses.append(pooled.loss)
            graphs = pooled.graphs
            x = mix(pooled.features.flatten(0, 1), graphs)
        return self.decide(graphs.total(x) / graphs.sizes[:, None]), torch.stack(losses).sum()


def batches(samples: Sequence[Sample]) -> Iterator[Batch]:
    """Even batches of at most BATCH graphs: a last batch of two would upset batch normalisation."""
    for rows in np.array_split(np.arange(len(samples)), -(-len(samples) // BATCH)):
        chosen = [samples[row] for row in rows]
        sizes = torch.tensor([len(sample.x) for sample in chosen])
        starts = (sizes.cumsum(0) - sizes).tolist()
        edges = torch.cat([sample.edges + start for sample, start in zip(chosen, starts, strict=True)], 1)
        graphs = GraphBatch.from_edges(edges, int(sizes.sum()), batch=torch.repeat_interleave(sizes))
        yield torch.cat([sample.x for sample in chosen]), graphs, torch.tensor([s.label for s in chosen])


@torch.no_grad()
def evaluate(model: Classifier, ready: Sequence[Batch]) -> tuple[float, float]:
    """Cross-entropy and accuracy."""
    model.eval()
    scores = torch.cat([model(x, graphs)[0] for x, graphs, _ in ready])
    labels = torch.cat([labels for _, _, labels in ready])
    right = scores.argmax(1) == labels
    return float(nn.functional.cross_entropy(scores, labels)), float(right.float().mean())


def train(
    training: Sequence[Sample], validation: Sequence[Sample], epochs: int = 60, patience: int = 12
) -> Classifier:
    """The network as it was at the epoch with the least validation loss."""
    clusters = min(int(np.mean([len(sample.x) for sample in training])) // 2, MOST_CLUSTERS)
    model = Classifier(training[0].x.shape[1], max(sample.label for sample in training) + 1, clusters)
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    checks = list(batches(validation))
    best, least, best_epoch = model, np.inf, 0
    for epoch in range(epochs):
        model.train()
        for x, graphs, labels in batches([training[row] for row in torch.randperm(len(training)).tolist()]):
            scores, pooling_loss = model(x, graphs)
            optimiser.zero_grad()
            (nn.functional.cross_entropy(scores, labels) + pooling_loss).backward()
            optimiser.step()
        schedule.step()
        loss, _ = evaluate(model, checks)
        if loss < least:
            best, least, best_epoch = deepcopy(model), loss, epoch
        elif epoch - best_epoch >= patience:
            break
    return best


def structural_features(graph: nx.Graph) -> Tensor:
    """Degree and clustering coefficient, for nodes that have no features of their own."""
    clustering = nx.clustering(graph)
    return torch.tensor([[np.log1p(graph.degree[node]), clustering[node]] for node in graph]).float()


def made_up(count: int, seed: int) -> list[Sample]:
    """Graphs of 24 nodes and the same mean degree, in two groups or in four."""
    samples = []
    for index in range(count):
        groups = (2, 4)[index % 2]
        size = 24 // groups
        graph = nx.planted_partition_graph(groups, size, 4 / (size - 1), 0.03, seed=seed * count + index)
        samples.append(Sample(structural_features(graph), torch.tensor(list(graph.edges)).T, index % 2))
    return samples


def run(seed: int = 0) -> float:
    """Accuracy on graphs that training never saw."""
    torch.manual_seed(seed)
    samples = made_up(320, seed)
    model = train(samples[:192], samples[192:256], epochs=12)
    return evaluate(model, list(batches(samples[256:])))[1]


if __name__ == "__main__":
    print(f"test accuracy {run():.3f}")
