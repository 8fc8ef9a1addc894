"""The report of 200 steps of 100,000 nodes in 300 communities: time to build, size, and time to open."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import in_fresh_process, peak_memory_gb, show, timed
from benchmarks.timelines import labelled_tables
from tracker import Timeline, tables

NODES, COMMUNITIES = 100_000, 300
EVENT_EVERY = 5  # steps


def stream(
    steps: int, switching: float, events: list[dict[str, Any]]
) -> Iterator[tuple[datetime, np.ndarray]]:
    """Unequal communities, nodes that switch, and splits and merges in turn, which go into `events`."""
    rng = np.random.default_rng(0)
    shares = np.arange(1, COMMUNITIES + 1) ** -0.6
    labels = rng.choice(COMMUNITIES, NODES, p=shares / shares.sum())
    for step in range(steps):
        labels = np.where(rng.random(NODES) < switching, rng.permutation(labels), labels)
        if step and step % EVENT_EVERY == 0:
            one, two = map(int, rng.choice(np.unique(labels)[:40], 2, replace=False))
            if step // EVENT_EVERY % 2:
                labels[(labels == one) & (rng.random(NODES) < 0.4)] = COMMUNITIES + step
                events.append(
                    {"step": step, "kind": "split", "community": one, "others": [COMMUNITIES + step]}
                )
            else:
                labels[labels == two] = one
                events.append({"step": step, "kind": "merge", "community": one, "others": [two]})
        yield datetime(2025, 1, 6) + timedelta(days=step), labels


def write_tables(folder: Path, steps: int, switching: float) -> None:
    """Parquet files with text ids, as in a store."""
    events: list[dict[str, Any]] = []
    nodes = pl.Series([f"user-{number}" for number in range(NODES)])
    for step, frames in enumerate(labelled_tables(nodes, stream(steps, switching, events), events)):
        for name in tables.TABLES:
            frames[name].write_parquet(folder / f"{name}-{step:04}.parquet", compression="lz4")


def build(folder: Path) -> dict[str, float]:
    timeline = Timeline(lambda name: pl.scan_parquet(sorted(folder.glob(f"{name}-*.parquet"))))
    built = timed(lambda: timeline.report(folder / "report.html"))
    size = built.value.stat().st_size / 1e6
    return {"build s": built.seconds, "CPU s": built.cpu, "peak GB": peak_memory_gb(), "MB": size}


def open_page(path: Path) -> dict[str, float]:
    """Seconds from opening until every view is drawn, and then until a search shows a node's path."""
    chromium = shutil.which("chromium")
    if chromium is None:
        return {}
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()

        def load() -> None:
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")

        def search() -> None:
            page.fill("#search", "user-777")
            page.keyboard.press("Enter")
            page.wait_for_selector("#panel .strip")

        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        opened = timed(load).seconds
        spent = {
            metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
        }
        return {"open s": opened, "page CPU s": spent["ProcessTime"], "search s": timed(search).seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[10, 200])
    parser.add_argument("--switching", type=float, default=0.01, help="share of nodes redrawn each step")
    options = parser.parse_args()
    rows = []
    for steps in options.steps:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_tables(folder, steps, options.switching)
            rows.append(
                {"steps": steps, **in_fresh_process(build, folder), **open_page(folder / "report.html")}
            )
    show(
        f"Report of {NODES:,} nodes in {COMMUNITIES} communities; targets: 10 s, 10 MB, 2 s to open",
        rows,
    )


if __name__ == "__main__":
    main()
