"""One run of a stream: take what is new, close the windows that are due, and commit."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections.abc import Sequence
from typing import Any

from streams import sources
from streams.ingestion import closing
from streams.ingestion.intake import Intake
from streams.ingestion.outcome import Outcome, Progress
from streams.ingestion.stepper import SettingsError
from streams.settings import Stream
from streams.store.notices import PROBLEMS, Kind
from streams.store.position import Instant, Position, Runs
from streams.store.writer import StepTables, Writer, writing
from tracker.errors import InputError

WAIT_SECONDS = 600.0
RETRIES = 3
LONGEST_BACKOFF = 300.0
# A crash costs at most this much work again. A backlog's steps share a commit and its checkpoint.
COMMIT_SECONDS = 10.0
# Where a checkpoint is large, commits are spaced out to take no more than this share of the time.
COMMIT_SHARE = 0.1
# Results wait in memory for the commit: about 100 bytes for each row of memberships.
COMMIT_ROWS = 5_000_000
# Windows stay open this long for an unfinished file that sorts before others, and then go on without it.
PAUSE_SECONDS = 600.0
# During that pause more open windows than this are not published, as each would be computed twice.
PAUSE_WINDOWS = 48


def run_stream(
    stream: Stream,
    *,
    close: bool = False,
    strict: bool = False,
    wait: float = WAIT_SECONDS,
    stop: threading.Event | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Outcome:
    """Bring a stream's store up to date with its source. It is safe to kill, and to run again.

    `close` closes the open windows too. `strict` takes files as complete, and a bad one as an error.
    `wait` is how many seconds to wait for another writer. Setting `stop` ends the run, with a commit,
    after the step in hand.
    """
    stop = stop or threading.Event()
    with writing(stream.store, wait, stop, lambda: progress("waiting", 0, None)) as store:
        _bind(store, stream)
        try:
            return _Run(Intake(store, stream, strict), stop, progress).finish(close)
        except Exception as error:
            if not strict:
                _record_failure(store, describe(stream, error))
            raise


def backoff(failures: int) -> float:
    """Seconds to wait after this many failures in a row."""
    return min(2.0 ** min(failures - 1, 30), LONGEST_BACKOFF)


def run_with_retries(stream: Stream, retries: int = RETRIES, **options: Any) -> Outcome:
    """As `run_stream`, trying again with back-off while the source is down."""
    stop = options.get("stop") or threading.Event()
    for failures in range(1, retries + 1):
        try:
            return run_stream(stream, **options)
        except sources.SourceDownError:
            if stop.wait(backoff(failures)):
                raise
    return run_stream(stream, **options)


def describe(stream: Stream, error: BaseException) -> str:
    """An error as it may be shown and stored."""
    expected = isinstance(error, InputError | OSError)
    return stream.redact(str(error) if expected else f"{type(error).__name__}: {error}")


def _bind(store: Writer, stream: Stream) -> None:
    """Refuse to mix settings. A store that has counted nothing yet takes any."""
    if store.get("offline"):
        raise InputError(f"{store.folder} holds offline results, which cannot be resumed. Use a new folder.")
    before, now = store.get("settings", {}), stream.binding
    if before == now:
        return
    if Position.of(store).rows_read:
        differences = "; ".join(
            f"{key} is {_shown(before.get(key))} there and {_shown(now.get(key))} here"
            for key in sorted(before.keys() | now.keys())
            if before.get(key) != now.get(key)
        )
        raise InputError(
            f"{store.folder} was made with other settings: {differences}. "
            "Use its settings, choose a new folder, or run `driftgraph rebuild` to keep its community ids."
        )
    store.set("settings", now)
    store.set("last_post", 0)  # what the old settings set aside, these may read
    store.db.execute("DELETE FROM notices WHERE kind = ?", (Kind.SET_ASIDE,))


def _shown(value: Any) -> str:
    return "the default" if value is None else repr(value)


def _record_failure(store: Writer, message: str) -> None:
    with contextlib.suppress(OSError, sqlite3.Error):  # the store itself may be what failed
        store.rollback()
        runs = Runs.of(store)
        Runs(runs.last_success, time.time(), runs.failures + 1, message).save(store)
        store.commit()


class _Run:
    def __init__(self, intake: Intake, stop: threading.Event, progress: Progress) -> None:
        self.intake = intake
        self.position = intake.position
        self.stop = stop
        self.progress = progress
        self.commit_at = time.monotonic() + COMMIT_SECONDS

    def finish(self, close: bool) -> Outcome:
        intake, store, outcome = self.intake, self.intake.store, self.intake.outcome
        steps, closed, began = store.step_count(), store.closed_steps(), time.time()
        provisional = None
        # All that has arrived is read before any window closes, so the order of files makes no row late.
        try:
            self._read()
        except SettingsError as error:
            raise InputError(str(error)) from None
        review_at = self.position.review_at
        if not outcome.stopped and (close or (review_at is not None and review_at <= time.time())):
            provisional = self._track(close)
        if not outcome.stopped:
            Runs(last_success=began, last_failure=Runs.of(store).last_failure).save(store)
        self._commit(provisional)
        outcome.steps = store.step_count()
        outcome.steps_added = max(outcome.steps - steps, 0)
        outcome.steps_closed = store.closed_steps() - closed
        outcome.provisional = outcome.steps - store.closed_steps()
        outcome.held = self.position.rows_held
        outcome.notices = list(intake.notices.new.values())
        outcome.unfinished = intake.notices.totals(Kind.WAITING)[0]
        outcome.problems = sum(intake.notices.totals(kind)[0] for kind in PROBLEMS)
        return outcome

    def _read(self) -> None:
        with contextlib.closing(sources.poll(self.intake)) as inputs:
            for done, _ in enumerate(inputs):
                self.progress("reading", done, self.intake.expected)
                if not self.intake.entangled and not self._go_on():
                    return
        self.intake.finish()

    def _track(self, close: bool) -> list[StepTables] | None:
        """Close what is due, and return the provisional steps, or None if they are not ready."""
        backlog, stepper, position = self.intake.backlog, self.intake.stepper, self.position
        whole = position.dated_by_name and self.intake.windows.every is None
        plan = closing.plan(backlog, self.intake.windows, position, time.time(), close or whole)
        due, still_open = plan.closing, plan.provisional
        if paused := self._paused(close):
            due, still_open = [], due + still_open
            if len(still_open) > PAUSE_WINDOWS:
                return None
        position.review_at = 0.0  # a run that ends early leaves the rest to the next
        total = len(due) + len(still_open)
        for done, window in enumerate(due):
            self.progress("tracking", done, total)
            rows = backlog.rows(window)
            stepper.close(rows, rows["window"][0], backlog.late_rows())
            backlog.close(window)
            if not self._go_on():
                return None
        provisional = self._provisional(still_open, len(due), total)
        if provisional is not None:
            position.review_at = 0.0 if paused else plan.review_at
            position.newest = plan.newest
            position.rows_held = sum(map(backlog.count, plan.held))
            backlog.compact()
            self.progress("tracking", total, total)
        return provisional

    def _provisional(self, windows: list[Instant], done: int, total: int) -> list[StepTables] | None:
        backlog, stepper = self.intake.backlog, self.intake.stepper
        steps: list[StepTables] = []
        scratch = stepper.live.copy() if windows else None
        for index, window in enumerate(windows):
            if self.stop.is_set():
                self.intake.outcome.stopped = True
                return None
            self.progress("tracking", done + index, total)
            rows, late = backlog.rows(window), None if index else backlog.late_rows()
            assert scratch is not None
            steps.append(stepper.step(scratch, stepper.closed_steps + index, rows, rows["window"][0], late))
        return steps

    def _paused(self, close: bool) -> bool:
        if self.intake.expects_older and not close:
            self.position.paused_since = self.position.paused_since or time.time()
            if time.time() - self.position.paused_since < PAUSE_SECONDS:
                return True
        self.position.paused_since = None
        return False

    def _go_on(self) -> bool:
        """Commit if it is time to, and say whether to take another step."""
        if self.stop.is_set():
            self.intake.outcome.stopped = True
            return False
        if time.monotonic() >= self.commit_at or self.intake.stepper.unsaved_rows >= COMMIT_ROWS:
            self._commit()
        return True

    def _commit(self, provisional: Sequence[StepTables] | None = None) -> None:
        began, intake = time.monotonic(), self.intake
        intake.stepper.save(provisional)
        if "backlog" in vars(intake):  # an idle run never loads it
            intake.backlog.save()
        self.position.save(intake.store)
        intake.store.commit()
        ended = time.monotonic()
        self.commit_at = ended + max(COMMIT_SECONDS, (ended - began) / COMMIT_SHARE)
