"""The route that takes rows."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from streams.ingestion.intake import check_timing
from streams.reading import read_batches
from streams.service.models import Receipt
from streams.service.results import Named
from streams.settings import Stream
from streams.sources.posts import as_source
from streams.store.inbox import open_inbox
from streams.store.position import Position
from streams.store.reader import reading
from tracker.errors import InputError

router = APIRouter(prefix="/streams/{name}", tags=["input"])

# Neither is a type that a web page may send to another site without asking it first.
FORMATS = {"application/json": "json", "text/csv": "csv"}
_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "array", "items": {"type": "object"}},
            "example": [{"time": "2025-01-06T09:30:00Z", "source": "ann", "target": "bo"}],
        },
        "text/csv": {
            "schema": {"type": "string"},
            "example": "time,source,target\n2025-01-06T09:30:00Z,ann,bo\n",
        },
    },
}


@router.post("/rows", status_code=202, openapi_extra={"requestBody": _BODY})
async def post_rows(
    runner: Named,
    request: Request,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Receipt:
    """Add rows, all or none. They are on disk before the reply, and a retry with the same key is safe."""
    if runner.stream.kind != "http":
        raise HTTPException(409, 'This stream has another source. Posts go to a stream with source = "http".')
    form = FORMATS.get(request.headers.get("content-type", "").partition(";")[0].strip().lower())
    if form is None or request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, f"Send {' or '.join(FORMATS)}, uncompressed.")
    body = await _body(request, request.app.state.max_post_bytes)
    receipt = await run_in_threadpool(_keep, runner.stream, idempotency_key, form, body)
    runner.posted()
    return receipt


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"A post may hold {limit:,} bytes. Send the rows in several.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _keep(stream: Stream, key: str | None, form: str, body: bytes) -> Receipt:
    rows = _checked_rows(stream, form, body)
    with open_inbox(stream.store) as inbox:
        post, is_new = inbox.add(key, rows, form, body)
    if post.body != body:
        raise HTTPException(409, "This Idempotency-Key was used for other rows. Give each post its own.")
    return Receipt(post=post.number, rows=post.rows, duplicate=not is_new)


def _checked_rows(stream: Stream, form: str, body: bytes) -> int:
    """Read the rows as ingestion will, so that the sender hears of a fault while it can still mend it."""
    with reading(stream.store) as store:
        position = Position.of(store)
    count = 0
    try:
        for batch in read_batches(
            [as_source(form, body)], stream.reading.model_copy(update=position.settled)
        ):
            check_timing("the body", batch.frame, position.timing)
            count += batch.total
    except InputError as error:
        raise HTTPException(422, str(error)) from error
    return count
