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
from tracker.partition.beliefs import Beliefs, blank_rows, keep_all
from tracker.partition.membership import beliefs_of, believe, reconcile
from tracker.partition.structure import Structure, seat, split, with_count
from tracker.partition.tuning import USUAL_CARRY, inward_counts
from tracker.spectral.embedding import embed
from tracker.state import Partition, State

# A lone mass of nodes is a community only if this share of its pairs met in one snapshot.
CLIQUE = 0.9
# Communities are tested for splits once this much of the memory is new: the first figure if the
# embedding hints at one or the graph is too small to count the cost, and else the second.
RENEWAL, IDLE_RENEWAL = 0.1, 4.0
ALWAYS_HINTED = 10_000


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


def _advance(state: State, arrival: Arrival) -> Result:
    before = state
    pairs, count = arrival.pairs, state.settings.communities
    persisting = pairs.among(state.last_pairs)
    elapsed = state.tuning.elapsed(len(pairs.low))
    state = _listen(state, pairs, persisting, elapsed)
    decay = state.clock.fixed_decay(arrival.time, state.settings)
    decay = state.tuning.decay**elapsed if decay is None else decay

    # An edge that merely lasts is topped up, not counted again, unless snapshots are too unruly for
    # a repeat to be the same edge.
    strengths = damped(pairs.weights, state.tuning.saturation)
    strengths[persisting] *= max(1 - state.tuning.trust * decay, FORGOTTEN)
    snapshot = pairs.to_csr(len(state.nodes), strengths)
    state, node_decays = _mourn(state, snapshot, decay, elapsed, state.clock.seconds_to(arrival.time))
    doubt = 1 - state.tuning.trust
    evidence = (
        remember(state.memory, snapshot, doubt * decay, np.float32(doubt) * node_decays)
        if doubt
        else snapshot
    )
    memory = remember(state.memory, snapshot, decay, node_decays)
    state = replace(state, memory=memory, last_pairs=pairs, clock=state.clock.ticked(arrival.time, decay))

    embedding, figures = embed(memory, state.embedding, state.settings.seed, count, state.settings.device)
    state, structure = _partition(replace(state, embedding=embedding), snapshot, evidence, elapsed)
    state = replace(state, tuning=state.tuning.with_activity(snapshot.degrees(), elapsed))
    result = _follow(state, structure.density, snapshot, arrival.features)
    return Result(
        _reflect(before, result.state, arrival, elapsed),
        result.events,
        figures | result.figures,
        decay,
        state.lineage,
    )


def restate(state: State, features: Any = None) -> Result:
    """With no new edges to go on: let go of the nodes that have faded, and take in any features."""
    partition, count = state.partition, state.partition.beliefs.count
    labels = keep_all(np.where(state.memory.degrees() > 0, partition.labels, -1), partition.labels, count)
    partition = replace(partition, labels=labels, confidence=partition.confidence * (labels >= 0))
    return _follow(replace(state, partition=partition), np.zeros(count), Csr.empty(len(labels)), features)


def _listen(state: State, pairs: Pairs, persisting: np.ndarray, elapsed: float) -> State:
    """Tune on how the last step's communities fare on edges that they have not seen."""
    labels, shares = state.partition.labels, state.partition.beliefs.shares
    if len(shares) < 2:
        return state
    inward = inward_counts(pairs, ~persisting, labels, state.partition.confidence)
    tuning = state.tuning.with_trust(inward, state.usual_inward, labels)
    tuning = tuning.with_saturation(pairs, labels, float((shares**2).sum()))
    return replace(
        state, tuning=tuning, usual_inward=np.float32(USUAL_CARRY**elapsed) * state.usual_inward + inward
    )


def _reflect(before: State, state: State, arrival: Arrival, elapsed: float) -> State:
    """Tune on how the step turned out."""
    tuning, usual = state.tuning, state.usual_inward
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
    decays = np.where(roster.dead(state.tuning.trust), 0, np.where(roster.silence > 0, 1, decay))
    node_decays = np.append(decays, decay).astype(np.float32)[lineage.labels]
    if not (lost := node_decays == 0).any():
        return state, node_decays
    partition = state.partition
    labels = np.where(lost, -1, partition.labels)
    heirs = np.where(
        np.bincount(labels + 1, minlength=partition.beliefs.count + 1)[1:],
        np.arange(partition.beliefs.count),
        -1,
    )
    beliefs = partition.beliefs.renumbered(heirs, partition.beliefs.shares)
    return replace(state, partition=replace(partition, labels=labels, beliefs=beliefs)), node_decays


def _partition(state: State, snapshot: Csr, evidence: Csr, elapsed: float) -> tuple[State, Structure]:
    """Update the beliefs, revise which communities exist, and make the two agree."""
    before, tuning, settings = state.partition, state.tuning, state.settings
    structure = Structure.of(state.memory, before.labels)
    beliefs, labels, linked = before.beliefs, before.labels, structure.volumes > 0
    if beliefs.count > 1:
        beliefs, tuning = believe(beliefs, evidence, structure.volumes, tuning, elapsed)
        labels = beliefs.best(labels)[0]
    labels = np.where(linked, labels, -1)
    structure, vectors = Structure(structure.nodes, labels), before.cut_vectors
    untested = 0.0
    if settings.communities:
        structure = with_count(structure, settings.communities, state.embedding.vectors, settings.seed)
    else:
        structure = seat(structure, before.labels < 0, settings.seed)
        untested = before.untested + snapshot.weights.sum() / structure.volumes.sum()
        hinted = state.memory.edges < ALWAYS_HINTED or state.embedding.shows_more_than(structure.labels)
        if not beliefs.count or untested >= (RENEWAL if hinted else IDLE_RENEWAL):
            warm = beliefs.count > 0 and untested < 1.5
            structure, vectors = split(
                structure,
                vectors,
                settings.seed,
                warm,
                state.steps if beliefs.count else None,
                snapshot if tuning.trust == 1 and state.steps > 1 else None,
            )
            untested = 0.0
        structure = structure.merged()
        if structure.undivided and not _is_lone_community(state, structure, snapshot):
            structure = structure.relabelled(np.full(len(labels), -1, np.int32))

    if structure.count < 2:
        beliefs = Beliefs(blank_rows(len(labels)), np.ones(structure.count, np.float32))
        tuning = replace(tuning, cohesion=0.0)
    elif beliefs.count < 2:
        beliefs, cohesion = beliefs_of(structure.nodes.graph, structure.labels)
        tuning = replace(tuning, cohesion=cohesion)
    else:
        beliefs = reconcile(beliefs, labels, structure, structure.nodes.graph)
    labels, confidence = beliefs.verdict(structure.labels)
    if tuning.unruly and structure.count > 1:
        # Beliefs take edges to be independent. Where they are not, the memory has the last word.
        believed = structure.relabelled(labels)
        labels = keep_all(
            believed.model.moved(believed.nodes, labels, believed.communities), labels, structure.count
        )
        confidence = beliefs.chance_of(labels)
    return replace(
        state,
        memory=structure.nodes.graph,
        partition=Partition(labels, confidence, beliefs, vectors, float(untested)),
        tuning=tuning,
    ), structure


def _is_lone_community(state: State, structure: Structure, snapshot: Csr) -> bool:
    """One mass looks like a random graph, unless it is a clique or what is left of one or two communities."""
    degrees = snapshot.degrees()[structure.labels == structure.shares.argmax()]
    active = np.count_nonzero(degrees)
    clique = active > 1 and degrees.sum() >= CLIQUE * active * (active - 1)
    roster = state.lineage.roster
    known = np.count_nonzero(roster.announced & roster.mature & ~roster.dead(state.tuning.trust))
    return bool(clique or 1 <= known <= 2)


def _follow(state: State, density: np.ndarray, snapshot: Csr, features: Any) -> Result:
    """Give the communities their ids, refine if asked, and tell what happened."""
    labels, confidence = state.partition.labels, state.partition.confidence
    naming = state.lineage.name(state.nodes, labels)
    figures: dict[str, Any] = {}
    if state.settings.refine:
        state, labels, confidence, figures = _refined(state, naming.ids, snapshot, features)
    shares = state.partition.beliefs.shares
    lineage, events = state.lineage.advance(state.nodes, labels, naming, confidence, density, shares)
    return Result(replace(state, lineage=lineage, confidence=confidence), events, figures)


def _refined(
    state: State, ids: np.ndarray, snapshot: Csr, features: Any
) -> tuple[State, np.ndarray, np.ndarray, dict[str, Any]]:
    """Labels and confidence after MinCutPool. They are reported, but the next step's beliefs never see them."""
    from tracker.refine.stage import refine_step

    labels, confidence = state.partition.labels, state.partition.confidence
    slots, chances = state.partition.beliefs.listed()
    outcome = refine_step(
        nodes=state.nodes,
        memory=state.memory.to_scipy(),
        snapshot=snapshot.to_scipy(),
        embedding=state.embedding.coordinates(),
        slots=np.append(ids, -1).astype(np.int32)[slots],
        probabilities=chances,
        features=features,
        state=state.refinement,
        seed=state.settings.seed,
        step=state.steps,
        device=state.settings.device,
    )
    if outcome.kept:
        order, best = np.argsort(ids), outcome.slots[:, 0]
        placed = keep_all(
            np.where(best >= 0, order[np.searchsorted(ids[order], best)], labels), labels, len(ids)
        )
        confidence = np.where((best >= 0) & (ids[placed] == best), outcome.probabilities[:, 0], confidence)
        labels = placed.astype(np.int32)
    verdict = {"refined": outcome.kept, "refinement": outcome.reason}
    return replace(state, refinement=outcome.state), labels, confidence, verdict
