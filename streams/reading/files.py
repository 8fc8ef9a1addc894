"""Paths, folders and globs to files in natural order, and the dates that file names hold."""

from __future__ import annotations

import functools
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any, TypeVar

from streams.lengths import Length
from tracker.errors import InputError

STANDARD_INPUT = "-"
File = TypeVar("File")

_NOT_DATA = re.compile(
    r"[._~].*|(readme|licen[cs]e)(\..*)?|thumbs\.db|desktop\.ini|.*(~|\.(tmp|temp|part|partial|crdownload"
    r"|swp|bak|lock|crc|md5|sha256|md|toml|html|pdf|png|py|ipynb))",
    re.IGNORECASE,
)
_NUMBERS_AND_SUFFIX = re.compile(r"\d+|(\.[A-Za-z]\w*)+$")
_PARTITION = re.compile(r"\w+=.*|\d[\d_-]*")  # date=2024-01-31/ or 2024/01/31/
_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_CLOCK = r"(?:[T_ -]([01]\d|2[0-3])(?:[-_:.h]?([0-5]\d)(?:[-_:.]?([0-5]\d))?)?)?"
_NAME_DATES = [
    re.compile(rf"(?<!\d){_YEAR}[-_./]{_MONTH}[-_./]{_DAY}{_CLOCK}(?!\d)"),
    re.compile(rf"(?<![\da-f]){_YEAR}{_MONTH}{_DAY}{_CLOCK.replace('-]', '-]?', 1)}(?![\da-f])"),
    re.compile(rf"(?<!\d){_YEAR}[-_./](1[0-2]|0?[1-9])[-_./]([12]\d|3[01]|0?[1-9])(?!\d)"),
    re.compile(rf"(?<!\d){_YEAR}-{_MONTH}(?![\d-])"),
]


def natural_key(name: str | PurePath) -> Any:
    """A sort key that puts `2` before `10`, whatever the case."""
    return _natsort_key()(str(name)), str(name)


@functools.cache
def _natsort_key() -> Any:
    from natsort import natsort_keygen, ns

    return natsort_keygen(alg=ns.PATH | ns.IGNORECASE)


def is_data_file(name: str | PurePath) -> bool:
    """False for what lies beside data in a folder: hidden, half-written and descriptive files."""
    return not _NOT_DATA.fullmatch((name if isinstance(name, PurePath) else PurePath(name)).name)


def expand(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that paths, folders and globs name: each once, in the order of `as_given`."""
    found: dict[Path, Path] = {}
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    for path in as_given((files_at(Path(source).expanduser()) for source in listed), str):
        found.setdefault(path.absolute(), path)
    return list(found.values())


def in_natural_order(files: list[File], name: Callable[[File], str]) -> list[File]:
    return sorted(files, key=lambda file: natural_key(name(file))) if len(files) > 1 else files


def as_given(sources: Iterable[list[File]], name: Callable[[File], str]) -> list[File]:
    """Each source's files in natural order, and the sources as listed: jan.csv, feb.csv, mar.csv.

    But a shell lists 10.csv before 2.csv, so neighbours that differ only in their numbers go by those.
    """
    files = [file for source in sources for file in in_natural_order(source, name)]
    runs = groupby(files, lambda file: _NUMBERS_AND_SUFFIX.sub("", name(file)).lower())
    return [file for _, run in runs for file in in_natural_order(list(run), name)]


def files_at(path: Path) -> list[Path]:
    """The files of one path, folder or glob, in no order."""
    if path.is_dir():
        if files := list(_folder(path)):
            return files
        raise InputError(f"{path}: this folder holds no data files. Name the folder that does.")
    if str(path) == STANDARD_INPUT or path.exists():  # tried first, as e[1].csv is a name too
        return [path]
    if not glob.has_magic(str(path)):
        raise missing(path)
    matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := [match for match in matches if match.is_file() and is_data_file(match)]:
        return files
    raise InputError(f"{path}: no file matches this pattern. Check the folder and the pattern.")


def missing(path: Path) -> InputError:
    return InputError(f"{path}: no such file or folder. Check the path, which starts from {Path.cwd()}.")


def _folder(folder: Path) -> Iterator[Path]:
    for path in filter(is_data_file, folder.iterdir()):
        if path.is_file():
            yield path
        elif _PARTITION.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
            yield from _folder(path)


def date_in_name(name: str, every: Length | None) -> str | None:
    """The date in a file's name or in its partition folders, as text for the date parser.

    2005.csv and 2024-01-31_7.csv may be numbered snapshots, so they are dated only where `every` needs it.
    """
    path = PurePath(name)
    stem = re.split(r"\.[A-Za-z]", path.name)[0]
    folders: list[str] = []
    for folder in reversed(path.parent.parts):
        if not _PARTITION.fullmatch(folder) or (every is None and "=" not in folder):
            break
        folders.insert(0, folder.rpartition("=")[2])
    return _date_in(stem, every) or _date_in("/".join(folders), every)


def _date_in(text: str, every: Length | None) -> str | None:
    if match := re.search(rf"(?<!\d)(?<!\d[-_.])(\d\d?)[-_.](\d\d?)[-_.]{_YEAR}(?![-_.]?\d)", text):
        return "/".join(match.groups())
    for pattern in _NAME_DATES:
        if match := pattern.search(text):
            year, month, day, hour, minute, second = (*match.groups(), None, None, None, None)[:6]
            counter = re.search(r"\d", text[match.end() :]) or (hour and not minute and "T" not in match[0])
            if counter and every is None:
                return None
            return f"{year}-{month:0>2}-{day or 1:0>2} {hour or '00'}:{minute or '00'}:{second or '00'}"
    match = re.search(rf"(?<!\d){_YEAR}(?:[_./]?{_MONTH})?(?!\d)", text) if every and every.months else None
    return f"{match[1]}-{match[2] or '01'}-01" if match else None
