import csv
import json
import os
import stat
from datetime import datetime
from zoneinfo import ZoneInfo

import networkx as nx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tracker import InputError, Timeline, tables
from tracker.report import sheets

EXACT = [
    "+447911123456",
    "+1 (555) 010-9999",
    "-5",
    "-0.5e-3",
    "@ann",
    "@ann@example.org",
    "@山田",
    "007",
    "a=b",
    "'tis",
    'a,"b"\nc',
]
RUNNABLE = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "-2+3+cmd|x!A0",
    "@SUM(A1:A9)",
    " =1",
    "\t1",
    "\r1",
    "＝1",
    "-A1",
    "'=1+1",
    "@a\n=1",
]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def risky(timeline_of):
    nodes = [*EXACT, *RUNNABLE]
    return timeline_of([[0] * len(nodes)], nodes=nodes, events=[{"step": 0, "kind": "birth", "community": 0}])


def test_csv_guards_formulas_and_nothing_else(risky, tmp_path):
    with pytest.warns(UserWarning, match=f"before {len(RUNNABLE)} CSV cells"):
        rows = read_csv(risky.export("memberships", tmp_path / "m.csv"))
    assert [row["node"] for row in rows] == EXACT + ["'" + cell for cell in RUNNABLE]


@pytest.mark.filterwarnings("error")
def test_csv_holds_lists_as_json_and_times_as_iso(timeline, risky, timeline_of, tmp_path):
    split = read_csv(timeline.export("events", tmp_path / "e.csv"))[0]
    assert (split["time"], split["others"]) == ("2025-01-08T00:00:00", "[3]")
    assert json.loads(read_csv(risky.export("events", tmp_path / "e.csv"))[0]["members"]) == EXACT + RUNNABLE
    zoned = timeline_of([[0]], [datetime(2025, 7, 1, tzinfo=ZoneInfo("Asia/Kolkata"))], nodes=[-3])
    (row,) = read_csv(zoned.export("memberships", tmp_path / "m.csv"))
    assert (row["time"], row["node"]) == ("2025-07-01T00:00:00+05:30", "-3")


@pytest.mark.parametrize("table", tables.TABLES)
def test_every_table_in_every_format(timeline, tmp_path, table):
    whole, empty = timeline.scan(table).collect(), Timeline.from_tables([])
    assert_frame_equal(pl.read_parquet(timeline.export(table, tmp_path / "t.parquet")), whole)
    assert len(read_csv(timeline.export(table, tmp_path / "t.csv"))) == whole.height
    assert pl.read_ndjson(timeline.export(table, tmp_path / "t.jsonl")).shape == whole.shape
    assert empty.export(table, tmp_path / "t.csv").read_text() == ",".join(whole.columns) + "\n"


def test_jsonl_and_xlsx_are_exact(risky, timeline_of, tmp_path):
    lines = risky.export("memberships", tmp_path / "m.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["node"] for line in lines] == EXACT + RUNNABLE
    openpyxl = pytest.importorskip("openpyxl")
    from openpyxl.utils.escape import unescape

    for nodes in ([*EXACT, *RUNNABLE, "<r>x</r>", "http://example.org", "{=1}"], [2**62 + 1, 7]):
        path = timeline_of([[0] * len(nodes)], nodes=nodes).export("memberships", tmp_path / "m.xlsx")
        cells = openpyxl.load_workbook(path).active["C"][1:]
        assert [(unescape(cell.value), cell.data_type) for cell in cells] == [
            (str(node), "s") for node in nodes
        ]


def test_xlsx_spills_a_long_list_and_refuses_too_many_rows(timeline_of, tmp_path, monkeypatch):
    openpyxl = pytest.importorskip("openpyxl")
    large = timeline_of([[0] * 6000], events=[{"step": 0, "kind": "birth", "community": 0}])
    header, row = openpyxl.load_workbook(large.export("events", tmp_path / "e.xlsx")).active.values
    assert header[-3:] == ("members", "members 2", "members 3")
    assert json.loads("".join(row[-3:])) == [f"n{i}" for i in range(6000)]
    monkeypatch.setattr(sheets, "SHEET_ROWS", 100)
    with pytest.raises(InputError, match="6,000 rows"):
        large.export("memberships", tmp_path / "m.xlsx")
    assert [file.name for file in tmp_path.iterdir()] == ["e.xlsx"]


def test_networkx_reads_the_gexf_back(timeline, people, ids, tmp_path):
    graph = nx.read_gexf(timeline.export("memberships", tmp_path / "g.gexf", nodes=people))
    assert graph.graph["mode"] == "dynamic" and set(graph) == set(ids)
    node = graph.nodes["person-20"]
    assert (node["label"], node["team"]) == ("Zoë Surname20", "<i>Gold</i>")
    assert node["community"] == [
        (0, "2025-01-06T00:00:00.000", "2025-01-07T23:59:59.999"),
        (3, "2025-01-08T00:00:00.000", "2025-01-15T23:59:59.999"),
    ]
    assert {"color", "position"} <= set(node["viz"])


def test_gexf_spells_follow_absences_and_edges(timeline_of, tmp_path):
    stream = timeline_of([[0, 0, -1], [0, -2, 0], [0, 0, 0]], nodes=[1, 2, 3])
    snapshots = [nx.Graph([(1, 2)]), nx.Graph([(1, 3)]), nx.MultiDiGraph([(2, 1), (1, 2), (3, 1), (3, 3)])]
    graph = nx.read_gexf(stream.export("memberships", tmp_path / "g.gexf", edges=snapshots), node_type=int)
    assert graph.nodes[2]["spells"] == graph.edges[1, 2]["spells"] == [(0, 0.999), (2, 2.999)]
    assert graph.nodes[3]["community"] == [(0, 1, 2.999)]
    assert sorted(graph.edges(data="weight")) == [(1, 2, 3), (1, 3, 2)]
    for wrong, message in ((snapshots * 2, "Snapshot 3 is no step"), ([nx.Graph([(1, 9)])], "'9'")):
        with pytest.raises(InputError, match=message):
            stream.export("memberships", tmp_path / "g.gexf", edges=wrong)


def test_the_gexf_of_communities_holds_their_flows(timeline, tmp_path):
    graph = nx.read_gexf(timeline.export("communities", tmp_path / "c.gexf"), node_type=int)
    assert sorted(graph.edges(data="weight")) == [(0, 1, 1), (0, 3, 12), (2, 1, 10)]
    assert [size for size, _, _ in graph.nodes[1]["size"]] == [20, 21, 31]


def test_gexf_is_exact_or_refused(risky, timeline_of, tmp_path):
    assert set(nx.read_gexf(risky.export("memberships", tmp_path / "g.gexf"))) == {*EXACT, *RUNNABLE}
    assert len(nx.read_gexf(Timeline.from_tables([]).export("memberships", tmp_path / "g.gexf"))) == 0
    with pytest.raises(InputError, match="control character"):
        timeline_of([[0]], nodes=["a\x00"]).export("memberships", tmp_path / "g.gexf")


def test_a_step_as_sets_and_as_a_graph(timeline_of):
    stream = timeline_of([[5, 5, 2, -1], [5, 2, 2, -2]], nodes=[1, 2, 3, 4])
    assert stream.to_sets(0) == stream.to_sets(-2) == [{3}, {1, 2}]
    assert stream.to_sets() == [{2, 3}, {1}]
    graph = stream.to_networkx(0, pl.DataFrame({"source": [1, 2], "target": [2, 1], "weight": [2, 3]}))
    assert dict(graph.nodes(data="community")) == {1: 5, 2: 5, 3: 2, 4: None}
    assert list(graph.edges(data="weight")) == [(1, 2, 5)]
    assert len(graph.nodes[1]["pos"]) == 2
    with pytest.raises(InputError, match=r"no step 2\. Its steps are 0 to 1"):
        stream.to_sets(2)


def test_history_finds_a_node_by_its_exact_id(timeline_of):
    numbers, text = timeline_of([[0, 1], [1, 1]], nodes=[7, 8]), timeline_of([[0, 1]], nodes=["007", "7"])
    assert numbers.history(7)["community"].to_list() == numbers.history("7")["community"].to_list() == [0, 1]
    assert text.history(7)["community"].to_list() == [1]
    assert text.history("007")["community"].to_list() == [0]
    for stranger in ("007", "ann", 2**70, None):
        assert numbers.history(stranger).shape == (0, 6)


@pytest.mark.parametrize(
    ("what", "name", "options", "message"),
    [
        ("members", "m.csv", {}, "Choose from memberships"),
        ("events", "e.gexf", {}, "csv, parquet, jsonl, xlsx"),
        ("alluvial", "a.svg", {"step": 1}, "every step"),
        ("events", "missing/e.csv", {}, "folder does not exist"),
    ],
)
def test_an_impossible_export_says_why(timeline, tmp_path, what, name, options, message):
    with pytest.raises(InputError, match=message):
        timeline.export(what, tmp_path / name, **options)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_private_file_stays_private_when_replaced(timeline, tmp_path):
    (tmp_path / "r.html").touch(0o600)
    assert stat.S_IMODE(timeline.report(tmp_path / "r.html").stat().st_mode) == 0o600
