"""Each row of each file counts once, or is set aside where the user will see it."""

import gzip
import shutil
import time

import polars as pl
import pytest

import streams
import tracker
from streams.ingestion import run_stream
from streams.sources import SourceDownError
from streams.store.status import read_status
from tests.service.helpers import HOUR, as_csv, assert_same, contacts, drop, folder_stream, hours, notices


@pytest.fixture
def later(monkeypatch):
    """Move the clock on by some seconds."""
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def snapshot(hour):
    return hours(hour).drop("time")


def test_input_files_are_left_as_they_were(stream, inbox):
    files = [drop(inbox / "good.csv", contacts()), drop(inbox / "bad.csv", b"time,source,target\nsoon,a,b\n")]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in files]
    run_stream(stream)
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in files] == before
    assert set(inbox.iterdir()) == set(files)


def test_a_second_run_takes_nothing_even_of_touched_files(stream, inbox):
    drop(inbox / "a.csv", contacts())
    assert run_stream(stream).rows == contacts().height
    drop(inbox / "a.csv", contacts(), age=90)
    again = run_stream(stream)
    assert (again.rows, again.steps_added, again.notices) == (0, 0, [])
    assert_same(stream.store)


def test_a_file_that_is_being_written_waits_until_it_rests(stream, inbox):
    data = as_csv(contacts())
    drop(inbox / "a.csv", data[:5000], age=0)
    assert run_stream(stream).rows == 0
    assert notices(stream) == {"a.csv": "waiting"}
    drop(inbox / "a.csv", data, age=61)
    run_stream(stream)
    assert notices(stream) == {}
    assert_same(stream.store)


def test_a_file_dated_by_a_fast_clock_is_taken_once_seen_to_rest(stream, inbox, later):
    drop(inbox / "a.csv", as_csv(contacts()).rstrip(), age=-3600)
    assert run_stream(stream).rows == 0
    later(61)
    run_stream(stream)
    assert_same(stream.store)


@pytest.mark.parametrize("form", ["csv", "crlf", "headerless", "jsonl"])
def test_a_log_that_never_rests_is_taken_by_whole_lines(tmp_path, later, form):
    stream = folder_stream(tmp_path, columns="time,source,target" if form == "headerless" else None)
    data = as_csv(contacts(), header=form != "headerless")
    data = {"crlf": data.replace(b"\n", b"\r\n"), "jsonl": contacts().write_ndjson().encode()}.get(form, data)
    log, taken = tmp_path / "inbox" / "calls.log", []
    for tick, end in enumerate([*range(1001, len(data), len(data) // 3), len(data)]):
        later(61 * tick)
        drop(log, data[:end], age=0)
        taken.append(run_stream(stream).rows)
    assert taken[0] == 0 and all(taken[1:])
    assert_same(stream.store)


def test_an_unsorted_export_that_arrives_slowly_must_finish_first(stream, inbox, later):
    data = as_csv(contacts().sample(fraction=1, shuffle=True, seed=0))
    for tick in (1, 2):
        later(61 * tick)
        drop(inbox / "a.csv", data[: 20_000 * tick], age=0)
        assert run_stream(stream).rows == 0
    drop(inbox / "a.csv", data)
    run_stream(stream)
    assert_same(stream.store)


def test_a_fault_in_a_logs_new_lines_is_given_its_line_in_the_file(stream, inbox):
    log = drop(inbox / "calls.log", hours(0))
    run_stream(stream)
    drop(log, as_csv(hours(1).head(2), header=False) + b"soon,a,b\n", append=True)
    (notice,) = run_stream(stream).notices
    assert f"line {hours(0).height + 4}" in notice.reason


def test_a_last_row_that_goes_on_after_it_was_counted_is_a_rewrite(stream, inbox):
    log = drop(inbox / "calls.log", as_csv(hours(0)).rstrip())
    run_stream(stream)
    drop(log, b"7\n", append=True)
    assert run_stream(stream).rows == 0
    assert notices(stream) == {"calls.log": "rewritten"}


def test_a_rotated_log_counts_once_with_no_event_ids(stream, inbox):
    log = drop(inbox / "calls.log", hours(0))
    run_stream(stream)
    drop(log, hours(1), append=True).rename(inbox / "calls.log.1")
    drop(log, hours(2, 3))
    run_stream(stream)
    drop(inbox / "calls.log.2.gz", gzip.compress((inbox / "calls.log.1").read_bytes()))
    drop(log, hours(4), append=True).replace(inbox / "calls.log.1")
    drop(log, hours(5))
    run_stream(stream)
    assert set(notices(stream).values()) == {"duplicate"}
    assert_same(stream.store)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_timestamped_file_under_another_name_counts_once(stream, inbox, command, pack):
    drop(inbox / "a.csv", contacts())
    run_stream(stream)
    (inbox / "a.csv").unlink()
    drop(inbox / "again.csv", pack(as_csv(contacts())))
    assert run_stream(stream).rows == 0
    assert_same(stream.store)
    _, printed = command("status", stream.store)
    assert "duplicate (1)" in printed and "again.csv" in printed and "a.csv" in printed


def test_cumulative_exports_count_each_row_once(stream, inbox):
    for last in (1, 3, 5):
        drop(inbox / f"until-{last}.csv", hours(0, last))
    run_stream(stream)
    assert_same(stream.store)


def test_the_same_rows_saved_another_way_are_flagged_and_not_counted(stream, inbox):
    drop(inbox / "a.csv", contacts())
    drop(inbox / "b.csv", as_csv(contacts()).replace(b"\n", b"\r\n"))
    run_stream(stream)
    assert notices(stream) == {"b.csv": "rewritten"}
    assert_same(stream.store)


def test_identical_rows_of_one_file_are_two_contacts(stream, inbox):
    drop(inbox / "a.csv", pl.concat([hours(0), hours(0)]))
    run_stream(stream)
    assert read_status(stream.store).rows_staged == 2 * hours(0).height


@pytest.mark.parametrize(
    "names", [("1.csv", "2.csv", "10.csv"), ("2025-01-01.csv", "2025-01-02.csv", "2025-01-05.csv")]
)
def test_snapshots_may_be_identical_and_close_at_once(tmp_path, names):
    stream = folder_stream(tmp_path, every=None)
    for name, hour in zip(names, (0, 0, 1), strict=True):
        drop(tmp_path / "inbox" / name, snapshot(hour))
    outcome = run_stream(stream)
    assert (outcome.steps, outcome.provisional, outcome.notices) == (3, 0, [])
    assert_same(stream.store, tracker.track(streams.read(tmp_path / "inbox")))


def test_a_snapshot_that_is_dated_by_its_name_counts_once_for_its_date(tmp_path):
    stream = folder_stream(tmp_path, every=None)
    for name in ("2025-01-06.csv", "2025-01-06 again.csv"):
        drop(tmp_path / "inbox" / name, snapshot(0))
        outcome = run_stream(stream)
    assert (outcome.rows, notices(stream)) == (0, {"2025-01-06 again.csv": "duplicate"})


def test_a_snapshot_does_not_pass_an_unfinished_one(tmp_path):
    stream = folder_stream(tmp_path, every=None)
    for hour, age in enumerate((120, 0, 120)):
        drop(tmp_path / "inbox" / f"{hour}.csv", snapshot(hour), age)
    assert run_stream(stream).steps == 1
    drop(tmp_path / "inbox" / "1.csv", snapshot(1))
    run_stream(stream)
    assert_same(stream.store, tracker.track(map(snapshot, range(3))))


def test_snapshots_are_not_counted_again_when_their_folder_moves(tmp_path):
    (tmp_path / "here").mkdir()
    drop(tmp_path / "here" / "inbox" / "1.csv", snapshot(0))
    run_stream(folder_stream(tmp_path / "here", every=None))
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    drop(tmp_path / "there" / "inbox" / "2.csv", snapshot(0))
    assert run_stream(folder_stream(tmp_path / "there", every=None)).steps == 2


def test_windows_stay_open_for_an_unfinished_file_that_sorts_first(stream, inbox):
    drop(inbox / "a.csv", hours(0, 1), age=0)
    drop(inbox / "b.csv", hours(2, 5))
    for _ in range(2):
        outcome = run_stream(stream)
        assert outcome.steps == outcome.provisional == 4
    drop(inbox / "a.csv", hours(0, 1))
    run_stream(stream)
    assert_same(stream.store)


def test_windows_do_not_stay_open_for_ever(stream, inbox, later):
    drop(inbox / "b.csv", hours(2, 5))
    for tick, provisional in ((0, 4), (601, 2)):
        later(tick)
        drop(inbox / "a.parquet", b"PAR1\0", age=0)
        assert run_stream(stream).provisional == provisional


def test_a_rewritten_file_is_flagged_until_it_is_put_back(stream, inbox, command):
    drop(inbox / "a.csv", hours(0, 2))
    run_stream(stream)
    drop(inbox / "a.csv", hours(0, 2).with_columns(pl.col("time") + 9 * HOUR))
    drop(inbox / "b.csv", hours(3, 5))
    run_stream(stream)
    assert_same(stream.store)
    code, printed = command("status", stream.store, "--check")
    assert code == 1 and "a.csv has changed" in printed and "rebuild" in printed
    drop(inbox / "a.csv", hours(0, 2))
    run_stream(stream)
    assert command("status", stream.store, "--check")[0] == 0


@pytest.mark.parametrize("names", ["{}.csv", "last-3-hours.csv"])
def test_overlapping_exports_count_each_event_once(tmp_path, names):
    stream = folder_stream(tmp_path, columns="id=event")
    events = contacts().with_row_index("event")
    for last in (2, 4, 5):
        wanted = pl.col("time").is_between(hours(last - 2)["time"].min(), hours(last)["time"].max())
        drop(tmp_path / "inbox" / names.format(last), events.filter(wanted))
        assert run_stream(stream).notices == []
    status = read_status(stream.store)
    assert status.rows_read - status.rows_repeated == contacts().height < status.rows_read
    assert_same(stream.store)


def test_an_event_that_changed_is_flagged(tmp_path):
    stream = folder_stream(tmp_path, columns="id=event")
    events = contacts().with_row_index("event")
    drop(tmp_path / "inbox" / "a.csv", events)
    drop(tmp_path / "inbox" / "b.csv", events.tail(2).with_columns(target=pl.lit("other")))
    (notice,) = run_stream(stream).notices
    assert (notice.kind, notice.rows) == ("rewritten", 2)
    assert_same(stream.store)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (as_csv(hours(5)) + b"soon,a,b\n", "'soon' cannot be read"),
        (as_csv(snapshot(5)), "no time column"),
        (gzip.compress(as_csv(hours(5)))[:-20], "cut short"),
    ],
    ids=["time", "column", "cut"],
)
def test_a_bad_file_is_set_aside_and_taken_once_mended(stream, inbox, command, data, reason):
    drop(inbox / "a.csv", data)
    drop(inbox / "b.csv", hours(0, 4))
    assert run_stream(stream).rows == hours(0, 4).height
    assert run_stream(stream).notices == []
    printed = command("status", stream.store)[1]
    assert "set aside (1)" in printed and reason in printed
    drop(inbox / "a.csv", hours(5))
    run_stream(stream)
    assert notices(stream) == {}
    assert_same(stream.store)


def test_a_file_that_goes_bad_after_its_first_blocks_leaves_no_row_and_no_id(tmp_path, monkeypatch):
    monkeypatch.setattr("streams.reading.unpack.BLOCK_BYTES", 8192)
    monkeypatch.setattr("streams.ingestion.backlog.ROWS_IN_MEMORY", 500)
    stream, data = folder_stream(tmp_path, columns="id=event"), as_csv(contacts().with_row_index("event"))
    drop(tmp_path / "inbox" / "a.csv", data + b"x,soon,a,b\n")
    assert run_stream(stream).steps == read_status(stream.store).rows_staged == 0
    drop(tmp_path / "inbox" / "a.csv", data)
    run_stream(stream)
    assert_same(stream.store)


def test_a_bad_file_is_tried_again_under_new_options_and_forgotten_when_removed(stream, inbox):
    drop(inbox / "a.csv", as_csv(contacts()) + b"soon,a,b\n")
    drop(inbox / "b.csv", b"%PDF-1.7")
    run_stream(stream)
    (inbox / "b.csv").unlink()
    run_stream(stream.model_copy(update={"skip_bad_rows": True}))
    status = read_status(stream.store)
    assert (status.notices, status.rows_set_aside) == ([], {"unreadable time": 1})
    assert_same(stream.store)


def test_empty_files_and_other_litter_are_ordinary(stream, inbox):
    for name, data in {
        "a.csv": b"",
        "b.csv": b"time,source,target\n",
        ".a.swp": b"?",
        "c.csv.tmp": b"?",
    }.items():
        drop(inbox / name, data)
    assert run_stream(stream).notices == []
    drop(inbox / "a.csv", hours(0, 2))
    drop(inbox / "b.csv", hours(3, 5), append=True)
    run_stream(stream)
    assert_same(stream.store)


def test_an_ambiguous_date_reads_as_the_other_files_do(tmp_path):
    stream = folder_stream(tmp_path, every="1d")
    for name, day in (("a", "01/02/2024"), ("b", "13/02/2024"), ("c", "01/03/2024")):
        drop(tmp_path / "inbox" / f"{name}.csv", snapshot(0).with_columns(time=pl.lit(day)))
        if name != "a":
            assert run_stream(stream).notices == []
    assert streams.open_store(stream.store).steps["time"].dt.strftime("%m-%d").to_list() == [
        "02-01",
        "02-13",
        "03-01",
    ]


def test_a_store_inside_its_own_source_is_not_read(tmp_path):
    stream = folder_stream(tmp_path, source="**/*")
    drop(tmp_path / "inbox" / "a.csv", contacts())
    assert run_stream(stream).notices == run_stream(stream).notices == []
    assert_same(stream.store)


@pytest.mark.parametrize("source", ["inbox", "inbox/*.csv", "inbox/a.csv"])
def test_a_missing_folder_is_a_source_that_is_down(tmp_path, source):
    folder = tmp_path / "odd [name]"
    folder.mkdir()
    stream = folder_stream(folder, source=source)
    (folder / "inbox").rmdir()
    with pytest.raises(SourceDownError):
        run_stream(stream)
    assert read_status(stream.store).failures == 1
    drop(folder / "inbox" / "a.csv", contacts())
    assert run_stream(stream).rows == contacts().height
    assert read_status(stream.store).error is None


@pytest.mark.parametrize("between", [True, False])
def test_an_overlap_with_no_event_id_is_named_and_a_shared_window_is_not(stream, inbox, between):
    shuffled = hours(0, 2).sample(fraction=1, shuffle=True, seed=0)
    drop(inbox / "1.csv", shuffled[::2])
    drop(inbox / "2.csv", shuffled[1::2])
    if between:
        run_stream(stream)
    drop(inbox / "3.csv", hours(2, 4))
    run_stream(stream)
    assert notices(stream) == {"3.csv (rows)": "overlap"}


def test_tables_built_beside_the_next_step_are_the_same(stream, inbox, monkeypatch):
    monkeypatch.setattr("streams.ingestion.stepper.BACKGROUND_NODES", 1)
    drop(inbox / "all.csv", contacts())
    run_stream(stream)
    assert_same(stream.store)
