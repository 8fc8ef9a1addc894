"""Noticing an export that repeats another's rows. With no event id, both count."""

from __future__ import annotations

import polars as pl

from streams.ingestion.backlog import Backlog

# Two contacts may be alike by chance. This many that match all of another input's for a while are not.
TELLING_ROWS = 20
SAMPLE_ROWS = 200
# An export overlaps those just before it, and looking no further keeps the cost flat.
RECENT_LOTS = 4
REASON = (
    "it repeats rows of another input, and those count twice. If the exports overlap, name their "
    "event id (--columns id=NAME) or remove the repeats, and run `driftgraph rebuild`"
)


def repeats_open_rows(backlog: Backlog, rows: pl.DataFrame) -> bool:
    """Whether the last rows of the newest open window that `rows` reach are among them too."""
    if not len(backlog) or rows.height < TELLING_ROWS:
        return False
    windows = set(rows["window"].to_physical().unique())
    shared = [window for window in windows if backlog.is_open(window)]
    for window in sorted(shared)[-2:]:  # the newest may have only just begun
        known = backlog.newest_rows(window, RECENT_LOTS)
        first, last = (pl.lit(edge(rows["time"].to_physical())) for edge in (pl.Series.min, pl.Series.max))
        known = known.filter(pl.col("time").to_physical().is_between(first, last)).tail(SAMPLE_ROWS)
        if known.height >= TELLING_ROWS:
            ours = rows.filter(rows["time"].to_physical().is_in(known["time"].to_physical().implode()))
            if _keys(known).is_in(_keys(ours).implode()).all():
                return True
    return False


def _keys(rows: pl.DataFrame) -> pl.Series:
    cells = pl.col("time").to_physical(), "source", "target"
    return rows.select(pl.concat_str(*cells, separator="\t")).to_series()
