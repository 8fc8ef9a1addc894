"""How good a result is: against known labels, against planted events, or by modularity.

`ami` and `overlap` take two label sequences. The other scores take tables shaped like a Timeline's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from tracker.errors import InputError
from tracker.graph.edges import edge_frame
from tracker.window import Graph

Labels = Sequence[Any] | NDArray[Any] | pl.Series

# `grow` and `shrink` follow from the other events and from drift, so no truth lists them.
SCORED_KINDS = ("birth", "death", "merge", "split", "revival")
# A tracker that sees only the past needs a step or two of evidence.
EVENT_DELAY = 2


class EventScores(NamedTuple):
    precision: float
    recall: float
    f1: float


def ami(truth: Labels, found: Labels) -> float:
    """Adjusted mutual information: 1 for the same partition, about 0 by chance. Nulls form one group."""
    return float(adjusted_mutual_info_score(*_codes(truth, found)))


def overlap(truth: Labels, found: Labels) -> float:
    """(accuracy - 1/k) / (1 - 1/k) under the best one-to-one match with the k true groups.

    A null in `found` is wrong. With one true group, this is the accuracy.

    >>> overlap(["a", "a", "b", "b"], [7, 7, 7, 3])
    0.5
    """
    true_codes, found_codes = _codes(truth, found)
    groups = np.unique(true_codes).size
    chance = 1 / groups if groups > 1 else 0
    return float((_correct(true_codes, found_codes).mean() - chance) / (1 - chance))


def step_ami(truth: pl.DataFrame, memberships: pl.DataFrame) -> float:
    """The mean over steps of each step's AMI. It ignores whether ids last."""
    steps = align(truth, memberships).partition_by("step")
    return float(np.mean([ami(rows["truth"], rows["community"]) for rows in steps]))


def tracked_ami(truth: pl.DataFrame, memberships: pl.DataFrame) -> float:
    """One AMI over all node-step pairs, which falls when a community changes its id."""
    rows = align(truth, memberships)
    return ami(rows["truth"], rows["community"])


def calibration_error(truth: pl.DataFrame, memberships: pl.DataFrame, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of confidence.

    A membership is right if it agrees with its step's best one-to-one match. Null ones make no claim.
    """
    _require(memberships, "memberships", "confidence")
    rows = pl.concat(
        step.with_columns(right=_correct(*_codes(step["truth"], step["community"])))
        for step in align(truth, memberships).partition_by("step")
    ).drop_nulls("community")
    confidence = rows["confidence"].to_numpy().astype(np.float64)
    which = np.minimum((confidence * bins).astype(np.int64), bins - 1)
    gaps = np.bincount(which, confidence - rows["right"].to_numpy())
    return float(np.abs(gaps).sum() / max(rows.height, 1))


def align(truth: pl.DataFrame, memberships: pl.DataFrame) -> pl.DataFrame:
    """The memberships that count, which are active and have a known label, with that label as `truth`.

    `truth` has `node`, `community` and, unless its labels never change, `step`.
    """
    _require(truth, "truth", "node", "community")
    _require(memberships, "memberships", "step", "node", "community")
    keys = ["step", "node"] if "step" in truth.columns else ["node"]
    if truth.select(keys).is_duplicated().any():
        raise InputError(f"truth has several labels for one {' and '.join(keys)}. Keep one row for each.")
    if "active" in memberships.columns:
        memberships = memberships.filter("active")
    if truth["node"].dtype != memberships["node"].dtype:  # A store holds every id as text.
        truth, memberships = (table.cast({"node": pl.String}) for table in (truth, memberships))
    known = truth.select(*keys, truth="community").fill_nan(None).drop_nulls("truth")
    rows = memberships.join(known, on=keys, maintain_order="left")
    if rows.is_empty():
        raise InputError("No active node has a label in truth. Check that both use the same ids and steps.")
    return rows


def modularity(graph: Graph, memberships: pl.DataFrame) -> float:
    """Newman's weighted modularity of one step's memberships. A node with no community stands alone."""
    _require(memberships, "memberships", "node", "community")
    if memberships["node"].is_duplicated().any():
        raise InputError("memberships lists a node more than once. Give the rows of one step.")
    edges = edge_frame(graph).filter(pl.col("source") != pl.col("target"))
    if not edges["weight"].sum():
        raise InputError("Modularity is undefined without edges. Give a graph that has some.")
    assigned = memberships.drop_nulls("community").cast({"node": pl.String, "community": pl.String})
    ends = pl.col("source", "target").cast(pl.String)
    groups = ends.replace_strict(assigned["node"], "in " + assigned["community"], default="alone " + ends)
    # Collapsing each community to a node keeps modularity, and keeps networkx's graph small.
    collapsed = nx.MultiGraph()
    collapsed.add_weighted_edges_from(
        edges.with_columns(groups.name.keep()).group_by("source", "target").agg(pl.sum("weight")).iter_rows()
    )
    return float(nx.community.modularity(collapsed, [{group} for group in collapsed]))


def match_events(planted: pl.DataFrame, found: pl.DataFrame, delay: int = EVENT_DELAY) -> pl.DataFrame:
    """Pair each planted event with the first unused found one of its kind, at most `delay` steps later.

    Each row has `kind`, then `planted` and `found`: row numbers in those tables, null where one is missing.
    """
    unused = _scored_events(found, "found")
    pairs: list[tuple[str, int | None, int | None]] = []
    for row, (step, kind) in _scored_events(planted, "planted").items():
        in_time = (at for at, (when, what) in unused.items() if what == kind and 0 <= when - step <= delay)
        hit = next(in_time, None)
        if hit is not None:
            del unused[hit]
        pairs.append((kind, row, hit))
    pairs += [(kind, None, row) for row, (_, kind) in unused.items()]
    return pl.DataFrame(pairs, {"kind": pl.String, "planted": pl.Int64, "found": pl.Int64}, orient="row")


def event_scores(planted: pl.DataFrame, found: pl.DataFrame, delay: int = EVENT_DELAY) -> EventScores:
    """Precision, recall and F1 under `match_events`. With nothing to get wrong, a score is 1."""
    pairs = match_events(planted, found, delay)
    hits, wanted, reported = pairs.drop_nulls().height, pairs["planted"].count(), pairs["found"].count()
    return EventScores(
        precision=hits / reported if reported else 1.0,
        recall=hits / wanted if wanted else 1.0,
        f1=2 * hits / (wanted + reported) if wanted + reported else 1.0,
    )


def _scored_events(events: pl.DataFrame, name: str) -> dict[int, tuple[int, str]]:
    """Step and kind by row number, in step order. The first step has nothing before it to differ from."""
    _require(events, name, "step", "kind")
    rows = events.select("step", "kind").with_row_index().sort("step", maintain_order=True)
    return {row: (step, kind) for row, step, kind in rows.iter_rows() if step > 0 and kind in SCORED_KINDS}


def _require(table: pl.DataFrame, name: str, *columns: str) -> None:
    if not isinstance(table, pl.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(f"{name} must be a polars frame with the columns {', '.join(columns)}.")


def _codes(truth: Labels, found: Labels) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Both labelings as integers from 1, with 0 for null."""
    if len(truth) != len(found) or not len(truth):
        raise InputError(f"Got {len(truth)} true labels and {len(found)} found. Give one of each a node.")

    def encode(labels: Labels) -> NDArray[np.int64]:
        series = pl.Series(labels, strict=False).to_frame().fill_nan(None).to_series().cast(pl.String)
        return series.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()

    return encode(truth), encode(found)


def _correct(truth: NDArray[np.int64], found: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which nodes agree with the one-to-one match of groups that makes the most agree."""
    assigned = found > 0
    right = np.zeros(found.size, bool)
    if assigned.any():
        true_groups, found_groups = (np.unique(x[assigned], return_inverse=True)[1] for x in (truth, found))
        table = contingency_matrix(true_groups, found_groups)
        partner = np.full(table.shape[0], -1)
        rows, columns = linear_sum_assignment(table, maximize=True)
        partner[rows] = columns
        right[assigned] = partner[true_groups] == found_groups
    return right
