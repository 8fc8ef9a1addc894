"""`track`, `ingest`, `status` and `rebuild`, as a user types them."""

import io
import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from importlib.util import find_spec

import polars as pl
import pytest

import streams
import tracker
from streams.config import load_config
from streams.ingestion import files_stream, run_stream
from streams.ingestion.features import Features
from streams.ingestion.stepper import Stepper
from streams.store.inbox import open_inbox
from tests.service.helpers import HOUR, START, as_csv, assert_same, contacts, drop, expected, hours

CONFIG = '[[stream]]\nname = "{0}"\nsource = "{1}"\nstore = "{0}"\nevery = "1h"\n'
HOURLY = ("--every", "1h", "--out", "store")


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_track_writes_a_store_a_report_and_a_summary_and_resumes(tmp_path, command):
    drop(tmp_path / "a.csv", hours(0, 2), age=0)
    code, printed = command("track", "a.csv", *HOURLY)
    assert code == 0
    for fact in (f"Read {hours(0, 2).height:,} rows", "3 steps (2 provisional)", "3 communities"):
        assert fact in printed
    drop(tmp_path / "b.csv", hours(3, 5), age=0)
    assert f"Read {hours(3, 5).height:,} rows from 1 file" in command("track", "*.csv", *HOURLY)[1]
    assert "No new rows" in command("track", "a.csv", "b.csv", "--every", "60m", "-o", "store")[1]
    assert_same("store")
    assert (tmp_path / "store" / "report.html").read_text() == streams.open_store("store").report(
        title="store"
    )


def test_track_imports_no_library_of_the_service_nor_torch(tmp_path):
    drop(tmp_path / "a.csv", hours(0))
    line = [sys.executable, "-X", "importtime", "-m", "streams", "track", "a.csv", *HOURLY]
    imported = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "polars" in names and not names & {
        "torch",
        "fastapi",
        "uvicorn",
        "apscheduler",
        "sqlalchemy",
        "fsspec",
    }


def test_track_reads_standard_input_once(command, monkeypatch):
    for rows in (hours(0, 2), hours(0, 2), hours(3, 5)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_csv(rows))))
        assert command("track", "-", *HOURLY)[0] == 0
    assert_same("store")


def test_each_snapshot_in_an_archive_is_a_step(command):
    with zipfile.ZipFile("days.zip", "w") as archive:
        for hour in range(3):
            archive.writestr(f"{hour}.csv", as_csv(hours(hour).drop("time")))
    command("track", "days.zip", "--out", "store")
    assert_same("store", tracker.track(streams.read("days.zip")))


def test_the_overrides_reach_the_tracker(tmp_path, command):
    drop(tmp_path / "a.csv", contacts())
    command(
        "track", "a.csv", *HOURLY, "--seed", 3, "--communities", 2, "--half-life", "2h", "--device", "cpu"
    )
    assert_same(
        "store", tracker.track(streams.read("a.csv", every="1h"), seed=3, communities=2, half_life="2h")
    )


@pytest.mark.parametrize(
    "flags", [("--every", "1d"), ("--seed", 1), ("--timezone", "Asia/Tokyo"), ("--half-life", "1d")]
)
def test_track_refuses_to_mix_in_other_settings(tmp_path, command, flags):
    drop(tmp_path / "a.csv", hours(0))
    command("track", "a.csv", *HOURLY)
    code, printed = command("track", "a.csv", *HOURLY, *flags)
    assert code == 1 and f"other settings: {flags[0][2:].replace('-', '_')} is" in printed


@pytest.mark.parametrize(
    ("data", "flags", "says"),
    [
        (None, (), "no such file"),
        (b"", (), "empty"),
        (b"time,source,target\n2025-01-06,a,b\nsoon,a,b\n", (), "a.csv, line 3"),
        (b"source,target,weight\na,b,-1\n", (), "a.csv, line 2"),
        (b"1,a,b\n2,b,c\n", (), "--columns"),
        (b"source,target\na,b\n", ("--refine", "magic"), "mincut"),
        (b"source,target\na,b\n", ("--features", "a.csv"), "--refine"),
        (b"source,target\na,b\n", ("--nodes", "names.csv"), "names.csv"),
        (
            b"time,source,target\n" + b"".join(b"%d,a,b\n" % (1.7e9 + 20 * t) for t in range(2000)),
            (),
            "--every",
        ),
    ],
    ids=range(9),
)
def test_bad_input_gets_one_message_and_leaves_no_store(tmp_path, command, data, flags, says):
    if data is not None:
        drop(tmp_path / "a.csv", data)
    code, printed = command("track", "a.csv", "--out", "store", *flags)
    assert (code, says in printed, printed.count("\n")) == (1, True, 0), printed
    assert not (tmp_path / "store").exists()


def test_track_refuses_a_changed_file_and_a_folder_that_is_no_store(tmp_path, command):
    drop(tmp_path / "a.csv", contacts())
    assert "not a store" in command("track", "a.csv", "--every", "1h", "--out", ".")[1]
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
    command("track", "a.csv", *HOURLY)
    drop(tmp_path / "a.csv", contacts()[1:])
    code, printed = command("track", "a.csv", *HOURLY)
    assert code == 1 and "rebuild" in printed
    assert_same("store")


def test_the_report_takes_names_and_can_be_anonymous(tmp_path, command):
    drop(tmp_path / "a.csv", hours(0))
    (tmp_path / "names.csv").write_text("node,name\nn1,Ann Lee\n")
    names, page = pl.read_csv("names.csv"), tmp_path / "store" / "report.html"
    command("track", "a.csv", *HOURLY, "--nodes", "names.csv")
    assert page.read_text() == streams.open_store("store").report(nodes=names, title="store")
    command("track", "a.csv", *HOURLY, "--anonymise")
    assert page.read_text() == streams.open_store("store").report(anonymise=True)


def test_an_offline_store_holds_the_smoothed_tables_and_cannot_be_resumed(tmp_path, command):
    drop(tmp_path / "a.csv", contacts())
    assert command("track", "a.csv", *HOURLY, "--offline")[0] == 0
    smoothed = tracker.smooth(streams.read("a.csv", every="1h"))
    assert streams.open_store("store").memberships.equals(smoothed.memberships)
    assert "cannot be resumed" in command("track", "a.csv", *HOURLY)[1]
    assert "not empty" in command("track", "a.csv", *HOURLY, "--offline")[1]


def test_each_step_gets_the_features_known_by_its_end(tmp_path):
    (tmp_path / "f.csv").write_text(
        "node,time,age,team\n007,2025-01-06 01:59,31,blue\n"
        "007,2025-01-06 00:10,30,red\n7,2025-01-06 02:00,,red\n"
    )
    features = Features(files_stream("a.csv", "store", every="1h", refine="mincut", features="f.csv"))
    assert [features.at(START + step * HOUR, step).rows() for step in range(3)] == [
        [("007", "30", "red")],
        [("007", "31", "blue")],
        [("007", "31", "blue"), ("7", None, "red")],
    ]


@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
def test_refinement_with_features_resumes_to_the_librarys_tables(tmp_path, command):
    features = (
        contacts()
        .select(node="source")
        .unique()
        .sort("node")
        .with_columns(x=pl.int_range(pl.len()) % 3 * 1.0)
    )
    features.write_csv("f.csv")
    for last in (2, 3):
        drop(tmp_path / "a.csv", hours(0, last))
        assert command("track", "a.csv", *HOURLY, "--refine", "mincut", "--features", "f.csv")[0] == 0
    windows = [
        tracker.Window(w.edges, w.time, w.provisional, features) for w in streams.read("a.csv", every="1h")
    ]
    assert_same("store", tracker.track(windows, refine="mincut"))


def test_one_failing_stream_does_not_stop_ingest(tmp_path, command):
    drop(tmp_path / "inbox" / "a.csv", contacts())
    (tmp_path / "c.toml").write_text(CONFIG.format("broken", "gone/*.csv") + CONFIG.format("calls", "inbox"))
    code, printed = command("ingest", "c.toml", "--retries", 0)
    assert code == 1 and "broken: cannot list" in printed
    assert_same("calls")
    assert command("ingest", "c.toml", "--stream", "calls", "--close")[0] == 0
    assert json.loads(command("status", "calls", "--json")[1])["provisional_steps"] == 0


def test_ingest_says_at_every_run_what_it_has_not_taken(tmp_path, command):
    drop(tmp_path / "inbox" / "bad.csv", b"time,source,target\nsoon,a,b\n")
    drop(tmp_path / "inbox" / "fresh.csv", hours(0), age=0)
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "inbox"))
    for _ in range(2):
        code, printed = command("ingest", "c.toml")
        assert code == 0 and "waiting for 1 file" in printed and "1 input to mend" in printed


def test_sigterm_lets_the_step_in_hand_finish(tmp_path, command, monkeypatch):
    drop(tmp_path / "inbox" / "a.csv", contacts())
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "inbox"))

    def interrupted(self, live, index, *arguments, real=Stepper.step):
        if index == 1:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.5)
        return real(self, live, index, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", interrupted)
        assert command("ingest", "c.toml")[0] == 143
    assert streams.open_store("calls").steps["provisional"].to_list() == [False, False]
    command("ingest", "c.toml")
    assert_same("calls")


def test_a_terminal_gets_no_control_character_from_a_name(tmp_path, command):
    drop(tmp_path / "inbox" / "\x1b[2J[bold]a.csv", b"time,source,target\nsoon,a,b\n")
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "inbox"))
    for printed in (command("ingest", "c.toml")[1], command("status", "calls")[1]):
        assert "\\x1b[2J[bold]a.csv" in printed and "\x1b" not in printed


def test_rebuild_with_nothing_changed_gives_the_same_tables(tmp_path, command):
    drop(tmp_path / "a.csv", contacts())
    command("track", "a.csv", *HOURLY)
    assert command("rebuild", "store", "--out", "new")[0] == 0
    assert_same("new")
    assert "already exists" in command("rebuild", "store", "--out", "new")[1]
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "store", "new"}


def groups(store, step=-1):
    members = streams.open_store(store).memberships.drop_nulls("community")
    return members.filter(step=members["step"].unique().sort()[step]).select("node", "community")


def agreement(old, new):
    both = old.join(new, on="node")
    return (both["community"] == both["community_right"]).mean()


def test_rebuild_carries_ids_over_a_correction_and_the_new_store_goes_on(tmp_path, command):
    # The first group is missing from the first hour at first, so it is found last and gets the last id.
    first_group = expected().memberships.filter(community=0)["node"].implode()
    absent = (pl.col("time") < START + HOUR) & pl.any_horizontal(
        pl.col("source", "target").is_in(first_group)
    )
    drop(tmp_path / "inbox" / "a.csv", hours(0, 4).filter(~absent))
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "inbox"))
    command("ingest", "c.toml")
    old = groups("calls")
    assert agreement(old, expected().memberships.filter(step=4)) < 0.7

    drop(tmp_path / "inbox" / "a.csv", hours(0, 4))
    assert "keep their id: 3" in command("rebuild", "c.toml", "--out", "new")[1]
    assert groups("calls").equals(old)
    drop(tmp_path / "inbox" / "b.csv", hours(5))
    (tmp_path / "c.toml").write_text(CONFIG.format("new", "inbox"))
    assert f"read {hours(5).height:,} rows" in command("ingest", "c.toml")[1]
    new = streams.open_store("new")
    assert agreement(old, groups("new")) > 0.95
    renamed = dict(zip(expected().memberships["community"], new.memberships["community"], strict=True))
    assert new.memberships["community"].equals(expected().memberships["community"].replace_strict(renamed))
    assert new.moves["after"].equals(expected().moves["after"].replace_strict(renamed))
    assert new.events["community"].equals(expected().events["community"].replace_strict(renamed))


@pytest.mark.parametrize("still_growing", [False, True])
def test_rebuild_waits_for_a_file_that_was_just_corrected(tmp_path, command, monkeypatch, still_growing):
    def sleep(seconds, real=time.time):
        monkeypatch.setattr(time, "time", lambda: real() + seconds)
        if still_growing:
            drop(tmp_path / "inbox" / "z.csv", hours(0, 2), age=0)

    drop(tmp_path / "inbox" / "a.csv", hours(3, 5))
    drop(tmp_path / "inbox" / "z.csv", hours(0, 2)[1:])
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "inbox"))
    command("ingest", "c.toml")
    drop(tmp_path / "inbox" / "z.csv", hours(0, 2), age=0)
    monkeypatch.setattr(time, "sleep", sleep)
    code, printed = command("rebuild", "c.toml", "--out", "new")
    assert code == 0 and "to rest" in printed, printed
    assert_same("new")


def test_rebuild_takes_new_settings_and_says_which_files_are_gone(tmp_path, command):
    drop(tmp_path / "a.csv", hours(0))
    drop(tmp_path / "b.csv", hours(1, 5))
    command("track", "a.csv", "b.csv", *HOURLY, "--close")
    (tmp_path / "a.csv").unlink()
    assert "a.csv" in command("rebuild", "store", "--out", "new")[1]
    code, printed = command("rebuild", "store", "b.csv", "--out", "new", "--every", "2h", "--seed", 5)
    assert code == 0 and "old store only (1)" in printed
    assert streams.open_store("new").steps["provisional"].to_list() == [False] * 3
    assert agreement(groups("store"), groups("new")) > 0.95


def test_rebuild_inherits_posts_even_those_that_come_after_it(tmp_path, command):
    (tmp_path / "c.toml").write_text(CONFIG.format("chat", "http"))
    with open_inbox(tmp_path / "chat") as inbox:
        inbox.add("first", 0, "csv", as_csv(hours(0, 3)))
        command("ingest", "c.toml")
        assert command("rebuild", "c.toml", "--out", "new")[0] == 0
        inbox.add("second", 0, "csv", as_csv(hours(4, 5)))
    (tmp_path / "c.toml").write_text(CONFIG.format("new", "http"))
    run_stream(load_config("c.toml").streams[0])
    assert_same("new")


def test_a_rebuild_with_no_closed_step_says_so_and_reuses_no_id(tmp_path, command):
    drop(tmp_path / "a.csv", contacts())
    command("track", "a.csv", *HOURLY, "--no-report")
    assert "no community keeps its id" in command("rebuild", "store", "--every", "1d", "--out", "daily")[1]
    old, new = (streams.open_store(name).communities["community"] for name in ("store", "daily"))
    assert new.min() > old.max()


def test_track_points_out_windows_too_short_to_show_groups(tmp_path, command):
    drop(tmp_path / "a.csv", hours(0)[::3])
    assert "a longer --every" in command("track", "a.csv", "--every", "1m", "-o", "store", "--no-report")[1]


@pytest.mark.parametrize(
    ("given", "order"), [("jan feb mar", "jan feb mar"), ("before s1 s10 s2 after", "before s1 s2 s10 after")]
)
def test_snapshots_named_by_hand_keep_their_order_but_for_a_shell_s(tmp_path, command, given, order):
    files, in_order = ([f"{name}.csv" for name in names.split()] for names in (given, order))
    for hour, name in enumerate(in_order):
        drop(tmp_path / name, hours(hour).drop("time"))
    assert ", ".join(in_order) in command("track", *files, "--out", "store", "--no-report")[1]
    snapshots = [hours(hour).drop("time") for hour in range(len(files))]
    assert_same("store", tracker.track(snapshots))
    assert_same("store", tracker.track(streams.read(files)))


def test_a_notice_names_its_file_once_and_a_source_that_matches_nothing_is_queried(tmp_path, command):
    (tmp_path / "c.toml").write_text(CONFIG.format("calls", "*.csv"))
    assert "check `source`" in command("ingest", "c.toml")[1]
    drop(tmp_path / "bad.csv", b"time,source,target\nsoon,a,b\n")
    assert [command(*line)[1].count("bad.csv") for line in (("ingest", "c.toml"), ("status", "calls"))] == [
        1,
        1,
    ]
