"""Dates and times written as text. polars parses them, always under a stated format."""

from __future__ import annotations

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from streams.reading.options import ReadOptions
from streams.reading.table import LINE, Sieve, Undecided, shown
from streams.windows import localize
from tracker.errors import InputError

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?")
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?<date>.+?)"
    r"(?:(?:T|:|,? |,? at )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r" ?(?<half>[ap]\.?m\b\.?)? ?(?<zone>.*))?$"
)
_REWRITES = {
    r"\s+": " ",
    r"^(\d{4})-?(\d\d)-?(\d\d)[T_ ](\d\d)(\d\d)(\d\d)": "$1-$2-$3 $4:$5:$6",  # ISO's basic form
    r"^(\d{4}-\d\d-\d\d)[T ](\d\d)(Z|[-+][\d:]+)?$": "$1 $2:00$3",
    r"^(\w{3} \w{3} \d\d?) (\d\d:\d\d:\d\d)( \S+)? (\d{4})$": "$1 $4 $2$3",  # date(1), and Twitter
    r"(\d)(st|nd|rd|th)\b": "$1",
}
# polars would read "24" as the year 24, so each format is tried only on text of its shape.
_FORMATS = {
    r"\d{4} \d\d? \d\d?": "%Y %m %d",
    r"\d{8}": "%Y%m%d",
    r"\d\d? [a-z]+ \d{4}": "%d %B %Y",
    r"\d\d? [a-z]+ \d\d": "%d %B %y",
    r"[a-z]+ \d\d? \d{4}": "%B %d %Y",
    r"\d{4} [a-z]+ \d\d?": "%Y %B %d",
    r"\d{4} w\d\d \d": "%G w%V %u",
}
_FIRST_DAYS = {r"^(\d{4}) (\d\d)$": "$1 $2 1", r"^([a-z]{3,} \d{4})$": "1 $1", r"^(\d{4} w\d\d)$": "$1 1"}
_OFFSET = re.compile(
    r"(?:UTC|GMT|Z)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: ?[\[(].*[\])]| [A-Z]{3,5})?", re.IGNORECASE
)
_HAS_CLOCK = r"\d:\d\d|\d[T_]\d\d|^\d{8} \d{6}|^\d{4}-\d\d-\d\d \d\d"


def parse_dates(sieve: Sieve, text: pl.Series, options: ReadOptions) -> pl.Series:
    """Text as moments in the stream's zone, and null where a cell is no date."""
    first = text.drop_nulls().head(1).to_list()
    pattern = options.time_format
    if pattern is None and first and (iso := _ISO.fullmatch(first[0])):
        pattern = "%Y-%m-%d" + (f"{iso[1]}%H:%M:%S%.f" if iso[1] else "") + ("%#z" if iso[3] else "")
    if pattern:
        try:
            times = in_zone(text.str.to_datetime(pattern, time_unit="us", strict=False), options.timezone)
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"--time-format {pattern!r} cannot be used ({cause}). Write it as for strptime."
            ) from None
        whole_years = not text.str.slice(4, 1).ne("-").any()
        if options.time_format or (times.null_count() == text.null_count() and whole_years):
            return times
    return _by_parts(sieve, text, options)


def is_bare_date(text: pl.Series) -> pl.Series:
    return ~text.str.contains(_HAS_CLOCK)


def in_zone(times: pl.Series, zone: str) -> pl.Series:
    """Dates or datetimes as moments. Those without a zone of their own are wall times in `zone`."""
    if times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us"))
    times = times.dt.cast_time_unit("us")
    return (
        times.dt.convert_time_zone(zone) if getattr(times.dtype, "time_zone", None) else localize(times, zone)
    )


def _by_parts(sieve: Sieve, text: pl.Series, options: ReadOptions) -> pl.Series:
    """Each cell is a date, a clock and a zone. Cells may differ in the form of each."""
    cells = text.unique()
    tidy = cells.str.normalize("NFKC").str.strip_chars()
    for pattern, replacement in _REWRITES.items():
        tidy = tidy.str.replace_all(pattern, re.sub(r"\$(\d)", r"${\1}", replacement))
    parts = tidy.str.extract_groups(_PARTS).struct.unnest()
    parts = parts.with_columns(cell=cells, zone=pl.col("zone").fill_null(""))
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase().str.head(1)
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    seconds = (hour * 60 + minute) * 60 + second
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    valid = (minute < 60) & (second <= 60) & (seconds <= 24 * 3600)
    clock = pl.when(valid).then(pl.duration(seconds=seconds, microseconds=fraction))
    days = _days(sieve, parts, text, options.day_first)
    parts = parts.with_columns(wall=pl.lit(days).cast(pl.Datetime("us")) + clock)
    moments = pl.concat(
        rows.select("cell", time=_in_written_zone(rows["wall"], str(zone), options.timezone))
        for (zone,), rows in (parts.partition_by("zone", as_dict=True) or {("",): parts}).items()
    )
    return text.to_frame("cell").join(moments, "cell", "left", maintain_order="left")["time"]


def _days(sieve: Sieve, parts: pl.DataFrame, text: pl.Series, day_first: bool | None) -> pl.Series:
    written = parts["date"].unique()
    dates = written.str.to_lowercase().str.replace_all(r"[-/.,年月日 ]+", " ").str.strip_chars()
    dates = dates.str.replace(r"\bsept\b", "sep")
    for pattern, replacement in _FIRST_DAYS.items():
        dates = dates.str.replace(pattern, re.sub(r"\$(\d)", r"${\1}", replacement))
    days = _parse(dates, _FORMATS)
    by_day, by_month = (
        _parse(dates, {r"\d\d? \d\d? \d{4}": f"{order} %Y", r"\d\d? \d\d? \d\d": f"{order} %y"})
        for order in ("%d %m", "%m %d")
    )
    if day_first is None and (by_day.count() or by_month.count()):
        day_only = (by_day.is_not_null() & by_month.is_null()).sum()
        month_only = (by_month.is_not_null() & by_day.is_null()).sum()
        if day_only or month_only:  # the minority, if any, is then reported as unreadable
            sieve.known.setdefault("day_first", day_only >= month_only)
        day_first = sieve.known.get("day_first")
        unclear = parts.filter(pl.col("date").is_in(written.filter(by_day != by_month).implode()))["cell"]
        if day_first is None and unclear.len():
            at = text.is_in(unclear.implode()).arg_true()[0]
            where = sieve.table.where(sieve.frame[LINE][at]) if text.name else sieve.table.name
            raise Undecided(
                f"{where}: the date {shown(text[at])} is ambiguous, and no other shows whether the day or "
                "the month comes first. Pass --day-first or --month-first.",
                "day_first",
            )
    if day_first is not None and (by_day.count() or by_month.count()):
        sieve.notes.append(f"Dates are read with the {'day' if day_first else 'month'} first.")
    days = days.fill_null(by_day if day_first else by_month)
    return parts["date"].replace_strict(written, days, return_dtype=pl.Date)


def _parse(dates: pl.Series, formats: dict[str, str]) -> pl.Series:
    cell = pl.first()
    tries = (
        pl.when(cell.str.contains(f"^{shape}$")).then(cell).str.to_date(pattern, strict=False)
        for shape, pattern in formats.items()
    )
    return dates.to_frame().select(pl.coalesce(tries)).to_series()


def _in_written_zone(wall: pl.Series, written: str, zone: str) -> pl.Series:
    if not written:
        return localize(wall, zone)
    name, minutes = written.strip("[]() "), None
    if (offset := _OFFSET.fullmatch(written)) and not written.startswith(("[", "(")):
        minutes = int(f"{offset[1] or '+'}1") * (int(offset[2] or 0) * 60 + int(offset[3] or 0))
    elif "/" in name:
        try:
            return localize(wall, ZoneInfo(name).key).dt.convert_time_zone(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError, pl.exceptions.PolarsError):
            pass
    else:  # CST and IST each name several zones, so only the stream's own abbreviations are known
        years = wall.dt.year().drop_nulls().unique()
        seasons = [
            datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for year in years if year > 0 for month in (1, 7)
        ]
        offsets = {time.tzname(): time.utcoffset() for time in seasons}
        if (known := offsets.get(name.upper())) is not None:
            minutes = round(known.total_seconds() / 60)
    if minutes is None or abs(minutes) > 24 * 60:
        return pl.repeat(None, wall.len(), dtype=pl.Datetime("us", zone), eager=True)
    return wall.dt.offset_by(f"{-minutes}m").dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
