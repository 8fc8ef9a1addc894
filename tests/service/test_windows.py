"""Windows across files and restarts."""

import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streams
import tracker
from streams.ingestion import run_stream, track_files
from streams.store.reader import reading
from streams.store.status import read_status
from tests.service.helpers import (
    HOUR,
    START,
    STEPS,
    assert_same,
    contacts,
    drop,
    folder_stream,
    hours,
    results,
    row,
)


def provisional(stream):
    return streams.open_store(stream.store).steps["provisional"].to_list()


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    st.sets(st.integers(1, contacts().height - 1), max_size=5),
    st.randoms(use_true_random=True),
    st.booleans(),
)
def test_any_split_into_files_and_runs_gives_the_librarys_tables(tmp_path_factory, cuts, random, tight):
    stream = folder_stream(tmp_path_factory.mktemp("split"))
    bounds, closed = [0, *sorted(cuts), contacts().height], []
    with pytest.MonkeyPatch.context() as patch:
        if tight:
            patch.setattr("streams.ingestion.backlog.ROWS_IN_MEMORY", 300)
            patch.setattr("streams.ingestion.run.COMMIT_ROWS", 0)
        for start, end in pairwise(bounds):
            rows = contacts()[start:end].sample(fraction=1, shuffle=True, seed=start)
            drop(stream.folder / "inbox" / f"{random.random()}.csv", rows)
            if random.random() < 0.6 or end == bounds[-1]:
                outcome = run_stream(stream)
                members = streams.open_store(stream.store).memberships
                closed.append(members.filter(pl.col("step") < outcome.steps - outcome.provisional))
    assert_same(stream.store)
    assert all(rows.equals(closed[-1].head(rows.height)) for rows in closed), "a closed step changed"


def test_files_that_overlap_in_time_make_no_row_late(stream, inbox):
    for (region,), rows in contacts().group_by(pl.col("source").str.tail(1)):
        drop(inbox / f"region-{region}.csv", rows)
    assert run_stream(stream).late == 0
    assert_same(stream.store)


@pytest.mark.parametrize(("lateness", "closes_at"), [(None, 120), (0, 60), ("30m", 90)])
def test_a_window_closes_when_the_data_reaches_its_end_and_the_lateness(tmp_path, lateness, closes_at):
    stream = folder_stream(tmp_path, lateness=lateness)
    moment = START + timedelta(minutes=closes_at)
    drop(tmp_path / "inbox" / "a.csv", pl.concat([hours(0), row(moment - timedelta(microseconds=1))]))
    assert run_stream(stream).steps_closed == 0
    drop(tmp_path / "inbox" / "b.csv", row(moment))
    assert run_stream(stream).steps_closed == 1


def test_close_ends_the_last_windows_and_keeps_one_checkpoint(stream, inbox, monkeypatch):
    monkeypatch.setattr("streams.store.writer.FILE_BYTES", 1)
    drop(inbox / "a.csv", contacts())
    run_stream(stream)
    before = streams.open_store(stream.store).memberships
    assert provisional(stream) == [False] * 4 + [True] * 2
    run_stream(stream, close=True)
    assert provisional(stream) == [False] * STEPS
    assert streams.open_store(stream.store).memberships.equals(before)
    assert len(list(stream.store.glob("state/*"))) == 1 and not list(stream.store.glob("staged/*"))


@pytest.mark.parametrize("close", [False, True])
def test_a_late_row_enters_the_next_step_once_and_changes_no_closed_one(stream, inbox, close):
    late = row(START, "n1", "latecomer")
    drop(inbox / "a.csv", hours(0, 2))
    next_step = run_stream(stream, close=close).steps_closed
    drop(inbox / "b.csv", late)
    assert run_stream(stream).late == 1
    drop(inbox / "c.csv", hours(3, 5))
    run_stream(stream)
    live = tracker.Tracker()
    steps = [
        live.update(window.edges, window.time, late=late if step == next_step else None).tables(
            window.provisional
        )
        for step, window in enumerate(streams.read(contacts(), every="1h"))
    ]
    assert_same(stream.store, tracker.Timeline.from_tables(steps))
    assert streams.open_store(stream.store).steps["late_rows"].to_list() == [
        step == next_step for step in range(STEPS)
    ]
    assert read_status(stream.store).rows_late == 1


@pytest.mark.parametrize(("year", "copies", "held"), [(2099, 1, 1), (2099, 500, 500), (2026, 1, 0)])
def test_a_time_in_the_future_closes_nothing(stream, inbox, monkeypatch, year, copies, held):
    monkeypatch.setattr(time, "time", lambda: datetime(2026, 6, 1, tzinfo=UTC).timestamp())
    drop(inbox / "0.csv", pl.concat([row(START.replace(year=year))] * copies))
    for number, rows in enumerate(contacts().iter_slices(700), 1):
        drop(inbox / f"{number}.csv", rows)
        assert run_stream(stream).late == 0
    assert read_status(stream.store).rows_held == held
    assert provisional(stream) == [False] * 4 + [True] * (2 if held else 3)


def test_a_live_stream_ignores_a_row_a_few_windows_ahead_until_the_clock_gets_there(
    stream, inbox, monkeypatch
):
    monkeypatch.setattr(time, "time", lambda: (START + 2 * HOUR).timestamp())
    drop(inbox / "a.csv", pl.concat([hours(0, 1), row(START + 5 * HOUR)]))
    assert run_stream(stream).steps_closed == 0
    monkeypatch.setattr(time, "time", lambda: (START + 5 * HOUR).timestamp())
    assert run_stream(stream).steps_closed == 2


def test_a_simulation_that_lies_wholly_in_the_future_is_ordinary(stream, inbox):
    drop(inbox / "a.csv", contacts().with_columns(pl.col("time").dt.offset_by("100y")))
    run_stream(stream)
    assert provisional(stream) == [False] * 4 + [True] * 2


def test_an_old_time_is_ordinary_data(stream, inbox):
    rows = pl.concat([row(START.replace(year=1999)), contacts()])
    drop(inbox / "a.csv", rows)
    assert run_stream(stream).late == 0
    assert_same(stream.store, tracker.track(streams.read(rows, every="1h")))


def test_the_hour_that_clocks_repeat_is_two_windows_across_runs(tmp_path):
    stream = folder_stream(tmp_path, timezone="Europe/Paris")
    shift = pl.col("time") + (datetime(2024, 10, 26, 23, tzinfo=UTC) - START)
    for hour in range(STEPS):
        drop(tmp_path / "inbox" / f"{hour}.csv", hours(hour).with_columns(shift))
        assert run_stream(stream).late == 0
    rows = contacts().with_columns(shift)
    assert_same(stream.store, tracker.track(streams.read(rows, every="1h", timezone="Europe/Paris")))


@pytest.mark.parametrize("every", [None, 2, 0.5])
def test_numbered_steps_resume(tmp_path, every):
    stream = folder_stream(tmp_path, every=every)
    rows = contacts().with_columns(time=pl.col("time").dt.hour())
    for (step,), part in rows.group_by("time", maintain_order=True):
        drop(tmp_path / "inbox" / f"{step}.csv", part)
        run_stream(stream)
    assert_same(stream.store, tracker.track(streams.read(tmp_path / "inbox", every=every)))


def test_a_stray_step_number_closes_no_snapshot(tmp_path):
    stream = folder_stream(tmp_path, every=None)
    rows = contacts().with_columns(time=pl.col("time").dt.hour().cast(pl.Int64))
    first = hours(0, 1).height + 50
    for name, part in enumerate([pl.concat([rows[:first], row(9999)]), *rows[first:].iter_slices(500)]):
        drop(tmp_path / "inbox" / f"{name}.csv", part)
        assert run_stream(stream).late == 0
    assert provisional(stream) == [False] * 5 + [True] * 2


def test_intervals_span_windows_across_runs(stream, inbox):
    for hour in range(4):
        drop(inbox / f"{hour}.csv", hours(hour).with_columns(end=pl.col("time") + 2 * HOUR))
        run_stream(stream)
    assert_same(stream.store, tracker.track(streams.read(inbox, every="1h")))


def test_ongoing_intervals_are_tracked_at_once_and_refuse_additions(tmp_path):
    options = {"every": "1h", "open_ends": "ongoing"}
    files = [drop(tmp_path / f"{hour}.csv", hours(hour).with_columns(end=None)) for hour in range(3)]
    track_files(files[:2], tmp_path / "store", **options)
    with pytest.raises(tracker.InputError, match="all the files at once"):
        track_files(files, tmp_path / "store", **options)
    assert_same(tmp_path / "store", tracker.track(streams.read(files[:2], **options)))


@pytest.mark.parametrize(
    ("stage", "done", "steps"), [("reading", 1, 0), ("tracking", 1, 2), ("tracking", 4, 4)]
)
def test_a_stop_commits_the_step_in_hand_and_the_next_run_goes_on(stream, inbox, stage, done, steps):
    drop(inbox / "a.csv", hours(3, 5))
    drop(inbox / "b.csv", hours(0, 2))
    stop = threading.Event()
    outcome = run_stream(stream, stop=stop, progress=lambda *at: at[:2] == (stage, done) and stop.set())
    assert (outcome.stopped, outcome.steps) == (True, steps)
    run_stream(stream)
    assert_same(stream.store)


def test_a_backlog_takes_one_checkpoint_and_stages_only_its_open_windows(stream, inbox, monkeypatch):
    monkeypatch.setattr("streams.ingestion.run.COMMIT_SECONDS", 3600)
    drop(inbox / "a.csv", contacts())
    run_stream(stream)
    with reading(stream.store) as store:
        ((written, kept),) = store.db.execute("SELECT max(id), count(*) FROM objects")
        ((staged,),) = store.db.execute("SELECT object FROM staged")
        assert written == kept
        assert store.frame(staged).height == hours(4, 5).height


def test_integer_ids_in_parquet_give_the_tables_of_the_same_ids_as_text(tmp_path):
    rows = contacts().with_columns(pl.col("source", "target").str.slice(1).cast(pl.Int64))
    rows[:900].write_parquet(tmp_path / "a.parquet")
    drop(tmp_path / "b.csv", rows[900:1600])
    rows[1600:].write_parquet(tmp_path / "c.parquet")
    for name in ("a.parquet", "b.csv", "c.parquet"):
        track_files(tmp_path / name, tmp_path / "mixed", every="1h")
    rows.write_parquet(tmp_path / "all.parquet")
    track_files(tmp_path / "all.parquet", tmp_path / "integers", every="1h")
    text = tracker.track(streams.read(rows.cast({"source": pl.String, "target": pl.String}), every="1h"))
    assert results(text)["memberships"]["node"].dtype == pl.String
    assert_same(tmp_path / "mixed", text)
    assert_same(tmp_path / "integers", text)
