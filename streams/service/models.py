"""The shapes of the API's replies. A row has the columns of its table."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, create_model

from streams.store.status import Status
from tracker import tables


def _row(name: str, table: str, without: str = "") -> Any:
    columns: dict[str, Any] = {
        column: ((list[int] if dtype.is_nested() else dtype.to_python()) | None, ...)
        for column, dtype in tables.COLUMNS[table].items()
        if column != without
    }
    return create_model(name, step=(int, ...), time=(datetime | int | float | None, ...), **columns)


if TYPE_CHECKING:
    Step = Any
    Community = Any
    Membership = Any
    Event = Any
else:
    Step = _row("Step", "steps")
    Community = _row("Community", "communities")
    Membership = _row("Membership", "memberships")
    Event = _row("Event", "events", without="members")


class StreamStatus(BaseModel):
    name: str
    error: str | None = Field(description="Why the last run failed, if it did.")
    store: Status | None = Field(description="Null if the store cannot be read.")


class Steps(BaseModel):
    steps: list[Step]
    total: int


class Communities(BaseModel):
    step: int
    provisional: bool
    communities: list[Community]


class Members(BaseModel):
    step: int
    provisional: bool
    total: int
    members: list[Membership]


class History(BaseModel):
    history: list[Membership]
    before: int | None = Field(description="Pass it as `before` for earlier steps. Null at the first step.")


class Events(BaseModel):
    events: list[Event] = Field(description="Events of closed steps. Each is given once.")
    cursor: int = Field(description="Pass it as `cursor` to get the events that follow.")
    provisional: list[Event] = Field(description="On the last page: events that may yet change or vanish.")


class Receipt(BaseModel):
    post: int
    rows: int
    duplicate: bool = Field(description="This key was posted before, and the rows were not stored again.")
