import itertools

import numpy as np
import pytest
import scipy.sparse as sp

from tracker.graph.csr import Csr
from tracker.partition.beliefs import Beliefs, Evidence
from tracker.partition.likelihood import Likelihood, Units
from tracker.partition.tuning import fit_cohesion

SHARES = np.full(3, 1 / 3, np.float32)


def full(beliefs):
    table = np.outer(1 - beliefs.rows[:, 4:].sum(1), beliefs.shares)
    for node, place in np.argwhere(beliefs.rows[:, :4] >= 0):
        table[node, int(beliefs.rows[node, place])] += beliefs.rows[node, 4 + place]
    return table


def test_beliefs_on_a_star_are_the_exact_marginals():
    # Three copies with turned labels keep the communities level, as they are in a large graph.
    edges, labels, cohesion = [(0, 1), (1, 2), (1, 3), (1, 4)], np.array([0, 2, 0, -1, 0]), 0.6
    tree = sp.coo_array((np.ones(4), np.transpose(edges)), shape=(5, 5))
    graph = Csr.from_scipy(sp.block_diag([tree + tree.T] * 3))
    turned = np.concatenate([np.where(labels < 0, -1, (labels + turn) % 3) for turn in range(3)])
    prior = Beliefs.from_labels(turned, SHARES, 0.7)

    exact = np.zeros((5, 3))
    for state in itertools.product(range(3), repeat=5):
        weight = full(prior)[range(5), state].prod()
        weight *= np.prod([1 - cohesion + 3 * cohesion * (state[a] == state[b]) for a, b in edges])
        exact[range(5), state] += weight
    found = Evidence(graph, graph.strengths(), cohesion, prior).propagate(sweeps=2)
    np.testing.assert_allclose(full(found)[:5], exact / exact.sum(1, keepdims=True), atol=2e-3)


def test_ageing_and_joining_follow_their_formulas():
    one, other = (Beliefs.from_labels(np.array(labels), SHARES, 0.8) for labels in ([0, 1, -1], [0, 2, 1]))
    np.testing.assert_allclose(full(one.aged(0.5)), 0.5 * full(one) + 0.5 * SHARES, atol=1e-6)
    product = full(one) * full(other)
    np.testing.assert_allclose(full(one.times(other)), product / product.sum(1, keepdims=True), atol=2e-3)


def test_cohesion_is_the_maximum_of_its_likelihood():
    odds = np.float32([5] * 68 + [0] * 32)  # five equal communities; 0.6 + 0.4 / 5 of the edges are inside
    assert fit_cohesion(odds, np.ones(100, np.float32), 0.3) == pytest.approx(0.6, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_moves_and_merges_never_lower_the_likelihood(seed):
    random = np.random.default_rng(seed)
    upper = sp.triu(sp.random_array((60, 60), density=0.15, rng=random), 1)
    graph = Csr.from_scipy(upper + upper.T)
    nodes, labels = Units.of_nodes(graph, graph.strengths()), random.integers(0, 9, 60).astype(np.int32)
    model = Likelihood(2 * nodes.volumes.sum())
    moved = model.moved(nodes, labels, nodes.grouped(labels, 9))
    merged = model.merged(nodes.grouped(moved, 9))[moved]
    first, second, third = (model.scores(nodes.grouped(one, 9)).sum() for one in (labels, moved, merged))
    assert first < second <= third + 1e-6
