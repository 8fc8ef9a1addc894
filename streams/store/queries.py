"""Questions to a store whose cost does not grow with its history."""

from __future__ import annotations

import polars as pl

from streams.store.reader import Reader

# By default a page of a node's history covers this many steps, or fewer if they hold more rows than this.
HISTORY_STEPS = 100
HISTORY_ROWS = 400_000


def steps(store: Reader, first: int, limit: int) -> pl.DataFrame:
    return store.scan("steps", first, first + limit - 1).collect()


def at_step(store: Reader, table: str, step: int, community: int | None = None) -> pl.DataFrame:
    rows = store.scan(table, step, step)
    return (rows if community is None else rows.filter(community=community)).collect()


def history(store: Reader, node: str, last: int, limit: int | None) -> tuple[pl.DataFrame, int]:
    """A node's memberships in `limit` steps that end with `last`, and the first of those steps."""
    if limit is None:
        sizes = [
            part.rows / (part.last_step - part.first_step + 1)
            for part in store.parts("memberships", last, last)
        ]
        limit = min(HISTORY_STEPS, max(int(HISTORY_ROWS / max(sizes, default=1)), 1))
    first = max(last - limit + 1, 0)
    return store.scan("memberships", first, last).filter(node=node).collect(), first


def closed_events(store: Reader, first: int, limit: int) -> tuple[pl.DataFrame, int]:
    """Events of closed steps from `first` on, and the step to go on from.

    A page ends with a whole step, so it may hold more than `limit` events.
    """
    last = store.closed_steps() - 1
    counted = 0
    for part in store.parts("events", first, last):
        counted += part.rows if part.first_step >= first else 0
        if counted >= limit:
            last = part.last_step
            break
    events = store.scan("events", first, last).drop("members").collect()
    if events.height > limit:
        last = events["step"][limit - 1]
    return events.filter(pl.col("step") <= last), max(first, last + 1)
