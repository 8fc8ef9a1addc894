"""The library's time and peak memory as nodes, edges and communities grow, with integer and text ids."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl

import tracker
from benchmarks import datasets
from benchmarks.measure import in_fresh_process, peak_memory_gb, show, timed
from tracker import scores
from tracker.synthetic import PlantedStep


class Case(NamedTuple):
    """A stream with five edges a node in each step."""

    nodes: int
    communities: int = 8
    steps: int = 8
    text_ids: bool = False

    def draw(self) -> Iterator[PlantedStep]:
        return datasets.model("100k", nodes=self.nodes, communities=self.communities, steps=self.steps).draw()


SUITES = {
    "growth": [Case(100_000), Case(1_000_000)],
    "sizes": [Case(nodes, 4, text_ids=text) for nodes in (100, 3000, 100_000) for text in (False, True)],
    "communities": [Case(100_000, communities, steps=5) for communities in (8, 100, 1000, 5000)],
    "text": [Case(1_000_000, text_ids=True)],
    "huge": [Case(5_000_000, steps=5)],
}
WARM_UP = Case(3000, steps=3)


def write(case: Case, folder: Path) -> None:
    """Put the snapshots on disk, so that the generator's memory is not counted as the tracker's."""

    def named(frame: pl.DataFrame, *ids: str) -> pl.DataFrame:
        return frame.with_columns(pl.format("user-{}", name).alias(name) for name in ids if case.text_ids)

    for index, step in enumerate(case.draw()):
        named(step.edges, "source", "target").write_parquet(folder / f"{index}.parquet")
    named(step.labels, "node").write_parquet(folder / "labels.parquet")


def track(case: Case, folder: Path) -> dict[str, Any]:
    tracker.track(step.edges for step in WARM_UP.draw())
    idle = peak_memory_gb()
    live, seconds, cpu = tracker.Tracker(), [], []
    for index in range(case.steps):
        edges = pl.read_parquet(folder / f"{index}.parquet")
        run = timed(partial(live.update, edges))
        seconds.append(run.seconds)
        cpu.append(run.cpu)
    peak, step = peak_memory_gb(), run.value
    return {
        "nodes": case.nodes,
        "edges": edges.height,
        "ids": "text" if case.text_ids else "integer",
        "planted": case.communities,
        "found": step.communities.height,
        "last AMI": scores.step_ami(pl.read_parquet(folder / "labels.parquet"), step.memberships),
        "first s": seconds[0],
        "later s": mean(seconds[1:]),
        "later CPU s": mean(cpu[1:]),
        "peak GB": peak,
        "over idle GB": peak - idle,
    }


def measure(case: Case) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        in_fresh_process(write, case, Path(scratch))
        return in_fresh_process(track, case, Path(scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="growth")
    parser.add_argument("--size", type=float, default=1, help="multiplies nodes, for a quick look")
    parser.add_argument("--steps", type=int, help="a longer stream fills the tracker's memory further")
    options = parser.parse_args()
    measure(WARM_UP)  # Fills the kernel cache: compiling takes memory of its own.
    rows = [
        measure(
            case._replace(
                nodes=max(round(options.size * case.nodes), 10 * case.communities),
                steps=options.steps or case.steps,
            )
        )
        for case in SUITES[options.suite]
    ]
    show(options.suite, rows)
    if options.suite == "growth":
        small, large = rows
        costs = ("edges", "later s", "later CPU s", "peak GB", "over idle GB")
        show("large over small", [{name: large[name] / small[name] for name in costs if small[name]}])


if __name__ == "__main__":
    main()
