"""Node ids to row numbers. The index is a polars Series: row i holds node i's id."""

from __future__ import annotations

import numpy as np
import polars as pl

from tracker.graph.edges import common_ids

# Integer ids up to this many times their count are looked up in a plain table, with no hashing.
TABLE_SLACK = 8
NO_NODES = pl.Series("node", [], dtype=pl.Int64)


def extend(index: pl.Series, ids: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The index with any new ids appended, and the row of each of `ids`.

    Once a stream has had text ids, all its ids are text, and 7 is the node "7".
    """
    if not len(ids):
        return index, np.empty(0, np.uint32)
    index, ids = common_ids(index, ids)
    rows = find(index, ids)
    if rows.min() < 0:
        unknown = np.flatnonzero(rows < 0)
        strangers = ids.gather(unknown)
        newcomers = _in_order(strangers.unique()).alias("node")
        rows[unknown] = len(index) + find(newcomers, strangers)
        index = pl.concat([index, newcomers], rechunk=True)
    return index, rows.view(np.uint32)


def find(index: pl.Series, ids: pl.Series) -> np.ndarray:
    """The row of each id, or -1."""
    if not len(index) or not len(ids):
        return np.full(len(ids), -1, np.int32)
    if index.dtype == ids.dtype == pl.Int64:
        known, asked = index.to_numpy(), ids.to_numpy()
        top = max(known.max(), asked.max())
        if min(known.min(), asked.min()) >= 0 and top < TABLE_SLACK * (len(known) + len(asked)):
            table = np.full(top + 1, -1, np.int32)
            table[known] = np.arange(len(known), dtype=np.int32)
            return table.take(asked)
    index, ids = common_ids(index, ids)
    rows = index.to_frame("node").with_row_index("row")
    found = ids.to_frame("node").join(rows, on="node", how="left", maintain_order="left")["row"]
    return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def _in_order(ids: pl.Series) -> pl.Series:
    """By length and then by text, so that neither row order nor the ids' type changes any result."""
    if ids.dtype.is_integer() and ids.ge(0).all():
        return ids.sort()
    text = pl.col("id").cast(pl.String)
    return ids.to_frame("id").sort(text.str.len_bytes(), text)["id"]
