"""Times written as numbers: Unix time in any unit, years, packed dates and step numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass

import polars as pl

from streams.reading.dates import in_zone
from streams.reading.options import ReadOptions
from streams.reading.roles import squash

MICROSECONDS = {
    "ns": 0.001,
    "us": 1,
    "ms": 1000,
    "s": 10**6,
    "min": 6 * 10**7,
    "h": 36 * 10**8,
    "d": 864 * 10**8,
}
UNIX_UNITS = ("s", "ms", "us", "ns")
FIRST_DATE = 10**8  # Unix seconds in 1973; smaller numbers count from the start of a recording
RECENT = (6.3e8, 4.1e9)  # Unix seconds of 1990 and 2100
CALENDAR = (-59_011_459_200, 253_402_300_800)  # the years 100 to 9999; 0001-01-01 stands for no date
MAX_STEP = 4 * 10**18  # the difference of two still fits an integer
YEARS = (1000, 2200)
SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050
SPREADSHEET_EPOCH = 25_569  # 1970-01-01
_PACKED = {
    "yyyymm": "%Y%m",
    "yyyymmdd": "%Y%m%d",
    "yyyymmddhhmm": "%Y%m%d%H%M",
    "yyyymmddhhmmss": "%Y%m%d%H%M%S",
}
_WORDS = {
    "ns": "nanoseconds",
    "us": "microseconds",
    "ms": "milliseconds",
    "s": "seconds",
    "min": "minutes",
    "h": "hours",
    "d": "days",
    "year": "years",
    "step": "plain numbers (years, steps)",
    "excel": "spreadsheet dates",
}
_NAMED_UNITS = {"ms": "ms|millis|milliseconds", "us": "us", "ns": "ns"}


@dataclass(frozen=True)
class Scale:
    """What the numbers of a time column count."""

    unit: str
    guessed: bool = False

    @property
    def note(self) -> str:
        words = _WORDS.get(self.unit, f"dates written {self.unit}")
        return f"Times are read as {words}" + ("; --time-unit overrides that." if self.guessed else ".")

    @property
    def period(self) -> str | None:
        """The stretch that one value names, if it is no instant."""
        return {"year": "1y", "yyyymm": "1mo", "yyyymmdd": "1d", "d": "1d"}.get(self.unit)


def unix_unit(size: float) -> str:
    """The unit in which a number is a date between 1973 and 5138."""
    return next(
        (unit for at, unit in enumerate(UNIX_UNITS) if abs(size) < FIRST_DATE * 1000 ** (at + 1)), "ns"
    )


def find_scale(numbers: pl.Series, label: str, options: ReadOptions, elapsed: bool = False) -> Scale:
    """The scale that the user gave or the values show. `excel`, when guessed, needs the user's word.

    `elapsed` says that the stream's earlier rows counted seconds from the start of a recording.
    """
    if options.time_unit:
        return Scale(options.time_unit)
    every, name = options.length, squash(label)
    values = numbers.filter(numbers.is_finite()) if numbers.dtype.is_float() else numbers.drop_nulls()
    low, high = _range(values)
    whole = values.dtype.is_integer() or bool((values == values.floor()).all())
    if every is not None and every.number is not None:
        return Scale("step")
    for unit, words in _NAMED_UNITS.items():
        if re.fullmatch(f".*(time|timestamp|ts|date|start)({words})", name):
            return Scale(unit, True)
    if elapsed and high < FIRST_DATE:
        return Scale("s", True)
    if (
        whole
        and every is not None
        and (every.months or "year" in name)
        and YEARS[0] <= low <= high <= YEARS[1]
    ):
        return Scale("year", True)
    for unit in _PACKED:
        size = 10 ** (len(unit) - 4)
        fits = (
            whole
            and 1900 * size <= low <= high < 2100 * size
            and (unit != "yyyymm" or (every and every.months))
        )
        if fits and _unpack(values.unique(), unit).count() >= 0.9 * values.n_unique():
            return Scale(unit, True)
    if SPREADSHEET_DAYS[0] <= low <= high <= SPREADSHEET_DAYS[1]:
        long_windows = every is not None and every.whole_days
        if "date" in name or (not whole and (long_windows or high - low < 3600)):
            return Scale("excel", True)
    typical = low if low >= FIRST_DATE and unix_unit(low) == unix_unit(high) else _median(values)
    if every is None and abs(typical) < FIRST_DATE:
        return Scale("step", True)
    return Scale(unix_unit(typical), True)


def _median(values: pl.Series) -> float:
    return float(values.quantile(0.5, "lower") or 0)  # type: ignore[arg-type]


def _unpack(numbers: pl.Series, unit: str) -> pl.Series:
    text = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    return text.str.to_datetime(_PACKED[unit], time_unit="us", strict=False)


def to_times(numbers: pl.Series, scale: Scale, zone: str) -> pl.Series:
    """Numbers as moments, or as they are for steps. Null where one is outside the calendar."""
    if numbers.dtype.is_float():
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
        if (numbers == numbers.floor()).all() and not (numbers.abs() > MAX_STEP).any():
            numbers = numbers.cast(pl.Int64)
    if scale.unit == "step":
        return numbers
    if scale.unit in _PACKED:
        return in_zone(_unpack(numbers, scale.unit), zone)
    if scale.unit == "year":
        years = numbers.set(~numbers.is_between(2, 9998).fill_null(True), None).cast(pl.Int32)
        return in_zone(pl.select(pl.date(pl.lit(years), 1, 1)).to_series(), zone)
    if scale.unit == "excel":
        seconds = ((numbers - SPREADSHEET_EPOCH) * 86_400.0).round()
        return in_zone(_microseconds(seconds, "s").cast(pl.Datetime("us")), zone)
    if scale.unit == "d":
        return in_zone(_microseconds(numbers, "d").cast(pl.Datetime("us")), zone)
    ticks = _microseconds(numbers, scale.unit)
    if scale.guessed and _changes_unit(numbers):
        for at, unit in enumerate(UNIX_UNITS):
            recent = numbers.is_between(RECENT[0] * 1000**at, RECENT[1] * 1000**at).fill_null(False)
            ticks = _microseconds(numbers, unit).zip_with(recent, ticks)
    return ticks.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def within_range(times: pl.Series) -> pl.Series:
    """Null for the times that no window could hold."""
    low: float = -MAX_STEP
    high: float = MAX_STEP
    if isinstance(times.dtype, pl.Datetime):
        low, high = (bound * MICROSECONDS["s"] - 1 for bound in CALENDAR)
        high -= MICROSECONDS["d"] * (times.dtype.time_zone != "UTC")
    inside = times.to_physical().is_between(int(low), int(high))
    return times if inside.all() else times.zip_with(inside.fill_null(False), times.clear(times.len()))


def _changes_unit(numbers: pl.Series) -> bool:
    """Whether Unix times come in several units, as in a log whose writer was upgraded."""
    low, high = _range(numbers)
    return unix_unit(low) != unix_unit(high) and _median(numbers) >= FIRST_DATE


def _range(numbers: pl.Series) -> tuple[float, float]:
    return float(numbers.min() or 0), float(numbers.max() or 0)  # type: ignore[arg-type]


def _microseconds(numbers: pl.Series, unit: str) -> pl.Series:
    size = MICROSECONDS[unit]
    low, high = (int(max(-(2**63), min(2**63 - 1, bound * 10**6 / size))) for bound in CALENDAR)
    inside = numbers.is_between(low, high)
    if not inside.all():
        numbers = numbers.set(~inside.fill_null(True), None)
    if numbers.dtype.is_float():
        return (numbers * size).round().cast(pl.Int64)
    return numbers // 1000 if unit == "ns" else numbers * int(size)
