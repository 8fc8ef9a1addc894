"""Clustering of Cora and Citeseer: the spectral partition, the start, the result and the paper's recipe."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.metrics import normalized_mutual_info_score

import tracker
from benchmarks.measure import add_data_option, show
from examples.blocks import cluster
from tracker.refine import GraphBatch

COMMUNITIES = {"cora": 7, "citeseer": 6}
# The paper's network from a random start: one message-passing layer, and the two losses alone.
RECIPE = {"steps": 1000, "rate": 0.005}


def load(path: Path) -> tuple[sp.csr_array, sp.csr_array, np.ndarray]:
    """The adjacency, the words of each paper, and its subject (-1 if unknown)."""
    with np.load(path) as stored:
        words = sp.csr_array((stored["x_data"], stored["x_indices"], stored["x_indptr"]), stored["x_shape"])
        edges, labels = stored["edges"], stored["labels"]
    half = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(labels), len(labels)))
    return half + half.T, words, labels


def detected(adjacency: sp.csr_array, words: sp.csr_array, count: int, seed: int) -> dict[str, np.ndarray]:
    plain = tracker.detect(adjacency, communities=count, seed=seed)
    refined = tracker.detect(adjacency, communities=count, seed=seed, features=words, refine="mincut")
    spectral, result = (found.memberships["community"].fill_null(-1).to_numpy() for found in (plain, refined))
    return {"spectral": spectral, "start, before MinCut": refined.refinement.start, "result": result}


def plain_recipe(adjacency: sp.csr_array, words: sp.csr_array, count: int, seed: int) -> np.ndarray:
    torch.manual_seed(seed)
    x = torch.tensor(words.toarray()).to_sparse()
    return cluster(x, GraphBatch.from_scipy(adjacency), count, **RECIPE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser, required=True)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--recipe", action="store_true", help="also the paper's recipe, which takes minutes")
    arguments = parser.parse_args()
    rows = []
    for name, count in COMMUNITIES.items():
        adjacency, words, labels = load(arguments.data / "citation" / f"{name}.npz")
        results: dict[str, list[float]] = {}
        for seed in range(arguments.seeds):
            partitions = detected(adjacency, words, count, seed)
            if arguments.recipe:
                partitions["paper's recipe"] = plain_recipe(adjacency, words, count, seed)
            for method, found in partitions.items():
                score = normalized_mutual_info_score(labels[labels >= 0], found[labels >= 0])
                results.setdefault(method, []).append(score)
        rows.append(
            {"graph": name} | {key: f"{np.mean(v):.3f} +- {np.std(v):.3f}" for key, v in results.items()}
        )
    show(f"NMI over {arguments.seeds} seeds", rows)


if __name__ == "__main__":
    main()
