"""5,000 steps through the real service: step time, memory, restart time and reads over HTTP. Linux only."""

from __future__ import annotations

import argparse
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import streams
from benchmarks.measure import run_command, show
from streams.store.inbox import open_inbox
from tracker import synthetic

CONFIG = '[[stream]]\nname = "soak"\nsource = "http"\nstore = "store"\nevery = "1h"\n'
STREAM = "/streams/soak"
STAGES = 5
START = datetime(2020, 1, 1)
READ_PAUSE = 0.02
TARGET_MS = 50


def posts(nodes: int, steps: int, per_post: int) -> Iterator[bytes]:
    """In each step 2% of the nodes leave for good, and as many new ones come."""
    model = synthetic.Model(nodes=nodes, communities=4, steps=steps, degree=8, turnover=0.02, switching=0.01)
    hours = (
        step.edges.with_columns(time=START + timedelta(hours=at)) for at, step in enumerate(model.draw())
    )
    while batch := list(islice(hours, per_post)):
        yield pl.concat(batch).write_csv(datetime_format="%s").encode()


@contextmanager
def serving(folder: Path) -> Iterator[tuple[int, str]]:
    (folder / "soak.toml").write_text(CONFIG)
    line = [sys.executable, "-m", "streams", "serve", str(folder / "soak.toml"), "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "DRIFTGRAPH_TOKEN"}
    log = folder / "log"
    with log.open("w") as file, subprocess.Popen(line, stderr=file, env=environment) as server:
        try:
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield server.pid, address[0]
        finally:
            server.terminate()


def process_figures(pid: int) -> tuple[float, float]:
    """Resident megabytes, and CPU seconds so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, sum(map(int, fields[11:13])) / os.sysconf(
        "SC_CLK_TCK"
    )


def worker_of(server: int) -> int:
    children = [
        pid
        for task in Path(f"/proc/{server}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    return next(int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes())


class Visitor(threading.Thread):
    """Asks every kind of question, about the present and about any time in the past."""

    def __init__(self, address: str) -> None:
        super().__init__(daemon=True)
        self.client = httpx.Client(base_url=address, trust_env=False)
        self.done = threading.Event()
        self.reads: list[tuple[str, float]] = []

    def get(self, kind: str, path: str) -> httpx.Response:
        time.sleep(READ_PAUSE)
        began = time.perf_counter()
        reply = self.client.get(path).raise_for_status()
        self.reads.append((kind, 1000 * (time.perf_counter() - began)))
        return reply

    def run(self) -> None:
        chance = random.Random(0)
        while not self.done.is_set():
            step = chance.randrange(max(self.get("steps", f"{STREAM}/steps").json()["total"] - 2, 1))
            self.get("status", STREAM)
            self.get("metrics", "/metrics")
            self.get("events", f"{STREAM}/events?cursor={step}&limit=100")
            self.get("communities", f"{STREAM}/communities")
            for found in self.get("communities", f"{STREAM}/communities?step={step}").json()["communities"][
                :1
            ]:
                page = self.get(
                    "members", f"{STREAM}/communities/{found['community']}/members?step={step}"
                ).json()
                self.get("history", f"{STREAM}/nodes/{page['members'][0]['node']}/history?before={step + 1}")


def feed(client: httpx.Client, body: bytes, steps: int) -> None:
    client.post(f"{STREAM}/rows", content=body, headers={"Content-Type": "text/csv"}).raise_for_status()
    while (state := client.get(STREAM).json())["store"]["steps"] < steps:
        assert state["error"] is None, state["error"]
        time.sleep(0.05)


def copy_store(store: Path, copy: Path) -> None:
    """Between two posts no file changes, but a tick may still commit."""
    shutil.copytree(store, copy, ignore=shutil.ignore_patterns("*.sqlite*"))
    for path in store.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(copy / path.name)) as kept:
            live.backup(kept)


def restart_seconds(copy: Path, body: bytes) -> tuple[float, float]:
    """From a cold process to one more committed step."""
    (copy / "soak.toml").write_text(CONFIG)
    with open_inbox(copy / "store") as inbox:
        inbox.add(None, 0, "csv", body)
    took = run_command("ingest", copy / "soak.toml")
    return took.seconds, took.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--per-post", type=int, default=50, help="steps in each post, and so in each commit")
    chosen = parser.parse_args()
    per_stage = chosen.steps // chosen.per_post // STAGES
    bodies = list(posts(chosen.nodes, chosen.per_post * (per_stage * STAGES + 2), chosen.per_post))
    rows, following = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (
            serving(folder) as (server, address),
            httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
        ):
            feed(client, bodies[0], chosen.per_post)  # compiles
            visitor, worker, sent = Visitor(address), worker_of(server), 1
            visitor.start()
            for stage in range(STAGES):
                began, cpu, first_read = time.perf_counter(), process_figures(worker)[1], len(visitor.reads)
                for body in bodies[sent : sent + per_stage]:
                    sent += 1
                    feed(client, body, sent * chosen.per_post)
                steps, reads = per_stage * chosen.per_post, [ms for _, ms in visitor.reads[first_read:]]
                rows.append(
                    {
                        "steps": sent * chosen.per_post,
                        "ms a step": 1000 * (time.perf_counter() - began) / steps,
                        "worker CPU ms a step": 1000 * (process_figures(worker)[1] - cpu) / steps,
                        "worker MB": round(process_figures(worker)[0]),
                        "server MB": round(process_figures(server)[0]),
                        "read p99 ms": np.percentile(reads, 99),
                        "files": sum(path.is_file() for path in (folder / "store").rglob("*")),
                    }
                )
                copy_store(folder / "store", folder / str(stage) / "store")
                following.append(b"".join(bodies[sent].splitlines(keepends=True)[: 4 * chosen.nodes]))
            assert visitor.is_alive(), "a read failed"
            visitor.done.set()
            visitor.join()
        for stage, row in enumerate(rows):
            row["restart s"], row["restart CPU s"] = restart_seconds(folder / str(stage), following[stage])
        timeline = streams.open_store(folder / "store")
        seen, remembered = timeline.memberships["node"].n_unique(), timeline.steps["nodes"][-1]
    show(f"{chosen.nodes} nodes at a time, {seen:,} in all, {remembered} remembered at the end", rows)
    reads = pl.DataFrame(visitor.reads, schema=["read", "ms"], orient="row")
    figures = {"count": pl.len(), "median ms": pl.col("ms").median(), "p99 ms": pl.col("ms").quantile(0.99)}
    kinds = pl.concat([reads, reads.with_columns(read=pl.lit("all"))]).group_by("read", maintain_order=True)
    show(f"Reads while it ingests; the target is a p99 of {TARGET_MS} ms", kinds.agg(**figures).to_dicts())


if __name__ == "__main__":
    main()
