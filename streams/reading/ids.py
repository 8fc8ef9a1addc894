"""Node ids: exact as written, never null, and one to a cell."""

from __future__ import annotations

import json
import re
import unicodedata

import polars as pl

from streams.reading.options import ReadOptions
from streams.reading.roles import squash
from streams.reading.table import LINE, Sieve, shown
from tracker.errors import InputError

ENDS = ("source", "target")
NO_SPLIT = "none"
RECIPIENT_MARK = "\x1f"  # joins an event id and a recipient
EXACT_FLOATS: dict[type, int] = {
    pl.Float32: 2**24,
    pl.Float64: 2**53,
}  # above these, floats skip whole numbers
ORDINARY_MARK_SHARE = 0.25  # a mark that senders' ids hold nearly as often is part of the ids
_LIST_MARKS = [";", "|", ","]
SAMPLE_IDS = 2000  # a lost id that is common enough to tie groups together shows among this many
# What databases and pandas write for a missing value, and what a spreadsheet leaves of a long number.
_LOST = r"^(NULL|null|\\N|nan|NaN|None|<NA>|#N/A|\d[.,]\d+E\+\d\d)$"
_WHOLE = r"^-?\d+$"
_WHOLE_FLOAT = r"^-?\d+\.0$"
_LIST = r"""^\[\s*(["'\d].*)?\]$"""


def as_ids(sieve: Sieve, column: pl.Series, keep_type: bool) -> pl.Series:
    """A column as ids: text, or the integers that a frame holds."""
    if isinstance(column.dtype, pl.List):
        return column if keep_type else column.cast(pl.List(pl.String))
    if column.dtype.is_float():  # pandas makes floats of integers that have a gap
        column = column.fill_nan(None)
        if (row := sieve.first(column.abs() > EXACT_FLOATS.get(type(column.dtype), 2**11))) is not None:
            raise InputError(
                f"{sieve.table.where(row[LINE])}: this id is a float too large to be exact. "
                "Load the ids as text or as integers."
            )
        column = column.cast(pl.Int64) if (column == column.floor()).all() else column
    if keep_type and column.dtype.is_integer():
        return column
    if column.dtype == pl.Object:
        column = pl.Series([None if value is None else str(value) for value in column], dtype=pl.String)
    try:
        text = column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{sieve.table.name}: ids of type {column.dtype} cannot be read. Make them text."
        ) from None
    return text if keep_type or sieve.table.plain or column.dtype.is_integer() else _tidy(text)


def _tidy(text: pl.Series) -> pl.Series:
    """Without the spaces around it, and with one spelling of each accent."""
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    return text.replace("", None) if (text == "").any() else text


def read_ids(
    sieve: Sieve, targets: list[pl.Series], label: str, options: ReadOptions, keep_type: bool
) -> None:
    """Set `source` and `target`, with a row for each recipient, and set aside excluded nodes."""
    sieve.frame = sieve.frame.with_columns(source=as_ids(sieve, sieve.frame["source"], keep_type))
    targets = [_recipients(sieve, as_ids(sieve, column, keep_type), label, options) for column in targets]
    if len(targets) > 1 or isinstance(targets[0].dtype, pl.List):
        _one_row_each(sieve, targets, keep_type)
    else:
        sieve.frame = sieve.frame.with_columns(target=targets[0])
    kinds = {sieve.frame[end].dtype for end in ENDS}
    if len(kinds) > 1:
        sieve.frame = sieve.frame.cast(dict.fromkeys(ENDS, pl.String if pl.String in kinds else pl.Int128))
    sieve.reject(pl.any_horizontal(pl.col(ENDS).is_null()), "no id", lambda row: _no_id(sieve, row))
    if not sieve.table.typed and sieve.frame.height and sieve.frame["source"].dtype == pl.String:
        _join_floats(sieve)
        _note_lost_ids(sieve, options)
    if sieve.table.separator and not sieve.table.plain:
        sieve.reject(
            pl.any_horizontal(pl.col(ENDS).str.contains("\n", literal=True)),
            "broken quotes",
            lambda row: "an id holds a line break, which points to an open quote. Close it, or mend the id.",
        )
    if options.exclude:
        excluded = [unicodedata.normalize("NFC", node) for node in options.exclude]
        sieve.drop(pl.any_horizontal(pl.col(ENDS).cast(pl.String).is_in(excluded)), "excluded")
    if sieve.table.bipartite:
        sieve.frame = sieve.frame.with_columns(
            source="left:" + pl.col("source"), target="right:" + pl.col("target")
        )
        sieve.notes.append("The two sides are numbered apart, so their ids start with left: and right:.")


def _join_floats(sieve: Sieve) -> None:
    """pandas saves a column that once had a gap as 7.0, which would make two nodes of each."""
    for floats, wholes in (ENDS, ENDS[::-1]):
        ours, theirs = sieve.frame[floats], sieve.frame[wholes]
        if (
            ours[0].endswith(".0")
            and ours.str.contains(_WHOLE_FLOAT).all()
            and theirs.str.contains(_WHOLE).all()
        ):
            sieve.frame = sieve.frame.with_columns(ours.str.strip_suffix(".0"))
            sieve.notes.append(f"The {floats} ids are read without their .0, like the {wholes} ids.")


def _note_lost_ids(sieve: Sieve, options: ReadOptions) -> None:
    ids = pl.concat([sieve.frame[end].head(SAMPLE_IDS) for end in ENDS])
    lost = set(ids.filter(ids.str.contains(_LOST))) - set(options.exclude or ())
    if rounded := {node for node in lost if node[0].isdigit()}:
        sieve.notes.append(
            f"Ids such as {shown(min(rounded))} look rounded by a spreadsheet, which makes one node of many. "
            "Export them again, as text."
        )
    sieve.notes += [
        f"{node} is read as a node. If it stands for a missing id, pass --exclude '{node}'."
        for node in sorted(lost - rounded)
    ]


def _no_id(sieve: Sieve, row: dict[str, object]) -> str:
    remedy = "Fill it in."
    if sieve.table.separator and sieve.table.names is None and row[LINE] == sieve.frame[LINE][0]:
        remedy = "Fill it in, or pass --skip-lines N if this is a title."
    return f"the {'source' if row['source'] is None else 'target'} id is empty. {remedy}"


def _recipients(sieve: Sieve, column: pl.Series, label: str, options: ReadOptions) -> pl.Series:
    """The column as lists, where its cells list recipients."""
    mark = options.recipients
    if column.dtype != pl.String or mark == NO_SPLIT or (sieve.table.plain and mark is None):
        return column
    if (
        column.str.starts_with("[").any()
        and (sieve.table.sparse or mark)
        and column.str.contains(_LIST).any()
    ):
        return pl.Series([_parse_list(cell) for cell in column], dtype=pl.List(pl.String))
    if mark is None:
        mark = _find_mark(sieve, column, label)
    if mark is None:
        return column
    sieve.notes.append(f"Recipients are split at {shown(mark)}.")
    if mark == ",":  # "Lee, Ann" <ann@example.org>
        return column.str.extract_all(r'(?:"[^"]*"|[^,])+')
    return column.str.split(mark)


def _parse_list(cell: str | None) -> list[str] | None:
    """A JSON array, or a list as Python prints it."""
    if cell is None or not re.match(_LIST, cell):
        return None if cell is None else [cell]
    try:
        return [str(item) for item in json.loads(cell, parse_int=str, parse_float=str) if item is not None]
    except (ValueError, RecursionError):
        return [item.strip().strip("'\"") for item in cell[1:-1].split(",")]


def _find_mark(sieve: Sieve, column: pl.Series, label: str) -> str | None:
    """`Lee, Ann` is one id and `ann;bob` may be two. A list shows by naming ids that also stand alone."""
    if not column.str.contains_any(_LIST_MARKS).any():  # one pass settles the usual case
        return None
    for mark in _LIST_MARKS:
        marked = column.str.contains(mark, literal=True)
        if not marked.any():
            continue
        sources = sieve.frame["source"].cast(pl.String)
        if sources.str.contains(mark, literal=True).sum() >= int(marked.sum()) * ORDINARY_MARK_SHARE:
            continue
        if squash(label) in ("recipients", "receivers"):
            return mark
        alone = pl.concat([sources.unique(), column.filter(~marked).unique()]).implode()
        cells = column.filter(marked).unique(maintain_order=True)
        pieces = cells.str.split(mark).list.eval(pl.element().str.strip_chars(" []'\""))
        known = pieces.list.eval(pl.element().is_in(pl.lit(alone))).list.any()
        addressed = mark == ";" and squash(label) in ("to", "recipient", "receiver")
        lists = cells.filter(known | (cells.str.count_matches("@", literal=True) > 1) | addressed)
        if lists.len() and (row := sieve.first(column == lists[0])):
            raise InputError(
                f"{sieve.table.where(row[LINE])}: the target {shown(lists[0])} looks like a list of "
                f"recipients. Pass --recipients '{mark}' to split it, "
                f"or --recipients {NO_SPLIT} if it is one id."
            )
    return None


def _one_row_each(sieve: Sieve, targets: list[pl.Series], keep_type: bool) -> None:
    lists = [pl.lit(it).fill_null([]) if isinstance(it.dtype, pl.List) else pl.lit(it) for it in targets]
    frame = sieve.frame.with_columns(target=pl.concat_list(lists)).explode("target", empty_as_null=True)
    if frame["target"].dtype == pl.String:
        frame = frame.with_columns(target=_tidy(frame["target"]))
    named = pl.col("target").is_not_null()
    frame = frame.filter(named | ~named.any().over(LINE)).unique([LINE, "target"], maintain_order=True)
    if "id" in frame.columns:  # one event, so one id, has become several rows
        several = pl.len().over(LINE) > 1
        frame = frame.with_columns(
            id=pl.when(several).then(pl.concat_str("id", "target", separator=RECIPIENT_MARK)).otherwise("id")
        )
    sieve.frame, sieve.repeated_lines = frame, True
