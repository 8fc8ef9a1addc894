"""Undirected weighted graphs in compressed sparse rows, with the one set of dtypes that kernels take."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tracker.compiled import in_threads, kernel


class Csr(NamedTuple):
    """Each edge stands in the rows of both its ends, and each row's neighbours ascend."""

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
        """The graph on `rows`, renumbered in that order, less the edges between different `parts`.

        The rows of one part must ascend.
        """
        # A node's part and new number share a cache line, as both are read for every neighbour.
        places = np.full((self.nodes, 2), -1, np.int32)
        places[rows, 0] = 0 if parts is None else parts[rows]
        places[rows, 1] = np.arange(len(rows), dtype=np.int32)
        counts = np.zeros(len(rows), np.uint32)
        in_threads(_count_within, self.offsets, self.offsets, self.neighbours, places, counts)
        inner = allocate(counts)
        in_threads(_copy_within, self.offsets, *self, places, *inner)
        return inner


def offsets_of(degrees: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(degrees) + 1, np.uint32)
    np.cumsum(degrees, out=offsets[1:], dtype=np.uint32)
    return offsets


def allocate(degrees: np.ndarray) -> Csr:
    """A graph with rows of the given lengths, yet to be filled."""
    offsets = offsets_of(degrees)
    return Csr(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32))


@kernel
def _sum_rows(first: int, last: int, offsets: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    for node in range(first, last):
        total = np.float32(0)
        for entry in range(offsets[node], offsets[node + 1]):
            total += weights[np.uint64(entry)]
        totals[node] = total


@kernel
def _count_within(
    first: int, last: int, offsets: np.ndarray, neighbours: np.ndarray, places: np.ndarray, counts: np.ndarray
) -> None:
    for node in range(first, last):
        if places[node, 1] >= 0:
            part, count = places[node, 0], 0
            for entry in range(offsets[node], offsets[node + 1]):
                count += places[neighbours[np.uint64(entry)], 0] == part
            counts[places[node, 1]] = count


@kernel
def _copy_within(
    first: int,
    last: int,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    new_offsets: np.ndarray,
    new_neighbours: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    for node in range(first, last):
        part, row = places[node, 0], places[node, 1]
        if row < 0:
            continue
        entry, out, end = np.uint64(offsets[node]), np.uint64(new_offsets[row]), new_offsets[row + 1]
        # Write always and advance on a match: a branch here would be mispredicted half the time.
        while out < end:
            other = neighbours[entry]
            new_neighbours[out] = places[other, 1]
            new_weights[out] = weights[entry]
            out += np.uint64(places[other, 0] == part)
            entry += np.uint64(1)


def renumbered(rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """numbers[rows], without the 64-bit copy of `rows` that numpy would make."""
    out = np.empty_like(rows)
    in_threads(_look_up, np.linspace(0, len(rows), 65).astype(np.int64), rows, numbers, out)
    return out


@kernel
def _look_up(first: int, last: int, rows: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
    for item in range(first * len(rows) // 64, last * len(rows) // 64):
        out[np.uint64(item)] = numbers[rows[np.uint64(item)]]
