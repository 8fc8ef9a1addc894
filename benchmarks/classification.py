"""Graph classification with MinCutPool on public sets, beside the published accuracy (minutes a set)."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.model_selection import StratifiedKFold

from benchmarks import graph_sets
from benchmarks.measure import add_data_option, show
from examples.graph_classification import Sample, batches, evaluate, train

FOLDS = 10
PUBLISHED = {
    "PROTEINS": "76.5 +- 2.6",
    "Mutagenicity": "79.9 +- 2.1",
    "DD": "80.8 +- 2.3",
    "COLLAB": "83.4 +- 1.7",
    "REDDIT-BINARY": "91.4 +- 1.5",
    "easy_small": "none",
    "hard_small": "none",
}


def accuracies(samples: list[Sample], folds: int, seed: int) -> Iterator[float]:
    """Test on each tenth in turn. The next tenth decides when to stop, and the rest trains."""
    labels = [sample.label for sample in samples]
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    tenths = [[samples[row] for row in rows] for _, rows in splitter.split(labels, labels)]
    for fold in range(folds):
        torch.manual_seed(seed * FOLDS + fold)
        test, validation, *rest = tenths[fold:] + tenths[:fold]
        model = train([sample for tenth in rest for sample in tenth], validation)
        yield 100 * evaluate(model, list(batches(test)))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=PUBLISHED, default=["PROTEINS", "Mutagenicity"])
    add_data_option(parser, required=True)
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=FOLDS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.sets:
        scores = []
        samples = graph_sets.load(arguments.data / "graph-sets", name)
        for score in accuracies(samples, arguments.folds, arguments.seed):
            scores.append(score)
            print(f"{name}, fold {len(scores)}: {score:.1f}", flush=True)
        accuracy = f"{np.mean(scores):.1f} +- {np.std(scores):.1f}"
        rows.append({"set": name, "folds": len(scores), "accuracy": accuracy, "published": PUBLISHED[name]})
    show("Test accuracy, percent", rows)


if __name__ == "__main__":
    main()
