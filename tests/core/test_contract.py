"""What holds for any stream: repeatability, bookkeeping, saving, and clear refusals."""

import io
import json
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import tracker
from tracker import InputError, Tracker, codec, compiled, scores, stages, state, synthetic

PAIR = pl.DataFrame({"source": [1], "target": [2]})


@pytest.fixture(scope="module")
def snapshots():
    random = np.random.default_rng(0)
    drawn = synthetic.lifecycle(nodes=600, turnover=0.02).snapshots
    return [edges.with_columns(weight=random.lognormal(0, 1, edges.height)) for edges in drawn]


@pytest.fixture(scope="module")
def reference(snapshots):
    return tracker.track(snapshots)


@pytest.mark.parametrize(
    "change",
    [
        lambda edges: edges.sample(fraction=1, shuffle=True, seed=1),
        lambda edges: edges.rename({"source": "target", "target": "source"}),
        lambda edges: edges.with_columns(pl.col("weight") * 1000),
        lambda edges: edges.with_columns(pl.col("weight") * 0.001),
        lambda edges: edges.cast({"source": pl.UInt16, "target": pl.Float64}).lazy(),
        lambda edges: edges.to_pandas(),
        lambda edges: nx.from_pandas_edgelist(
            edges.to_pandas(), edge_attr=True, create_using=nx.MultiDiGraph
        ),
    ],
)
def test_the_form_of_a_snapshot_changes_nothing(snapshots, reference, assert_same, change):
    assert_same(tracker.track(map(change, snapshots)), reference)


def test_text_ids_give_the_same_partition(snapshots, reference):
    text = tracker.track(edges.cast({"source": pl.String, "target": pl.String}) for edges in snapshots)
    assert text.memberships.equals(reference.memberships.cast({"node": pl.String}))


@pytest.mark.parametrize("threads", [1, 5])
def test_the_thread_count_changes_nothing(snapshots, reference, assert_same, monkeypatch, threads):
    monkeypatch.setattr(compiled, "MIN_THREADED_WORK", 500)
    monkeypatch.setattr(compiled, "thread_count", lambda: threads)
    assert_same(tracker.track(snapshots), reference)


def test_saving_and_loading_at_every_step_changes_nothing(snapshots, reference, assert_same, tmp_path):
    live, parts = Tracker(), []
    for edges in snapshots:
        live.save(tmp_path / "state")
        live = Tracker.load(tmp_path / "state")
        live.copy().update(snapshots[0])  # a copy must leave no trace
        parts.append(live.update(edges).tables())
    assert_same(tracker.Timeline.from_tables(parts), reference)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_a_failed_update_leaves_the_tracker_as_it_was(snapshots, monkeypatch):
    live, before, after = Tracker(), io.BytesIO(), io.BytesIO()
    for edges in snapshots[:3]:
        live.update(edges)
    live.save(before)
    monkeypatch.setattr(stages, "_follow", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        live.update(snapshots[3])
    live.save(after)
    assert before.getvalue() == after.getvalue()


def test_a_tracker_saved_in_format_1_goes_on():
    """The file holds five days of a ring of four cliques, of which the last has died. Never rewrite it."""
    live = Tracker.load(Path(__file__).with_name("format-1.npz"))
    step = live.update(nx.relabel_nodes(nx.ring_of_cliques(4, 6), str), date(2025, 2, 1))
    assert (step.index, step.communities["community"].to_list()) == (5, [0, 1, 2, 3])
    assert step.events["kind"].to_list() == ["revival"]


def test_a_newer_or_broken_file_is_refused(tmp_path):
    header = json.dumps({"format": codec.FORMAT_VERSION + 1}).encode()
    np.savez(tmp_path / "newer.npz", header=np.frombuffer(header, np.uint8))
    with pytest.raises(InputError, match="Upgrade"):
        Tracker.load(tmp_path / "newer.npz")
    Tracker().save(tmp_path / "cut")
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:900])
    with pytest.raises(InputError, match="not a whole saved tracker"):
        Tracker.load(tmp_path / "cut")


EDGES = st.lists(
    st.tuples(st.integers(0, 24), st.integers(0, 4), st.sampled_from([0.0, 1.0, 1.0, 7.5])), max_size=70
)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(EDGES, min_size=1, max_size=9), st.sampled_from([{}, {}, {"communities": 3}, {"half_life": 0.1}])
)
def test_the_tables_of_any_stream_agree_with_each_other(stream, overrides):
    live, homes = Tracker(**overrides), {}
    for rows in stream:
        rows = [(node, node // 6 * 6 + offset, weight) for node, offset, weight in rows]
        step = live.update(pl.DataFrame(rows, schema=["source", "target", "weight"], orient="row"))
        members = step.tables()["memberships"]
        assert members["node"].is_unique().all()
        assert {node for row in rows for node in row[:2]} <= set(members["node"])
        assert set(members.filter("active")["node"]) == {
            n for a, b, w in rows if w and a != b for n in (a, b)
        }
        assert members["confidence"].is_between(0, 1).all()
        for node, before, after in step.moves.select("node", "before", "after").rows():
            assert homes.get(node) == before
            homes[node] = after
        placed = members.drop_nulls("community")
        assert {node: home for node, home in homes.items() if home is not None} == dict(
            placed["node", "community"].rows()
        )
        assert dict(step.communities["community", "size"].rows()) == dict(
            placed["community"].value_counts().rows()
        )
        assert step.diagnostics["communities"] == step.communities.height
        assert np.hypot(step.positions["x"].to_numpy(), step.positions["y"].to_numpy()).max(initial=0) < 1.001


def test_the_state_follows_the_remembered_graph():
    steps = tracker.track(synthetic.generate(nodes=300, steps=80, turnover=0.1).snapshots).steps
    assert steps["nodes"].max() < 600
    assert steps["remembered_edges"][-1] < 1.2 * steps["remembered_edges"][10]


@pytest.mark.parametrize(("half_life", "steps"), [("12h", 0.5), (timedelta(days=3), 3), (2, 2)])
def test_a_given_half_life_holds(snapshots, half_life, steps):
    timeline = tracker.track(
        zip((datetime(2025, 1, day) for day in (1, 2, 3)), snapshots, strict=False), half_life=half_life
    )
    assert timeline.steps["half_life"][-1] == pytest.approx(steps)


def test_late_rows_enter_the_memory_by_their_age(snapshots):
    live = Tracker(half_life=1)
    for time, edges in enumerate(snapshots[:6]):
        live.update(edges, time)
    late = pl.DataFrame({"source": [-1, -2, -3], "target": [-4, -5, -6], "time": [5.5, 4.0, 0.0]})
    step = live.update(snapshots[6], 6, late=late)
    assert step.diagnostics["late_rows"] == 3
    assert set(step.memberships.filter(pl.col("node") < 0, ~pl.col("active"))["node"]) == {-1, -2, -4, -5}
    live.update(snapshots[7], 7)
    assert set(live.update(snapshots[8], 8).memberships.filter(pl.col("node") < 0)["node"]) == {-1, -4}


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (PAIR.rename({"source": "from"}), "no 'source' column, only 'from'"),
        (pl.DataFrame({"source": ["a", None], "target": ["b", "c"]}), "Row 1 has no source"),
        (pl.DataFrame({"source": [1.5], "target": [2.0]}), "inexact"),
        *(
            (PAIR.with_columns(weight=pl.lit(bad)), "Row 0 .* has weight")
            for bad in (-1, np.nan, np.inf, None, "x")
        ),
        (sp.csr_array((2, 3)), "square"),
        (nx.Graph([(1, "1")]), "both written '1'"),
        ("edges.csv", "Cannot take a str"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises(InputError, match=message):
        Tracker().update(edges)


@pytest.mark.parametrize(
    "times",
    [
        (2, 2),
        (2, 1),
        (2, None),
        (None, 2),
        (2, date(2025, 1, 1)),
        (1, "soon"),
        (1, np.nan),
        (None, np.datetime64("NaT")),
    ],
)
def test_bad_times_are_refused(times):
    live = Tracker()
    live.update(PAIR, times[0])
    with pytest.raises(InputError, match=r"time|kind"):
        live.update(PAIR, times[1])


@pytest.mark.parametrize(
    "overrides",
    [
        {"seed": -1},
        {"communities": 0},
        {"half_life": 0},
        {"half_life": "a while"},
        {"refine": "x"},
        {"device": "tpu"},
    ],
)
def test_bad_overrides_are_refused(overrides):
    with pytest.raises(InputError, match=next(iter(overrides))):
        Tracker(**overrides)


def test_the_main_job_does_not_import_torch():
    program = "import sys, tracker, networkx as nx; tracker.track([nx.wheel_graph(9)]); "
    program += "print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_times_in_several_zones_come_back_in_the_first():
    paris = ZoneInfo("Europe/Paris")
    times = [datetime(2025, 1, 1, tzinfo=paris), datetime(2025, 1, 2, tzinfo=timezone(timedelta(hours=-5)))]
    column = tracker.track((time, PAIR) for time in times).steps["time"]
    assert (column.dtype.time_zone, column.to_list()) == ("Europe/Paris", times)


def test_a_given_half_life_fades_silent_communities_too(blocks):
    live = Tracker(half_life="1d")
    live.update(blocks([range(30), range(30, 60)]), date(2025, 1, 1))
    assert live.update(PAIR + 100, date(2025, 6, 1)).diagnostics["remembered_edges"] == 1


def test_a_large_graph_in_community_order_is_tracked_as_well(monkeypatch):
    monkeypatch.setattr(state, "CACHED_NODES", 100)
    planted = synthetic.generate(nodes=600, steps=6, switching=0.1, degree=20)
    timeline = tracker.track([*planted.snapshots, planted.snapshots[-1]])
    assert timeline.memberships.filter(step=1)["community"].rle().len() < 300
    assert scores.step_ami(planted.labels, timeline.memberships) > 0.97
    assert timeline.moves.filter(step=6).is_empty()


def test_more_edges_than_can_be_numbered_are_refused(monkeypatch):
    ring = nx.to_pandas_edgelist(nx.ring_of_cliques(3, 6))
    monkeypatch.setattr("tracker.arrival.MAX_EDGES", 2 * len(ring) - 1)
    live = tracker.Tracker()
    live.update(ring)
    with pytest.raises(tracker.InputError, match="shorter window or half-life"):
        live.update(ring)
    assert live.update(ring[1:]).diagnostics["communities"] == 3
