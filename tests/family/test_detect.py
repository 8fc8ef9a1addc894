import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.planted_graphs import classic, mean_overlap
from tracker import InputError, detect, scores, synthetic
from tracker.family.modes import Solver
from tracker.family.relatives import METHODS
from tracker.family.temperatures import Hessians
from tracker.graph.csr import Csr
from tracker.partition.kmeans import unit_rows

KARATE = nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)


def planted(**model):
    return synthetic.generate(**{"nodes": 1500, "steps": 1, "degree": 8, "mixing": 0.3} | model)


def labels(found):
    return found.memberships["community"].to_list()


@pytest.mark.parametrize(
    ("name", "overlap", "count"),
    [
        ("karate", 1, 2),
        ("dolphins", 0.935, 2),
        ("polblogs", 0.91, 8),
        ("football", 0.905, 10),
        ("polbooks", 0.729, 3),
    ],
)
def test_labelled_graphs_score_as_a_dense_solve_does(public_data, name, overlap, count):
    graph, truth = classic(public_data, name)
    assert scores.overlap(truth, labels(detect(graph, len(set(truth))))) > overlap - 0.01
    assert detect(graph).communities == count


def test_each_zeta_zeroes_its_eigenvalue_and_gives_its_column():
    graph = nx.to_scipy_sparse_array(nx.random_partition_graph([30, 40, 50], 0.3, 0.03, seed=1))
    adjacency, found, columns = graph.toarray(), detect(graph), []
    assert found.converged and len(found.zetas) == 3 and found.zetas[0] == 1
    for index, r in enumerate(found.zetas):
        values, vectors = np.linalg.eigh(np.diag(adjacency.sum(1) + r * r - 1) - r * adjacency)
        assert values[index] == pytest.approx(0, abs=1e-3)
        columns.append(vectors[:, index])
    expected = np.abs(unit_rows(np.column_stack(columns)))
    assert np.abs(found.embedding.drop("node").to_numpy()) == pytest.approx(expected, abs=0.02)


def test_rho_is_the_non_backtracking_radius():
    adjacency, unit = KARATE.toarray(), np.eye(34)
    companion = np.block([[adjacency, unit - np.diag(adjacency.sum(1))], [unit, 0 * unit]])
    radius = Hessians(Csr.from_scipy(KARATE), Solver()).radius
    assert radius == pytest.approx(np.linalg.eigvals(companion).real.max(), rel=2e-3)


@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_each_relative_gives_its_dense_eigenvector(method):
    found, adjacency = detect(KARATE, 2, method=method), KARATE.toarray().astype(float)
    degrees = adjacency.sum(1)
    matrix, index = {
        "fixed-bethe-hessian": (np.diag(degrees) - (found.zetas or [0])[0] * adjacency, 1),
        "laplacian": (np.diag(degrees) - adjacency, 1),
        "normalised-laplacian": (-adjacency / np.sqrt(np.outer(degrees, degrees)), 1),
        "regularised-laplacian": (-adjacency / np.sqrt(np.outer(*[degrees + degrees.mean()] * 2)), 1),
        "modularity": (np.outer(degrees, degrees) / degrees.sum() - adjacency, 0),
    }[method]
    vectors = np.linalg.eigh(matrix).eigenvectors[:, : index + 1]
    expected = vectors if method == "laplacian" else unit_rows(vectors)
    points = found.embedding.drop("node").to_numpy()
    assert points * np.sign(points[0] * expected[0]) == pytest.approx(expected, abs=0.01)


def test_optimal_temperatures_beat_the_fixed_one_on_heavy_tails():
    graph = planted(nodes=4000, communities=2, degree=4, degree_spread=1.5, mixing=0.5)
    optimal, fixed, plain = (
        mean_overlap(graph.labels, detect(graph.snapshots[0], 2, method=method).memberships)
        for method in list(METHODS)[:3]
    )
    assert optimal > fixed > plain


@pytest.mark.parametrize("count", [2, 5, 12])
def test_the_count_is_estimated_and_confidence_is_calibrated(count):
    graph = planted(communities=count, imbalance=2)
    found = detect(graph.snapshots[0])
    assert found.communities == count
    assert mean_overlap(graph.labels, found.memberships) > 0.85
    assert (
        scores.calibration_error(graph.labels, found.memberships.with_columns(step=pl.lit(0, pl.Int64)))
        < 0.04
    )
    assert found.modularity == pytest.approx(scores.modularity(graph.snapshots[0], found.memberships))


def test_more_groups_than_a_block_has_columns():
    assert detect(nx.ring_of_cliques(80, 6)).communities == 80


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_have_no_community(seed):
    heavy = planted(mixing=1, degree=4, degree_spread=1.3, seed=seed).snapshots[0]
    weighted = heavy.with_columns(weight=np.random.default_rng(seed).lognormal(0, 2, heavy.height))
    for graph in (nx.gnp_random_graph(100, 0.1, seed), nx.gnm_random_graph(800, 1200, seed), heavy, weighted):
        assert set(labels(detect(graph))) == {None}


def test_weights_alone_can_hold_the_groups_in_any_unit():
    sides = np.arange(60) < 30
    weights = np.where(sides[:, None] == sides, 5.0, 1.0)
    for unit in (1, 1e-60, 1e60):
        assert labels(detect(sp.csr_array(weights * unit))) == [0] * 30 + [1] * 30


def test_components_are_divided_apart_and_every_node_has_a_row():
    parts = [nx.barbell_graph(15, 0), nx.complete_graph(5), nx.path_graph(2), nx.empty_graph(1)]
    graph = nx.disjoint_union_all(parts)
    assert labels(detect(graph)) == [0] * 15 + [1] * 15 + [2] * 5 + [None] * 3
    given = detect(graph, 2)
    assert given.communities == 2 and labels(given).count(None) == 1
    assert given.memberships["active"].to_list() == [True] * 37 + [False]


def test_a_spare_community_goes_to_the_component_that_needs_it():
    graph = nx.disjoint_union(nx.complete_graph(30), nx.barbell_graph(8, 0))
    assert labels(detect(graph, 3)) == [0] * 30 + [1] * 8 + [2] * 8


def test_trees():
    assert labels(detect(nx.disjoint_union(nx.star_graph(3), nx.path_graph(3)))) == [0] * 4 + [1] * 3
    assert detect(nx.balanced_tree(2, 5)).communities == 0
    assert labels(detect(nx.path_graph(20), 2)) == [0] * 10 + [1] * 10


@pytest.mark.parametrize("graph", [nx.Graph(), nx.empty_graph(3)])
def test_no_edges(graph):
    found = detect(graph)
    assert (labels(found), found.communities, found.modularity) == ([None] * len(graph), 0, 0)


def test_row_order_and_id_type_change_nothing():
    edges = planted(nodes=400).snapshots[0]
    shuffled = edges.reverse().select(source="target", target="source").cast(pl.String)
    assert_frame_equal(detect(edges).memberships.cast({"node": pl.String}), detect(shuffled).memberships)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.integers(0, 14)] * 2, st.sampled_from([1, 1, 1, 1, 1, 0, 7, -1])), max_size=40),
    st.sampled_from([None, None, 1, 2, 3]),
)
def test_any_small_graph_gives_a_sound_table(rows, count):
    edges = pl.DataFrame(rows, {"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64}, orient="row")
    if count and count > detect(edges).memberships["active"].sum():
        count = None
    found = detect(edges, count)
    table = found.memberships
    assert table["node"].to_list() == sorted({end for row in rows for end in row[:2]})
    assert set(table["community"].drop_nulls()) == set(range(found.communities))
    assert found.communities <= (count or 15) and -1 <= found.modularity <= 1
    assert table["confidence"].is_between(0, 1).all()
    assert np.isfinite(found.embedding.to_numpy().astype(float)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"communities": 0}, "whole number"),
        ({"communities": 2.5}, "whole number"),
        ({"communities": 35}, "only 34"),
        ({"method": "louvain"}, "Choose one of"),
        ({"refine": "yes"}, "mincut"),
        ({"features": np.ones((34, 2))}, "mincut"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"seed": -1}, "whole number"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        detect(KARATE, **options)


def test_feature_rows_follow_the_graphs_own_order():
    pytest.importorskip("torch")
    graph = nx.Graph()
    graph.add_nodes_from(["lone", *range(59, -1, -1)])
    graph.add_edges_from(nx.random_partition_graph([30, 30], 0.3, 0.03, seed=0).edges)
    sides = np.array([node != "lone" and node < 30 for node in graph])
    features = np.random.default_rng(0).normal(size=(61, 6)) + 4 * sides[:, None] * [1, -1, 1, -1, 1, -1]
    found = dict(detect(graph, 2, features=features, refine="mincut").memberships[:, :2].iter_rows())
    assert found["lone"] == found["59"] != found["0"]


def test_the_torch_backend_gives_the_same_temperatures():
    torch = pytest.importorskip("torch")
    solvers = (Solver(), Solver(0, torch.device("cpu")))
    compiled, other = (Hessians(Csr.from_scipy(KARATE), solver).modes(2).zetas for solver in solvers)
    assert other == pytest.approx(compiled, abs=1e-3)
