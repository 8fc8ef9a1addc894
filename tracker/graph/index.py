"""Node ids to row numbers. The index is a polars Series: row i holds node i's id."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from tracker.graph.edges import common_ids

# Integer ids up to this many times their count are looked up in a plain table, with no hashing.
TABLE_SLACK = 8
# For fewer ids than this, numpy is done before polars has planned a query.
FEW = 5000
NO_NODES = pl.Series("node", [], dtype=pl.Int64)


def extend(index: pl.Series, ids: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The index with any new ids appended, and the row of each of `ids`."""
    index, (rows,) = extend_all(index, [ids])
    return index, rows


def extend_all(index: pl.Series, columns: list[pl.Series]) -> tuple[pl.Series, list[np.ndarray]]:
    """`extend` for columns of one type. Once a stream has had text ids, all are text, and 7 is "7"."""
    ids = reduce(pl.Series.append, columns[1:], columns[0].clone())
    if len(ids):
        index, ids = common_ids(index, ids)
    rows = find(index, ids)
    if rows.min(initial=0) < 0:
        unknown = np.flatnonzero(rows < 0)
        strangers = ids.gather(unknown) if len(unknown) < len(ids) else ids
        newcomers = _distinct_in_order(strangers).alias("node")
        rows[unknown] = len(index) + find(newcomers, strangers)
        index = pl.concat([index, newcomers], rechunk=True)
    bounds = accumulate(map(len, columns), initial=0)
    return index, [rows[start:end].view(np.uint32) for start, end in pairwise(bounds)]


def find(index: pl.Series, ids: pl.Series) -> np.ndarray:
    """The row of each id, or -1."""
    if not len(index) or not len(ids):
        return np.full(len(ids), -1, np.int32)
    if index.dtype == ids.dtype == pl.Int64:
        known, asked = index.to_numpy(), [chunk.to_numpy() for chunk in ids.get_chunks()]
        top = max(part.max(initial=0) for part in (known, *asked))
        if min(part.min(initial=0) for part in (known, *asked)) >= 0 and top < TABLE_SLACK * (
            len(known) + len(ids)
        ):
            table = np.full(top + 1, -1, np.int32)
            table[known] = np.arange(len(known), dtype=np.int32)
            return np.concatenate([table.take(part) for part in asked])
    index, ids = common_ids(index, ids)
    rows = index.to_frame("node").with_row_index("row")
    found = ids.to_frame("node").join(rows, on="node", how="left", maintain_order="left")["row"]
    return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def _distinct_in_order(ids: pl.Series) -> pl.Series:
    """By length and then by text, so that neither row order nor the ids' type changes any result."""
    if ids.dtype == pl.Int64 and ids.to_numpy().min() >= 0:
        return pl.Series(np.unique(ids.to_numpy())) if len(ids) < FEW else ids.unique().sort()
    text = pl.col("id").cast(pl.String)
    return ids.unique().to_frame("id").sort(text.str.len_bytes(), text)["id"]
