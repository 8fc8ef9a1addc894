"""The memory graph: a fading sum of snapshots."""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.graph.csr import Csr, write_rows

# An edge this faint, against a typical new one, adds 1% of that one's information.
FORGOTTEN = 0.1
# A pair that has already met counts for less, or a few inseparable pairs would outweigh their groups.
HABIT = np.float32(0.3)
EVERYWHERE = np.empty(0, np.float32)
# A row's new neighbours are marked in a table this small, which stays in the nearest cache.
FILTER_SIZE = 4096


def remember(memory: Csr, snapshot: Csr, decay: float, node_decays: np.ndarray = EVERYWHERE) -> Csr:
    """decay * memory + snapshot, less the old edges that have faded away. Repeats add ever less.

    Where `node_decays` are given, an edge takes the smaller of its ends' instead. The neighbours in
    each of the snapshot's rows must ascend.
    """
    memory = memory.padded(snapshot.nodes)
    room = memory.offsets + snapshot.offsets
    return write_rows(_add, room, room, *memory, np.float32(decay), node_decays, *snapshot)


@kernel
def _add(
    first: int,
    last: int,
    room: np.ndarray,
    degrees: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    old_offsets: np.ndarray,
    old_neighbours: np.ndarray,
    old_weights: np.ndarray,
    decay: float,
    node_decays: np.ndarray,
    new_offsets: np.ndarray,
    new_neighbours: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Each row gets its surviving old edges and then its new ones."""
    marks = np.zeros(FILTER_SIZE, np.uint32)
    earlier = np.zeros(len(degrees), np.float32)  # by place in the new row
    out = np.uint64(room[first])
    for node in range(first, last):
        began, start, end = out, np.int64(new_offsets[node]), np.int64(new_offsets[node + 1])
        for entry in range(start, end):
            marks[new_neighbours[np.uint64(entry)] % np.uint32(FILTER_SIZE)] = node
        for entry in range(old_offsets[node], old_offsets[node + 1]):
            other = old_neighbours[np.uint64(entry)]
            if len(node_decays):
                decay = min(node_decays[node], node_decays[other])
            weight = decay * old_weights[np.uint64(entry)]
            if marks[other % np.uint32(FILTER_SIZE)] == node:
                low, high = start, end
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if new_neighbours[middle] < other else (low, middle)
                if low < end and new_neighbours[low] == other:
                    earlier[low - start] = weight
                    continue
            neighbours[out], weights[out] = other, weight
            out += np.uint64(weight >= FORGOTTEN)
        for entry in range(start, end):
            weight, earlier[np.uint64(entry - start)] = earlier[np.uint64(entry - start)], 0
            neighbours[out] = new_neighbours[np.uint64(entry)]
            weights[out] = weight + new_weights[np.uint64(entry)] / (np.float32(1) + weight * HABIT)
            out += np.uint64(1)
        degrees[node] = out - began
