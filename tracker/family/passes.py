"""The tracker's beliefs, run forwards and backwards over a history."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tracker.family.layers import Layers
from tracker.lineage.alignment import main_flows, overlaps
from tracker.partition.beliefs import Beliefs, Evidence, blank_rows
from tracker.partition.membership import START_CERTAINTY
from tracker.partition.propagation import KEPT
from tracker.partition.structure import Structure
from tracker.partition.tuning import Tuning, fit_cohesion

MAX_ROUND_TRIPS = 5
# The passes stop once a round trip changes the label of fewer than this share of the rows.
SETTLED = 0.005
# A step's cohesion is drawn towards the history's as if that rested on this many edge ends.
USUAL_ENDS = 200
# Steps on each side that make a community's usual level: about the ten that the tracker remembers.
SWING_REACH = 6
# Trust divides the cost of an event and the rate of moves, so it must not reach zero.
LEAST_TRUST = 0.03
# An edge seen n times within a label's lifetime counts n^(1 - REPEAT) times.
REPEAT = 0.7
# Edges count for trust to this power. Any fainter, and small communities dissolve.
TEMPERING = 0.25
# A node keeps its last label while that is this likely beside the best one, or ties would read as moves.
NEAR_TIE = 0.8
# Beliefs lag behind the cohesion, so a full step to each fit overshoots and swings.
FIT_RATE = 0.5


@dataclass(frozen=True)
class Smoothed:
    """For each row of the layers its label and confidence, and for each step the cohesion fitted."""

    labels: np.ndarray
    confidence: np.ndarray
    cohesions: np.ndarray
    persistence: float


def trust_of(layers: Layers, labels: np.ndarray) -> float:
    """The tracker's measure of how far snapshots are fair samples of the communities, over all steps.

    Each step is set against those on both sides of it, so labels that are blurred in time raise no alarm.
    """
    graph, count = layers.graph, int(labels.max()) + 1
    new = (layers.repeats.gaps != 1).astype(np.float32)
    inward = new * (np.repeat(labels, graph.degrees()) == labels[graph.neighbours])
    by_row = [graph._replace(weights=weights).strengths() for weights in (inward, new)]

    tallies = np.zeros((layers.steps, count, 2), np.float32)
    for step, column in np.ndindex(layers.steps, 2):
        rows = layers.rows(step)
        tallies[step, :, column] = np.bincount(labels[rows] + 1, by_row[column][rows], count + 1)[1:]
    tuning, trusts = Tuning(), []
    for step in range(1, layers.steps - 1):
        reach = min(SWING_REACH, step, layers.steps - 1 - step)
        around = tallies[step - reach : step + reach + 1].sum(axis=0) - tallies[step]
        tuning = tuning.with_trust(tallies[step], around, np.arange(count))
        trusts.append(tuning.trust)
    return max(float(np.median(trusts[len(trusts) // 2 :] or 1)), LEAST_TRUST)


def unbelieved(layers: Layers, labels: np.ndarray, persistence: float) -> Smoothed:
    """The labels as they are, with the probability that each one's own edges and neighbours give it."""
    passes = _Passes(layers, labels, persistence, 1.0)
    for forwards in (True, False):
        passes.run(forwards, fit=False)
    confidence = np.zeros(len(labels), np.float32)
    for step in passes.steps:
        confidence[layers.rows(step)] = passes.beliefs(step).chance_of(labels[layers.rows(step)])
    return Smoothed(labels, confidence, passes.cohesions, persistence)


def believed(
    layers: Layers,
    labels: np.ndarray,
    persistence: float,
    trust: float,
    keep_persistence: bool,
    keep_count: bool,
    trips: int,
) -> Smoothed:
    """Improve lasting `labels`. Unless told otherwise, refit the persistence and let groups dissolve."""
    passes = _Passes(layers, labels, persistence, trust)
    for trip in range(trips):
        surprises = passes.run(forwards=True, fit=trip % 2 == 0)
        if not keep_persistence and trip and len(surprises):
            fitted = Tuning().with_persistence(surprises, passes.persistence, 1.0).persistence
            passes.persistence = 1 - (1 - fitted) * trust
        passes.run(forwards=False, fit=False)
        before, (labels, confidence) = labels, passes.verdict(keep_count)
        if np.mean(labels != before) < SETTLED:
            break
    return Smoothed(labels, confidence, passes.cohesions, passes.persistence)


class _Passes:
    """Each row's belief, and the message that it sends to its node's next row and to its last one."""

    def __init__(self, layers: Layers, labels: np.ndarray, persistence: float, trust: float) -> None:
        self.layers, self.labels, self.persistence = layers, labels, min(max(persistence, 0.01), 0.995)
        self.count = int(labels.max()) + 1
        # An edge that lasts is less news than as many new ones.
        appearances = layers.repeats.pooled(np.ones_like(layers.graph.weights), self.persistence)
        self.graphs = layers.snapshots(
            layers.graph.weights * appearances**-REPEAT * np.float32(trust**TEMPERING)
        )
        self.steps = [step for step in range(layers.steps) if labels[layers.rows(step)].min() >= 0]
        self.volumes = np.concatenate([graph.strengths() for graph in self.graphs])
        self.marginals = Beliefs.from_labels(labels, np.empty(0), START_CERTAINTY).rows
        self.messages = {forwards: blank_rows(len(labels) + 1) for forwards in (True, False)}
        previous, gaps = layers.visits
        following = np.full_like(previous, -1)
        following[previous[previous >= 0]] = np.flatnonzero(previous >= 0)
        self.sources = {True: (previous, gaps), False: (following, gaps[following])}
        self.heirs = {forwards: self._crossings(forwards) for forwards in (True, False)}
        self.cohesions = np.zeros(layers.steps)
        for step in self.steps:
            self.cohesions[step] = Structure.of(
                self.graphs[step], labels[layers.rows(step)]
            ).communities.cohesion()
        self._steady_cohesions()

    def run(self, forwards: bool, fit: bool) -> np.ndarray:
        """One sweep of each step's edges. Gives the surprises of the nodes under the messages received."""
        surprises = [np.empty(0)]
        for step in self.steps if forwards else reversed(self.steps):
            rows, shares = self.layers.rows(step), self._shares(step)
            received = self._received(step, forwards, shares)
            evidence = Evidence(self.graphs[step], self.volumes[rows], self.cohesions[step], received)
            heard = evidence.heard(Beliefs(self.marginals[rows], shares))
            belief = heard.times(self._received(step, not forwards, shares))
            self.messages[forwards][rows], self.marginals[rows] = heard.rows, belief.rows
            if forwards:
                surprises.append(evidence.surprises(heard)[:: -(-self.layers.steps // 8)])
            if fit:
                fitted = fit_cohesion(*evidence.edge_odds(belief), self.cohesions[step])
                self.cohesions[step] += FIT_RATE * (fitted - self.cohesions[step])
        if fit:
            self._steady_cohesions()
        return np.concatenate(surprises)

    def beliefs(self, step: int) -> Beliefs:
        return Beliefs(self.marginals[self.layers.rows(step)], self._shares(step))

    def verdict(self, keep_count: bool) -> tuple[np.ndarray, np.ndarray]:
        labels, confidence = self.labels.copy(), np.zeros(len(self.labels), np.float32)
        for step in self.steps:
            rows = self.layers.rows(step)
            beliefs, before = self.beliefs(step), self.labels[rows]
            labels[rows], confidence[rows] = beliefs.best(before)
            earlier = self.layers.visits.previous[rows]
            held = np.where(earlier >= 0, labels[earlier], -1)
            chances = beliefs.chance_of(held)
            stay = chances > NEAR_TIE * confidence[rows]
            labels[rows][stay], confidence[rows][stay] = held[stay], chances[stay]
            while keep_count and (lost := ~np.isin(before, labels[rows])).any():
                labels[rows][lost] = before[lost]
                confidence[rows] = beliefs.chance_of(labels[rows])
        self.labels = labels
        return labels, confidence

    def _shares(self, step: int) -> np.ndarray:
        """No share is zero, as a belief in an absent community may pass through."""
        rows = self.layers.rows(step)
        volumes = np.bincount(self.labels[rows], self.volumes[rows], self.count)
        volumes += 0.1 * self.volumes[rows].min()
        return (volumes / volumes.sum()).astype(np.float32)

    def _received(self, step: int, forwards: bool, shares: np.ndarray) -> Beliefs:
        """The prior that each row gets from its node's last row, or from its next."""
        sources, gaps = (column[self.layers.rows(step)] for column in self.sources[forwards])
        rows = self.messages[forwards].take(sources, axis=0)  # row -1 is blank
        rows[:, KEPT:] *= (self.persistence ** np.arange(gaps.max() + 1, dtype=np.float32))[gaps, None]
        heirs = self.heirs[forwards].get(step)
        return Beliefs(rows, shares) if heirs is None else Beliefs(rows, shares).renumbered(heirs, shares)

    def _crossings(self, forwards: bool) -> dict[int, np.ndarray]:
        """For each step where labels are not simply kept, what belief in each one becomes on arriving.

        A community that has ended hands its belief to where most members went. One that has just given
        rise to another says nothing, as its members may be on either side.
        """
        steps = self.steps if forwards else self.steps[::-1]
        sources, labels = self.sources[forwards][0], np.append(self.labels, -1)
        present = [np.unique(labels[self.layers.rows(step)]) for step in steps]
        last = np.full(self.count, -1)
        for turn, found in enumerate(present):
            last[found] = turn
        crossings, begun, heirs = {}, np.zeros(self.count, bool), np.arange(self.count)
        for turn, step in enumerate(steps):
            rows = self.layers.rows(step)
            born, ended = present[turn][~begun[present[turn]]], last == turn - 1
            begun[born] = True
            now = heirs
            if turn and (len(born) or ended.any()):
                old, new, shared = overlaps(labels[sources[rows]], labels[rows])
                moves = np.where(ended, main_flows(old, new, shared, self.count)[0], np.arange(self.count))
                heirs = np.append(moves, -1)[heirs]
                parents, brought = main_flows(new, old, shared, self.count)
                sizes = np.bincount(labels[rows], minlength=self.count)
                now = np.where(np.isin(heirs, parents[born[2 * brought[born] > sizes[born]]]), -1, heirs)
            if (now != np.arange(self.count)).any():
                crossings[step] = now
        return crossings

    def _steady_cohesions(self) -> None:
        ends = self.layers.by_step(self.layers.graph.degrees()) * (self.cohesions > 0)
        if ends.any():
            usual = np.average(self.cohesions, weights=ends)
            self.cohesions[:] = (
                (ends > 0) * (ends * self.cohesions + USUAL_ENDS * usual) / (ends + USUAL_ENDS)
            )
