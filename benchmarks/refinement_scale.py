"""Time and peak memory of refining a million nodes with 16 features each, in a stream or as one graph."""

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
    parser.add_argument("--detect", action="store_true", help="one graph, through tracker.detect")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    options = {"refine": "mincut", "device": arguments.device}
    model = datasets.model("1m", nodes=arguments.nodes, steps=1 if arguments.detect else 3)
    refine = partial(tracker.detect, **options) if arguments.detect else tracker.Tracker(**options).update
    random, rows = np.random.default_rng(0), []
    for step, planted in enumerate(model.draw()):
        run = timed(partial(refine, planted.edges, features=noisy_features(planted.labels, STRENGTH, random)))
        found = planted.labels.join(run.value.memberships, on="node", suffix="_found")
        row = {"step": step, "seconds": run.seconds, "CPU seconds": run.cpu}
        row["kept"] = run.value.refinement.kept if arguments.detect else run.value.diagnostics["refined"]
        row["AMI"] = scores.ami(found["community"], found["community_found"])
        rows.append(row | {"peak GB": peak_memory_gb()})
    show(f"{arguments.nodes:,} nodes on {arguments.device}; the peak includes the generator and torch", rows)


if __name__ == "__main__":
    main()
