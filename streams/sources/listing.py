"""The files that a stream's source names, on this machine or through fsspec."""

from __future__ import annotations

import glob
import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, takewhile
from operator import attrgetter
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from streams import secrets
from streams.reading import Blob, is_data_file
from streams.reading.files import as_given, files_at
from streams.settings import Stream, is_url, seconds
from streams.sources import SourceDownError
from streams.store.format import RECORD
from tracker.errors import InputError

# A file that was last written this long ago is complete.
SETTLE_SECONDS = 60.0
# These show an object only once it is whole.
OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "abfss", "az"}
# What fsspec's back ends call a file's version, and the time of its last write.
_VERSIONS = ("ETag", "etag", "generation")
_TIMES = ("LastModified", "last_modified", "mtime")


@dataclass(frozen=True)
class Entry:
    name: str
    alias: str  # the part of its name that outlasts a move of its folder
    stamp: str  # changes whenever the file does
    modified: float
    settle: float
    fetch: Callable[[], Path | Blob]
    is_unchanged: Callable[[], bool] = lambda: True  # since it was listed

    def has_rested(self) -> bool:
        return not self.settle or time.time() - self.modified >= self.settle


def list_files(stream: Stream, strict: bool) -> list[Entry]:
    """Each file once. With `strict` they are in order, and a source that names no file is an error.

    Without, they are left for the caller to sort, as an idle run has thousands and needs none.
    """
    sources = [
        list((_remote if is_url(source) else _local)(stream, source, strict)) for source in stream.sources
    ]
    entries = as_given(sources, attrgetter("name")) if strict else chain.from_iterable(sources)
    return list({entry.name: entry for entry in entries}.values())


def _settle(stream: Stream, default: float, strict: bool) -> float:
    return 0.0 if strict else default if stream.settle is None else seconds(stream.settle, "settle")


def _fixed_part(pattern: PurePath) -> Any:
    return type(pattern)(*takewhile(lambda part: not glob.has_magic(part), pattern.parts))


def _local(stream: Stream, source: str, strict: bool) -> Iterator[Entry]:
    if source == "-" and strict:
        yield _piped("standard input", sys.stdin.buffer.read())
        return
    written = Path(source if strict else secrets.expand(source)).expanduser()
    pattern = stream.folder / written
    base = pattern if pattern.exists() else stream.folder / _fixed_part(written)
    if base == pattern and not base.is_dir() and (base.suffix or base.exists()):
        base = base.parent  # it names one file, which need not have come yet
    if not strict and not (base.is_dir() and os.access(base, os.R_OK | os.X_OK)):
        raise SourceDownError(stream.redact(f"cannot list {base}: it is no folder that may be read."))
    if not pattern.exists() and glob.has_magic(str(written)):
        pattern = Path(glob.escape(str(stream.folder)), written)
    try:
        paths = files_at(pattern)
    except InputError:
        if strict:
            raise
        return  # nothing has arrived yet
    settle = _settle(stream, SETTLE_SECONDS, strict)
    store = f"{os.path.abspath(stream.store)}{os.sep}"  # noqa: PTH100
    features = stream.features and os.path.abspath(stream.features)  # noqa: PTH100
    home = store if strict else f"{os.path.abspath(base)}{os.sep}"  # noqa: PTH100
    for path in paths:
        name = os.path.abspath(path)  # noqa: PTH100
        if name.startswith(store) or name == features or path.name.startswith(RECORD):
            continue
        try:
            state = path.stat()
        except FileNotFoundError:
            continue
        if stat.S_ISREG(state.st_mode):
            alias = name.removeprefix(home) if name.startswith(home) else os.path.relpath(name, home)
            stamp = _stamp(state)
            yield Entry(
                stream.redact(name),
                alias,
                stamp,
                state.st_mtime,
                settle,
                partial(Path, path),
                partial(_has_stamp, path, stamp),
            )
        elif strict:
            yield _piped(str(path), path.read_bytes())


def _stamp(state: os.stat_result) -> str:
    # The time of change catches a rewrite that restored the time of last writing.
    return f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"


def _has_stamp(path: Path, stamp: str) -> bool:
    return path.exists() and _stamp(path.stat()) == stamp


def _piped(label: str, data: bytes) -> Entry:
    """A pipe has no lasting name, so it is known by what came through it."""
    name = f"{label} {hashlib.sha256(data).hexdigest()[:16]}"
    return Entry(name, name, "piped", 0.0, 0.0, lambda: Blob(label, data))


@contextmanager
def _reaching(stream: Stream, source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{source} needs another package: {error}") from None
    except Exception as error:  # each back end has errors of its own
        raise SourceDownError(
            stream.redact(f"cannot read {source}: {error or type(error).__name__}")
        ) from None


def _remote(stream: Stream, source: str, strict: bool) -> Iterator[Entry]:
    import fsspec

    protocol = source.partition("://")[0]
    settle = _settle(stream, 0.0 if protocol in OBJECT_STORES else SETTLE_SECONDS, strict)
    with _reaching(stream, source):
        options = secrets.expand(stream.storage_options)
        system, pattern = fsspec.url_to_fs(secrets.expand(source), **options)
        system.invalidate_cache()
        if not glob.has_magic(pattern) and system.isdir(pattern):
            pattern = f"{pattern.rstrip('/')}/**"
        listed = system.glob(pattern, detail=True)
        base = (
            _fixed_part(PurePosixPath(pattern)) if glob.has_magic(pattern) else PurePosixPath(pattern).parent
        )
        if not listed:
            # A glob hides errors. An object store has no empty folders, so there it is the bucket.
            system.ls(base.parts[0] if protocol in OBJECT_STORES else str(base))
    if strict and not listed:
        raise InputError(f"{source}: no file matches. Check the address.")

    def fetch(name: str, path: str) -> Blob:
        with _reaching(stream, source):
            try:
                return Blob(name, system.cat_file(path))
            except (FileNotFoundError, PermissionError) as error:
                raise InputError(f"{name} cannot be read: {error}") from None

    for path, info in listed.items():
        alias = os.path.relpath(PurePosixPath(path), base)
        if info["type"] != "file" or not all(map(is_data_file, PurePath(alias).parts)):
            continue
        name = stream.redact(system.unstrip_protocol(path))
        written = next((info[key] for key in _TIMES if key in info), 0.0)
        modified = written.timestamp() if isinstance(written, datetime) else float(written)
        version = next((info[key] for key in _VERSIONS if key in info), modified)
        yield Entry(
            name, alias, f"{info.get('size')} {version}", modified, settle, partial(fetch, name, path)
        )
