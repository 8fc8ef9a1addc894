"""Communities of one graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tracker.errors import InputError
from tracker.family import attributes
from tracker.family.modes import Solver, by_size
from tracker.family.parts import Division, divide
from tracker.family.relatives import DEFAULT, METHODS
from tracker.family.settings import checked_count, checked_seed
from tracker.graph.csr import Csr
from tracker.graph.edges import edge_frame
from tracker.graph.index import NO_NODES
from tracker.graph.snapshot import Pairs, read_pairs
from tracker.graph.weights import damped
from tracker.window import Graph

if TYPE_CHECKING:
    from tracker.refine.static import RefinedGraph


@dataclass(frozen=True)
class Detection:
    """What `detect` found. Communities are numbered from 0 for the largest."""

    memberships: pl.DataFrame
    """node, community, confidence, active. A null community means no evidence of any group."""
    embedding: pl.DataFrame
    """node, and the coordinates that k-means saw. Each divided component has columns of its own."""
    zetas: tuple[float, ...]
    """The r of each column of the embedding, for the Bethe-Hessian methods on unsigned graphs."""
    modularity: float
    communities: int
    method: str
    converged: bool
    """Whether every eigenvector met its tolerance."""
    beta: float | None = None
    """The Nishimori inverse temperature of a signed graph's largest divided component."""
    refinement: RefinedGraph | None = field(default=None, repr=False)
    """With refine="mincut": `kept` says whether it changed the result, and `reason` why."""


def detect(
    graph: Graph,
    communities: int | None = None,
    *,
    method: str = DEFAULT,
    features: Any = None,
    refine: str | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Detection:
    """Cluster one graph by its Bethe-Hessian, H_r = (r^2 - 1) I + D - r A.

    The negative eigenvalues at r = sqrt(rho) count the communities, unless `communities` is given. Vector p
    is taken at the r = zeta_p where its eigenvalue is zero, and k-means divides the rows. A graph with
    negative weights is embedded at its Nishimori temperature instead.

    `method` swaps the embedding for a classical one: "fixed-bethe-hessian", "laplacian",
    "normalised-laplacian", "regularised-laplacian" or "modularity". `refine="mincut"` improves the result
    with MinCutPool and with `features`: a frame with a `node` column, or a matrix in the order of the nodes.

    >>> import networkx as nx
    >>> found = detect(nx.barbell_graph(5, 0))
    >>> found.memberships["community"].to_list()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose one of: {', '.join(METHODS)}.")
    solver = Solver(checked_seed(seed), attributes.solver_device(device, refine, features))
    edges = edge_frame(graph, signed=True)
    if features is not None:
        edges, features = attributes.matched(graph, edges, features)
    nodes, pairs, *_ = read_pairs(NO_NODES, edges)
    pairs = Pairs(*(column[pairs.weights != 0] for column in pairs))  # a + and a - may have cancelled
    signed = bool((pairs.weights < 0).any())
    if signed and (method != DEFAULT or refine):
        raise InputError(
            "The graph has negative weights, which only the default method takes, without refinement. "
            "Leave those options out, or drop the negative edges."
        )
    adjacency = _adjacency(pairs, len(nodes), signed)
    active = adjacency.degrees() > 0
    count = checked_count(communities, int(active.sum()), "nodes with an edge")
    found = divide(adjacency, count, method, solver)
    labels, confidence, refinement = found.labels, found.confidence, None
    if refine:
        refinement = attributes.refined(nodes, adjacency, found, count, features, seed, device)
        if refinement.kept:
            labels, unplaced = by_size(refinement.labels), found.guessed & (refinement.labels < 0)
            labels[unplaced], confidence = 0, np.where(unplaced, confidence, refinement.confidence)
    return Detection(
        pl.DataFrame(
            {
                "node": nodes,
                "community": pl.Series(labels, dtype=pl.Int64).replace(-1, None),
                "confidence": np.where(labels >= 0, confidence, 0).astype(np.float32),
                "active": active,
            }
        ),
        _embedding(nodes, found),
        found.zetas,
        _modularity(pairs, labels),
        int(labels.max(initial=-1)) + 1,
        method,
        found.converged,
        found.beta and found.beta / float(np.abs(pairs.weights).max()),
        refinement,
    )


def _adjacency(pairs: Pairs, nodes: int, signed: bool) -> Csr:
    """Weights with no unit. Heavy edges would swamp the spectrum; between signed ones, tanh sees to that."""
    if not len(pairs.weights):
        return Csr.empty(nodes)
    if signed:
        return pairs.to_csr(nodes, pairs.weights / np.abs(pairs.weights).max())
    return pairs.to_csr(nodes, damped(pairs.weights, 0))


def _embedding(nodes: pl.Series, found: Division) -> pl.DataFrame:
    columns = {f"x{column}": values for column, values in enumerate(found.points.T)}
    return pl.DataFrame({"node": nodes, **columns})


def _modularity(pairs: Pairs, labels: np.ndarray) -> float:
    """Newman's, on the weights as given. Negative edges count against it (Gómez, Jensen and Arenas 2009)."""
    groups = np.where(labels >= 0, labels, labels.max(initial=0) + 1 + np.arange(len(labels)))
    low, high, total = groups[pairs.low], groups[pairs.high], np.abs(pairs.weights).sum()
    score = 0.0
    for sign in (1, -1):
        shares = np.maximum(sign * pairs.weights, 0) / (total or 1)
        if shares.any():
            volumes = np.bincount(np.r_[low, high], np.r_[shares, shares]) / 2
            score += sign * (shares[low == high].sum() - volumes @ volumes / shares.sum())
    return float(score)
