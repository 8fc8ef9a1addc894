"""One step of a stream's refinement: beliefs in, better beliefs or the same ones out.

The beliefs that come in must never have seen the features. Then the two are separate witnesses,
features given again are not counted again, and a refinement that is not kept leaves no trace.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.partition.kmeans import unit_rows
from tracker.refine import head
from tracker.refine.carried import Carried, Model
from tracker.refine.device import choose_device, repeatable
from tracker.refine.encoding import Codes, encode, no_codes
from tracker.refine.evidence import as_counts, belief_matrix, fit_edges, fit_features
from tracker.refine.features import read_features, updated
from tracker.refine.forecast import Record, graded, make_forecast

# No belief is surer than this, so that strong features can overrule a node's few edges.
LEAST_DOUBT = 1e-3
# Features that tell the communities apart are trusted until their forecasts trail by this many
# deviations. Without such features, the forecasts must lead by more than chance gives in a long stream.
VETO = -2.0
PROOF = 4.0
# A neighbour's new message partly echoes what the node itself told it, so it counts for half.
NEWS_WEIGHT = 0.5


@dataclass(frozen=True)
class Refinement:
    """Beliefs in the form that they came in; the very same arrays unless `kept`."""

    slots: np.ndarray
    probabilities: np.ndarray
    state: dict[str, np.ndarray]
    kept: bool
    reason: str


def refine_step(
    *,
    nodes: pl.Series,
    memory: sp.csr_array,
    snapshot: sp.csr_array,
    embedding: np.ndarray,
    slots: np.ndarray,
    probabilities: np.ndarray,
    features: Any,
    state: Mapping[str, np.ndarray],
    seed: int,
    step: int,
    device: str = "auto",
) -> Refinement:
    """Refine each node's top few communities (`slots`, -1 for none, best first). Rows are `nodes`.

    `state` is the last step's, or empty. With no `features`, the last given ones hold.
    """
    chosen = choose_device(device)
    with repeatable():
        carried, codes = _with_features(Carried.from_arrays(state), features, nodes, seed)
        alive = np.unique(slots[:, :1][slots[:, :1] >= 0])
        if len(alive) < 2:
            reason = "not kept: fewer than two communities"
            return Refinement(slots, probabilities, carried.to_arrays(), False, reason)
        communities = np.where(np.isin(slots, alive), np.searchsorted(alive, slots), -1).astype(np.int32)
        plain = communities[:, 0].copy()
        beliefs = belief_matrix(communities, probabilities, len(alive))
        inputs = _inputs(beliefs, plain, codes, embedding)
        informed = inputs.fit.directions > 0

        parameters, record = inputs.untrained(), Record()
        if (last := carried.model) is not None:
            parameters = last.parameters_for(alive, parameters)
            if last.informed == informed:
                record = graded(last.record, last.forecast, nodes, snapshot)
        parameters = head.train(parameters, inputs, memory, np.random.default_rng([seed, step]), chosen)
        placed = (plain >= 0) | (codes.described & informed)
        best, odds = head.predict(parameters, inputs, placed, slots.shape[1], chosen)
        if informed:
            news = _news(as_counts(snapshot), plain, beliefs, belief_matrix(best, odds, len(alive)))
            told = replace(inputs, log_prior=lambda rows: inputs.log_prior(rows) + news[rows].toarray())
            best, odds = head.predict(parameters, told, placed, slots.shape[1], chosen)

    model = Model(
        alive, parameters, informed, make_forecast(nodes, plain, best[:, 0].copy(), snapshot), record
    )
    state = replace(carried, model=model).to_arrays()
    kept, reason = _verdict(codes, informed, record)
    if not kept:
        return Refinement(slots, probabilities, state, False, reason)
    return Refinement(np.where(best >= 0, alive[best], -1).astype(np.int32), odds, state, True, reason)


def _with_features(carried: Carried, given: Any, nodes: pl.Series, seed: int) -> tuple[Carried, Codes]:
    """Take in this step's features, and turn the model's weights to their codes."""
    held = features = carried.features
    if given is not None:
        features = read_features(given) if held is None else updated(held, read_features(given), nodes)
    if features is None:
        return carried, no_codes(len(nodes))
    if held is not None and features.equals(held):
        return carried, encode(features, nodes, seed, carried.basis)
    codes = encode(features, nodes, seed)
    if (model := carried.model) is not None:
        correction = carried.turn_to(features, codes.basis) @ model.parameters.correction
        model = replace(model, parameters=model.parameters._replace(correction=correction))
    return Carried(features, codes.basis, model), codes


def _inputs(beliefs: sp.csr_array, plain: np.ndarray, codes: Codes, embedding: np.ndarray) -> head.Inputs:
    sizes = np.bincount(plain[plain >= 0])
    shares = (sizes / sizes.sum()).astype(np.float32)

    def log_prior(rows: np.ndarray) -> np.ndarray:
        known = beliefs[rows].toarray()
        doubt = np.maximum(1 - known.sum(1, keepdims=True), LEAST_DOUBT)
        return np.log(known + doubt * shares)

    return head.Inputs(
        log_prior, shares, codes, fit_features(codes, plain, len(shares)), unit_rows(embedding)
    )


def _news(
    snapshot: sp.csr_array, plain: np.ndarray, before: sp.csr_array, after: sp.csr_array
) -> sp.csr_array:
    """What a node learns from its neighbours' features: the change in their messages."""
    edges = fit_edges(snapshot, plain, before.shape[1])
    return NEWS_WEIGHT * (snapshot @ (edges.messages(after) - edges.messages(before)))


def _verdict(codes: Codes, informed: bool, record: Record) -> tuple[bool, str]:
    kept = record.deviations > (VETO if informed else PROOF)
    if informed:
        features = "the features tell the communities apart"
    else:
        features = "the features say nothing of the communities" if codes.described.any() else "no features"
    forecasts = "no forecast is scored yet"
    if record.variance:
        side = "lead" if record.lead > 0 else "trail"
        forecasts = f"forecasts of new edges {side} by {abs(record.deviations):.1f} deviations"
        if not informed and not kept and record.lead > 0:
            forecasts += f", short of {PROOF:.0f}"
    return kept, f"{'kept' if kept else 'not kept'}: {features}; {forecasts}"
