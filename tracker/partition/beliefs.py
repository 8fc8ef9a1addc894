"""Each node's probabilities over the communities, and how a graph's edges update them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tracker.compiled import in_threads
from tracker.graph.csr import Csr
from tracker.graph.weights import sample_step
from tracker.partition import propagation
from tracker.partition.propagation import DOUBT, KEPT, ROW

MAX_SWEEPS = 12
# Sweeps stop when the mean confidence changes by less than this.
SETTLED = 0.008
# A node this sure after a sweep is left out of the later ones.
DECIDED = 0.9995
# Persistence is fitted on this many nodes and cohesion on this many edge ends, each to a percent or two.
SAMPLE_NODES, SAMPLE_ENDS = 2000, 4000
NO_ODDS = np.empty(0, np.float32)


@dataclass(frozen=True)
class Beliefs:
    """`rows` as `propagation` lays them out, and each community's share of all activity."""

    rows: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_labels(cls, labels: np.ndarray, shares: np.ndarray, certainty: float | np.ndarray) -> Beliefs:
        """A label of -1 is no belief at all."""
        rows = blank_rows(len(labels))
        rows[:, 0], rows[:, KEPT] = labels, certainty * (labels >= 0)
        return cls(rows, shares.astype(np.float32))

    @property
    def count(self) -> int:
        return len(self.shares)

    def best(self, otherwise: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each node's likeliest community and its chance. With no belief, its label in `otherwise` or -1."""
        nodes = len(self.rows)
        labels = np.full(nodes, -1, np.int32) if otherwise is None else otherwise.astype(np.int32)
        confidence = np.empty(nodes, np.float32)
        propagation.best(self.rows, self.shares, labels, confidence)
        return labels, confidence

    def verdict(self, proposed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `best`, but nodes that `proposed` leaves out stay out, and no community is left empty."""
        best, confidence = self.best(proposed)
        labels = keep_all(np.where(proposed < 0, proposed, best), proposed, self.count)
        overruled = np.flatnonzero(labels != best)
        confidence[overruled] = Beliefs(self.rows[overruled], self.shares).chance_of(labels[overruled])
        return labels, confidence

    def chance_of(self, labels: np.ndarray) -> np.ndarray:
        """The probability of each node's label, and 0 for -1."""
        excess = self.rows[:, KEPT:]
        listed = (excess * (self.rows[:, :KEPT] == labels[:, None])).sum(axis=1)
        spread = np.maximum(1 - excess.sum(axis=1), DOUBT) * self.shares[labels] if self.count else listed
        return np.minimum(listed + spread, 1) * (labels >= 0)

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's few likeliest communities, best first and -1 for none, and their probabilities."""
        slots, excess = self.rows[:, :KEPT].astype(np.int32), self.rows[:, KEPT:]
        rest = np.maximum(1 - excess.sum(axis=1, keepdims=True), 0)
        chances = excess + rest * np.append(self.shares, np.float32(0))[slots]
        order = np.argsort(-chances, axis=1, kind="stable")
        return np.take_along_axis(slots, order, 1), np.take_along_axis(chances, order, 1)

    def aged(self, persistence: float) -> Beliefs:
        """The prior for the next step, if a label lasts with this probability and is else redrawn."""
        return Beliefs(self.rows * np.repeat([1, persistence], KEPT).astype(np.float32), self.shares)

    def times(self, other: Beliefs) -> Beliefs:
        """These beliefs joined with ones that rest on other evidence, such as the future."""
        out = np.empty_like(self.rows)
        propagation.multiply(self.rows, other.rows, self.shares, out)
        return Beliefs(out, self.shares)

    def renumbered(self, heirs: np.ndarray, shares: np.ndarray) -> Beliefs:
        """Community c becomes `heirs[c]`; belief in one whose heir is -1 is spread over the others."""
        rows = self.rows.copy()
        slots = np.append(heirs, -1)[rows[:, :KEPT].astype(np.int32)]
        rows[:, :KEPT], rows[:, KEPT:] = slots, rows[:, KEPT:] * (slots >= 0)
        gaps = np.flatnonzero(((slots[:, :-1] < 0) & (slots[:, 1:] >= 0)).any(axis=1))
        order = np.argsort(slots[gaps] < 0, axis=1, kind="stable")
        rows[gaps] = np.take_along_axis(rows[gaps], np.hstack([order, order + KEPT]), 1)
        return Beliefs(rows, shares.astype(np.float32))

    def excess_shares(self, activity: np.ndarray) -> np.ndarray:
        """The share of activity that the listed excess gives each community."""
        totals = np.zeros(self.count)
        propagation.tally(self.rows, activity, totals)
        return totals / max(float(activity.sum(dtype=np.float64)), 1e-30)


def keep_all(labels: np.ndarray, proposed: np.ndarray, count: int) -> np.ndarray:
    """`labels`, with the `proposed` members restored to any of `count` communities that it empties."""
    while True:
        restored = np.append(np.bincount(labels + 1, minlength=count + 1)[1:] == 0, False)[proposed]
        if not restored.any():
            break
        labels = np.where(restored, proposed, labels)
    return labels


def blank_rows(nodes: int) -> np.ndarray:
    rows = np.zeros((nodes, ROW), np.float32)
    rows[:, :KEPT] = -1
    return rows


@dataclass(frozen=True)
class Evidence:
    """A graph to believe, and the prior that its edges add to.

    `activity` weighs nodes in the shares; `prior_power` under 1 tempers the prior.
    """

    graph: Csr
    activity: np.ndarray
    cohesion: float
    prior: Beliefs
    prior_power: float = 1.0

    def propagate(
        self, start: Beliefs | None = None, chosen: np.ndarray | None = None, sweeps: int = MAX_SWEEPS
    ) -> Beliefs:
        """The posterior of the chosen nodes. A `start` is taken to have heard these edges already."""
        beliefs = told = start or self.prior
        chosen = np.ones(self.graph.nodes, bool) if chosen is None else chosen
        linked = max(int(np.count_nonzero(chosen & (self.graph.degrees() > 0))), 1)
        before = None
        for index in range(sweeps):
            echoes = 2 if start else min(index, 2)
            told, beliefs = beliefs, self._sweep(beliefs, told, echoes, chosen, NO_ODDS)
            confidence = beliefs.rows[:, KEPT]
            if before is not None and np.abs(confidence - before).sum() < SETTLED * linked:
                break
            before, chosen = confidence, chosen & (confidence < DECIDED)
        return beliefs

    def heard(self, marginals: Beliefs) -> Beliefs:
        """The prior times what the neighbours say, when these are their settled beliefs."""
        return self._sweep(marginals, marginals, 2, np.ones(self.graph.nodes, bool), NO_ODDS)

    def edge_odds(self, posterior: Beliefs) -> tuple[np.ndarray, np.ndarray]:
        """A sample of edges: the odds that the other edges give each of being inward, and its weight."""
        offsets, weights = self.graph.offsets, self.graph.weights
        chosen = np.zeros(self.graph.nodes, bool)
        chosen[:: sample_step(len(weights), SAMPLE_ENDS)] = True
        odds = np.empty(len(weights), np.float32)
        self._sweep(posterior, posterior, 2, chosen, odds)
        lengths = self.graph.degrees()[chosen]
        entries = np.arange(lengths.sum()) + np.repeat(offsets[1:][chosen] - np.cumsum(lengths), lengths)
        return np.maximum(odds[entries], 0), weights[entries]

    def surprises(self, posterior: Beliefs) -> np.ndarray:
        """For a sample of nodes, how much better a fresh label explains their edges than their prior does."""
        rows = np.flatnonzero(self.graph.degrees())
        rows = rows[:: sample_step(len(rows), SAMPLE_NODES)].copy()
        out = np.empty(len(rows))
        propagation.surprise(rows, self.prior.rows, posterior.rows, posterior.shares, out)
        return out

    def _sweep(
        self, beliefs: Beliefs, told: Beliefs, echoes: int, chosen: np.ndarray, odds: np.ndarray
    ) -> Beliefs:
        shares = self.prior.shares
        # Belief in a community that holds more than its share counts for less, as absent edges would
        # have it. Without this, one community swallows the rest.
        held = beliefs.excess_shares(self.activity)
        balance = np.minimum(shares * held.sum() / np.maximum(held, 1e-12), 2).astype(np.float32)
        out = beliefs.rows.copy()
        in_threads(
            propagation.sweep,
            self.graph.offsets,
            *self.graph,
            shares,
            balance,
            np.float32(self.cohesion),
            self.prior.rows,
            np.float32(self.prior_power),
            beliefs.rows,
            told.rows,
            echoes,
            chosen,
            out,
            odds,
            cost=4,
        )
        return Beliefs(out, shares)
