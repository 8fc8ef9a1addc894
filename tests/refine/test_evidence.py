"""The closed forms and the label-free tests, against scikit-learn and cases worked by hand."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tracker.refine.encoding import Codes
from tracker.refine.evidence import fit_edges, fit_features
from tracker.refine.forecast import Record, graded, make_forecast


def codes_of(x):
    return Codes(x.astype(np.float32), np.ones(len(x), bool), np.eye(x.shape[1]))


def adjacency(graph):
    return sp.csr_array(nx.to_scipy_sparse_array(graph, nodelist=sorted(graph), dtype=np.float32))


def test_discriminants_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    x = (rng.normal(size=(3000, 5)) + 1.5 * np.eye(3, 5)[labels]) @ rng.normal(size=(5, 5)) + 2
    fit = fit_features(codes_of(x), labels, 3)
    ours = softmax(x @ fit.weights + fit.bias + np.log(np.bincount(labels)), 1)
    assert fit.directions == 2
    assert_allclose(ours, LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x), atol=2e-3)


@pytest.mark.parametrize(
    ("nodes", "width", "count"), [(30, 64, 2), (100, 1, 2), (240, 16, 10), (2000, 64, 200)]
)
def test_noise_has_no_direction(nodes, width, count):
    rng = np.random.default_rng(1)
    fits = (
        fit_features(codes_of(rng.normal(size=(nodes, width))), rng.integers(count, size=nodes), count)
        for _ in range(30)
    )
    assert not any(fit.directions for fit in fits)


def test_a_dozen_nodes_show_a_clear_feature():
    labels = np.repeat([0, 1], 6)
    assert fit_features(codes_of(np.eye(2)[labels]), labels, 2).directions == 1


def test_two_cliques_and_a_bridge_by_hand():
    fit = fit_edges(adjacency(nx.barbell_graph(5, 0)), np.repeat([0, 1], 5), 2)
    share = (20 + 1) / (21 + 2)  # with the two edges placed by chance
    assert (fit.chance, fit.inside, fit.outside) == pytest.approx((0.5, 2 * share, 2 * (1 - share)))


class TestForecast:
    truth = np.repeat([0, 1, 2], 100)
    rough = np.where(np.arange(300) % 5, truth, (truth + 1) % 3)
    nodes = pl.Series(np.arange(300))
    before, after = (adjacency(nx.planted_partition_graph(3, 100, 0.08, 0.01, seed=seed)) for seed in (0, 1))

    def grade(self, plain, refined, snapshot):
        return graded(Record(), make_forecast(self.nodes, plain, refined, self.before), self.nodes, snapshot)

    def test_the_truer_partition_leads(self):
        assert self.grade(self.rough, self.truth, self.after).deviations > 4
        assert self.grade(self.truth, self.rough, self.after).deviations < -4

    def test_one_big_community_gains_nothing_by_its_size(self):
        assert self.grade(self.truth, self.truth.clip(0, 1), self.after).deviations < -4

    def test_edges_that_were_seen_prove_nothing(self):
        assert self.grade(self.rough, self.truth, self.before) == Record()

    def test_nodes_are_matched_by_id(self):
        order = np.random.default_rng(0).permutation(300)
        forecast = make_forecast(self.nodes, self.rough, self.truth, self.before)
        moved = graded(
            Record(), forecast, self.nodes.gather(order).cast(pl.String), self.after[order][:, order]
        )
        assert moved.lead == pytest.approx(self.grade(self.rough, self.truth, self.after).lead)
