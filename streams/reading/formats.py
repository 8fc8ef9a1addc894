"""Which reader a source needs. A file's first bytes decide, so a wrong extension does no harm."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from streams.reading.delimited import read_delimited
from streams.reading.frames import from_python, read_columnar
from streams.reading.options import ReadOptions
from streams.reading.records import NODE_LINK_KEYS, read_json, read_json_lines
from streams.reading.table import LINE, Table, numbered
from streams.reading.unpack import Blob, Content, contents
from tracker.errors import InputError

Reader = Callable[[Content, ReadOptions], Iterator[Table]]

_UNSUPPORTED = {
    rb"\x28\xb5\x2f\xfd": "a Zstandard file. Unpack it first, or pipe it in and name the file -",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive. Unpack it, and name the folder",
    rb"SQLite format 3": "a database. Export the rows as CSV, or use a stream with a SQL source",
    rb"%PDF-|\x89PNG|\xff\xd8\xff|\x93NUMPY|\x80[\x02-\x05]": "no table. Save the edges as CSV or Parquet",
}
_XML = rb"<(\?xml|!--|!DOCTYPE|(\w+:)?(graphml|gexf)\b|html\b)"
_GML = rb"(?:(?:#|Creator\b|Version\b)[^\r\n]*[\r\n]\s*)*graph\s*\["
_REMARKS = rb"(?:(?:#|//|```)[^\r\n]*[\r\n]\s*)*"
_NESTED_ROWS = rb'\{[^\r\n]*"(%s)"\s*:\s*\[\s*\{' % "|".join(NODE_LINK_KEYS).encode()
_JSON = _REMARKS + rb'(\[\s*(\{\s*"|\]\s*$)|\{[ \t]*[\r\n]|%s)' % _NESTED_ROWS
_JSON_LINES = _REMARKS + rb'\{\s*"'
EMPTY = "an empty file"


def _reader(content: Content) -> Reader:
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, content.head):
            raise InputError(f"{content.name}: this is {what}.")
    if re.match(rb"PAR1\x15|ARROW1\0", content.head):
        return read_columnar
    if content.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from streams.reading.sheets import read_workbook

        return read_workbook
    head = content.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")  # also under UTF-16
    if re.match(_XML, head) or re.match(_GML, head):
        from streams.reading.graphs import read_gml, read_xml

        return read_xml if head.startswith(b"<") else read_gml
    if re.match(_JSON, head) and not re.match(rb"\{.*\}\s*[\r\n]\s*\{", head):
        return read_json
    return read_json_lines if re.match(_JSON_LINES, head) else read_delimited


def parts(source: Any, options: ReadOptions, name: str | None = None) -> Iterator[Iterator[Table]]:
    """The blocks of each file in a source. Only a zip archive holds more than one file."""
    if isinstance(source, bytes):
        source = Blob(name or "the data", source)
    elif hasattr(source, "read") and not hasattr(source, "columns"):
        data = source.read()
        label = name or str(getattr(source, "name", "the data"))
        source = Blob(label, data.encode() if isinstance(data, str) else data)
    if isinstance(source, str | os.PathLike | Blob):
        for content in contents(source if isinstance(source, Blob) else Path(source)):
            yield _at_least_one(_reader(content)(content, options), content.name)
    else:
        yield from_python(source, name or "the data", options)


def _at_least_one(tables: Iterator[Table], name: str) -> Iterator[Table]:
    nothing = numbered(pl.DataFrame(schema={"source": pl.String, "target": pl.String}))
    yield next(tables, Table(name, EMPTY, nothing, None))
    yield from tables


def read_table(source: Any, **options: Any) -> pl.DataFrame:
    """A plain table with a header, such as node attributes. Every cell is text, or null where empty."""
    frames = []
    for tables in parts(source, ReadOptions.of(**{"header": True, **options})):
        for table in tables:
            if table.form == EMPTY:
                raise InputError(f"{table.name}: the file is empty. Export it again.")
            for fault in table.faults[:1]:
                raise InputError(f"{table.where(fault.line)}: {fault.message}")
            names = [table.label(position) for position in range(table.width)]
            for name, count in Counter(names).most_common(1):
                if count > 1:
                    raise InputError(f"{table.name}: {count} columns are named {name!r}. Rename all but one.")
            columns = [
                _as_text(cells).alias(name) for name, cells in zip(names, table.cells.drop(LINE), strict=True)
            ]
            frames.append(pl.DataFrame(columns[table.index_columns if len(columns) > 2 else 0 :]))
    return pl.concat(frames, how="diagonal")


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(
            [None if value is None else str(value) for value in column.to_list()], dtype=pl.String
        )
    return column.cast(pl.String).str.normalize("NFC").replace("", None)
