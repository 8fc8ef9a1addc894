"""Communities of a whole history at once, each step seeing both its past and its future."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from tracker.errors import InputError
from tracker.family import continuity, passes
from tracker.family.chronicle import Findings, chronicle
from tracker.family.history import SOLVERS, sketch
from tracker.family.recording import Recording
from tracker.family.settings import checked_count, checked_seed
from tracker.family.threshold import checked_persistence
from tracker.timeline import Timeline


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
        findings = _find(recording, communities, persistence, beliefs, solver, seed)
        steps = chronicle(recording, findings, perf_counter() - began)
        return Timeline.from_tables(
            step.tables(window.provisional) for step, window in zip(steps, recording.windows, strict=True)
        )


def _find(
    recording: Recording,
    communities: int | None,
    persistence: float | None,
    beliefs: bool,
    solver: str,
    seed: int,
) -> Findings | None:
    layers, began = recording.layers, perf_counter()
    if layers is None:
        return None
    drawn = sketch(layers, communities, persistence, solver, seed)
    seconds = perf_counter() - began
    labels = continuity.matched(layers, drawn.labels, communities)
    if not beliefs:
        return Findings(layers, drawn, passes.unbelieved(layers, labels, drawn.persistence), 1.0, seconds)
    if communities is None:
        labels = continuity.matched(
            layers, continuity.divided_further(layers, labels, drawn.persistence, seed)
        )
    trust = passes.trust_of(layers, labels)
    if communities is None:
        labels = continuity.merged_in_time(layers, labels, drawn.persistence, trust)
    smoothed = passes.believed(layers, labels, drawn.persistence, persistence is not None, trust)
    return Findings(layers, drawn, smoothed, trust, seconds)
