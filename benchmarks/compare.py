"""Accuracy and speed against Leiden, Infomap and PLM, each peer at its best setting for each stream."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import Any

import polars as pl

import tracker
from benchmarks import datasets
from benchmarks.datasets import PLANTED, REAL, Dataset
from benchmarks.measure import Timed, add_data_option, show, timed
from benchmarks.peers import PEERS
from tracker import InputError, scores

OURS = "driftgraph"
# The other peers would take up to hours on these.
QUICK_PEERS = {"100k": ["plm", "leiden"], "1m": ["plm"]}

Row = dict[str, Any]


def follow(update: Callable[[pl.DataFrame], Timed[pl.DataFrame]], data: Dataset) -> tuple[Row, pl.DataFrame]:
    """Feed a method every snapshot. Its time is the mean over steps, without the first, cold one."""
    runs = [update(edges) for edges in data.snapshots]
    steps = [run.value.with_columns(step=pl.lit(step, pl.Int64)) for step, run in enumerate(runs)]
    found = pl.concat(steps)
    return {
        "AMI": scores.step_ami(data.labels, found),
        "tracked AMI": scores.tracked_ami(data.labels, found),
        "communities": round(median(step["community"].drop_nulls().n_unique() for step in steps)),
        "ms a step": 1000 * mean(run.seconds for run in runs[1:]),
        "CPU ms": 1000 * mean(run.cpu for run in runs[1:]),
    }, found


def score_ours(data: Dataset) -> Row:
    live, events = tracker.Tracker(), []

    def update(edges: pl.DataFrame) -> Timed[pl.DataFrame]:
        run = timed(lambda: live.update(edges))
        events.append(run.value.events)
        return Timed(run.value.memberships.filter("active"), run.seconds, run.cpu)

    row, found = follow(update, data)
    row["calibration error"] = scores.calibration_error(data.labels, found)
    if data.events is not None:
        row["event F1"] = scores.event_scores(data.events, pl.concat(events)).f1
    return row


def score(method: str, data: Dataset) -> Row:
    return {"method": method} | (
        score_ours(data) if method == OURS else follow(PEERS[method]().update, data)[0]
    )


def verdict(name: str, ours: Row, peers: list[Row]) -> Row:
    """Ours beside the peer that the true labels favour, and beside the fastest."""
    best, fastest = max(peers, key=lambda row: row["AMI"]), min(peers, key=lambda row: row["ms a step"])
    return {
        "stream": name,
        "AMI": ours["AMI"],
        "best peer's": best["AMI"],
        "tracked AMI": ours["tracked AMI"],
        "best of any peer": max(row["tracked AMI"] for row in peers),
        "ms a step": ours["ms a step"],
        "speed-up on best": f"{best['ms a step'] / ours['ms a step']:.2f}x {best['method']}",
        "on fastest": f"{fastest['ms a step'] / ours['ms a step']:.2f}x {fastest['method']}",
    }


def compare(names: list[str], peers: list[str] | None, folder: Path | None, seed: int, size: float) -> None:
    chosen = {name: QUICK_PEERS.get(name, list(PEERS)) if peers is None else peers for name in names}
    warm_up = datasets.load("clear", steps=3)
    for method in {OURS}.union(*chosen.values()):  # Imports and compilation are not a step's cost.
        score(method, warm_up)
    verdicts = []
    for name, methods in chosen.items():
        changes = {"nodes": round(size * PLANTED[name]["nodes"])} if name in PLANTED else {}
        data = datasets.load(name, folder, seed, **changes)
        ours, *others = (score(method, data) for method in (OURS, *methods))
        show(name, [ours, *others])
        if others:
            verdicts.append(verdict(name, ours, others))
    if verdicts:
        show("driftgraph on its defaults, against the peers", verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*PLANTED, *REAL]
    parser.add_argument("streams", nargs="*", help=f"any of {', '.join(known)}; the default is all")
    add_data_option(parser)
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="with no name, run driftgraph alone")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1, help="multiplies the planted streams' nodes")
    options = parser.parse_args()
    if unknown := set(options.streams) - set(known):
        parser.error(f"no stream is called {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    names = options.streams or (known if options.data else list(PLANTED))
    try:
        compare(names, options.peers, options.data, options.seed, options.size)
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. Install the peers with: pip install ".[bench]"')
    except (InputError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
