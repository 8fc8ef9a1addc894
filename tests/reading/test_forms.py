"""One sample in every format, and in every way that people save it, gives the same windows and tables."""

import bz2
import gzip
import io
import json
import lzma
import sys
import unicodedata
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from itertools import combinations, product
from zoneinfo import ZoneInfo

import networkx as nx
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import streams
import tracker
from tracker.tables import TIMINGS

TABLES = ("memberships", "events", "moves", "communities", "steps")
GROUPS = (
    ["007", "7", "NA", "#tag", "José"],
    ["12345678901234567890", "12345678901234567891", "1e3", "null", "Zoë"],
)
DAYS = (datetime(2024, 1, 2, 9, 30), datetime(2024, 1, 13, 15, 5), datetime(2024, 2, 1, 23, 0))
PAIRS = [pair for group in GROUPS for pair in combinations(group, 2)]
ROWS = [(u, v, day, (1.5, 2.0, 1200.0)[at % 3]) for at, ((u, v), day) in enumerate(product(PAIRS, DAYS))]
ROWS = [(u, v, day, weight + at % 2) for at, (u, v, day, weight) in enumerate(ROWS)]
NAMES = ("source", "target", "time", "weight")
EXPECTED = [
    (f"{day:%Y-%m-%d}T00:00:00+00:00", sorted((u, v, weight) for u, v, time, weight in ROWS if time == day))
    for day in DAYS
]
FRAME = pl.DataFrame(ROWS, schema=NAMES, orient="row")
BY_POSITION = {"columns": "source,target,time,weight"}


def unix(scale):
    return lambda time: int(time.replace(tzinfo=UTC).timestamp()) * scale


def zoned(zone, pattern):
    return lambda time: time.replace(tzinfo=UTC).astimezone(zone).strftime(pattern)


def text(separator=",", header=NAMES, time=datetime.isoformat, weight=str, cell=str, rows=ROWS):
    lines = [header] * bool(header) + [(u, v, time(day), weight(number)) for u, v, day, number in rows]
    return "".join(separator.join(cell(value) for value in line) + "\n" for line in lines)


def among(content, extra):
    lines = content.splitlines(keepends=True)
    return "".join([*lines[:5], extra, *lines[5:]])


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def graph():
    result = nx.MultiGraph()
    result.add_edges_from((u, v, {"time": day.isoformat(), "weight": weight}) for u, v, day, weight in ROWS)
    return result


def gexf():
    nodes = "".join(f'<node id="{node}"/>' for group in GROUPS for node in group)
    edges = "".join(
        f'<edge source="{u}" target="{v}" weight="{weight}"><spells>'
        f'<spell start="{day.isoformat()}" end="{(day + timedelta(minutes=5)).isoformat()}"/></spells></edge>'
        for u, v, day, weight in ROWS
    )
    body = f"<nodes>{nodes}</nodes><edges>{edges}</edges>"
    return f'<gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic">{body}</graph></gexf>'


def workbook(**options):
    pytest.importorskip("xlsxwriter")
    return written(lambda file: FRAME.write_excel(file, **options))


def records():
    return [dict(zip(NAMES, (u, v, day.isoformat(), weight), strict=True)) for u, v, day, weight in ROWS]


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


TEXT_FORMATS = {
    "csv": (text(), {}),
    "tsv": (text("\t"), {}),
    "list": (text(" ", None, unix(1)), BY_POSITION),
    "snap": (
        "# A graph\n# Nodes: 10\n# FromNodeId\tToNodeId\tTime\tWeight\n" + text("\t", None, unix(1)),
        {},
    ),
    "konect": (
        "% sym positive\n% 60 10 10\n" + "".join(f"{u} {v}\t{w}  {unix(1)(t)}\n" for u, v, t, w in ROWS),
        {},
    ),
    "jsonl": ("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records()), {}),
    "json": (json.dumps(records(), ensure_ascii=False, indent=1), {}),
    "gml": ("\n".join(nx.generate_gml(graph())), {}),
    "networkx list": ("\n".join(nx.generate_edgelist(graph())), {}),
}
SAVED = {
    "utf-8": str.encode,
    "bom": lambda content: content.encode("utf-8-sig"),
    "utf-16": lambda content: content.encode("utf-16"),
    "utf-16 without bom": lambda content: content.encode("utf-16-be"),
    "windows": lambda content: content.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda content: content.replace("\n", "\r").encode(),
    "no last line end": lambda content: content.rstrip("\n").encode(),
    "blank rows": lambda content: ("\n" + among(content, "\n  \n") + "\n\n").encode(),
    "split accents": lambda content: unicodedata.normalize("NFD", content).encode(),
}
PACKED = {
    "plain": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: zipped(**{"data/edges": data, "README.md": "x", "__MACOSX/._edges": "x"}),
    "gz in zip": lambda data: zipped(edges=gzip.compress(data)),
}
FILES = {
    **{
        name: (lambda content=content: content.encode(), options)
        for name, (content, options) in TEXT_FORMATS.items()
    },
    "parquet": (lambda: written(FRAME.write_parquet), {}),
    "arrow": (lambda: written(FRAME.write_ipc), {}),
    "excel": (workbook, {}),
    "graphml": (lambda: written(lambda file: nx.write_graphml_xml(graph(), file)), {}),
    "gexf": (lambda: gexf().encode(), {}),
    "networkx gexf": (lambda: written(lambda file: nx.write_gexf(graph(), file)), {}),
}
TYPED = {
    "semicolons": text(";"),
    "bars": text("|"),
    "decimal commas": text(";", weight=lambda number: str(number).replace(".", ",")),
    "thousands points": text(";", weight=german),
    "thousands commas": text(weight=lambda number: f'"{number:,.1f}"'),
    "exponents": text(weight=lambda number: f"{number:e}"),
    "quotes": text(cell=lambda value: f'"{value}"'),
    "quotes and spaces": text(" , ", cell=lambda value: f'"{value}"'),
    "quoted list": text(" ", cell=lambda value: f'"{value}"'),
    "stray spaces": text(cell=lambda value: f" {value}  "),
    "aligned columns": text(" ", cell=lambda value: f"{value:>24}"),
    "runs of tabs": text("\t\t"),
    "no-break spaces": text("\xa0"),
    "trailing separator": text().replace("\n", ",\n"),
    "bare separators": text() + ",,,\n,,,\n",
    "comments": '# a "note, here\n% another\n' + among(text(), '# halfway, with "a quote\n#done\n'),
    "title": "Calls from the desk to the field\n\n" + text(),
    "export details": "Exported,2024-03-01,,\nBy,Ann,,\n,,,\n" + text(),
    "excel's separator line": "sep=;\n" + text(";"),
    "commented header": "#" + text(),
    "joined files": text(rows=ROWS[:7]) + text(rows=ROWS[7:]),
    "pandas index": FRAME.to_pandas().to_csv(),
    "r row names": "".join(f"{at}," * bool(at) + line for at, line in enumerate(text().splitlines(True))),
    "other order": FRAME.select(NAMES[::-1])
    .with_columns(note=pl.lit('a "long",\n# two-line note'))
    .write_csv(),
    "date and clock": text(
        header=("from", "to", "Date,Time", "count"), time=lambda day: f"{day:%d.%m.%Y,%H:%M}"
    ),
    "reversed rows": text(rows=ROWS[::-1]),
    **{
        "/".join(header): text(header=header)
        for header in [
            ("From", "To", "Date", "Count"),
            ("SRC", "DST", "TS", "WEIGHT"),
            ("Sender", "Recipient", "Timestamp", "Amount"),
            ("source_id", "Target ID", "created_at", "w"),
            ("user_a", "user_b", "t", "weight"),
        ]
    },
    **{f"unix x {scale}": text(time=unix(scale)) for scale in (1, 10**3, 10**6, 10**9)},
    "unix with a fraction": text(time=lambda day: unix(1)(day) + 0.25),
    "offsets": text(
        time=lambda day: (
            day.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=day.day - 5))).isoformat()
        )
    ),
    "zone names": text(time=zoned(ZoneInfo("Asia/Tokyo"), "%Y-%m-%d %H:%M Asia/Tokyo")),
    "mail dates": text(time=zoned(ZoneInfo("America/Chicago"), '"%a, %d %b %Y %H:%M:%S %z (%Z)"')),
    **{
        pattern: text(time=lambda day, pattern=pattern: day.strftime(pattern))
        for pattern in [
            "%Y-%m-%d",
            "%Y-%m-%d %H:%M",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y-%m-%d %H:%M:%S+00",
            "%Y/%m/%d %H:%M:%S",
            "%Y%m%d",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
            "%d/%m/%Y %H:%M",
            "%d.%m.%y",
            "%m/%d/%Y %I:%M:%S %p",
            "%d %b %Y",
            "%d-%b-%y",
            '"%B %d, %Y"',
            "%d/%b/%Y:%H:%M:%S +0000",
            "%a %b %d %H:%M:%S +0000 %Y",
        ]
    },
}


@pytest.mark.parametrize("packing", PACKED)
@pytest.mark.parametrize("form", FILES)
def test_each_format_in_each_packing(form, packing, write, cut):
    content, options = FILES[form]
    assert cut(write(PACKED[packing](content()), "e[1].dat"), every="1d", **options) == EXPECTED


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", TEXT_FORMATS)
def test_each_text_format_as_saved(form, saved, write, cut):
    content, options = TEXT_FORMATS[form]
    assert cut(write(SAVED[saved](content)), every="1d", **options) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_xml_as_saved(encoding, write, cut):
    declared = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    assert cut(write((declared + gexf()).encode(encoding)), every="1d") == EXPECTED


@pytest.mark.parametrize("typed", TYPED)
def test_a_table_as_typed(typed, write, cut):
    path = write(TYPED[typed])
    assert cut(path, every="1d") == EXPECTED
    assert streams.read(path, every="1d").total == len(ROWS)


@pytest.mark.parametrize("typed", list(TYPED)[:26])
def test_block_boundaries_change_nothing(typed, write, cut, small_blocks):
    assert cut(write(SAVED["windows"](TYPED[typed])), every="1d") == EXPECTED


@pytest.mark.parametrize("header", [None, NAMES, ("who", "whom", "moment", "much")])
@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_columns_by_position_skip_a_header(header, separator, write, cut):
    assert cut(write(text(separator, header)), every="1d", **BY_POSITION) == EXPECTED


def test_columns_by_position_pass_an_unnamed_index(write, cut):
    assert cut(write(TYPED["pandas index"]), every="1d", **BY_POSITION) == EXPECTED
    assert cut(write(TYPED["pandas index"]), every="1d", columns="_,source,target,time,weight") == EXPECTED


def test_a_workbook_with_a_title_and_other_sheets(write, cut, refusal):
    xlsxwriter = pytest.importorskip("xlsxwriter")

    def book(*sheets):
        def save(file):
            with xlsxwriter.Workbook(file) as result:
                result.add_worksheet("About").write(0, 0, "Notes")
                for name in sheets:
                    result.add_worksheet(name).write(0, 1, "Calls in 2024")
                    FRAME.write_excel(result, name, position=(2, 1))

        return write(written(save), "calls.xlsx")

    assert cut(book("Calls"), every="1d") == EXPECTED
    assert "--sheet" in refusal(book("Calls", "Copy"))
    assert cut(book("Calls", "Copy"), every="1d", sheet="Copy") == EXPECTED
    assert "'Calls'" in refusal(book("Calls"), sheet="Cals")


def test_standard_input(monkeypatch, cut):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text().encode()))))
    assert cut("-", every="1d") == EXPECTED


@pytest.mark.parametrize(
    "pattern", ["calls-%Y-%m-%d.csv", "%Y%m%d.txt", "%d.%m.%Y.csv", "date=%Y-%m-%d/part-0.csv"]
)
def test_a_folder_dated_by_name(pattern, write, cut, tmp_path):
    for day in DAYS:
        write(FRAME.filter(time=day).drop("time").write_csv(), day.strftime(pattern))
    write("notes", "README.md"), write("x", ".DS_Store")
    assert cut(tmp_path) == EXPECTED
    assert not any(window.provisional for window in streams.read(tmp_path))


def test_one_file_or_many(write, cut, tmp_path):
    for index in range(0, len(ROWS), 2):  # most of these files alone do not show that the day comes first
        write(text(rows=ROWS[index : index + 2], time=lambda day: f"{day:%d/%m/%Y}"), f"{index}.csv")
    write("", "quiet.csv"), write(text(rows=[]), "header.csv")
    assert cut(tmp_path, every="1d") == EXPECTED


PYTHON = {
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "categories": lambda: FRAME.cast({"source": pl.Categorical, "target": pl.Categorical}),
    "pandas": lambda: pd.DataFrame(ROWS, columns=NAMES),
    "pandas index": lambda: (
        pd.DataFrame(ROWS, columns=NAMES).set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo")
    ),
    "pandas objects": lambda: pd.DataFrame(ROWS, columns=NAMES, dtype=object).assign(other=object()),
    "networkx": graph,
    "dicts": records,
    "open file": lambda: io.StringIO(text()),
    "several": lambda: [FRAME[:10], FRAME[10:].to_pandas()],
}


@pytest.mark.parametrize("form", PYTHON)
def test_from_python(form, cut):
    assert cut(PYTHON[form](), every="1d") == EXPECTED


def test_every_format_gives_identical_tables(write):
    def tables(source, **options):
        timeline = tracker.track(streams.read(source, every="1d", **options))
        return [getattr(timeline, name).drop(TIMINGS, strict=False) for name in TABLES]

    expected = tables(FRAME)
    assert expected[0].filter(step=expected[0]["step"].max())["node"].sort().to_list() == sorted(
        GROUPS[0] + GROUPS[1]
    )
    for content, options in FILES.values():
        for found, table in zip(tables(write(content()), **options), expected, strict=True):
            assert_frame_equal(found, table)
