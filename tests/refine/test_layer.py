"""The sparse layer against the paper's formulas, written densely and one graph at a time."""

import doctest

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from tracker import InputError
from tracker.refine import GraphBatch, MinCutPool, layer, mincut_losses, mincut_pool


def normalised(adjacency):
    degrees = adjacency.sum(1)
    scale = torch.diag(torch.where(degrees > 0, degrees.clamp_min(1e-300) ** -0.5, 0.0))
    return scale @ adjacency @ scale


def dense_pool(x, s, an):
    k = s.shape[1]
    cut = -torch.trace(s.T @ an @ s) / torch.trace(s.T @ torch.diag(an.sum(1)) @ s)
    orthogonality = ((s.T @ s) / (s.T @ s).norm() - torch.eye(k, dtype=s.dtype) / k**0.5).norm()
    pooled = s.T @ an @ s
    return s.T @ x, normalised(pooled - torch.diag(pooled.diag())), cut, orthogonality


def random_batch(sizes, seed):
    """Weighted graphs with self-loops, repeated edges and isolated nodes."""
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *sizes])
    parts = [rng.integers(0, size - 1, (2, 2 * size)) + at for size, at in zip(sizes, starts, strict=False)]
    edges = torch.tensor(np.concatenate(parts, 1))
    weights = torch.tensor(rng.uniform(0.2, 3, edges.shape[1]), requires_grad=True)
    x = torch.tensor(rng.normal(size=(starts[-1], 4)), requires_grad=True)
    return edges, weights, x, torch.repeat_interleave(torch.tensor(sizes))


def dense_adjacency(edges, weights, nodes):
    half = torch.zeros(nodes, nodes, dtype=weights.dtype).index_put(tuple(edges), weights, accumulate=True)
    return half + half.T


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(3, 40), min_size=1, max_size=5), st.integers(2, 6), st.integers(0, 1000))
def test_outputs_and_gradients_equal_the_dense_formulas(sizes, clusters, seed):
    torch.manual_seed(seed)
    edges, weights, x, batch = random_batch(sizes, seed)
    pool = MinCutPool(4, clusters, hidden=[5]).double()
    got = pool(x, GraphBatch.from_edges(edges, len(x), weights, batch))
    ours = [got.features, got.adjacency, got.cut_loss, got.orthogonality_loss]
    ours += [got.unpool(got.features), got.propagate_unpooled(x)]

    an = normalised(dense_adjacency(edges, weights, len(x)))
    per_graph = []
    for graph in range(len(sizes)):
        mine = batch == graph
        s = pool.assign(x[mine])
        features, adjacency, cut, orthogonality = dense_pool(x[mine], s, an[mine][:, mine])
        per_graph.append(
            (features, adjacency, cut, orthogonality, s @ features, s @ adjacency @ s.T @ x[mine])
        )
    columns = list(zip(*per_graph, strict=True))
    theirs = [*map(torch.stack, columns[:2]), *(torch.stack(c).mean() for c in columns[2:4])]
    theirs += map(torch.cat, columns[4:])

    inputs = [x, weights, *pool.parameters()]
    for mine, reference in zip(ours, theirs, strict=True):
        assert_close(mine, reference)
        probe = torch.randn_like(mine)
        gradients = [
            torch.autograd.grad(output, inputs, probe, retain_graph=True, materialize_grads=True)
            for output in (mine, reference)
        ]
        assert_close(*gradients)


def test_two_layers_in_a_row_equal_the_dense_formulas():
    edges, weights, x, _ = random_batch([30], 1)
    first, second = MinCutPool(4, 6).double(), MinCutPool(4, 3).double()
    once = first(x, GraphBatch.from_edges(edges, 30, weights))
    twice = second(once.features.flatten(0, 1), once.graphs)

    features, adjacency, _, _ = dense_pool(
        x, first.assign(x), normalised(dense_adjacency(edges, weights, 30))
    )
    features, adjacency, cut, orthogonality = dense_pool(features, second.assign(features), adjacency)
    assert_close(
        (twice.features[0], twice.adjacency[0], twice.loss), (features, adjacency, cut + orthogonality)
    )
    assert_close(torch.autograd.grad(twice.loss, x), torch.autograd.grad(cut + orthogonality, x))


def test_two_triangles_by_hand():
    graphs = GraphBatch.from_edges(torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 0, 4, 5, 3]]), 6)
    crisp = torch.eye(2).repeat_interleave(3, 0)
    assert [float(loss) for loss in mincut_losses(crisp, graphs)] == pytest.approx([-1, 0], abs=1e-6)
    vague = [float(loss) for loss in mincut_losses(torch.full((6, 2), 0.5), graphs)]
    assert vague == pytest.approx([-1, (2 - 2**0.5) ** 0.5])


def test_shares_make_unequal_clusters_orthogonal():
    graphs = GraphBatch.from_edges(torch.tensor([[0], [1]]), 4)
    s = torch.eye(2)[[0, 0, 0, 1]]
    assert mincut_losses(s, graphs)[1] > 0.4
    assert mincut_losses(s, graphs, shares=torch.tensor([75.0, 25.0]))[1] < 1e-6


def test_the_form_and_unit_of_the_edges_do_not_matter():
    edges, weights, x, _ = random_batch([20], 2)
    weights, x = weights.detach().float(), x.detach().float()
    expected = GraphBatch.from_edges(edges, 20, weights).propagate(x)
    for same in (
        GraphBatch.from_edges(torch.cat([edges, edges.flip(0)], 1).int(), 20, weights.repeat(2)),
        GraphBatch.from_edges(edges, 20, weights * 1e-20),
        GraphBatch.from_scipy(sp.csr_matrix(dense_adjacency(edges, weights, 20).numpy())),
    ):
        assert_close(same.propagate(x), expected)


@pytest.mark.parametrize("scale", [0.0, 1.0, 60.0, 1e3, 1e8])
@pytest.mark.parametrize("edges", [[[], []], [[0, 1, 5], [1, 2, 6]]])
@pytest.mark.parametrize("clusters", [1, 12])
def test_training_is_finite_with_isolated_nodes_empty_clusters_and_raw_attributes(scale, edges, clusters):
    torch.manual_seed(0)
    batch = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 3])  # graph 2 has no nodes, and graph 3 no edges
    graphs = GraphBatch.from_edges(torch.tensor(edges, dtype=torch.long), 9, batch=batch)
    x = torch.rand(9, 3) * scale
    layers = torch.nn.ModuleList([MinCutPool(3, clusters), MinCutPool(3, 2)])
    optimiser = torch.optim.Adam(layers.parameters(), lr=0.1)
    for _ in range(8):
        optimiser.zero_grad()
        once = layers[0](x, graphs)
        twice = layers[1](once.features.flatten(0, 1), once.graphs)
        loss = once.loss + twice.loss + once.adjacency.sum() + twice.adjacency.sum() + twice.features.mean()
        loss.backward()
        assert loss.isfinite() and all(part.grad.isfinite().all() for part in layers.parameters())
        optimiser.step()


def test_a_graph_too_large_for_a_dense_matrix_trains():
    nodes = 200_000  # 160 GB if dense
    ring = torch.arange(nodes)
    s = torch.eye(2).repeat_interleave(nodes // 2, 0).requires_grad_()
    pooled = mincut_pool(s, s, GraphBatch.from_edges(torch.stack([ring, ring.roll(1)]), nodes))
    pooled.loss.backward()
    assert pooled.cut_loss.item() == pytest.approx(-1 + 2 / nodes, abs=1e-6)
    assert s.grad.isfinite().all()


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([[0, 1], [1, 2], [2, 0]], {}, "2 x E"),
        ([[0], [3]], {}, "from 0 to 2"),
        ([[0], [1]], {"weights": torch.tensor([-1.0])}, "not negative"),
        ([[0], [1]], {"weights": torch.tensor([1.0, 1.0])}, "one weight for each edge"),
        ([[0], [1]], {"batch": torch.tensor([1, 1, 0])}, "rising order"),
        ([[0], [2]], {"batch": torch.tensor([0, 0, 1])}, "joins two graphs"),
    ],
)
def test_bad_graphs_are_refused(edges, options, message):
    with pytest.raises(InputError, match=message):
        GraphBatch.from_edges(torch.tensor(edges), 3, **options)


def test_features_of_the_wrong_length_are_refused():
    with pytest.raises(InputError, match="each of 3 nodes"):
        MinCutPool(2, 2)(torch.ones(4, 2), GraphBatch.from_edges(torch.tensor([[0], [1]]), 3))


def test_the_docstring_example_runs():
    assert doctest.testmod(layer) == (0, 3)


def test_each_device_agrees_with_the_cpu_in_double_precision(device):
    edges, weights, x, batch = random_batch([30, 7, 60], 3)
    pool = MinCutPool(4, 5).double()
    results = []
    for where, dtype in (("cpu", torch.float64), (device, torch.float32)):
        graphs = GraphBatch.from_edges(edges.to(where), 97, weights.to(where, dtype), batch.to(where))
        pooled = pool.to(where, dtype)(x.to(where, dtype), graphs)
        outputs = [pooled.loss, pooled.adjacency, pooled.unpool(pooled.features)]
        outputs += torch.autograd.grad(pooled.loss + pooled.adjacency.square().sum(), [x, weights])
        results.append([output.to("cpu", torch.float32) for output in outputs])
    assert_close(*results, atol=1e-4, rtol=1e-3)
