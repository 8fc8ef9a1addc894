"""What times, intervals, recipients, filters and graph files mean, on cases worked by hand."""

from datetime import date, datetime, timedelta

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import streams
from streams.reading import ReadOptions, expand, read_rows, read_table
from tracker import InputError

AB = ("a", "b", 1.0)


def timed(*times, name="time"):
    return (f"from,to,{name}\n" + "".join(f"a,b,{time}\n" for time in times)).encode()


def starts(source, **options):
    return [str(window.time) for window in streams.read(source, **options)]


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        ((0, 3599, 3600), {"every": "1h"}, ["1970-01-01 00:00:00+00:00", "1970-01-01 01:00:00+00:00"]),
        ((7_200_000,), {"every": "1h", "time_unit": "ms"}, ["1970-01-01 02:00:00+00:00"]),
        (
            (1704067200, 1704153600000),
            {"every": "1d"},
            ["2024-01-01 00:00:00+00:00", "2024-01-02 00:00:00+00:00"],
        ),
        (
            (1704067200, "2024-01-02", "2024-01-02"),
            {"every": "1d"},
            ["2024-01-01 00:00:00+00:00", "2024-01-02 00:00:00+00:00"],
        ),
        ((2007, 2005, 2005), {}, ["2005", "2007"]),
        ((2005, 2009, 2010), {"every": 5}, ["2005", "2010"]),
        ((2005, 2006), {"every": "1y"}, ["2005-01-01 00:00:00+00:00", "2006-01-01 00:00:00+00:00"]),
        ((202401, 202403), {"every": "1q"}, ["2024-01-01 00:00:00+00:00"]),
        ((10, 2, -1), {}, ["-1", "2", "10"]),
        (("1.0", "2.0"), {}, ["1", "2"]),
        ((0.3, 0.39, 0.7), {"every": 0.1}, ["0.3", "0.7"]),
        ((1704067200123,), {"every": 1000}, ["1704067200000"]),
        ((45304.375,), {"time_unit": "excel"}, ["2024-01-13 09:00:00+00:00"]),
        ((253402300799,), {"every": "1d", "time_unit": "s"}, ["9999-12-31 00:00:00+00:00"]),
        (("2024-03",), {}, ["2024-03-01 00:00:00+00:00"]),
        (("2024-W02",), {}, ["2024-01-08 00:00:00+00:00"]),
        (
            ("1/1/2024 12:30 AM", "1/1/2024 12:30 pm"),
            {},
            ["2024-01-01 00:30:00+00:00", "2024-01-01 12:30:00+00:00"],
        ),
        (("01/02/2024",), {"day_first": False}, ["2024-01-02 00:00:00+00:00"]),
        (
            ("2024-01-01T12:00:00+05:30", "2024-01-01 07:30:00"),
            {"timezone": "Europe/Paris"},
            ["2024-01-01 07:30:00+01:00"],
        ),
        (
            ("2024-01-01 07:30:00", "2024-01-01T12:00:00+05:30"),
            {"timezone": "Europe/Paris"},
            ["2024-01-01 07:30:00+01:00"],
        ),
        (("2024-03-31 02:30",), {"timezone": "Europe/Paris"}, ["2024-03-31 03:30:00+02:00"]),
        (("2024-01-04",), {"every": "7d"}, ["2024-01-01 00:00:00+00:00"]),
        (("2024-01-04 10:29",), {"every": timedelta(minutes=30)}, ["2024-01-04 10:00:00+00:00"]),
    ],
)
def test_times(times, options, expected):
    assert starts(timed(*times), **options) == expected


def test_milliseconds_do_not_pass_as_seconds():
    assert "milliseconds" in streams.read(timed(1704067200000), every="1d").notes[0]
    assert starts(timed(7_200_000, name="time_ms"), every="1h") == ["1970-01-01 02:00:00+00:00"]


def test_a_stretch_of_a_recording_reads_like_its_start():
    assert starts([timed(5), timed(2005)], every="1mo") == ["1970-01-01 00:00:00+00:00"]


def test_the_newest_windows_are_provisional():
    def provisional(*hours, **options):
        rows = timed(*(1704067200 + int(3600 * hour) for hour in hours))
        return [window.provisional for window in streams.read(rows, **options)]

    assert provisional(0, 1, 2, 3.5, every="1h") == [False, False, True, True]
    assert provisional(0, 1, 2, 3.5, every="1h", lateness=0) == [False, False, False, True]
    assert provisional(0, 1, 2, 3.5, 9000, every="1h") == [False, False, True, True, True]
    assert provisional(0, 1, 2) == [False, False, True]


@pytest.mark.parametrize(
    ("row", "options", "count"),
    [
        ("2024-01-01 09:30,2024-01-01 11:10", {"every": "1h"}, 3),
        ("2024-01-01 09:00,2024-01-01 10:00", {"every": "1h"}, 1),
        ("2024-01-01 09:00,2024-01-01 09:00", {"every": "1h"}, 1),
        ("1704067200,1704074400", {"every": "1h"}, 2),
        ("2024-01-01,2024-01-03", {"every": "1d"}, 3),
        ("2024-01-31,2024-12-01", {"every": "1mo"}, 12),
        ("2024-03-30,2024-04-01", {"every": "1h", "timezone": "Europe/Paris"}, 71),
        ("2001,2003", {"every": 1}, 3),
        ("2001,2003", {"every": "1y"}, 3),
        ("0.5,2", {"every": 0.5}, 4),
        ("2024-01-01,2024-12-31", {"every": "1d", "since": "2024-03-01", "until": "2024-03-05"}, 5),
    ],
)
def test_an_interval_counts_in_each_window_that_it_spans(row, options, count, cut):
    windows = cut(timed(row, name="start,end"), **options)
    assert [rows for _, rows in windows] == [[AB]] * count


def test_open_and_backward_intervals(cut, refusal):
    files = [b"from,to,start,end\na,b,1,\n", b"from,to,start,end\nc,d,3,3\n"]
    assert cut(files, every=1, open_ends="ongoing") == [(1, [AB]), (2, [AB]), (3, [AB, ("c", "d", 1.0)])]
    assert cut(files, open_ends="ongoing") == [(1, [AB]), (3, [AB, ("c", "d", 1.0)])]
    assert "line 2: the end '1' is before" in refusal(timed("5,1", name="start,end"))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"since": "2024-01-02"}, 3),
        ({"until": "2024-01-02"}, 3),
        ({"until": "2024-01-02T12:00"}, 2),
        ({"since": date(2024, 1, 2), "until": datetime(2024, 1, 3)}, 2),
        ({"since": 1704153600}, 3),
        ({"until": "2024-01"}, 4),
        ({"until": 2023}, 0),
        ({"until": 2024}, 4),
        ({"until": "2024-01-01", "timezone": "America/New_York"}, 2),
    ],
)
@pytest.mark.parametrize("scale", [1, 1000])
def test_since_and_until(options, kept, scale):
    reading = streams.read(
        timed(*((1704067200 + 3600 * hour) * scale for hour in (5, 24, 36, 48))), every="1d", **options
    )
    assert (reading.used, reading.total, sum(window.edges.height for window in reading)) == (kept, 4, kept)


def test_since_and_until_on_steps(refusal):
    assert starts(timed(1, 2, 3, 4), since=2, until=3) == ["2", "3"]
    assert starts(timed(100, 2000, 4000), since=2000, every="1m", until=3000) == ["1970-01-01 00:33:00+00:00"]
    assert "Give a number" in refusal(timed(1, 2), since="2024-01-01")


MAIL = [("a", "b", 1.0), ("a", "c", 1.0), ("b", "c", 1.0)]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (b"from,to\na,b; c;bot;b;\nb,c\nbot,a;b\nc,bot\n", {"recipients": ";"}),
        (b'sender,recipients\na,"b, c, bot"\nb,c\nbot,"a,b"\nc,bot\n', {}),
        (
            b"from,to,cc\na,b,c;bot\nb,c,\nbot,a,b\nc,,bot\n",
            {"recipients": ";", "columns": "target=to,target=cc"},
        ),
        (b"a,b;c\nb,c;bot\nbot,a;b\nc,bot\n", {"recipients": ";"}),
        (
            b'{"from":"a","to":["b","c"]}\n{"from":"b","to":"c"}\n{"from":"bot","to":["a","b"]}\n{"from":"c","to":["bot"]}\n',
            {},
        ),
        (pl.DataFrame({"from": ["a", "b", "bot", "c"], "to": [["b", "c"], ["c"], ["a", "b"], ["bot"]]}), {}),
    ],
)
def test_recipients_and_exclusions(source, options, cut):
    assert cut(source, exclude=["bot"], **options) == [(None, MAIL)]
    reading = streams.read(source, exclude=["bot"], **options)
    assert (reading.total, reading.set_aside) == (4, {"excluded": 2})


def test_a_comma_in_a_name_is_no_list(cut):
    assert cut(b'from,to\n"Lee, Ann","Ray, Bob"\nRay,Lee\n')[0][1][0] == ("Lee, Ann", "Ray, Bob", 1.0)


def test_an_event_id_counts_once():
    files = [b"from,to,event\na,b;c,1\nb,c,2\n", b"from,to,event\na,b;c,1\nb,c,3\n"]
    files = [
        content.replace(b"event\n", b"event,t\n")
        .replace(b"1\n", b"1,0\n")
        .replace(b"2\n", b"2,0\n")
        .replace(b"3\n", b"3,0\n")
        for content in files
    ]
    reading = streams.read(files, columns="id=event", recipients=";")
    assert (reading.total, reading.set_aside, next(reading).edges.height) == (4, {"repeated event id": 1}, 4)


def test_untimed_files_with_event_ids_stay_apart(cut):
    assert cut([b"from,to,n\na,b,1\n", b"from,to,n\na,b,2\n"], columns="id=n") == [(None, [AB]), (None, [AB])]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("node1,node2\nnode3,node1\n", [("node1", "node2"), ("node3", "node1")]),
        ("node1,node2\n3,1\n", [("3", "1")]),
        ("a b\nc d\n", [("a", "b"), ("c", "d")]),
        ("i j\n1 2\n", [("1", "2")]),
        ("mentor,mentee\n1,2\n2,3\n3,4\n", [("1", "2"), ("2", "3"), ("3", "4")]),
        ("#tag NA\n007 7\n", [("#tag", "NA"), ("007", "7")]),
        ("##a,%b\n%c,d\n", [("##a", "%b"), ("%c", "d")]),
        ("#Nodes: 2\n#three word comment\n1 2\n", [("1", "2")]),
        ("Ann Lee\tBob Ray\n", [("Ann Lee", "Bob Ray")]),
        ("Ann Lee,Bob Ray\n", [("Ann Lee", "Bob Ray")]),
        ("1\t2\n3 4\n5  \t6\n", [("1", "2"), ("3", "4"), ("5", "6")]),
        ('a,5" disk\nO"Neil,b\n', [("a", '5" disk'), ('O"Neil', "b")]),
        ('from\tto\n"Bo" Ray\tb\n', [('"Bo" Ray', "b")]),
        ("x^y,b\n", [("x^y", "b")]),
        ("% bip unweighted\n1 1\n", [("left:1", "right:1")]),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n", [("2", "1")]),
        ('{"source":12345678901234567890123,"target":7}\n', [("12345678901234567890123", "7")]),
        ('{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', [("1", "2")]),
    ],
)
def test_two_columns(content, rows):
    assert read_rows(content.encode()).frame.select("source", "target").rows() == rows


def test_spaces_far_into_a_tabbed_list(small_blocks):
    assert read_rows(b"1\t2\n" * 100 + b"3 4\n").frame.rows()[-1] == ("3", "4", 1.0)


def test_a_json_key_that_comes_late(small_blocks):
    rows = read_rows(b'{"from":1,"to":2}\n' * 50 + b'{"from":1,"to":2,"weight":3}\n')
    assert rows.frame["weight"].to_list() == [1] * 50 + [3]


def test_a_long_preamble():
    assert read_rows(b"# licence\n" * 6000 + b"from,to\na,b\n").frame.rows() == [AB]


@pytest.mark.parametrize("names", ["Ñ,Peña", "Müller,O’Neil", "José,Zoë", "Conceição,Þórður"])
def test_western_windows_text(names, small_blocks):
    rows = read_rows(("from,to\n" + "a,b\n" * 100 + names + "\n").encode("cp1252"))
    assert ",".join(rows.frame.row(-1)[:2]) == names
    assert any("--encoding" in note for note in rows.notes)


@pytest.mark.parametrize(("names", "encoding"), [("Иван,Мария", "cp1251"), ("田中さん,山田", "cp932")])
def test_other_scripts_need_unicode_or_their_encoding(names, encoding, refusal, cut):
    assert "--encoding" in refusal(names.encode(encoding))
    expected = [(None, [(*names.split(","), 1.0)])]
    assert cut(names.encode(encoding), encoding=encoding) == cut(names.encode("utf-16")) == expected
    assert cut(names.encode()) == expected


def test_a_named_encoding():
    assert read_rows("Łódź,Brno\n".encode("cp1250"), ReadOptions(encoding="cp1250")).frame.row(0)[0] == "Łódź"
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        read_rows("a,b\né,c\n".encode("cp1252"), ReadOptions(encoding="utf-8"))


def test_ids_from_python_keep_their_type(cut, refusal, tmp_path):
    frame = pl.DataFrame({"source": [1], "target": [2]})
    frame.write_parquet(tmp_path / "edges.parquet")
    for source in (frame, frame.to_pandas().astype(float), nx.Graph([(1, 2)]), tmp_path / "edges.parquet"):
        assert cut(source) == [(None, [(1, 2, 1.0)])]
        assert read_rows(source).frame.rows() == [("1", "2", 1.0)]
    assert cut(pd.DataFrame({"source": [1, "x "], "target": [2, 3]}))[0][1] == [
        ("1", "2", 1.0),
        ("x ", "3", 1.0),
    ]
    assert "too large to be exact" in refusal(pl.DataFrame({"source": [1e19], "target": [2.0]}))


def test_graphs_and_matrices_keep_isolated_nodes(cut):
    matrix = sp.csr_array(np.array([[0, 2, 0], [2, 0, 0], [0, 0, 0]]))
    expected = [(None, [(0, 1, 2.0), (2, 2, 1.0)])]
    assert cut(matrix) == cut(nx.from_scipy_sparse_array(matrix)) == expected
    assert (streams.read(matrix).total, streams.read(matrix).loops) == (1, 0)
    assert cut([nx.empty_graph(1), nx.path_graph(2)]) == [(None, [(0, 0, 1.0)]), (None, [(0, 1, 1.0)])]


GRAPHML = """<graphml><key id="d" for="node" attr.name="name"/>
<key id="w" for="edge" attr.name="weight"><default>4</default></key><graph>
<node id="n0"><data key="d">a</data></node><node id="n1"><data key="d">b</data></node>
<node id="n2"><data key="d">c</data></node><edge source="n0" target="n1"/></graph></graphml>"""


def test_graph_files_name_their_nodes(write, cut):
    assert cut(write(GRAPHML)) == [(None, [("a", "b", 4.0), ("c", "c", 1.0)])]
    assert cut(write(GRAPHML), node_attribute="id")[0][1][0] == ("n0", "n1", 4.0)
    assert cut(write(GRAPHML.replace(">c<", ">a<")))[0][1][0] == ("n0", "n1", 4.0)
    dated = streams.read(write(GRAPHML, "2024-01-31.graphml"))
    assert (dated.total, dated.loops, next(dated).edges.height) == (1, 0, 2)
    repeats = (
        "graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 ] edge [ source 1 target 2 value 3 ] ]"
    )
    assert cut(write(repeats)) == [(None, [("1", "2", 1.0), ("1", "2", 3.0)])]


def test_gexf_spells_and_changing_weights(write, cut):
    path = write("""<gexf><graph mode="dynamic"><nodes><node id="z"/></nodes><edges>
    <edge source="a" target="b" end="2"/><edge source="a" target="c" timestamps="&lt;[1, 3]&gt;"/>
    <edge source="a" target="d"><attvalues><attvalue for="weight" value="5" start="2" end="2"/>
    <attvalue for="weight" value="7" start="3"/></attvalues></edge></edges></graph></gexf>""")
    ac = ("a", "c", 1.0)
    assert cut(path, every=1) == [
        (1, [AB, ac, ("z", "z", 1.0)]),
        (2, [AB, ("a", "d", 5.0)]),
        (3, [ac, ("a", "d", 7.0)]),
    ]
    assert streams.read(path, every=1).total == 3


@pytest.mark.parametrize(
    "pattern", ["{}.csv", "day{}.csv", "run_20240131_{}.csv", "199{}.csv", "2024-01-31/{}.csv"]
)
def test_numbered_files_are_snapshots_in_natural_order(pattern, write, cut, tmp_path):
    for number in (10, 2, 1):
        write(f"a {number}\n", pattern.format(number))
    assert cut(tmp_path) == [(None, [("a", number, 1.0)]) for number in ("1", "2", "10")]
    assert expand([tmp_path / pattern.format("*"), tmp_path]) == expand(tmp_path)


def test_dated_files_join_into_longer_windows(write, tmp_path):
    for name in ("2023.csv", "2024-01-31_0930.csv", "2024-02.csv"):
        write("a b\n", name)
    assert [window.edges.height for window in streams.read(tmp_path, every="1y")] == [1, 2]


def test_a_key_column_is_carried():
    assert read_rows(b"from,to,Tenant\na,b,007\na,b,\n", ReadOptions(by="tenant")).frame["key"].to_list() == [
        "007",
        None,
    ]


def test_a_plain_table(write):
    content = "People\n\nnode;name;age\n007;José;\nNA;#x;3\n".encode("cp1252")
    assert read_table(write(content)).to_dicts() == [
        {"node": "007", "name": "José", "age": None},
        {"node": "NA", "name": "#x", "age": "3"},
    ]
    assert read_table(pl.DataFrame({"node": [1], "x": [0.5]})).rows() == [("1", "0.5")]
    assert read_table(write("node\nAnn Lee\nBob\n")).rows() == [("Ann Lee",), ("Bob",)]
    with pytest.raises(InputError, match="2 columns are named 'x'"):
        read_table(write("node,x,x\n1,2,3\n"))


def test_windows_that_do_not_fit_in_memory_wait_on_disk(monkeypatch, cut, small_blocks):
    times = np.random.default_rng(0).integers(9, size=400)
    content = (
        "from,to,step,weight\n"
        + "".join(f"a long id {at},b,{time},{1 + at // 300}\n" for at, time in enumerate(times))
    ).encode()
    expected = [
        (time, sorted((f"a long id {at}", "b", 1.0 + at // 300) for at in np.flatnonzero(times == time)))
        for time in range(9)
    ]
    for name, value in {"RUN_ROWS": 50, "GROUP_ROWS": 100, "HELD_BYTES": 15_000}.items():
        monkeypatch.setattr(f"streams.reading.runs.{name}", value)
    assert cut(content) == expected


def test_a_column_that_pandas_saved_as_floats_names_the_same_nodes(write):
    rows = read_rows(write("source,target\n1,2.0\n2,3.0\n"))
    assert rows.frame.select("source", "target").rows() == [("1", "2"), ("2", "3")]
    assert "without their .0" in rows.notes[0]
    versions = read_rows(write("source,target\n1,2.0\n2,2.1\n"))
    assert versions.frame["target"].to_list() == ["2.0", "2.1"]


@pytest.mark.parametrize(
    ("node", "said"), [("NULL", "--exclude"), ("\\N", "--exclude"), ("4.47912E+11", "rounded")]
)
def test_an_id_that_looks_lost_stays_a_node_and_is_pointed_out(write, node, said):
    rows = read_rows(write(f"source,target\nann,{node}\nNA,1e3\n"))
    assert rows.frame["target"].to_list() == [node, "1e3"]
    assert [said in note for note in rows.notes] == [True]
