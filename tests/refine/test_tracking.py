"""Refinement as users meet it: through the Tracker and the command."""

import subprocess
import sys
from functools import cache
from io import BytesIO

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tracker
from tracker import scores, synthetic

NODES = 1000
THIN = synthetic.generate(nodes=NODES, communities=4, steps=6, degree=5, mixing=0.4, switching=0.04, seed=1)


def features_at(step, strength=1.5, planted=THIN):
    labels = planted.labels.filter(step=step)
    values = np.random.default_rng(step).normal(size=(labels.height, 8))
    values += strength * np.eye(8)[labels["community"].to_numpy()]
    return pl.DataFrame(values).with_columns(labels["node"])


@cache
def tracked(strength=None, refine="mincut", device="cpu"):
    windows = (
        tracker.Window(edges, features=None if strength is None else features_at(step, strength))
        for step, edges in enumerate(THIN.snapshots)
    )
    return tracker.track(windows, refine=refine, device=device)


def test_noisy_features_add_accuracy(device):
    refined, plain = tracked(1.5, device=device), tracked(refine=None)
    gain = scores.step_ami(THIN.labels, refined.memberships) - scores.step_ami(THIN.labels, plain.memberships)
    assert gain > 0.03
    assert refined.steps["refined"].all() and refined.steps["refinement"].str.starts_with("kept: ").all()


@pytest.mark.parametrize("strength", [None, 0.0])
def test_a_refinement_that_is_not_kept_changes_nothing(strength):
    refined, plain = tracked(strength), tracked(refine=None)
    assert not refined.steps["refined"].any()
    assert refined.steps["refinement"].str.starts_with("not kept: ").all()
    assert_frame_equal(*(t.memberships.filter("active").sort("step", "node") for t in (refined, plain)))
    assert_frame_equal(refined.events, plain.events)


def test_a_restart_row_order_and_the_type_of_ids_change_nothing():
    live, steps = tracker.Tracker(refine="mincut", device="cpu"), []
    for index, edges in enumerate(THIN.snapshots[:4]):
        features = features_at(index).reverse().cast({"node": pl.String})
        steps.append(live.update(edges.reverse().cast(pl.String), features=features).memberships)
        live.save(saved := BytesIO())
        live = tracker.Tracker.load(BytesIO(saved.getvalue()))
    expected = tracked(1.5, device="cpu").memberships.filter(pl.col("step") < 4).cast({"node": pl.String})
    assert_frame_equal(pl.concat(steps), expected, check_exact=True)


def test_it_follows_a_split_and_a_merge_and_invents_no_event():
    events = [synthetic.Split(3, 0), synthetic.Merge(7, 1, absorbed=2)]
    planted = synthetic.generate(nodes=800, communities=4, steps=11, turnover=0.03, events=events, seed=2)
    windows = [
        tracker.Window(e, features=features_at(i, 2.0, planted)) for i, e in enumerate(planted.snapshots)
    ]
    timeline = tracker.track(windows, refine="mincut")
    assert timeline.steps["communities"].gather([0, 6, 10]).to_list() == [4, 5, 4]
    assert timeline.steps["refined"].all()
    assert scores.event_scores(planted.events, timeline.events).f1 == 1


def test_features_place_a_node_with_no_edges_and_move_it_when_they_change():
    teams = pl.DataFrame({"node": range(25), "team": [*"a" * 8, *"b" * 8, *"c" * 8, "b"]})
    live = tracker.Tracker(refine="mincut")

    def update(features, without):
        graph = nx.ring_of_cliques(3, 8)
        graph.remove_edge(2, without)
        found = live.update(graph, features=features).memberships
        assert not found.filter(node=24)["active"].item()
        return dict(found.select("node", "community").iter_rows())

    for found in (update(teams, 3), update(None, 4)):
        assert found[24] == found[8] != found[16]
    found = update(pl.DataFrame({"node": [24], "team": ["c"]}), 5)
    assert found[24] == found[16]


def test_bad_features_leave_the_tracker_as_it_was():
    live = tracker.Tracker(refine="mincut", device="cpu")
    with pytest.raises(tracker.InputError, match="infinite"):
        live.update(THIN.snapshots[0], features=pl.DataFrame({"node": [0], "x": [np.inf]}))
    step = live.update(THIN.snapshots[0], features=features_at(0))
    assert_frame_equal(step.memberships, tracked(1.5, device="cpu").memberships.filter(step=0))


def test_the_command_reads_features_from_a_file(tmp_path):
    files = [tmp_path / f"day{step}.csv" for step in range(2)]
    for edges, path in zip(THIN.snapshots, files, strict=False):
        edges.write_csv(path)
    features_at(0, 3.0).write_csv(tmp_path / "people.csv")
    options = ["--out", tmp_path / "store", "--refine", "mincut", "--features", tmp_path / "people.csv"]
    subprocess.run([sys.executable, "-m", "streams", "track", *files, *options], check=True)

    from streams import open_store

    timeline = open_store(tmp_path / "store")
    assert timeline.steps["refined"].to_list() == [True, True]
    assert scores.step_ami(THIN.labels, timeline.memberships) > 0.8


def odd_features(kind, nodes, rng):
    groups = nodes // 8
    columns = {
        "team": {"team": groups.astype(str).astype(object) + "x"},
        "names": {"name": [f"n{node}" for node in nodes]},
        "holes": {"x": np.where(rng.random(len(nodes)) < 0.7, np.nan, groups)},
        "constant": {"x": np.ones(len(nodes))},
        "wide": {f"x{i}": rng.normal(groups, 1) * 10.0 ** (i % 40 - 20) for i in range(70)},
        "words": {"words": [[f"w{w}" for w in rng.integers(0, 50, 9) + 50 * group] for group in groups]},
    }
    return pl.DataFrame({"node": nodes, **{name: list(cells) for name, cells in columns[kind].items()}})


@pytest.mark.filterwarnings("error")
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.sampled_from([None, "team", "names", "holes", "constant", "wide", "words"]),
            st.sampled_from([1, 2, 5, 30, 45]),
        ),
        min_size=2,
        max_size=5,
    )
)
def test_any_run_of_graphs_and_features_gives_sound_tables(steps):
    live, rng = tracker.Tracker(refine="mincut"), np.random.default_rng(0)
    for index, (groups, kind, described) in enumerate(steps):
        graph = nx.planted_partition_graph(groups, 8, 0.9, 0.02, seed=index)
        features = kind and odd_features(kind, rng.permutation(45)[:described], rng)
        found = live.update(graph, features=features).memberships
        assert found["confidence"].is_between(0, 1).all() and found["node"].is_unique().all()
        assert set(graph) | set(features["node"] if kind else ()) <= set(found["node"])
