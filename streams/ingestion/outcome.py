"""What one run of a stream did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from streams.store.notices import Notice

Progress = Callable[[str, int, int | None], None]
"""Told the stage ("waiting", "resting", "reading" or "tracking"), how much of it is done, and of how much."""


@dataclass
class Outcome:
    """Each row read is used, repeated or set aside."""

    inputs: int = 0
    rows: int = 0
    repeated: int = 0  # their event id had been counted before
    set_aside: Counter[str] = field(default_factory=Counter)
    self_loops: int = 0
    late: int = 0
    notes: list[str] = field(default_factory=list)
    snapshots: list[str] = field(
        default_factory=list
    )  # the inputs with no times, in the order of their steps
    notices: list[Notice] = field(default_factory=list)

    steps_added: int = 0  # closed and provisional steps beyond those that the store had
    steps_closed: int = 0
    steps: int = 0  # in the store
    provisional: int = 0  # in the store
    held: int = 0  # rows in the store that wait for the clock to reach their date
    unfinished: int = 0  # files that wait to rest
    problems: int = 0  # inputs that are set aside or rewritten, by this run or an earlier one
    stopped: bool = False  # by request, with work left
