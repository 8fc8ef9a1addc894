"""Steps' times as numbers to draw with and as words to read."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from tracker.report.words import count

Grain = Literal["step", "number", "year", "month", "day", "minute", "second"]

DAY = 86_400
EPOCH = datetime(1970, 1, 1)
UNITS = (
    ("year", 365.25 * DAY),
    ("month", 30.44 * DAY),
    ("week", 7 * DAY),
    ("day", DAY),
    ("hour", 3600),
    ("minute", 60),
)
# Spelt out, because strftime follows the locale and the page is in English.
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# A spacing this many times the usual one has a window missing; months and clock changes stay under it.
GAP_RATIO = 1.75
HOURS_SHOWN = 14 * DAY  # a longer axis is labelled with days alone


class Tick(NamedTuple):
    """An axis label in two rows. Where there is no room for all, rounder ones are kept."""

    minor: str
    major: str = ""
    roundness: int = 0


class Clock:
    """Positions are row numbers in the `steps` table."""

    def __init__(self, steps: pl.DataFrame) -> None:
        time = steps["time"]
        timed = len(time) > 0 and not time.has_nulls()
        self.steps = steps["step"].to_numpy()
        self.dated = timed and time.dtype == pl.Datetime
        self.times: list[Any] = (time if timed else steps["step"]).to_list()
        self.numbers = time.dt.epoch("us").to_numpy() / 1e6 if self.dated else np.array(self.times, float)
        self.window = usual_spacing(self.numbers)
        self.grain: Grain = _grain(self.times) if self.dated else "number" if timed else "step"
        self.zone = time.dtype.time_zone if timed and isinstance(time.dtype, pl.Datetime) else None
        # Seconds counted from the start of a recording land in January 1970, which would only confuse.
        self.elapsed = self.dated and self.grain not in ("year", "month") and 0 <= self.numbers[0] < 7 * DAY

    def __len__(self) -> int:
        return len(self.times)

    @property
    def within_days(self) -> bool:
        return self.grain in ("minute", "second")

    def position(self) -> pl.Expr:
        """The position of each row's `step`."""
        return pl.lit(pl.Series(self.steps)).search_sorted(pl.col("step")).cast(pl.Int64).alias("position")

    def label(self, position: int) -> str:
        time = self.times[position]
        match self.grain:
            case "step":
                return f"step {time}"
            case "number":
                return f"{time:.15g}"
            case "year":
                return str(time.year)
            case "month":
                return f"{MONTHS[time.month - 1]} {time.year}"
        day = self._day(time) if self.elapsed else f"{self._day(time)} {time.year}"
        return f"{day}, {self._hour(time)}" if self.within_days else day

    def tick(self, position: int, previous: int) -> Tick:
        """The label of a step, on an axis where it follows the one at `previous`."""
        time = self.times[position]
        if not self.dated:
            return Tick(f"{time:.15g}", "step" * (self.grain == "step"), _roundness(time, (5, 10, 50, 100)))
        if self.grain == "year":
            return Tick(str(time.year), "", _roundness(time.year, (5, 10)))
        if self.grain == "month":
            return Tick(MONTHS[time.month - 1], str(time.year), _roundness(time.month - 1, (3, 6, 12)))
        if self.grain == "day" or self.numbers[-1] - self.numbers[0] > HOURS_SHOWN:
            opens_month = time.month != self.times[previous].month
            roundness = 1 + _roundness(time.month - 1, (3, 6, 12)) if opens_month else 0
            return Tick(self._day(time), "" if self.elapsed else str(time.year), roundness)
        day = self._day(time) if self.elapsed else f"{WEEKDAYS[time.weekday()]} {self._day(time)}"
        minutes = time.hour * 60 + time.minute + time.second / 60
        return Tick(self._hour(time), day, _roundness(minutes, (1, 5, 10, 30, 60, 120, 240, 720)))

    def duration(self, length: float) -> str:
        """A length of time in the largest unit that states it within a few percent."""
        if not self.dated:
            return f"{length:.6g}"
        for unit, seconds in UNITS:
            amount = length / seconds
            if round(amount) >= 1 and abs(amount / round(amount) - 1) < 0.09:
                return count(round(amount), unit)
        return f"{length:.3g} seconds"

    def ends(self) -> np.ndarray:
        """When each step stops: at the next one, or after one window where a gap follows."""
        spacing = np.diff(self.numbers, append=np.inf)
        return self.numbers + np.where(spacing > GAP_RATIO * self.window, self.window, spacing)

    def iso(self, number: float) -> str:
        """One of `numbers` as machine-readable text."""
        if not self.dated:
            return repr(float(number))
        moment = datetime.fromtimestamp(0, UTC) + np.timedelta64(round(number * 1000), "ms").item()
        return (moment if self.zone else moment.replace(tzinfo=None)).isoformat(timespec="milliseconds")

    def _day(self, time: datetime) -> str:
        if self.elapsed:
            return f"day {(time.replace(tzinfo=None) - EPOCH).days + 1}"
        return f"{time.day} {MONTHS[time.month - 1]}"

    def _hour(self, time: datetime) -> str:
        if self.grain == "minute":
            return f"{time:%H:%M}"
        return f"{time:%H:%M:%S}" + (f".{time:%f}".rstrip("0") if time.microsecond else "")


def usual_spacing(numbers: np.ndarray) -> float:
    """The lower median of the gaps between `numbers`, which nights and weekends do not move."""
    spacing = np.sort(np.diff(numbers))
    return float(spacing[(len(spacing) - 1) // 2]) if len(spacing) else 1.0


def _grain(times: list[datetime]) -> Grain:
    if any(time.second or time.microsecond for time in times):
        return "second"
    if any(time.hour or time.minute for time in times):
        return "minute"
    if len(times) == 1 or any(time.day != 1 for time in times):
        return "day"
    return "month" if any(time.month != 1 for time in times) else "year"


def _roundness(value: float, divisors: tuple[int, ...]) -> int:
    return max((rank for rank, divisor in enumerate(divisors, 1) if value % divisor == 0), default=0)
