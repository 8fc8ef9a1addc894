"""Cut parts of a graph along the negative directions of their own Bethe-Hessians."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracker.graph.csr import Csr
from tracker.lanes import LANES
from tracker.partition.kmeans import kmeans_by_part, unit_rows
from tracker.partition.likelihood import by_label, compact
from tracker.spectral.bethe import THRESHOLD, bethe_hessian
from tracker.spectral.solver import solve

# Two triangles are the least that can be two groups.
MIN_DIVISIBLE = 6
# These vectors only propose a cut, which moves then improve, so a rough solve will do.
TOLERANCE = 0.1
WARM_PRODUCTS = 5
MAX_PRODUCTS = 60


class Cut(NamedTuple):
    """The nodes of the parts that were tried, sorted by part, with what was found for them."""

    rows: np.ndarray
    graph: Csr  # on `rows`, within parts
    pieces: np.ndarray  # a dense label for each of `rows`
    parents: np.ndarray  # each piece's part
    vectors: np.ndarray


def cut_parts(graph: Csr, parts: np.ndarray, start: np.ndarray | None, seed: int, width: int = LANES) -> Cut:
    """Cut each part once, into as many pieces as its spectrum shows. Nodes of part -1 are left out.

    One block-diagonal solve serves all parts. `start` holds an earlier vector row for each node.
    """
    sizes = np.bincount(parts + 1, minlength=1)
    tried = np.append(sizes[1:] >= MIN_DIVISIBLE, False)
    rows = np.flatnonzero(tried[parts])
    rows = rows[by_label(parts[rows], len(sizes))]
    if not len(rows):
        nothing = np.empty(0, np.int32)
        return Cut(rows, Csr.empty(), nothing, nothing, np.empty((0, LANES), np.float32))
    inner = graph.within(rows, parts)
    bounds = np.concatenate([[0], np.cumsum(sizes[1:][tried[:-1]])])
    spectrum = solve(
        bethe_hessian(inner, bounds),
        None if start is None else start.take(rows, axis=0),
        threshold=THRESHOLD,
        max_width=width,
        tolerance=TOLERANCE,
        min_products=None if start is None else WARM_PRODUCTS,
        max_products=MAX_PRODUCTS,
        seed=seed,
    )
    counts, lengths = np.maximum(spectrum.counts, 1), np.diff(bounds)
    pieces = np.repeat(np.cumsum(counts) - counts, lengths)
    if (most := counts.max()) > 1:
        wanted = np.repeat(np.arange(most) < counts[:, None], lengths, axis=0)
        points = unit_rows(spectrum.vectors[:, :most] * wanted)
        pieces += kmeans_by_part(points, bounds, counts, seed=seed, restarts=4 if len(counts) == 1 else 1)
    pieces, count = compact(pieces)
    parents = np.empty(count, np.int32)
    parents[pieces] = parts[rows]
    return Cut(rows, inner, pieces, parents, spectrum.vectors)
