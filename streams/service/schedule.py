"""When a stream wakes: an interval, or a cron line that means what it means to cron."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim, CronSimError

from streams.settings import Stream, seconds
from tracker.errors import InputError

DEFAULT = "10s"
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
CRON_FIELDS = 5
_FORMS = 'Give an interval such as "5m", or a cron line of five fields such as "*/5 * * * *".'


class CronLine(BaseTrigger):
    """APScheduler's own cron trigger numbers weekdays from Monday, and fires twice as clocks go back."""

    def __init__(self, line: str, zone: str) -> None:
        self.line = NICKNAMES.get(line.lower(), line)
        try:
            self.zone = ZoneInfo(zone)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f'there is no time zone {zone!r}. Give one such as "Europe/Paris".') from error
        try:
            if len(self.line.split()) != CRON_FIELDS:
                raise CronSimError("Wrong number of fields")
            if self.after(datetime.now(UTC)) is None:
                raise CronSimError("No such day")
        except CronSimError as error:
            raise InputError(f"cannot read the schedule {line!r}: {str(error).lower()}. {_FORMS}") from error

    def after(self, moment: datetime) -> datetime | None:
        # Compared in UTC: during a repeated hour, the next time on the wall may already be past.
        times = (time.astimezone(UTC) for time in CronSim(self.line, moment.astimezone(self.zone)))
        return next((time for time in times if time > moment), None)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return self.after(previous_fire_time or now)


def trigger(stream: Stream) -> BaseTrigger:
    schedule, zone = (stream.schedule or DEFAULT).strip(), stream.schedule_timezone or stream.timezone
    if schedule.startswith("@") or "*" in schedule or len(schedule.split()) > 2:
        return CronLine(schedule, zone)
    try:
        interval = seconds(schedule, "schedule")
    except InputError as error:
        raise InputError(f"cannot read the schedule {schedule!r}. {_FORMS}") from error
    if interval <= 0:
        raise InputError(f"the schedule {schedule!r} leaves no time between runs. {_FORMS}")
    return IntervalTrigger(
        seconds=interval, start_date=datetime.now(UTC) + timedelta(seconds=interval), timezone=UTC
    )


def is_due(when: BaseTrigger, last_success: float | None) -> bool:
    """Whether a stream should run at start-up: it waits only for a cron time that it has not missed."""
    if last_success is None or not isinstance(when, CronLine):
        return True
    due = when.after(datetime.fromtimestamp(last_success, UTC))
    return due is not None and due <= datetime.now(UTC)
