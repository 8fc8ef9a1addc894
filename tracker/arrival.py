"""What a caller hands to `update`, checked and put in the rows of the tracker's node index."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tracker.clock import checked_time
from tracker.errors import InputError
from tracker.graph import index as node_index
from tracker.graph.csr import MAX_EDGES
from tracker.graph.edges import edge_frame
from tracker.graph.memory import remember
from tracker.graph.snapshot import Pairs, read_pairs
from tracker.graph.weights import damped
from tracker.state import State
from tracker.window import Graph, Time


@dataclass(frozen=True)
class Arrival:
    pairs: Pairs
    time: Time
    named: np.ndarray  # the nodes that the snapshot or its features mention
    active: np.ndarray  # the nodes with an edge
    features: Any
    late_rows: int


def arrive(state: State, edges: Graph, time: Any, features: Any, late: Any) -> tuple[State, Arrival]:
    """The state with rows for new nodes and with late rows remembered, and the snapshot itself."""
    time, frame = checked_time(time, state.clock.zone), edge_frame(edges)
    state.clock.fixed_decay(time, state.settings)  # raises if the time does not fit the stream
    if features is not None and not state.settings.refine:
        raise InputError(
            'Node features are used only by the refinement. Pass refine="mincut", or leave them out.'
        )
    if state.memory.edges + len(frame) + (0 if late is None else len(late)) > MAX_EDGES:
        raise InputError(
            f"These rows and the remembered edges are more than the {MAX_EDGES:,} that a tracker holds. "
            "Use a shorter window or half-life."
        )
    if late is not None and len(late):
        state = _remember_late(state, late)
    nodes, pairs, named, active = read_pairs(state.nodes, frame)
    if features is not None:
        from tracker.refine.features import described_nodes

        described = described_nodes(features)
        if (alike := described.cast(nodes.dtype, strict=False)).cast(described.dtype).equals(described):
            described = alike
        nodes, rows = node_index.extend(nodes, described)
        named, active = (np.pad(marks, (0, len(nodes) - len(marks))) for marks in (named, active))
        named[rows] = True
    return state.extended(nodes), Arrival(
        pairs, time, named, active, features, 0 if late is None else len(late)
    )


def _remember_late(state: State, late: Any) -> State:
    if not isinstance(late, pl.DataFrame) or "time" not in late.columns or late["time"].null_count():
        raise InputError("Late rows come as a polars frame with source, target and a time in every row.")
    frame = edge_frame(late).with_columns(fading=state.clock.faded(late["time"]))
    windows = frame.filter(pl.col("fading") > 0).sort("fading").partition_by("fading")
    for rows in windows:
        nodes, pairs, _, _ = read_pairs(state.nodes, rows)
        strengths = damped(pairs.weights, state.tuning.saturation) * rows["fading"][0]
        memory = remember(state.memory, pairs.to_csr(len(nodes), strengths), 1.0)
        state = replace(state.extended(nodes), memory=memory)
    return state
