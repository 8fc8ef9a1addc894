"""How far a graph is from a tree, seen from close by."""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.graph.csr import Csr
from tracker.graph.weights import sample_step

SAMPLE_EDGES = 1000
# A spoke's hub has this many times the neighbours of its other end.
SPOKE = 8


def knit(graph: Csr) -> float:
    """The share of edges that close a triangle or are the spoke of a hub, from a sample."""
    entries = np.arange(
        0, len(graph.neighbours), sample_step(len(graph.neighbours), SAMPLE_EDGES), dtype=np.uint32
    )
    sources = np.searchsorted(graph.offsets, entries, side="right") - 1
    return float(_closed(graph.offsets, graph.neighbours, sources, entries)) / max(len(entries), 1)


@kernel
def _closed(offsets: np.ndarray, neighbours: np.ndarray, sources: np.ndarray, entries: np.ndarray) -> int:
    closed, marks = 0, np.zeros(len(offsets), np.uint32)
    for item in range(len(entries)):
        source, target = sources[item], neighbours[entries[item]]
        if item == 0 or source != sources[item - 1]:
            for entry in range(offsets[source], offsets[source + 1]):
                marks[neighbours[entry]] = source + 1
        degrees = offsets[source + 1] - offsets[source], offsets[target + 1] - offsets[target]
        spoke = max(degrees) >= SPOKE * min(degrees)
        for entry in range(offsets[target], offsets[target + 1]):
            if spoke or marks[neighbours[entry]] == source + 1:
                closed += 1
                break
    return closed
