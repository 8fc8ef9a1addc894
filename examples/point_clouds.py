"""Cluster a point cloud through its nearest-neighbour graph: two nested rings and two moons."""

from __future__ import annotations

import numpy as np
import torch
from sklearn.datasets import make_circles, make_moons
from sklearn.neighbors import kneighbors_graph

from examples.blocks import cluster
from tracker.refine import GraphBatch
from tracker.scores import ami


def cluster_points(points: np.ndarray, clusters: int) -> np.ndarray:
    graphs = GraphBatch.from_scipy(kneighbors_graph(points, 10))
    # Coordinates would invite straight cuts. Noise spread along the graph follows its shapes instead.
    x = torch.randn(len(points), 32)
    for _ in range(500):
        x = graphs.propagate(x)
    return cluster(torch.nn.functional.normalize(x), graphs, clusters, steps=200)


def run(seed: int = 0) -> float:
    """The AMI with the shapes that the points were drawn from."""
    torch.manual_seed(seed)
    rings, ring = make_circles(300, noise=0.04, factor=0.5, random_state=seed)
    moons, moon = make_moons(300, noise=0.05, random_state=seed)
    points = np.vstack([rings, moons + np.array([3, 0])])
    return ami(np.r_[ring, moon + 2], cluster_points(points, 4))


if __name__ == "__main__":
    print(f"AMI {run():.3f}")
