"""Runs happen in worker processes. A step then never delays a reply, and a crash ends one run only."""

from __future__ import annotations

import multiprocessing
import os
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import LifoQueue

from streams.ingestion import Outcome, describe, run_stream
from streams.settings import Stream
from streams.stopping import stop_on_signals
from tracker.errors import InputError

# A worker gives way to another writer after this long, so that it is free for other streams.
WAIT_SECONDS = 10.0
# On a busy machine, replies go before steps.
NICENESS = 5


class RunFailedError(Exception):
    """Its message holds no secret."""


def _work(parent: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    # A service manager signals the whole group, and then the parent signals again.
    with stop_on_signals(second_kills=False) as stop, suppress(EOFError, ConnectionError):
        while True:
            stream = parent.recv()
            try:
                reply: Outcome | str = run_stream(stream, wait=WAIT_SECONDS, stop=stop)
            except (InputError, OSError) as error:
                reply = describe(stream, error)
            except Exception as error:
                reply = f"{describe(stream, error)}\n{stream.redact(traceback.format_exc())}"
            parent.send(reply)
            if stop.is_set():
                return


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # polars hangs in a forked child
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(theirs,), name="driftgraph worker")
        self.process.start()
        theirs.close()

    def end(self) -> None:
        self.pipe.close()
        self.process.join()


class Workers:
    """Up to `count` processes, each started when first needed and replaced if it dies."""

    def __init__(self, count: int) -> None:
        self._idle: LifoQueue[_Worker | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)
        self._started: set[_Worker] = set()
        self._changing = threading.Lock()
        self._stopping = False

    def run(self, stream: Stream) -> Outcome:
        worker = self._idle.get()
        try:
            with self._changing:
                if self._stopping:
                    return Outcome(stopped=True)
                if worker is None or not worker.process.is_alive():
                    self._started -= {worker}
                    worker = _Worker()
                    self._started.add(worker)
            try:
                worker.pipe.send(stream)
                reply = worker.pipe.recv()
            except (EOFError, ConnectionError):
                worker.end()
                reply = f"its worker died with exit code {worker.process.exitcode}. Was it out of memory?"
        finally:
            self._idle.put(worker)
        if isinstance(reply, str):
            raise RunFailedError(reply)
        return reply

    def interrupt(self) -> None:
        """Ask each run to commit and end after the step in hand."""
        with self._changing:
            self._stopping = True
            for worker in self._started:
                worker.process.terminate()

    def close(self) -> None:
        for worker in self._started:
            worker.end()
