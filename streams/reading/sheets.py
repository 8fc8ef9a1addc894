"""Excel and OpenDocument workbooks to cells."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress

import fastexcel
import polars as pl

from streams.reading import limits
from streams.reading.delimited import drop_filler
from streams.reading.dialect import is_comment
from streams.reading.header import SAMPLE_ROWS, Row, find_heading, usual_header
from streams.reading.options import ReadOptions
from streams.reading.table import LINE, Table, numbered, shown
from streams.reading.unpack import BLOCK_BYTES, DAMAGE, HEAD_BYTES, Content
from tracker.errors import InputError

_NO_DATE = "1899-12-31 "  # how a cell with only a time of day reads
_MIDNIGHT = " 00:00:00"
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(content: Content, options: ReadOptions) -> Iterator[Table]:
    data = content.whole()
    _check_extent(data, content.name)
    try:
        book = fastexcel.read_excel(data)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(
                f"{content.name}: there is no sheet {shown(options.sheet)}. "
                f"Pass --sheet with one of {', '.join(map(shown, book.sheet_names))}."
            )
        names = book.sheet_names if options.sheet is None else [options.sheet]
        sheets = {name: _cells(book, name, options.skip_lines) for name in names}
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{content.name}: the workbook cannot be read ({cause}). Save it as CSV.") from None
    samples = {name: _sample(cells) for name, cells in sheets.items() if not cells.is_empty()}
    fitting = [name for name, rows in samples.items() if usual_header(rows, options.columns) is not None]
    candidates = fitting or list(samples)
    if len(candidates) > 1:
        raise InputError(
            f"{content.name}: the sheets {', '.join(map(shown, candidates))} could each hold the rows. "
            "Choose one with --sheet NAME."
        )
    for name in candidates:
        heading = find_heading(samples[name], options, content.name)
        columns = [f"c{index}" for index in range(heading.width)]
        cells = sheets[name].filter(pl.col(LINE) > heading.last_line).select(*columns, LINE)
        cells = drop_filler(cells, heading.names, plain=True)
        text = pl.col(pl.String)
        days = text.str.contains(rf"^\d{{4}}-\d\d-\d\d{_MIDNIGHT}$").all()
        cells = cells.with_columns(
            pl.when(days).then(text.str.strip_suffix(_MIDNIGHT)).otherwise(text.str.strip_prefix(_NO_DATE))
        )
        form = f"a workbook, sheet {shown(name)}"
        yield Table(
            content.name,
            form,
            cells,
            heading.names,
            "row",
            index_columns=heading.index_columns,
            notes=heading.notes,
        )


def _check_extent(data: bytes, name: str) -> None:
    """A sheet is loaded as one rectangle, so a stray cell in a far corner would fill the memory."""
    with suppress(*DAMAGE), zipfile.ZipFile(io.BytesIO(data)) as book:  # damage is for the parser to name
        for member in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, book.namelist()):
            with book.open(member) as sheet:
                text = sheet.read(HEAD_BYTES)
                stated = _DIMENSION.search(text)
                if stated and _area(stated[1], int(stated[2])) <= limits.MAX_SHEET_CELLS:
                    continue
                # The stated size counts cells that have only a format, and those cost nothing.
                column, row = b"A", 0
                while text:
                    cells = _FILLED_CELL.findall(text)
                    column = max({column, *(cell[0] for cell in cells)}, key=lambda it: (len(it), it))
                    row = max(row, int(cells[-1][1])) if cells else row
                    text = (more := sheet.read(BLOCK_BYTES)) and text[-HEAD_BYTES:] + more
            if _area(column, row) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{name}: a sheet has cells as far as column {column.decode()} and row {row:,}, and the "
                    f"limit is {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _area(column: bytes, row: int) -> int:
    return row * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))


def _cells(book: fastexcel.ExcelReader, name: str, skip: int) -> pl.DataFrame:
    frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    if frame.is_empty():
        return frame
    cells = drop_filler(numbered(frame).slice(skip), None)
    alone = cells.filter(
        pl.col("c0").is_not_null() & (pl.sum_horizontal(pl.col(pl.String).is_not_null()) == 1)
    )
    comments = [line for text, line in alone.select("c0", LINE).iter_rows() if is_comment(text, "\0", 2)]
    return cells.filter(~pl.col(LINE).is_in(comments))


def _sample(cells: pl.DataFrame) -> list[Row]:
    return [Row(row[-1], [cell or "" for cell in row[:-1]]) for row in cells.head(SAMPLE_ROWS).iter_rows()]
