"""A kill or a full disk at any moment leaves a store that opens, and resumes to the same tables."""

import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import streams
from streams.ingestion import run_stream
from streams.store.format import StoreError
from streams.store.reader import reading
from streams.store.status import read_status
from tests.service.helpers import START, assert_same, contacts, drop, folder_stream, hours, results, row

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /dev/fd and resource limits")


@pytest.fixture(scope="module")
def run_until():
    """Run a stream in another process, which dies at the point of this number."""
    script = Path(__file__).with_name("victim.py")
    with subprocess.Popen(
        [sys.executable, "-P", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as victim:

        def run(stream, point):
            pickle.dump((stream, point), victim.stdin)
            victim.stdin.flush()
            return pickle.load(victim.stdout)

        yield run


def prepare(folder, resumed):
    """A stream with work to do: for a resumed store a grown log, a late row, a duplicate and a bad file."""
    stream = folder_stream(folder)
    drop(folder / "inbox" / "a.log", hours(0, 2))
    if resumed:
        run_stream(stream)
        drop(folder / "inbox" / "a.log", hours(3), append=True)
        drop(folder / "inbox" / "b.csv", row(START, "n1", "latecomer"))
        drop(folder / "inbox" / "c.csv", hours(4))
        drop(folder / "inbox" / "d.csv", hours(4))
        drop(folder / "inbox" / "e.csv", b"time,source,target\nsoon,a,b\n")
    return stream


def copy_of(stream, name):
    copy = stream.model_copy(update={"store": stream.folder / name})
    if stream.store.exists():
        shutil.copytree(stream.store, copy.store)
    return copy


def account(store):
    return read_status(store).model_dump(include={"files", "inputs", "rows_read", "rows_late", "rows_staged"})


def assert_opens_whole(store, unbroken):
    """Every table stops at the same step, and the closed steps are those of the unbroken run."""
    found, final = results(streams.open_store(store)), results(unbroken)
    closed = found["steps"].filter(provisional=False).height
    assert set(found["memberships"]["step"]) == set(found["steps"]["step"])
    for name, rows in found.items():
        assert (
            rows.filter(rows["step"] < closed).rows()
            == final[name].filter(final[name]["step"] < closed).rows()
        )


@pytest.mark.parametrize(
    ("resumed", "each", "least"), [(False, 2, 16), (True, 5, 36)], ids=["new", "resumed"]
)
def test_a_kill_at_any_point_loses_and_repeats_nothing(tmp_path, run_until, resumed, each, least):
    stream = prepare(tmp_path, resumed)
    reference = copy_of(stream, "unbroken")
    status, passed = run_until(reference, None)
    assert status == 0
    unbroken, by_kind = streams.open_store(reference.store), defaultdict(list)
    for point, kind in enumerate(passed):
        by_kind[kind].append(point)
    assert {"COMMIT", "inside COMMIT", "half a file", *["delete a file"] * resumed} <= by_kind.keys()
    spread = {
        points[(len(points) - 1) * rank // (each - 1)] for points in by_kind.values() for rank in range(each)
    }
    deaths = []
    for point in sorted(spread):
        broken = copy_of(stream, f"killed-{point}")
        deaths.append(run_until(broken, point)[0])
        assert_opens_whole(broken.store, unbroken)
        run_stream(broken, wait=0)
        assert_same(broken.store, unbroken)
        assert account(broken.store) == account(reference.store)
        with reading(broken.store) as store:
            referred = {file for (file,) in store.db.execute("SELECT file FROM objects WHERE file NOT NULL")}
        assert {str(path.relative_to(broken.store)) for path in broken.store.glob("*/*")} == referred
    print(f"{deaths.count(-signal.SIGKILL)} kills, {deaths.count(-signal.SIGXFSZ)} torn commits")
    assert deaths.count(-signal.SIGKILL) >= least
    assert -signal.SIGXFSZ in deaths


@pytest.mark.parametrize("file_bytes", [6000, 2**22], ids=["in files", "in the record"])
def test_writes_that_fail_at_any_size_lose_nothing(tmp_path, monkeypatch, file_bytes):
    monkeypatch.setattr("streams.store.writer.FILE_BYTES", file_bytes)
    stream = prepare(tmp_path, resumed=True)
    reference = copy_of(stream, "unbroken")
    run_stream(reference)
    unbroken, limits = streams.open_store(reference.store), resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (0, 10_000, 33_000, 50_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            with pytest.raises(StoreError, match="Nothing is lost"):
                run_stream(stream)
            assert_opens_whole(stream.store, unbroken)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    run_stream(stream)
    assert_same(stream.store, unbroken)
    assert account(stream.store) == account(reference.store)


FILL_UP = """
import pickle, shutil, subprocess, sys
import streams
from streams.ingestion import run, run_stream
from streams.store import format, writer

stream, disk, kept = pickle.load(sys.stdin.buffer)
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=True)
run.COMMIT_SECONDS, run.COMMIT_SHARE, writer.FILE_BYTES = 0, float("inf"), 6000
stream = stream.model_copy(update={"store": shutil.copytree(stream.store, disk / "store")})
ballast, failures = open(disk / "ballast", "wb", buffering=0), 0
ballast.write(bytes(2**20))
while True:
    assert streams.open_store(stream.store).steps.height
    try:
        run_stream(stream)
        break
    except format.StoreError:
        failures += 1
        ballast.truncate(ballast.seek(-40_960, 2))
shutil.copytree(stream.store, kept)
print(failures)
"""


def test_a_disk_that_is_really_full_loses_nothing(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount"]  # the small disk exists for that process alone
    if (
        not shutil.which("unshare")
        or subprocess.run([*private, "mount", "-t", "tmpfs", "tmpfs", disk]).returncode
    ):
        pytest.skip("needs user namespaces")
    stream = prepare(tmp_path, resumed=True)
    job = pickle.dumps((stream, disk, tmp_path / "survivor"))
    assert int(subprocess.check_output([*private, sys.executable, "-c", FILL_UP], input=job)) >= 4
    run_stream(stream)
    assert_same(tmp_path / "survivor", streams.open_store(stream.store))
    assert account(tmp_path / "survivor") == account(stream.store)


def test_two_ingest_processes_at_once_count_each_file_once(tmp_path):
    for hour in range(6):
        drop(tmp_path / "inbox" / f"{hour}.csv", hours(hour))
    config = tmp_path / "streams.toml"
    config.write_text('[[stream]]\nname = "calls"\nsource = "inbox/*.csv"\nstore = "store"\nevery = "1h"\n')
    pair = [
        subprocess.Popen(
            [sys.executable, "-m", "streams", "ingest", config],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
        )
        for seed in (1, 2)
    ]
    said = sorted(process.communicate()[0] for process in pair)
    assert [process.returncode for process in pair] == [0, 0]
    assert "nothing new" in said[0] and f"read {contacts().height:,} rows" in said[1]
    assert_same(tmp_path / "store")
