"""Dividing a graph component by component, each at temperatures of its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tracker.family.components import Components
from tracker.family.modes import COUNT_TOLERANCE, MAX_COUNT, RESTARTS, Modes, Solver, by_size
from tracker.family.relatives import METHODS
from tracker.family.signed import SignedHessians
from tracker.family.temperatures import Hessians
from tracker.graph.csr import Csr
from tracker.lanes import LANES
from tracker.partition.kmeans import kmeans
from tracker.partition.likelihood import compact
from tracker.partition.membership import beliefs_of
from tracker.partition.revision import revise
from tracker.partition.structure import Structure

# Past this many columns, further components share those of earlier ones. No edge joins them, so nothing
# is confused, and the embedding stays far from n x n.
MAX_COLUMNS = 256


@dataclass(frozen=True)
class Division:
    """Labels from 0 for the largest community, or -1, and the embedding behind them."""

    labels: np.ndarray
    confidence: np.ndarray
    guessed: np.ndarray  # nodes that were placed with no evidence, because the count was given
    points: np.ndarray
    zetas: tuple[float, ...]
    beta: float | None
    converged: bool


def divide(graph: Csr, communities: int | None, method: str, solver: Solver) -> Division:
    """Exactly `communities` groups, or else as many as the graph shows."""
    components = Components.of(graph)
    if communities is None:
        chosen = components.telling()
        divisible = chosen[components.divisible(solver.seed)[chosen]] if len(chosen) else chosen
        hessians = {part: _hessians(components.subgraph(part), solver) for part in divisible}
        counts = {part: each.count() for part, each in hessians.items()}
        if len(chosen) == 1 and max(counts.values(), default=1) == 1:
            chosen = chosen[:0]  # one group of everyone is no evidence of a group
    else:
        chosen = components.major(communities)
        divisible = chosen if len(chosen) < communities else chosen[:0]
        hessians = {part: _hessians(components.subgraph(part), solver) for part in divisible}
        counts = _shared_out(hessians, communities - len(chosen), solver)

    wholes = np.full(len(components.sizes), -1)
    wholes[chosen] = chosen
    labels = np.full(graph.nodes, -1)
    labels[components.rows] = np.repeat(wholes, components.sizes)
    confidence, embedded, used = (labels >= 0).astype(np.float32), [], len(wholes)
    for part, count in counts.items():
        if count > 1:
            each, rows = hessians[part], components.members(part)
            modes = each.modes(count) if isinstance(each, SignedHessians) else METHODS[method](each, count)
            groups = kmeans(modes.points, count, seed=solver.seed, restarts=RESTARTS)
            if communities is None and count >= MAX_COUNT and isinstance(each, Hessians):
                groups = _divided_further(each.graph, groups, solver.seed)
            labels[rows], confidence[rows] = used + groups, _confidence(each, modes, groups)
            embedded.append((rows, modes))
            used += int(groups.max()) + 1
    labels = by_size(labels)
    # Nothing links the other components to any community, so the largest is the best guess.
    guessed = (labels < 0) & (graph.degrees() > 0) & (communities is not None)
    confidence[guessed] = (labels == 0).sum() / max((labels >= 0).sum(), 1)
    labels[guessed] = 0
    return Division(
        labels,
        confidence,
        guessed,
        _side_by_side(embedded, graph.nodes),
        tuple(zeta for _, modes in embedded for zeta in modes.zetas),
        next((modes.beta for _, modes in embedded if modes.beta), None),
        all(modes.converged for _, modes in embedded),
    )


def _hessians(graph: Csr, solver: Solver) -> Hessians | SignedHessians:
    return SignedHessians.of(graph, solver) if graph.weights.min() < 0 else Hessians(graph, solver)


def _shared_out(hessians: dict[int, Hessians | SignedHessians], spare: int, solver: Solver) -> dict[int, int]:
    """One community for each component, and the `spare` ones to the strongest directions of any."""
    if len(hessians) < 2:
        return dict.fromkeys(hessians, 1 + spare)
    claims = []
    for part, each in hessians.items():
        wanted = min(spare, each.graph.nodes - 1) + each.trivial
        values = solver.leading(each.critical, wanted, tolerance=COUNT_TOLERANCE).values[0]
        claims += [(-value, part) for value in values[each.trivial : wanted]]
    winners = [part for _, part in sorted(claims)[:spare]]
    return {part: 1 + winners.count(part) for part in hessians}


def _side_by_side(embedded: list[tuple[np.ndarray, Modes]], nodes: int) -> np.ndarray:
    widths = [modes.points.shape[1] for _, modes in embedded]
    points = np.zeros((nodes, min(sum(widths), max(MAX_COLUMNS, *widths, 0))), np.float32)
    for (rows, modes), first in zip(embedded, np.cumsum([0, *widths]), strict=False):
        points[np.ix_(rows, (first + np.arange(modes.points.shape[1])) % points.shape[1])] = modes.points
    return points


def _confidence(hessians: Hessians | SignedHessians, modes: Modes, labels: np.ndarray) -> np.ndarray:
    """The probability that the tracker's beliefs give each label, or on a signed graph its neighbours do."""
    graph, (labels, count) = hessians.graph, compact(labels)
    if isinstance(hessians, Hessians):
        return beliefs_of(graph, labels)[0].chance_of(labels) if count > 1 else np.ones(len(labels))
    # A Potts model: each edge adds 2 beta J to the log odds of its far end's community.
    pulls = graph.to_scipy() * (2 * (modes.beta or 0) * hessians.unit)
    return softmax(pulls @ np.eye(count, dtype=np.float32)[labels], axis=1)[np.arange(len(labels)), labels]


def _divided_further(graph: Csr, labels: np.ndarray, seed: int) -> np.ndarray:
    """For more groups than one block has columns: the tracker's division, until it finds no more."""
    structure, vectors = Structure.of(graph, compact(labels)[0]), np.zeros((graph.nodes, LANES), np.float32)
    while True:
        finer, vectors = revise(structure, np.zeros(graph.nodes, bool), vectors, seed)
        if finer.count <= structure.count:
            return structure.labels
        structure = finer
