"""Edge rows to a CSR snapshot, whatever their order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from tracker.compiled import kernel
from tracker.graph import index as node_index
from tracker.graph.csr import Csr, offsets_of
from tracker.lanes import prefetch

NAMED, LINKED = 1, 2
# Scattered writes ask for their cache lines this many rows early.
LOOKAHEAD = 64


class Pairs(NamedTuple):
    """Distinct pairs of rows in ascending order, `low` < `high`, each with its summed float64 weight."""

    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls) -> Pairs:
        return cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0))

    def reordered(self, nodes: int) -> Pairs:
        """In order again, after their rows were renumbered."""
        return _tally(self.low, self.high, self.weights.copy(), np.zeros(nodes, np.uint8))

    def among(self, others: Pairs) -> np.ndarray:
        """Which of these pairs `others` holds too."""
        shared = np.zeros(len(self.low), bool)
        _mark_shared(self.low, self.high, others.low, others.high, shared)
        return shared

    def to_csr(self, nodes: int, weights: np.ndarray | None = None) -> Csr:
        """The symmetric graph, with each row's neighbours ascending."""
        degrees = np.zeros(nodes, np.uint32)
        _count_ends(self.low, self.high, degrees)
        graph = Csr(
            offsets_of(degrees), *(np.empty(2 * len(self.low), kind) for kind in (np.uint32, np.float32))
        )
        values = (self.weights if weights is None else weights).astype(np.float32, copy=False)
        _mirror(self.low, self.high, values, graph.offsets[:-1].copy(), graph.neighbours, graph.weights)
        return graph


def read_pairs(index: pl.Series, edges: pl.DataFrame) -> tuple[pl.Series, Pairs, np.ndarray, np.ndarray]:
    """The extended index, a checked edge frame's pairs, the nodes that it names and those with an edge."""
    index, (source, target) = node_index.extend_all(index, [edges["source"], edges["target"]])
    marks = np.zeros(len(index), np.uint8)
    weights = edges["weight"].to_numpy().copy()
    return (
        index,
        _tally(source, target, weights, marks),
        marks > 0,
        marks >= LINKED,
    )


def read_graph(edges: pl.DataFrame) -> tuple[pl.Series, Csr]:
    """One checked edge frame on its own: its node ids, and its graph with the weights as given."""
    index, pairs, _, _ = read_pairs(node_index.NO_NODES, edges)
    return index, pairs.to_csr(len(index))


def _tally(source: np.ndarray, target: np.ndarray, weights: np.ndarray, marks: np.ndarray) -> Pairs:
    """Sum rows into pairs, overwriting `weights`, and mark the nodes NAMED or LINKED."""
    low, high = np.empty_like(source), np.empty_like(source)
    count, ascending, whole = _orient(source, target, weights, marks, low, high)
    pairs = Pairs(low[:count], high[:count], weights[:count])
    if ascending:
        return pairs
    if not whole:  # a sum of fractions depends on their order, so fix one
        order = np.argsort(pairs.weights)
        pairs = Pairs(*(column[order] for column in pairs))
    # Sixteen-byte records, so that a scattered write misses the cache once and not three times.
    records, spare = np.empty((2, count, 2), np.uint64)
    _pack(*pairs[:2], pairs.weights.view(np.uint64), records)
    _bucket(records, np.uint64(0), np.zeros(len(marks) + 1, np.uint32), spare)
    _bucket(spare, np.uint64(32), np.zeros(len(marks) + 1, np.uint32), records)
    count = _add_repeats(records, records.view(np.float64), *pairs)
    return Pairs(*(column[:count] for column in pairs))


@kernel
def _orient(
    source: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    marks: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> tuple[int, bool, bool]:
    """Keep real edges, low end first. Say if they already ascend, and if all weights are whole."""
    count, last, ascending, whole = 0, np.int64(-1), True, True
    for row in range(len(source)):
        one, other, weight = min(source[row], target[row]), max(source[row], target[row]), weights[row]
        real = one != other and weight != 0
        marks[one] |= LINKED if real else NAMED
        marks[other] |= LINKED if real else NAMED
        if real:
            low[count], high[count], weights[count] = one, other, weight
            key = (np.int64(one) << 32) + np.int64(other)
            ascending &= bool(key > last)
            whole &= (weight == int(weight)) & (abs(weight) < 2.0**31)
            count, last = count + 1, key
    return count, ascending, whole


@kernel
def _pack(low: np.ndarray, high: np.ndarray, weight_bits: np.ndarray, records: np.ndarray) -> None:
    for row in range(len(low)):
        records[row, 0], records[row, 1] = (
            (np.uint64(low[row]) << np.uint64(32)) + high[row],
            weight_bits[row],
        )


@kernel
def _bucket(records: np.ndarray, shift: np.uint64, cursors: np.ndarray, out: np.ndarray) -> None:
    """A stable counting sort on one half of the key."""
    last = len(records) - 1
    for row in range(len(records)):
        cursors[np.uint32(records[row, 0] >> shift) + 1] += 1
    for key in range(1, len(cursors)):
        cursors[key] += cursors[key - 1]
    for row in range(len(records)):
        prefetch(cursors, np.uint32(records[min(row + 2 * LOOKAHEAD, last), 0] >> shift))
        prefetch(out, 2 * cursors[np.uint32(records[min(row + LOOKAHEAD, last), 0] >> shift)])
        half = np.uint32(records[row, 0] >> shift)
        out[cursors[half], 0], out[cursors[half], 1] = records[row, 0], records[row, 1]
        cursors[half] += 1


@kernel
def _add_repeats(
    records: np.ndarray, floats: np.ndarray, low: np.ndarray, high: np.ndarray, weights: np.ndarray
) -> int:
    count = 0
    for row in range(len(records)):
        if row and records[row, 0] == records[row - 1, 0]:
            weights[count - 1] += floats[row, 1]
        else:
            low[count], high[count] = np.uint32(records[row, 0] >> np.uint64(32)), np.uint32(records[row, 0])
            weights[count] = floats[row, 1]
            count += 1
    return count


@kernel
def _mark_shared(
    low: np.ndarray, high: np.ndarray, other_low: np.ndarray, other_high: np.ndarray, shared: np.ndarray
) -> None:
    row = other = np.uint64(0)
    while row < len(low) and other < len(other_low):
        key, other_key = (
            (np.int64(low[row]) << 32) + high[row],
            (np.int64(other_low[other]) << 32) + other_high[other],
        )
        shared[row] = key == other_key
        row += np.uint64(key <= other_key)
        other += np.uint64(key >= other_key)


@kernel
def _count_ends(low: np.ndarray, high: np.ndarray, degrees: np.ndarray) -> None:
    for row in range(len(low)):
        degrees[low[row]] += 1
        degrees[high[row]] += 1


@kernel
def _mirror(
    low: np.ndarray,
    high: np.ndarray,
    values: np.ndarray,
    cursors: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Pairs ascend, so each row gets its lower neighbours and then its higher ones, both in order."""
    for row in range(len(low)):
        prefetch(cursors, high[min(row + 2 * LOOKAHEAD, len(low) - 1)])
        later = cursors[high[min(row + LOOKAHEAD, len(low) - 1)]]
        prefetch(neighbours, later)
        prefetch(weights, later)
        one, other = low[row], high[row]
        neighbours[cursors[one]], weights[cursors[one]] = other, values[row]
        neighbours[cursors[other]], weights[cursors[other]] = one, values[row]
        cursors[one] += 1
        cursors[other] += 1
