"""Features in any unit and of any width, as a few well-scaled numbers for each node."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tracker.graph.index import find
from tracker.refine.features import Features

# Wider tables are cut to their leading singular directions. On text, more add mostly noise.
CODE_WIDTH = 64
# Scales and directions are fitted on this many rows; more would hardly move them.
FITTED_ROWS = 50_000
# Values beyond this many typical deviations grow only as their logarithm, so no outlier sets the scale.
LINEAR_RANGE = 4


@dataclass(frozen=True)
class Codes:
    """Centred codes of mean variance one, and zeros for the nodes that are not `described`.

    `basis` has a row for each of the feature table's columns, and says what each code is made of.
    """

    values: np.ndarray
    described: np.ndarray
    basis: np.ndarray


def no_codes(nodes: int) -> Codes:
    return Codes(np.zeros((nodes, 0), np.float32), np.zeros(nodes, bool), np.zeros((0, 0), np.float32))


def encode(features: Features, nodes: pl.Series, seed: int, basis: np.ndarray | None = None) -> Codes:
    """The codes of `nodes`. A `basis` from the same features saves finding it again."""
    values = features.values
    counts = np.bincount(values.indices, minlength=values.shape[1])
    # What one node alone has, such as its name, says nothing about groups.
    shared = counts > 1
    rare = shared & (2 * counts < values.shape[0])
    words = rare if rare.sum() > CODE_WIDTH else np.zeros_like(rare)
    measures = shared & ~words
    if not shared.any():
        return no_codes(len(nodes))

    bag = _weighted_words(values[:, words])
    table = values[:, measures].toarray()
    described = (np.diff(bag.indptr) > 0) | _has_values(table)
    if not described.any():
        return no_codes(len(nodes))
    fitted = np.flatnonzero(described)[:: -(-int(described.sum()) // FITTED_ROWS)]
    for column in table.T:
        column[:] = _standardised(column, fitted)

    if basis is None or len(basis) != len(shared):
        directions = np.eye(min(int(shared.sum()), CODE_WIDTH))
        if shared.sum() > CODE_WIDTH:
            sample = sp.hstack([bag[fitted], table[fitted]], format="csr") if words.any() else table[fitted]
            directions = randomized_svd(sample, CODE_WIDTH, n_iter=4, random_state=seed % 2**32)[2].T
        basis = np.zeros((len(shared), directions.shape[1]), np.float32)
        basis[np.r_[np.flatnonzero(words), np.flatnonzero(measures)]] = directions
    codes = bag @ basis[words] + table @ basis[measures]
    codes -= codes[fitted].mean(0, dtype=np.float64).astype(np.float32)
    codes /= max(float(codes[fitted].std(dtype=np.float64)), 1e-3)  # constant codes stay rounding error

    rows = find(features.nodes, nodes)
    described = described[rows] & (rows >= 0)
    return Codes(codes[rows] * described[:, None], described, basis)


def _weighted_words(counts: sp.csr_array) -> sp.csr_array:
    """TF-IDF rows of one length, chosen so that the leading directions weigh about as much as a measure."""
    if not counts.shape[1]:
        return counts
    counts.data = np.nan_to_num(counts.data)
    counts.eliminate_zeros()
    holders = np.maximum(np.bincount(counts.indices, minlength=counts.shape[1]), 1)
    unit = np.bincount(counts.indices, np.abs(counts.data), counts.shape[1]) / holders
    damped = np.arcsinh(counts.data / unit[counts.indices])
    counts.data = (damped * np.log(counts.shape[0] / holders)[counts.indices]).astype(np.float32)
    return normalize(counts) * np.float32(CODE_WIDTH**0.5)


def _has_values(table: np.ndarray) -> np.ndarray:
    """Zero is a value in a measure; among categories, a row of zeros is a node that has none."""
    known = ~np.isnan(table)
    marked = known & (table != 0)
    categories = (~marked | (table == 1)).all(0) & known.all(0)
    if categories.sum() < 2:  # a lone yes-or-no column
        categories[:] = False
    return np.where(categories, marked, known).any(1)


def _standardised(column: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Mean zero and variance one, with long tails drawn in. A missing value becomes the mean."""
    sample = column[fitted].astype(np.float64)
    sample = sample[~np.isnan(sample)]
    if not len(sample) or sample.min() == sample.max():
        return np.zeros_like(column)
    centre = np.median(sample)
    reach = LINEAR_RANGE * np.median(np.abs(sample - centre)[sample != centre])
    sample = np.arcsinh((sample - centre) / reach)
    return np.nan_to_num((np.arcsinh((column - centre) / reach) - sample.mean()) / sample.std())
