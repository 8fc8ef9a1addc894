"""A whole stream of snapshots, checked and numbered."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tracker.clock import Clock, checked_time
from tracker.errors import InputError
from tracker.family.layers import Layers
from tracker.graph.csr import MAX_EDGES
from tracker.graph.edges import edge_frame
from tracker.graph.index import NO_NODES
from tracker.graph.snapshot import read_pairs
from tracker.window import Time, as_window

LOG_RANGE = 60


class Recorded(NamedTuple):
    time: Time
    provisional: bool
    edges: int
    idle: np.ndarray  # the nodes that it names without an edge


@dataclass(frozen=True)
class Recording:
    """A window with no edges is no evidence, so it has no layer. With no edges at all, `layers` is None."""

    nodes: pl.Series
    windows: list[Recorded]
    layers: Layers | None

    @classmethod
    def of(cls, snapshots: Iterable[Any]) -> Recording:
        if hasattr(snapshots, "shape") or hasattr(snapshots, "is_multigraph") or isinstance(snapshots, str):
            raise InputError(
                "smooth takes a sequence of snapshots. Use streams.read to cut a table into windows."
            )
        nodes, clock, windows, linked, edges = NO_NODES, Clock(), [], [], 0
        for window in map(as_window, snapshots):
            if window.features is not None:
                raise InputError('smooth reads no node features. Use track(..., refine="mincut") for those.')
            time = checked_time(window.time, clock.zone)
            clock.gap(time)  # raises if the time does not fit the stream
            clock = clock.ticked(time, 0)
            nodes, pairs, named, active = read_pairs(nodes, edge_frame(window.edges))
            windows.append(
                Recorded(time, window.provisional, len(pairs.low), np.flatnonzero(named & ~active))
            )
            if (edges := edges + len(pairs.low)) > MAX_EDGES:
                raise InputError(
                    f"smooth holds at most {MAX_EDGES:,} edges. Use track, which keeps no history."
                )
            if len(pairs.low):
                linked.append(pairs._replace(weights=_relative(pairs.weights)))
        return cls(nodes, windows, Layers.of(linked, len(nodes)) if linked else None)

    def linked_nodes(self) -> int:
        return 0 if self.layers is None else int(np.count_nonzero(self.layers.visits.previous < 0))


def _relative(weights: np.ndarray) -> np.ndarray:
    """Weights over their geometric mean, so that they have no unit and fit in float32."""
    if weights.min() == weights.max():
        return np.ones(len(weights), np.float32)
    logs = np.log(weights)
    return np.exp(np.clip(logs - logs.mean(), -LOG_RANGE, LOG_RANGE), dtype=np.float32)
