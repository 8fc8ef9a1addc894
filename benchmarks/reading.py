"""Unsorted CSV rows to hourly windows: time against polars' scan and sort, and peak memory."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import streams
from benchmarks.measure import in_fresh_process, peak_memory_gb, show, timed

CHUNK_ROWS = 2_000_000
NODES = 1_000_000
START, SECONDS = 1_704_067_200, 30 * 86_400


def write_rows(path: Path, rows: int, form: str) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for done in range(0, rows, CHUNK_ROWS):
            size = min(CHUNK_ROWS, rows - done)
            source, target = random.integers(NODES, size=(2, size))
            frame = pl.DataFrame(
                {"source": source, "target": target, "time": START + random.integers(SECONDS, size=size)}
            )
            if form == "text":
                frame = frame.with_columns(
                    pl.format("user{}@example.org", "source").alias("source"),
                    pl.format("user{}@example.org", "target").alias("target"),
                    pl.from_epoch("time").dt.to_string("%Y-%m-%dT%H:%M:%S"),
                )
            frame.write_csv(file, include_header=done == 0)


def by_polars(path: Path) -> int:
    return pl.scan_csv(path, try_parse_dates=True).sort("time").collect().height


def by_driftgraph(path: Path) -> int:
    return sum(window.edges.height for window in streams.read(path, every="1h"))


def measure(name: str, path: Path) -> dict[str, object]:
    run = timed(lambda: {"polars scan and sort": by_polars, "streams.read": by_driftgraph}[name](path))
    return {"reader": name, "rows": run.value, "seconds": run.seconds, "CPU": run.cpu, "GB": peak_memory_gb()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument(
        "--form", choices=["numbers", "text"], default="numbers", help="text: emails and ISO times"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        write_rows(path, arguments.rows, arguments.form)
        runs = [in_fresh_process(measure, name, path) for name in ("polars scan and sort", "streams.read")]
    ratios = [{**run, "times polars": run["seconds"] / runs[0]["seconds"]} for run in runs]
    show("Cutting unsorted rows into hours; the aim is under 4 GB and within 2x", ratios)


if __name__ == "__main__":
    main()
