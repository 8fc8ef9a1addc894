import numpy as np
import polars as pl
import pytest

from benchmarks.planted_graphs import explicit_matrix, two_groups
from tracker import detectability_threshold
from tracker.family.continuity import _best_paths
from tracker.family.dynamical import DynamicalOperator, critical_couplings
from tracker.family.history import sketch
from tracker.family.recording import Recording


def test_the_operator_is_the_papers_matrix_with_absences_summed_out():
    nodes, h, xi = 40, 0.7, 0.3
    snapshots = two_groups(1.5, nodes, 4).snapshots
    snapshots[1] = snapshots[1].filter(pl.min_horizontal("source", "target") > 9)
    recording = Recording.of(snapshots)
    layers, entries = recording.layers, np.ones_like(recording.layers.graph.weights)
    operator = DynamicalOperator(layers, h, xi * entries, entries)

    steps = np.repeat(np.arange(4), np.diff(layers.bounds))
    kept = steps * nodes + recording.nodes.to_numpy()[layers.nodes]
    full = explicit_matrix(snapshots, nodes, h, xi).toarray()
    hessian = np.linalg.inv(np.linalg.inv(full)[np.ix_(kept, kept)])
    edges = layers.graph.to_scipy().toarray() * xi / (1 - xi**2)
    strengths = edges.sum(1)
    expected = np.outer(strengths, strengths / np.bincount(steps, strengths)[steps]) * (
        steps[:, None] == steps
    )

    vectors = operator.put(np.random.default_rng(0).normal(size=(len(kept), 16)))
    block, image = operator.blank(vectors), operator.blank(vectors)
    operator.lower(vectors, block)
    operator.multiply(block, image)
    gram, _ = operator.project(block, image)
    operator.lift(image, image)
    assert image == pytest.approx(np.linalg.solve(hessian + edges, (edges - expected) @ vectors), abs=1e-4)
    assert gram[0] == pytest.approx(vectors.T @ (hessian + edges) @ vectors, abs=0.01)


def test_the_temperature_is_the_papers():
    layers = Recording.of(two_groups(1, 4000).snapshots).layers
    couplings, _ = critical_couplings(layers, 0.7)
    assert couplings.mean() == pytest.approx(detectability_threshold(4, 0.7) / 6**0.5, rel=0.02)


def test_an_edge_that_lasts_is_one_edge():
    edges = two_groups(1, 300).snapshots[0]
    once, _ = critical_couplings(Recording.of([edges]).layers, 0.999)
    couplings, shares = critical_couplings(Recording.of([edges] * 5).layers, 0.999)
    assert shares == pytest.approx(0.2, rel=0.01)
    assert couplings == pytest.approx(once[0], rel=0.01)


@pytest.mark.parametrize("eta", [0.4, 0.7, 0.95])
def test_the_persistence_is_estimated(eta):
    layers = Recording.of(two_groups(1.6, 3000, 6, eta).snapshots).layers
    drawn = sketch(layers, None, None, "auto", 0)
    assert drawn.persistence == pytest.approx(eta, abs=0.07)
    assert drawn.directions.counts.tolist() == [1] * 6


def test_a_merge_needs_several_votes():
    votes = np.array([[-1, 1, 1, -1, -1, -1], [-1, -1, -1, -1, 1, 1], [1, 1, -1, 1, 1, 1]], float).T
    assert _best_paths(votes, 1.4).T.tolist() == [[0] * 6, [0, 0, 0, 0, 1, 1], [1] * 6]
