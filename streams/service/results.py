"""The routes that read a stream's results."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse

from streams.service import models
from streams.service.supervisor import Runner
from streams.store import open_store, queries
from streams.store.position import Position
from streams.store.reader import LAST_STEP, Reader, reading

router = APIRouter(prefix="/streams/{name}", tags=["results"])


async def find_runner(name: str, request: Request) -> Runner:
    if name not in request.app.state.runners:
        raise HTTPException(404, "There is no such stream. /streams lists them.")
    return request.app.state.runners[name]


Named = Annotated[Runner, Depends(find_runner)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Number = Annotated[int, Query(ge=0, lt=LAST_STEP)]
AtStep = Annotated[int | None, Query(ge=0, lt=LAST_STEP, description="The newest step if left out.")]


@contextmanager
def _at(runner: Runner, step: int | None) -> Iterator[tuple[Reader, int]]:
    with reading(runner.stream.store) as store:
        count = store.step_count()
        if (step or 0) >= count:
            raise HTTPException(404, f"There is no such step. The stream has {count}, numbered from 0.")
        yield store, count - 1 if step is None else step


@router.get("/steps", response_model=models.Steps)
def steps(
    runner: Named,
    first: Annotated[
        int | None, Query(ge=0, lt=LAST_STEP, description="The newest steps if left out.")
    ] = None,
    limit: Limit = 100,
) -> Any:
    """Each step's figures, oldest first."""
    with reading(runner.stream.store) as store:
        total = store.step_count()
        first = max(total - limit, 0) if first is None else first
        return {"steps": queries.steps(store, first, limit).to_dicts(), "total": total}


@router.get("/communities", response_model=models.Communities)
def communities(runner: Named, step: AtStep = None) -> Any:
    """The communities of one step."""
    with _at(runner, step) as (store, step):
        found = queries.at_step(store, "communities", step)
        return {"step": step, "provisional": step >= store.closed_steps(), "communities": found.to_dicts()}


@router.get("/communities/{community}/members", response_model=models.Members)
def members(
    runner: Named,
    community: Annotated[int, Path(ge=0, lt=LAST_STEP)],
    step: AtStep = None,
    offset: Number = 0,
    limit: Limit = 1000,
) -> Any:
    """A community's members at one step. Give `step` when paging, as the newest one moves on."""
    with _at(runner, step) as (store, step):
        found = queries.at_step(store, "memberships", step, community)
        if found.is_empty():
            raise HTTPException(404, f"There is no community {community} at step {step}.")
        return {
            "step": step,
            "provisional": step >= store.closed_steps(),
            "total": found.height,
            "members": found.slice(offset, limit).to_dicts(),
        }


@router.get("/nodes/{node:path}/history", response_model=models.History)
def history(
    runner: Named,
    node: str,
    before: Annotated[int, Query(ge=1, le=LAST_STEP, description="Only steps before this one.")] = LAST_STEP,
    limit: Annotated[int | None, Query(ge=1, le=10_000)] = None,
) -> Any:
    """A node's path through the newest `limit` steps: by default 100, or fewer in a large graph."""
    with reading(runner.stream.store) as store:
        found, first = queries.history(store, node, min(before, store.step_count()) - 1, limit)
        return {"history": found.to_dicts(), "before": first or None}


@router.get("/events", response_model=models.Events)
def events(runner: Named, cursor: Number = 0, limit: Limit = 1000) -> Any:
    """Events since a cursor. Start with none, and keep the one that each reply gives."""
    with reading(runner.stream.store) as store:
        found, cursor = queries.closed_events(store, cursor, limit)
        closed = store.closed_steps()
        unsure = store.scan("events", closed).drop("members").collect().to_dicts() if cursor >= closed else []
        return {"events": found.to_dicts(), "cursor": cursor, "provisional": unsure}


_drawing = threading.Lock()


@router.get("/report", response_class=HTMLResponse)
def report(runner: Named, request: Request) -> str:
    """The interactive report. It is drawn once for each state of the store."""
    stream, drawn = runner.stream, request.app.state.reports
    with _drawing:
        with _at(runner, None) as (store, step):
            state = (step, Position.of(store))
        if stream.name not in drawn or drawn[stream.name][0] != state:
            drawn[stream.name] = (state, open_store(stream.store).report(title=stream.name))
        return drawn[stream.name][1]
