"""Numbers written with a decimal point or a decimal comma, and the weights among them."""

from __future__ import annotations

import polars as pl

from streams.reading.options import ReadOptions
from streams.reading.table import LINE, Sieve, Undecided, shown
from tracker.errors import InputError

_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d*)?$"
_COMMA_SEPARATED_LOCALE = ";"  # spreadsheets write semicolons where the comma is the decimal mark


def as_numbers(sieve: Sieve, column: pl.Series, decimal_comma: bool | None) -> pl.Series:
    """A column as Int64 or Float64, and null where a cell is no number."""
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64)
    text = column.cast(pl.String)
    kinds = (
        [pl.Int64]
        if decimal_comma or sieve.table.separator == _COMMA_SEPARATED_LOCALE
        else [pl.Int64, pl.Float64]
    )
    for kind in kinds:
        if text.head(100).cast(kind, strict=False).null_count() == text.head(100).null_count():
            numbers = text.cast(kind, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
    return _by_convention(sieve, text, decimal_comma)


def _by_convention(sieve: Sieve, column: pl.Series, decimal_comma: bool | None) -> pl.Series:
    text = column.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-", literal=True)
    spaced = text.str.contains(_GROUPED.format("[ '’]", "[.,]"))
    text = text.str.replace_all("[ '’]", "").zip_with(spaced.fill_null(False), text)
    point, comma = _read(text, ",", r"\."), _read(text, r"\.", ",")
    if decimal_comma is None:
        only_point = (point.is_not_null() & comma.is_null()).any()
        only_comma = (comma.is_not_null() & point.is_null()).any()
        if only_point != only_comma:
            sieve.known["decimal_comma"] = only_comma
        differing = point.is_finite() & (point != comma)
        if sieve.table.separator != _COMMA_SEPARATED_LOCALE and not only_comma:
            differing &= text.str.contains(",", literal=True)
        if (row := sieve.first(differing)) is None:
            if only_comma:
                sieve.notes.append("Numbers are read with a decimal comma.")
            return point.fill_null(comma)
        if (only_point and only_comma) or "decimal_comma" not in sieve.known:
            raise Undecided(
                f"{sieve.table.where(row[LINE])}: {shown(row[column.name])} is ambiguous, as its mark "
                "may set off thousands or decimals. Pass --decimal-comma or --decimal-point.",
                "decimal_comma",
            )
        decimal_comma = sieve.known["decimal_comma"]
    if decimal_comma:
        sieve.notes.append("Numbers are read with a decimal comma.")
    return comma if decimal_comma else point


def _read(text: pl.Series, thousands: str, decimal: str) -> pl.Series:
    grouped = text.str.contains(_GROUPED.format(thousands, decimal)).fill_null(False)
    bare = text.str.replace_all(thousands, "").zip_with(grouped, text.str.replace_all(thousands, "?"))
    return bare.str.replace(decimal, ".").cast(pl.Float64, strict=False)


def read_weights(sieve: Sieve, options: ReadOptions) -> None:
    """Set `weight`: finite and, unless the user chose otherwise, not negative."""
    if "weight" not in sieve.frame.columns or options.negative == "ignore-weights":
        sieve.frame = sieve.frame.with_columns(weight=pl.lit(1.0))
        return
    written = sieve.frame["weight"]
    weights = as_numbers(sieve, written, options.decimal_comma).cast(pl.Float64)
    if sieve.table.sparse:
        weights = weights.set(written.is_null(), 1.0)
    sieve.frame = sieve.frame.with_columns(weight=weights, written=written)
    sieve.reject(~weights.is_finite().fill_null(False), "unreadable weight", _unreadable)
    negative = pl.col("weight") < 0
    if options.negative == "keep-positive":
        sieve.drop(negative, "negative weight")
    elif options.negative == "refuse" and (row := sieve.first(negative)):
        raise InputError(
            f"{sieve.table.where(row[LINE])}: the weight {row['weight']:g} is negative, and a weight must "
            "say how strong a tie is. Pass --negative ignore-weights to count each row once, or "
            "--negative keep-positive to keep only the positive rows."
        )


def _unreadable(row: dict[str, object]) -> str:
    cause = "is empty" if row["written"] in (None, "") else f"{shown(row['written'])} is not a finite number"
    return f"the weight {cause}. Write a number, or pass --negative ignore-weights to count each row once."
