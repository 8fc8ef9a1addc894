"""What the examples share: the paper's message-passing layer, and its plain clustering recipe."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from tracker.refine import GraphBatch, MinCutPool


class MessagePassing(nn.Module):
    """ELU(An X W + X V): a node's neighbours, and a skip connection for the node itself."""

    def __init__(self, inputs: int, outputs: int, normalise: bool = False) -> None:
        super().__init__()
        self.neighbours = nn.Linear(inputs, outputs, bias=False)
        self.own = nn.Linear(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs) if normalise else nn.Identity()

    def forward(self, x: Tensor, graphs: GraphBatch) -> Tensor:
        return nn.functional.elu(self.norm(graphs.propagate(self.neighbours(x)) + self.own(x)))


def cluster(
    x: Tensor, graphs: GraphBatch, clusters: int, steps: int = 400, rate: float = 0.01, width: int = 16
) -> np.ndarray:
    """Train one message-passing layer and MinCutPool from a random start, on the two losses alone."""
    mix, pool = MessagePassing(x.shape[1], width), MinCutPool(width, clusters)
    optimiser = torch.optim.Adam(nn.ModuleList([mix, pool]).to(x.device).parameters(), lr=rate)
    for _ in range(steps):
        optimiser.zero_grad()
        pool(mix(x, graphs), graphs).loss.backward()
        optimiser.step()
    return pool.assign(mix(x, graphs)).argmax(1).cpu().numpy()
