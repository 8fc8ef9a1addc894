"""Writing a store. All that a writer does between two commits takes effect together or not at all.

Files are written and flushed first, under names that nothing refers to. One SQLite commit then makes
them part of the store, and only after it are superseded files deleted.
"""

from __future__ import annotations

import io
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from streams.store import format
from streams.store.reader import Part, Reader
from tracker import tables
from tracker.errors import InputError

if TYPE_CHECKING:
    from tracker.tracking import Tracker

LOCK = "writer.lock"
# Smaller objects go in the record itself, so that a small step costs one flush and makes no file.
FILE_BYTES = 4 * 2**20
# A checkpoint's rough size, so that a large one goes straight to its file with no copy in memory.
NODE_BYTES, EDGE_BYTES = 200, 16
# This many parts of one tier become one of the next, which keeps the parts to read logarithmic.
MERGE_PARTS = 4
# Small enough that reading one step decodes little else.
ROW_GROUP = 32_768
LOCK_POLL_SECONDS = 0.1
OBJECT_FOLDERS = ("tables", "state", "staged")
# What a file system or an editor leaves in a folder that its user would call empty.
LITTER = {"lost+found", ".DS_Store", ".gitkeep"}

StepTables = Mapping[str, pl.DataFrame]


class BusyError(format.StoreError):
    """Another process is writing the store."""


class Writer(Reader):
    """The one writer of a store. It reads its own uncommitted work."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        super().__init__(folder, db)
        self._superseded: list[Path] = []

    def set(self, key: str, value: Any) -> None:
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, format.to_json(value)))

    def commit(self) -> None:
        self.db.execute("COMMIT")
        for path in self._superseded:
            path.unlink(missing_ok=True)
        self._superseded.clear()
        self.db.execute("BEGIN IMMEDIATE")

    def rollback(self) -> None:
        """Go back to the last commit, and delete the files that it does not refer to."""
        if self.db.in_transaction:
            self.db.execute("ROLLBACK")
        self._superseded.clear()
        self.db.execute("BEGIN IMMEDIATE")
        kept = {file for (file,) in self.db.execute("SELECT file FROM objects WHERE file IS NOT NULL")}
        for folder in OBJECT_FOLDERS:
            for path in self.folder.glob(f"{folder}/*-{'[0-9]' * 10}.*"):
                if f"{folder}/{path.name}" not in kept:
                    path.unlink()

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Take back what the block added if it raises."""
        self.db.execute("SAVEPOINT attempt")
        try:
            yield
        except Exception:
            if self.db.in_transaction:  # after some errors SQLite has already dropped all of it
                self.db.execute("ROLLBACK TO attempt")
                self.db.execute("RELEASE attempt")
            raise
        self.db.execute("RELEASE attempt")

    def put(self, data: memoryview, file: str | None) -> int:
        """Add an object: in the record, or in a file whose name is `file` with the object's id put in."""
        if file:
            return self._put_file(lambda opened: opened.write(data), file)
        return self._new_object(data)

    def _put_file(self, write: Callable[[IO[bytes]], object], file: str) -> int:
        object_id = self._new_object(None)
        file = file.format(f"{object_id:010d}")
        _write_durably(self.folder / file, write)
        self.db.execute("UPDATE objects SET file = ? WHERE id = ?", (file, object_id))
        return object_id

    def _new_object(self, data: memoryview | None) -> int:
        object_id = self.db.execute("INSERT INTO objects (data) VALUES (?)", (data,)).lastrowid
        assert object_id is not None
        return object_id

    def drop(self, object_id: int) -> None:
        (file,) = self.db.execute("SELECT file FROM objects WHERE id = ?", (object_id,)).fetchone()
        self.db.execute("DELETE FROM objects WHERE id = ?", (object_id,))
        if file:
            self._superseded.append(self.folder / file)

    def save_tracker(self, live: Tracker) -> None:
        """Replace the checkpoint, once the steps that it follows are published."""
        if (old := self.get("checkpoint")) is not None:
            self.drop(old)
        last = self.closed_steps() - 1
        nodes, edges = self.scan("steps", last, last).select("nodes", "remembered_edges").collect().row(0)
        if NODE_BYTES * nodes + EDGE_BYTES * edges >= FILE_BYTES:
            self.set("checkpoint", self._put_file(live.save, "state/tracker-{}.npz"))
        else:
            live.save(buffer := io.BytesIO())
            self.set("checkpoint", self.put(buffer.getbuffer(), None))

    def load_tracker(self) -> Tracker | None:
        from tracker.tracking import Tracker

        if (checkpoint := self.get("checkpoint")) is None:
            return None
        found = self.locate(checkpoint)
        if isinstance(found, Path):
            return Tracker.load(found)
        file = io.BytesIO(found)
        file.name = f"the checkpoint in {self.folder}"  # for messages
        return Tracker.load(file)

    def stage(self, rows: pl.DataFrame, late: bool) -> int:
        """Keep rows that are in no closed step yet."""
        data = to_parquet(rows, short_lived=True)
        object_id = self.put(data, "staged/rows-{}.parquet" if len(data) >= FILE_BYTES else None)
        self.db.execute("INSERT INTO staged VALUES (?, ?)", (object_id, late))
        return object_id

    def unstage(self, object_id: int) -> None:
        self.db.execute("DELETE FROM staged WHERE object = ?", (object_id,))
        self.drop(object_id)

    def publish(self, closed: Sequence[StepTables], provisional: Sequence[StepTables] = ()) -> None:
        """Append closed steps, and put `provisional` in the place of the provisional ones."""
        for table in tables.TABLES:
            for part in self._parts_where(table, f"tier = {format.PROVISIONAL}"):
                self._remove(table, part)
            if (rows := _gathered(table, closed)).height:
                self._append(table, rows)
        for table in tables.TABLES:  # last, as the newest step's tables may still be being built
            # Always in the record, where a reader's snapshot takes them: a result file is never deleted.
            if (rows := _gathered(table, provisional)).height:
                self._insert(table, rows, to_parquet(rows), format.PROVISIONAL)

    def rewrite(self, table: str, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Change every part of a table. Only for a store that has no readers yet."""
        for part in list(self.parts(table)):
            rows = change(self.frame(part.object))
            self._remove(table, part)
            self._insert(table, rows, to_parquet(rows), part.tier)

    def _append(self, table: str, rows: pl.DataFrame) -> None:
        tail = self._parts_where(table, "tier >= 0")
        data = to_parquet(rows)
        (held,) = self.db.execute(
            "SELECT total(length(data)) FROM parts JOIN objects ON id = object WHERE name = ? AND tier >= 0",
            (table,),
        ).fetchone()
        tier, keep = 0, len(tail)
        if held + len(data) >= FILE_BYTES:
            tier, keep = format.SEALED, 0
        else:
            while [part.tier for part in tail[:keep]][1 - MERGE_PARTS :] == [tier] * (MERGE_PARTS - 1):
                tier, keep = tier + 1, keep - (MERGE_PARTS - 1)
        if merged := tail[keep:]:
            rows = pl.concat([*(self.frame(part.object) for part in merged), rows], how="diagonal_relaxed")
            data = to_parquet(rows)
            for part in merged:
                self._remove(table, part)
        self._insert(table, rows, data, tier)

    def _parts_where(self, table: str, condition: str) -> list[Part]:
        query = f"SELECT {', '.join(Part._fields)} FROM parts WHERE name = ? AND {condition}"
        return sorted(map(Part._make, self.db.execute(query, (table,))))

    def _insert(self, table: str, rows: pl.DataFrame, data: memoryview, tier: int) -> None:
        object_id = self.put(data, f"tables/{table}-{{}}.parquet" if tier == format.SEALED else None)
        self.db.execute(
            "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?)",
            (table, rows["step"][0], rows["step"][-1], rows.height, tier, object_id),
        )

    def _remove(self, table: str, part: Part) -> None:
        self.db.execute("DELETE FROM parts WHERE name = ? AND last_step = ?", (table, part.last_step))
        self.drop(part.object)


def _gathered(table: str, steps: Sequence[StepTables]) -> pl.DataFrame:
    if not steps:
        return pl.DataFrame()
    return as_stored(table, pl.concat([step[table] for step in steps], how="vertical_relaxed"))


def as_stored(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    """A table's rows with ids as text."""
    columns: dict[Any, Any] = tables.schema(table)
    return rows.cast(columns)


def to_parquet(rows: pl.DataFrame, short_lived: bool = False) -> memoryview:
    buffer = io.BytesIO()
    if short_lived:
        rows.write_parquet(buffer, compression="lz4", row_group_size=ROW_GROUP)
    else:
        rows.write_parquet(buffer, compression="zstd", compression_level=1, row_group_size=ROW_GROUP)
    return buffer.getbuffer()


def _write_durably(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    try:
        if not path.parent.exists():
            path.parent.mkdir()
            _flush_folder(path.parent.parent)
        with path.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        _flush_folder(path.parent)
    except OSError as error:
        raise format.StoreError(
            f"cannot write {path}: {error.strerror}. Nothing is lost: mend that, and run again."
        ) from error


def _flush_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and need not
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def claim(folder: Path) -> None:
    """Make sure that `folder` is a store, starting one where it is missing or empty."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a store is a folder. Choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - LITTER
    if format.RECORD in names:
        return
    if names:
        raise InputError(f"{folder} holds other files and is not a store. Choose a new or empty folder.")
    # Through SQLite: closing a descriptor of our own would drop the locks that it holds on the file.
    with format.explained(folder):
        format.connect(folder / format.RECORD, "mode=rwc").close()
    _flush_folder(folder.absolute().parent)


@contextmanager
def _locked(folder: Path, wait: float, stop: threading.Event, on_wait: Callable[[], None]) -> Iterator[None]:
    """SQLite's file lock is portable, keeps threads apart too, and dies with its process."""
    deadline = time.monotonic() + wait
    with closing(format.connect(folder / LOCK, "mode=rwc", timeout=0)) as lock:
        told = False
        while not _try_lock(lock):
            if time.monotonic() >= deadline or stop.wait(LOCK_POLL_SECONDS):
                raise BusyError(f"another process is writing {folder}. Run again when it has finished.")
            if not told:
                on_wait()
                told = True
        yield


def _try_lock(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    return lock.in_transaction


@contextmanager
def writing(
    folder: Path,
    wait: float = 0.0,
    stop: threading.Event | None = None,
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[Writer]:
    """Become the writer of a store, waiting up to `wait` seconds. Work not committed is dropped."""
    claim(folder)
    with format.explained(folder), closing(format.connect(folder / format.RECORD)) as db:
        format.is_laid_out(db, folder)
        with _locked(folder, wait, stop or threading.Event(), on_wait):
            if not (folder / format.RECORD).exists():
                raise BusyError(f"{folder} was removed by the process that was writing it. Run again.")
            make_durable(db)
            if not format.is_laid_out(db, folder):
                db.executescript(f"BEGIN; {format.SCHEMA} COMMIT;")
            writer = Writer(folder, db)
            writer.rollback()
            try:
                yield writer
            finally:
                db.rollback()


def make_durable(db: sqlite3.Connection) -> None:
    """Let readers run beside the writer, and flush each commit."""
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA secure_delete = OFF")
    db.execute(f"PRAGMA journal_size_limit = {4 * FILE_BYTES}")
