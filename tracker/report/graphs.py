"""One step as a networkx graph."""

from __future__ import annotations

from typing import Any

import networkx as nx
import polars as pl

from tracker.errors import InputError
from tracker.graph.edges import edge_frame
from tracker.window import Graph, as_window


def undirected_edges(graph: Graph, nodes: pl.Series) -> pl.DataFrame:
    """Each linked pair once, with its total weight and with ids of the type of `nodes`."""
    ends = pl.col("source", "target")
    edges = edge_frame(graph).filter((pl.col("source") != pl.col("target")) & (pl.col("weight") > 0))
    named = pl.concat([edges["source"], edges["target"]]).cast(pl.String)
    strangers = named.filter(~named.is_in(nodes.cast(pl.String).implode()))
    if len(strangers):
        raise InputError(
            f"The edges name {strangers[0]!r}, which is no node here. Pass the edges that were tracked."
        )
    return (
        edges.with_columns(ends.cast(nodes.dtype))
        .select("weight", source=pl.min_horizontal(ends), target=pl.max_horizontal(ends))
        .group_by(ends, maintain_order=True)
        .agg(pl.col("weight").sum())
    )


def step_graph(
    step: dict[str, Any], members: pl.DataFrame, positions: pl.DataFrame, edges: Graph
) -> nx.Graph:
    graph = nx.Graph(step=step["step"], time=step["time"])
    for row in members.select("node", "community", "confidence", "active").iter_rows(named=True):
        graph.add_node(row.pop("node"), **row)
    nx.set_node_attributes(
        graph, {node: (x, y) for node, x, y in positions.select("node", "x", "y").rows()}, "pos"
    )
    if edges is not None:
        graph.add_weighted_edges_from(undirected_edges(as_window(edges).edges, members["node"]).iter_rows())
    return graph
