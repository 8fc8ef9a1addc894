"""The time axis that every chart shares: which steps are drawn, and where."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracker.report.clock import GAP_RATIO, Clock, usual_spacing

MAX_COLUMNS = 240  # about four pixels each on a laptop, and a column's number fits one byte
GAP_SHARE = 0.2  # the room that gaps may take, beside the steps' own
MAX_GAPS, SAME_LENGTH = 24, 1.1  # more gaps would turn the bands into a fence
TRUE_GAP = 2  # a gap of up to this many columns is always drawn to scale


@dataclass(frozen=True)
class Gap:
    """A period with no step, which follows `column`."""

    column: int
    length: str
    shortened: bool


@dataclass(frozen=True)
class Axis:
    """A column draws one step, between `starts` and `ends` on a scale of 0 to 1.

    In a long stream it also stands for the steps skipped since the column before.
    """

    positions: np.ndarray
    steps: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    gaps: list[Gap]
    unmarked_gaps: bool

    def __len__(self) -> int:
        return len(self.steps)

    def column(self) -> pl.Expr:
        """The column that stands for each row's `step`."""
        return pl.lit(pl.Series(self.steps)).search_sorted(pl.col("step")).cast(pl.Int64).alias("column")

    def drawn(self) -> pl.Expr:
        """Whether a row's `step` is one of those drawn."""
        return pl.col("step").is_in(self.steps.tolist())


def lay_axis(clock: Clock) -> Axis:
    stride = max(1, -(-(len(clock) - 1) // (MAX_COLUMNS - 1)))
    positions = np.unique(np.minimum(np.arange(0, len(clock) + stride - 1, stride), len(clock) - 1))
    numbers = clock.numbers[positions]
    spacing = usual_spacing(numbers)
    # The longest silence after each column. Skipped steps are not silence.
    silence = np.append(clock.numbers[1:] - clock.ends()[:-1], 0)
    quiet = np.maximum.reduceat(silence, positions) if len(positions) else np.zeros(0)
    quiet[quiet <= (GAP_RATIO - 1) * spacing] = 0
    crowded = bool(np.count_nonzero(quiet) > MAX_GAPS)
    if crowded:
        # Gaps of about one length go together: all nights, or none.
        quiet[quiet <= SAME_LENGTH * np.sort(quiet)[-MAX_GAPS - 1]] = 0
    widths = np.diff(numbers, append=numbers[-1:] + spacing) - quiet
    room = np.minimum(quiet, max(_level(quiet, GAP_SHARE * widths.sum()), TRUE_GAP * spacing))
    total = (widths + room).sum()
    ends = np.cumsum(widths + room) - room
    gaps = [
        Gap(int(column), clock.duration(quiet[column]), bool(room[column] < quiet[column] * 0.95))
        for column in np.flatnonzero(quiet)
    ]
    return Axis(positions, clock.steps[positions], (ends - widths) / total, ends / total, gaps, crowded)


def _level(lengths: np.ndarray, budget: float) -> float:
    """The highest cap under which `lengths` add up to no more than `budget`."""
    ordered = np.sort(lengths)
    caps = (budget - (np.cumsum(ordered) - ordered)) / np.arange(len(ordered), 0, -1)
    binding = caps[caps < ordered]
    return float(binding[0]) if len(binding) else np.inf
