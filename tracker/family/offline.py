"""Communities of a whole history at once, each step seeing both its past and its future."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tracker.errors import InputError
from tracker.family import continuity, passes
from tracker.family.chronicle import Findings, chronicle
from tracker.family.history import SOLVERS, Sketch, sketch
from tracker.family.layers import Layers
from tracker.family.recording import Recording
from tracker.family.settings import checked_count, checked_seed
from tracker.family.threshold import checked_persistence
from tracker.graph.snapshot import Pairs
from tracker.graph.weights import damped
from tracker.partition.tuning import Tuning
from tracker.timeline import Timeline

# Under this trust, most apparent moves are swings, as at lunch, and labels last longer than they seem.
UNRULY = 0.5
# Under this eigenvalue the spectrum, which is belief propagation to first order, loses less than the beliefs
# do by hearing their own echoes. They then only give the confidence.
LINEAR = 1.12


def smooth(
    snapshots: Iterable[Any],
    communities: int | None = None,
    persistence: float | None = None,
    *,
    beliefs: bool = True,
    solver: str = "auto",
    seed: int = 0,
) -> Timeline:
    """Cluster Windows, (time, graph) pairs or graphs together, by the dynamical Bethe-Hessian.

    `communities` is their number, and `persistence` the chance that a node keeps its community from one
    step to the next. Either is estimated if left out. The result is finished by the tracker's division and
    beliefs, run forwards and backwards; `beliefs=False` stops at the spectral stage.

    `solver` is "eigenvectors" for every negative eigenvector, as published, or "filter" for a polynomial
    filter whose width does not grow with the history. "auto" filters, and takes the eigenvectors only for a
    short history near the detectability threshold.

    >>> import networkx as nx
    >>> smooth([nx.ring_of_cliques(3, 6)] * 2).communities["size"].to_list()
    [6, 6, 6, 6, 6, 6]
    """
    if solver not in SOLVERS:
        raise InputError(f"Unknown solver {solver!r}. Choose one of: {', '.join(SOLVERS)}.")
    seed = checked_seed(seed)
    persistence = None if persistence is None else checked_persistence(persistence)
    began = perf_counter()
    recording = Recording.of(snapshots)
    communities = checked_count(
        communities, recording.linked_nodes() or (communities or 0), "nodes with an edge"
    )
    # BLAS rounds by how its threads divide the work, and they would compete with the kernels' own.
    with threadpool_limits(1, "blas"):
        layers = recording.layers
        findings = None if layers is None else _find(layers, communities, persistence, beliefs, solver, seed)
        steps = chronicle(recording, findings, perf_counter() - began)
        return Timeline.from_tables(
            step.tables(window.provisional) for step, window in zip(steps, recording.windows, strict=True)
        )


def _find(
    raw: Layers, communities: int | None, persistence: float | None, beliefs: bool, solver: str, seed: int
) -> Findings:
    def draw(layers: Layers, persistence: float | None) -> tuple[Sketch, np.ndarray]:
        drawn = sketch(layers, communities, persistence, solver, seed)
        return drawn, continuity.matched(layers, drawn.labels, communities)

    began = perf_counter()
    layers = raw.reweighted(damped(raw.graph.weights, 1))
    drawn, labels = draw(layers, persistence)
    if (saturation := _saturation(raw, drawn, labels)) < 1:
        layers = raw.reweighted(damped(raw.graph.weights, saturation))
        drawn, labels = draw(layers, persistence)
    trust = passes.trust_of(layers, labels)
    if persistence is None and trust < UNRULY:
        drawn, labels = draw(layers, 1 - (1 - drawn.persistence) * trust)
    seconds = perf_counter() - began

    def believe(labels: np.ndarray, trips: int = passes.MAX_ROUND_TRIPS) -> passes.Smoothed:
        if not beliefs or drawn.directions.strength < LINEAR:
            return passes.unbelieved(layers, labels, drawn.persistence)
        given = persistence is not None, communities is not None
        return passes.believed(layers, labels, drawn.persistence, trust, *given, trips)

    if beliefs and communities is None:
        labels = continuity.divided_further(layers, labels, drawn.persistence, trust, seed)
        if continuity.merged_in_time(layers, labels, drawn.persistence, trust) is not labels:
            # A spare cluster may straddle two communities and join them, so its members choose first.
            labels = continuity.merged_in_time(layers, believe(labels, 1).labels, drawn.persistence, trust)
        if trust >= UNRULY:
            labels = continuity.without_ghosts(layers, labels)
    smoothed = believe(labels)
    for step in layers.reruns() if saturation == 1 else ():  # the same snapshot again is no news
        for column in (smoothed.labels, smoothed.confidence):
            column[layers.rows(step)] = column[layers.rows(step - 1)]
    return Findings(layers, drawn, smoothed, saturation, trust, seconds)


def _saturation(raw: Layers, drawn: Sketch, labels: np.ndarray) -> float:
    """1 to go by presence alone, or less where the weights show the groups more clearly."""
    graph = raw.graph
    if graph.weights.min() == graph.weights.max():
        return 1.0
    if drawn.directions.strength < 1 or labels.max() < 1:
        return 0.0
    entries = Pairs(
        np.repeat(np.arange(graph.nodes, dtype=np.uint32), graph.degrees()), graph.neighbours, graph.weights
    )
    shares = np.bincount(labels + 1, graph.degrees())[1:] / len(graph.weights)
    return Tuning().with_saturation(entries, labels, float(shares @ shares)).saturation
