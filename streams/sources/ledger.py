"""The record of which files were counted. A content is known by its bytes, whatever its names."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from streams.ingestion.event_ids import fingerprints
from streams.sources.listing import Entry
from streams.store.position import Instant
from streams.store.reader import Reader

OPENING_ROWS = 20
# Two exports may start with the same row by chance, but not with this many in the same order.
TELLING_ROWS = 3
_DIGITS = 8


class Content(NamedTuple):
    """The first `length` bytes of a file, all counted."""

    id: int | None
    name: str  # the file that it was first counted in
    length: int
    digest: str
    opening: str  # checksums of its first rows. Empty for an untimed file, which may well repeat another
    newest: Instant | None
    header_lines: int
    has_ids: bool = False

    def opens_like(self, opening: str) -> bool:
        shared = min(len(opening), len(self.opening))
        return shared >= TELLING_ROWS * _DIGITS and opening[:shared] == self.opening[:shared]


class Known(NamedTuple):
    stamp: str
    digest: str
    content: int | None


def opening(rows: pl.DataFrame) -> str:
    return "".join(f"{checksum:0{_DIGITS}x}" for checksum in fingerprints(rows.head(OPENING_ROWS)))


class Ledger:
    def __init__(self, store: Reader) -> None:
        self._db = store.db

    def names(self, limit: int = -1) -> list[str]:
        """The files, or the last so many, in the order that they were first counted."""
        query = "SELECT name FROM files ORDER BY rowid DESC LIMIT ?"
        return [name for (name,) in self._db.execute(query, (limit,))][::-1]

    def file(self, name: str) -> Known | None:
        row = self._db.execute("SELECT stamp, digest, content FROM files WHERE name = ?", (name,)).fetchone()
        return Known._make(row) if row else None

    def stamp(self, name: str) -> str | None:
        return known.stamp if (known := self.file(name)) else None

    def follow_move(self, entry: Entry, data_digest: str, listed: set[str]) -> None:
        """If this is a counted file whose folder has moved, give the record its new name."""
        query = "SELECT name FROM files WHERE alias = ? AND digest = ?"
        for (name,) in self._db.execute(query, (entry.alias, data_digest)).fetchall():
            if name not in listed:
                self._db.execute("UPDATE files SET name = ? WHERE name = ?", (entry.name, name))
                return

    def content(self, content_id: int | None) -> Content | None:
        row = self._db.execute("SELECT * FROM contents WHERE id = ?", (content_id,)).fetchone()
        return Content._make(row) if row else None

    def starting_with(self, opening: str) -> list[Content]:
        """The contents with the same first row, longest first."""
        query = "SELECT * FROM contents WHERE opening BETWEEN ?1 AND ?1 || '~' ORDER BY length DESC"
        return list(map(Content._make, self._db.execute(query, (opening[:_DIGITS],)))) if opening else []

    def has_other_name(self, content: Content, name: str) -> bool:
        query = "SELECT 1 FROM files WHERE content = ? AND name != ?"
        return self._db.execute(query, (content.id, name)).fetchone() is not None

    def keep(self, content: Content) -> int | None:
        return self._db.execute(
            "INSERT OR REPLACE INTO contents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", content
        ).lastrowid

    def record(self, entry: Entry, known: Known) -> None:
        self._db.execute(
            "INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT (name) DO UPDATE SET alias = ?2, stamp = ?3, digest = ?4, content = ?5",
            (entry.name, entry.alias, *known),
        )
