"""How far a graph is from a tree, seen from close by."""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.graph.csr import Csr
from tracker.graph.weights import sample_step

SAMPLE_EDGES = 1000


def closure(graph: Csr) -> float:
    """The share of edges whose ends have a neighbour in common, from a sample."""
    entries = np.arange(
        0, len(graph.neighbours), sample_step(len(graph.neighbours), SAMPLE_EDGES), dtype=np.uint32
    )
    sources = np.searchsorted(graph.offsets, entries, side="right") - 1
    return float(_closed(graph.offsets, graph.neighbours, sources, entries)) / max(len(entries), 1)


@kernel
def _closed(offsets: np.ndarray, neighbours: np.ndarray, sources: np.ndarray, entries: np.ndarray) -> int:
    closed = 0
    for item in range(len(entries)):
        source, target = sources[item], neighbours[entries[item]]
        left, right = int(offsets[source]), int(offsets[target])
        while left < offsets[source + 1] and right < offsets[target + 1]:
            if neighbours[left] == neighbours[right]:
                closed += 1
                break
            if neighbours[left] < neighbours[right]:
                left += 1
            else:
                right += 1
    return closed
