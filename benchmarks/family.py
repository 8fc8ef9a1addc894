"""Accuracy of detect, smooth's spectral stage and cluster_vectors, beside the published figures."""

from __future__ import annotations

import argparse
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import tracker
from benchmarks.measure import add_data_option, show
from benchmarks.planted_graphs import CLASSICS, classic, mean_overlap, two_groups
from tracker import scores, synthetic
from tracker.family.relatives import METHODS
from tracker.family.vectors import DEGREE, similarity_graph

SEEDS = range(4)


def classics(folder: Path) -> None:
    rows = []
    for name in CLASSICS:
        graph, truth = classic(folder, name)
        found = {method: tracker.detect(graph, len(set(truth)), method=method) for method in METHODS}
        overlaps = {
            method: scores.overlap(truth, one.memberships["community"]) for method, one in found.items()
        }
        rows.append(
            {"graph": name, "k": len(set(truth)), "estimated": tracker.detect(graph).communities} | overlaps
        )
    show("Overlap on labelled graphs, with the true k", rows)


def heavy_tails() -> None:
    rows = []
    for groups, degree, spread, mixing in (
        (2, 4, 1.0, 0.5),
        (2, 4, 1.5, 0.5),
        (3, 6, 1.5, 0.6),
        (5, 6, 1.5, 0.4),
    ):
        model = {"communities": groups, "degree": degree, "degree_spread": spread, "mixing": mixing}
        graphs = [synthetic.generate(nodes=5000, steps=1, seed=seed, **model) for seed in SEEDS]
        overlaps = {
            method: mean(
                mean_overlap(one.labels, tracker.detect(one.snapshots[0], groups, method=method).memberships)
                for one in graphs
            )
            for method in METHODS
        }
        estimates = " ".join(str(tracker.detect(one.snapshots[0]).communities) for one in graphs)
        rows.append({"k": groups, "degree": degree, "spread": spread, "estimated": estimates} | overlaps)
    show("Overlap on sparse graphs of 5,000 nodes with log-normal degrees", rows)


def dynamical() -> None:
    runs = {
        "spectral stage": lambda snapshots: tracker.smooth(snapshots, 2, 0.7, beliefs=False),
        "k and eta estimated": lambda snapshots: tracker.smooth(snapshots, beliefs=False),
        "defaults, with beliefs": tracker.smooth,
    }
    rows = []
    for alpha in (0.8, 0.9, 1.0, 1.2, 1.5):
        streams = [two_groups(alpha, seed=seed) for seed in SEEDS]
        alone = mean(
            mean_overlap(one.labels, tracker.detect(one.snapshots[0], 2).memberships) for one in streams
        )
        overlaps = {
            name: mean(mean_overlap(one.labels, run(one.snapshots).memberships) for one in streams)
            for name, run in runs.items()
        }
        rows.append({"alpha": alpha, "one snapshot": alone} | overlaps)
    show("Overlap at n = 5,000, T = 4, c = 6, eta = 0.7", rows)


def vectors() -> None:
    random = np.random.default_rng(0)
    sides = random.integers(2, size=20_000)
    gaussians = random.normal(size=(20_000, 200)) + (2 * sides[:, None] - 1) * 3 / 200**0.5
    digits, written = load_digits(return_X_y=True)
    rows = []
    cases = (("Gaussians", gaussians, sides, DEGREE), *(("digits", digits, written, d) for d in (DEGREE, 17)))
    for name, points, truth, degree in cases:
        count, size = len(set(truth)), len(points)
        formed = similarity_graph(points.astype(np.float32), degree, 0).edges / (size * (size - 1) / 2)
        labels = {
            "k-means": KMeans(count, n_init=10, random_state=0).fit_predict(points),
            "cluster_vectors": tracker.cluster_vectors(points, count, degree=degree),
            "polish=False": tracker.cluster_vectors(points, count, degree=degree, polish=False),
            "k estimated": (free := tracker.cluster_vectors(points, degree=degree)),
        }
        overlaps = {method: scores.overlap(truth, found) for method, found in labels.items()}
        rows.append(
            {"points": name, "degree": degree, "pairs, %": 100 * formed} | overlaps | {"as": free.max() + 1}
        )
    show("Overlap on feature vectors", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    if folder := parser.parse_args().data:
        classics(folder)
    heavy_tails()
    dynamical()
    vectors()


if __name__ == "__main__":
    main()
