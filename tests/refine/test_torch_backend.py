"""The eigensolver over the torch operator, against the compiled operator and a dense solve."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from tracker.graph.csr import Csr
from tracker.spectral.bethe import bethe_hessian
from tracker.spectral.solver import solve
from tracker.spectral.torch_backend import TorchOperator


def operator_of(*group_counts):
    """One part for each count, of that many planted groups and an isolated node."""
    parts = []
    for groups in group_counts:
        graph = nx.planted_partition_graph(groups, 90, 0.15, 0.01, seed=groups)
        graph.add_node(-1)
        parts.append(nx.to_scipy_sparse_array(graph))
    bounds = np.cumsum([0, *(part.shape[0] for part in parts)])
    return bethe_hessian(Csr.from_scipy(sp.block_diag(parts)), bounds)


@pytest.mark.parametrize("factors", [(1, 0, 0), (0.5, -0.3, -1), (0, 0.4, 2)])
def test_each_operation_equals_the_compiled_one(device, factors):
    compiled = operator_of(4, 1, 2)
    rng = np.random.default_rng(0)
    vectors, other = rng.normal(size=(2, compiled.bounds[-1], 8)).astype(np.float32)
    rotations, values = rng.normal(size=(3, 8, 8)), rng.normal(size=(3, 8))
    results = []
    for operator in (compiled, TorchOperator(compiled, device)):
        block, image = operator.put(vectors), operator.put(other if factors[2] else other * np.nan)
        operator.put_rows(block, np.arange(0, len(vectors), 7), other[::7, :5])
        operator.multiply(block, image, *factors)
        products = operator.project(block, image)
        errors = operator.rotate(block, image, rotations, values)
        results.append([*products, errors, operator.get(block), operator.get(image)])
    for theirs, ours in zip(*results, strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("group_counts", [(3,), (9,), (4, 2, 3)])
def test_the_solver_finds_the_dense_eigenvalues(device, group_counts):
    compiled = operator_of(*group_counts)
    spectrum = solve(TorchOperator(compiled, device), threshold=1.05)
    scale = compiled.mass**-0.5
    symmetric = compiled.couplings.to_scipy().toarray() * scale * scale[:, None]
    assert spectrum.converged and tuple(spectrum.counts) == group_counts
    for part, count in enumerate(group_counts):
        rows = slice(*compiled.bounds[part : part + 2])
        exact = np.linalg.eigvalsh(symmetric[rows, rows])[::-1]
        assert_allclose(spectrum.values[part, :count], exact[:count], rtol=1e-3)


def test_a_graph_with_no_edges_has_no_eigenvalue_over_one(device):
    assert solve(TorchOperator(bethe_hessian(Csr.empty(5)), device)).counts.tolist() == [0]
