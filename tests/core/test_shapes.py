"""Graphs whose right answer is plain to see."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import tracker
from tracker import Tracker, scores, synthetic


def components(network):
    return {frozenset(nodes) for nodes in nx.connected_components(network)}


@pytest.mark.parametrize(
    "pieces",
    [
        [nx.complete_graph(2)] * 30,
        [nx.complete_graph(3)] * 2,
        [nx.complete_graph(4)] * 200,
        [nx.complete_graph(12)],
        [nx.complete_graph(60), nx.complete_graph(5)],
        [nx.complete_graph(30), nx.star_graph(12), nx.star_graph(12)],
        [nx.star_graph(20)] * 4,
        [nx.star_graph(300), nx.path_graph(3), nx.complete_graph(6)],
        [nx.complete_bipartite_graph(10, 3)] * 3,
    ],
)
def test_separate_pieces_are_the_communities_and_stay_so(pieces, groups_of):
    network, live = nx.disjoint_union_all(pieces), Tracker()
    assert groups_of(live.update(network)) == components(network)
    for turn in range(6):  # another weight each time, so that no step is skipped as a repeat
        nx.set_edge_attributes(network, turn + 2, "weight")
        step = live.update(network)
        assert groups_of(step) == components(network)
        assert step.events.is_empty()


@pytest.mark.parametrize(("count", "size"), [(2, 5), (4, 4), (3, 5), (40, 5), (300, 6), (6, 30)])
def test_a_ring_of_cliques_is_its_cliques(count, size, groups_of):
    expected = {frozenset(range(start, start + size)) for start in range(0, count * size, size)}
    assert groups_of(Tracker().update(nx.ring_of_cliques(count, size))) == expected


@pytest.mark.parametrize(("nodes", "chance"), [(100, 0.1), (30, 0.3), (300, 0.02), (2000, 0.0015), (60, 0.6)])
@pytest.mark.parametrize("weighted", [False, True])
def test_random_graphs_have_no_community(nodes, chance, weighted):
    for seed in range(4):
        live, random = Tracker(), np.random.default_rng(seed)
        for turn in range(4):
            network = nx.fast_gnp_random_graph(nodes, chance, 10 * seed + turn)
            for edge in network.edges if weighted else ():
                network.edges[edge]["weight"] = random.lognormal(0, 1.5)
            step = live.update(network)
            assert step.memberships["community"].null_count() == nodes
            assert step.events.is_empty()


def test_a_hub_that_touches_everyone_hides_nothing():
    planted = synthetic.generate(nodes=3000, steps=3, degree=8)
    hub = pl.DataFrame({"source": range(3000), "target": [-1] * 3000})
    timeline = tracker.track(pl.concat([edges, hub]) for edges in planted.snapshots)
    assert scores.step_ami(planted.labels, timeline.memberships) > 0.93


def test_customers_and_merchants_form_markets():
    random, live = np.random.default_rng(0), Tracker()
    for _ in range(4):
        customers = random.integers(0, 2000, 6000)
        markets = np.where(random.random(6000) < 0.9, customers % 4, random.integers(0, 4, 6000))
        step = live.update(
            pl.DataFrame({"source": customers, "target": 2000 + 4 * random.integers(0, 10, 6000) + markets})
        )
    assert scores.ami(step.memberships["node"] % 4, step.memberships["community"]) > 0.95


def test_groups_that_only_the_weights_show(groups_of):
    live, random = Tracker(), np.random.default_rng(0)
    low, high = np.triu_indices(60, 1)
    for _ in range(4):
        weights = np.where(low // 20 == high // 20, 10, 1) * random.lognormal(0, 0.3, len(low))
        step = live.update(pl.DataFrame({"source": low, "target": high, "weight": weights}))
        assert groups_of(step) == {frozenset(range(start, start + 20)) for start in (0, 20, 40)}
    assert step.diagnostics["saturation"] < 1


def test_every_named_node_has_a_row():
    network = nx.ring_of_cliques(3, 6)
    network.add_nodes_from([100, 101])
    network.add_edge(102, 102)
    members = Tracker().update(network).memberships
    assert members["node"].to_list() == [*range(18), 100, 101, 102]
    assert (
        members["active"].to_list()
        == members["community"].is_not_null().to_list()
        == [True] * 18 + [False] * 3
    )


@pytest.mark.parametrize("count", [1, 2, 4, 9])
def test_a_given_number_of_communities_holds(count):
    planted = synthetic.generate(nodes=400, communities=4, steps=4)
    timeline = tracker.track(planted.snapshots, communities=count)
    assert timeline.steps["communities"].to_list() == [count] * 4
    assert count != 4 or scores.step_ami(planted.labels, timeline.memberships) > 0.93


@pytest.mark.parametrize(("sizes", "inside"), [((100, 10, 10), 0.6), ((40, 5), 1), ((300, 30), 0.3)])
def test_small_groups_beside_a_giant(sizes, inside, blocks, groups_of):
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    assert groups_of(Tracker().update(blocks(groups, inside, 0.01))) == set(map(frozenset, groups))


def test_stars_whose_hubs_know_each_other(groups_of):
    network = nx.disjoint_union_all([nx.star_graph(30)] * 10)
    expected = components(network)
    nx.add_cycle(network, range(0, 310, 31))
    assert groups_of(Tracker().update(network)) == expected


def test_very_sparse_noise_ends_with_no_community():
    timeline = tracker.track(nx.gnm_random_graph(2000, 800, seed) for seed in range(8))
    assert timeline.steps["communities"][-1] == 0


@pytest.mark.parametrize(
    ("network", "count"), [(nx.ring_of_cliques(30, 4), 30), (nx.connected_caveman_graph(20, 4), 20)]
)
def test_small_cliques_in_a_long_ring_are_found_at_once(network, count):
    assert Tracker().update(network).communities["size"].to_list() == [4] * count
