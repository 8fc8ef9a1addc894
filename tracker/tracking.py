"""The tracker: one snapshot in, one Step out."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from time import perf_counter
from typing import Any

import numpy as np

from tracker.arrival import Arrival, arrive
from tracker.codec import Place, load_state, save_state
from tracker.errors import InputError
from tracker.family.threshold import detectability_threshold
from tracker.graph.memory import FORGOTTEN
from tracker.settings import Settings
from tracker.stages import Result, advance, restate
from tracker.state import State
from tracker.step import Outcome, Step
from tracker.timeline import Timeline
from tracker.window import Graph, Time, as_window

STRUCTURAL = ("birth", "death", "merge", "split", "revival")
NO_SOLVE = {"solver_products": 0, "solver_residual": 0.0, "solver_status": "idle", "solver_seconds": 0.0}


class Tracker:
    """Follows communities through a stream of snapshots. Every argument is an optional override.

    `communities` fixes their number. `half_life` fixes how fast edges fade: a duration (a timedelta
    or text such as "3d") for dated streams, or a number of steps or of the stream's own time units.
    `refine="mincut"` adds MinCutPool, which can use node features. `device` is "auto", "cpu" or "cuda".

    >>> import networkx as nx
    >>> step = Tracker().update(nx.ring_of_cliques(3, 6))
    >>> step.communities["size"].to_list()
    [6, 6, 6]
    """

    def __init__(
        self,
        seed: int = 0,
        communities: int | None = None,
        half_life: timedelta | str | float | None = None,
        refine: str | None = None,
        device: str = "auto",
    ) -> None:
        self._state = State(Settings.checked(seed, communities, half_life, refine, device))

    def update(self, edges: Graph, time: Time = None, features: Any = None, late: Any = None) -> Step:
        """Take in the next snapshot. If this raises, the tracker is as it was.

        `edges` is a polars or pandas frame (`source`, `target`, optionally `weight`), a networkx graph
        or a scipy sparse matrix; direction is dropped. `features` is a frame with a `node` column.
        `late` is an edge frame with a `time` column: rows of earlier windows, which enter the memory
        by their age.
        """
        began = perf_counter()
        before, arrival = arrive(self._state, edges, time, features, late)
        repeat = len(arrival.pairs.low) > 0 and all(map(np.array_equal, arrival.pairs, before.last_pairs))
        result = _respond(before, arrival, repeat)
        state = result.state
        remembered = (state.memory.degrees() > 0) | (state.lineage.labels >= 0)
        outcome = Outcome(
            state.nodes,
            remembered | arrival.named,
            arrival.active,
            before.lineage.node_ids(),
            state.lineage.node_ids(),
            state.confidence,
            result.events,
            state.embedding,
        )
        figures = _diagnostics(result, arrival, outcome)
        self._state = replace(state.keeping(remembered), steps=state.steps + 1, repeated=repeat)
        return Step(state.steps, arrival.time, figures | {"seconds": perf_counter() - began}, outcome)

    def copy(self) -> Tracker:
        """An independent tracker at the same point, at no cost."""
        return copy.copy(self)

    def rename(self, ids: Mapping[int, int], next_id: int) -> None:
        """Give communities other ids, and number new ones from `next_id`."""
        lineage = self._state.lineage.renamed(ids, next_id)
        if len(np.unique(lineage.roster.ids)) < len(lineage.roster.ids):
            raise InputError("Two communities would share an id.")
        self._state = replace(self._state, lineage=lineage)

    def save(self, path: Place) -> None:
        """Write the whole state to a path or a binary file."""
        save_state(self._state, path)

    @classmethod
    def load(cls, path: Place) -> Tracker:
        """A tracker that goes on exactly as the saved one would have."""
        live = cls()
        live._state = load_state(path)
        return live


def track(snapshots: Iterable[Any], **overrides: Any) -> Timeline:
    """Track a whole stream of Windows, (time, graph) pairs or graphs. `overrides` are Tracker's."""
    if (
        isinstance(snapshots, str | PathLike)
        or hasattr(snapshots, "shape")
        or hasattr(snapshots, "is_multigraph")
    ):
        raise InputError(
            "track takes a sequence of snapshots. Use streams.read to cut a file or a table into windows."
        )
    live = Tracker(**overrides)
    return Timeline.from_tables(
        live.update(window.edges, window.time, window.features).tables(window.provisional)
        for window in map(as_window, snapshots)
    )


def _respond(state: State, arrival: Arrival, repeat: bool) -> Result:
    """An empty snapshot is no evidence, and the same snapshot again is no news."""
    pairs, last = arrival.pairs, state.last_pairs
    if len(pairs.low) and not repeat:
        result = advance(state, arrival)
        past = result.decay if len(last.low) else 0.0
        return replace(result, state=replace(result.state, other_past=past))
    if len(pairs.low) and state.other_past >= FORGOTTEN:
        # What the snapshot replaced is still fading, and that alone can complete a split or a death.
        result = advance(state, arrival)
        moved = replace(result.state, other_past=state.other_past * result.decay)
        if any(event.kind in STRUCTURAL for event in result.events):
            return replace(result, state=moved)
        faded = replace(state, memory=moved.memory, clock=moved.clock, other_past=moved.other_past)
        faded = replace(faded, lineage=result.listened)
        rest = (
            Result(faded)
            if faded.other_past >= FORGOTTEN and arrival.features is None
            else restate(faded, arrival.features)
        )
        return replace(rest, figures=result.figures | rest.figures, decay=result.decay)
    state = replace(state, clock=state.clock.ticked(arrival.time, 1.0))
    if arrival.features is not None:
        return restate(state, arrival.features)
    return Result(state)


def _diagnostics(result: Result, arrival: Arrival, outcome: Outcome) -> dict[str, Any]:
    state, tuning = result.state, result.state.tuning
    placed = (outcome.before >= 0) & (outcome.after >= 0)
    decay = result.decay if state.settings.half_life else tuning.decay
    return {
        "nodes": int(np.count_nonzero(outcome.present)),
        "active": int(np.count_nonzero(arrival.active)),
        "edges": len(arrival.pairs.low),
        "late_rows": arrival.late_rows,
        "remembered_edges": state.memory.edges,
        "communities": len(state.lineage.roster.ids),
        "events": len(result.events),
        "turnover": np.count_nonzero(placed & (outcome.before != outcome.after)) / max(int(placed.sum()), 1),
        "signal": math.sqrt(tuning.signal) / detectability_threshold(math.inf, tuning.persistence),
        "half_life": -1 / math.log2(decay) if 0 < decay < 1 else None,
        "persistence": tuning.persistence,
        "saturation": tuning.saturation,
        "trust": tuning.trust,
        "refined": False,
        "refinement": None,
        "solver_block": state.embedding.vectors.shape[1],
        **NO_SOLVE,
        **result.figures,
    }
