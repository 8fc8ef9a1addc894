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
    closed, marks = 0, np.zeros(len(offsets), np.uint32)
    for item in range(len(entries)):
        source, target = sources[item], neighbours[entries[item]]
        if item == 0 or source != sources[item - 1]:
            for entry in range(offsets[source], offsets[source + 1]):
                marks[neighbours[entry]] = source + 1
        for entry in range(offsets[target], offsets[target + 1]):
            if marks[neighbours[entry]] == source + 1:
                closed += 1
                break
    return closed
