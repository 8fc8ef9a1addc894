"""The state of a store at a glance, for the `status` command, the HTTP API and the metrics."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from streams.store.inbox import read_inbox
from streams.store.notices import PROBLEMS, Kind, Notices
from streams.store.position import MICROSECONDS, Position, Runs
from streams.store.reader import reading

# Of each kind of notice, the newest so many are listed. All are counted.
LISTED_NOTICES = 100


class InputNotice(BaseModel):
    input: str
    kind: Kind
    reason: str
    since: datetime


class Status(BaseModel):
    settings: dict = Field(description="The settings that the results depend on, but for defaults.")
    offline: bool = Field(description="Made by `track --offline`, and so cannot be resumed.")
    steps: int
    provisional_steps: int
    time: datetime | int | float | None = Field(description="The newest step's time.")
    nodes: int | None
    communities: int | None
    step_seconds: float | None = Field(description="What the newest step took to compute.")
    lag_seconds: float | None = Field(description="The age of the newest row, for a stream with dates.")
    files: int
    posts_waiting: int
    rows_read: int
    rows_repeated: int = Field(description="Rows whose event id had been counted before.")
    rows_late: int = Field(description="Rows that came after their window had closed.")
    rows_staged: int = Field(description="Rows that are in no closed step yet.")
    rows_held: int = Field(description="Staged rows that are dated in the future, and are in no step.")
    rows_set_aside: dict[str, int] = Field(description="By reason.")
    inputs: dict[Kind, int] = Field(description="How many inputs have a notice of each kind.")
    notices: list[InputNotice]
    last_success: datetime | None
    failures: int = Field(description="Failed runs since the last success.")
    error: str | None

    @property
    def needs_attention(self) -> bool:
        return bool(self.error or any(self.inputs[kind] for kind in PROBLEMS))


def read_status(folder: Path) -> Status:
    with reading(folder) as store:
        position, runs, notices = Position.of(store), Runs.of(store), Notices(store)
        steps = store.step_count()
        newest = store.scan("steps", steps - 1).collect().row(-1, named=True) if steps else {}
        set_aside = dict(position.rows_set_aside)
        if in_bad_inputs := notices.totals(Kind.SET_ASIDE)[1]:
            set_aside["in an input that was set aside"] = in_bad_inputs
        lag = None
        if position.timing == "dates" and position.newest is not None:
            lag = time.time() - position.newest / MICROSECONDS
        return Status(
            settings=store.get("settings", {}),
            offline=store.get("offline", False),
            steps=steps,
            provisional_steps=steps - store.closed_steps(),
            time=newest.get("time"),
            nodes=newest.get("nodes"),
            communities=newest.get("communities"),
            step_seconds=newest.get("seconds"),
            lag_seconds=lag,
            files=store.db.execute("SELECT count(*) FROM files").fetchone()[0],
            posts_waiting=_last_post(store.folder) - store.get("last_post", 0),
            rows_read=position.rows_read,
            rows_repeated=position.rows_repeated,
            rows_late=position.rows_late,
            rows_staged=position.rows_staged,
            rows_held=position.rows_held,
            rows_set_aside=set_aside,
            inputs={kind: notices.totals(kind)[0] for kind in Kind},
            notices=[
                InputNotice(input=notice.input, kind=kind, reason=notice.reason, since=_moment(notice.since))
                for kind in Kind
                for notice in notices.newest(kind, LISTED_NOTICES)
            ],
            last_success=None if runs.last_success is None else _moment(runs.last_success),
            failures=runs.failures,
            error=runs.error,
        )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _last_post(folder: Path) -> int:
    with read_inbox(folder) as inbox:
        return inbox.last() if inbox else 0
