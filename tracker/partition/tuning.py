"""What a stream teaches about itself: every value here is learnt from its snapshots, with no labels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tracker.graph.memory import FORGOTTEN
from tracker.graph.snapshot import Pairs
from tracker.graph.weights import damped, sample_step

PERSISTENCES = np.array(
    [
        0.1,
        0.2,
        0.3,
        0.4,
        0.5,
        0.55,
        0.6,
        0.65,
        0.7,
        0.75,
        0.8,
        0.85,
        0.88,
        0.91,
        0.93,
        0.95,
        0.97,
        0.98,
        0.99,
        0.995,
    ]
)
SATURATIONS = (1.0, 0.5, 0.0)
# Evidence about a setting is carried to the next step at this rate, so settings follow the stream.
CARRY = 0.8
# As if two moves had been seen already: a small graph that shows none is not taken to be frozen.
PERSISTENCE_PRIOR = 2 * np.log(1 - PERSISTENCES)
# A step that favours another persistence by this many nats starts the estimate again.
CHANGE_OF_PACE = 20.0
# Weights are used only if they raise the squared signal-to-noise ratio by this factor.
CLEAR_GAIN = 1.3
# The memory spans enough snapshots for the squared signal to reach this; 1 is the limit of detection.
WANTED_SIGNAL = 8.0
# ...but at least this many (a decay of 1/2), and at most this many (a decay of 0.99).
SPAN_RANGE = (3.0, 200.0)
# Snapshots of this many edges need less of a margin, and each one costs: three are kept, not four.
LARGE_SNAPSHOT, LEAST_LARGE_SPAN = 1e6, 2.3
# Low trust lengthens it, but only to this many times the time that a label lasts.
LABEL_LIFETIMES = 1.5
# One step's turnover counts for no more than this, since more is a split or a merge.
MAX_TURNOVER = 0.03
# Cohesion has held if it moved by less than this.
HELD = 0.05
# With no groups in sight, a longer memory may show some.
SEARCHING_SPAN = 12.0
# Past that span, a large stream's memory spans no more than this many edges, which bounds a step's cost.
SPAN_EDGES = 5e6
# A window with half the usual edges is a full step of time; a thinner one counts for less.
FULL_WINDOW = 0.5
# A window with this many times the usual edges is a crowd.
CROWD = 2.0
# The usual level of anything is a mean over about ten steps.
USUAL_CARRY = 0.9
# A community's inward share may wander this much, on top of sampling noise, in a steady stream.
WANDER = 0.03
# Swings up to this many times the expected variance leave trust whole.
STEADY_SWING = 1.2
# In a calm stream at most a quarter of the swings exceed this.
CALM = 2.0
# Trust falls on the recent swings, and recovers only when all that are kept agree.
SWINGS_PER_STEP, RECENT_SWINGS, SWINGS_KEPT = 32, 24, 320
MEDIAN_CHI_SQUARED = 0.455
SURE = 0.9
MIN_ENDS = 10
# Swings are measured on this many edges, or on this many for each community.
SWING_SAMPLE, SWING_SAMPLE_EACH = 12_000, 300


@dataclass(frozen=True)
class Tuning:
    cohesion: float = 0.0  # the share of edges that stay in their community by design, not chance
    persistence: float = 0.91  # the chance that a node's label lasts a step
    saturation: float = 1.0
    trust: float = 1.0  # 1 if snapshots are fair samples of the communities, near 0 if they swing
    signal: float = 0.0  # one snapshot's squared signal-to-noise ratio
    usual_edges: float = 0.0
    persistence_fit: np.ndarray = field(default_factory=lambda: np.zeros(len(PERSISTENCES)))
    saturation_fit: np.ndarray = field(default_factory=lambda: np.zeros(len(SATURATIONS)))
    swings: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def calm(self) -> bool:
        """Whether snapshots have been seen to be fair, and not merely not seen to swing."""
        return (
            self.trust == 1
            and len(self.swings) > 1
            and 4 * int(np.count_nonzero(self.swings > CALM)) <= len(self.swings)
        )

    @property
    def unruly(self) -> bool:
        return self.trust < 0.5

    @property
    def decay(self) -> float:
        """As short a memory as shows the communities plainly, so that changes show soon."""
        # A signal counts once it has been seen on a snapshot that did not choose the communities.
        wanted = WANTED_SIGNAL / self.signal if self.signal and self.persistence_fit.any() else SEARCHING_SPAN
        least = LEAST_LARGE_SPAN if self.usual_edges > LARGE_SNAPSHOT else SPAN_RANGE[0]
        steady = min(max(wanted, least), SEARCHING_SPAN * 2)
        affordable = max(SPAN_EDGES / max(self.usual_edges, 1), SEARCHING_SPAN)
        useful = max(LABEL_LIFETIMES / (1 - self.persistence), steady)
        span = min(steady / self.trust, useful, SPAN_RANGE[1], affordable)
        return (span - 1) / (span + 1)

    def elapsed(self, edges: int) -> float:
        """How much of a step a window is. Time passes by activity, so a night ages nothing."""
        return min(edges / max(FULL_WINDOW * self.usual_edges, 1), 1.0)

    def heed(self, edges: int, inward: np.ndarray, chance: float) -> float:
        """A window's weight. A crowd that ignores the communities, as at a fair, counts as a usual one."""
        if edges < CROWD * self.usual_edges or not self.persistence_fit.any():
            return 1.0
        kept, ends = inward.sum(axis=0)
        ignores = kept < (chance + self.cohesion * (1 - chance) / 4) * ends
        return max(self.usual_edges / edges, FORGOTTEN) if ignores else 1.0

    def with_activity(self, degrees: np.ndarray, elapsed: float) -> Tuning:
        ends = float(degrees.sum())
        branching = float(np.square(degrees, dtype=np.float64).sum()) / ends - 1
        signal = self.cohesion**2 * branching
        # Thin windows count for little, yet a stream that stays thin becomes the usual one.
        rate = (1 - USUAL_CARRY) * max(elapsed, 0.1) if self.usual_edges else 1
        return replace(
            self,
            usual_edges=self.usual_edges + rate * (ends / 2 - self.usual_edges),
            signal=self.signal + elapsed * (signal - self.signal) if self.signal and signal else signal,
        )

    def with_persistence(self, surprises: np.ndarray, used: float, elapsed: float) -> Tuning:
        """`surprises` were measured under a prior of persistence `used`."""
        stayed = np.maximum(1 - (1 - used) * surprises, 0) / used
        candidates = (PERSISTENCES**elapsed)[:, None]
        fit = np.log((surprises + candidates * (stayed - surprises)).astype(np.float32)).sum(
            axis=1, dtype=np.float64
        )
        pooled = CARRY**elapsed * self.persistence_fit + fit
        if fit.max() - fit[pooled.argmax()] > CHANGE_OF_PACE:
            pooled = fit
        best = (pooled + PERSISTENCE_PRIOR).argmax()
        return replace(self, persistence=float(PERSISTENCES[best]), persistence_fit=pooled - pooled.max())

    def with_turnover(self, before: np.ndarray, after: np.ndarray, last: float, elapsed: float) -> Tuning:
        """Persistence from the active nodes' ids, for when single snapshots are too unruly to fit it on."""
        placed = (before >= 0) & (after >= 0)
        turnover = min(np.count_nonzero(before[placed] != after[placed]) / max(placed.sum(), 1), MAX_TURNOVER)
        usual = min(1 - last, MAX_TURNOVER)
        usual += (1 - USUAL_CARRY) * (turnover - elapsed * usual)
        return replace(self, persistence=float(min(1 - usual, PERSISTENCES[-1])))

    def changed_pace(self, before: Tuning) -> bool:
        """Whether persistence has moved to where the past ruled it out, while cohesion has held."""
        ruled_out = before.persistence_fit[np.abs(PERSISTENCES - self.persistence).argmin()] < -CHANGE_OF_PACE
        return bool(ruled_out) and abs(self.cohesion - before.cohesion) < HELD

    def with_saturation(self, pairs: Pairs, labels: np.ndarray, chance: float) -> Tuning:
        """Choose the weighting under which the last step's `labels` best explain the new edges."""
        low, high, weights = (column[:: sample_step(len(column), 2000)] for column in pairs)
        known = (labels[low] >= 0) & (labels[high] >= 0)
        inward, weights = (labels[low] == labels[high])[known] - chance, weights[known]
        if len(weights) < MIN_ENDS or weights.min() == weights.max():
            return self
        strengths = np.array([damped(weights, saturation) for saturation in SATURATIONS])
        ratios = np.maximum((strengths * inward).sum(axis=1), 0) ** 2 / (strengths**2).sum(axis=1)
        fit = USUAL_CARRY * self.saturation_fit + ratios
        best = fit.argmax() if fit.max() > CLEAR_GAIN * fit[0] else 0
        return replace(self, saturation=SATURATIONS[best], saturation_fit=fit)

    def with_trust(self, now: np.ndarray, usual: np.ndarray, labels: np.ndarray) -> Tuning:
        """Compare each community's inward share of edges with its usual one; see `inward_counts`.

        Lunch breaks and campaigns swing most communities at once, far beyond sampling noise. A merge
        or a split moves a few for a short while, and the median passes over it.
        """
        totals = np.array([np.bincount(labels + 1, column)[1:] for column in (*now.T, *usual.T)])
        inward, ends, usual_inward, usual_ends = totals[:, (totals[[1, 3]] >= MIN_ENDS).all(axis=0)]
        if not usual.any():
            return self
        share = (inward + usual_inward + 1) / (ends + usual_ends + 2)
        # An inward edge is counted at both ends, hence the last factor of the share's variance.
        variance = share * (1 - share) * (2 - share) * (1 / ends + 1 / usual_ends)
        # Where many nodes change sides, each taking all its edges along, the noise is larger.
        branching = self.signal / max(self.cohesion**2, 1e-9)
        variance = variance * (1 + (1 - self.persistence) ** 1.5 * branching) + WANDER**2
        ranked = np.sort((inward / ends - usual_inward / usual_ends) ** 2 / variance)
        taken = min(len(ranked), SWINGS_PER_STEP)
        spread = ranked[(2 * np.arange(taken) + 1) * len(ranked) // max(2 * taken, 1)]
        swings = np.concatenate([self.swings, spread])[-SWINGS_KEPT:]
        swing = max(_typical(swings), _typical(swings[-max(RECENT_SWINGS, 2 * taken) :]))
        return replace(self, swings=swings, trust=float(STEADY_SWING / max(swing, STEADY_SWING)) ** 2)


def _typical(swings: np.ndarray) -> float:
    """The variance that these swings show, read a standard error under the median to be cautious."""
    cautious = int((len(swings) - len(swings) ** 0.5) / 2)
    return float(np.sort(swings)[cautious]) / MEDIAN_CHI_SQUARED if len(swings) > 3 else 0.0


def inward_counts(pairs: Pairs, new: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """For each node, how many new edges between sure nodes stay in its community, and how many there are."""
    wanted = max(SWING_SAMPLE, SWING_SAMPLE_EACH * int(labels.max()))
    low, high, new = (column[:: sample_step(len(new), wanted)] for column in (*pairs[:2], new))
    sure = np.where(confidence > SURE, labels, -1)
    left, right = sure.take(low), sure.take(high)
    counted = new & (left >= 0) & (right >= 0)
    counts = np.empty((len(labels), 2), np.float32)
    for column, chosen in enumerate((counted & (left == right), counted)):
        counts[:, column] = np.bincount(np.concatenate([low[chosen], high[chosen]]), minlength=len(labels))
    return counts


def fit_cohesion(odds: np.ndarray, weights: np.ndarray, start: float) -> float:
    """Maximise sum(weights * log(1 - cohesion + cohesion * odds)), which is concave, by Newton's method."""
    excess, cohesion = odds - 1, start
    for _ in range(4):
        slopes = excess / (1 + np.float32(cohesion) * excess)
        weighted = weights * slopes
        change = float(weighted.sum()) / max(float((weighted * slopes).sum()), 1e-9)
        cohesion = min(max(cohesion + min(max(change, -0.2), 0.2), 0.05), 0.97)
    return cohesion
