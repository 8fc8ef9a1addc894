"""What refine="mincut" adds to the tracker's AMI, with features that are useful, stale, noise or absent."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import polars as pl

import tracker
from benchmarks import datasets
from benchmarks.measure import add_data_option, show
from tracker import scores
from tracker.refine import head

WIDTH = 16
STRENGTH = 1.55  # the best guess from such features alone has an AMI near 0.3, among six communities
KINDS = ("fresh", "stale", "noise", "none")


def noisy_features(labels: pl.DataFrame, strength: float, random: np.random.Generator) -> pl.DataFrame:
    """Gaussian noise, with `strength` added in one column that follows the node's community."""
    values = random.standard_normal((labels.height, WIDTH), np.float32)
    values[np.arange(labels.height), labels["community"].rank("dense").to_numpy() % WIDTH] += strength
    return pl.DataFrame(values).with_columns(labels["node"])


def feature_stream(data: datasets.Dataset, kind: str, seed: int) -> Iterator[pl.DataFrame | None]:
    """Stale features are given once, and nodes go on changing community."""
    random = np.random.default_rng(seed)
    for step in range(len(data.snapshots)):
        labels = data.labels.filter(step=step) if "step" in data.labels.columns else data.labels
        given = kind != "none" and (kind != "stale" or step == 0)
        yield noisy_features(labels, 0 if kind == "noise" else STRENGTH, random) if given else None


def run(
    data: datasets.Dataset, refine: str | None, features: Iterator[pl.DataFrame | None]
) -> tuple[float, int]:
    """The mean AMI, and the number of steps at which the refinement was kept."""
    windows = (tracker.Window(edges, features=next(features)) for edges in data.snapshots)
    timeline = tracker.track(windows, refine=refine)
    return scores.step_ami(data.labels, timeline.memberships), int(timeline.steps["refined"].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["thin", "hidden", "lasting-edges"])
    parser.add_argument("--features", nargs="+", choices=KINDS, default=KINDS)
    add_data_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--mincut-weight", type=float, default=head.MINCUT_WEIGHT, help="0 shows what it adds"
    )
    arguments = parser.parse_args()
    head.MINCUT_WEIGHT = arguments.mincut_weight
    rows = []
    for name in arguments.names:
        data = datasets.load(name, arguments.data, arguments.seed)
        plain, _ = run(data, None, repeat(None))
        row = {"stream": name, "steps": len(data.snapshots), "unrefined": plain}
        for kind in arguments.features:
            ami, kept = run(data, "mincut", feature_stream(data, kind, arguments.seed))
            row[kind] = f"{ami - plain:+.3f} ({kept})"
        rows.append(row)
    show("Change in AMI (steps at which the refinement was kept)", rows)


if __name__ == "__main__":
    main()
