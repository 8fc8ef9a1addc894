"""Undirected weighted graphs in compressed sparse rows, with the one set of dtypes that kernels take."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tracker.compiled import in_threads, kernel

# A flat array is handed to the threads in this many slices.
SLICES = 64
# Rows and entries are numbered in 32 bits.
MAX_EDGES = 2**30 - 1


class Csr(NamedTuple):
    """Each edge stands in the rows of both its ends."""

    offsets: np.ndarray  # uint32, one more than there are nodes
    neighbours: np.ndarray  # uint32
    weights: np.ndarray  # float32

    @classmethod
    def empty(cls, nodes: int = 0) -> Csr:
        return cls(np.zeros(nodes + 1, np.uint32), np.empty(0, np.uint32), np.empty(0, np.float32))

    @classmethod
    def from_scipy(cls, symmetric: Any) -> Csr:
        matrix = sp.csr_array(symmetric).sorted_indices()
        return cls(
            matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32)
        )

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def edges(self) -> int:
        return len(self.neighbours) // 2

    def degrees(self) -> np.ndarray:
        return (self.offsets[1:] - self.offsets[:-1]).view(np.int32)

    def strengths(self) -> np.ndarray:
        """Each node's total weight."""
        totals = np.empty(self.nodes, np.float32)
        in_threads(_sum_rows, self.offsets, self.offsets, self.weights, totals)
        return totals

    def to_scipy(self) -> sp.csr_array:
        parts = (self.weights, self.neighbours.view(np.int32), self.offsets.view(np.int32))
        return sp.csr_array(parts, shape=(self.nodes, self.nodes))

    def padded(self, nodes: int) -> Csr:
        """The same graph with isolated nodes added at the end."""
        if nodes == self.nodes:
            return self
        tail = np.full(nodes - self.nodes, self.offsets[-1], np.uint32)
        return self._replace(offsets=np.concatenate([self.offsets, tail]))

    def within(self, rows: np.ndarray, parts: np.ndarray | None = None) -> Csr:
        """The graph on `rows`, renumbered in that order, less the edges between different `parts`."""
        # A node's part and new number share a cache line, as both are read for every neighbour.
        places = np.full((self.nodes, 2), -1, np.int32)
        places[rows, 0] = 0 if parts is None else parts[rows]
        places[rows, 1] = np.arange(len(rows), dtype=np.int32)
        room = offsets_of(self.degrees()[rows])
        return write_rows(_copy_within, room, room, *self, rows, places)


def write_rows(writer: Any, work: np.ndarray, room: np.ndarray, *arguments: Any) -> Csr:
    """A graph whose row lengths are not known beforehand, written in one threaded pass.

    `room` and `work` are offsets: the most that each row can take, and what it costs.
    `writer(first, last, room, degrees, neighbours, weights, *arguments)` puts its rows end to end
    from `room[first]` on, and the gaps between threads are closed here.
    """
    degrees = np.zeros(len(room) - 1, np.uint32)
    neighbours, weights = np.empty(room[-1], np.uint32), np.empty(room[-1], np.float32)
    cuts = in_threads(writer, work, room, degrees, neighbours, weights, *arguments)
    offsets = offsets_of(degrees)
    for first, last in pairwise(cuts[1:]):
        for values in (neighbours, weights):
            length = offsets[last] - offsets[first]
            values[offsets[first] : offsets[last]] = values[room[first] : room[first] + length]
    return Csr(offsets, neighbours[: offsets[-1]], weights[: offsets[-1]])


def offsets_of(degrees: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(degrees) + 1, np.uint32)
    np.cumsum(degrees, out=offsets[1:], dtype=np.uint32)
    return offsets


@kernel
def _sum_rows(first: int, last: int, offsets: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    for node in range(first, last):
        total = np.float32(0)
        for entry in range(offsets[node], offsets[node + 1]):
            total += weights[np.uint64(entry)]
        totals[node] = total


@kernel
def _copy_within(
    first: int,
    last: int,
    room: np.ndarray,
    degrees: np.ndarray,
    new_neighbours: np.ndarray,
    new_weights: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
) -> None:
    out = np.uint64(room[first])
    for row in range(first, last):
        began, node = out, rows[row]
        part = places[node, 0]
        # Write always and advance on a match: a branch here would be mispredicted half the time.
        for entry in range(offsets[node], offsets[node + 1]):
            other = neighbours[np.uint64(entry)]
            new_neighbours[out], new_weights[out] = places[other, 1], weights[np.uint64(entry)]
            out += np.uint64(places[other, 0] == part)
        degrees[row] = out - began


def renumbered(rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """numbers[rows], without the 64-bit copy of `rows` that numpy would make."""
    out = np.empty_like(rows)
    in_threads(_look_up, np.arange(SLICES + 1) * len(rows) // SLICES, rows, numbers, out)
    return out


@kernel
def _look_up(first: int, last: int, rows: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
    for item in range(first * len(rows) // SLICES, last * len(rows) // SLICES):
        out[np.uint64(item)] = numbers[rows[np.uint64(item)]]
