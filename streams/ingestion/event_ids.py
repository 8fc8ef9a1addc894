"""Counting each event once, where exports overlap."""

from __future__ import annotations

import json
import zlib

import polars as pl

from streams.reading.cutting import repeated_events
from streams.store.writer import Writer


def fingerprints(rows: pl.DataFrame) -> list[int]:
    """A checksum of what each row says. It is stored, so it must not depend on a library's hash."""
    when = rows["time"].to_physical().cast(pl.Float64) if "time" in rows.columns else [None] * rows.height
    return [
        zlib.crc32(f"{time!r}\t{source}\t{target}\t{weight!r}".encode())
        for time, source, target, weight in zip(
            when, rows["source"], rows["target"], rows["weight"], strict=True
        )
    ]


def unseen(store: Writer, rows: pl.DataFrame) -> tuple[pl.DataFrame, int, int]:
    """Record the rows' ids. Returns the new rows, how many are not new, and how many of those differ."""
    ids = rows["id"].to_list()
    query = "SELECT id, fingerprint FROM event_ids WHERE id IN (SELECT value FROM json_each(?))"
    known: dict[str, int] = dict(store.db.execute(query, (json.dumps(ids),)))
    repeated, count = repeated_events(pl.Series("id", [*known, *ids], pl.String))
    repeated = repeated[len(known) :]
    added, changed = [], 0
    for event, fingerprint in zip(ids, fingerprints(rows), strict=True):
        if event in known:
            changed += known[event] != fingerprint
        elif event is not None:  # an isolated node's row is no event
            known[event] = fingerprint
            added.append((event, fingerprint))
    store.db.executemany("INSERT INTO event_ids VALUES (?, ?)", sorted(added))
    return rows.filter(~repeated), count, changed
