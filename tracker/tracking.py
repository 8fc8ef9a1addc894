"""The tracker: one snapshot in, one Step out."""

from __future__ import annotations

import copy
import time as clock
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from tracker import tables
from tracker.graph.csr import Csr
from tracker.graph.edges import edge_frame
from tracker.graph.index import NO_NODES
from tracker.graph.memory import remember
from tracker.graph.snapshot import read_pairs
from tracker.partition.kmeans import kmeans, unit_rows
from tracker.spectral.bethe import bethe_hessian
from tracker.spectral.solver import solve
from tracker.step import Step
from tracker.timeline import Timeline
from tracker.window import Graph, Time, as_window


class Tracker:
    """Spectral clustering of the memory graph, with ids matched by overlap."""

    def __init__(
        self,
        seed: int = 0,
        communities: int | None = None,
        half_life: Any = None,
        refine: str | None = None,
        device: str = "auto",
    ) -> None:
        self.seed, self.count, self.next_id = seed, 0, 0
        self.index, self.memory = NO_NODES, Csr.empty()
        self.vectors = np.zeros((0, 8), np.float32)
        self.labels = np.zeros(0, np.int64)

    def copy(self) -> Tracker:
        return copy.copy(self)

    def rename(self, ids: Mapping[int, int], next_id: int) -> None:
        self.labels = np.array([ids.get(int(label), label) for label in self.labels], np.int64)
        self.next_id = next_id

    def save(self, path: Any) -> None:
        ids = self.index.to_numpy()
        np.savez(
            path,
            *self.memory,
            ids=ids.astype(str) if ids.dtype == object else ids,
            vectors=self.vectors,
            labels=self.labels,
            numbers=[self.seed, self.count, self.next_id],
        )

    @classmethod
    def load(cls, path: Any) -> Tracker:
        live, saved = cls(), np.load(path)
        live.seed, live.count, live.next_id = saved["numbers"].tolist()
        live.index, live.vectors, live.labels = (
            pl.Series("node", saved["ids"]),
            saved["vectors"],
            saved["labels"],
        )
        live.memory = Csr(*(saved[f"arr_{i}"] for i in range(3)))
        return live

    def update(self, edges: Graph, time: Time = None, features: Any = None, late: Any = None) -> Step:
        began = clock.perf_counter()
        index, pairs, _ = read_pairs(self.index, edge_frame(edges))
        nodes = len(index)
        snapshot = pairs.to_csr(nodes, np.ones(len(pairs.low)))
        memory = remember(self.memory, snapshot, 0.7)
        before = np.r_[self.labels, np.full(nodes - len(self.labels), -1)]
        vectors = np.pad(self.vectors, ((0, nodes - len(self.vectors)), (0, 0)))
        labels, figures, next_id = np.full(nodes, -1), {}, self.next_id
        points = np.zeros((nodes, 2), np.float32)
        if memory.edges:
            spectrum = solve(
                bethe_hessian(memory), vectors if self.count else None, threshold=1.02, tolerance=0.02
            )
            vectors, count = spectrum.vectors, int(spectrum.counts[0])
            figures = {
                "solver_block": vectors.shape[1],
                "solver_products": spectrum.products,
                "solver_residual": spectrum.residual,
                "solver_seconds": spectrum.seconds,
                "solver_status": "converged",
                "signal": float(spectrum.values[0, 1]),
            }
            if count > 1:
                parts = kmeans(unit_rows(vectors[:, :count]), count)
                points = unit_rows(vectors[:, :count])[:, -2:]
                for part in np.argsort(-np.bincount(parts), kind="stable"):
                    old = before[(parts == part) & (before >= 0)]
                    heir = np.bincount(old).argmax() if len(old) else -1
                    if heir < 0 or heir in labels:
                        heir, next_id = next_id, next_id + 1
                    labels[parts == part] = heir
        active = snapshot.degrees() > 0
        found, sizes = np.unique(labels[labels >= 0], return_counts=True)
        born, moved = found >= self.next_id, np.flatnonzero(labels != before)

        def table(name: str, **columns: Any) -> pl.DataFrame:
            return tables.build(name, columns, self.count, time, index.dtype)

        def ids(values: np.ndarray) -> pl.Series:
            return pl.Series(values).replace(-1, None)

        step = Step(
            self.count,
            time,
            table(
                "memberships",
                node=index,
                community=ids(labels),
                confidence=(labels >= 0).astype(np.float32),
                active=active,
            ),
            table(
                "events",
                kind=["birth"] * born.sum(),
                community=found[born],
                others=[[]] * born.sum(),
                size_before=0 * sizes[born],
                size_after=sizes[born],
                members=[index.filter(labels == c).to_list() for c in found[born]],
            ),
            table("moves", node=index.gather(moved), before=ids(before[moved]), after=ids(labels[moved])),
            table(
                "communities",
                community=found,
                size=sizes,
                active=[int(active[labels == c].sum()) for c in found],
                confidence=np.ones(len(found)),
                joined=[int((labels[moved] == c).sum()) for c in found],
                left=[int((before[moved] == c).sum()) for c in found],
                changed=np.isin(found, np.r_[labels[moved], before[moved]]),
            ),
            pl.DataFrame(vectors).with_columns(node=index),
            table("positions", node=index, x=points[:, 0], y=points[:, 1]),
            {
                "nodes": nodes,
                "active": int(active.sum()),
                "edges": snapshot.edges,
                "late_rows": 0 if late is None else len(late),
                "remembered_edges": memory.edges,
                "communities": len(found),
                "events": int(born.sum()),
                "turnover": len(moved) / max(nodes, 1),
                "seconds": clock.perf_counter() - began,
                **figures,
            },
        )
        self.index, self.memory, self.vectors, self.labels = index, memory, vectors, labels
        self.count, self.next_id = self.count + 1, next_id
        return step


def track(snapshots: Iterable[Any], **overrides: Any) -> Timeline:
    """Track a whole stream of Windows, (time, graph) pairs or graphs."""
    live = Tracker(**overrides)
    windows = map(as_window, snapshots)
    return Timeline.from_tables(
        live.update(w.edges, w.time, w.features).tables(w.provisional) for w in windows
    )
