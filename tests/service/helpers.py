"""Rows, files and comparisons that the ingestion tests share."""

import os
import time
from datetime import UTC, datetime, timedelta
from functools import cache

import polars as pl
from polars.testing import assert_frame_equal

import streams
import tracker
from streams.settings import Stream
from streams.store.status import read_status
from tracker import synthetic, tables

START = datetime(2025, 1, 6, tzinfo=UTC)
HOUR = timedelta(hours=1)
STEPS = 6


@cache
def contacts(steps=STEPS):
    """Three clear groups over some hours, in time order, with text ids and some rows twice."""
    planted = synthetic.generate(
        nodes=60, communities=3, steps=steps, degree=10, mixing=0.05, turnover=0.05, seed=1
    )
    rows = pl.concat(
        edges.select(
            time=pl.lit(START + step * HOUR) + pl.duration(minutes=pl.int_range(pl.len()) % 60),
            source=pl.format("n{}", "source"),
            target=pl.format("n{}", "target"),
        )
        for step, edges in enumerate(planted.snapshots)
    )
    return pl.concat([rows, rows.gather_every(7)]).sort("time", "source", "target")


def hours(first, last=None):
    """The contacts of hours `first` to `last`."""
    last = first if last is None else last
    return contacts().filter(
        pl.col("time").is_between(START + first * HOUR, START + (last + 1) * HOUR, "left")
    )


def row(time, source="n1", target="n2"):
    return pl.DataFrame({"time": [time], "source": [source], "target": [target]})


def as_csv(rows, header=True):
    return rows.write_csv(include_header=header).encode()


def drop(path, data, age=120, append=False):
    """Put rows or bytes in a file that was last written `age` seconds ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab" if append else "wb") as file:
        file.write(data if isinstance(data, bytes) else as_csv(data, header=not append))
    os.utime(path, (time.time() - age,) * 2)
    return path


def folder_stream(folder, **settings):
    (folder / "inbox").mkdir(exist_ok=True)
    return Stream(
        **{"source": "inbox", "store": folder / "store", "folder": folder, "every": "1h"} | settings
    )


@cache
def expected():
    """What the library makes of all the contacts."""
    return tracker.track(streams.read(contacts(), every="1h"))


def results(timeline):
    return {name: timeline.scan(name).drop(*tables.TIMINGS, strict=False).collect() for name in tables.TABLES}


def assert_same(store, timeline=None):
    found = results(streams.open_store(store))
    for name, rows in results(timeline or expected()).items():
        assert_frame_equal(found[name], rows, check_exact=True)


def notices(stream):
    return {os.path.basename(notice.input): notice.kind for notice in read_status(stream.store).notices}  # noqa: PTH119
