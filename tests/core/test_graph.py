import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tracker import compiled
from tracker.graph import index
from tracker.graph.csr import Csr
from tracker.graph.edges import edge_frame
from tracker.graph.memory import FORGOTTEN, HABIT, remember
from tracker.graph.snapshot import read_graph
from tracker.graph.triangles import knit
from tracker.graph.weights import damped
from tracker.partition.likelihood import Units

ROWS = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.floats(0, 9, width=16)), max_size=60)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def frame(rows):
    rows = [*rows, *((node, node, 0.0) for node in range(12))]
    return pl.DataFrame(rows, schema=["source", "target", "weight"], orient="row")


def dense(rows):
    matrix = np.zeros((12, 12))
    for source, target, weight in rows:
        matrix[source, target] += weight * (source != target)
    return matrix + matrix.T


def graph(rows):
    return read_graph(edge_frame(frame(rows)))[1]


@quick
@given(ROWS)
def test_a_snapshot_is_the_symmetric_sum_of_its_rows(rows):
    np.testing.assert_allclose(graph(rows).to_scipy().toarray(), dense(rows), rtol=1e-6)


@quick
@given(ROWS, ROWS, st.sampled_from([0.0, 0.25, 1.0]))
def test_the_memory_equals_its_formula(old, new, decay):
    faded, fresh = decay * dense(old), dense(new)
    expected = np.where(fresh > 0, faded + fresh / (1 + HABIT * faded), faded * (faded >= FORGOTTEN))
    found = remember(graph(old), graph(new), decay)
    np.testing.assert_allclose(found.to_scipy().toarray(), expected, rtol=1e-5)
    assert 2 * found.edges == np.count_nonzero(expected)


@quick
@given(ROWS, st.lists(st.integers(0, 3), min_size=12, max_size=12))
def test_subgraphs_and_coarse_graphs_equal_the_dense_ones(rows, parts):
    whole, matrix, parts = graph(rows), dense(rows), np.array(parts, np.int32)
    chosen = np.array([7, 2, 3, 11, 0])
    expected = (matrix * (parts[:, None] == parts))[np.ix_(chosen, chosen)]
    np.testing.assert_allclose(whole.within(chosen, parts).to_scipy().toarray(), expected, rtol=1e-6)

    groups, members = Units.of_nodes(whole, whole.strengths()).grouped(parts, 4), np.eye(4)[parts]
    coarse = groups.graph.to_scipy().toarray() + np.diag(groups.inside)
    np.testing.assert_allclose(coarse, members.T @ matrix @ members, rtol=1e-5)


def test_threads_write_the_same_rows_as_one(monkeypatch):
    old, new = (
        Csr.from_scipy(nx.to_scipy_sparse_array(nx.gnm_random_graph(300, 900, seed))) for seed in (1, 2)
    )
    alone = remember(old, new, 0.5)
    monkeypatch.setattr(compiled, "MIN_THREADED_WORK", 1)
    monkeypatch.setattr(compiled, "thread_count", lambda: 7)
    assert all(map(np.array_equal, alone, remember(old, new, 0.5)))


@pytest.mark.parametrize("ids", [[10, 9, 100, 0], [-5, 3, 10**15, 20], [2**70, 5, 2**64, 17]])
def test_new_nodes_take_the_same_rows_as_integers_and_as_text(ids):
    numbers = pl.Series(ids, dtype=pl.Int128 if max(ids) > 2**63 else pl.Int64)
    rows = [index.extend(index.NO_NODES, given)[1] for given in (numbers, numbers.cast(pl.String))]
    assert np.array_equal(*rows)


def test_a_symmetric_matrix_counts_each_edge_once_and_a_directed_one_adds_both_ways():
    for matrix, weight in (([[0, 2], [2, 0]], 2), ([[0, 2], [3, 0]], 5)):
        assert read_graph(edge_frame(sp.csr_array(matrix)))[1].weights.tolist() == [weight, weight]


def test_triangles_and_spokes_are_knit():
    assert knit(graph([(0, 1, 1.0), (1, 2, 1.0), (0, 2, 1.0), (2, 3, 1.0)])) == 0.75
    assert knit(graph([(0, leaf, 1.0) for leaf in range(1, 10)] + [(10, 11, 1.0)])) == 0.9


@pytest.mark.parametrize("unit", [1e-200, 1e-3, 1e3, 1e200])
def test_damping_ignores_the_unit(unit):
    weights = np.array([1.0, 2, 3, 50, 1000])
    assert np.array_equal(damped(weights * unit, 0.5), damped(weights, 0.5))
