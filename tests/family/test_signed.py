import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs

from tracker import InputError, cluster_vectors, detect, scores
from tracker.family.vectors import DEGREE, similarity_graph


def gaussian_signed(mean, groups=2, nodes=3000, degree=10, offset=0.0):
    """Random pairs with weights N(+-mean, 1), for which the Nishimori beta is `mean`."""
    random = np.random.default_rng(0)
    truth = np.arange(nodes) % groups
    source, target = np.array(nx.gnm_random_graph(nodes, nodes * degree // 2, seed=0).edges).T
    weights = random.normal(np.where(truth[source] == truth[target], mean, -mean)) + offset
    return pl.DataFrame({"source": source, "target": target, "weight": weights}), truth


def overlap(truth, found):
    return scores.overlap(truth[found.memberships["node"].to_numpy()], found.memberships["community"])


@pytest.mark.parametrize("offset", [0, 0.8])
def test_the_nishimori_temperature_is_recovered(offset):
    edges, truth = gaussian_signed(0.6, offset=offset)
    found = detect(edges)
    assert found.communities == 2 and overlap(truth, found) > 0.85
    assert found.beta == pytest.approx(0.6, rel=0.1)
    assert found.memberships["confidence"].mean() == pytest.approx((1 + overlap(truth, found)) / 2, abs=0.03)
    assert detect(edges.with_columns(pl.col("weight") * 1e4)).beta == pytest.approx(
        found.beta / 1e4, rel=0.01
    )


def test_three_factions():
    edges, truth = gaussian_signed(1.0, groups=3, nodes=1200, degree=16)
    found = detect(edges)
    assert found.communities == 3 and overlap(truth, found) > 0.9


def test_a_spin_glass_has_no_community():
    assert detect(gaussian_signed(0, nodes=1000)[0]).communities == 0


def test_a_few_foes_do_not_hide_groups_of_friends():
    graph = nx.ring_of_cliques(3, 10)
    random = np.random.default_rng(0)
    for one, other in graph.edges:
        graph[one][other]["weight"] = random.integers(1, 6) if one // 10 == other // 10 else -1
    assert detect(graph).memberships["community"].to_list() == [0] * 10 + [1] * 10 + [2] * 10


def test_signed_modularity_by_hand():
    rows = [(a, b, 1 if a // 4 == b // 4 else -1) for a in range(8) for b in range(a)]
    edges = pl.DataFrame(rows, ["source", "target", "weight"], orient="row")
    assert detect(edges, 2).modularity == pytest.approx(12 / 28 * 0.5 + 16 / 28 * 0.5)
    with pytest.raises(InputError, match="negative weights"):
        detect(edges, method="laplacian")


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_two_gaussians_match_k_means(share):
    random = np.random.default_rng(0)
    truth = random.random(3000) < share
    points = random.normal(size=(3000, 300)) + truth[:, None] * 7 / 300**0.5 + 1e6
    best = scores.overlap(truth, KMeans(2, random_state=0, n_init=3).fit_predict(points))
    assert scores.overlap(truth, cluster_vectors(points)) > best - 0.02
    if share == 0.5:
        assert scores.overlap(truth, cluster_vectors(points, polish=False)) > best - 0.02


def test_the_similarity_graph_holds_inner_products_of_under_one_percent_of_pairs():
    points = np.random.default_rng(0).normal(size=(20_000, 3)).astype(np.float32)
    graph = similarity_graph(points, DEGREE, 0)
    assert graph.edges < 0.01 * 20_000 * 19_999 / 2
    row = slice(graph.offsets[7], graph.offsets[8])
    assert graph.weights[row] == pytest.approx(points[graph.neighbours[row]] @ points[7], abs=1e-5)


def test_unequal_blobs_are_counted_and_numbered_by_size():
    points, truth = make_blobs([800, 300, 150, 60], 20, random_state=2)
    assert cluster_vectors(points).tolist() == truth.tolist()


def test_digits():
    points, truth = load_digits(return_X_y=True)
    assert scores.overlap(truth, cluster_vectors(points, 10)) > 0.65


@pytest.mark.parametrize("points", [[[0.1, 3]] * 50, [[1, 2]]])
def test_identical_points_are_one_class(points):
    assert cluster_vectors(points).tolist() == [0] * len(points)


@pytest.mark.parametrize("points", [[], [1, 2, 3], [["a", "b"]], [[1, np.nan], [2, 3]], [[1], [2, 3]]])
def test_bad_points(points):
    with pytest.raises(InputError, match="points"):
        cluster_vectors(points)
