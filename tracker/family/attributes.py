"""The parts of `detect` that need torch: node features, refinement and the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.errors import InputError
from tracker.family.parts import Division
from tracker.graph.csr import Csr
from tracker.graph.edges import ENDS, common_ids
from tracker.graph.index import NO_NODES, extend, find
from tracker.window import Graph

if TYPE_CHECKING:
    from tracker.refine.static import RefinedGraph


def solver_device(device: str, refine: str | None, features: Any) -> Any:
    """The torch device for the eigensolver, or None for the compiled kernels, which need no torch."""
    if refine not in (None, "mincut"):
        raise InputError(f'Unknown refinement {refine!r}. Give refine="mincut", or leave it out.')
    if features is not None and refine is None:
        raise InputError('Only the refinement reads features. Add refine="mincut", or leave them out.')
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {device!r}. Choose one of: auto, cpu, cuda.")
    if refine is None and device != "cuda":
        return None
    from tracker.refine.device import choose_device

    chosen = choose_device(device)
    return None if chosen.type == "cpu" else chosen


def matched(graph: Graph, edges: pl.DataFrame, features: Any) -> tuple[pl.DataFrame, Any]:
    """The edges, now naming every described node too, and a matrix's rows put in the order of the index."""
    from tracker.refine.features import described_nodes

    described = described_nodes(features)
    is_matrix = sp.issparse(features) or isinstance(features, np.ndarray | list)
    if is_matrix:
        described = _row_owners(graph, edges, len(described))
    ids, described = common_ids(edges["source"], described)
    loops = pl.DataFrame({"source": described, "target": described}).with_columns(weight=0.0)
    edges = pl.concat([edges.cast(dict.fromkeys(ENDS, ids.dtype)), loops])
    if is_matrix:
        rows = find(described, extend(NO_NODES, described)[0])
        features = (sp.csr_array(features) if sp.issparse(features) else np.asarray(features))[rows]
    return edges, features


def refined(
    nodes: pl.Series, graph: Csr, found: Division, count: int | None, features: Any, seed: int, device: str
) -> RefinedGraph:
    from tracker.refine.static import refine_graph

    return refine_graph(
        nodes=nodes,
        adjacency=graph.to_scipy(),
        embedding=found.points,
        labels=np.where(found.guessed, -1, found.labels),
        communities=count or 0,
        features=features,
        seed=seed,
        device=device,
    )


def _row_owners(graph: Graph, edges: pl.DataFrame, rows: int) -> pl.Series:
    """The node of each row of a feature matrix."""
    ids = pl.concat([edges[end] for end in ENDS]).unique().sort()
    if hasattr(graph, "is_multigraph"):
        ids = edges["source"].tail(len(graph))  # edge_frame ends with a loop on each node, in graph order
    elif not sp.issparse(graph) and ids.dtype.is_integer() and ids.is_between(0, rows - 1).all():
        ids = pl.Series(np.arange(rows))  # numbers that no edge names are isolated nodes
    if len(ids) != rows:
        raise InputError(
            f"The features have {rows:,} rows and the graph has {len(ids):,} nodes. "
            "Give a row for each node, or a frame with a node column."
        )
    return ids
