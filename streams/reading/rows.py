"""What the reader gives: checked rows, and an account of every row that the source held."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from tracker.errors import InputError


@dataclass(frozen=True)
class Rows:
    """Rows of one source, or of a block of it. `used` plus those `set_aside` make `total`.

    `frame` has `source`, `target` and `weight`, then `time`, `end` and `id` where the source has them.
    `end` is the last instant that an interval covers, or null while it lasts. The frame may be
    longer than `used`: a message has a row for each recipient, and an isolated node has a self-loop.
    """

    frame: pl.DataFrame
    name: str
    total: int
    set_aside: Mapping[str, int] = field(default_factory=dict)
    loops: int = 0
    notes: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    form: str = ""
    settled: Mapping[str, Any] = field(default_factory=dict)
    """Options that this source's values proved, for sources that are ambiguous alone."""
    dated_by_name: bool = False
    header_lines: int = 0
    part: int = 0
    """The position of the source among those read together."""

    @property
    def used(self) -> int:
        return self.total - sum(self.set_aside.values())

    @property
    def timed(self) -> bool:
        return "time" in self.frame.columns

    @staticmethod
    def concat(batches: Sequence[Rows]) -> Rows:
        """Join batches, with their counts and notes."""
        filled = [rows for rows in batches if not rows.frame.is_empty()] or [batches[0]]
        for rows in filled[1:]:
            check_alike(filled[0], rows)
        return replace(
            filled[0],
            frame=stack([rows.frame for rows in filled]),
            total=sum(rows.total for rows in batches),
            set_aside=dict(sum((Counter(rows.set_aside) for rows in batches), Counter())),
            loops=sum(rows.loops for rows in batches),
            notes=tuple(dict.fromkeys(note for rows in batches for note in rows.notes)),
            settled={name: value for rows in batches for name, value in rows.settled.items()},
        )


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join frames of rows. Among intervals, a row with no `end` column lasts an instant."""
    if any("end" in frame.columns for frame in frames):
        frames = [frame if "end" in frame.columns else frame.with_columns(end="time") for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def check_alike(first: Rows, other: Rows) -> None:
    """Refuse sources whose times cannot be put in one order."""
    if _time_kind(first) != _time_kind(other):
        raise InputError(
            f"{first.name} has {_time_kind(first)}, but {other.name} has {_time_kind(other)}. "
            "Read them apart, or give them the same kind of time (see --columns and --time-unit)."
        )


def _time_kind(rows: Rows) -> str:
    if not rows.timed:
        return "no times"
    return "plain numbers for times" if rows.frame["time"].dtype.is_numeric() else "dates"
