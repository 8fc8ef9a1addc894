"""Sources to Rows, a block at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from streams.reading.formats import parts
from streams.reading.normalise import normalise
from streams.reading.options import ReadOptions
from streams.reading.rows import Rows
from streams.reading.table import Table, Undecided


def read_batches(
    sources: Iterable[Any],
    options: ReadOptions | None = None,
    name: str | None = None,
    keep_ids: bool = False,
) -> Iterator[Rows]:
    """The rows of several sources in order, in blocks that keep memory flat.

    A block whose dates or numbers read two ways waits until another one shows which is meant.
    Ids are text, unless `keep_ids` lets frames, graphs and Parquet keep their integers.
    """
    options = options or ReadOptions()
    known: dict[str, Any] = {}
    waiting: deque[tuple[int, Table]] = deque()

    def ready() -> Iterator[Rows]:
        while waiting:
            rows = normalise(waiting[0][1], options, known, keep_ids)
            yield replace(rows, part=waiting.popleft()[0])

    files = (tables for source in sources for tables in parts(source, options, name))
    for part, tables in enumerate(files):
        for table in tables:
            if waiting:
                with suppress(Undecided):
                    normalise(table, options, known, keep_ids)  # only for what it may prove
            waiting.append((part, table))
            with suppress(Undecided):
                yield from ready()
    yield from ready()


def read_rows(source: Any, options: ReadOptions | None = None, name: str | None = None) -> Rows:
    """All the rows of one file, frame, Blob or list of dicts, with text ids.

    >>> read_rows([{"from": 7, "to": "007"}]).frame.rows()
    [('7', '007', 1.0)]
    """
    return Rows.concat(list(read_batches([source], options, name)))
