from datetime import datetime, timedelta

import networkx as nx
import numpy as np
import polars as pl
import pytest

import tracker
from tracker import Tracker, scores, synthetic

A, B, C, D = (range(start, start + 40) for start in (0, 40, 80, 120))


def story(timeline):
    events = timeline.events.filter(pl.col("step") > 0)
    return events.select("kind", "community", "others", "size_before", "size_after").rows()


def id_of(timeline, node, step):
    return timeline.memberships.filter(node=node, step=step)["community"].item()


@pytest.fixture(params=["fresh draws", "the same cliques"])
def run(request, blocks):
    """Tracks phases of four snapshots each."""
    chances = {} if request.param == "fresh draws" else {"inside": 1, "across": 0}
    return lambda *phases: tracker.track(blocks(groups, **chances) for groups in phases for _ in range(4))


@pytest.mark.parametrize("others", [[C], [C, D]])
def test_the_larger_side_of_a_split_keeps_the_id(run, others):
    timeline = run([range(80), *others], [range(50), range(50, 80), *others])
    assert story(timeline) == [("split", id_of(timeline, 0, 0), [id_of(timeline, 79, 7)], 80, 50)]
    event = timeline.events.row(-1, named=True)
    assert event["members"] == list(range(50, 80))
    assert event["step"] <= 5
    assert id_of(timeline, 0, 7) == id_of(timeline, 0, 0)


@pytest.mark.parametrize("others", [[], [C, D]])
def test_the_larger_side_of_a_merge_keeps_the_id(run, others):
    timeline = run([range(30), range(30, 80), *others], [range(80), *others])
    [(kind, community, absorbed, _, size)] = story(timeline)
    assert (kind, community, absorbed, size) == ("merge", id_of(timeline, 79, 0), [id_of(timeline, 0, 0)], 80)
    assert timeline.events["step"][-1] <= 6


@pytest.mark.parametrize("others", [[B], [B, C]])
def test_a_group_is_born_dies_and_returns_with_its_id(run, others):
    timeline = run([A, *others], [A, *others, D], [A, *others], [A, *others], [A, *others, D])
    born = id_of(timeline, 120, 4)
    assert story(timeline) == [
        ("birth", born, [], 0, 40),
        ("death", born, [], 40, 0),
        ("revival", born, [], 0, 40),
    ]
    assert timeline.events["step"].to_list()[-3:] == [4, 9, 16]


def test_one_of_two_groups_dies(run):
    timeline = run([A, B], [A], [A])
    assert story(timeline) == [("death", id_of(timeline, 40, 0), [], 40, 0)]
    assert id_of(timeline, 0, 11) == id_of(timeline, 0, 0)


def test_growth_and_shrinkage(run):
    timeline = run([A, B, C], [[*A, *range(200, 220)], B, C], [A, B, C], [A, B, C])
    first = id_of(timeline, 0, 0)
    assert story(timeline) == [("grow", first, [], 40, 60), ("shrink", first, [], 60, 40)]


def test_two_nodes_that_join_change_no_id(run):
    timeline = run([A, B, C], [[*A, 200, 201], B, C])
    assert story(timeline) == []
    assert id_of(timeline, 200, 4) == id_of(timeline, 0, 0) == id_of(timeline, 0, 7)
    assert timeline.communities.filter(step=4, changed=True).select("community", "joined", "left").rows() == [
        (id_of(timeline, 0, 0), 2, 0)
    ]


def test_a_node_that_changes_sides_is_one_move(blocks):
    live = Tracker()
    for _ in range(4):
        before = live.update(blocks([A, B, C]))
    step = live.update(blocks([A[1:], [0, *B], C]))
    old, new = (before.memberships.filter(node=node)["community"].item() for node in (0, 40))
    assert step.moves.select("node", "before", "after").rows() == [(0, old, new)]
    assert step.changed == sorted([old, new])


def test_a_group_drawn_from_all_the_others_is_a_birth(blocks):
    old = [range(start, start + 100) for start in range(0, 500, 100)]
    new = [*([node for node in group if node % 10] for group in old), range(0, 500, 10)]
    timeline = tracker.track(blocks(groups, 0.2, 0.003) for groups in [old] * 4 + [new] * 4)
    assert [row[0] for row in story(timeline)] == ["birth"]
    assert timeline.events["step"][-1] <= 6


def test_structure_that_dissolves_leaves_no_community(blocks):
    groups = [range(start, start + 100) for start in range(0, 500, 100)]
    snapshots = [blocks(groups, 0.1, 0.004) for _ in range(4)] + [
        blocks(groups, 0.02, 0.02) for _ in range(10)
    ]
    assert tracker.track(snapshots).steps["communities"][-1] == 0


def test_a_slowly_changing_graph_does_not_shatter():
    planted = synthetic.generate(
        nodes=3000, communities=30, steps=12, degree=8, switching=0.015, edge_survival=0.99
    )
    timeline = tracker.track(planted.snapshots)
    assert story(timeline) == []
    assert set(timeline.steps["communities"]) == {30}


def test_nights_and_thin_windows_kill_nothing(blocks):
    day = [blocks([A, B, C]) for _ in range(6)]
    night = [blocks([A[:6]], 0.5) for _ in range(14)] + [pl.DataFrame()] * 3
    start = datetime(2025, 1, 6)
    timeline = tracker.track(
        (start + timedelta(hours=hour), edges) for hour, edges in enumerate(day + night + day)
    )
    assert story(timeline) == []
    assert timeline.moves.filter(pl.col("step") > 0).is_empty()


def test_a_group_that_keeps_its_own_hours_dies_at_most_once(blocks):
    week = [[A, B, C]] * 5 + [[A, B]] * 3
    timeline = tracker.track(blocks(groups) for groups in week * 4)
    assert [row[0] for row in story(timeline)] == ["death", "revival"]


def test_absences_are_no_growth():
    assert story(tracker.track(synthetic.generate(nodes=600, steps=12, absence=0.2).snapshots)) == []


def test_a_snapshot_with_nodes_and_no_edges_is_an_empty_step(blocks):
    live = Tracker()
    assert live.update(nx.empty_graph(5)).memberships["community"].to_list() == [None] * 5
    before = live.update(blocks([A, B]))
    step = live.update(nx.empty_graph(5))
    assert (step.diagnostics["edges"], step.changed, step.events.height) == (0, [], 0)
    assert step.memberships["community"].equals(before.memberships["community"])
    assert not step.memberships["active"].any()


@pytest.mark.parametrize("history", [0, 5])
def test_the_same_snapshot_again_changes_nothing(history):
    snapshots = synthetic.generate(
        nodes=800, degree=5, mixing=0.35, switching=0.1, steps=history + 1
    ).snapshots
    timeline = tracker.track(snapshots + [snapshots[-1]] * 12)
    assert timeline.events.filter(pl.col("step") > history).is_empty()
    assert not timeline.communities.filter(step=history + 1)["changed"].any()
    # Nodes that the snapshot lacks are forgotten in the end, and nothing else moves.
    moves = timeline.moves.filter(pl.col("step") > history)
    assert moves["after"].is_null().all()
    assert set(moves["node"]).isdisjoint(snapshots[-1].to_numpy().ravel())


@pytest.mark.parametrize("seed", range(3))
def test_planted_events_are_found_and_no_others(seed):
    planted = synthetic.lifecycle(seed=seed)
    found = scores.event_scores(planted.events, tracker.track(planted.snapshots).events)
    assert np.array(found).tolist() == [1, 1, 1]


@pytest.mark.parametrize("history", [1, 5])
@pytest.mark.parametrize("half", [5, 20])
def test_a_clique_that_falls_in_two_splits_at_once(history, half):
    whole, halves = nx.complete_graph(2 * half), nx.disjoint_union_all([nx.complete_graph(half)] * 2)
    timeline = tracker.track([whole] * history + [halves])
    assert story(timeline) == [("split", 0, [1], 2 * half, half)]


def test_members_that_change_cliques_merge_nothing(blocks):
    before, after = (blocks([range(cut), range(cut, 20)], 1, 0) for cut in (10, 6))
    timeline = tracker.track([before] * 3 + [after] * 3)
    assert sorted(row[0] for row in story(timeline)) == ["grow", "shrink"]


def test_a_star_is_born_and_dies():
    stars = [nx.disjoint_union_all([nx.star_graph(15)] * count) for count in (3, 4, 3)]
    assert [row[0] for row in story(tracker.track(one for one in stars for _ in range(4)))] == [
        "birth",
        "death",
    ]


def test_a_night_shift_kills_no_day_group(blocks):
    hours = ([[A, B, C, D]] * 9 + [[D]] * 15) * 2 + [[A, B, C, D]]
    start = datetime(2025, 1, 6)
    timeline = tracker.track(
        (start + timedelta(hours=hour), blocks(groups)) for hour, groups in enumerate(hours)
    )
    assert story(timeline) == []


def test_one_crowded_window_ends_nothing(blocks):
    usual = [blocks([A, B, C, D]) for _ in range(9)]
    assert story(tracker.track([*usual[:5], blocks([range(160)], 0.6), *usual[5:]])) == []


def test_merges_do_not_delay_the_next_event(blocks):
    phases = [[A, B, C, D], [range(80), range(80, 160)], [A, B, C, D]]
    timeline = tracker.track(blocks(groups) for groups in phases for _ in range(6))
    assert timeline.events.filter(kind="split")["step"].to_list() == [12, 12]


def test_groups_that_all_grow_early(blocks):
    small = [group[:24] for group in (A, B, C)]
    assert [row[0] for row in story(tracker.track([blocks(small), blocks([A, B, C])]))] == ["grow"] * 3
