"""Tracking files that are named by hand: what `driftgraph track` does."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from streams.ingestion.outcome import Outcome
from streams.ingestion.run import run_stream
from streams.reading import read
from streams.settings import Stream
from streams.store.position import Position
from streams.store.reader import open_store
from streams.store.writer import writing
from tracker import tables
from tracker.errors import InputError

REPORT = "report.html"
AnyPath = str | os.PathLike[str]


def files_stream(files: AnyPath | Iterable[AnyPath], out: AnyPath, **settings: Any) -> Stream:
    """The stream that `track_files` runs. Pass absolute paths if it is to run in another folder."""
    sources = tuple(map(str, [files] if isinstance(files, str | os.PathLike) else files))
    stream = Stream.of(source=sources, store=Path(out).expanduser(), **settings)
    stream.check()
    return stream


def track_files(
    files: AnyPath | Iterable[AnyPath], out: AnyPath, close: bool = False, **settings: Any
) -> Outcome:
    """Track files, folders or globs into the store `out`, or add to it what is new in them.

    `settings` are reading options, the Tracker's overrides, `features` and `lateness`.
    """
    return track_stream(files_stream(files, out, **settings), close=close)


def track_stream(stream: Stream, **options: Any) -> Outcome:
    """Run a stream whose files are complete. Bad input is an error, and leaves no empty store behind."""
    is_new = not stream.store.exists()
    try:
        return run_stream(stream, strict=True, **options)
    except InputError:
        if is_new:
            with suppress(OSError), writing(stream.store) as store:
                if not Position.of(store).rows_read:
                    shutil.rmtree(stream.store, ignore_errors=True)
        raise


def track_offline(stream: Stream) -> Outcome:
    """Label each step in the light of the later ones too. The store has no checkpoint to resume from."""
    from tracker.family.offline import smooth

    if unused := [name for name in ("half_life", "refine", "features") if getattr(stream, name)]:
        raise InputError(f"--offline does not use --{unused[0].replace('_', '-')}. Leave out one of the two.")
    if stream.store.exists() and (not stream.store.is_dir() or any(stream.store.iterdir())):
        raise InputError(
            f"{stream.store} is not empty, and offline results cannot be added to. Use a new folder."
        )
    windows = read(stream.sources, lateness=stream.lateness, **stream.reading.model_dump(exclude_unset=True))
    timeline = smooth(windows, communities=stream.communities, seed=stream.seed)
    results = {table: timeline.scan(table).collect() for table in tables.TABLES}
    results["steps"] = results["steps"].with_columns(provisional=False)  # nothing will compute them again
    with writing(stream.store) as store:
        if store.get("settings"):
            raise InputError(f"another run has written {stream.store} meanwhile. Use a new folder.")
        store.set("settings", stream.binding)
        store.set("offline", True)
        Position(rows_read=windows.total, rows_set_aside=windows.set_aside).save(store)
        store.publish([results])
        store.commit()
    steps = results["steps"].height
    return Outcome(
        inputs=len(stream.sources),
        rows=windows.total,
        set_aside=Counter(windows.set_aside),
        self_loops=windows.loops,
        notes=list(windows.notes),
        steps_added=steps,
        steps_closed=steps,
        steps=steps,
    )


def write_report(store: Path, nodes: Any = None, anonymise: bool = False) -> Path:
    """Write STORE/report.html."""
    title = None if anonymise else store.resolve().name
    return open_store(store).report(store / REPORT, nodes, anonymise, title)
