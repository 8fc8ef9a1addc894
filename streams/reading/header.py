"""Where a table starts among the first rows of a file or sheet, and whether it has a header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streams.reading import roles
from streams.reading.options import ReadOptions
from streams.reading.table import shown
from tracker.errors import InputError

SAMPLE_ROWS = 200
TITLE_ROWS = 50  # export details above a header run to a dozen lines
CONVINCING_ROWS = 3  # fewer rows share a trait by chance

_MEASURE = re.compile(r"[-+]?[.,]?\d[\d.,:/ TZeE+-]*|\d.{0,12}\d{4}.*|.{0,20}\d\d:\d\d.*")
_NO_NUMBER = re.compile(r"|[-+]?(nan|inf(inity)?)|n/?a|null|none|#.*", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Heading:
    names: list[str] | None
    width: int
    last_line: int
    """The header's line, or 0. Data starts below it."""
    index_columns: int
    notes: list[str]


def commonest(values: Sequence[int]) -> int:
    """The most frequent value; of equals, the largest."""
    return max((count, value) for value, count in Counter(values).items())[1]


def usual_header(rows: Sequence[Row], columns: str | None) -> int | None:
    """The position of the row that names a source and a target. A title may use those words too."""
    width = commonest([len(row.cells) for row in rows])
    found = [at for at, row in enumerate(rows[:TITLE_ROWS]) if roles.is_usual_header(row.cells, columns)]
    fitting = [at for at in found if len(rows[at].cells) == width]
    return next(iter(fitting or found), None)


def find_heading(rows: Sequence[Row], options: ReadOptions, name: str) -> Heading:
    at = None if options.header is False else _header_position(rows, options, name)
    body = rows[0 if at is None else at + 1 :]
    if at is None:
        width = commonest([len(row.cells) for row in rows])
        while width > 2 and not any(cell for row in rows for cell in row.cells[width - 1 : width]):
            width -= 1  # a separator ends each line
        return Heading(None, width, 0, 0, [])
    names, notes = list(rows[at].cells), []
    if body and all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in body) and _is_index(body):
        names.insert(0, "")  # R writes no name for its row names
    unnamed = re.fullmatch(r"|Unnamed: 0", names[0]) is not None
    index_columns = int(unnamed and (_is_index(body) or not any(row.cells[0] for row in body)))
    while len(names) > 2 and not names[-1] and not any(any(row.cells[len(names) - 1 :]) for row in body):
        names.pop()
    if at:
        notes.append(f"The header is on line {rows[at].line}; what lies above it is skipped.")
    if options.header is None and not roles.is_usual_header(names, options.columns):
        notes.append(f"{shown(', '.join(names))} is taken for a header; --no-header reads it as data.")
    return Heading(names, len(names), rows[at].line, index_columns, notes)


def _is_index(body: Sequence[Row]) -> bool:
    first = [row.cells[0] for row in body]
    return all(map(str.isdecimal, first)) and len(set(first)) == len(first)


def _header_position(rows: Sequence[Row], options: ReadOptions, name: str) -> int | None:
    at = usual_header(rows, options.columns)
    if at is not None:
        _check_titles(rows, at, name)
        return at
    filled = commonest([row.filled for row in rows])
    if options.header:  # a plain table, whose header may lack the name of its index
        return next(at for at, row in enumerate(rows) if row.filled >= max(min(filled, 2), filled - 1))
    at = next(at for at, row in enumerate(rows) if row.filled >= filled or _is_pandas_header(row))
    if roles.by_name(options.columns) or _reads_as_header(rows[at], rows[at + 1 :], options):
        return at
    return 0 if at and rows[0].filled >= 2 and _reads_as_header(rows[0], rows[1:], options) else None


def _check_titles(rows: Sequence[Row], at: int, name: str) -> None:
    """Refuse to skip what looks like data: `from to` may be an edge between two words."""
    if at == 0 or at + 1 == len(rows):
        return
    above, header, below = rows[at - 1 : at + 2]
    alike = [_is_measure(cell) for cell in above.cells] == [_is_measure(cell) for cell in below.cells]
    if alike and above.filled >= header.filled and above.line + 1 == header.line:
        raise InputError(
            f"{name}, line {header.line}: this looks like a header, but the line above it looks like data. "
            f"Pass --skip-lines {header.line - 1} if it is the header, or --no-header if it is data."
        )


def _is_measure(cell: str) -> bool:
    return _MEASURE.fullmatch(cell) is not None


def _is_pandas_header(row: Row) -> bool:
    return len(row.cells) > 2 and row.cells == ["", *map(str, range(len(row.cells) - 1))]


def _reads_as_header(row: Row, body: Sequence[Row], options: ReadOptions) -> bool:
    """Whether a row with unusual names is a header. It must differ in kind from the rows below."""
    if _is_pandas_header(row):
        return True
    if any(map(_is_measure, row.cells)):
        return False
    order = roles.by_position(options.columns)
    pair = roles.paired(row.cells)
    ends = [at for at, role in enumerate(order) if role in ("source", "target")] or list(pair or ())
    ends = ends or ([0, 1] if len(row.cells) == 2 else [])
    names = [cell for at, cell in enumerate(row.cells) if at in ends]
    ids = [cell for other in body for at, cell in enumerate(other.cells) if at in ends]
    for at, cell in enumerate(row.cells):
        if at in ends or (order and order[at : at + 1] not in (["time"], ["end"], ["weight"])):
            continue
        measures = sum(_is_measure(other.cells[at]) for other in body if at < len(other.cells))
        differs = 2 * measures > len(body) and not _NO_NUMBER.fullmatch(cell) and not set(names) & set(ids)
        if differs or roles.role_of(cell) is not None:
            return True
    if not ids:
        return False
    if pair and not {_shape(name) for name in names} & {_shape(cell) for cell in ids}:
        return True
    coded = [re.search(r"[\d@]", cell) is not None for cell in (*names, *ids)]
    return len(body) >= CONVINCING_ROWS and not any(coded[: len(names)]) and all(coded[len(names) :])


def _shape(cell: str) -> str:
    """What node1 shares with node27, and user_a with user_c."""
    return re.sub(r"\d+$|.$", "", cell) + "?" * (not cell.isdecimal())
