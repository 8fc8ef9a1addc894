import sqlite3
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import streams
from streams.store import format, queries, writer
from streams.store.reader import reading
from streams.store.writer import BusyError, writing
from tracker import InputError, Timeline, tables


def made_up(step, nodes=5, provisional=False, events=0):
    """One step's tables, with values that tell the steps apart."""
    time = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=step)
    filled = {
        "memberships": {
            "node": [f"n{i}" for i in range(nodes)],
            "community": np.arange(nodes) % 2,
            "confidence": np.random.default_rng(step).random(nodes),
        },
        "events": {"kind": ["birth"] * events, "community": list(range(events))},
        "steps": {"provisional": [provisional], "nodes": [nodes]},
    }
    result = {}
    for name in tables.TABLES:
        columns = filled.get(name, {})
        height = len(next(iter(columns.values()), []))
        values = {column: columns.get(column, [None] * height) for column in tables.COLUMNS[name]}
        result[name] = tables.build(name, values, step, time, pl.String)
    return result


def assert_holds(folder, steps):
    found, expected = streams.open_store(folder), Timeline.from_tables(steps)
    for name in tables.TABLES:
        assert_frame_equal(found.scan(name).collect(), expected.scan(name).collect())


def fill(folder, steps):
    with writing(folder) as store:
        for step in steps:
            store.publish([step])
            store.commit()


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 2), st.sampled_from([1, 3000])), min_size=1, max_size=9
    )
)
def test_any_series_of_commits_reads_back(tmp_path_factory, commits):
    folder, closed, provisional = tmp_path_factory.mktemp("store"), [], []
    with pytest.MonkeyPatch.context() as patch, writing(folder) as store:
        patch.setattr(writer, "FILE_BYTES", 30_000)
        for closing, still_open, nodes in commits:
            added = [made_up(len(closed) + i, nodes, events=i) for i in range(closing)]
            closed += added
            provisional = [made_up(len(closed) + i, nodes, True) for i in range(still_open)]
            store.publish(added, provisional)
            store.commit()
        assert (store.closed_steps(), store.step_count()) == (len(closed), len(closed + provisional))
    assert_holds(folder, closed + provisional)


def test_parts_and_files_stay_few_as_steps_pile_up(tmp_path):
    fill(tmp_path, map(made_up, range(4**3 + 4 + 1)))
    with reading(tmp_path) as store:
        assert [part.rows for part in store.parts("steps")] == [64, 4, 1]
        assert [part.rows for part in store.parts("steps", 64, 65)] == [4]
    assert {path.name for path in tmp_path.rglob("*")} == {"store.sqlite", "writer.lock"}


def test_a_timeline_keeps_its_commit_while_the_writer_merges_and_seals(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FILE_BYTES", 30_000)
    steps = [made_up(step, 3000) for step in range(9)]
    fill(tmp_path, steps[:4])
    lazy = streams.open_store(tmp_path).scan("memberships")
    files = set(tmp_path.glob("tables/*"))
    fill(tmp_path, steps[4:])
    assert files and files < set(tmp_path.glob("tables/*"))
    assert_frame_equal(lazy.collect(), Timeline.from_tables(steps[:4]).memberships)


def test_uncommitted_work_is_unseen_and_its_files_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FILE_BYTES", 1)
    fill(tmp_path, [made_up(0)])
    (tmp_path / "tables" / "notes.txt").write_text("a user's own")
    committed = set(tmp_path.glob("*/*"))
    with writing(tmp_path) as store:
        store.publish([made_up(1)])
        store.set("position", {"rows_read": 1})
        assert_holds(tmp_path, [made_up(0)])
    assert set(tmp_path.glob("*/*")) > committed
    with writing(tmp_path) as store:
        assert store.get("position") is None
    assert set(tmp_path.glob("*/*")) == committed


def test_one_writer_at_a_time_and_the_next_may_wait(tmp_path):
    entered, waited = [], threading.Event()

    def second():
        with writing(tmp_path, wait=60, on_wait=waited.set) as store:
            entered.append(store.step_count())

    with writing(tmp_path) as store:
        with pytest.raises(BusyError, match="another process"), writing(tmp_path):
            pass
        thread = threading.Thread(target=second)
        thread.start()
        assert waited.wait(60)
        store.publish([made_up(0)])
        store.commit()
    thread.join()
    assert entered == [1]


def test_a_dead_writer_holds_no_lock(tmp_path):
    hold = (
        "import sys, pathlib; from streams.store.writer import writing\n"
        "with writing(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(BusyError), writing(tmp_path):
            pass
        other.kill()
    fill(tmp_path, [made_up(0)])
    assert_holds(tmp_path, [made_up(0)])


def test_a_newer_format_is_refused_by_readers_and_writers(tmp_path):
    fill(tmp_path, [made_up(0)])
    db = sqlite3.connect(tmp_path / format.RECORD)
    db.execute(f"PRAGMA user_version = {format.FORMAT_VERSION + 1}")
    db.close()
    for use in (streams.open_store, lambda folder: fill(folder, [])):
        with pytest.raises(InputError, match="Upgrade driftgraph"):
            use(tmp_path)


@pytest.mark.parametrize("name", ["thesis.txt", "store.sqlite", "a database"])
def test_a_folder_that_is_no_store_is_left_as_it_was(tmp_path, name):
    if name == "a database":
        db = sqlite3.connect(tmp_path / "store.sqlite")
        db.execute("CREATE TABLE shop (item)")
        db.close()
    else:
        (tmp_path / name).write_text("Chapter one. " * 100)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for use in (streams.open_store, lambda folder: fill(folder, [])):
        with pytest.raises((InputError, format.StoreError), match=r"not a .*store|no store"):
            use(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_store_whose_first_writer_died_at_once_opens_empty(tmp_path):
    writer.claim(tmp_path)
    assert_holds(tmp_path, [])


def test_a_store_moves_and_its_path_may_hold_any_character(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FILE_BYTES", 1)
    fill(tmp_path / "a", [made_up(0)])
    assert_holds((tmp_path / "a").rename(tmp_path / "é [1]*?#%20 step=7 {}"), [made_up(0)])


def test_a_column_that_a_later_release_adds_is_null_in_old_steps(tmp_path, monkeypatch):
    fill(tmp_path, [made_up(0)])
    monkeypatch.setitem(tables.COLUMNS["steps"], "novelty", pl.Float64)
    assert streams.open_store(tmp_path).steps["novelty"].to_list() == [None]
    fill(tmp_path, map(made_up, range(1, 4)))
    assert streams.open_store(tmp_path).steps["step"].to_list() == [0, 1, 2, 3]


@pytest.mark.parametrize("limit", [1, 3, 100])
def test_paging_gives_each_closed_event_once(tmp_path, limit):
    steps = [made_up(step, events=step % 3) for step in range(11)]
    fill(tmp_path, steps)
    with writing(tmp_path) as store:
        store.publish([], [made_up(11, provisional=True, events=2)])
        store.commit()
    pages, cursor = [], 0
    with reading(tmp_path) as store:
        while cursor < 11:
            page, cursor = queries.closed_events(store, cursor, limit)
            assert page.height <= limit + 1
            pages += page.select("step", "community").rows()
        assert queries.closed_events(store, cursor, limit)[1] == cursor == 11
    assert pages == Timeline.from_tables(steps).events.select("step", "community").rows()
