"""Which open windows close, which are published as provisional, and which wait for the clock."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from streams.ingestion.backlog import Backlog
from streams.store.position import MICROSECONDS, Instant, Position
from streams.windows import STRAGGLER_GAP, STRAGGLERS, Windows

# The watermark looks no further back than this many rows.
NEWEST_ROWS = 64
# Local times read as UTC run up to 14 hours ahead. A longer leap into the future is a wrong clock.
LEAP = timedelta(days=1) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Plan:
    closing: list[Instant]
    provisional: list[Instant]
    held: list[Instant]
    newest: Instant | None
    review_at: float | None


def instant(time: datetime | float) -> Instant:
    if isinstance(time, datetime):
        since = time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        return since // timedelta(microseconds=1)
    return time


def plan(backlog: Backlog, windows: Windows, position: Position, now: float, close_all: bool) -> Plan:
    """Sort the open windows by the rows alone, and by the clock where a row is ahead of it."""
    starts = backlog.windows()
    if not starts:
        return Plan([], [], [], position.newest, None)
    present = round(now * MICROSECONDS)
    oldest = starts[0] if position.closed_until is None else position.closed_until
    # A stream that lies wholly in the future is a simulation, and the clock says nothing about it.
    clock = present if position.timing == "dates" and oldest <= present else None
    believed = len(starts)
    if clock is not None and starts[-1] > clock:
        ends = windows.ends(backlog.as_times([oldest, *starts[:-1]])).to_physical()
        leaps = (start > clock and start - end > LEAP for start, end in zip(starts, ends, strict=True))
        believed = next((index for index, leap in enumerate(leaps) if leap), believed)
    starts, held = starts[:believed], starts[believed:]

    stray = windows.every is None and _ends_with_a_stray(backlog, starts, position.closed_until)
    times, ahead = _newest_times(backlog, starts[: len(starts) - stray], clock)
    watermark = windows.watermark(times) if len(times) else None
    closing, moments = len(starts), backlog.as_times(starts)
    while closing and not close_all and not windows.closed(moments[closing - 1], watermark):
        closing -= 1
    return Plan(
        closing=starts[:closing],
        provisional=starts[closing:],
        held=held,
        newest=position.newest if watermark is None else instant(watermark),
        review_at=min(ahead + held) / MICROSECONDS if ahead or held else None,
    )


def _ends_with_a_stray(backlog: Backlog, starts: list[Instant], closed_until: Instant | None) -> bool:
    """With no `every`, only the spacing of the snapshots shows that a few rows lie far ahead of them."""
    recent = [time for time in (closed_until, *starts[-3:]) if time is not None][-3:]
    if len(recent) < 3 or backlog.count(starts[-1]) > STRAGGLERS:
        return False
    return recent[2] - recent[1] > STRAGGLER_GAP * (recent[1] - recent[0])


def _newest_times(
    backlog: Backlog, starts: list[Instant], clock: int | None
) -> tuple[pl.Series, list[Instant]]:
    """The newest times that the clock has reached, and each window's first time that it has not."""
    found: list[pl.Series] = []
    ahead: list[Instant] = []
    for start in reversed(starts):
        rows = backlog.rows(start)
        # An interval has a row in each window that it spans, and counts where it starts.
        times = rows["time"].filter(rows["time"] >= rows["window"])
        if clock is not None and (future := times.to_physical() > clock).any():
            ahead.append(times.to_physical().filter(future).sort()[0])
            times = times.filter(~future)
        found.append(times.top_k(NEWEST_ROWS))
        if sum(map(len, found)) >= NEWEST_ROWS:
            break
    if not found:
        return pl.Series([]), ahead
    newest = pl.concat([times.to_frame() for times in found], how="vertical_relaxed").to_series()
    return newest.top_k(NEWEST_ROWS).sort(), ahead
