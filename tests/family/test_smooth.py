from datetime import datetime

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.planted_graphs import mean_overlap, two_groups
from tracker import InputError, Window, detectability_threshold, scores, smooth, synthetic, tables, track


def later_events(timeline):
    return timeline.events.filter(pl.col("step") > 0).select("step", "kind").rows()


@pytest.mark.parametrize(("alpha", "published"), [(0.9, 0.521), (1.2, 0.748)])
def test_the_spectral_stage_reaches_the_published_overlap(alpha, published):
    streams = [two_groups(alpha, seed=seed) for seed in range(2)]

    def overlap(*given, **options):
        runs = (smooth(one.snapshots, *given, beliefs=False, **options) for one in streams)
        return np.mean(
            [mean_overlap(one.labels, run.memberships) for one, run in zip(streams, runs, strict=True)]
        )

    assert overlap(2, 0.7, solver="eigenvectors") > published - 0.03
    assert overlap(2, 0.7, solver="filter") > published - 0.05
    assert overlap() > published - 0.05


def test_seeing_the_future_beats_streaming_and_confidence_is_calibrated():
    planted = synthetic.generate(nodes=1500, communities=4, steps=14, degree=4, mixing=0.45, switching=0.05)
    timeline = smooth(planted.snapshots)
    ours, streamed = (
        scores.tracked_ami(planted.labels, t.memberships) for t in (timeline, track(planted.snapshots))
    )
    assert ours > streamed + 0.05
    assert scores.calibration_error(planted.labels, timeline.memberships) < 0.03
    assert later_events(timeline) == []
    assert timeline.steps["persistence"][0] == pytest.approx(0.95, abs=0.025)


def test_the_signal_is_alpha_over_its_threshold():
    signal = smooth(two_groups(1.5, 3000).snapshots, 2, 0.7).steps["signal"]
    assert signal.mean() == pytest.approx(1.5 / detectability_threshold(4, 0.7), rel=0.1)


@pytest.mark.parametrize("churn", [{}, {"absence": 0.2, "turnover": 0.02, "switching": 0.02, "seed": 1}])
def test_planted_events_are_found_and_splits_and_merges_at_their_own_step(churn, tmp_path):
    planted = synthetic.lifecycle(**churn)
    timeline = smooth(planted.snapshots)
    assert scores.event_scores(planted.events, timeline.events).f1 == 1
    assert {(4, "split"), (8, "merge"), (12, "birth"), (22, "revival")} <= set(later_events(timeline))
    assert scores.step_ami(planted.labels, timeline.memberships) > 0.97
    timeline.report(tmp_path / "report.html")
    assert "split" in (tmp_path / "report.html").read_text()


def test_a_graph_that_never_changes_keeps_its_communities():
    planted = synthetic.generate(nodes=600, communities=4, steps=1)
    timeline = smooth(planted.snapshots * 8)
    assert scores.tracked_ami(planted.labels.drop("step"), timeline.memberships) > 0.97
    assert later_events(timeline) == [] and timeline.moves.filter(pl.col("step") > 0).is_empty()


@pytest.mark.parametrize(
    ("nodes", "steps", "survival"), [(100, 5, 0), (100, 20, 0.5), (800, 4, 0.9), (300, 6, 1)]
)
def test_random_graphs_have_no_community(nodes, steps, survival):
    noise = synthetic.generate(nodes=nodes, steps=steps, degree=8, mixing=1, edge_survival=survival)
    assert smooth(noise.snapshots).communities.is_empty()


def test_more_groups_than_the_block_has_columns():
    planted = synthetic.generate(nodes=2400, communities=60, steps=3, switching=0.02)
    assert smooth(planted.snapshots).steps["communities"].to_list() == [60] * 3


def test_weights_alone_can_hold_the_groups():
    graph = nx.complete_graph(40)
    nx.set_edge_attributes(
        graph, {(a, b): 1e50 * (1 + 5 * (a % 2 == b % 2)) for a, b in graph.edges}, "weight"
    )
    assert scores.overlap([0, 1] * 60, smooth([graph] * 3).memberships["community"]) == 1


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_given_count_is_kept(count):
    planted = synthetic.generate(nodes=400, communities=4, steps=4)
    timeline = smooth(planted.snapshots, count, 1.0)
    assert timeline.steps["communities"].to_list() == [count] * 4


def test_times_idle_nodes_and_empty_snapshots():
    cliques = nx.relabel_nodes(nx.ring_of_cliques(3, 6), str)
    windows = [
        (datetime(2025, 1, 1), cliques),
        (datetime(2025, 1, 2), nx.empty_graph(["idle"])),
        Window(cliques.subgraph(map(str, range(1, 18))), datetime(2025, 1, 3), provisional=True),
    ]
    timeline = smooth(iter(windows))
    assert timeline.steps.select("provisional", "nodes", "active", "communities").rows() == [
        (False, 18, 18, 3),
        (False, 19, 0, 3),
        (True, 18, 17, 3),
    ]
    assert timeline.memberships.filter(node="0")["community"].n_unique() == 1
    for name in tables.TABLES:
        assert timeline.scan(name).collect_schema() == track(windows).scan(name).collect_schema()
    assert smooth([]).steps.is_empty()


def test_row_order_and_id_type_change_nothing():
    snapshots = synthetic.generate(nodes=300, steps=4, switching=0.1).snapshots
    first, second = smooth(snapshots), smooth([edges.reverse().cast(pl.String) for edges in snapshots])
    assert_frame_equal(first.memberships.cast({"node": pl.String}), second.memberships)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.tuples(*[st.integers(0, 11)] * 2, st.integers(0, 3)), max_size=30), max_size=5),
    st.sampled_from(
        [{}, {"beliefs": False}, {"solver": "eigenvectors"}, {"persistence": 0}, {"communities": 2}]
    ),
)
def test_any_small_history_gives_sound_tables(history, options):
    schema = dict.fromkeys(["source", "target", "weight"], pl.Int64)
    timeline = smooth([pl.DataFrame(rows, schema, orient="row") for rows in history], **options)
    table = timeline.memberships
    assert timeline.steps.height == len(history) and table["confidence"].is_between(0, 1).all()
    for step, rows in enumerate(history):
        assert set(table.filter(step=step)["node"]) >= {end for row in rows for end in row[:2]}
    assert timeline.communities["size"].sum() == table["community"].count()


@pytest.mark.parametrize(
    ("snapshots", "options", "message"),
    [
        (nx.path_graph(3), {}, "sequence of snapshots"),
        ([(2, nx.path_graph(3)), (1, nx.path_graph(3))], {}, "time order"),
        ([Window(nx.path_graph(3), features=[1, 2, 3])], {}, "no node features"),
        ([nx.path_graph(3)], {"communities": 4}, "only 3"),
        ([nx.path_graph(3)], {"persistence": 2}, "probability"),
        ([nx.path_graph(3)], {"solver": "quick"}, "Choose one of"),
    ],
)
def test_bad_input(snapshots, options, message):
    with pytest.raises(InputError, match=message):
        smooth(snapshots, **options)


def test_the_beliefs_do_no_harm_near_the_threshold():
    planted = two_groups(0.9, seed=1)
    assert mean_overlap(planted.labels, smooth(planted.snapshots).memberships) > 0.47


@pytest.mark.parametrize("repeats", [2, 4])
def test_cliques_that_part_and_join(repeats):
    whole, parted = (
        nx.disjoint_union_all(map(nx.complete_graph, sizes)) for sizes in ([20, 12], [12, 8, 12])
    )
    assert later_events(smooth([whole] * repeats + [parted] * repeats)) == [(repeats, "split")]
    assert later_events(smooth([parted] * repeats + [whole] * repeats)) == [(repeats, "merge")]
