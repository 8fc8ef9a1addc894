"""The warm-started eigensolver against SciPy's `eigsh`, on the same operators at 100,000 nodes."""

from __future__ import annotations

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from benchmarks.measure import best_of, show
from tracker import scores, synthetic
from tracker.graph import index
from tracker.graph.csr import Csr
from tracker.graph.edges import edge_frame
from tracker.graph.memory import remember
from tracker.graph.snapshot import read_pairs
from tracker.partition.kmeans import kmeans, unit_rows
from tracker.spectral.bethe import THRESHOLD, bethe_hessian
from tracker.spectral.embedding import MAX_WIDTH, TOLERANCE
from tracker.spectral.solver import solve

COMMUNITIES, DECAY = 8, 0.5


def main() -> None:
    model = synthetic.Model(
        nodes=100_000, communities=COMMUNITIES, degree=10, mixing=0.35, switching=0.03, steps=7
    )
    nodes, memory, last, rows = index.NO_NODES, Csr.empty(), None, []
    for planted in model.draw():
        nodes, _ = index.extend(nodes, planted.labels["node"])
        truth = planted.labels["community"].gather(index.find(planted.labels["node"], nodes))
        memory = remember(memory, read_pairs(nodes, edge_frame(planted.edges))[1].to_csr(len(nodes)), DECAY)
        operator = bethe_hessian(memory)
        ours = partial(solve, operator, threshold=THRESHOLD, max_width=MAX_WIDTH)
        if last is None:
            last = ours()
            continue
        # SciPy gets the symmetric form, ready made and in float32, and is told the count.
        scale = sp.diags_array(operator.mass**-0.5)
        matrix = (scale @ operator.couplings.to_scipy() @ scale).tocsr().sorted_indices()
        theirs = best_of(partial(eigsh, matrix, COMMUNITIES, which="LA", tol=1e-3))
        warm = partial(ours, last.vectors, floor=last.floor, top=last.values[0, 0])
        runs = {"eigsh, tol=1e-3": (theirs.seconds, None, theirs.value[1])}
        for tolerance in (1e-3, TOLERANCE):
            run = best_of(partial(warm, tolerance=tolerance))
            runs[f"warm start, tolerance {tolerance}"] = run.seconds, run.value.products, run.value.vectors
        last = run.value
        for name, (seconds, products, vectors) in runs.items():
            ami = scores.ami(truth, kmeans(unit_rows(vectors[:, :COMMUNITIES]), COMMUNITIES))
            rows.append((name, seconds, products or np.nan, ami))
    means = {name: np.mean([row[1:] for row in rows if row[0] == name], axis=0) for name in runs}
    slowest = means["eigsh, tol=1e-3"][0]
    show(
        "Mean of six steps",
        (
            {
                "solver": name,
                "seconds": seconds,
                "speed-up": slowest / seconds,
                "block products": products,
                "AMI": f"{ami:.4f}",
            }
            for name, (seconds, products, ami) in means.items()
        ),
    )


if __name__ == "__main__":
    main()
