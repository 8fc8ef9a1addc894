"""One step of the partition: update the beliefs, revise which communities exist, make the two agree."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tracker.graph.csr import Csr
from tracker.lanes import LANES
from tracker.partition.beliefs import Beliefs, blank_rows, keep_all
from tracker.partition.likelihood import compact
from tracker.partition.membership import beliefs_of, believe, reconcile
from tracker.partition.revision import seat, with_count
from tracker.partition.splits import split, split_as_shown
from tracker.partition.structure import Structure
from tracker.partition.tuning import Tuning
from tracker.settings import Settings
from tracker.spectral.embedding import Embedding

# Communities are tested for splits once this much of the memory is new: the first figure if the
# embedding hints at one or the graph is too small to count the cost, and else the second.
RENEWAL, IDLE_RENEWAL = 0.15, 4.0
ALWAYS_HINTED = 10_000
# After this much renewal, the vectors of the last test are no better than a cold start.
STALE_VECTORS = 1.5
# A lone mass of nodes is a community if this share of its pairs met in one snapshot...
CLIQUE = 0.9
# ...or if this much of it comes from at most this many proven ones. More have dissolved into noise.
INHERITED, MOST_FOREBEARS = 0.75, 2


@dataclass(frozen=True)
class Partition:
    """The tracker's own view, before any refinement. Arrays have a row for each node."""

    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    beliefs: Beliefs = field(default_factory=lambda: Beliefs(blank_rows(0), np.zeros(0, np.float32)))
    cut_vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, LANES), np.float32))
    untested: float = 0.0  # how much of the memory is new since the last test for splits

    def without(self, dead: np.ndarray) -> Partition:
        """With these nodes unplaced, and no belief left in a community that had only them."""
        labels, count = np.where(dead, -1, self.labels), self.beliefs.count
        heirs = np.where(np.bincount(labels + 1, minlength=count + 1)[1:], np.arange(count), -1)
        return replace(self, labels=labels, beliefs=self.beliefs.renumbered(heirs, self.beliefs.shares))

    def among(self, linked: np.ndarray) -> Partition:
        """With the other nodes unplaced, and the communities that had only them gone."""
        kept = self.without(~linked)
        labels, count = compact(kept.labels)
        living = np.unique(kept.labels[kept.labels >= 0])
        heirs = np.full(self.beliefs.count, -1)
        heirs[living] = np.arange(count)
        shares = self.beliefs.shares[living]
        beliefs = kept.beliefs.renumbered(heirs, shares / shares.sum())
        return replace(self, labels=labels, confidence=self.confidence * linked, beliefs=beliefs)


@dataclass(frozen=True)
class News:
    """What a step knows, all over the same nodes."""

    step: int
    elapsed: float
    decay: float
    snapshot: Csr
    evidence: Csr  # the snapshot, and as much of the memory as is doubted
    memory: Csr
    embedding: Embedding
    established: np.ndarray  # each node's community in the last step, if that was a proven one, or -1
    lasting: bool  # whether edges outlive their snapshots, as in dumps of one slowly changing graph


def update(
    before: Partition, news: News, tuning: Tuning, settings: Settings
) -> tuple[Partition, Structure, Tuning]:
    """The structure's graph is the memory to keep, as a sudden split makes it forget."""
    structure, beliefs, labels = Structure.of(news.memory, before.labels), before.beliefs, before.labels
    if beliefs.count > 1:
        beliefs, tuning = believe(beliefs, news.evidence, structure.volumes, tuning, news.elapsed)
        labels = beliefs.best(labels)[0]
    labels = np.where(structure.volumes > 0, labels, -1)

    structure, vectors, untested = Structure(structure.nodes, labels), before.cut_vectors, 0.0
    if settings.communities:
        labels = keep_all(labels, np.where(labels < 0, -1, before.labels), beliefs.count)
        structure = Structure(structure.nodes, labels)
        structure = with_count(structure, settings.communities, news.embedding.vectors, settings.seed)
    else:
        structure, vectors, untested = _revise(structure, before, news, tuning, settings.seed)

    if structure.count < 2:
        beliefs, cohesion = Beliefs(blank_rows(len(labels)), np.ones(structure.count, np.float32)), 0.0
    elif beliefs.count < 2:
        beliefs, cohesion = beliefs_of(structure.nodes.graph, structure.labels)
    else:
        beliefs, cohesion = reconcile(beliefs, labels, structure), tuning.cohesion
    partition = Partition(*_decide(beliefs, structure, tuning), beliefs, vectors, untested)
    return partition, structure, replace(tuning, cohesion=cohesion)


def _revise(
    structure: Structure, before: Partition, news: News, tuning: Tuning, seed: int
) -> tuple[Structure, np.ndarray, float]:
    first, vectors = not before.beliefs.count, before.cut_vectors
    structure = seat(structure, before.labels < 0, seed).merged()
    untested = before.untested + max(
        float(news.snapshot.weights.sum() / structure.volumes.sum()), 1 - news.decay
    )
    hinted = news.memory.edges < ALWAYS_HINTED or news.embedding.shows_more_than(structure.labels)
    if first or untested >= (RENEWAL if hinted else IDLE_RENEWAL):
        warm, turn = not first and untested < STALE_VECTORS, None if first else news.step
        structure, vectors = split(
            structure, vectors, seed, warm, turn, news.snapshot if tuning.calm else None
        )
        untested = 0.0
    if news.lasting and not first:
        structure = split_as_shown(structure, news.snapshot)
    if structure.undivided and not _is_lone_community(structure, news):
        structure = structure.relabelled(np.full_like(structure.labels, -1))
    return structure, vectors, untested


def _is_lone_community(structure: Structure, news: News) -> bool:
    degrees = news.snapshot.degrees()[structure.labels == structure.shares.argmax()]
    active = np.count_nonzero(degrees)
    clique = active > 1 and degrees.sum() >= CLIQUE * active * (active - 1)
    forebears = news.established[structure.labels == structure.shares.argmax()]
    largest = np.sort(np.bincount(forebears + 1, minlength=1)[1:])[-MOST_FOREBEARS:]
    return bool(clique or largest.sum() > INHERITED * len(forebears))


def _decide(beliefs: Beliefs, structure: Structure, tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
    """Each node's label and its probability."""
    labels, confidence = beliefs.verdict(structure.labels)
    if not tuning.unruly or structure.count < 2:
        return labels, confidence
    # Beliefs take edges to be independent. Where they are not, the memory has the last word.
    believed = structure.relabelled(labels)
    labels = keep_all(
        believed.model.moved(believed.nodes, labels, believed.communities), labels, structure.count
    )
    return labels, beliefs.chance_of(labels)
