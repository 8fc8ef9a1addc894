"""Segment an image: cut it into small regions, join those that touch, and cluster that graph."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.image import grid_to_graph

from examples.blocks import cluster
from tracker.refine import GraphBatch
from tracker.scores import overlap

REGIONS = 150


def small_regions(image: np.ndarray) -> np.ndarray:
    """A label for each pixel: connected patches of like colour."""
    height, width, channels = image.shape
    merger = AgglomerativeClustering(REGIONS, connectivity=grid_to_graph(height, width))
    return merger.fit_predict(image.reshape(-1, channels)).reshape(height, width)


def segment(image: np.ndarray, segments: int) -> np.ndarray:
    """A segment for each pixel of a height x width x channels image."""
    regions = small_regions(image)
    colours = [ndimage.mean(channel, regions, np.arange(REGIONS)) for channel in np.moveaxis(image, 2, 0)]
    x = torch.tensor(np.column_stack(colours), dtype=torch.float32)
    x = (x - x.mean(0)) / x.std()
    across = np.stack([regions[:, :-1].ravel(), regions[:, 1:].ravel()])
    down = np.stack([regions[:-1].ravel(), regions[1:].ravel()])
    edges = torch.tensor(np.hstack([across, down]))
    edges = edges[:, edges[0] != edges[1]]  # an edge for each pixel of shared border
    likeness = (x[edges[0]] - x[edges[1]]).square().sum(1).neg().exp()
    return cluster(x, GraphBatch.from_edges(edges, REGIONS, likeness), segments)[regions]


def landscape(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A noisy picture of sky, sun, hill and lake, and what each pixel shows."""
    y, x = np.mgrid[0:1:48j, 0:1:48j]
    truth = np.where(y < 0.5 + 0.08 * np.sin(7 * x), 0, np.where(x + 0.3 * y < 0.7, 2, 3))
    truth[np.hypot(x - 0.7, y - 0.22) < 0.2] = 1
    palette = np.array([[0.6, 0.8, 1.0], [1.0, 0.9, 0.3], [0.3, 0.6, 0.2], [0.1, 0.3, 0.6]])
    return palette[truth] + np.random.default_rng(seed).normal(0, 0.12, (48, 48, 3)), truth


def run(seed: int = 0) -> tuple[float, np.ndarray]:
    """The overlap with the truth, and the segments."""
    torch.manual_seed(seed)
    image, truth = landscape(seed)
    segments = segment(image, 4)
    return overlap(truth.ravel(), segments.ravel()), segments


if __name__ == "__main__":
    score, picture = run()
    print("\n".join("".join(".#o~"[pixel] for pixel in row) for row in picture[::2]))
    print(f"overlap {score:.3f}")
