"""The rows of a SQL query, followed by a cursor column.

`cursor > last` would lose the rows that share the last value, and those whose transaction commits
after a later one. So each poll reads the newest `overlap` rows again, and leaves out those that it
recognises by checksum. Rows that turn up further back are found by counting, and reported.
"""

from __future__ import annotations

import re
import time
import zlib
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from uuid import UUID

import polars as pl
import sqlalchemy as sa

from streams import secrets
from streams.settings import Stream
from streams.sources import SourceDownError
from streams.store.notices import Kind
from tracker.errors import InputError

if TYPE_CHECKING:
    from streams.ingestion.intake import Intake

BATCH_ROWS = 100_000
CONNECT_SECONDS = 10
# Counting the rows behind the floor takes longer as the table grows. Once a count takes this long,
SLOW_COUNT_SECONDS = 0.2
# counts are spaced out to take this share of the time.
COUNT_SHARE = 0.01
BEHIND = "rows behind the cursor"
_PARSERS: dict[str, Any] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "UUID": UUID,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


class Cursor:
    """Every row from `floor` up that was counted is in `seen`, as a checksum under its cursor value."""

    def __init__(self, saved: dict[str, Any], overlap: int) -> None:
        self._floor: list[str] | None = saved.get("floor")
        self._unvisited: dict[str, list[int]] = saved.get("seen", {})
        self._visited: deque[tuple[Any, Sequence[Any], list[int] | None]] = deque()
        self._size = 0
        self._overlap = overlap
        self._advanced = False
        self.behind: int = saved.get("behind", 0)  # how many rows are known to lie below the floor
        self.count_at: float = saved.get("count_at", 0.0)

    @property
    def floor(self) -> Any:
        if self._advanced:
            return self._visited[0][0]
        return self._floor and _PARSERS[self._floor[0]](self._floor[1])

    @property
    def found_rows(self) -> bool:
        return bool(self._visited)

    def visit(self, value: Any, rows: Sequence[Any]) -> tuple[Sequence[Any], int]:
        """Of all the rows at one value, those not counted yet, and how many counted rows are missing."""
        unmatched, missing, sums = rows, 0, None
        if self._unvisited and (before := self._unvisited.pop(_label(value), None)):
            left, unmatched = Counter(before), []
            for row in rows:
                if left[checksum := _checksum(row)]:
                    left[checksum] -= 1
                else:
                    unmatched.append(row)
            missing = left.total()
            # Rows that were only deleted stay known, in case the table is being loaded again.
            sums = [*map(_checksum, rows), *list(left.elements())[len(unmatched) :]]
        self._visited.append((value, rows, sums))
        self._size += len(rows)
        while self._size - len(self._visited[0][1]) >= self._overlap:
            passed = len(self._visited.popleft()[1])
            self._size, self.behind = self._size - passed, self.behind + passed
            self._advanced = True
        return unmatched, missing

    def saved(self, finished: bool) -> dict[str, Any]:
        floor = [type(self.floor).__name__, str(self.floor)] if self._advanced else self._floor
        seen = {} if finished and self._advanced else dict(self._unvisited)
        for value, rows, sums in self._visited:
            seen[_label(value)] = sums or list(map(_checksum, rows))
        return {"floor": floor, "seen": seen, "behind": self.behind, "count_at": self.count_at}


def _label(value: Any) -> str:
    """Text that is the same for a moment, whatever the zone that the server shows it in."""
    return repr(value.timestamp()) if isinstance(value, datetime) and value.tzinfo else str(value)


def _checksum(row: Sequence[Any]) -> int:
    return zlib.crc32("\t".join(map(_label, row)).encode())


def poll_query(intake: Intake) -> Generator[None]:
    stream, store = intake.stream, intake.store
    saved = store.get("cursor", {})
    cursor = Cursor(saved, stream.overlap)
    key: Any = sa.column(str(stream.cursor))
    # SQLAlchemy would take `:name` inside the user's text for a parameter.
    query = re.sub(r"(?<![:\w\\]):(?=\w)", r"\\:", str(stream.query).strip().rstrip(";"))
    table = sa.text(f"({query}\n) rows_of_query")
    newer = key.is_not(None) if cursor.floor is None else key >= cursor.floor
    with _connection(stream) as connection:
        count = sa.select(sa.func.count()).select_from(table)
        _report_nulls(intake, connection.scalar(count.where(key.is_(None))))
        select: Any = sa.select(sa.literal_column("*")).select_from(table).where(newer).order_by(key)
        result = connection.execution_options(yield_per=BATCH_ROWS).execute(select)
        names = list(result.keys())
        if stream.cursor not in names:
            raise InputError(
                f"the query has no column {stream.cursor!r} for `cursor`. It has {', '.join(names)}."
            )
        batch: list[Any] = []
        for value, group in groupby(result, itemgetter(names.index(stream.cursor))):
            if type(value).__name__ not in _PARSERS:
                raise InputError(f"`cursor` must be a column of numbers, times or text, and holds {value!r}.")
            unmatched, missing = cursor.visit(value, list(group))
            if corrected := min(missing, len(unmatched)):
                reason = (
                    "rows changed after they were counted. `driftgraph rebuild` counts them as they are now"
                )
                intake.refuse(f"{stream.cursor} = {value}", Kind.REWRITTEN, reason, corrected)
            batch += unmatched[corrected:]
            if len(batch) >= BATCH_ROWS:
                _take(intake, names, batch)
                store.set("cursor", cursor.saved(finished=False))
                batch = []
                yield
        # An empty table may be being loaded again, so its count says nothing.
        if cursor.found_rows and cursor.floor is not None and (began := time.time()) >= cursor.count_at:
            _report_missed(intake, cursor, connection.scalar(count.where(key < cursor.floor)) or 0)
            took = time.time() - began
            cursor.count_at = began + took / COUNT_SHARE if took >= SLOW_COUNT_SECONDS else 0.0
    if batch:
        _take(intake, names, batch)
    if (now := cursor.saved(finished=True)) != store.get("cursor"):
        store.set("cursor", now)


def _take(intake: Intake, names: list[str], rows: list[Any]) -> None:
    """A bad row cannot be moved out of the way like a file, so it is set aside alone."""
    cursor = str(intake.stream.cursor)
    at = names.index(cursor)
    name = f"{cursor} {rows[0][at]} to {rows[-1][at]}"
    frame = pl.DataFrame(
        [_column(name, values) for name, values in zip(names, zip(*rows, strict=True), strict=True)]
    )
    batches = list(intake.read(frame, skip_bad_rows=True))
    if any("time" not in batch.frame.columns for batch in batches):
        raise InputError('the query has no time column. Select one, and name it: columns = "time=NAME".')
    intake.take(name, batches)


def _column(name: str, values: Sequence[Any]) -> pl.Series:
    return pl.Series(
        name, [str(value) if isinstance(value, UUID) else value for value in values], strict=False
    )


def _report_nulls(intake: Intake, count: int | None) -> None:
    name = f"{intake.stream.cursor} is null"
    if count:
        intake.refuse(
            name, Kind.SET_ASIDE, f"{count:,} rows have no cursor value. Give each a new one", count
        )
    else:
        intake.notices.clear(name)


def _report_missed(intake: Intake, cursor: Cursor, behind: int) -> None:
    """Fewer rows behind the floor are old ones that were deleted. More have committed too late."""
    missed, cursor.behind = behind - cursor.behind, behind
    if missed > 0:
        missed += earlier.rows if (earlier := intake.notices.get(BEHIND)) else 0
        reason = (
            f"{missed:,} appeared more than `overlap` rows back, and are not counted. "
            "`driftgraph rebuild` counts them. Raise `overlap`, or choose a `cursor` that only grows"
        )
        intake.refuse(BEHIND, Kind.SET_ASIDE, reason, missed)


@contextmanager
def _connection(stream: Stream) -> Iterator[sa.Connection]:
    try:
        with _engine(stream).connect() as connection:
            yield connection
    except sa.exc.SQLAlchemyError as error:
        cause = stream.redact(" ".join(str(getattr(error, "orig", None) or error).split()))
        # `from None`: the original's text may hold a secret.
        raise SourceDownError(f"cannot query {stream.sources[0]}: {cause}") from None


def _engine(stream: Stream) -> sa.Engine:
    try:
        url = sa.make_url(re.sub("^postgres://", "postgresql://", secrets.expand_url(stream.sources[0])))
        if url.get_backend_name() == "sqlite":
            # Read-only, or SQLite would make an empty database of a mistyped path.
            file = (stream.folder / (url.database or "")).absolute().as_uri()
            url = url.set(database=file, query={"mode": "ro", "uri": "true"})
        elif url.get_driver_name().startswith("psycopg"):
            url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
        return sa.create_engine(url, poolclass=sa.NullPool)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{stream.sources[0]} needs its driver: {error}. Install it with pip.") from None
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            f"{stream.sources[0]} is not a SQLAlchemy URL. Write it as postgresql://user:${{PASSWORD}}@host/name."
        ) from None
