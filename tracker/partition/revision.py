"""Which communities exist. The spectrum and local moves propose groups; the likelihood decides."""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from tracker.graph.csr import Csr
from tracker.lanes import LANES
from tracker.partition.division import cut_parts
from tracker.partition.kmeans import kmeans, unit_rows
from tracker.partition.splits import ROUNDS, split
from tracker.partition.structure import Structure

# A few fresh components are cut this many ways at once; many share a narrow block.
FIRST_WIDTH, FEW_COMPONENTS = 32, 10
MAX_DEPTH = 12
# With a given count, new labels replace the present ones if they gain this many nats a node. They
# were fitted to these very edges, which explains a smaller gain.
CLEAR_GAIN = 0.25


def divide(graph: Csr, seed: int = 0) -> Structure:
    """The communities of one graph that has an edge, with nothing known before."""
    blank = Structure.of(graph, np.full(graph.nodes, -1))
    return revise(blank, np.ones(graph.nodes, bool), np.zeros((graph.nodes, LANES), np.float32), seed)[0]


def revise(
    structure: Structure, fresh: np.ndarray, vectors: np.ndarray, seed: int
) -> tuple[Structure, np.ndarray]:
    """Seat the `fresh` nodes, then test every community for a split and a merge, with cold solves."""
    structure, vectors = split(seat(structure, fresh, seed), vectors, seed, False, None)
    return structure.merged(), vectors


def seat(structure: Structure, fresh: np.ndarray, seed: int) -> Structure:
    """Give every node with an edge a label. The `fresh` ones may form communities of their own."""
    first = structure.count == 0
    structure, seated = _divide_fresh(structure, fresh, seed)
    for _ in range((ROUNDS if first else 1) * bool(seated.any())):
        structure = structure.moved(seated).merged(wary=not first)
    return structure


def with_count(structure: Structure, count: int, embedding: np.ndarray, seed: int) -> Structure:
    """`count` communities, given as many nodes: the present ones, or the embedding's if better."""
    linked = structure.volumes > 0
    labels = np.full(len(linked), -1, np.int32)
    labels[linked] = kmeans(unit_rows(embedding[linked, :count]), count, seed=seed)
    candidate = structure.relabelled(labels)
    if (polished := candidate.moved()).count == candidate.count:
        candidate = polished
    present = structure.relabelled(np.where(structure.labels < 0, np.minimum(labels, 0), structure.labels))
    if structure.count == 0 or present.count != candidate.count:
        return candidate
    gain = np.diff([candidate.model.scores(one.communities).sum() for one in (present, candidate)])[0]
    return candidate if gain > CLEAR_GAIN * linked.sum() else present


def _divide_fresh(structure: Structure, fresh: np.ndarray, seed: int) -> tuple[Structure, np.ndarray]:
    """Divide the graph among fresh nodes until no part has a second negative eigenvalue.

    Fresh nodes that form a mere tree keep the labels that their other edges gave them.
    """
    labels = structure.labels.copy()
    seated = (fresh | (labels < 0)) & (structure.volumes > 0)
    rows = np.flatnonzero(seated)
    if not len(rows):
        return structure.relabelled(labels), seated
    graph = structure.nodes.graph
    inner = graph if len(rows) == graph.nodes else graph.within(rows)
    count, parts = connected_components(inner.to_scipy(), connection="strong")
    cyclic = np.bincount(parts, inner.degrees()) > 2 * np.bincount(parts)
    seated[rows] = kept = cyclic[parts] | (labels[rows] < 0)
    divisible = np.where(cyclic[parts], parts, -1)
    for depth in range(MAX_DEPTH if cyclic.any() else 0):
        cut = cut_parts(
            inner,
            divisible,
            None,
            seed,
            FIRST_WIDTH if depth == 0 and cyclic.sum() < FEW_COMPONENTS else LANES,
        )
        several = (np.bincount(cut.parents)[cut.parents] > 1)[cut.pieces]
        if not several.any():
            break
        divisible = np.full(len(rows), -1, np.int32)
        parts[cut.rows[several]] = divisible[cut.rows[several]] = count + cut.pieces[several]
        count += len(cut.parents)
    labels[rows[kept]] = structure.count + parts[kept]
    return structure.relabelled(labels), seated
