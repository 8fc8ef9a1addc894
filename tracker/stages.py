"""One snapshot's way through the tracker. Each stage takes a State and gives a new one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tracker.arrival import Arrival
from tracker.graph.csr import Csr
from tracker.graph.memory import EVERYWHERE, FORGOTTEN, remember
from tracker.graph.snapshot import Pairs
from tracker.graph.weights import damped
from tracker.lineage.events import Event, Lineage
from tracker.partition.tuning import USUAL_CARRY, inward_counts
from tracker.partition.update import News, update
from tracker.spectral.embedding import embed
from tracker.state import State

# Edges last if this share of them were there before. Conversations in short windows reach 0.8.
LASTING = 0.95
# A window with this many times the usual edges is larger than usual.
LARGER = 1.2
# What weights mean changes slowly, so after the first steps it is checked only this often.
WEIGHING_PERIOD = 4


@dataclass(frozen=True)
class Result:
    state: State
    events: list[Event] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    decay: float = 1.0
    listened: Lineage = field(default_factory=Lineage)  # the old lineage, with this step's silences counted


def advance(state: State, arrival: Arrival) -> Result:
    """Take in a snapshot that has edges. Where presence alone shows no groups, the weights may."""
    result = _advance(state, arrival)
    weights, tuning = arrival.pairs.weights, result.state.tuning
    if result.state.partition.beliefs.count > 1 or tuning.saturation == 0 or weights.min() == weights.max():
        return result
    return _advance(replace(state, tuning=replace(state.tuning, saturation=0.0)), arrival)


def _advance(before: State, arrival: Arrival) -> Result:
    pairs, settings = arrival.pairs, before.settings
    persisting, elapsed = pairs.among(before.last_pairs), before.tuning.elapsed(len(pairs.low))
    state, heed = _listen(before, pairs, persisting, elapsed)
    decay = state.clock.fixed_decay(arrival.time, settings)
    decay = state.tuning.decay**elapsed if decay is None else decay
    snapshot = _snapshot(state, pairs, persisting, decay, heed)
    state, node_decays = _mourn(state, snapshot, decay, elapsed, state.clock.seconds_to(arrival.time))

    memory, evidence = remember(state.memory, snapshot, decay, node_decays), snapshot
    if doubt := 1 - state.tuning.trust:
        evidence = remember(state.memory, snapshot, doubt * decay, np.float32(doubt) * node_decays)
    embedding, figures = embed(memory, state.embedding, settings.seed, settings.communities, settings.device)
    lasting = state.tuning.trust == 1 and (before.repeated or bool(persisting.mean() > LASTING))
    news = News(
        state.steps,
        elapsed,
        decay,
        snapshot,
        evidence,
        memory,
        embedding,
        state.lineage.established(),
        lasting,
    )
    partition, structure, tuning = update(state.partition, news, state.tuning, settings)
    state = replace(
        state,
        clock=state.clock.ticked(arrival.time, decay),
        last_pairs=pairs,
        memory=structure.nodes.graph,
        embedding=embedding,
        partition=partition,
        tuning=tuning.with_activity(snapshot.degrees(), elapsed),
    )
    told = _follow(
        state,
        structure.density,
        snapshot,
        arrival.features,
        len(pairs.low) < LARGER * before.tuning.usual_edges,
    )
    after = _reflect(before, told, arrival, elapsed)
    return Result(after, told.events, figures | told.figures, decay, state.lineage)


def restate(state: State, features: Any = None) -> Result:
    """With no new edges to go on: let go of the nodes that have faded, and take in any features."""
    state = replace(state, partition=state.partition.among(state.memory.degrees() > 0))
    return _follow(state, np.zeros(state.partition.beliefs.count), Csr.empty(len(state.nodes)), features)


def _snapshot(state: State, pairs: Pairs, persisting: np.ndarray, decay: float, heed: float) -> Csr:
    """An edge that merely lasts is topped up, not counted again. At low trust it is a new meeting."""
    strengths = damped(pairs.weights, state.tuning.saturation)
    strengths[persisting] *= max(1 - state.tuning.trust * decay, FORGOTTEN)
    return pairs.to_csr(len(state.nodes), strengths if heed == 1 else strengths * heed)


def _listen(state: State, pairs: Pairs, persisting: np.ndarray, elapsed: float) -> tuple[State, float]:
    """Tune on how the last step's communities fare on edges that they have not seen, and weigh the window."""
    labels, shares = state.partition.labels, state.partition.beliefs.shares
    if len(shares) < 2:
        return state, 1.0
    chance = float((shares**2).sum())
    inward = inward_counts(pairs, ~persisting, labels, state.partition.confidence)
    tuning = state.tuning.with_trust(inward, state.usual_inward, labels)
    if state.steps < WEIGHING_PERIOD or state.steps % WEIGHING_PERIOD == 0:
        tuning = tuning.with_saturation(pairs, labels, chance)
    usual = np.float32(USUAL_CARRY**elapsed) * state.usual_inward + inward
    return replace(state, tuning=tuning, usual_inward=usual), tuning.heed(len(pairs.low), inward, chance)


def _reflect(before: State, told: Result, arrival: Arrival, elapsed: float) -> State:
    """Tune on how the step turned out."""
    state, tuning, usual = told.state, told.state.tuning, told.state.usual_inward
    if told.events and before.tuning.calm:  # what was usual for these communities no longer is
        involved = [id_ for event in told.events for id_ in (event.community, *event.others)]
        was, now = (np.isin(one.lineage.node_ids(), involved) for one in (before, state))
        usual = usual * ~(was | now)[:, None]
    if tuning.unruly:
        old, new = (one.lineage.node_ids()[arrival.active] for one in (before, state))
        tuning = tuning.with_turnover(old, new, before.tuning.persistence, elapsed)
    elif tuning.changed_pace(before.tuning) and before.tuning.trust == 1:
        # Nodes that move explain the swing, so it is not held against the snapshots.
        tuning, usual = replace(tuning, trust=1.0, swings=before.tuning.swings), np.zeros_like(usual)
    return replace(state, tuning=tuning, usual_inward=usual)


def _mourn(
    state: State, snapshot: Csr, decay: float, elapsed: float, seconds: float
) -> tuple[State, np.ndarray]:
    """Each node's decay: a silent community's memory waits for it, and a dead one's is dropped."""
    lineage, degrees = state.lineage, snapshot.degrees()
    ends = np.bincount(lineage.labels + 1, degrees, len(lineage.roster.ids) + 1)
    roster = lineage.roster.heard(ends[1:], ends.sum(), elapsed, seconds)
    state = replace(state, lineage=replace(lineage, roster=roster))
    if not roster.silence.any():
        return state, EVERYWHERE
    waiting = decay if state.settings.half_life else 1
    decays = np.where(roster.dead(state.tuning.trust), 0, np.where(roster.silence > 0, waiting, decay))
    node_decays = np.append(decays, decay).astype(np.float32)[lineage.labels]
    if not (lost := node_decays == 0).any():
        return state, node_decays
    return replace(state, partition=state.partition.without(lost)), node_decays


def _follow(state: State, density: np.ndarray, snapshot: Csr, features: Any, filling: bool = True) -> Result:
    """Give the communities their ids, refine if asked, and tell what happened."""
    labels, confidence = state.partition.labels, state.partition.confidence
    naming = state.lineage.name(state.nodes, labels)
    figures: dict[str, Any] = {}
    if state.settings.refine:
        from tracker.refine.tracked import refined

        state, labels, confidence, figures = refined(state, naming.ids, snapshot, features)
    shares = state.partition.beliefs.shares
    lineage, events = state.lineage.advance(state.nodes, labels, naming, confidence, density, shares, filling)
    return Result(replace(state, lineage=lineage, confidence=confidence), events, figures)
