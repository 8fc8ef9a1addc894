import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from tracker import Tracker, synthetic
from tracker.graph.csr import Csr
from tracker.graph.edges import edge_frame
from tracker.graph.snapshot import read_graph
from tracker.spectral import embedding
from tracker.spectral.bethe import THRESHOLD, bethe_hessian, from_couplings
from tracker.spectral.solver import solve


def planted(communities, nodes=600, **settings):
    snapshot = synthetic.generate(
        nodes=nodes, communities=communities, steps=1, degree=16, **settings
    ).snapshots[0]
    return read_graph(edge_frame(snapshot))[1].padded(nodes)


def of(network):
    return Csr.from_scipy(nx.to_scipy_sparse_array(network))


def exact(operator):
    values, vectors = scipy.linalg.eigh(
        operator.couplings.to_scipy().toarray().astype(float), np.diag(operator.mass)
    )
    return values[::-1], vectors[:, ::-1]


def test_the_operator_is_the_unweighted_bethe_hessian():
    graph, r = of(nx.petersen_graph()), 2.5
    operator = from_couplings(graph._replace(weights=graph.weights / np.float32(r)))
    adjacency = graph.to_scipy().toarray()
    expected = ((r * r - 1) * np.eye(10) + np.diag(adjacency.sum(1)) - r * adjacency) / (r * r - 1)
    np.testing.assert_allclose(np.diag(operator.mass) - operator.couplings.to_scipy(), expected, atol=1e-6)


def test_a_regular_graph_is_at_the_temperature_of_its_branching():
    coupling = 0.5**0.5  # each step of a walk on a 3-regular graph has two ways on
    weights = bethe_hessian(of(nx.petersen_graph())).couplings.weights
    np.testing.assert_allclose(weights, coupling / (1 - coupling**2), rtol=1e-5)


@pytest.mark.parametrize(
    "graph",
    [
        lambda: planted(3),
        lambda: planted(20),
        lambda: of(nx.karate_club_graph()),
        lambda: of(nx.ring_of_cliques(12, 9)),
        lambda: of(nx.complete_graph(3)),
        lambda: of(nx.complete_graph(200)),
        lambda: of(
            nx.disjoint_union_all([nx.bipartite.random_graph(60, 20, 0.4, seed) for seed in range(3)])
        ),
        lambda: of(nx.random_labeled_tree(100, seed=1)),
    ],
)
def test_pairs_above_the_threshold_equal_a_dense_solve(graph):
    operator = bethe_hessian(graph())
    values, vectors = exact(operator)
    found = solve(operator, threshold=THRESHOLD)
    count = found.counts[0]
    assert found.converged
    assert count == (values > THRESHOLD).sum()
    np.testing.assert_allclose(found.values[0, :count], values[:count], rtol=1e-4)
    cosines = np.linalg.svd(vectors[:, :count].T @ (operator.mass[:, None] * found.vectors[:, :count]))[1]
    assert (cosines > 0.999).all()


def test_the_reported_residual_is_the_true_one():
    operator = bethe_hessian(planted(4))
    found = solve(operator, tolerance=0.05, min_products=0)
    vectors, values, mass = found.vectors[:, :4], found.values[0, :4], operator.mass[:, None]
    errors = operator.couplings.to_scipy() @ vectors / mass - values * vectors
    np.testing.assert_allclose(found.residuals[0, :4], np.sqrt((mass * errors**2).sum(0)) / values, atol=1e-4)


def test_a_fixed_count_equals_scipy():
    operator = bethe_hessian(planted(4, nodes=3000))
    expected = eigsh(
        operator.couplings.to_scipy().astype(float), 6, sp.diags(operator.mass.astype(float)), which="LA"
    )[0]
    np.testing.assert_allclose(solve(operator, count=6).values[0, :6], expected[::-1], rtol=1e-3)


def test_a_warm_start_is_cheaper_and_the_block_follows_the_count():
    few, many = bethe_hessian(planted(3)), bethe_hessian(planted(12))
    cold = solve(few)
    assert solve(few, cold.vectors, top=cold.values[0, 0]).products < cold.products / 2
    grown = solve(many, cold.vectors)
    assert (grown.counts[0], grown.vectors.shape[1]) == (12, 16)
    shrunk = solve(few, grown.vectors)
    assert (shrunk.counts[0], shrunk.vectors.shape[1]) == (3, 8)


def test_each_part_has_its_own_spectrum():
    graphs = [planted(2), of(nx.complete_graph(6)), planted(5)]
    bounds = np.cumsum([0, *(graph.nodes for graph in graphs)])
    together = solve(bethe_hessian(Csr.from_scipy(sp.block_diag([g.to_scipy() for g in graphs])), bounds))
    assert together.counts.tolist() == [2, 1, 5]
    for graph, values, count in zip(graphs, together.values, together.counts, strict=True):
        np.testing.assert_allclose(values[:count], exact(bethe_hessian(graph))[0][:count], rtol=1e-4)


@pytest.mark.parametrize(
    ("starved", "status"), [(["WARM"], "recovered"), (["WARM", "RECOVERY"], "unconverged")]
)
def test_a_solve_that_falls_short_is_recorded(monkeypatch, starved, status):
    live, snapshots = Tracker(), synthetic.generate(steps=2).snapshots
    live.update(snapshots[0])
    monkeypatch.setattr(embedding, "TOLERANCE", 1e-4)
    for name in starved:
        monkeypatch.setattr(embedding, f"{name}_PRODUCTS", 1)
    figures = live.update(snapshots[1]).diagnostics
    assert figures["solver_status"] == status
    assert (figures["solver_residual"] <= 1e-4) == (status == "recovered")
    assert figures["communities"] == 5


def test_the_embedding_stays_comparable_between_steps():
    live = Tracker()
    steps = [live.update(edges) for edges in synthetic.generate(steps=4, degree=20).snapshots]
    before, after = (step.embedding.sort("node").select("^x.*$").to_numpy() for step in steps[-2:])
    assert before.shape[1] == 5
    assert all(np.corrcoef(one, other)[0, 1] > 0.8 for one, other in zip(before.T, after.T, strict=True))


@pytest.mark.parametrize("overrides", [{}, {"communities": 4}])
def test_the_warm_start_sees_groups_that_touch_no_old_node(blocks, overrides):
    groups, live = [range(start, start + 30) for start in range(0, 120, 30)], Tracker(**overrides)
    live.update(blocks(groups[:2], across=0))
    coordinates = live.update(blocks(groups, across=0)).embedding.select("^x.*$").to_numpy()
    assert coordinates.shape == (120, 4)
    assert np.linalg.norm(coordinates, axis=1).min() > 0.1


def test_a_cold_solve_of_a_large_graph_finds_a_full_block():
    """Here the first rounds see only the bulk, and a bold filter would wipe out half of the columns."""
    edges = synthetic.generate(nodes=200_000, communities=8, steps=1, degree=10, mixing=0.4).snapshots[0]
    operator = bethe_hessian(read_graph(edge_frame(edges))[1])
    assert solve(operator, threshold=THRESHOLD, tolerance=0.03).counts.tolist() == [8]
