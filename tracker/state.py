"""Everything that a tracker carries from one step to the next. No array in it is ever changed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tracker.clock import Clock
from tracker.graph.csr import Csr, renumbered
from tracker.graph.index import NO_NODES
from tracker.graph.snapshot import Pairs
from tracker.lineage.events import Lineage
from tracker.partition.beliefs import Beliefs, blank_rows
from tracker.partition.likelihood import by_label
from tracker.partition.tuning import Tuning
from tracker.partition.update import Partition
from tracker.settings import Settings
from tracker.spectral.embedding import Embedding

# The vectors of more nodes than this outgrow the processor's cache. Their rows are then kept in
# community order, renewed once this share of them differ from the row before.
CACHED_NODES, SCATTERED = 250_000, 0.5


@dataclass(frozen=True)
class State:
    settings: Settings
    steps: int = 0
    clock: Clock = field(default_factory=Clock)
    nodes: pl.Series = field(default_factory=lambda: NO_NODES)
    memory: Csr = field(default_factory=Csr.empty)
    last_pairs: Pairs = field(default_factory=Pairs.empty)
    other_past: float = 0.0  # the weight left to snapshots that differ from the last one
    repeated: bool = False  # whether the last snapshot was the same as the one before
    tuning: Tuning = field(default_factory=Tuning)
    usual_inward: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    embedding: Embedding = field(default_factory=Embedding)
    partition: Partition = field(default_factory=Partition)
    lineage: Lineage = field(default_factory=Lineage)
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # as reported
    refinement: dict[str, np.ndarray] = field(default_factory=dict)

    def extended(self, nodes: pl.Series) -> State:
        """With blank rows for the nodes that were appended to the index."""
        added = len(nodes) - len(self.nodes)
        if not added:
            return self if nodes.dtype == self.nodes.dtype else replace(self, nodes=nodes)

        def pad(rows: np.ndarray, blank: object) -> np.ndarray:
            return np.concatenate([rows, np.full((added, *rows.shape[1:]), blank, rows.dtype)])

        return self._with_rows(pad, nodes=nodes, memory=self.memory.padded(len(nodes)))

    def keeping(self, kept: np.ndarray) -> State:
        """Without the other nodes, which have no remembered edge. A large graph may be reordered too."""
        rows, labels = np.flatnonzero(kept), self.partition.labels
        scattered = len(rows) > CACHED_NODES and np.count_nonzero(np.diff(labels)) > SCATTERED * len(rows)
        if len(rows) == len(kept) and not scattered:
            return self
        if scattered:
            rows = rows[by_label(labels[rows], self.partition.beliefs.count)]
        numbers = np.zeros(len(kept), np.uint32)
        numbers[rows] = np.arange(len(rows), dtype=np.uint32)
        low, high, weights = self.last_pairs
        pairs = Pairs(renumbered(low, numbers), renumbered(high, numbers), weights)
        if scattered:
            memory, pairs = self.memory.within(rows), pairs.reordered(len(rows))
        else:
            offsets, neighbours, strengths = self.memory
            memory = Csr(np.append(offsets[rows], offsets[-1]), renumbered(neighbours, numbers), strengths)
        nodes = self.nodes.gather(rows)
        return self._with_rows(
            lambda array, _: array.take(rows, axis=0), nodes=nodes, memory=memory, last_pairs=pairs
        )

    def _with_rows(self, change: Callable[[np.ndarray, object], np.ndarray], **others: Any) -> State:
        """Apply `change(array, its blank row)` to every array that has a row for each node."""
        partition, lineage = self.partition, self.lineage
        return replace(
            self,
            usual_inward=change(self.usual_inward, 0),
            confidence=change(self.confidence, 0),
            embedding=replace(self.embedding, vectors=change(self.embedding.vectors, 0)),
            partition=Partition(
                change(partition.labels, -1),
                change(partition.confidence, 0),
                Beliefs(change(partition.beliefs.rows, blank_rows(1)), partition.beliefs.shares),
                change(partition.cut_vectors, 0),
                partition.untested,
            ),
            lineage=replace(lineage, labels=change(lineage.labels, -1), tenure=change(lineage.tenure, 0)),
            **others,
        )
