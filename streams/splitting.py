"""One input to one stream for each value of a key column, in a single pass.

Each key's rows are copied to plain CSV files under OUT/.split, in their original order. An input that has
grown therefore gives copies that have grown, and each store counts their new lines as it would any file's.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from streams.ingestion import Outcome
from streams.reading import ReadOptions, read_batches
from streams.reading.clock import FIRST_DATE
from streams.reading.roles import parse_columns
from streams.settings import Stream
from streams.sources.listing import Entry, list_files
from streams.store.writer import LITTER
from tracker.errors import InputError

COPIES = ".split"
# More keys than this are nearly always a column of ids named by mistake, and each would make a store.
MOST_KEYS = 10_000
# Lower case only, since many file systems take EU and eu for one name. Windows reserves the devices,
# and two hyphens mark a checksum.
_SAFE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$|.*--)[a-z0-9][a-z0-9_-]{0,63}")
# The copies need no guess and no filter: the user's options were applied as they were made.
_COPY_OPTIONS: dict[str, Any] = {
    "header": True,
    "separator": ",",
    "encoding": "utf-8",
    "decimal_comma": False,
    "recipients": "none",
    "open_ends": "ongoing",
    "time_unit": "step",  # Only plain numbers are written as numbers; moments are written as dates.
}
_MOMENT = "%Y-%m-%dT%H:%M:%S%.6fZ"

Piece = tuple[Path, str, pl.DataFrame]


@dataclass(frozen=True)
class Split:
    """Each key's stream, and the account of all the input's rows. An empty cell is the key ""."""

    streams: dict[str, Stream]
    outcome: Outcome


def folder_name(key: str) -> str:
    """A plain key is its own name. Any other gets a checksum, so that no two keys share a folder."""
    if _SAFE_NAME.fullmatch(key):
        return key
    readable = "-".join(re.findall(r"[A-Za-z0-9]+", key))[:40] or "key"
    return f"{readable}--{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"


def split_stream(whole: Stream) -> Split:
    """Split a stream of complete files by its `by` column. Each key's store is a folder in `whole.store`."""
    out = whole.store.absolute()
    entries = list_files(whole, strict=True)
    outcome = Outcome(inputs=len(entries))
    with _claimed(out) as copies:
        files = _copy(_pieces(entries, whole.reading, copies, outcome), copies)
    kept = whole.model_dump(exclude=set(ReadOptions.model_fields) - {"every", "timezone"}) | _COPY_OPTIONS
    if whole.columns and "id" in dict(parse_columns(whole.columns)):  # the one role that is never assumed
        kept["columns"] = "id=id"

    def stream(key: str) -> Stream:
        name, sources = folder_name(key), tuple(str(copies / path) for path in files[key])
        return Stream.of(**kept | {"name": name, "source": sources, "store": out / name})

    return Split({key: stream(key) for key in sorted(files)}, outcome)


@contextmanager
def _claimed(out: Path) -> Iterator[Path]:
    """The folder for the copies. Bad input leaves a new OUT empty."""
    copies = out / COPIES
    is_new = not copies.is_dir()
    if is_new and out.exists() and (out.is_file() or {path.name for path in out.iterdir()} - LITTER):
        raise InputError(f"{out} holds other files, and --by makes a store for each key. Name a new folder.")
    copies.mkdir(parents=True, exist_ok=True)
    try:
        yield copies
    except InputError:
        if is_new:
            shutil.rmtree(copies)
        raise


def _copy(pieces: Iterator[Piece], copies: Path) -> dict[str, dict[Path, None]]:
    """Each key's files, in order. None replaces an older copy until all the input has been read."""
    files: dict[str, dict[Path, None]] = defaultdict(dict)
    with TemporaryDirectory(dir=copies, prefix=".draft-") as drafts:
        for place, key, rows in pieces:
            # The reader would take a date in the file's name, or a folder named 2024, for the rows' time.
            path = place / f"key-{folder_name(key)}" / "rows.csv"
            (drafts / path).parent.mkdir(parents=True, exist_ok=True)
            with (drafts / path).open("ab") as file:
                rows.write_csv(file, include_header=path not in files[key], datetime_format=_MOMENT)
            files[key][path] = None
        for path in chain.from_iterable(files.values()):
            (copies / path).parent.mkdir(parents=True, exist_ok=True)
            (drafts / path).replace(copies / path)
    return files


def _pieces(entries: list[Entry], options: ReadOptions, copies: Path, outcome: Outcome) -> Iterator[Piece]:
    """Each block's rows by key, with the folder for their input's copies. All are counted in `outcome`."""
    keys: set[str] = set()
    for entry in entries:
        place = _place(entry, copies)
        for batch in read_batches([entry.fetch()], options):
            options = options.model_copy(update=batch.settled)
            outcome.rows += batch.total
            outcome.set_aside.update(batch.set_aside)
            outcome.notes += [note for note in batch.notes if note not in outcome.notes]
            if batch.frame.is_empty():
                continue
            keyed = _as_written(batch.frame).with_columns(pl.col("key").fill_null(""))
            keys.update(keyed["key"].unique())
            if len(keys) > MOST_KEYS:
                raise InputError(
                    f"--by {options.by} has over {MOST_KEYS:,} values, and each would get a store. "
                    "Name a column with fewer, such as a tenant or a region."
                )
            for (key,), rows in keyed.partition_by("key", as_dict=True, include_key=False).items():
                yield Path(place, str(batch.part)), key, rows


def _place(entry: Entry, copies: Path) -> str:
    """An input keeps its place when OUT moves, with it or alone, so that it is not counted again."""
    records = [copies / ".places" / folder_name(name) for name in (entry.name, entry.alias)]
    known = (record.read_text() for record in records if record.exists())
    place = next(filter(None, known), f"{folder_name(PurePath(entry.name).name)}-{records[0].name[-12:]}")
    for record in records:
        record.parent.mkdir(exist_ok=True)
        record.write_text(place)
    return place


def _as_written(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows in the form that reads back as themselves. The weight leads, as an id could pass for a comment."""
    if "end" in rows.columns:  # The reader took a tick off, to get the last instant covered.
        end, kind = pl.col("end"), rows["end"].dtype
        tick = (end.abs() >= FIRST_DATE).cast(kind) * (1 if kind.is_integer() else 1e-6)
        rows = rows.with_columns(end + (pl.duration(microseconds=1) if kind.is_temporal() else tick))
    rows = rows.with_columns(pl.selectors.datetime().dt.convert_time_zone("UTC"))
    return rows.select("weight", pl.exclude("weight"))
