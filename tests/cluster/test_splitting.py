import re
import shutil

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import streams
from streams import splitting
from streams.cli import build_app
from streams.ingestion import files_stream, track_files, track_stream
from streams.reading import read_rows
from streams.splitting import folder_name, split_stream
from tracker import InputError, synthetic


@pytest.fixture(scope="module")
def rows():
    tenants = (
        synthetic.generate(nodes=60, communities=2, steps=6, seed=seed)
        .timestamped()
        .with_columns(tenant=pl.lit(key))
        for seed, key in enumerate(["acme", "../EU"])
    )
    return pl.concat(tenants).sort("time")


def track_by(files, out, **options):
    split = split_stream(files_stream(files, out, by="tenant", **options))
    return {key: track_stream(stream) for key, stream in split.streams.items()}


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text() | st.text("aA-.", max_size=3), unique=True, max_size=8))
@example(
    ["", ".", "..", "../x", "a/b", "a\\b", "nul", "COM1", "eu", "EU", ".split", "x" * 999, "é", "e\u0301"]
)
@example(["A", folder_name("A").lower(), "a\n"])
def test_folder_names_are_safe_and_distinct_on_any_file_system(keys):
    names = [folder_name(key).lower() for key in keys]
    assert len(set(names)) == len(keys)
    assert all(re.fullmatch(r"[a-z0-9][\w-]{0,63}", name) and name not in ("nul", "com1") for name in names)


def test_each_key_gets_the_store_of_its_own_rows_also_as_the_file_grows(rows, tmp_path, assert_same_tables):
    log, half = tmp_path / "log.csv", rows.height // 2
    counted = []
    for part in (rows.head(half), rows, rows):
        part.write_csv(log)
        counted.append(sum(outcome.rows for outcome in track_by(log, tmp_path / "out", every="1d").values()))
    assert counted == [half, rows.height - half, 0]
    for key in ("acme", "../EU"):
        alone = tmp_path / folder_name(key)
        rows.filter(tenant=key).write_csv(alone.with_suffix(".csv"))
        track_files(alone.with_suffix(".csv"), alone, every="1d")
        assert_same_tables(tmp_path / "out" / folder_name(key), alone)


def test_snapshots_are_not_counted_again_after_a_move(rows, tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("first", "second"):
        rows.drop("time").head(300).write_csv(tmp_path / "a" / f"{name}.csv")
    assert track_by(tmp_path / "a/*.csv", tmp_path / "a/out")["acme"].steps == 2
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert track_by(tmp_path / "b/*.csv", tmp_path / "b/out")["acme"].steps == 2
    shutil.move(tmp_path / "b/out", tmp_path / "elsewhere")
    assert track_by(tmp_path / "b/*.csv", tmp_path / "elsewhere")["acme"].steps == 2
    assert streams.open_store(tmp_path / "elsewhere/acme").steps.height == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('tenant;source;target;weight\nx;#a;007;1,5\nx;"b,""c";NA;2,25\nx;%d;null;1', {}),
        (
            "tenant,time,source,target\nx,13/02/2024 01:00,a,b\nx,01/03/2024 02:00,a,c",
            {"timezone": "Asia/Tokyo"},
        ),
        ("tenant,time,source,target\nx,1700000000123,a,b\nx,1700000000124,a,c", {"every": "1h"}),
        ("tenant,time,source,target\nx,1700000000,a,b\nx,1700000050,a,c", {"every": 10}),
        ("tenant,time,source,target\nx,1999,a,b\nx,2001,a,c", {"every": "1y"}),
        ("tenant,time,source,target\nx,1.5,a,b\nx,2,a,c", {}),
        (
            "tenant,start,end,source,target\nx,2024-01-01,2024-01-03,a,b\nx,2024-01-02,,a,c",
            {"open_ends": "ongoing"},
        ),
        ("tenant,start,end,source,target\nx,1,3,a,b\nx,1700000000,1700000010,a,c", {"every": 10**9}),
        ("tenant,n,source,target\nx,1,a,b;c\nx,2,b,c", {"recipients": ";", "columns": "_,id,source,target"}),
    ],
)
def test_the_copies_read_back_as_the_rows_that_were_read(text, options, tmp_path):
    (tmp_path / "in.csv").write_text(text + "\n")
    whole = files_stream(tmp_path / "in.csv", tmp_path / "out", by="tenant", **options)
    (stream,) = split_stream(whole).streams.values()
    wanted = read_rows(tmp_path / "in.csv", whole.reading).frame.drop("key")
    assert_frame_equal(read_rows(stream.sources[0], stream.reading).frame, wanted, check_exact=True)


def test_every_row_is_in_a_stream_or_set_aside(tmp_path):
    (tmp_path / "in.csv").write_text("source,target,tenant\na,b,x\nb,c,\nc,,x\nc,d,2024-01-01\n")
    split = split_stream(files_stream(tmp_path / "in.csv", tmp_path / "out", by="tenant", skip_bad_rows=True))
    assert (split.outcome.rows, split.outcome.set_aside.total()) == (4, 1)
    copies = {key: read_rows(it.sources[0], it.reading).frame.rows() for key, it in split.streams.items()}
    assert copies == {"": [("b", "c", 1)], "2024-01-01": [("c", "d", 1)], "x": [("a", "b", 1)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\na,b", "tenant"),
        ("source,target,tenant\na,b,x\nb,,x", r"in\.csv.*3"),
        ("source,target,tenant\na,b,x\na,b,y\na,b,z", "over 2 values"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MOST_KEYS", 2)
    (tmp_path / "in.csv").write_text(text + "\n")
    with pytest.raises(InputError, match=message):
        track_by(tmp_path / "in.csv", tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_a_folder_with_other_files_is_refused(rows, tmp_path):
    rows.write_csv(tmp_path / "in.csv")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        track_by(tmp_path / "in.csv", tmp_path / "out")


def test_the_command_reports_each_key(rows, tmp_path):
    rows.write_csv(tmp_path / "in.csv", include_header=False)
    command = ["track", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out"), "--every", "1d"]
    command += ["--columns", "time,source,target,key"]
    result = CliRunner().invoke(build_app(), [*command, "--by", "key"], catch_exceptions=False)
    assert result.exit_code == 0
    assert f"Split {rows.height:,} rows into 2 streams." in result.output
    assert f"'../EU' in {folder_name('../EU')}: read" in result.output
    assert {path.parent.name for path in tmp_path.rglob("report.html")} == {"acme", folder_name("../EU")}
    with pytest.raises(InputError, match="Split it with --by"):
        CliRunner().invoke(build_app(), [*command, "--workers", "2"], catch_exceptions=False)
