"""The HTTP API, and the server that runs it beside the scheduler."""

import logging
import os
import socket
from collections.abc import Mapping
from importlib.metadata import version

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from streams.config import Config
from streams.service import metrics, posting, results
from streams.service.guard import Guard, is_loopback
from streams.service.models import StreamStatus
from streams.service.supervisor import Runner, supervising
from streams.stopping import stop_on_signals
from streams.store.reader import reading
from streams.store.status import read_status
from tracker.errors import InputError

log = logging.getLogger("driftgraph")

TOKEN_VARIABLE = "DRIFTGRAPH_TOKEN"
# Shorter tokens can be guessed.
TOKEN_LENGTH = 16
# Requests under way get this long after SIGTERM. The steps in hand get as long as they need.
GRACE_SECONDS = 5

router = APIRouter(tags=["service"])


def _status(runner: Runner) -> StreamStatus:
    name = runner.stream.name
    try:
        store = read_status(runner.stream.store)
    except (InputError, OSError) as error:
        return StreamStatus(name=name, error=str(error), store=None)
    return StreamStatus(name=name, error=runner.error or store.error, store=store)


@router.get("/streams")
def streams(request: Request) -> list[StreamStatus]:
    """The state of every stream."""
    return [_status(runner) for runner in request.app.state.runners.values()]


@router.get("/streams/{name}")
def stream(runner: results.Named) -> StreamStatus:
    """What `driftgraph status` shows."""
    return _status(runner)


@router.get("/health")
async def health(request: Request, response: Response) -> dict[str, bool]:
    """200 while the scheduler runs. A failing stream does not count, as a restart would not mend it."""
    alive = all(runner.is_alive() for runner in request.app.state.runners.values())
    response.status_code = 200 if alive else 503
    return {"healthy": alive}


@router.get("/ready")
def ready(request: Request, response: Response) -> dict[str, bool]:
    """200 when every store can be read."""
    try:
        for runner in request.app.state.runners.values():
            with reading(runner.stream.store):
                pass
    except (InputError, OSError):
        response.status_code = 503
        return {"ready": False}
    return {"ready": True}


@router.get("/metrics", response_class=Response)
def prometheus_metrics(request: Request) -> Response:
    """Lag, step time, rows set aside and more, in Prometheus's text format."""
    return Response(metrics.exposition(streams(request)), media_type=CONTENT_TYPE_LATEST)


def _unavailable(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503)


def build_app(runners: Mapping[str, Runner], token: str | None, max_post_bytes: int) -> FastAPI:
    # No /docs: that page would run another site's script with the right to read every stream.
    app = FastAPI(title="driftgraph", version=version("driftgraph"), docs_url=None, redoc_url=None)
    app.state.runners, app.state.max_post_bytes, app.state.reports = runners, max_post_bytes, {}
    for routes in (router, results.router, posting.router):
        app.include_router(routes)
    for error in (InputError, OSError):
        app.add_exception_handler(error, _unavailable)
    app.add_middleware(Guard, token=token)
    return app


def token_for(host: str) -> str | None:
    """The API's token. Only loopback may go without one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if (token is None and not is_loopback(host)) or (token is not None and len(token) < TOKEN_LENGTH):
        need = f"{host or 'every address'} can be reached from other machines, so the API needs a token"
        raise InputError(
            f"{'the token is too short' if token else need}. "
            f"Set {TOKEN_VARIABLE} to {TOKEN_LENGTH} or more random characters."
        )
    return token


def serve(config: Config) -> None:
    """Run until SIGTERM or Ctrl-C."""
    host, port = config.service.host, config.service.port
    token = token_for(host)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Choose another."
        ) from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for its header's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, stop_on_signals() as stop, supervising(config) as runners:
        app = build_app(runners, token, config.service.max_post_bytes)
        settings = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        log.info("serving on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        if not stop.is_set():
            uvicorn.Server(settings).run([listener])
        log.info("stopping after the steps in hand")
