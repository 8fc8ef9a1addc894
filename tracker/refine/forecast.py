"""The stream grades the refinement: whose partition of the last step foresaw this step's new edges?

Edges that a partition has seen always favour it, so only pairs absent from its snapshot count.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.graph.index import find
from tracker.refine.evidence import fit_edges, is_inside

# Each step keeps this share of the earlier score, so a verdict follows about the last five steps.
FADE = 0.8


@dataclass(frozen=True)
class Forecast:
    """One step's two partitions, and its pairs (2 x E rows) that touch a node on which they differ."""

    nodes: pl.Series
    plain: np.ndarray
    refined: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class Record:
    """How many more edges the refined partitions foresaw, beyond chance, and that sum's variance."""

    lead: float = 0.0
    variance: float = 0.0

    @property
    def deviations(self) -> float:
        return self.lead / (self.variance + 1) ** 0.5


def make_forecast(
    nodes: pl.Series, plain: np.ndarray, refined: np.ndarray, snapshot: sp.csr_array
) -> Forecast:
    disputed = np.flatnonzero(plain != refined)
    rows, columns = snapshot[disputed].nonzero()
    return Forecast(nodes, plain, refined, np.stack([disputed[rows], columns]).astype(np.int32))


def graded(record: Record, forecast: Forecast, nodes: pl.Series, snapshot: sp.csr_array) -> Record:
    """The record after one more snapshot, whose rows are `nodes`."""
    rows = find(nodes, forecast.nodes)
    stayed = rows >= 0
    plain, refined = np.full((2, len(nodes)), -1, np.int32)
    plain[rows[stayed]], refined[rows[stayed]] = forecast.plain[stayed], forecast.refined[stayed]
    seen = rows[forecast.seen]
    seen = seen[:, (seen >= 0).all(0)]
    old = sp.csr_array((np.ones(seen.shape[1], bool), tuple(seen)), shape=snapshot.shape)
    # Old pairs between undisputed nodes stay in. They score the same on both sides.
    new = ((snapshot > 0) > (old + old.T)).astype(np.float32)

    count = int(max(plain.max(initial=0), refined.max(initial=0))) + 1
    before, after = fit_edges(new, plain, count), fit_edges(new, refined, count)
    wins = is_inside(new, refined).astype(np.int8) - is_inside(new, plain)
    # Larger communities hold more edges by chance. The planted partition's likelihood sets the price.
    contrast = np.log(before.inside / before.outside)
    price = (before.inside - before.outside) / contrast if contrast > 1e-6 else 1.0
    scored = np.count_nonzero(wins) / 2
    if not scored:
        return record
    lead = (wins.sum(dtype=np.int64) - price * new.nnz * (after.chance - before.chance)) / 2
    return Record(FADE * record.lead + float(lead), FADE**2 * record.variance + float(scored))
