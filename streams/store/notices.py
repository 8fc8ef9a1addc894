"""What a store has to say about inputs that it did not simply count."""

from __future__ import annotations

import time
from enum import StrEnum
from typing import NamedTuple

from streams.store.reader import Reader


class Kind(StrEnum):
    SET_ASIDE = "set aside"  # unreadable, and taken once mended
    REWRITTEN = "rewritten"  # differs from what was counted
    DUPLICATE = "duplicate"  # was counted under another name
    OVERLAP = "overlap"  # repeats rows of another input, which with no event id count again
    WAITING = "waiting"  # is still being written


PROBLEMS = (Kind.SET_ASIDE, Kind.REWRITTEN)


class Notice(NamedTuple):
    input: str
    kind: str
    reason: str
    rows: int
    stamp: str  # the state of the input that the notice is about
    since: float


class Notices:
    """At most one notice for each input. `new` lists those that were posted through this object."""

    def __init__(self, store: Reader) -> None:
        self._db = store.db
        self.new: dict[str, Notice] = {}

    def get(self, name: str) -> Notice | None:
        row = self._db.execute("SELECT * FROM notices WHERE input = ?", (name,)).fetchone()
        return Notice._make(row) if row else None

    def newest(self, kind: Kind, limit: int = -1) -> list[Notice]:
        query = "SELECT * FROM notices WHERE kind = ? ORDER BY since DESC, input LIMIT ?"
        return list(map(Notice._make, self._db.execute(query, (kind, limit))))

    def totals(self, kind: Kind) -> tuple[int, int]:
        """How many inputs have a notice of this kind, and how many rows those hold."""
        query = "SELECT count(*), coalesce(sum(rows), 0) FROM notices WHERE kind = ?"
        return self._db.execute(query, (kind,)).fetchone()

    def post(self, name: str, kind: Kind, reason: str, rows: int = 0, stamp: str = "") -> Notice:
        old = self.get(name)
        since = old.since if old and old.kind == kind else time.time()
        notice = Notice(name, kind, reason, rows, stamp, since)
        if notice != old:
            self._db.execute("INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, ?)", notice)
            self.new[name] = notice
        return notice

    def clear(self, name: str) -> None:
        self._db.execute("DELETE FROM notices WHERE input = ?", (name,))
        self.new.pop(name, None)
