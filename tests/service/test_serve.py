"""The real `driftgraph serve`, on loopback."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from streams.config import load_config
from streams.ingestion import Outcome, run_stream
from streams.service.supervisor import Runner
from streams.service.workers import RunFailedError
from streams.settings import Stream
from tests.service.helpers import as_csv, assert_same, drop, hours

PATIENCE = 180  # seconds; the first step may have to compile its kernels
CONFIG = """
[service]
workers = 1

[[stream]]
name = "broken"
source = "unmounted/*.csv"
store = "stores/broken"

[[stream]]
name = "calls"
source = "inbox/*.csv"
store = "stores/calls"
every = "1h"
schedule = "500ms"

[[stream]]
name = "chat"
source = "http"
store = "stores/chat"
every = "1h"
"""


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@contextmanager
def serving(folder):
    (folder / "inbox").mkdir(exist_ok=True)
    (folder / "streams.toml").write_text(CONFIG)
    log, line = (
        folder / "log",
        [sys.executable, "-m", "streams", "serve", folder / "streams.toml", "--port", "0"],
    )
    environment = {name: value for name, value in os.environ.items() if name != "DRIFTGRAPH_TOKEN"}
    with (
        log.open("w") as file,
        subprocess.Popen(line, stderr=file, env=environment, start_new_session=True) as server,
    ):
        try:
            eventually(lambda: "serving on" in log.read_text() or server.poll() is not None)
            address = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())
            assert address, log.read_text()
            with httpx.Client(base_url=address[0], trust_env=False, timeout=PATIENCE) as client:
                yield server, client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def workers_of(server):
    """The server's children that are alive and run streams."""
    found = []
    for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [int(pid) for pid in children.read_text().split()]
    return [pid for pid in found if is_worker(pid)]


def is_worker(pid):
    with suppress(OSError):
        return b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    return False


def steps_of(client, name):
    return client.get(f"/streams/{name}/steps").json()["total"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_dropped_file_and_a_post_become_steps_whatever_else_fails(tmp_path):
    with serving(tmp_path) as (server, client):
        assert client.get("/health").status_code == client.get("/ready").status_code == 200
        assert steps_of(client, "calls") == 0
        drop(tmp_path / "a.csv", hours(0, 2)).rename(tmp_path / "inbox" / "a.csv")
        eventually(lambda: steps_of(client, "calls") == 3)
        assert len(client.get("/streams/calls/communities").json()["communities"]) == 3
        assert "unmounted" in eventually(lambda: client.get("/streams/broken").json()["error"])

        (worker,) = workers_of(server)
        os.kill(worker, signal.SIGKILL)
        drop(tmp_path / "b.csv", hours(3, 5)).rename(tmp_path / "inbox" / "b.csv")
        client.post("/streams/chat/rows", content=as_csv(hours(0, 5)), headers={"Content-Type": "text/csv"})
        eventually(lambda: steps_of(client, "calls") == steps_of(client, "chat") == 6)

        (worker,) = workers_of(server)
        server.terminate()
        assert server.wait(PATIENCE) == 0
        assert not is_worker(worker)
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert_same(tmp_path / "stores" / "calls")
    assert_same(tmp_path / "stores" / "chat")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_post_outlives_a_kill_right_after_its_reply_and_no_worker_does(tmp_path):
    with serving(tmp_path) as (server, client):
        (worker,) = eventually(lambda: workers_of(server))
        reply = client.post(
            "/streams/chat/rows", content=as_csv(hours(0, 5)), headers={"Content-Type": "text/csv"}
        )
        server.kill()
        assert reply.status_code == 202
        eventually(lambda: not is_worker(worker))
    (chat,) = load_config(tmp_path / "streams.toml").choose(["chat"])
    run_stream(chat, wait=PATIENCE)
    assert_same(chat.store)


def test_a_tick_during_a_run_is_kept_and_a_failure_backs_off(tmp_path, monkeypatch):
    stopping, script, failures = threading.Event(), ["tick", "fail", "fail", "tick", "fail", "stop"], []

    class Workers:
        def run(self, stream):
            match script.pop(0):
                case "tick":
                    runner.wake.set()
                case "fail":
                    raise RunFailedError("down")
                case "stop":
                    stopping.set()
            return Outcome()

    monkeypatch.setattr("streams.service.supervisor.backoff", lambda count: failures.append(count) or 0)
    runner = Runner(Stream(source="inbox", store=tmp_path), Workers(), stopping)
    runner.wake.set()
    runner.start()
    runner.join(PATIENCE)
    assert (script, failures, runner.error) == ([], [1, 2, 1], None)
