"""The layout of a store, and the connection to its commit record."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from tracker.errors import InputError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"drgr")
RECORD = "store.sqlite"
# SQLite's own locks are held for a moment only, while a log is recovered or folded in.
BUSY_SECONDS = 30.0

SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE objects (id INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT, data BLOB);
CREATE INDEX objects_in_files ON objects (file) WHERE file IS NOT NULL;
CREATE TABLE parts (
    name TEXT NOT NULL, first_step INTEGER NOT NULL, last_step INTEGER NOT NULL, rows INTEGER NOT NULL,
    tier INTEGER NOT NULL, object INTEGER NOT NULL, PRIMARY KEY (name, last_step));
CREATE INDEX parts_by_tier ON parts (name, tier);
CREATE TABLE staged (object INTEGER PRIMARY KEY, late INTEGER NOT NULL);
CREATE TABLE contents (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, length INTEGER NOT NULL, digest TEXT NOT NULL,
    opening TEXT NOT NULL, newest NUMERIC, header_lines INTEGER NOT NULL, has_ids INTEGER NOT NULL);
CREATE INDEX contents_by_opening ON contents (opening);
CREATE TABLE files (
    name TEXT PRIMARY KEY, alias TEXT NOT NULL, stamp TEXT NOT NULL, digest TEXT NOT NULL, content INTEGER);
CREATE INDEX files_by_content ON files (content);
CREATE INDEX files_by_alias ON files (alias);
CREATE TABLE notices (
    input TEXT PRIMARY KEY, kind TEXT NOT NULL, reason TEXT NOT NULL, rows INTEGER NOT NULL,
    stamp TEXT NOT NULL, since REAL NOT NULL);
CREATE TABLE event_ids (id TEXT PRIMARY KEY, fingerprint INTEGER NOT NULL) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
"""

# A part's `tier` counts the merges behind it. These two values mark the parts that are never merged.
SEALED = -1
PROVISIONAL = -2


class StoreError(OSError):
    """The store could not be read or written. Its last commit still stands."""


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a database's complaint into an error that names the store."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        remedy = "Nothing is lost: make room or mend the permissions, and run again."
        if not isinstance(error, sqlite3.OperationalError):
            remedy = "It is damaged, or is no store: restore a copy, or track into a new folder."
        raise StoreError(f"cannot use the store {folder}: {error}. {remedy}") from error


def connect(path: Path, options: str = "mode=rw", timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    """A connection that starts no transaction by itself."""
    uri = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False)


def connect_to_read(path: Path) -> sqlite3.Connection:
    """A connection that needs no right to write, and no room on the disk."""
    db = connect(path)
    try:
        db.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError:
        db.close()
        # SQLite could not make its index of the log. With no log, it needs none.
        log = path.with_name(f"{path.name}-wal")
        if log.exists() and log.stat().st_size:
            raise
        db = connect(path, "immutable=1")
    return db


def is_laid_out(db: sqlite3.Connection, folder: Path) -> bool:
    """Whether the record has its tables yet. Refuses a stranger's database and a newer format."""
    application, version, used = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not used:
        return False
    if application != APPLICATION_ID:
        raise InputError(f"{folder} is not a driftgraph store. Choose a new or empty folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is a store of format {version}, and this driftgraph knows formats up to "
            f"{FORMAT_VERSION}. Upgrade driftgraph to open it."
        )
    return True


def to_json(value: Any) -> str:
    """JSON, with a moment written as {"moment": ISO text}."""
    return json.dumps(value, default=lambda moment: {"moment": moment.isoformat()})


def from_json(text: str) -> Any:
    def revive(item: dict[str, Any]) -> Any:
        return datetime.fromisoformat(item["moment"]) if item.keys() == {"moment"} else item

    return json.loads(text, object_hook=revive)
