"""Running each stream when its schedule says so, and again with back-off when it fails."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler

from streams.config import Config
from streams.ingestion import backoff
from streams.ingestion.words import one_line, printable, warnings_of
from streams.service import schedule
from streams.service.workers import RunFailedError, Workers
from streams.settings import Stream
from streams.store import format
from streams.store.inbox import open_inbox
from streams.store.position import Runs
from streams.store.reader import reading
from streams.store.writer import BusyError, writing
from tracker.errors import InputError

log = logging.getLogger("driftgraph")


class Runner(threading.Thread):
    """One stream's runs. A tick only sets `wake`, so one that comes during a run is not lost."""

    def __init__(self, stream: Stream, workers: Workers, stopping: threading.Event) -> None:
        super().__init__(name=f"stream {stream.name}", daemon=True)
        self.stream = stream
        self.trigger = schedule.trigger(stream)
        self.wake = threading.Event()
        self.failures = 0
        self.error: str | None = None  # kept here too, as a store that is full cannot record it
        self._workers = workers
        self._stopping = stopping

    def posted(self) -> None:
        """Rows were posted. They are taken at once, unless the stream has a schedule of its own."""
        if self.stream.schedule is None:
            self.wake.set()

    def run(self) -> None:
        name = self.stream.name
        while not self._stopping.is_set() and self.wake.wait() and not self._stopping.is_set():
            self.wake.clear()
            try:
                outcome = self._workers.run(self.stream)
            except (RunFailedError, OSError) as error:
                if self._stopping.is_set():
                    return
                self.failures += 1
                self.error, *trace = map(printable, str(error).split("\n"))
                delay = backoff(self.failures)
                log.error(
                    "\n".join([f"{name}: failed, and will try again in {delay:.0f} s: {self.error}", *trace])
                )
                self._stopping.wait(delay)
                self.wake.set()
                continue
            if self.failures or outcome.inputs or outcome.steps_added or outcome.steps_closed:
                log.info("%s: %s", name, one_line(outcome))
            for warning in warnings_of(outcome):
                log.warning("%s: %s", name, warning)
            self.failures, self.error = 0, None
            if outcome.stopped:
                self.wake.set()


@contextmanager
def supervising(config: Config) -> Iterator[dict[str, Runner]]:
    """Run the streams in the background. Leaving the block waits for each step in hand."""
    workers, stopping = Workers(config.service.workers), threading.Event()
    runners = {stream.name: Runner(stream, workers, stopping) for stream in config.streams}
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    with ExitStack() as kept_open:
        for runner in runners.values():
            if schedule.is_due(runner.trigger, _prepare(runner.stream, kept_open)):
                runner.wake.set()
            scheduler.add_job(runner.wake.set, runner.trigger, name=runner.stream.name)
            runner.start()
        scheduler.start()
        try:
            yield runners
        finally:
            stopping.set()
            scheduler.shutdown()
            workers.interrupt()
            for runner in runners.values():
                runner.wake.set()
                runner.join()
            workers.close()


def _prepare(stream: Stream, kept_open: ExitStack) -> float | None:
    """Start the stream's store, and return when it last ran to the end, if its last run did.

    A connection stays open, or each reader that came last would stop to fold in SQLite's log.
    """
    with suppress(InputError, OSError):  # the stream's first run meets it again, and reports it
        with suppress(BusyError), writing(stream.store):
            pass
        with format.explained(stream.store):
            db = kept_open.enter_context(closing(format.connect(stream.store / format.RECORD)))
            format.is_laid_out(db, stream.store)
        if stream.kind == "http":
            kept_open.enter_context(open_inbox(stream.store))
        with reading(stream.store) as store:
            runs = Runs.of(store)
        return None if runs.failures else runs.last_success
    return None
