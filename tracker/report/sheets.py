"""A result table as CSV, Parquet, JSON Lines or xlsx."""

from __future__ import annotations

import io
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from tracker.errors import InputError

# Spreadsheets also take the full-width signs. A cell that already looks guarded is guarded again,
# so that two ids never become one.
FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# None of these can call a function or reach another program.
PHONE_OR_NUMBER = r"[+-][0-9 ().-]*(?:[0-9.][eE][+-]?[0-9]+)?"
HANDLE = r"@[\w.@-]*"
HARMLESS = rf"^(?:{PHONE_OR_NUMBER}|{HANDLE})$"

SHEET_ROWS = 1_048_575  # Excel's limit, less the header
CELL_CHARACTERS = 16_000  # Excel holds 32,767 UTF-16 units, and a character may take two


def write_csv(table: pl.LazyFrame, file: BinaryIO) -> int:
    """Put an apostrophe before each cell that a spreadsheet could run, and return how many there were."""
    text = cs.string()
    runnable = text.str.contains(FORMULA) & ~text.str.contains(HARMLESS)
    flat = _flattened(table)
    file.write(flat.clear().collect().write_csv().encode())
    guarded = 0
    for batch in flat.collect_batches():
        guarded += int(batch.select(runnable.sum()).to_numpy().sum())
        safe = batch.with_columns(pl.when(~runnable).then(text).otherwise("'" + text))
        file.write(safe.write_csv(include_header=False).encode())
    return guarded


def write_jsonl(table: pl.LazyFrame, file: BinaryIO) -> None:
    for batch in table.with_columns(_iso_times(table)).collect_batches():
        file.write(batch.write_ndjson().encode())


def write_parquet(table: pl.LazyFrame, file: BinaryIO) -> None:
    table.sink_parquet(file)


def write_xlsx(table: pl.LazyFrame, file: BinaryIO, sheet_name: str) -> None:
    """Ids, times and lists are text cells, which a spreadsheet neither runs nor rounds."""
    import xlsxwriter

    rows = table.select(pl.len()).collect().item()
    if rows > SHEET_ROWS:
        raise InputError(
            f"{sheet_name} has {rows:,} rows, and a sheet holds {SHEET_ROWS:,}. "
            "Export one step, or use csv or parquet."
        )
    frame = _flattened(table).with_columns(cs.by_name("node", require_all=False).cast(pl.String)).collect()
    frame = frame.select(part for column in frame for part in _spilled(column))
    # By way of text, so that a float32's 0.9 does not become 0.899999976.
    frame = frame.with_columns(cs.by_dtype(pl.Float32).cast(pl.String).cast(pl.Float64))
    whole = io.BytesIO()
    with xlsxwriter.Workbook(whole, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, as_text = book.add_worksheet(sheet_name), book.add_format({"num_format": "@"})
        sheet.set_column(0, frame.width - 1, 14)
        sheet.set_column(1, 1, 26)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows, frame.width - 1)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for row, values in enumerate(frame.iter_rows(), start=1):
            for column, value in enumerate(values):
                if isinstance(value, str):
                    sheet.write_string(row, column, value, as_text)
                else:
                    sheet.write(row, column, value)
    file.write(whole.getbuffer())


def _spilled(column: pl.Series) -> list[pl.Series]:
    """A column whose text is too long for a cell goes on in `NAME 2`, `NAME 3` and so on."""
    longest = column.str.len_chars().max() if column.dtype == pl.String else None
    if not isinstance(longest, int) or longest <= CELL_CHARACTERS:
        return [column]
    return [
        column.str.slice(start, CELL_CHARACTERS).alias(f"{column.name} {part}" if start else column.name)
        for part, start in enumerate(range(0, longest, CELL_CHARACTERS), start=1)
    ]


def _flattened(table: pl.LazyFrame) -> pl.LazyFrame:
    """Lists as JSON and times as ISO 8601."""
    lists = [name for name, dtype in table.collect_schema().items() if isinstance(dtype, pl.List)]
    as_json = [
        pl.struct(v=name).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}").alias(name)
        for name in lists
    ]
    return table.with_columns(*as_json, _iso_times(table))


def _iso_times(table: pl.LazyFrame) -> pl.Expr:
    dtype = table.collect_schema()["time"]
    if not isinstance(dtype, pl.Datetime):
        return pl.col("time")
    return pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
