"""Rows posted over HTTP, taken from the store's inbox in the order that they came."""

from __future__ import annotations

import json
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streams.reading import Blob
from streams.store.inbox import Inbox, open_inbox, read_inbox
from streams.store.notices import Kind
from streams.store.writer import Writer
from tracker.errors import InputError

if TYPE_CHECKING:
    from streams.ingestion.intake import Intake


def as_source(form: str, body: bytes) -> Any:
    """A post's body as something that the reader takes."""
    if form == "csv":
        if b"\0" in body:  # packed bytes would get past the limit on a post's size
            raise InputError("the body is not UTF-8 text. Send the rows uncompressed.")
        return Blob("body.csv", body)
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from error
    rows = rows.get("rows") if isinstance(rows, dict) else rows
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError('the body must be a list of objects, such as [{"source": "a", "target": "b"}]')
    return rows


def poll_posts(intake: Intake) -> Generator[None]:
    store = intake.store
    with open_inbox(store.folder) as inbox:
        _inherit(store, inbox)
        taken, last = store.get("last_post", 0), inbox.last()
        intake.expected = last - taken
        yield
        for post in inbox.between(taken, last):
            name = f"post {post.number}"
            try:
                intake.take(name, intake.read(as_source(post.format, post.body)))
            except InputError as error:
                intake.refuse(name, Kind.SET_ASIDE, str(error), post.rows)
            store.set("last_post", post.number)
            yield


def _inherit(store: Writer, inbox: Inbox) -> None:
    """Copy the posts of the store that this one was rebuilt from, those that came since included."""
    if (origin := store.get("rebuilt_from")) is None:
        return
    with read_inbox(Path(origin["store"])) as old:
        if old is None or store.folder.samefile(origin["store"]):
            return
        last = old.last()
        for post in old.between(origin["last_post"], last):
            inbox.add(post.key, post.rows, post.format, post.body)
    store.set("rebuilt_from", origin | {"last_post": last})
