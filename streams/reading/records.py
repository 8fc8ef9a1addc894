"""JSON Lines, JSON arrays and lists of dicts to cells."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from streams.reading.options import ReadOptions
from streams.reading.roles import by_name, by_position, role_of, squash
from streams.reading.table import LINE, Fault, Table, numbered
from streams.reading.unpack import Content, count_lines, join_document
from tracker.errors import InputError

NODE_LINK_KEYS = ("edges", "links", "rows", "data", "records")


def _parse(text: bytes) -> Any:
    return json.loads(text, parse_int=str)  # ids keep every digit


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(value, default=str, ensure_ascii=False)
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def from_records(records: Sequence[Any], name: str, form: str = "rows", place: str = "row") -> Table:
    """Dicts as text cells, so that they read as the same rows in a file would.

    A missing key is null and a null value is "", as only a missing weight has a default.
    """
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"{name}, {place} {index + 1}: this is no object with a source and a target.")
    keys = list(dict.fromkeys(key for record in records for key in record)) or ["source", "target"]
    try:
        columns = [
            pl.Series(str(at), [_cell(row[key]) if key in row else None for row in records], pl.String)
            for at, key in enumerate(keys)
        ]
    except UnicodeError:
        raise InputError(
            f"{name}: a text holds half of a surrogate pair. Export it as valid Unicode."
        ) from None
    return Table(name, form, numbered(pl.DataFrame(columns)), list(map(str, keys)), place, sparse=True)


def read_json(content: Content, options: ReadOptions) -> Iterator[Table]:
    """An array of objects, alone or under a key such as `links`."""
    try:
        document = _parse(join_document(content.utf8(options.encoding), content.name))
    except (json.JSONDecodeError, RecursionError) as error:
        where = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{content.name}{where}: this is not valid JSON. Mend or export it again.") from None
    if isinstance(document, dict):
        lists = [document[key] for key in NODE_LINK_KEYS if isinstance(document.get(key), list)]
        document = lists[0] if lists else [document]
    yield from_records(document, content.name, "JSON", "record")


def read_json_lines(content: Content, options: ReadOptions) -> Iterator[Table]:
    keys: list[str] = []
    for line, block in content.blocks(options.encoding):
        cells = _by_polars(block, keys, options)
        faults: list[Fault] = []
        if cells is not None:
            keys, cells = cells.columns, numbered(cells, line + content.line_offset)
        else:
            records, faults = _by_json(block, line + content.line_offset)
            table = from_records([dict.fromkeys(keys), *records.values()], content.name)
            if not records and not faults:
                continue
            keys = list(table.names or ())
            cells = table.cells.slice(1).with_columns(pl.Series(LINE, list(records), pl.Int64))
        yield Table(content.name, "JSON Lines", cells, keys, sparse=True, faults=faults, notes=content.notes)


def _by_polars(block: bytes, keys: list[str], options: ReadOptions) -> pl.DataFrame | None:
    """The block's cells, if each line is an object. polars cannot tell a null weight from none."""
    try:
        found = pl.scan_ndjson(io.BytesIO(block), infer_schema_length=None).collect_schema().names()
        cells = pl.read_ndjson(io.BytesIO(block), schema=dict.fromkeys([*keys, *found], pl.String))
    except pl.exceptions.PolarsError:
        return None
    named = {squash(name) for role, name in by_name(options.columns) if role == "weight"}
    weights = [
        name
        for name in cells.columns
        if role_of(name) == "weight" or squash(name) in named or "weight" in by_position(options.columns)
    ]
    doubtful = b"null" in block and any(cells[name].has_nulls() for name in weights)
    return cells if cells.height == count_lines(block) and not doubtful else None


def _by_json(block: bytes, first_line: int) -> tuple[dict[int, Any], list[Fault]]:
    records, faults = {}, []
    for line, text in enumerate(block.split(b"\n"), first_line):
        if not text.strip() or text.lstrip().startswith((b"#", b"//", b"```")):
            continue
        try:
            record = _parse(text.rstrip().removesuffix(b","))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records[line] = record
        else:
            faults.append(Fault(line, "not JSON", "this is no JSON object. Write one whole object a line."))
    return records, faults
