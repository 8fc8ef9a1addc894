"""Cells as a format gave them, before they mean anything, and the sieve that checks them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from tracker.errors import InputError

LINE = "line"
SHOWN_CHARACTERS = 60


class Fault(NamedTuple):
    """A line that could not be cut into cells."""

    line: int
    reason: str
    message: str


class Undecided(InputError):
    """Values that read two ways. Other rows of the stream may yet settle `option`."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


@dataclass(frozen=True)
class Table:
    """A block of a source. `cells` has the columns c0, c1, ... and `line`, which counts from 1."""

    name: str
    form: str
    cells: pl.DataFrame
    names: Sequence[str] | None
    place: str = "line"
    implied: Sequence[str] = ()
    """The roles that the format gives its columns, where it has no header."""
    index_columns: int = 0
    header_lines: int = 0
    separator: str = ""
    plain: bool = False
    """The cells are ASCII with no space and no list separator, so ids need no tidying."""
    typed: bool = False
    """The ids have types of their own, which the library keeps."""
    sparse: bool = False
    """Rows are records, in which an absent weight is 1."""
    bipartite: bool = False
    loners: Sequence[Any] = ()
    faults: Sequence[Fault] = ()
    notes: Sequence[str] = ()
    total: int | None = None
    """The number of rows, where one row of the source made several here."""

    @property
    def width(self) -> int:
        return self.cells.width - 1

    def label(self, position: int) -> str:
        return (self.names[position] if self.names else "") or f"column {position + 1}"

    def where(self, line: int) -> str:
        return f"{self.name}, {self.place} {line}"


def numbered(frame: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    """A frame in the shape of `Table.cells`."""
    renamed = pl.DataFrame([column.alias(f"c{index}") for index, column in enumerate(frame)])
    return renamed.with_columns(pl.int_range(first, first + frame.height, eager=True).alias(LINE))


def shown(value: Any) -> str:
    """A user's value in a message: quoted, short, and with no character that a terminal would obey."""
    text = str(value)
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")


@dataclass
class Sieve:
    """A table's rows on their way through the checks. Each one that leaves is counted, once."""

    table: Table
    frame: pl.DataFrame
    skip_bad_rows: bool
    known: dict[str, Any]
    """What the stream's values have proved so far, such as `day_first`."""
    repeated_lines: bool = False
    set_aside: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def mask(self, test: pl.Expr | pl.Series) -> pl.Series:
        values = test if isinstance(test, pl.Series) else self.frame.select(test).to_series()
        return values.fill_null(False)

    def _count(self) -> int:
        return self.frame[LINE].drop_nulls().n_unique() if self.repeated_lines else self.frame.height

    def drop(self, test: pl.Expr | pl.Series, reason: str) -> None:
        """Set rows aside. A line with several pairs counts only once it has lost them all."""
        mask = self.mask(test)
        if mask.any():
            before = self._count()
            self.frame = self.frame.filter(~mask)
            self.set_aside += Counter({reason: before - self._count()})

    def first(self, test: pl.Expr | pl.Series) -> dict[str, Any] | None:
        mask = self.mask(test)
        return self.frame.row(int(mask.arg_true()[0]), named=True) if mask.any() else None

    def reject(
        self, test: pl.Expr | pl.Series, reason: str, explain: Callable[[dict[str, Any]], str]
    ) -> None:
        """Refuse the source at its first bad row, or set such rows aside if the user chose that."""
        mask = self.mask(test)
        if (row := self.first(mask)) is None:
            return
        self.complain(Fault(row[LINE], reason, explain(row)))
        self.drop(mask, reason)

    def complain(self, fault: Fault) -> None:
        where = self.table.where(fault.line)
        if not self.skip_bad_rows:
            raise InputError(f"{where}: {fault.message} To set such rows aside, pass --skip-bad-rows.")
        if fault.reason not in self.set_aside:
            self.notes.append(f"Set aside, {fault.reason}: the first is {where}.")
