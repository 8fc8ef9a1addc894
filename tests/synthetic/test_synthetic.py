from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracker import InputError, synthetic
from tracker.synthetic import Birth, Death, Merge, Revival, Split


def members(planted, step, community):
    return set(planted.labels.filter(step=step, community=community)["node"])


def inside_share(planted, step):
    label = dict(planted.labels.filter(step=step).select("node", "community").iter_rows())
    edges = planted.snapshots[step]
    return sum(label[a] == label[b] for a, b in edges.iter_rows()) / edges.height


@pytest.mark.parametrize("mixing", [0, 0.3, 1])
@pytest.mark.parametrize("survival", [0, 0.8])
def test_degree_and_mixing_hold_at_every_step(mixing, survival):
    planted = synthetic.generate(
        nodes=4000, communities=4, steps=5, degree=8, mixing=mixing, switching=0.2, edge_survival=survival
    )
    for step in (0, 4):
        assert 2 * planted.snapshots[step].height / 4000 == pytest.approx(8, rel=0.03)
        assert inside_share(planted, step) == pytest.approx(1 - mixing + mixing / 4, abs=0.02)


def test_edges_survive_at_the_given_rate():
    first, second = synthetic.generate(nodes=4000, steps=2, edge_survival=0.7).snapshots
    assert first.join(second, on=["source", "target"]).height / first.height == pytest.approx(0.7, abs=0.02)


def test_sizes_are_as_unequal_as_asked():
    labels = synthetic.generate(nodes=7000, communities=3, imbalance=4, steps=1).labels
    assert labels.group_by("community").len().sort("community")["len"].to_list() == pytest.approx(
        [4000, 2000, 1000], abs=2
    )


def test_nodes_come_and_go():
    planted = synthetic.generate(nodes=4000, steps=2, turnover=0.1, absence=0.2)
    second = planted.labels.filter(step=1)["node"]
    assert second.len() == pytest.approx(3200, rel=0.03)
    assert (second >= 4000).mean() == pytest.approx(0.1, abs=0.02)


def test_events_do_what_their_rows_say():
    planted = synthetic.lifecycle()
    assert planted.events.rows() == [
        (4, "split", 0, [6]),
        (8, "merge", 1, [2]),
        (12, "birth", 7, []),
        (16, "death", 3, []),
        (22, "revival", 3, []),
    ]
    assert members(planted, 4, 0) | members(planted, 4, 6) == members(planted, 3, 0)
    assert len(members(planted, 4, 6)) == 80
    assert members(planted, 8, 1) == members(planted, 7, 1) | members(planted, 7, 2)
    assert members(planted, 12, 7) == set(range(1200, 1400))
    assert not members(planted, 15, 3) & set(planted.labels.filter(step=16)["node"])
    assert members(planted, 22, 3) == members(planted, 15, 3)


def test_a_scattered_community_keeps_its_nodes_in_the_graph():
    planted = synthetic.generate(steps=2, events=[Death(1, 0, scatter=True)])
    assert planted.labels.filter(step=1).height == 1000
    assert not members(planted, 1, 0)


@pytest.mark.parametrize("every", [timedelta(hours=1), timedelta(milliseconds=5)])
@pytest.mark.parametrize("start", [datetime(2025, 1, 1), datetime(2025, 1, 1, tzinfo=UTC)])
def test_timestamped_rows_fall_in_their_windows(start, every):
    planted = synthetic.generate(nodes=100, steps=3)
    rows = planted.timestamped(start, every)
    assert rows["time"].is_sorted()
    for step, edges in enumerate(planted.snapshots):
        inside = pl.col("time").is_between(start + step * every, start + (step + 1) * every, closed="left")
        assert rows.filter(inside).drop("time").equals(edges)


@pytest.mark.parametrize(
    ("given_settings", "message"),
    [
        ({"mixing": 1.5}, "from 0 to 1"),
        ({"degree": float("nan")}, "at least 0"),
        ({"nodes": 3}, "communities is 5"),
        ({"events": [Birth(10)]}, "outside the stream"),
        ({"events": [Birth(1, size=0)]}, "no members"),
        ({"events": [Split(1, 9)]}, "not alive"),
        ({"events": [Split(1, 0, share=1)]}, "one side empty"),
        ({"events": [Merge(1, 0, 0)]}, "with itself"),
        ({"events": [Revival(1, 0)]}, "Death before"),
    ],
)
def test_impossible_settings_are_refused(given_settings, message):
    with pytest.raises(InputError, match=message):
        synthetic.generate(**given_settings)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {"nodes": st.integers(5, 60), "seed": st.integers(0, 99), "imbalance": st.floats(1, 50)}
        | dict.fromkeys(["mixing", "switching", "edge_survival", "turnover", "absence"], st.floats(0, 1))
    )
)
def test_any_stream_is_a_repeatable_simple_graph_on_its_labelled_nodes(given_settings):
    planted, again = (synthetic.generate(steps=3, **given_settings) for _ in range(2))
    assert planted.labels.equals(again.labels)
    assert planted.timestamped().height == sum(edges.height for edges in planted.snapshots)
    for step, edges in enumerate(planted.snapshots):
        assert edges.equals(again.snapshots[step])
        assert (edges["source"] < edges["target"]).all()
        assert not edges.is_duplicated().any()
        assert {*edges["source"], *edges["target"]} <= set(planted.labels.filter(step=step)["node"])
