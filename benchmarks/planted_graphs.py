"""The graphs of the Bethe-Hessian papers, and the paper's own matrix, for the benchmarks and tests."""

from __future__ import annotations

import gzip
import re
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker import detectability_threshold, scores, synthetic

CLASSICS = ("karate", "dolphins", "polblogs", "football", "polbooks")


def classic(folder: Path, name: str) -> tuple[sp.csr_array, list[str]]:
    """A labelled graph's largest component, without weights, and its labels."""
    path = next((folder / "static").glob(f"{name}.gml*"))
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    graph = nx.Graph(nx.parse_gml(re.sub(r"graph\s*\[", "graph [ multigraph 1", text, count=1), label="id"))
    graph = graph.subgraph(max(nx.connected_components(graph), key=len))
    labels = [str(fields.get("gt", fields.get("value"))) for _, fields in graph.nodes(data=True)]
    return nx.to_scipy_sparse_array(graph, weight=None), labels


def two_groups(
    alpha: float, nodes: int = 5000, steps: int = 4, persistence: float = 0.7, seed: int = 0
) -> synthetic.Planted:
    """The dynamical paper's model: two equal groups, equal activity and a mean degree of 6."""
    model = {"communities": 2, "degree": 6, "degree_spread": 0, "mixing": 1 - alpha / 6**0.5}
    return synthetic.generate(nodes=nodes, steps=steps, switching=1 - persistence, seed=seed, **model)


def mean_overlap(truth: pl.DataFrame, memberships: pl.DataFrame) -> float:
    """The mean over steps, among the nodes with an edge. A table with no steps is step 0."""
    if "step" not in memberships.columns:
        memberships = memberships.with_columns(step=pl.lit(0, pl.Int64))
    steps = scores.align(truth, memberships).partition_by("step")
    return float(np.mean([scores.overlap(rows["truth"], rows["community"]) for rows in steps]))


def explicit_matrix(
    snapshots: list[pl.DataFrame], nodes: int, persistence: float, xi: float | None = None
) -> sp.csr_array:
    """The nT x nT dynamical Bethe-Hessian as the paper writes it."""
    halves = [
        sp.coo_array((np.ones(len(rows)), rows.to_numpy().T), shape=(nodes, nodes)) for rows in snapshots
    ]
    adjacency = sp.block_diag([half + half.T for half in halves], format="csr")
    degrees, steps, h = adjacency.sum(axis=1), len(snapshots), persistence
    if xi is None:  # the second moment of a Poisson degree counts the edge that was walked in on
        xi = detectability_threshold(steps, h) / np.sqrt(degrees @ degrees / degrees.sum() - 1)
    links = sp.diags_array([np.ones(steps - 1)] * 2, offsets=[-1, 1], shape=(steps, steps))
    time = (sp.diags_array(1 + h**2 * (links.sum(axis=1) - 1)) - h * links) / (1 - h**2)
    space = (xi**2 * sp.diags_array(degrees) - xi * adjacency) / (1 - xi**2)
    return sp.csr_array(space + sp.kron(time, sp.eye_array(nodes)))
