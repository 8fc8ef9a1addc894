"""Lengths of time as users write them: 15m, 1d, 1mo, or a bare number."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tracker.errors import InputError

HOUR, DAY, WEEK = 3_600_000_000, 86_400_000_000, 604_800_000_000
_MICROSECONDS = {
    "us|microseconds?": 1,
    "ms|milliseconds?": 1000,
    "s|secs?|seconds?": 1_000_000,
    "m|mins?|minutes?": 60_000_000,
    "h|hrs?|hours?|hourly": HOUR,
    "d|days?|daily": DAY,
    "w|wks?|weeks?|weekly": WEEK,
}
_MONTHS = {"mos?|months?|monthly": 1, "q|quarters?|quarterly": 3, "y|yrs?|years?|yearly": 12}
_LONGEST_YEARS = 1000  # keeps every window's end inside the calendar
_PART = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*([A-Za-z]+)\s*")


@dataclass(frozen=True)
class Length:
    """Calendar months, a clock duration, or a bare number in the time column's own units."""

    months: int = 0
    microseconds: int = 0
    number: int | float | None = None

    @classmethod
    def parse(cls, value: Any, flag: str = "--every") -> Length:
        if isinstance(value, timedelta):
            value = f"{value // timedelta(microseconds=1)}us"
        text = str(value).strip()
        refusal = InputError(
            f"{flag} {text!r} is no length. Write one such as 30s, 15m, 1h, 1d, 1w, 1mo or 1y, "
            "or a bare number for years and step numbers."
        )
        if re.fullmatch(r"(\d{1,18}\.?\d*|\.\d+)([eE]-\d+)?", text):
            return cls(number=int(float(text)) if float(text).is_integer() else float(text))
        if not text or _PART.sub("", text):
            raise refusal
        months = microseconds = 0.0
        for count, unit in _PART.findall(text):
            if unit == "M":
                raise InputError(f"{flag} {text!r} could mean minutes or months. Write 'min' or 'mo'.")
            in_months, in_microseconds = _size(unit, _MONTHS), _size(unit, _MICROSECONDS)
            if not in_months and not in_microseconds:
                raise refusal
            months += float(count or 1) * in_months
            microseconds += float(count or 1) * in_microseconds
        too_long = months / 12 + microseconds / DAY / 365 > _LONGEST_YEARS
        if too_long or (months and microseconds) or not months.is_integer():
            raise refusal
        return cls(int(months), round(microseconds))

    def __bool__(self) -> bool:
        return bool(self.months or self.microseconds or self.number)

    def __str__(self) -> str:
        """One spelling for each length, which polars reads too. 24h is 1d, and 7d is 1w."""
        if self.number is not None:
            return str(self.number)
        if self.months:
            return f"{self.months}mo" if self.months % 12 else f"{self.months // 12}y"
        units = reversed(_MICROSECONDS.items())
        names, size = next(unit for unit in units if self.microseconds % unit[1] == 0)
        return f"{self.microseconds // size}{names.split('|')[0]}"

    @property
    def whole_days(self) -> bool:
        return self.months > 0 or (self.microseconds > 0 and self.microseconds % DAY == 0)

    @property
    def typical(self) -> float:
        """The length in seconds, or the bare number."""
        return self.number or (self.microseconds + self.months * 30.44 * DAY) / 1e6


def _size(unit: str, sizes: dict[str, int]) -> int:
    return next((size for names, size in sizes.items() if re.fullmatch(names, unit.lower())), 0)
