"""`driftgraph track` from Parquet to store and report, against the library on the same snapshots."""

from __future__ import annotations

import argparse
import contextlib
import io
import tempfile
from itertools import count
from pathlib import Path

import polars as pl

import tracker
from benchmarks import datasets
from benchmarks.measure import best_of, run_command, show
from streams.cli import build_app

TARGET = 1.5


def track(*arguments: object) -> None:
    """The whole command in this process, which leaves out its start-up."""
    with contextlib.redirect_stdout(io.StringIO()):
        build_app()(["track", *map(str, arguments)], standalone_mode=False)


def compare(snapshots: list[pl.DataFrame], ids: str, folder: Path, repeats: int) -> list[dict[str, object]]:
    if ids == "text":
        snapshots = [
            edges.select(pl.format("user{}", end).alias(end) for end in edges.columns) for edges in snapshots
        ]
    path = folder / f"{ids}.parquet"
    day = [pl.datetime(2025, 1, 1 + step) for step in range(len(snapshots))]
    pl.concat(
        edges.with_columns(time=time) for edges, time in zip(snapshots, day, strict=True)
    ).write_parquet(path)
    stores = (folder / f"{ids}-{number}" for number in count())
    runs = {
        "library": lambda: tracker.track(snapshots),
        "command, --no-report": lambda: track(path, "--every", "1d", "--out", next(stores), "--no-report"),
        "command": lambda: track(path, "--every", "1d", "--out", next(stores)),
    }
    times = {name: best_of(run, repeats) for name, run in runs.items()}
    base = times["library"]
    return [
        {"ids": ids, "run": name, "seconds": took.seconds, "x library": took.seconds / base.seconds}
        | {"CPU seconds": took.cpu, "x library's CPU": took.cpu / base.cpu}
        for name, took in times.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--ids", nargs="+", choices=["integer", "text"], default=["integer", "text"])
    parser.add_argument("--data", type=Path, help="the folder of public data, to time the primary school too")
    chosen = parser.parse_args()
    snapshots = datasets.load("100k", nodes=chosen.nodes, steps=chosen.steps).snapshots
    tracker.track(snapshots[:2])  # compiles
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [row for ids in chosen.ids for row in compare(snapshots, ids, folder, chosen.repeats)]
        show(f"{chosen.nodes:,} nodes, {chosen.steps} steps, start-up aside; the target is {TARGET}x", rows)
        if chosen.data:
            school = [
                chosen.data / "contacts/primaryschool.csv.gz",
                "--columns",
                "time,source,target",
                "--every",
                "1h",
            ]
            runs = [
                run_command("track", *school, "--out", folder / f"school-{number}") for number in range(3)
            ]
            best = min(runs, key=lambda run: run.seconds)
            show(
                "The primary school by the hour, in a new process",
                [{"seconds": best.seconds, "CPU seconds": best.cpu}],
            )


if __name__ == "__main__":
    main()
