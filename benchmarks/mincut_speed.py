"""One MinCutPool training step at Pubmed's size, beside PyTorch Geometric's dense layer (about 5 GB)."""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import dense_mincut_pool

from benchmarks.measure import Timed, add_data_option, best_of, show
from tracker.refine import GraphBatch, MinCutPool
from tracker.refine.device import DEVICES, choose_device

CHANNELS = 16  # the width of the paper's message-passing layer
CLUSTERS = 3


def step_time(loss_of: Callable[[MinCutPool], Tensor], device: torch.device, repeats: int) -> Timed[float]:
    """Forward, backward and an Adam update, from the same weights each time this is called."""
    torch.manual_seed(0)
    pool = MinCutPool(CHANNELS, CLUSTERS).to(device)
    optimiser = torch.optim.Adam(pool.parameters())
    losses = []

    def step() -> None:
        optimiser.zero_grad()
        loss = loss_of(pool)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())  # which also waits for a GPU

    best = best_of(step, repeats)
    return Timed(losses[1], best.seconds, best.cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser, required=True)
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    with np.load(arguments.data / "citation" / "pubmed_no_features.npz") as pubmed:
        edges, nodes = torch.tensor(pubmed["edges"].T, device=device), len(pubmed["labels"])
    x = torch.randn(nodes, CHANNELS, device=device)
    graphs = GraphBatch.from_edges(edges, nodes)
    ours = step_time(lambda pool: pool(x, graphs).loss, device, 20)

    # Both sides get their normalised adjacency ready-made, outside the clock.
    dense = graphs.propagate(torch.eye(nodes, device=device))
    theirs = step_time(lambda pool: sum(dense_mincut_pool(x, dense, pool.mlp(x))[2:]), device, 3)
    rows = [
        {"layer": name, "loss": f"{run.value:.5f}", "ms": 1e3 * run.seconds, "CPU ms": 1e3 * run.cpu}
        | {"times ours": run.seconds / ours.seconds}
        for name, run in (("MinCutPool", ours), ("dense_mincut_pool", theirs))
    ]
    show(f"A training step on {nodes:,} nodes, {device}", rows)


if __name__ == "__main__":
    main()
