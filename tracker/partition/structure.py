"""Which communities exist. The spectrum and local moves propose groups; the likelihood decides."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from tracker.graph.csr import Csr
from tracker.graph.memory import FORGOTTEN
from tracker.graph.triangles import closure
from tracker.graph.weights import sample_step
from tracker.lanes import LANES
from tracker.partition.division import Cut, cut_parts
from tracker.partition.kmeans import kmeans, unit_rows
from tracker.partition.likelihood import LABEL_COST, Likelihood, Units, compact

FIRST_WIDTH = 32
MAX_DEPTH = 12
SPLIT_ROUNDS = 3
# Stars and chains have no negative eigenvalue of their own, so communities up to this size are also
# regrouped from single nodes.
REGROUP_SIZE = 1000
# A tree-like graph falls into fine-looking pieces by chance, and here no spectrum vouches for them. So
# labels cost in full with no triangles, and the usual share where this many edges close one.
CLUSTERED = 0.6
# Regrouping costs ten times a test of the spectrum, so a step takes about this much volume, in turn.
REGROUP_VOLUME = 100_000
# One part with this share of the volume is the whole graph, if the rest have next to no cycles.
WHOLE = 0.8


@dataclass(frozen=True)
class Structure:
    """Dense labels for a graph's nodes, -1 where a node has no edge."""

    nodes: Units
    labels: np.ndarray

    @classmethod
    def of(cls, graph: Csr, labels: np.ndarray) -> Structure:
        return cls(Units.of_nodes(graph, graph.strengths()), labels.astype(np.int32, copy=False))

    @cached_property
    def communities(self) -> Units:
        return self.nodes.grouped(self.labels, self.count)

    @cached_property
    def count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @cached_property
    def volumes(self) -> np.ndarray:
        return self.nodes.volumes.astype(np.float32)

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.communities.volumes / self.communities.volumes.sum() + 1e-9).astype(np.float32)

    @cached_property
    def model(self) -> Likelihood:
        return self.fitted(self.communities)

    def fitted(self, communities: Units) -> Likelihood:
        """The model for some communities of this graph."""
        weights = self.nodes.graph.weights[:: sample_step(len(self.nodes.graph.weights))]
        repeats = max(float(np.square(weights).sum() / weights.sum()), 1)
        return Likelihood.of(communities, self.communities.volumes.sum(), repeats)

    @property
    def density(self) -> np.ndarray:
        """Each community's inner weight for each member."""
        return self.communities.inside / 2 / np.maximum(self.communities.sizes, 1)

    @property
    def solid(self) -> np.ndarray:
        """The communities with as much weight inside as members, which no tree has."""
        return self.density >= 1

    @property
    def undivided(self) -> bool:
        """Nothing but one mass and some crumbs, as in a random graph."""
        if self.shares.max() <= WHOLE:
            return False
        ends = np.bincount(self.labels + 1, self.nodes.graph.degrees())[1:]
        return np.count_nonzero((ends > 2 * self.communities.sizes) & (self.shares <= WHOLE)) == 0

    def relabelled(self, labels: np.ndarray) -> Structure:
        labels = compact(labels)[0]
        return self if np.array_equal(labels, self.labels) else Structure(self.nodes, labels)

    def moved(self, movable: np.ndarray | None = None) -> Structure:
        return self.relabelled(self.model.moved(self.nodes, self.labels, self.communities, movable))

    def merged(self, wary: bool = True) -> Structure:
        joined = self.model.merged(self.communities, wary)
        return self if joined.max() + 1 == self.count else self.relabelled(np.append(joined, -1)[self.labels])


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
    for _ in range((SPLIT_ROUNDS if first else 1) * bool(seated.any())):
        structure = structure.moved(seated).merged(wary=not first)
    return structure


def split(
    structure: Structure,
    vectors: np.ndarray,
    seed: int,
    warm: bool,
    turn: int | None,
    newest: Csr | None = None,
) -> tuple[Structure, np.ndarray]:
    """Split the communities that gain by it.

    `vectors` are each community's own eigenvectors: a start if `warm`, and renewed in the result.
    `turn` says whose turn it is to be regrouped, and None is everyone's. If the `newest` snapshot can be
    trusted, a split that it proves alone is taken at once, and the result's graph forgets what it cut.
    """
    tried, vectors = structure.labels, vectors.copy()
    for depth in range(SPLIT_ROUNDS):
        cut = cut_parts(structure.nodes.graph, tried, vectors if warm and not depth else None, seed)
        vectors[cut.rows] = cut.vectors
        structure, changed = _split_along(structure, cut)
        if newest is not None and not changed.any():
            structure, changed = _split_at_once(structure, cut, newest)
        if not changed.any():
            break
        tried = np.where(changed, structure.labels, -1)
    for _ in range(0 if structure.undivided else SPLIT_ROUNDS if turn is None else 1):
        structure = _regroup(structure, turn).merged()
    return structure, vectors


def _split_along(structure: Structure, cut: Cut) -> tuple[Structure, np.ndarray]:
    """Improve a cut by moves and merges among its pieces, and take it where it then gains."""
    count, unchanged = len(cut.parents), (structure, np.zeros(len(structure.labels), bool))
    several = np.bincount(cut.parents)[cut.parents] > 1
    if not several.any():
        return unchanged
    inner = Units.of_nodes(cut.graph, structure.volumes[cut.rows])
    groups = inner.grouped(cut.pieces, count)
    # Beside one giant the fitted cohesion says little, so the cut is judged by its own.
    lopsided = structure.shares.max() > 0.5
    model = structure.fitted(groups) if lopsided else structure.model
    pieces = model.moved(inner, cut.pieces, groups, several[cut.pieces])
    pieces = model.merged(inner.grouped(pieces, count))[pieces]
    divided, changed = _split(structure, model, cut.rows, inner, pieces)
    if lopsided and divided.model.total(divided.communities) < structure.model.total(structure.communities):
        return unchanged
    return divided, changed


def _split_at_once(structure: Structure, cut: Cut, newest: Csr) -> tuple[Structure, np.ndarray]:
    """Judge a cut on one snapshot, with labels at full cost."""
    unchanged = structure, np.zeros(len(structure.labels), bool)
    if len(cut.parents) == len(np.unique(cut.parents)):
        return unchanged
    now = Structure.of(newest._replace(weights=np.ones_like(newest.weights)), structure.labels)
    inner = Units.of_nodes(now.nodes.graph.within(cut.rows, now.labels), now.volumes[cut.rows])
    strict = now.model._replace(label_cost=1.0)
    pieces = strict.merged(inner.grouped(cut.pieces, len(cut.parents)))[cut.pieces]
    divided, changed = _split(now, strict, cut.rows, inner, pieces)
    if not changed.any():
        return unchanged
    graph, before, after = structure.nodes.graph, structure.labels, divided.labels
    ends = np.repeat(np.arange(graph.nodes, dtype=np.int32), graph.degrees())
    severed = (before[ends] == before[graph.neighbours]) & (after[ends] != after[graph.neighbours])
    faded = np.where(severed, graph.weights * np.float32(FORGOTTEN), graph.weights)
    return Structure.of(graph._replace(weights=faded), after), changed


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
    # The candidate was fitted to these very edges, so it must win by more than that could explain.
    gain = np.diff([candidate.model.scores(one.communities).sum() for one in (present, candidate)])[0]
    return candidate if gain > 0.25 * linked.sum() else present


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
            inner, divisible, None, seed, FIRST_WIDTH if depth == 0 and cyclic.sum() < 10 else LANES
        )
        several = (np.bincount(cut.parents)[cut.parents] > 1)[cut.pieces]
        if not several.any():
            break
        divisible = np.full(len(rows), -1, np.int32)
        parts[cut.rows[several]] = divisible[cut.rows[several]] = count + cut.pieces[several]
        count += len(cut.parents)
    labels[rows[kept]] = structure.count + parts[kept]
    return structure.relabelled(labels), seated


def _regroup(structure: Structure, turn: int | None) -> Structure:
    small = structure.communities.sizes <= REGROUP_SIZE
    if turn is not None:
        rota = 1 + int(structure.communities.volumes[small].sum()) // REGROUP_VOLUME
        small &= np.arange(structure.count) % rota == turn % rota
    rows = np.flatnonzero(np.append(small, False)[structure.labels])
    if not len(rows):
        return structure
    inner = Units.of_nodes(structure.nodes.graph.within(rows, structure.labels), structure.volumes[rows])
    treelike = 1 - min(closure(inner.graph) / CLUSTERED, 1)
    strict = structure.model._replace(label_cost=LABEL_COST + treelike * (1 - LABEL_COST))
    pieces = structure.model.merged(inner)
    pieces = structure.model.moved(inner, pieces, inner.grouped(pieces, pieces.max() + 1))
    pieces = strict.merged(inner.grouped(pieces, pieces.max() + 1))[pieces]
    structure, changed = _split(structure, strict, rows, inner, pieces)
    return structure.moved(changed) if changed.any() else structure


def _split(
    structure: Structure, model: Likelihood, rows: np.ndarray, inner: Units, pieces: np.ndarray
) -> tuple[Structure, np.ndarray]:
    """Replace each community by its pieces where they score better. Say which nodes that touched."""
    pieces, count = compact(pieces)
    parents = np.empty(count, np.int32)
    parents[pieces] = structure.labels[rows]
    divided = np.bincount(parents, model.scores(inner.grouped(pieces, count)), structure.count)
    several = np.bincount(parents, minlength=structure.count) > 1
    better = several & (divided - model.scores(structure.communities) > model.margins(structure.communities))
    changed = np.append(better, False)[structure.labels]
    if not better.any():
        return structure, changed
    labels, taken = structure.labels.copy(), changed[rows]
    labels[rows[taken]] = structure.count + pieces[taken]
    return structure.relabelled(labels), changed
