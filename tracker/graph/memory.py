"""The memory graph: a fading sum of snapshots."""

from __future__ import annotations

import numpy as np

from tracker.compiled import in_threads, kernel
from tracker.graph.csr import Csr, allocate

# An edge this faint, against a typical new one, adds 1% of that one's information.
FORGOTTEN = 0.1


# A pair that has already met counts for less, or a few inseparable pairs would outweigh their groups.
HABIT = np.float32(0.3)
EVERYWHERE = np.empty(0, np.float32)


def remember(memory: Csr, snapshot: Csr, decay: float, node_decays: np.ndarray = EVERYWHERE) -> Csr:
    """decay * memory + snapshot, less the old edges that have faded away. Repeats add ever less.

    Where `node_decays` are given, an edge takes the smaller of its ends' instead.
    """
    arguments = (*memory.padded(snapshot.nodes), np.float32(decay), node_decays, *snapshot)
    degrees = np.empty(snapshot.nodes, np.uint32)
    work = arguments[0] + snapshot.offsets
    in_threads(_add, work, *arguments, degrees, *Csr.empty())
    total = allocate(degrees)
    in_threads(_add, work, *arguments, degrees, *total)
    return total


@kernel
def _add(
    first: int,
    last: int,
    old_offsets: np.ndarray,
    old_neighbours: np.ndarray,
    old_weights: np.ndarray,
    decay: float,
    node_decays: np.ndarray,
    new_offsets: np.ndarray,
    new_neighbours: np.ndarray,
    new_weights: np.ndarray,
    degrees: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Merge sorted rows. With nowhere to write, only count."""
    writing = len(neighbours) > 0
    for node in range(first, last):
        old, old_end = int(old_offsets[node]), old_offsets[node + 1]
        new, new_end = int(new_offsets[node]), new_offsets[node + 1]
        count = 0
        while old < old_end or new < new_end:
            left = old_neighbours[old] if old < old_end else 2**32
            right = new_neighbours[new] if new < new_end else 2**32
            weight = np.float32(0)
            if left <= right:
                if len(node_decays):
                    decay = min(node_decays[node], node_decays[left])
                weight += decay * old_weights[old]
                old += 1
            if right <= left:
                weight += new_weights[new] / (np.float32(1) + weight * HABIT)
                new += 1
            if right <= left or weight >= FORGOTTEN:
                if writing:
                    neighbours[offsets[node] + count] = min(left, right)
                    weights[offsets[node] + count] = weight
                count += 1
        degrees[node] = count
