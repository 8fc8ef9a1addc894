"""The refinement, put to a tracker's state."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tracker.graph.csr import Csr
from tracker.partition.beliefs import keep_all
from tracker.refine.stage import refine_step
from tracker.state import State


def refined(
    state: State, ids: np.ndarray, snapshot: Csr, features: Any
) -> tuple[State, np.ndarray, np.ndarray, dict[str, Any]]:
    """Labels and confidence after MinCutPool, for communities with these `ids`.

    The next step's beliefs never see them, or the same features would count again at every step.
    """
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
