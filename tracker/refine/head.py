"""The model that refinement trains: S = softmax(prior + feature evidence + a pull from the embedding).

With zero parameters it is the starting partition, corrected by the features' discriminants. Two
losses move it from there. The likelihood of the prior given the features trains the evidence alone,
which therefore never learns to copy the graph. The two MinCut losses train everything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tracker.refine.batch import GraphBatch
from tracker.refine.encoding import Codes
from tracker.refine.evidence import FeatureFit
from tracker.refine.layer import mincut_losses

# Nodes x communities held at once, in training and in prediction. It bounds the memory on any graph.
MAX_CELLS = 1_000_000
# The parameters are few, so more training nodes than this teach nothing new.
MAX_TRAINING_NODES = 40_000
# L-BFGS has no step size to tune, and starts near its answer.
ITERATIONS = 8
# Gaussian priors on the parameters, in nats for each squared weight.
RIDGE = 10.0
# The prior has already seen the edges that MinCut sees. At the paper's weight of one, counting them
# again drowns the features.
MINCUT_WEIGHT = 0.1


class Parameters(NamedTuple):
    """One column for each community."""

    correction: np.ndarray  # added to the discriminants' weights
    offset: np.ndarray  # added to their bias; one row
    pull: np.ndarray  # weights on the embedding


@dataclass(frozen=True)
class Inputs:
    """`log_prior(rows)` gives those nodes' log-odds from the graph, as nodes x communities."""

    log_prior: Callable[[np.ndarray], np.ndarray]
    shares: np.ndarray
    codes: Codes
    fit: FeatureFit
    embedding: np.ndarray

    def untrained(self) -> Parameters:
        heights = (self.codes.values.shape[1], 1, self.embedding.shape[1])
        return Parameters(*(np.zeros((height, len(self.shares)), np.float32) for height in heights))


class _Rows:
    """Some nodes' inputs, on the device."""

    def __init__(self, inputs: Inputs, rows: np.ndarray, device: torch.device) -> None:
        heard = inputs.codes.described[rows] & (inputs.fit.directions > 0)
        parts = (inputs.log_prior(rows), inputs.codes.values[rows], heard[:, None], inputs.embedding[rows])
        self.log_prior, self.codes, self.heard, self.embedding = (_put(part, device) for part in parts)
        self.weights, self.bias = _put(inputs.fit.weights, device), _put(inputs.fit.bias, device)

    def scores(self, correction: Tensor, offset: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
        """The features' evidence, and the logits of S."""
        evidence = self.heard * torch.addmm(self.bias + offset, self.codes, self.weights + correction)
        return evidence, torch.addmm(self.log_prior + evidence, self.embedding, pull)


def train(
    start: Parameters, inputs: Inputs, graph: sp.csr_array, random: np.random.Generator, device: torch.device
) -> Parameters:
    """A few steps from `start`. Everything moves to the device once, before the first."""
    rows = _training_rows(graph, min(MAX_TRAINING_NODES, MAX_CELLS // len(inputs.shares)), random)
    batch = _Rows(inputs, rows, device)
    graphs = GraphBatch.from_scipy(graph[rows][:, rows], device)
    log_shares = _put(np.log(inputs.shares), device)
    sizes = batch.log_prior.softmax(1).sum(0)  # equal sizes, the paper's aim, would undo a good start
    parameters = [_put(part, device).requires_grad_() for part in start]
    optimiser = torch.optim.LBFGS(parameters, max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        evidence, logits = batch.scores(*parameters)
        misfit = (log_shares + evidence).logsumexp(1) - (batch.log_prior + evidence).logsumexp(1)
        cut, orthogonality = mincut_losses(logits.softmax(1), graphs, sizes)
        penalty = RIDGE * sum(part.square().sum() for part in parameters) / len(rows)
        total = misfit.mean() + MINCUT_WEIGHT * (cut + orthogonality) + penalty
        total.backward()
        return total.detach()

    with torch.enable_grad():
        optimiser.step(loss)
    return Parameters(*(part.detach().cpu().numpy() for part in parameters))


def predict(
    parameters: Parameters, inputs: Inputs, placed: np.ndarray, keep: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """The `keep` likeliest communities of each node that is `placed`, and their probabilities."""
    communities = np.full((len(placed), keep), -1, np.int32)
    probabilities = np.zeros((len(placed), keep), np.float32)
    keep = min(keep, len(inputs.shares))
    on_device = [_put(part, device) for part in parameters]
    for rows in _chunks(np.flatnonzero(placed), MAX_CELLS // len(inputs.shares)):
        best = _Rows(inputs, rows, device).scores(*on_device)[1].softmax(1).topk(keep)
        communities[rows, :keep] = best.indices.cpu().numpy()
        probabilities[rows, :keep] = best.values.cpu().numpy()
    return communities, probabilities


def _put(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)


def _chunks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    for first in range(0, len(rows), size):
        yield rows[first : first + size]


def _training_rows(graph: sp.csr_array, most: int, random: np.random.Generator) -> np.ndarray:
    """Every node, or the ends of random edges: the cut loss needs both ends."""
    if graph.shape[0] <= most or not graph.nnz:
        return np.arange(min(graph.shape[0], most))
    entries = random.integers(graph.nnz, size=most // 2)
    return np.union1d(np.searchsorted(graph.indptr, entries, side="right") - 1, graph.indices[entries])
