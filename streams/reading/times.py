"""A row's time and end, from whatever the source holds, and the span that the user asked for."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import polars as pl

from streams.reading import clock
from streams.reading.clock import Scale
from streams.reading.dates import in_zone, is_bare_date, parse_dates
from streams.reading.numbers import as_numbers
from streams.reading.options import ReadOptions
from streams.reading.table import LINE, Sieve, shown
from streams.windows import localize
from tracker.errors import InputError

_NUMBER = r"^\s*[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s*$"
_OPEN = r"(?i)^(\+?inf(inity)?|nan|nat|n/?a|null|none|9999-12-31.*)$"
SAMPLE_CELLS = 100
_TICK = pl.duration(microseconds=1)


def read_times(sieve: Sieve, label: str, options: ReadOptions) -> None:
    """Set `time`, and `end` for intervals, and set aside the rows outside `since` and `until`."""
    written = sieve.frame["time"]
    times, scale = _parse(sieve, written.alias("time" if label else ""), label, options)
    if scale and times.count():
        sieve.notes.append(scale.note)
        if scale == Scale("s", guessed=True) and _is_elapsed(pl.Series([times.max()]), scale):
            sieve.known["time_unit"] = "s"  # a later stretch of the recording may look like years
    if options.length and options.length.number is not None and times.dtype.is_temporal() and times.count():
        raise InputError(
            f"{sieve.table.name}: the times are dates, so --every {options.every} needs a unit, "
            f"such as --every {options.every}d."
        )
    sieve.frame = sieve.frame.with_columns(time=times, written=written)
    sieve.reject(times.is_null(), "unreadable time", lambda row: _unreadable(row["written"], "time", sieve))
    if "end" in sieve.frame.columns:
        _read_ends(sieve, scale, options)
    if sieve.frame.height:
        _keep_span(sieve, scale, options)


def _parse(
    sieve: Sieve, column: pl.Series, label: str, options: ReadOptions, scale: Scale | None = None
) -> tuple[pl.Series, Scale | None]:
    """A column's times, null where unreadable, and its scale if it holds numbers."""
    times, scale = _by_type(sieve, column, label, options, scale)
    return clock.within_range(times), scale


def _by_type(
    sieve: Sieve, column: pl.Series, label: str, options: ReadOptions, scale: Scale | None
) -> tuple[pl.Series, Scale | None]:
    if column.dtype in (pl.Date, pl.Datetime):
        return in_zone(column, options.timezone), None
    if column.dtype == pl.Duration:
        return clock.to_times(column.dt.total_microseconds(), Scale("us"), options.timezone), None
    if options.time_format:
        return parse_dates(sieve, column.cast(pl.String), options), None
    if column.dtype.is_numeric():
        return _from_numbers(sieve, column, label, options, scale)
    # Most cells decide whether the column holds numbers or dates. Exports joined together hold both.
    text = column.cast(pl.String)
    sample = text.drop_nulls().gather_every(max(1, text.len() // SAMPLE_CELLS))
    if 2 * sample.str.contains(_NUMBER).sum() > sample.len() or sample.is_empty():
        times, scale = _from_numbers(sieve, text, label, options, scale)
        unread = times.dtype.is_temporal() and 0 < times.count() < text.count()
        if unread and not _is_elapsed(times.drop_nulls(), scale):
            others = text.set(text.str.contains(_NUMBER).fill_null(True), None)
            times = times.fill_null(parse_dates(sieve, others, options))
        return times, scale
    times = parse_dates(sieve, text, options)
    if times.null_count() > text.null_count() and times.count():
        numbers = text.cast(pl.Float64, strict=False)
        unix = numbers.set((numbers < clock.RECENT[0]).fill_null(True), None)
        times = times.fill_null(
            clock.to_times(unix, clock.find_scale(unix, "", ReadOptions(every="1d")), options.timezone)
        )
    return times, None


def _is_elapsed(times: pl.Series, scale: Scale | None) -> bool:
    """Whether moments count from the start of a recording, which is put at the start of 1970."""
    counted = scale is not None and scale.unit in clock.MICROSECONDS
    return counted and abs(times.head(1).dt.epoch("s").item()) < clock.FIRST_DATE


def _from_numbers(
    sieve: Sieve, column: pl.Series, label: str, options: ReadOptions, scale: Scale | None
) -> tuple[pl.Series, Scale]:
    numbers = as_numbers(sieve, column, options.decimal_comma)
    scale = scale or clock.find_scale(numbers, label, options, sieve.known.get("time_unit") == "s")
    if scale == Scale("excel", guessed=True):
        raise InputError(
            f"{sieve.table.where(sieve.frame[LINE][0])}: the time {shown(column[0])} is ambiguous: it "
            "could be a spreadsheet's day number. Pass --time-unit excel if it is, "
            "or --time-unit s for seconds."
        )
    if _bare(options):
        return clock.to_times(numbers, Scale("step"), options.timezone), scale
    if scale.unit == "step" and options.every:
        raise InputError(
            f"--every {options.every} has a unit, but steps have none. Pass a bare number, such as 1."
        )
    return clock.to_times(numbers, scale, options.timezone), scale


def _bare(options: ReadOptions) -> bool:
    return options.length is not None and options.length.number is not None


def _unreadable(value: Any, role: str, sieve: Sieve) -> str:
    if value is None:
        return f"the {role} is empty. Fill it in."
    remedy = "Write it like 2024-01-31 09:30:00, describe it with --time-format, or check --columns."
    if re.search(r":\d\d ?[A-Z]{3,5}\b", str(value)):
        remedy = "Name the zone that its abbreviation belongs to, such as --timezone America/New_York."
    elif re.match(r"\d\d?[-/.]\d\d?[-/.]\d", str(value)) and "day_first" in sieve.known:
        first = "day" if sieve.known["day_first"] else "month"
        remedy = f"Other dates have the {first} first; write all alike, or pass --day-first or --month-first."
    elif re.match(_NUMBER, str(value)):
        remedy = "Write all times alike, or check --time-unit and --columns."
    return f"the {role} {shown(value)} cannot be read. {remedy}"


def _last_instants(written: pl.Series, times: pl.Series, scale: Scale | None, zone: str) -> pl.Series:
    """Where a stretch ends. It stops short of a clock time, and includes a day, a year or a step."""
    if times.dtype.is_numeric():
        unix = (times.abs() >= clock.FIRST_DATE).cast(pl.Int64)
        return times - unix * (1 if times.dtype.is_integer() else 1e-6)
    period, whole = "1d", pl.repeat(written.dtype == pl.Date, written.len(), eager=True)
    if scale is not None:
        period, whole = scale.period or period, whole | (scale.period is not None)
    elif written.dtype == pl.String:
        whole = is_bare_date(written) & ~written.str.contains(r"^\d{9}")
    following = localize(times.dt.replace_time_zone(None).dt.offset_by(period), zone)
    return pl.select(pl.when(whole).then(following).otherwise(times) - _TICK).to_series()


def _read_ends(sieve: Sieve, scale: Scale | None, options: ReadOptions) -> None:
    written = sieve.frame["end"]
    if written.dtype == pl.String:
        written = written.set(written.str.contains(_OPEN).fill_null(False), None)
    elif written.dtype.is_float():
        written = written.set(~written.is_finite().fill_null(True), None)
    ends = _parse(sieve, written, "end", options, scale)[0] if written.count() else written
    starts = sieve.frame["time"]
    if not ends.count() or ends.dtype.is_numeric() != starts.dtype.is_numeric():
        ends = starts.clear(starts.len())
    last = _last_instants(written, ends, scale, options.timezone)
    sieve.frame = sieve.frame.with_columns(written=written, end=ends, last=last)
    given, end = pl.col("written").is_not_null(), pl.col("end")
    sieve.reject(
        given & end.is_null(), "unreadable time", lambda row: _unreadable(row["written"], "end", sieve)
    )
    backwards = (end < pl.col("time")) & (pl.col("last") < pl.col("time"))
    sieve.reject(
        backwards,
        "end before start",
        lambda row: f"the end {shown(row['written'])} is before the start. Swap them.",
    )
    if options.open_ends == "refuse" and (row := sieve.first(~given)):
        raise InputError(
            f"{sieve.table.where(row[LINE])}: the end is empty. Pass --open-ends ongoing if such an edge "
            "still lasts, or --open-ends instant if it counts only at its start."
        )
    closed = given | (options.open_ends == "instant")
    sieve.frame = sieve.frame.with_columns(end=pl.when(closed).then(pl.max_horizontal("time", "last")))
    if sieve.frame["end"].dtype != sieve.frame["time"].dtype:
        sieve.frame = sieve.frame.cast({"time": pl.Float64, "end": pl.Float64})


def _keep_span(sieve: Sieve, scale: Scale | None, options: ReadOptions) -> None:
    intervals = "end" in sieve.frame.columns
    since, until = (_bound(sieve, flag, scale, options) for flag in ("since", "until"))
    if since is not None and until is not None and (since > until).item():
        raise InputError(f"--since {options.since} is not before --until {options.until}. Swap them.")
    if since is not None:
        sieve.drop(pl.col("end" if intervals else "time") < pl.lit(since).first(), "before --since")
        if intervals:
            sieve.frame = sieve.frame.with_columns(pl.max_horizontal("time", pl.lit(since).first()))
    if until is not None:
        sieve.drop(pl.col("time") > pl.lit(until).first(), "after --until")
        if intervals:
            sieve.frame = sieve.frame.with_columns(pl.min_horizontal("end", pl.lit(until).first()))


def _bound(sieve: Sieve, flag: str, scale: Scale | None, options: ReadOptions) -> pl.Series | None:
    """The first instant of `since`, or the last of `until`, in the type of the `time` column."""
    if (text := getattr(options, flag)) is None:
        return None
    times, written, zone = sieve.frame["time"], pl.Series("", [text.strip()]), options.timezone
    own: Scale | None = None
    if re.match(_NUMBER, text):
        number = as_numbers(sieve, written, False)
        if times.dtype.is_numeric():
            own = Scale("step")
        elif scale and (options.time_unit or _is_elapsed(times, scale)):
            own = scale
        else:
            own = clock.find_scale(number, "", options.model_copy(update={"every": "1y"}))
        bound = clock.to_times(number, own, zone)
    else:
        about = replace(
            sieve, table=replace(sieve.table, name=f"--{flag}"), notes=[], known=dict(sieve.known)
        )
        bound = parse_dates(about, written, options.model_copy(update={"time_format": None}))
    if clock.within_range(bound).has_nulls():
        raise InputError(
            f"--{flag} {shown(text)} cannot be read. Write it like 2024-01-31 or 2024-01-31T09:30."
        )
    if flag == "until":
        month = re.fullmatch(r"\d{4}-\d\d", text) is not None
        bound = _last_instants(written, bound, Scale("yyyymm") if month else own, zone)
    if times.dtype.is_numeric() and bound.dtype.is_temporal():
        if abs(times[0]) < clock.FIRST_DATE:
            raise InputError(
                f"--{flag} {shown(text)} is a date, but the times are plain numbers. Give a number."
            )
        return bound.dt.epoch("us") // clock.MICROSECONDS[options.time_unit or clock.unix_unit(times[0])]
    return bound
