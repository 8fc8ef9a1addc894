"""Reading a store. A reader takes no lock, and sees one commit from start to end."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from streams.store import format
from tracker import tables
from tracker.errors import InputError
from tracker.timeline import Timeline

LAST_STEP = 2**62


class Part(NamedTuple):
    """One table's rows for a run of steps."""

    first_step: int
    last_step: int
    rows: int
    tier: int
    object: int


class Reader:
    """The contents of a store, through a connection that is inside a transaction."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db

    def get(self, key: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return format.from_json(row[0]) if row else default

    def locate(self, object_id: int) -> Path | bytes:
        """An object's file, or its bytes where the record holds them."""
        file, data = self.db.execute("SELECT file, data FROM objects WHERE id = ?", (object_id,)).fetchone()
        return self.folder.absolute() / file if file else data

    def frame(self, object_id: int, offset: int = 0, length: int | None = None) -> pl.DataFrame:
        return _scan(self.locate(object_id)).slice(offset, length).collect()

    def step_count(self) -> int:
        """How many steps there are, provisional ones included."""
        (last,) = self.db.execute("SELECT max(last_step) FROM parts WHERE name = 'steps'").fetchone()
        return 0 if last is None else last + 1

    def closed_steps(self) -> int:
        row = self.db.execute(
            "SELECT first_step FROM parts WHERE name = 'steps' AND tier = ?", (format.PROVISIONAL,)
        ).fetchone()
        return row[0] if row else self.step_count()

    def parts(self, table: str, first: int = 0, last: int = LAST_STEP) -> Iterator[Part]:
        """The parts that may hold rows of steps `first` to `last`, in order."""
        query = (
            "SELECT first_step, last_step, rows, tier, object FROM parts"
            " WHERE name = ? AND last_step >= ? ORDER BY last_step"
        )
        for part in map(Part._make, self.db.execute(query, (table, first))):
            if part.first_step > last:
                return
            yield part

    def scan(self, table: str, first: int = 0, last: int = LAST_STEP) -> pl.LazyFrame:
        """A table's rows for steps `first` to `last`. It stays valid whatever the writer does next."""
        found = [self.locate(part.object) for part in self.parts(table, first, last)]
        rows = _joined(table, found)
        return (
            rows if (first, last) == (0, LAST_STEP) else rows.filter(pl.col("step").is_between(first, last))
        )


def _scan(source: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def _joined(table: str, found: Sequence[Path | bytes]) -> pl.LazyFrame:
    """Parts end to end. A column that the release which wrote a part did not have is null there."""
    if not found:
        return tables.empty(table).lazy()
    return pl.concat([*map(_scan, found), tables.empty(table).drop("time").lazy()], how="diagonal_relaxed")


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Reader]:
    """The store as of its newest commit."""
    folder = Path(path).expanduser()
    if not (folder / format.RECORD).is_file():
        raise InputError(f"{folder} is not a driftgraph store. Make one with `driftgraph track` or `ingest`.")
    with format.explained(folder), closing(format.connect_to_read(folder / format.RECORD)) as db:
        db.execute("BEGIN")
        if format.is_laid_out(db, folder):
            yield Reader(folder, db)
        else:  # its first writer has only just started, or died at once
            with closing(sqlite3.connect(":memory:")) as blank:
                blank.executescript(format.SCHEMA)
                yield Reader(folder, blank)


def open_store(path: str | os.PathLike[str]) -> Timeline:
    """The results in a store, read lazily. Open it again to see steps that were added since."""
    with reading(path) as store:
        scans = {table: store.scan(table) for table in tables.TABLES}

    def scan(table: str) -> pl.LazyFrame:
        # A table with no rows has no part to take the type of `time` from.
        return scans[table].cast({"time": scans["steps"].collect_schema()["time"]})

    return Timeline(scan)
