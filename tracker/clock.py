"""The times of recent steps, and how far each has faded. Only the data says what time it is."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tracker.errors import InputError
from tracker.graph.memory import FORGOTTEN
from tracker.settings import Settings
from tracker.window import Time

# Empty and thin steps hardly fade, so their number needs a limit of its own.
MAX_RECENT = 1000


def checked_time(time: Any, zone: str = "") -> Time:
    if isinstance(time, np.datetime64):
        time = time.astype("datetime64[us]").item() or math.nan
    if time is None:
        return None
    if isinstance(time, datetime) and time == time:  # pandas' NaT is unequal to itself
        # A table's column has one zone: the first step's, if that has a name.
        return (
            time.astimezone(ZoneInfo(zone or getattr(time.tzinfo, "key", None) or "UTC"))
            if time.tzinfo
            else time
        )
    if isinstance(time, date) and not isinstance(time, datetime):
        return datetime(time.year, time.month, time.day)
    if isinstance(time, Integral):
        return int(time)
    if isinstance(time, Real) and math.isfinite(time):
        return float(time)
    raise InputError(f"time must be a datetime, a date, a number or None, not {time!r}.")


def _reading(time: Time) -> tuple[str, float]:
    """A time's kind and its place on a line. Times with no zone are read as UTC."""
    if isinstance(time, datetime):
        kind = "a datetime with a zone" if time.tzinfo else "a datetime"
        return kind, (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return ("no time", math.nan) if time is None else ("a number", float(time))


@dataclass(frozen=True)
class Clock:
    kind: str = ""
    zone: str = ""
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    fading: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def gap(self, time: Time) -> float:
        """The time since the last step, in seconds or the data's units; 1 where there is none."""
        kind, now = _reading(time)
        if self.kind and kind != self.kind:
            raise InputError(
                f"This snapshot has {kind}, and the earlier ones had {self.kind}. Keep to one kind."
            )
        if time is None or not len(self.times):
            return 1.0
        if now <= self.times[-1]:
            raise InputError(
                f"The time {time} is not after the last snapshot's. Pass snapshots in time order."
            )
        return now - float(self.times[-1])

    def seconds_to(self, time: Time) -> float:
        """Zero in a stream without dates."""
        return self.gap(time) if isinstance(time, datetime) else 0.0

    def fixed_decay(self, time: Time, settings: Settings) -> float | None:
        """The decay over this step that a given half-life means."""
        gap, dated = self.gap(time), isinstance(time, datetime)
        if settings.half_life is None:
            return None
        if settings.half_life_in_seconds and not dated:
            raise InputError("half_life is a duration, but the snapshot has no date. Give it as a number.")
        steps = dated and not settings.half_life_in_seconds
        return 0.5 ** ((1 if steps else gap) / settings.half_life)

    def ticked(self, time: Time, decay: float) -> Clock:
        kind, now = _reading(time)
        fading = np.append(self.fading * decay, 1)[-MAX_RECENT:]
        kept = np.count_nonzero(fading >= FORGOTTEN)
        zone = str(getattr(time, "tzinfo", None) or "")
        return Clock(kind, zone, np.append(self.times, now)[-kept:], fading[-kept:])

    def faded(self, times: pl.Series) -> np.ndarray:
        """The weight that rows of these times would have by now: their step's, or 0 if it is forgotten."""
        if not (times.dtype.is_temporal() or times.dtype.is_numeric()):
            raise InputError(f"The times of late rows have type {times.dtype}. Pass datetimes or numbers.")
        places = times.dt.epoch("us").to_numpy() / 1e6 if times.dtype.is_temporal() else times.to_numpy()
        return np.append(0, self.fading)[np.searchsorted(self.times, places, side="right")]
