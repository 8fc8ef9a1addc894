"""A process that forks runs of a stream, and has each die at a chosen point.

Forking spares each run the seconds that imports take. This process never uses polars itself, so its
children may. It reads one pickled (stream, point) from standard input for each run, and answers with
the exit status and the points that the run passed.
"""

import gc
import os
import pickle
import resource
import signal
import sqlite3
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import streams.sources.files  # noqa: F401
import tracker.tracking  # noqa: F401
from streams.ingestion import run
from streams.store import writer

WRITES = ("INSERT", "UPDATE", "DELETE", "COMMIT", "CREATE", "RELEASE", "BEGIN", "PRAGMA journal_mode")
KERNELS = [
    found for found in gc.get_objects() if type(found) is not type and issubclass(type(found), Dispatcher)
]


def arm(stream, fatal, passed):
    """Count a point before each write to the record, each flush of a file and each deletion."""

    def point(label, before_death=lambda: None):
        passed.append(label)
        if len(passed) - 1 == fatal:
            before_death()
            if label != "inside COMMIT":
                os.kill(os.getpid(), signal.SIGKILL)

    def tear_the_log():
        """Have the kernel kill this process partway through SQLite's own write."""
        log = stream.store / "store.sqlite-wal"
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (log.stat().st_size + 6000,) * 2)

    def statement(sql):
        if (verb := next((verb for verb in WRITES if sql.lstrip().startswith(verb)), None)) is not None:
            point(verb)
        if verb == "COMMIT":
            point("inside COMMIT", tear_the_log)

    def connect(*arguments, real=sqlite3.connect, **options):
        db = real(*arguments, **options)
        db.set_trace_callback(statement)
        return db

    def fsync(descriptor, real=os.fsync):
        if Path(f"/dev/fd/{descriptor}").is_dir():
            point("flush a folder")
        else:
            point("half a file", lambda: os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2))
        real(descriptor)

    def unlink(path, missing_ok=False, real=Path.unlink):
        point("delete a file")
        real(path, missing_ok)

    sqlite3.connect, os.fsync, Path.unlink = connect, fsync, unlink


def main():
    run.COMMIT_SECONDS, run.COMMIT_SHARE, writer.FILE_BYTES = 0, float("inf"), 6000
    while sys.stdin.buffer.peek():
        stream, fatal = pickle.load(sys.stdin.buffer)
        ours, theirs = os.pipe()
        if not (child := os.fork()):
            passed = []
            arm(stream, fatal, passed)
            run.run_stream(stream)
            with os.fdopen(theirs, "wb") as pipe:
                pickle.dump((passed, [kernel.signatures for kernel in KERNELS]), pipe)
            os._exit(0)
        os.close(theirs)
        with os.fdopen(ours, "rb") as pipe:
            passed, signatures = pickle.loads(pipe.read() or pickle.dumps(([], [])))
        for kernel, used in zip(KERNELS, signatures, strict=False):
            for signature in used:
                kernel.compile(signature)
        pickle.dump((os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), passed), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
