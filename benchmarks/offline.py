"""smooth against the streaming tracker, SciPy's eigsh on the explicit matrix, and multislice modularity."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.linalg import eigsh

import tracker
from benchmarks import datasets
from benchmarks.measure import Timed, add_data_option, best_of, show, timed
from benchmarks.planted_graphs import explicit_matrix, mean_overlap, two_groups
from tracker import scores
from tracker.partition.kmeans import kmeans, unit_rows

STREAMS = ("clear", "thin", "hidden", "churning", "lasting-edges", "hubs", "eventful", "eventful-thin")
PERSISTENCE = 0.7


def accuracy(folder: Path | None) -> None:
    rows = []
    for name in (*STREAMS, *(datasets.REAL if folder else ())):
        data, row = datasets.load(name, folder), {"stream": name}
        for method in ("track", "smooth"):
            timeline = getattr(tracker, method)(data.snapshots)
            row[f"{method} AMI"] = scores.step_ami(data.labels, timeline.memberships)
            row[f"{method} tracked"] = scores.tracked_ami(data.labels, timeline.memberships)
        row["calibration error"] = scores.calibration_error(data.labels, timeline.memberships)
        if data.events is not None:
            row["event F1"] = scores.event_scores(data.events, timeline.events).f1
        rows.append(row)
    show("smooth beside the streaming tracker, both on their defaults", rows)


def published(snapshots: list[pl.DataFrame], nodes: int, vectors: int, tolerance: float) -> pl.DataFrame:
    """The paper's algorithm for two groups. The spectrum moves up by 1, as ARPACK's tolerance is relative."""
    matrix = explicit_matrix(snapshots, nodes, PERSISTENCE)
    matrix.setdiag(matrix.diagonal() + 1)
    start = np.random.default_rng(0).normal(size=matrix.shape[0])
    values, found = eigsh(matrix, vectors, which="SA", tol=tolerance, v0=start)
    points = unit_rows(found[:, values < 1][:, 1:])
    labels = [kmeans(block, 2) for block in np.split(points, len(snapshots))]
    steps, ids = np.divmod(np.arange(len(points)), nodes)
    return pl.DataFrame({"step": steps, "node": ids, "community": np.concatenate(labels)})


def against_eigsh(nodes: int) -> None:
    planted = two_groups(1.2, nodes, 5)
    smooth = partial(tracker.smooth, planted.snapshots)
    scipy = partial(published, planted.snapshots, nodes)
    runs: dict[str, Timed[pl.DataFrame]] = {
        "smooth, spectral stage": best_of(lambda: smooth(2, PERSISTENCE, beliefs=False).memberships, 2),
        "smooth, defaults": timed(lambda: smooth().memberships),
        # Only an eigenvalue above zero shows that all the negative ones were found. There are three here.
        "eigsh, kT vectors, tol 1e-3": timed(lambda: scipy(10, 1e-3)),
        "eigsh, told the count, default tol": timed(lambda: scipy(3, 0)),
        "eigsh, told the count, tol 1e-2": timed(lambda: scipy(3, 1e-2)),
    }
    ours = runs["smooth, spectral stage"]
    linked = ours.value.filter("active")
    rows = [
        {
            "method": name,
            "overlap": mean_overlap(planted.labels, run.value.join(linked, ["step", "node"], "semi")),
            "seconds": run.seconds,
            "CPU seconds": run.cpu,
            "times the spectral stage": run.seconds / ours.seconds,
        }
        for name, run in runs.items()
    ]
    show(f"n = {nodes:,}, T = 5, c = 6, eta = {PERSISTENCE}, alpha = 1.2", rows)


def long_history() -> None:
    planted, rows = two_groups(1.0, 5000, 100), []
    for name, options in (("spectral stage", {"beliefs": False}), ("defaults", {})):
        run = timed(partial(tracker.smooth, planted.snapshots, **options))
        overlap = mean_overlap(planted.labels, run.value.memberships)
        rows.append({"smooth": name, "overlap": overlap, "seconds": run.seconds, "CPU seconds": run.cpu})
    show("n = 5,000, T = 100, c = 6, eta = 0.7, alpha = 1, with k and eta estimated", rows)


def multislice(snapshots: list[pl.DataFrame], nodes: int, coupling: float) -> pl.DataFrame:
    import igraph
    import leidenalg

    slices = [igraph.Graph(nodes, edges.to_numpy(), vertex_attrs={"id": range(nodes)}) for edges in snapshots]
    quality = leidenalg.RBConfigurationVertexPartition
    labels, _ = leidenalg.find_partition_temporal(slices, quality, interslice_weight=coupling, seed=0)
    steps, ids = np.divmod(np.arange(nodes * len(slices)), nodes)
    return pl.DataFrame({"step": steps, "node": ids, "community": np.concatenate(labels)})


def against_multislice(nodes: int, coupling: float) -> None:
    data = datasets.load("clear", nodes=nodes, communities=8, switching=0.05, degree_spread=0.7)
    ours = best_of(lambda: tracker.smooth(data.snapshots).memberships)
    theirs = timed(lambda: multislice(data.snapshots, nodes, coupling))
    linked = ours.value.filter("active")
    rows = [
        {
            "method": name,
            "AMI": scores.step_ami(data.labels, run.value.join(linked, ["step", "node"], "semi")),
            "seconds": run.seconds,
            "CPU seconds": run.cpu,
            "times smooth": run.seconds / ours.seconds,
        }
        for name, run in (("smooth", ours), (f"multislice, coupling {coupling:g}", theirs))
    ]
    show(f"{nodes:,} nodes, 8 groups, 20 steps, degree 12", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("accuracy", "eigsh", "long", "multislice"))
    add_data_option(parser)
    parser.add_argument("--size", type=float, default=1, help="multiplies the nodes of eigsh and multislice")
    parser.add_argument("--coupling", type=float, default=1, help="multislice's weight between steps")
    options = parser.parse_args()
    tracker.smooth(two_groups(1.5, 1000).snapshots)  # Imports and compilation are not the method's cost.
    match options.part:
        case "accuracy":
            accuracy(options.data)
        case "eigsh":
            against_eigsh(round(100_000 * options.size))
        case "long":
            long_history()
        case "multislice":
            against_multislice(round(5000 * options.size), options.coupling)


if __name__ == "__main__":
    main()
