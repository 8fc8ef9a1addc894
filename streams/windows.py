"""Times to windows: the one place that knows where a window starts, ends and closes.

Python compares two datetimes of one zone by their wall clocks, so the two 01:00 windows of a clock
change look equal. Compare and key window starts by `ordinal`.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import polars as pl

from streams.lengths import HOUR, Length
from tracker.errors import InputError

if TYPE_CHECKING:
    from streams.reading.options import ReadOptions

Moment = datetime | int | float

MAX_WINDOWS = 100_000  # eleven years of hours; more is a slip in --every, and would run for hours
MAX_SPANNED_ROWS = 100_000_000  # interval rows times the windows they span; about 5 GB
MANY_STEPS = 1000  # without --every, this many steps ...
NEAR_EMPTY_ROWS = 100  # ... of fewer rows than this are timestamps, not snapshots
READABLE_STEPS = 100  # a suggested --every makes no more steps than a report shows well ...
RICH_ROWS = 2000  # ... unless each step still has this many rows
STRAGGLERS = 5  # up to this many rows ...
STRAGGLER_GAP = 24  # ... this many windows (and the lateness) ahead of all others close nothing
CLOCK_SLACK = timedelta(days=1)  # a sender's clock may be in the wrong zone, but no further ahead
ROUNDING = 1e-9  # 0.3 / 0.1 falls just short of 3

_LADDER = ("1s", "1m", "10m", "1h", "1d", "1w", "1mo", "1y", "10y", "100y")


def ordinal(time: Moment) -> float:
    """A time as a number that orders correctly across a clock change."""
    return time.timestamp() if isinstance(time, datetime) else time


def localize(wall: pl.Series, zone: str) -> pl.Series:
    """Wall-clock times as moments. A repeated time is the first, and a skipped one moves an hour on."""
    moments = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if moments.null_count() == wall.null_count():
        return moments
    later = wall.dt.offset_by("1h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return moments.fill_null(later)


class Windows:
    """The windows of one stream. With no `every`, each distinct time is a window.

    >>> Windows("1d", "Europe/Paris").start(datetime(2024, 3, 31, 12, tzinfo=UTC)).isoformat()
    '2024-03-31T00:00:00+01:00'
    """

    def __init__(self, every: Any = None, timezone: str = "UTC", lateness: Any = None) -> None:
        self.every = None if every is None else Length.parse(every)
        self.timezone = timezone
        self.lateness = None if lateness is None else Length.parse(lateness, "lateness")
        if self.every is not None and not self.every:
            raise InputError("--every must be longer than zero.")
        if self.every and self.lateness and (self.every.number is None) != (self.lateness.number is None):
            raise InputError("every and lateness must both have a unit, or both be bare numbers.")

    @classmethod
    def of(cls, options: ReadOptions, lateness: Any = None) -> Windows:
        return cls(options.every, options.timezone, lateness)

    def starts(self, times: pl.Series) -> pl.Series:
        """The start of each time's window."""
        every = self.every
        if every is None:
            return times
        if times.dtype.is_numeric() != (every.number is not None):
            wanted = "a bare number, such as 1" if times.dtype.is_numeric() else f"a unit, such as {every}d"
            raise InputError(f"--every {every} does not suit this time column. It needs {wanted}.")
        if isinstance(every.number, int):
            return (times // every.number * every.number).cast(pl.Int64)
        if every.number:
            return ((times / every.number + ROUNDING).floor() * every.number).round_sig_figs(15)
        times = times.dt.convert_time_zone(self.timezone)
        if self.timezone == "UTC":
            return times.dt.truncate(str(every))
        wall = times.dt.replace_time_zone(None)
        floor = wall.dt.truncate(str(every))
        if self._divides_hour:
            return times - (wall - floor)  # the hour that clocks repeat makes windows of its own
        starts = localize(floor, self.timezone)
        return starts.zip_with(starts <= times, localize(floor.dt.truncate("1h"), self.timezone))

    @property
    def _divides_hour(self) -> bool:
        return self.every is not None and self.every.microseconds > 0 and HOUR % self.every.microseconds == 0

    def ends(self, starts: pl.Series) -> pl.Series:
        """The end of each window, which is the next one's start."""
        if self.every is None:
            return starts
        if self.every.number is not None:
            return self.starts(starts + self.every.number)
        if self.timezone == "UTC" or self._divides_hour:
            return starts.dt.offset_by(str(self.every))
        floor = starts.dt.replace_time_zone(None).dt.truncate(str(self.every))
        return self.starts(localize(floor.dt.offset_by(str(self.every)), self.timezone))

    def _one(self, time: Moment) -> pl.Series:
        series = pl.Series([time])
        return series.dt.convert_time_zone(self.timezone) if isinstance(time, datetime) else series

    def start(self, time: Moment) -> Moment:
        return self.starts(self._one(time)).item()

    def end(self, start: Moment) -> Moment:
        return self.ends(self._one(start)).item()

    def closing_times(self, starts: pl.Series) -> pl.Series:
        """How far the data must reach for each window to close: by default, a window past its end."""
        ends = self.ends(starts)
        if self.lateness is None:
            return self.ends(ends)
        if not self.lateness:
            return ends
        if ends.dtype.is_numeric() != (self.lateness.number is not None):
            raise InputError("lateness needs a unit for dates, and a bare number for years and steps.")
        if self.lateness.number is not None:
            return ends + self.lateness.number
        if self.lateness.whole_days:
            return localize(ends.dt.replace_time_zone(None).dt.offset_by(str(self.lateness)), self.timezone)
        return ends.dt.offset_by(str(self.lateness))

    def closed(self, start: Moment, watermark: Moment | None) -> bool:
        """Whether a window is final once the data has reached `watermark`."""
        if watermark is None:
            return False
        first, reached = self._one(start), self._one(watermark)
        return bool(((reached > first) & (reached >= self.closing_times(first))).item())

    def count_closed(self, starts: pl.Series, watermark: Moment | None) -> int:
        """How many of these windows, which are in order, are final."""
        return bisect.bisect_left(starts, True, key=lambda start: not self.closed(start, watermark))

    def watermark(self, times: pl.Series, previous: Moment | None = None) -> Moment | None:
        """How far the data has reached: its newest time, but for a few that lie far in the future.

        Only the `STRAGGLERS + 1` newest times matter, so a caller may keep just those.
        """
        newest = sorted(times.drop_nulls().top_k(STRAGGLERS + 1), key=ordinal, reverse=True)
        if previous is not None:
            newest = [time for time in newest if ordinal(time) > ordinal(previous)] + [previous]
        if not newest:
            return None
        horizon = (datetime.now(UTC) + CLOCK_SLACK).timestamp()
        gap = STRAGGLER_GAP * self.every.typical if self.every else math.inf
        gap += self.lateness.typical if self.lateness else 0
        for index in reversed(range(1, min(len(newest), STRAGGLERS + 1))):
            ahead, behind = ordinal(newest[index - 1]), ordinal(newest[index])
            if ahead - behind > gap or (isinstance(newest[0], datetime) and ahead > horizon >= behind):
                return newest[index]
        return newest[0]

    def assign(self, frame: pl.DataFrame, horizon: Moment | None = None) -> pl.DataFrame:
        """Add each row's `window`. An interval is repeated for each window that it spans.

        An interval with no end lasts until `horizon`, by default the frame's last time.
        """
        frame = frame.with_columns(window=self.starts(frame["time"]))
        if "end" not in frame.columns or frame.is_empty():
            return frame
        latest = pl.max_horizontal(pl.col("time").max(), pl.col("end").max())
        end = pl.col("end").fill_null(latest if horizon is None else pl.lit(self._one(horizon)).first())
        last = self.starts(frame.select(pl.max_horizontal("time", end)).to_series())
        grid = self._grid(frame["window"], last)
        first = grid.search_sorted(frame["window"]).cast(pl.Int64)
        stop = grid.search_sorted(last.cast(pl.Float64) if grid.dtype.is_float() else last, "right")
        spanned = int((stop - first).sum())
        if spanned > MAX_SPANNED_ROWS:
            raise InputError(
                f"the intervals would make {spanned:,} rows across their windows, and the limit is "
                f"{MAX_SPANNED_ROWS:,}. Use a longer --every, or narrow the span with --since and --until."
            )
        frame = frame.with_columns(window=pl.int_ranges(first, stop)).explode("window")
        return frame.with_columns(window=grid.gather(frame["window"]))

    def _grid(self, first: pl.Series, last: pl.Series) -> pl.Series:
        """The start of every window that an interval from `first` to `last` could reach."""
        if self.every is None:
            return first.unique().sort()
        spans = pl.DataFrame({"first": first, "last": last}).unique()
        lengths = (spans["last"] - spans["first"]).to_physical().cast(pl.Float64)
        size = self.every.typical * (1 if first.dtype.is_numeric() else 1e6)
        longest = int((lengths / size).ceil().sort()[-1])
        if longest > MAX_WINDOWS:
            raise InputError(
                f"an interval spans {longest:,} windows of {self.every}, and the limit is {MAX_WINDOWS:,}. "
                "Use a longer --every, or cut the intervals short with --until."
            )
        # Overlapping intervals join into stretches. Half-window strides miss no short day or month.
        reach = pl.col("last").cum_max()
        apart = (pl.col("first") > reach.shift()).fill_null(True)
        stretches = spans.sort("first").group_by(apart.cum_sum().alias("stretch"))
        bounds = stretches.agg(pl.col("first").min().to_physical(), pl.col("last").max().to_physical())
        strides = bounds.with_columns(count=((pl.col("last") - pl.col("first")) / size * 2).cast(pl.Int64))
        if strides["count"].sum() > 2 * MAX_WINDOWS:
            raise _too_many(int(strides["count"].sum()) // 2, self.every, None)
        offset = (pl.col("count") * (size / 2)).cast(bounds["first"].dtype)
        strides = strides.with_columns(count=pl.int_ranges("count")).explode("count")
        inside = strides.select(pl.col("first") + offset).to_series().cast(first.dtype)
        return pl.concat([first.unique(), self.starts(inside), last.unique()]).unique().sort()


def count_rows(starts: pl.Series) -> pl.DataFrame:
    """The number of `rows` in each `window`."""
    return starts.alias("window").value_counts(name="rows").cast({"rows": pl.Int64})


def sum_counts(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    joined = pl.concat(counts, how="vertical_relaxed")
    return joined.group_by("window").agg(pl.col("rows").sum()).sort("window")


def suggest_every(counts: pl.DataFrame, timezone: str = "UTC") -> str:
    """The shortest round window that gives a readable number of steps, from `count_rows` of the times."""
    times, rows = counts["window"], counts["rows"].sum()
    ladder: Iterable[str] = _LADDER
    if times.dtype.is_numeric():
        if times.len() > MANY_STEPS and rows / times.len() < NEAR_EMPTY_ROWS:
            times = (times * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us", "UTC"))  # seconds
        else:
            ladder = (str(10**power) for power in range(18))
    elif (times.dt.time().cast(pl.Int64) == 0).all():
        ladder = _LADDER[_LADDER.index("1d") :]
    for every in ladder:
        steps = Windows(every, timezone).starts(times).n_unique()
        if steps <= READABLE_STEPS or (steps <= MANY_STEPS and rows / steps >= RICH_ROWS):
            break
    return every


def check_counts(counts: pl.DataFrame, windows: Windows) -> None:
    """Refuse a cut into too many windows, or one that takes each timestamp for a snapshot."""
    steps = counts.height
    if windows.every is None and steps >= MANY_STEPS and counts["rows"].sum() / steps < NEAR_EMPTY_ROWS:
        numbered = " If the times are step numbers, pass --every 1." * counts["window"].dtype.is_numeric()
        raise InputError(
            f"without --every, each of {steps:,} distinct times would be a near-empty step. "
            f"Cut the rows into windows: try --every {suggest_every(counts, windows.timezone)}.{numbered}"
        )
    if steps > MAX_WINDOWS:
        raise _too_many(steps, windows.every, suggest_every(counts, windows.timezone))


def _too_many(steps: int, every: Length | None, suggestion: str | None) -> InputError:
    cause = f"--every {every} makes" if every else "the distinct times make"
    remedy = f"Try --every {suggestion}" if suggestion else "Use a longer --every"
    return InputError(
        f"{cause} {steps:,} windows or more, and the limit is {MAX_WINDOWS:,}. "
        f"{remedy}, or narrow the span with --since and --until."
    )
