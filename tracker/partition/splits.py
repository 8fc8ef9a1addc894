"""Splitting communities: along their eigenvectors, or into what single nodes gather into."""

from __future__ import annotations

import numpy as np

from tracker.graph.csr import Csr
from tracker.graph.memory import FORGOTTEN
from tracker.graph.triangles import knit
from tracker.partition.division import Cut, cut_parts
from tracker.partition.likelihood import LABEL_COST, Likelihood, Units, compact
from tracker.partition.structure import Structure

ROUNDS = 3
# Stars, chains and small groups beside a giant have no negative eigenvalue of their own, so
# communities up to this size are also regrouped from single nodes.
REGROUP_SIZE = 1000
# Regrouping costs ten times a test of the spectrum, so a step takes about this much volume, in turn.
REGROUP_VOLUME = 100_000
# A tree-like graph falls into fine-looking pieces by chance, and no spectrum vouches for regrouped
# ones. So labels cost in full, falling to the usual share where this many edges are knit.
KNIT = 0.6
# One mass has no cohesion to go by, so it is first regrouped at these odds. Its pieces pay the usual
# share only if this many of their edges are knit and inward; dense random graphs are knit too.
FIRST_ODDS, PLAINLY_DIVIDED = 3.0, 0.65
# A random graph gains this much, with labels at full cost, less than once in a hundred times.
BEYOND_CHANCE = 5.0
# A snapshot of at most this many edges is regrouped at every step, to show a sudden split.
SMALL_SNAPSHOT = 5000

Split = tuple[Structure, np.ndarray]
"""A structure, and which nodes' communities were split to make it."""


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
    `turn` says whose turn it is to be regrouped. None is a first look: everyone's turn, and less wary.
    If the `newest` snapshot can be trusted, a split that it proves alone is taken at once, and the
    result's graph forgets what was cut.
    """
    tried, vectors, wary = structure.labels, vectors.copy(), turn is not None
    for depth in range(ROUNDS):
        cut = cut_parts(structure.nodes.graph, tried, vectors if warm and not depth else None, seed)
        vectors[cut.rows] = cut.vectors
        if len(cut.parents) == len(np.unique(cut.parents)):
            break
        structure, changed = _along_cut(structure, cut, wary)
        if newest is not None and not changed.any():
            structure, changed = _at_once(structure, newest, cut)
        if not changed.any():
            break
        tried = np.where(changed, structure.labels, -1)
    if structure.undivided and structure.nodes.graph.edges <= REGROUP_VOLUME / 2:
        structure = _regroup_whole(structure)
    for _ in range(0 if structure.undivided else 1 if wary else ROUNDS):
        structure = _regroup(structure, turn).merged()
    return structure, vectors


def split_as_shown(structure: Structure, newest: Csr) -> Structure:
    """Take any split that a small snapshot proves alone. Where edges last, they end for a reason."""
    return _at_once(structure, newest, None)[0] if newest.edges <= SMALL_SNAPSHOT else structure


def _along_cut(structure: Structure, cut: Cut, wary: bool) -> Split:
    """Improve a cut by moves and merges among its pieces, and take it where it then gains."""
    count, several = len(cut.parents), np.bincount(cut.parents)[cut.parents] > 1
    inner = Units.of_nodes(cut.graph, structure.volumes[cut.rows])
    groups = inner.grouped(cut.pieces, count)
    # Beside one giant the fitted cohesion says little, so the cut is judged by its own.
    lopsided = structure.shares.max() > 0.5
    model = structure.fitted(groups) if lopsided else structure.model
    pieces = model.moved(inner, cut.pieces, groups, several[cut.pieces])
    pieces = model.merged(inner.grouped(pieces, count))[pieces]
    divided, changed = _take(structure, model, cut.rows, inner, pieces, wary)
    if lopsided and divided.model.total(divided.communities) < structure.model.total(structure.communities):
        return structure, np.zeros_like(changed)
    return divided, changed


def _at_once(structure: Structure, newest: Csr, cut: Cut | None) -> Split:
    """Judge a cut, or else a regrouping, on one snapshot, with labels at full cost."""
    now = Structure.of(_unweighted(newest), structure.labels)
    rows = np.flatnonzero(now.volumes) if cut is None else cut.rows
    inner = Units.of_nodes(now.nodes.graph.within(rows, now.labels), now.volumes[rows])
    pieces = _gathered(_first_guess(now), inner) if cut is None else cut.pieces
    groups = inner.grouped(pieces, pieces.max() + 1)
    strict = (now.model if now.count > 1 else now.fitted(groups))._replace(label_cost=1.0)
    divided, changed = _take(now, strict, rows, inner, strict.merged(groups)[pieces], wary=True)
    if not changed.any():
        return structure, changed
    graph, before, after = structure.nodes.graph, structure.labels, divided.labels
    ends = np.repeat(np.arange(graph.nodes, dtype=np.int32), graph.degrees())
    seen = now.volumes > 0  # the snapshot says nothing of the others, whom their edges must place
    severed = (before[ends] == before[graph.neighbours]) & (after[ends] != after[graph.neighbours])
    severed &= seen[ends] & seen[graph.neighbours]
    faded = np.where(severed, graph.weights * np.float32(FORGOTTEN), graph.weights)
    return Structure.of(graph._replace(weights=faded), after).moved(changed & ~seen), changed


def _regroup(structure: Structure, turn: int | None) -> Structure:
    small = structure.communities.sizes <= REGROUP_SIZE
    if turn is not None:
        rota = 1 + int(structure.communities.volumes[small].sum()) // REGROUP_VOLUME
        small &= np.arange(structure.count) % rota == turn % rota
    rows = np.flatnonzero(np.append(small, False)[structure.labels])
    if not len(rows):
        return structure
    inner = Units.of_nodes(structure.nodes.graph.within(rows, structure.labels), structure.volumes[rows])
    treelike = 1 - min(knit(inner.graph) / KNIT, 1)
    strict = structure.model._replace(label_cost=LABEL_COST + treelike * (1 - LABEL_COST))
    pieces = _gathered(structure.model, inner)
    pieces = strict.merged(inner.grouped(pieces, pieces.max() + 1))[pieces]
    structure, changed = _take(structure, strict, rows, inner, pieces, wary=turn is not None)
    return structure.moved(changed) if changed.any() else structure


def _regroup_whole(structure: Structure) -> Structure:
    """Regroup a graph whose spectrum shows nothing. Chance is bounded only with the weights left out."""
    bare = Structure.of(_unweighted(structure.nodes.graph), structure.labels)
    found = bare.relabelled(np.where(bare.labels < 0, -1, _gathered(_first_guess(bare), bare.nodes)))
    for _ in range(2):
        found = found.moved().merged(wary=False)
    plain = min(knit(bare.nodes.graph), found.communities.cohesion()) >= PLAINLY_DIVIDED
    before, after = (
        one.model._replace(label_cost=LABEL_COST if plain else 1.0).total(one.communities)
        for one in (bare, found)
    )
    return structure.relabelled(found.labels) if after > before + BEYOND_CHANCE * (not plain) else structure


def _take(
    structure: Structure, model: Likelihood, rows: np.ndarray, inner: Units, pieces: np.ndarray, wary: bool
) -> Split:
    """Replace each community by its pieces where they score better."""
    pieces, count = compact(pieces)
    parents = np.empty(count, np.int32)
    parents[pieces] = structure.labels[rows]
    groups = inner.grouped(pieces, count)
    # Some twig of a large community gains a little by chance, so a piece with no cycle needs the margin.
    twigs = np.bincount(parents, groups.inside < 2 * groups.sizes, structure.count) > 0
    margins = (wary | twigs) * model.margins(structure.communities)
    divided = np.bincount(parents, model.scores(groups), structure.count)
    gains = divided - model.scores(structure.communities) - margins
    better = (np.bincount(parents, minlength=structure.count) > 1) & (gains > 0)
    changed = np.append(better, False)[structure.labels]
    labels, taken = structure.labels.copy(), changed[rows]
    labels[rows[taken]] = structure.count + pieces[taken]
    return structure.relabelled(labels) if better.any() else structure, changed


def _gathered(model: Likelihood, nodes: Units) -> np.ndarray:
    """Labels from single nodes up."""
    pieces = model.merged(nodes)
    return model.moved(nodes, pieces, nodes.grouped(pieces, pieces.max() + 1))


def _first_guess(structure: Structure) -> Likelihood:
    return Likelihood(FIRST_ODDS * float(structure.nodes.volumes.sum()))


def _unweighted(graph: Csr) -> Csr:
    return graph._replace(weights=np.ones_like(graph.weights))
