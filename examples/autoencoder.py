"""Pool a ring and a grid to a quarter of their nodes, unpool by S, and rebuild every coordinate."""

from __future__ import annotations

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn

from examples.blocks import MessagePassing
from tracker.refine import GraphBatch, MinCutPool

WIDTH = 32
STEPS = 400


class Autoencoder(nn.Module):
    def __init__(self, channels: int, clusters: int) -> None:
        super().__init__()
        self.encode = MessagePassing(channels, WIDTH)
        self.pool = MinCutPool(WIDTH, clusters)
        self.decode = MessagePassing(WIDTH, WIDTH)
        self.output = nn.Linear(WIDTH, channels)

    def forward(self, x: Tensor, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
        """The rebuilt features, and the pooling layer's loss."""
        pooled = self.pool(self.encode(x, graphs), graphs)
        means = pooled.features / graphs.total(pooled.assignments)[:, :, None].clamp_min(1e-6)
        return self.output(self.decode(pooled.unpool(means), graphs)), pooled.loss


def ring(nodes: int = 64) -> tuple[nx.Graph, np.ndarray]:
    angles = np.linspace(0, 2 * np.pi, nodes, endpoint=False)
    return nx.cycle_graph(nodes), np.column_stack([np.cos(angles), np.sin(angles)])


def grid(side: int = 10) -> tuple[nx.Graph, np.ndarray]:
    graph = nx.grid_2d_graph(side, side)
    return graph, np.array(list(graph), float)


def run(graph: nx.Graph, coordinates: np.ndarray, seed: int = 0) -> float:
    """The mean squared error, as a share of the coordinates' variance."""
    torch.manual_seed(seed)
    graphs = GraphBatch.from_scipy(nx.to_scipy_sparse_array(graph))
    x = torch.tensor((coordinates - coordinates.mean(0)) / coordinates.std(0), dtype=torch.float32)
    model = Autoencoder(x.shape[1], len(x) // 4)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        rebuilt, pooling_loss = model(x, graphs)
        optimiser.zero_grad()
        (nn.functional.mse_loss(rebuilt, x) + 0.1 * pooling_loss).backward()
        optimiser.step()
    return nn.functional.mse_loss(model(x, graphs)[0], x).item()


if __name__ == "__main__":
    for shape in (ring, grid):
        print(f"{shape.__name__}: error {run(*shape()):.4f} of the variance")
