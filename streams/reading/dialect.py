"""The separator of a text table, its comments, and lines to cells where quotes make that hard."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from streams.reading import limits, roles
from streams.reading.header import SAMPLE_ROWS, Heading, Row, commonest, find_heading, usual_header
from streams.reading.options import ReadOptions
from tracker.errors import InputError

SPACE = " "
NO_BREAK_SPACE = "\xa0"
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACE: "spaces"}
SPACES_SHARE = 0.49  # spaces win only where no other separator fits half of the rows
SAMPLE_LINES = 5000

_REMARK = re.compile(r"\s*([#%]+(\s|$)|[#%]\w+:\s|%%Matrix|```|//\s)")
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_NETWORKX_DATA = re.compile(r"\S+ \S+ \{.*\}\s*")

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    heading: Heading
    form: str
    implied: tuple[str, ...] = ()
    loose: bool = False
    """Tabs separate the first rows, but a run of spaces would read the same."""
    bipartite: bool = False
    attributes: bool = False
    """Each line ends with a dict, as networkx writes an edge list."""


class BrokenQuote(Exception):
    def __init__(self, index: int, unfinished: bool) -> None:
        self.index, self.unfinished = index, unfinished


def is_comment(line: str, separator: str, width: int | None) -> bool:
    """`# text` is a comment. `#tag` is one only where the line has not the shape of a row."""
    if _REMARK.match(line) and not (
        separator == "\t" and line[1:2] == "\t" and line.count("\t") + 1 == width
    ):
        return True
    if width is None or not line.startswith(("#", "%")):
        return False
    if separator == SPACE:
        return len(line.split()) != width and '"' not in line
    return not any(line.split(separator)[1:])


def split_lines(
    lines: Sequence[str], separator: str, width: int | None, start: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, as an index, and its cells. A quoted cell may span lines."""
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')
    position = first = start

    def feed() -> Iterator[str]:
        nonlocal position, first
        while position < len(lines):
            line, position = lines[position], position + 1
            if position - 1 == first and is_comment(line, separator, width):
                first = position
            elif separator == SPACE:
                yield line.replace("\t", SPACE).replace(NO_BREAK_SPACE, SPACE).strip(SPACE) + "\n"
            else:
                yield (padding.sub("", line) if '" ' in line else line) + "\n"

    while position < len(lines):
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield first, cells
                first = position
        except csv.Error as error:
            unfinished = "end of data" in str(error)
            if separator != "\t" or unfinished:
                raise BrokenQuote(first, unfinished) from None
            yield first, lines[first].split("\t")  # most tab-separated files know no quoting
            position = first = first + 1


def _sample(lines: Sequence[str], first_line: int, separator: str, width: int | None = None) -> list[Row]:
    rows: list[Row] = []
    start = 0
    while start < len(lines):
        try:
            for index, cells in split_lines(lines, separator, width, start):
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append(Row(first_line + index, cells))
                if len(rows) == SAMPLE_ROWS:
                    break
            break
        except BrokenQuote as broken:  # reading the block reports it
            start = broken.index + 1
    return rows


def _fit(rows: Sequence[Row], separator: str, options: ReadOptions) -> tuple[float, ...]:
    """How well a separator explains the rows. Dates and names hold spaces, so spaces come last."""
    if not rows:
        return (0,)
    widths = [len(row.cells) for row in rows]
    width = commonest([width for width in widths if width > 1] or [1])
    share = widths.count(width) / len(rows)
    header = usual_header(rows, options.columns)
    headed = header is not None and (header == 0 or len(rows[header].cells) == width)
    wide = width >= max(2, len(roles.by_position(options.columns)))
    numeric = all(_NUMBER.fullmatch(cell) for row in rows[len(rows) // 2 :] for cell in row.cells)
    tabular = width > 1 and share > (0.5 if options.header else 0.3)  # titles and bad rows make up the rest
    if separator == SPACE:
        share = min(share, SPACES_SHARE)
    return (headed, tabular, tabular and wide, tabular and numeric, share, separator == "\t", width)


def sniff(block: bytes, first_line: int, options: ReadOptions, name: str) -> Dialect | None:
    """The dialect that a block's first lines show, or None if they hold no row."""
    parts = block.split(b"\n", SAMPLE_LINES)[:-1]
    lines = [part.decode() for part in parts]
    skipped = max(0, options.skip_lines - first_line + 1)
    lines[:skipped] = [""] * len(lines[:skipped])
    opening = next((line for line in lines if line.strip()), "")
    separators = [options.separator] if options.separator else list(SEPARATORS)
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?', opening):  # a line for Excel
        skipped = lines.index(opening) + 1
        separators, lines[skipped - 1] = [declared[1]], ""
    konect, matrix = _KONECT.match(opening), opening.startswith("%%MatrixMarket")
    if konect or matrix:
        separators = [SPACE]
    for line in lines:
        if len(line) > limits.MAX_COLUMNS and '"' not in line:
            _check_width(max(map(line.count, SEPARATORS.keys() - {SPACE})), name)
    samples = {separator: _sample(lines, first_line, separator) for separator in separators}
    if not any(samples.values()) and all(not line.strip(" \t,;") or _REMARK.match(line) for line in lines):
        return None
    data = [line for line in lines[:SAMPLE_ROWS] if line.strip() and not _REMARK.match(line)]
    if data and all(map(_NETWORKX_DATA.fullmatch, data)):
        heading = Heading(None, 2, first_line + skipped - 1, 0, [])
        return Dialect(SPACE, heading, "a networkx edge list", attributes=True)
    separator = max(samples, key=lambda separator: _fit(samples[separator], separator, options))
    loose = separator == "\t" and SPACE in samples and _same_cells(samples["\t"], samples[SPACE])
    if loose and _is_padded(samples["\t"], samples[SPACE]):
        separator = SPACE
    rows = samples[separator] or [Row(first_line, ["", ""])]
    unmarked = [len(row.cells) for row in rows if not row.cells[0].startswith(("#", "%"))]
    rows = _sample(lines, first_line, separator, commonest(unmarked) if unmarked else None) or rows
    if matrix:  # its first row is the matrix's size
        heading = Heading(None, len(rows[-1].cells) if rows[1:] else 2, rows[0].line, 0, [])
        bipartite = rows[0].cells[:1] != rows[0].cells[1:2]
        return Dialect(SPACE, heading, "Matrix Market", ("source", "target", "weight"), bipartite=bipartite)
    heading = find_heading(rows, options, name)
    _check_width(heading.width, name)
    heading = replace(heading, last_line=max(heading.last_line, first_line + skipped - 1))
    if konect:
        order = ("source", "target", "weight", "time")
        heading = replace(heading, last_line=max(heading.last_line, first_line + lines.index(opening)))
        return Dialect(SPACE, heading, "a KONECT list", order, bipartite=konect[1] == "bip")
    if heading.names is None and options.header is None:
        heading = _commented_header(
            lines[: rows[0].line - first_line], first_line, heading, separator, options
        )
    form = f"text separated by {SEPARATORS.get(separator, repr(separator))}"
    return Dialect(separator, heading, form, loose=loose and separator == "\t")


def _check_width(width: int, name: str) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(f"{name}: a line has over {limits.MAX_COLUMNS:,} columns. Write one edge a line.")


def _same_cells(tabbed: Sequence[Row], spaced: Sequence[Row]) -> bool:
    """Whether runs of spaces give a full table, which tabs either match or fail to give."""
    if len({len(row.cells) for row in spaced}) != 1:
        return False
    same = [list(filter(None, row.cells)) for row in tabbed] == [row.cells for row in spaced]
    return same or len({row.filled for row in tabbed}) > 1


def _is_padded(tabbed: Sequence[Row], spaced: Sequence[Row]) -> bool:
    return any(one.cells != other.cells for one, other in zip(tabbed, spaced, strict=False))


def _commented_header(
    above: Sequence[str], first_line: int, heading: Heading, separator: str, options: ReadOptions
) -> Heading:
    """SNAP and numpy put the header in a comment."""
    for index, line in itertools.islice(reversed(list(enumerate(above))), SAMPLE_ROWS):
        text = line.lstrip("#%/ \t")
        names = [name.strip() for name in (text.split(separator) if separator in text.strip() else [])]
        names = text.split() if separator == SPACE or not names else names
        if len(names) == heading.width and (
            roles.is_usual_header(names, options.columns) or roles.paired(names)
        ):
            return replace(heading, names=names, last_line=first_line + index)
    return heading
