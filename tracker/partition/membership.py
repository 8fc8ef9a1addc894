"""Who belongs where: beliefs carried from step to step, and mended where communities changed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tracker.graph.csr import Csr
from tracker.lineage.alignment import overlaps
from tracker.partition.beliefs import Beliefs, Evidence
from tracker.partition.structure import Structure
from tracker.partition.tuning import Tuning, fit_cohesion

MAX_FITS = 3
# A fit is run again if cohesion or persistence moved by more than this.
REFIT = 0.08
# Some of the prior always counts. It holds together stars and chains, which edges alone cannot name.
MIN_PRIOR_POWER = 0.3
# A community is unchanged while it and its heir share this much of each other.
UNCHANGED = 0.9
START_CERTAINTY, ANCHOR_CERTAINTY = 0.7, 0.9


def believe(
    before: Beliefs, graph: Csr, volumes: np.ndarray, tuning: Tuning, elapsed: float
) -> tuple[Beliefs, Tuning]:
    """The beliefs after a step's evidence, with cohesion and persistence fitted to it.

    At full trust `graph` is the new snapshot and the past speaks through the prior. At low trust the
    prior is tempered and `graph` holds the remembered edges too, so the past is read again.
    """
    fitted = tuning
    for _ in range(1 if tuning.unruly else MAX_FITS):
        used = fitted
        lasting = used.persistence**elapsed
        evidence = Evidence(
            graph, volumes, used.cohesion, before.aged(lasting), max(used.trust, MIN_PRIOR_POWER)
        )
        after = evidence.propagate(before if used.unruly else None)
        cohesion = fit_cohesion(*evidence.edge_odds(after), used.cohesion)
        if not tuning.unruly:
            fitted = tuning.with_persistence(evidence.surprises(after), lasting, elapsed)
        fitted = replace(fitted, cohesion=used.cohesion + elapsed * (cohesion - used.cohesion))
        if max(abs(fitted.cohesion - used.cohesion), abs(fitted.persistence - used.persistence)) < REFIT:
            break
    return after, fitted


def beliefs_of(graph: Csr, labels: np.ndarray) -> tuple[Beliefs, float]:
    """Beliefs from one graph, started at dense `labels`, and the cohesion fitted with them."""
    structure = Structure.of(graph, labels)
    beliefs, cohesion = None, structure.communities.cohesion()
    for _ in range(MAX_FITS):
        evidence = _from_scratch(structure, cohesion)
        beliefs = evidence.propagate(
            beliefs or Beliefs.from_labels(labels, structure.shares, START_CERTAINTY)
        )
        used, cohesion = cohesion, fit_cohesion(*evidence.edge_odds(beliefs), cohesion)
        if abs(used - cohesion) < REFIT / 3:
            break
    assert beliefs is not None
    return beliefs, cohesion


def reconcile(beliefs: Beliefs, labels: np.ndarray, structure: Structure) -> Beliefs:
    """Beliefs over the revised communities. Members of changed ones read the memory afresh."""
    if beliefs.count == len(structure.shares) and np.array_equal(labels, structure.labels):
        return Beliefs(beliefs.rows, structure.shares)
    old, new, shared = overlaps(labels, structure.labels)
    heirs, whole = np.full(beliefs.count + 1, -1), np.zeros(beliefs.count + 1, bool)
    heirs[old[::-1]] = new[::-1]
    larger = np.maximum(np.bincount(old, shared)[old], np.bincount(new, shared)[new])
    whole[old[shared >= UNCHANGED * larger]] = True
    changed = (structure.labels >= 0) & ~(whole[labels] & (heirs[labels] == structure.labels))
    beliefs = beliefs.renumbered(heirs[:-1], structure.shares)
    if not changed.any():
        return beliefs
    beliefs.rows[changed] = Beliefs.from_labels(
        structure.labels[changed], structure.shares, START_CERTAINTY
    ).rows
    return _from_scratch(structure, structure.communities.cohesion()).propagate(beliefs, changed)


def _from_scratch(structure: Structure, cohesion: float) -> Evidence:
    """No prior, but for each community's best-connected member: labels mean nothing without one."""
    labels, volumes = structure.labels, structure.volumes
    top = np.zeros(len(structure.shares) + 1, np.float32)
    np.maximum.at(top, labels, volumes)
    candidates = np.flatnonzero(volumes == top[labels])
    anchors = np.full(len(labels), -1)
    firsts = candidates[np.unique(labels[candidates], return_index=True)[1]]
    anchors[firsts] = labels[firsts]
    return Evidence(
        structure.nodes.graph,
        volumes,
        cohesion,
        Beliefs.from_labels(anchors, structure.shares, ANCHOR_CERTAINTY),
    )
