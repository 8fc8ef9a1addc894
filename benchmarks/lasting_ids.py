"""Ids that last, for partitions that are numbered afresh at each step."""

from __future__ import annotations

from itertools import count

import polars as pl


class LastingIds:
    """Hands each old id to the new group that shares the most members with it, largest overlaps first."""

    def __init__(self) -> None:
        self.latest = pl.DataFrame(schema={"node": pl.Int64, "id": pl.Int64})
        """The id that each node had when it was last seen."""
        self._unused = count()

    def relabel(self, partition: pl.DataFrame) -> pl.DataFrame:
        """Replace the `community` of a (node, community) frame."""
        overlaps = partition.join(self.latest, on="node").group_by("community", "id").len()
        ids: dict[int, int] = {}
        taken = set()
        for group, old, _ in overlaps.sort(-pl.col("len").cast(pl.Int64), "id", "community").iter_rows():
            if group not in ids and old not in taken:
                ids[group] = old
                taken.add(old)
        ids |= {
            group: next(self._unused) for group in partition["community"].unique().sort() if group not in ids
        }
        lasting = partition.with_columns(pl.col("community").replace_strict(ids, return_dtype=pl.Int64))
        seen = pl.concat([self.latest, lasting.rename({"community": "id"})])
        self.latest = seen.unique("node", keep="last")
        return lasting
