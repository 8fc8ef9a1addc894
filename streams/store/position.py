"""How far a stream has come, and how its runs went. Both are kept as JSON in the commit record."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from streams.store.reader import Reader
from streams.store.writer import Writer

Instant = int | float
"""A time as a number: Unix microseconds for a date, else the data's own units. It orders as time does."""

Timing = Literal["dates", "numbers", "untimed"]
MICROSECONDS = 1_000_000


@dataclass
class Position:
    timing: Timing | None = None  # None until there are rows
    settled: dict[str, Any] = field(default_factory=dict)  # reading options that the first rows decided
    dated_by_name: bool = False  # each file is a whole snapshot, with a date in its name
    entangled: bool = False  # it has intervals whose windows depend on all its rows, and can take no more
    closed_until: Instant | None = None  # the start of the newest closed window
    newest: Instant | None = None  # the newest time that is believed
    review_at: float | None = None  # Unix time from which the open windows need another look
    paused_since: float | None = None  # Unix time since which closing has waited for an unfinished file

    rows_read: int = 0
    rows_repeated: int = 0
    rows_set_aside: dict[str, int] = field(default_factory=dict)
    rows_late: int = 0
    rows_staged: int = 0
    rows_held: int = 0  # staged, and dated in the future

    @classmethod
    def of(cls, store: Reader) -> Position:
        return cls(**store.get("position", {}))

    def save(self, store: Writer) -> None:
        store.set("position", asdict(self))


@dataclass
class Runs:
    """Times are Unix seconds."""

    last_success: float | None = None
    last_failure: float | None = None
    failures: int = 0  # since the last success
    error: str | None = None

    @classmethod
    def of(cls, store: Reader) -> Runs:
        return cls(**store.get("runs", {}))

    def save(self, store: Writer) -> None:
        store.set("runs", asdict(self))
