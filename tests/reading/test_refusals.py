"""Bad or ambiguous input gets one message with the file, the line and the remedy, and the remedy works."""

import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

import streams
from streams.reading import Blob, ReadOptions, read_rows
from tracker import InputError

HEAD = "source,target,time,weight\na,b,2024-01-01,1\n"

BAD_ROWS = {
    "time": (HEAD + "a,c,soon,1\n", "line 3", "'soon'"),
    "no such day": (HEAD + "a,c,2024-02-30,1\n", "line 3", "'2024-02-30'"),
    "short year": (HEAD + "a,c,202-01-01,1\n", "line 3", "'202-01-01'"),
    "number among dates": (HEAD + "a,c,5,1\n", "line 3", "'5'"),
    "no date": (HEAD + "a,c,0001-01-01,1\n", "line 3", "'0001-01-01'"),
    "empty time": (HEAD + "a,c,,1\n", "line 3", "time is empty"),
    "huge time": ("from,to,ts\na,b,5\na,c,1e30\na,b,6\n", "line 3", "'1e30'"),
    "null id": (HEAD + "\n# note\n,c,2024-01-01,1\n", "line 5", "source id is empty"),
    "quoted null id": (HEAD + 'a,"",2024-01-01,1\n', "line 3", "target id is empty"),
    "short row": (HEAD + "a\n", "line 3", "target id is empty"),
    "long row": (HEAD + "Lee, Ann,c,2024-01-01,1\n", "line 3", "quotes"),
    "nan": (HEAD + "a,c,2024-01-01,NaN\n", "line 3", "'NaN'"),
    "infinity": (HEAD + "a,c,2024-01-01,inf\n", "line 3", "'inf'"),
    "empty weight": (HEAD + "a,c,2024-01-01,\n", "line 3", "weight is empty"),
    "open quote": (HEAD + '"a,c,2024-01-01,1\na,d,2024-01-01,1\n', "line 3", "quote"),
    "after a long cell": ('from,to,body\na,b,"one\ntwo\nthree"\na,,x\n', "line 5", "target id"),
    "name with a space": ("from to\na b\nAnn Lee c\na c\n", "line 3", "more than"),
    "json": ('{"from":"a","to":"b"}\n\n{"from":"a",\n', "line 3", "JSON"),
    "json null": ('{"from":"a","to":"b"}\n{"from":"a","to":null}\n', "line 2", "target id"),
    "json null weight": ('{"from":"a","to":"b"}\n{"from":"a","to":"c","weight":null}\n', "line 2", "weight"),
    "json list": ('{"from":"a","to":"b"}\n["a","b"]\n', "line 2", "JSON"),
    "json nan": ('{"from":"a","to":"b"}\n{"from":"a","to":"c","weight":NaN}\n', "line 2", "weight"),
}


@pytest.mark.parametrize("case", BAD_ROWS)
def test_a_bad_row_is_named_or_set_aside(case, write, refusal):
    content, line, cause = BAD_ROWS[case]
    path = write(content)
    every = "1d" if "time" in content or "ts" in content else None
    message = refusal(path, every=every)
    assert message.startswith(f"{path}, {line}: ") and cause in message and "--skip-bad-rows" in message
    reading = streams.read(path, every=every, skip_bad_rows=True)
    assert sum(reading.set_aside.values()) == 1
    assert reading.used == reading.total - 1 == sum(window.edges.height for window in reading)


AMBIGUOUS = {
    "no header": ("a,b,3\n", "--columns", {"columns": "source,target,weight"}, ("a", "b", 3)),
    "two sources": (
        "source,from,to\na,b,c\n",
        "--columns source=",
        {"columns": "source=from"},
        ("b", "c", 1),
    ),
    "two times": (
        "from,to,date,time\na,b,2024-01-01,5\n",
        "--columns time=",
        {"columns": {"time": "date"}},
        ("a", "b", 1),
    ),
    "unknown names": ("x,y,z\n1,2,3\n", "--columns", {"columns": "source=X,target=z"}, ("1", "3", 1)),
    "day or month": ("from,to,date\na,b,01/02/2024\n", "--day-first", {"day_first": True}, ("a", "b", 1)),
    "comma": ('from,to,weight\na,b,"1,200"\n', "--decimal-comma", {"decimal_comma": True}, ("a", "b", 1.2)),
    "point": ("from;to;weight\na;b;1.200\n", "--decimal-point", {"decimal_comma": True}, ("a", "b", 1200)),
    "serial": ("from,to,date\na,b,45304\n", "--time-unit excel", {"time_unit": "excel"}, ("a", "b", 1)),
    "zone": (
        "from,to,date\na,b,2024-01-01 09:00 EST\n",
        "--timezone",
        {"timezone": "America/New_York"},
        ("a", "b", 1),
    ),
    "format": ("from,to,date\na,b,2024*031\n", "--time-format", {"time_format": "%Y*%j"}, ("a", "b", 1)),
    "negative": (
        "from,to,weight\na,b,-2\n",
        "--negative ignore-weights",
        {"negative": "ignore-weights"},
        ("a", "b", 1),
    ),
    "signed": (
        "from,to,weight\na,b,2\na,c,-1\n",
        "keep-positive",
        {"negative": "keep-positive"},
        ("a", "b", 2),
    ),
    "list": ("from,to\na,b;c\n", "--recipients ';'", {"recipients": "none"}, ("a", "b;c", 1)),
    "no end": ("from,to,start,end\na,b,1,\n", "--open-ends", {"open_ends": "instant"}, ("a", "b", 1)),
    "data above": ("By,Ann\nfrom,to\na,b\n", "--skip-lines 1", {"skip_lines": 1}, ("a", "b", 1)),
    "one column": ("a:b\n", "--separator", {"separator": ":"}, ("a", "b", 1)),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguity_names_the_flag_that_settles_it(case, write, refusal, cut):
    content, flag, options, row = AMBIGUOUS[case]
    path = write(content)
    message = refusal(path)
    assert message.startswith(str(path)) and flag in message
    assert [rows for _, rows in cut(path, **options)] == [[row]]


def test_the_line_is_right_far_into_a_file(write, refusal, small_blocks):
    rows = ["a,b,2024-01-01,1\r\n"] * 99
    assert ", line 102: " in refusal(write(HEAD + "".join(rows) + "a,b,2024-01-01,x\r\n"))


def test_a_growing_log_keeps_its_line_numbers():
    rows = read_rows(Blob("log", b"Title\n\n" + HEAD.encode()))
    assert rows.header_lines == 3
    with pytest.raises(InputError, match="log, line 13"):
        read_rows(Blob("log", HEAD.encode() + b",b,2024-01-01,1\n", line_offset=10))


def test_a_bad_first_row_is_not_taken_for_a_header(write, refusal):
    assert "line 1: the time 'never'" in refusal(
        write("1 2 never\n3 4 5\n5 6 7\n"), columns="source,target,time"
    )
    assert "line 1: the weight 'NaN'" in refusal(write("a b NaN\nc d 5\n"), columns="source,target,weight")


def test_dates_in_both_orders(write, refusal):
    message = refusal(write("from,to,date\na,b,13/01/2024\na,b,14/01/2024\na,b,01/15/2024\n"))
    assert "line 4" in message and "day first" in message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "time,sauce,target"}, "'sauce'"),
        ({"columns": "source=caller"}, "no column 'caller'"),
        ({"columns": "source,time"}, "both source and target"),
        ({"columns": "source,target,time,weight,id"}, "has 4"),
        ({"every": "fortnight"}, "--every 'fortnight'"),
        ({"every": "0s"}, "longer than zero"),
        ({"every": "1M"}, "minutes or months"),
        ({"every": 5}, "--every 5d"),
        ({"timezone": "paris"}, "Europe/Paris"),
        ({"time_unit": "moons"}, "--time-unit"),
        ({"since": "last week"}, "--since 'last week'"),
        ({"since": "01/02/2024"}, "--day-first"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "Swap"),
        ({"encoding": "rot13"}, "--encoding"),
        ({"time_zone": "UTC"}, "Use timezone"),
    ],
)
def test_a_wrong_option(options, words, write, refusal):
    assert words in refusal(write(HEAD), **options)


def test_options_survive_a_config():
    options = ReadOptions(every="24h", columns=["ts", "from", "to"], exclude=[5, "bot"], since=2005)
    assert (options.every, options.columns, options.exclude) == ("1d", "time,source,target", ("5", "bot"))
    assert ReadOptions(**options.model_dump(mode="json")) == options


def test_missing_and_unfit_sources(tmp_path, write, refusal):
    assert "no such file" in refusal(tmp_path / "calls.csv")
    assert "no file matches" in refusal(tmp_path / "*.csv")
    assert "no data files" in refusal(tmp_path)
    assert "is empty" in refusal(write(""))
    assert "--every needs times" in refusal(write("a b\n"), every="1d")
    assert "has no times" in refusal([write("a b\n", "1.csv"), write(HEAD, "2.csv")])
    assert "cannot be read" in refusal(42)
    assert "cannot be the time" in refusal(pl.DataFrame({"source": 1, "target": 2, "time": [[3]]}))
    assert "row 2: the source id" in refusal(pl.DataFrame({"source": [1, None], "target": [2, 3]}))


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(HEAD.encode() * 50)[:-9],
        b"PAR1\x15\x00 cut short",
        b"PK\x03\x04 cut short",
        b"\xd0\xcf\x11\xe0 cut short",
        b"<graphml><graph><edge",
        b"<html><body>Not found</body></html>",
        b"graph [ node [ id 1 ",
        b'[{"source": 1',
        b"%PDF-1.7",
        b"\x28\xb5\x2f\xfd....",
        bytes(range(256)) * 4,
    ],
    ids=lambda content: ascii(content[:6]),
)
def test_a_damaged_file(content, write, refusal):
    path = write(content)
    assert refusal(path).startswith(str(path))


def test_a_value_cannot_drive_the_terminal(write, refusal):
    message = refusal(write(HEAD + "a,b,\x1b[2J" + "x" * 9999 + ",1\n"))
    assert "\x1b" not in message and len(message) < 500


@pytest.mark.parametrize("root", ["graphml", "gexf"])
@pytest.mark.parametrize("entity", ['"aaaa"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_not_expanded(root, entity, write, refusal):
    write("secret", "secret.txt")
    document = f'<?xml version="1.0"?><!DOCTYPE x [<!ENTITY e {entity}>]><{root}><data>&e;</data></{root}>'
    assert "entities" in refusal(write(document))


def test_the_limit_on_line_length(write, refusal):
    assert "line 3: the line is longer than the limit of 16 MB" in refusal(
        write(HEAD + "x" * 17 * 2**20 + "\n")
    )
    assert "columns" in refusal(write("a," * 60_000 + "\n"))


def test_the_limit_on_unpacked_size(write, refusal, monkeypatch):
    monkeypatch.setattr("streams.reading.limits.FREELY_UNPACKED_BYTES", 100_000)
    data, archive = b"a,b\n" * 100_000, io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("edges.csv", data)
    for packed in (gzip.compress(data), gzip.compress(gzip.compress(data)), archive.getvalue()):
        assert "200 times its size" in refusal(write(packed))
    assert streams.read(write(data)).total == 100_000


def test_the_limit_on_windows(refusal):
    frame = pl.DataFrame(
        {"source": 1, "target": 2, "time": 1_700_000_000 + 60 * pl.int_range(100_001, eager=True)}
    )
    assert "limit is 100,000. Try --every 1d" in refusal(frame, every="1m")
    assert "near-empty step. Cut the rows into windows: try --every 1d" in refusal(frame)
    ages = pl.DataFrame({"source": 1, "target": 2, "start": "1900-01-01", "end": "2100-01-01"})
    assert "limit is 100,000" in refusal(ages, every="1s")


def test_the_clock_in_a_whitespace_list_is_not_taken_for_an_id(write, refusal, cut):
    path = write("2024-01-31 09:30:00 a b\n2024-01-31 10:30:00 b c\n")
    assert "--columns time,time,source,target" in refusal(path, columns="time,source,target")
    assert cut(path, columns="time,time,source,target", every="1h") == [
        ("2024-01-31T09:00:00+00:00", [("a", "b", 1.0)]),
        ("2024-01-31T10:00:00+00:00", [("b", "c", 1.0)]),
    ]


@pytest.mark.parametrize("stray", ["x", None])
def test_a_far_cell_of_a_workbook_is_refused_unless_it_has_only_a_format(tmp_path, refusal, cut, stray):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["source", "a"])
        sheet.write_column("B1", ["target", "b"])
        sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
    if stray:
        assert "column XFD and row 1,048,576" in refusal(path)
    else:
        assert cut(path) == [(None, [("a", "b", 1.0)])]
