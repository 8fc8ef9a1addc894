"""Refinement of one attributed graph, through `tracker.detect`."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import normalized_mutual_info_score

import tracker
from tracker.scores import ami

TRUTH = np.repeat(np.arange(4), 250)
GRAPH = nx.to_scipy_sparse_array(nx.planted_partition_graph(4, 250, 0.02, 0.002, seed=0))
NOISE = np.random.default_rng(0).normal(size=(1000, 8))
USEFUL = NOISE + 2 * np.eye(4, 8)[TRUTH]


def labels(graph=GRAPH, communities=4, **options):
    return tracker.detect(graph, communities, **options).memberships["community"].fill_null(-1).to_numpy()


def test_features_improve_on_the_spectral_partition(device):
    assert ami(TRUTH, labels(features=USEFUL, refine="mincut", device=device)) > ami(TRUTH, labels()) + 0.1


@pytest.mark.parametrize(
    "features", [None, NOISE, np.eye(4)[np.arange(1000) % 4]], ids=["none", "noise", "across"]
)
def test_features_unrelated_to_the_graph_do_no_harm(features):
    assert ami(TRUTH, labels(features=features, refine="mincut")) > ami(TRUTH, labels()) - 0.005


def test_a_frame_equals_a_matrix_in_any_unit_of_weight():
    frame = pl.DataFrame(USEFUL).with_columns(node=np.arange(1000)).reverse()
    expected = labels(features=USEFUL, refine="mincut")
    assert (labels(GRAPH * 1e-6, features=frame, refine="mincut") == expected).all()


def test_features_place_isolated_nodes():
    graph = nx.disjoint_union(nx.barbell_graph(6, 0), nx.empty_graph(3))
    teams = pl.DataFrame({"node": range(14), "team": list("aaaaaabbbbbbba")})
    found = labels(graph, None, features=teams, refine="mincut")
    assert found[0] != found[11]
    assert found[12:].tolist() == [found[11], found[0], -1]


def test_a_partition_that_cannot_be_bettered_is_left_alone():
    graph = nx.barbell_graph(6, 0)
    found = tracker.detect(graph, refine="mincut")
    assert not found.refinement.kept and found.refinement.reason.startswith("not kept")
    assert found.memberships.equals(tracker.detect(graph).memberships)


def test_features_invent_no_communities_in_a_random_graph():
    graph = nx.gnp_random_graph(100, 0.1, seed=0)
    assert (labels(graph, None, features=USEFUL[::10], refine="mincut") == -1).all()


@pytest.mark.parametrize(("name", "count", "floor"), [("cora", 7, 0.52), ("citeseer", 6, 0.42)])
def test_citation_graphs(public_data, name, count, floor):
    from benchmarks.citation import load

    adjacency, words, subjects = load(public_data / "citation" / f"{name}.npz")
    found = labels(adjacency, count, features=words, refine="mincut")
    assert normalized_mutual_info_score(subjects[subjects >= 0], found[subjects >= 0]) > floor
