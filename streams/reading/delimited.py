"""Delimited text and whitespace lists to cells, block by block.

polars cuts a block whose rows are its lines. The csv module takes the others, as it knows each row's line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from streams.reading import limits, roles
from streams.reading.dialect import (
    NO_BREAK_SPACE,
    SPACE,
    BrokenQuote,
    Dialect,
    is_comment,
    sniff,
    split_lines,
)
from streams.reading.options import ReadOptions
from streams.reading.table import LINE, Fault, Table, numbered
from streams.reading.unpack import Content, count_lines
from tracker.errors import InputError

_MARKED_LINE = re.compile(rb"\n[ \t]*(?:[#%]|```|// )[^\n]*")
_UNTIDY = b' \t",;|\0\x0b\x0c'
MAX_ATTRIBUTES = 100  # each costs a pass over the lines
_OVERFLOW = "overflow"
_BROKEN_QUOTE = (
    "a quote is not closed, or text follows its end. Close it, and double any quote inside a cell."
)


def read_delimited(content: Content, options: ReadOptions) -> Iterator[Table]:
    dialect, carried = None, b""
    blocks = content.blocks(options.encoding)
    upcoming = next(blocks, None)
    while upcoming:
        (line, block), upcoming = upcoming, next(blocks, None)
        line, block = line - count_lines(carried), carried + block
        dialect = dialect or sniff(block, line, options, content.name)
        if dialect is None:
            if (
                not re.search(rb"(?m)^\s*[^\s#%,;`/]", block)
                or line + count_lines(block) <= options.skip_lines + 1
            ):
                continue
            line, block = _from_first_row(line, block, options.skip_lines)
            if (dialect := sniff(block, line, options, content.name)) is None:
                continue
        heading = dialect.heading
        if (above := heading.last_line - line + 1) > 0:
            line, block = line + above, block.split(b"\n", above)[-1]
        if dialect.attributes:
            yield _with_attributes(block, line + content.line_offset, dialect, content)
            continue
        cells, faults, carried = _cut(block, line + content.line_offset, dialect, upcoming is None)
        if len(carried) > limits.MAX_LINE_BYTES:
            start = line + count_lines(block) - count_lines(carried)
            raise InputError(f"{content.name}, line {start}: {_BROKEN_QUOTE}")
        untidy = _UNTIDY.replace(dialect.separator.encode(), b"")
        plain = block.isascii() and not any(character in block for character in untidy)
        table = Table(
            content.name,
            dialect.form,
            drop_filler(cells, heading.names, plain),
            heading.names,
            implied=dialect.implied,
            index_columns=heading.index_columns,
            header_lines=heading.last_line,
            separator=dialect.separator,
            plain=plain,
            bipartite=dialect.bipartite,
            faults=faults,
            notes=[*content.notes, *heading.notes, *_comment_note(block)],
        )
        yield _without_overflow(table, options)


def _comment_note(block: bytes) -> list[str]:
    """Comments above the rows are usual. One among them might be a row, so it is mentioned."""
    inside = any(mark in block for mark in b"#%") and re.search(rb"(?m)^[^#%\n].*\n+[#%]+ ", block)
    return ["Lines that start with '# ' or '% ' are skipped as comments."] if inside else []


def _from_first_row(line: int, block: bytes, skip_lines: int) -> tuple[int, bytes]:
    """Pass a preamble that is longer than the sniffer looks."""
    above = max(0, skip_lines - line + 1)
    block = block.split(b"\n", above)[-1]
    row = re.search(rb"(?m)^[ \t]*[^\s#%,;`/]", block)
    start = row.start() if row else len(block)
    return line + above + count_lines(block[:start]), block[start:]


def _cut(block: bytes, line: int, dialect: Dialect, last: bool) -> tuple[pl.DataFrame, list[Fault], bytes]:
    """A block's cells, the lines that have none, and the start of a row that the next block ends."""
    separator, width = dialect.separator, dialect.heading.width
    if b'"' not in block:
        block = _blank_comments(block, separator, width)
        cells = _by_polars(_single_spaces(block) if separator == SPACE else block, line, separator, width)
        if dialect.loose and not _is_full(cells):
            spaced = _by_polars(_single_spaces(block), line, SPACE, width)
            cells = spaced if dialect.heading.names is None and _is_full(spaced) else cells
        return cells, [], b""
    if separator != SPACE and b' "' not in block and _blank_comments(block, separator, width) == block:
        try:
            cells = _by_polars(block, line, separator, width)
            if cells.height == count_lines(block):
                return cells, [], b""
        except pl.exceptions.ComputeError:
            pass  # a stray quote, which the csv module reads or places
    return _by_csv(block, line, separator, width, last)


def _schema(width: int) -> dict[str, type[pl.String]]:
    return dict.fromkeys([*(f"c{index}" for index in range(width)), _OVERFLOW], pl.String)


def _by_polars(block: bytes, line: int, separator: str, width: int) -> pl.DataFrame:
    cells = pl.read_csv(
        b"\n" + block,  # polars would take some first bytes for a compressed file's
        has_header=False,
        separator=separator,
        schema=_schema(width),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    ).slice(1)
    return cells.with_columns(pl.int_range(line, line + cells.height).alias(LINE))


def _by_csv(
    block: bytes, line: int, separator: str, width: int, last: bool
) -> tuple[pl.DataFrame, list[Fault], bytes]:
    lines = block.decode().split("\n")[:-1]
    rows, faults, carried, start = [], [], b"", 0
    padding = [""] * (width + 1)
    while start < len(lines):
        try:
            for index, cells in split_lines(lines, separator, width, start):
                rows.append([*(cells + padding)[:width], "".join(cells[width:]), line + index])
            break
        except BrokenQuote as broken:
            if broken.unfinished and not last:
                carried = "\n".join([*lines[broken.index :], ""]).encode()
                break
            faults.append(Fault(line + broken.index, "broken quotes", _BROKEN_QUOTE))
            start = broken.index + 1
    frame = pl.DataFrame(rows, schema={**_schema(width), LINE: pl.Int64}, orient="row")
    return frame.with_columns(pl.col(pl.String).replace("", None)), faults, carried


def _blank_comments(block: bytes, separator: str, width: int | None) -> bytes:
    """Comments as blank lines, which keeps the numbers of the others."""
    if not any(mark in block for mark in b"#%`/"):
        return block

    def blank(match: re.Match[bytes]) -> bytes:
        return b"\n" if is_comment(match[0][1:].decode(), separator, width) else match[0]

    return _MARKED_LINE.sub(blank, b"\n" + block)[1:]


def _single_spaces(block: bytes) -> bytes:
    block = block.replace(b"\t", b" ").replace(NO_BREAK_SPACE.encode(), b" ")
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")


def _is_full(cells: pl.DataFrame) -> bool:
    """Whether each line that is not blank has each cell, and no more."""
    *counts, overflow = (column.count() for column in cells if column.name != LINE)
    return len(set(counts)) == 1 and overflow == 0


def drop_filler(cells: pl.DataFrame, names: list[str] | None, plain: bool = False) -> pl.DataFrame:
    """Trim cells, and drop blank rows and the headers that joined files repeat."""
    text = pl.col(pl.String)
    if not plain:
        trimmed = text.str.strip_chars().str.strip_chars("\0\ufeff")
        cells = cells.with_columns(pl.when(trimmed != "").then(trimmed))
    if all(column.has_nulls() for column in cells if column.name != LINE):
        cells = cells.filter(pl.any_horizontal(text.is_not_null()))
    named = [(f"c{index}", name) for index, name in enumerate(names or []) if name]
    if len(named) > 1 and (cells[named[0][0]] == named[0][1]).any():
        cells = cells.filter(~pl.all_horizontal(pl.col(column).eq_missing(name) for column, name in named))
    return cells


def _without_overflow(table: Table, options: ReadOptions) -> Table:
    """A row with too many cells is shifted, unless `--columns` shows that the surplus lies at its end."""
    cells, faults = table.cells, list(table.faults)
    order = roles.by_position(options.columns)
    width = cells.width - 2
    harmless = table.names is None and order and (len(order) < width or order[-1] not in ("source", "target"))
    harmless = harmless or (table.implied and width > len(table.implied)) or order[-1:] == [roles.IGNORE]
    if not harmless and cells[_OVERFLOW].count():
        message = (
            f"the row has more than the table's {width} cells. Put quotes around a cell that holds the "
            "separator, or end --columns with _ to ignore the surplus."
        )
        long = pl.col(_OVERFLOW).is_not_null()
        faults += [Fault(line, "too many cells", message) for line in cells.filter(long)[LINE]]
        cells = cells.filter(~long)
    return replace(
        table, cells=pl.DataFrame([it for it in cells if it.name != _OVERFLOW]), faults=sorted(faults)
    )


def _with_attributes(block: bytes, line: int, dialect: Dialect, content: Content) -> Table:
    """Lines such as `a b {'weight': 2}`."""
    lines = pl.Series(_blank_comments(block, SPACE, None).decode().split("\n")[:-1], dtype=pl.String)
    keys = lines.str.extract_all(r"'\w+':").explode().drop_nulls().unique().sort()
    columns = {"source": lines.str.extract(r"^(\S+)"), "target": lines.str.extract(r"^\S+ (\S+) \{")}
    for key in keys.head(MAX_ATTRIBUTES):
        columns.setdefault(key[1:-2], lines.str.extract(key + r" (?:np\.\w+\()?'?([^,'})]*)"))
    cells = drop_filler(numbered(pl.DataFrame(columns), line), None)
    return Table(content.name, dialect.form, cells, list(columns), sparse=True, notes=content.notes)
