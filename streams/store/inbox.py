"""Rows posted over HTTP, kept as they came.

The inbox is a database of its own, so a post never waits for a step. Posts are kept for good: they
have no other home from which `rebuild` could read them.
"""

from __future__ import annotations

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from streams.store import format
from streams.store.writer import claim, make_durable

INBOX = "inbox.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS posts (
    number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, received REAL NOT NULL,
    rows INTEGER NOT NULL, format TEXT NOT NULL, body BLOB NOT NULL)
"""


class Post(NamedTuple):
    number: int
    key: str
    received: float
    rows: int
    format: str  # "json" or "csv"
    body: bytes


class Inbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, key: str | None, rows: int, form: str, body: bytes) -> tuple[Post, bool]:
        """Keep a post durably, unless its key is taken. Returns the key's post, and whether it is new."""
        key = key or str(uuid.uuid4())
        added = self._db.execute(
            "INSERT OR IGNORE INTO posts VALUES (NULL, ?, ?, ?, ?, ?)", (key, time.time(), rows, form, body)
        ).rowcount
        return Post._make(self._db.execute("SELECT * FROM posts WHERE key = ?", (key,)).fetchone()), bool(
            added
        )

    def last(self) -> int:
        return self._db.execute("SELECT coalesce(max(number), 0) FROM posts").fetchone()[0]

    def between(self, after: int, last: int) -> Iterator[Post]:
        """Posts in order. Each is a query of its own, so that a slow reader holds no transaction open."""
        query = "SELECT * FROM posts WHERE number > ? AND number <= ? ORDER BY number LIMIT 1"
        while row := self._db.execute(query, (after, last)).fetchone():
            after = row[0]
            yield Post._make(row)


@contextmanager
def read_inbox(folder: Path) -> Iterator[Inbox | None]:
    """A store's inbox, if it has one, without changing it."""
    if not (folder / INBOX).exists():
        yield None
        return
    with format.explained(folder), closing(format.connect_to_read(folder / INBOX)) as db:
        yield Inbox(db) if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] else None


@contextmanager
def open_inbox(folder: Path) -> Iterator[Inbox]:
    claim(folder)
    with format.explained(folder), closing(format.connect(folder / INBOX, "mode=rwc")) as db:
        make_durable(db)
        db.execute(_SCHEMA)
        yield Inbox(db)
