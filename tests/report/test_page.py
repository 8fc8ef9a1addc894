"""What the report says and holds, read without a browser."""

import html
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracker
from tracker import InputError, Timeline
from tracker.report import axis, paths, payload


def words(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page[page.index("<main>") : page.index("</main>")]))


def names(page, data_in):
    return {found["id"]: found["name"] for found in data_in(page)["communities"]}


def paths_in(data):
    """Each node's community in each column, as the page's script works it out."""
    nodes, found = data["nodes"], {}
    starts = np.r_[0, np.cumsum(nodes["runCounts"], dtype=int)]
    for number, node in enumerate(nodes["ids"]):
        found[node] = np.full(len(data["columns"]["labels"]), -1)
        for run in range(starts[number], starts[number + 1]):
            found[node][nodes["runColumns"][run] :] = nodes["runCommunities"][run]
    return found


def test_the_opening_sentences(timeline):
    text = words(timeline.report())
    assert "60 nodes through 8 steps of 1 day, from 6 Jan 2025 to 15 Jan 2025" in text
    assert "the largest is Community 1 with 31 members" in text
    assert "one split and one merge" in text
    assert "62% of members never changed" in text  # 37 of 60
    assert "8 Jan 2025Community 3 split off from Community 0" in text


def test_a_random_graph_is_reported_as_having_no_structure():
    noise = tracker.synthetic.generate(nodes=300, steps=3, mixing=1)
    text = words(tracker.track(noise.snapshots).report())
    assert "No communities found" in text and "by chance" in text
    assert "Communities over time" not in text


def test_a_tracked_stream_has_the_paths_of_its_memberships(data_in):
    planted = tracker.synthetic.lifecycle(nodes=300, turnover=0.05, absence=0.1)
    tracked = tracker.track(planted.snapshots)
    found = paths_in(data_in(tracked.report()))
    rows = tracked.memberships.drop_nulls("community").select("node", "step", "community").rows()
    assert all(found[str(node)][step] == community for node, step, community in rows)
    assert sum((path >= 0).sum() for path in found.values()) == len(rows)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(-2, 3), min_size=6, max_size=6), min_size=1, max_size=9))
def test_paths_are_exact_even_when_steps_are_skipped(timeline_of, data_in, labels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(axis, "MAX_COLUMNS", 4)
        page = timeline_of(labels).report()
    data = data_in(page)
    steps = [int(label.removeprefix("step ")) for label in data["columns"]["labels"]]
    assert (steps[0], steps[-1]) == (0, len(labels) - 1) and len(steps) <= 4
    for node, path in paths_in(data).items():
        assert path.tolist() == [max(labels[step][int(node[1:])], -1) for step in steps]
    if len(labels) > 4 and data["bands"]["communities"]:
        assert f"of the {len(labels)} are drawn" in words(page)


def test_communities_are_named_after_what_members_share(timeline, people, data_in):
    # Member-steps: 140 of community 0's 164 are Red, and 160 of community 1's 184 are Blue.
    expected = {0: "Red, 85%", 1: "Blue, 86%", 2: "Green, 90%", 3: "<i>Gold</i>, 100%"}
    assert names(timeline.report(nodes=people), data_in) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("aaaabbbbcccccccc", ["a + b, 100%", "c, 100%"]),
        ("fmfmfmfmfmfmfmfm", ["Community 0", "Community 1"]),
        ("3333333344444444", ["floor 3, 100%", "floor 4, 100%"]),
        ("xxxxxxxxxxxxxxxx", ["Community 0", "Community 1"]),
        ("aaaaaa          ", ["a, 75%", "Community 1"]),
    ],
)
def test_names_are_given_only_where_they_tell_something(timeline_of, data_in, values, expected):
    halves = timeline_of([[0] * 8 + [1] * 8], nodes=list(range(16)))
    table = pd.DataFrame({"floor": list(values), "Node": np.arange(16.0)})
    assert list(names(halves.report(nodes=table), data_in).values()) == expected


def test_a_pandas_table_may_have_its_ids_as_index_and_blank_cells(timeline_of, data_in):
    table = pd.DataFrame({"floor": [2, 2, 2, None, 3, 3]}, index=pd.Index(range(6), name="who"))
    page = timeline_of([[0, 0, 0, 0, 1, 1]], nodes=list(range(6))).report(nodes=table)
    assert names(page, data_in) == {0: "floor 2, 75%", 1: "floor 3, 100%"}


def test_an_offline_result_has_a_report(data_in):
    planted = tracker.synthetic.generate(nodes=300, communities=3, steps=3)
    smoothed = tracker.smooth(planted.snapshots)
    assert (
        data_in(smoothed.report())["bands"]["sizes"].sum() == smoothed.memberships["community"].count() > 800
    )


def test_a_node_table_with_no_header_keeps_its_first_row(timeline_of, data_in, tmp_path):
    (tmp_path / "p.csv").write_text("n0,a\nn1,a\nn2,b\nn3,b\n")
    page = timeline_of([[0, 0, 1, 1]]).report(nodes=tmp_path / "p.csv")
    assert names(page, data_in) == {0: "a, 100%", 1: "b, 100%"}


def test_two_communities_never_share_a_name(timeline_of, data_in, tmp_path):
    (tmp_path / "p[1].csv").write_text("who,team\n" + "".join(f"n{i},{'ab'[i > 5]}\n" for i in range(12)))
    page = timeline_of([[0, 0, 0, 0, 1, 1] + [2] * 6]).report(nodes=tmp_path / "p[1].csv")
    assert names(page, data_in) == {0: "a, 100%", 1: "a #1, 100%", 2: "b, 100%"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"node": ["stranger"], "team": ["a"]}, "No id in the node table's column 'node'"),
        ({"node": ["person-09"] * 2, "team": ["a", "b"]}, "different rows for 'person-09'"),
        ({"node": ["person-09"]}, "at least one of names or attributes"),
        ({"node": ["person-09"], "tags": [["a"]]}, "Cannot read the node table"),
    ],
)
def test_a_bad_node_table_is_refused_and_the_old_report_kept(timeline, tmp_path, table, message):
    (tmp_path / "r.html").write_text("old")
    with pytest.raises(InputError, match=message):
        timeline.report(tmp_path / "r.html", nodes=pl.DataFrame(table))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_anonymise_leaves_out_ids_and_names_wherever_they_hide(timeline, people, data_in):
    team = pl.col("team")
    table = people.select(
        "id",
        "name",
        manager="Dr " + pl.col("name").last().over(team),
        reports_to=pl.col("id").last().over(team),
        surname=team.replace_strict({"Red": "Okafor"}, default="Lindqvist"),
        household=pl.col("name").last().over(team).str.split(" ").list.last(),
        team=team,
    )
    page = timeline.report(nodes=table, anonymise=True)
    assert not re.search("person-|Surname|Okafor|Lindqvist|山田|Neil", page)
    assert names(page, data_in)[1] == "Blue, 86%"


def test_anonymise_names_no_community_after_a_few_people(timeline_of, data_in):
    table = pl.DataFrame({"node": [f"n{i}" for i in range(8)], "street": ["Elm"] * 2 + ["Oak"] * 6})
    page = timeline_of([[0] * 2 + [1] * 6]).report(nodes=table, anonymise=True)
    assert names(page, data_in) == {0: "Community 0", 1: "Oak, 100%"}


def test_an_anonymised_page_does_not_depend_on_the_ids(timeline, lifecycle_of):
    renamed = lifecycle_of([int(i) for i in np.random.default_rng(1).permutation(60)])
    assert renamed.report(anonymise=True) == timeline.report(anonymise=True)


def test_the_same_tables_give_the_same_page(timeline, people):
    def shuffled(name):
        table = timeline.scan(name).collect()
        return table.sample(fraction=1, shuffle=True, seed=1).sort("step", maintain_order=True).lazy()

    assert Timeline(shuffled).report(nodes=people) == timeline.report(nodes=people)


def test_the_page_says_what_it_left_out(timeline_of, data_in, monkeypatch):
    monkeypatch.setattr(paths, "SEARCH_BYTES", 1000)
    monkeypatch.setattr(payload, "MAX_LISTED", 50)
    page = timeline_of(np.tile(np.arange(300) // 3, (2, 1))).report()
    searchable = len(data_in(page)["nodes"]["ids"])
    assert 50 < searchable < 100
    assert f"cover the {searchable} most active of 300 nodes" in words(page)
    assert "70 smaller communities are folded" in words(page)
    assert "the largest 50 of 100 communities" in words(page)


def test_the_first_steps_communities_are_no_births(timeline_of, data_in):
    births = [{"step": step, "kind": "birth", "community": step} for step in (0, 1)]
    page = timeline_of([[0, -2], [0, 1]], events=births).report()
    assert [event["community"] for event in data_in(page)["events"]] == [1]


def test_one_stray_position_does_not_shrink_the_map(timeline_of, data_in):
    stream = timeline_of([np.arange(2000) % 5])
    stray = pl.when(pl.col("node") == "n0").then(1e6).otherwise("x").alias("x")
    page = Timeline(lambda name: stream.scan(name).with_columns([stray] * (name == "positions"))).report()
    assert data_in(page)["nodes"]["places"].std() > 30


def test_missing_figures_leave_the_rest_intact(timeline, data_in):
    def scan(name):
        table = timeline.scan(name)
        blanks = {"memberships": {"confidence": pl.lit(None, pl.Float32)}, "steps": {"signal": float("nan")}}
        return table.clear() if name == "positions" else table.with_columns(**blanks.get(name, {}))

    data = data_in(Timeline(scan).report())
    assert data["nodes"]["places"] is None and data["curves"]["signal"] == [None] * 8
    assert set(data["nodes"]["runConfidences"]) == {paths.UNKNOWN_CONFIDENCE}


@pytest.mark.parametrize(
    ("times", "labels"),
    [
        ([None, None], ["step 0", "step 1"]),
        ([1999, 2000], ["1999", "2000"]),
        ([0.5, 1.0], ["0.5", "1"]),
        ([datetime(1999, 1, 1), datetime(2000, 1, 1)], ["1999", "2000"]),
        ([datetime(2024, 1, 1), datetime(2024, 2, 1)], ["Jan 2024", "Feb 2024"]),
        (
            [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=h) for h in (0, 1)],
            ["1 Jan 2024, 00:00", "1 Jan 2024, 01:00"],
        ),
        ([datetime(1970, 1, 1, 9), datetime(1970, 1, 2, 9)], ["day 1, 09:00", "day 2, 09:00"]),
    ],
)
def test_times_are_as_precise_as_they_need_to_be(timeline_of, data_in, times, labels):
    assert data_in(timeline_of([[0, 1]] * 2, times).report())["columns"]["labels"] == labels
