"""Time and peak memory of a refined stream of a million nodes with 16 features each."""

from __future__ import annotations

import argparse
from functools import partial

import numpy as np

import tracker
from benchmarks import datasets
from benchmarks.measure import peak_memory_gb, show, timed
from benchmarks.refinement import STRENGTH, noisy_features
from tracker import scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    live, random, rows = (
        tracker.Tracker(refine="mincut", device=arguments.device),
        np.random.default_rng(0),
        [],
    )
    for planted in datasets.model("1m", nodes=arguments.nodes, steps=arguments.steps).draw():
        features = noisy_features(planted.labels, STRENGTH, random)
        run = timed(partial(live.update, planted.edges, features=features))
        row = {"step": run.value.index, "seconds": run.seconds, "CPU seconds": run.cpu}
        row["kept"] = run.value.diagnostics["refined"]
        row["AMI"] = scores.step_ami(planted.labels.select("node", "community"), run.value.memberships)
        rows.append(row | {"peak GB": peak_memory_gb()})
    show(f"{arguments.nodes:,} nodes on {arguments.device}; the peak includes the generator and torch", rows)


if __name__ == "__main__":
    main()
