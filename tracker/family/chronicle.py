"""A smoothed history told as the tracker's own Steps, with lasting ids and events."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tracker.family.history import Sketch, steady_points
from tracker.family.layers import Layers
from tracker.family.passes import Smoothed
from tracker.family.recording import Recording
from tracker.family.threshold import detectability_threshold
from tracker.graph.memory import FORGOTTEN
from tracker.lineage.alignment import main_flows, overlaps
from tracker.lineage.events import Event, Lineage
from tracker.partition.likelihood import compact
from tracker.partition.structure import Structure
from tracker.partition.tuning import Tuning
from tracker.spectral.embedding import Embedding
from tracker.step import Outcome, Step

# A silent node fades at this rate times the trust, and is listed until it is as faint as a forgotten edge.
# That is six steps in a steady stream; any longer, and nodes that left would read as growth.
FADING, SLOWEST_FADING = 0.3, 0.03


@dataclass(frozen=True)
class Findings:
    layers: Layers
    sketch: Sketch
    smoothed: Smoothed
    saturation: float
    trust: float
    solver_seconds: float


def chronicle(recording: Recording, findings: Findings | None, seconds: float) -> Iterator[Step]:
    """One Step for each window. The `seconds` of work so far are shared out evenly."""
    cast = _Cast.blank(len(recording.nodes))
    layers = iter(()) if findings is None else _follow(recording.nodes, findings, cast)
    for index, window in enumerate(recording.windows):
        before, active = cast.lineage.node_ids(), np.zeros(len(recording.nodes), bool)
        events: list[Event] = []
        figures: dict[str, Any] = {"solver_status": "idle"}
        if window.edges:
            linked, events, figures = next(layers)
            active[linked] = True
        after, present = cast.lineage.node_ids(), cast.freshness >= FORGOTTEN
        present[window.idle] = True
        placed = (before >= 0) & (after >= 0)
        figures |= {
            "nodes": int(present.sum()),
            "active": int(active.sum()),
            "edges": window.edges,
            "late_rows": 0,
            "communities": len(cast.lineage.roster.ids),
            "events": len(events),
            "turnover": np.count_nonzero(placed & (before != after)) / max(int(placed.sum()), 1),
            "refined": False,
            "seconds": seconds / len(recording.windows),
        }
        embedding = Embedding(cast.points.copy(), np.eye(cast.points.shape[1], dtype=np.float32))
        confidence = cast.confidence * (after >= 0)
        outcome = Outcome(recording.nodes, present, active, before, after, confidence, events, embedding)
        yield Step(index, window.time, figures, outcome)


@dataclass
class _Cast:
    """Every node's last state, which stands for it through the steps that it misses."""

    lineage: Lineage
    labels: np.ndarray  # in the history's numbering
    confidence: np.ndarray
    freshness: np.ndarray
    points: np.ndarray

    @classmethod
    def blank(cls, nodes: int) -> _Cast:
        nowhere = np.full(nodes, -1, np.int32)
        lineage = Lineage(nowhere.copy(), np.zeros(nodes, np.uint8))
        confidence, freshness = np.zeros((2, nodes), np.float32)
        return cls(lineage, nowhere, confidence, freshness, np.zeros((nodes, 2), np.float32))

    def fade(
        self, linked: np.ndarray, degrees: np.ndarray, rate: float, elapsed: float, trust: float
    ) -> None:
        """Silent nodes fade, but a silent community waits for its members, and a dead one lets them go."""
        lineage = self.lineage
        ends = np.bincount(lineage.labels[linked] + 1, degrees, len(lineage.roster.ids) + 1)
        roster = lineage.roster.heard(ends[1:], ends.sum(), elapsed)
        rates = np.where(roster.dead(trust), 0, np.where(roster.silence > 0, 1, rate**elapsed))
        self.freshness *= np.append(rates, rate**elapsed)[lineage.labels]
        self.lineage = replace(lineage, roster=roster)

    def follow_merges(self, linked: np.ndarray, labels: np.ndarray, ended: np.ndarray) -> None:
        """Where a community has ended but is not silent, its absent members go with the active ones."""
        silent = np.append(self.lineage.roster.silence > 0, False)[self.lineage.labels[linked]]
        before = np.where(silent, -1, self.labels[linked])
        seen = np.bincount(before + 1, minlength=len(ended) + 1)[1:]
        if (moved := ended & (seen > 0)).any():
            targets, went = main_flows(*overlaps(before, labels), len(ended))
            heirs = np.where(moved, np.where(2 * went > seen, targets, -1), np.arange(len(ended)))
            self.labels = np.append(heirs, -1).astype(np.int32)[self.labels]


def _follow(
    nodes: pl.Series, findings: Findings, cast: _Cast
) -> Iterator[tuple[np.ndarray, list[Event], dict[str, Any]]]:
    """Bring `cast` through each layer in turn. Gives its nodes, its events and its figures."""
    layers, smoothed = findings.layers, findings.smoothed
    groups = Structure.of(layers.graph, smoothed.labels).communities
    sizes = layers.sizes(smoothed.labels)
    last_steps = layers.steps - 1 - (sizes[::-1] > 0).argmax(axis=0)
    density = groups.inside / 2 / np.maximum(sizes.max(axis=0), 1)
    points = steady_points(
        layers, findings.sketch.directions, max(findings.sketch.directions.counts.max(), 2)
    )
    cast.points = np.zeros((len(nodes), points.shape[1]), np.float32)
    all_degrees, rate = layers.graph.degrees(), 1 - max(FADING * findings.trust, SLOWEST_FADING)
    pace = Tuning(usual_edges=float(np.median(layers.by_step(all_degrees))) / 2)
    for step, alpha in enumerate(layers.alphas(smoothed.cohesions).tolist()):
        rows = layers.rows(step)
        linked, own, degrees = layers.nodes[rows], smoothed.labels[rows], all_degrees[rows]
        elapsed = pace.elapsed(int(degrees.sum()) // 2)
        cast.fade(linked, degrees, rate, elapsed, findings.trust)
        cast.follow_merges(linked, own, last_steps < step)
        cast.confidence *= smoothed.persistence**elapsed
        cast.labels[linked], cast.confidence[linked] = own, smoothed.confidence[rows]
        cast.freshness[linked], cast.points[linked] = 1, points[rows]
        cast.labels[cast.freshness < FORGOTTEN] = -1

        labels, count = compact(cast.labels)
        shares = np.bincount(labels[linked] + 1, degrees, count + 1)[1:] / degrees.sum()
        living = np.flatnonzero(np.bincount(cast.labels + 1)[1:])
        naming = cast.lineage.name(nodes, labels)
        cast.lineage, events = cast.lineage.advance(
            nodes, labels, naming, cast.confidence, density[living], shares
        )
        yield linked, events, _figures(findings, alpha)


def _figures(findings: Findings, alpha: float) -> dict[str, Any]:
    smoothed, directions, steps = findings.smoothed, findings.sketch.directions, findings.layers.steps
    return {
        "signal": alpha / detectability_threshold(steps, smoothed.persistence),
        "persistence": smoothed.persistence,
        "saturation": findings.saturation,
        "trust": findings.trust,
        "solver_block": directions.vectors.shape[1],
        "solver_products": findings.sketch.products,
        "solver_residual": directions.residual,
        "solver_status": "converged" if directions.converged else "unconverged",
        "solver_seconds": findings.solver_seconds / steps,
    }
