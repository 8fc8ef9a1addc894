"""Many streams at once, on dask.distributed. Each stream is one task.

Dask may run a task again when it loses a worker. That is safe, because a stream's run holds its store's
writer lock and counts only what the store has not counted yet.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from streams.ingestion import Outcome, describe, run_stream
from streams.settings import Stream
from tracker.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Job = Callable[[Stream], Outcome]

LOOPBACK = "127.0.0.1"
_THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")
_LOCAL_CONFIG = {
    # Dask serves status pages even with no dashboard, and without a password.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # No stream queues behind a long one, or shares the blame when another kills its worker.
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Result:
    """A stream's outcome, or why it has none, in words that hold no secret."""

    stream: Stream
    outcome: Outcome | None = None
    error: str = ""


def check_choice(workers: int | None, address: str | None) -> None:
    """Refuse, before any work is done, what `connect` could not do."""
    if workers is not None and address is not None:
        raise InputError("--workers starts a cluster, and --cluster joins one. Give only one of them.")
    if workers is not None and workers < 1:
        raise InputError(f"--workers is {workers}. Give 1 or more.")
    if address is not None and not address.strip():
        raise InputError("--cluster is empty. Give the scheduler's address, such as tls://scheduler:8786.")
    needed = ["distributed", "cryptography"] if workers else ["distributed"] if address else []
    if not all(map(find_spec, needed)):
        raise InputError(
            'A cluster needs the `cluster` extra. In the checkout, run: pip install ".[cluster]"'
        )


def run_streams(
    streams: Sequence[Stream], job: Job = run_stream, workers: int | None = None, address: str | None = None
) -> Iterator[Result]:
    """Run `job` on each stream, and yield the results as they come. One failure stops no other stream.

    `workers` starts that many local processes, and `address` joins a scheduler. With neither, the streams
    run here, one after another.
    """
    check_choice(workers, address)
    if not streams or (workers is None and address is None):
        yield from (_attempt(stream, job) for stream in streams)
        return
    with connect(workers and min(workers, len(streams)), address) as client:
        yield from run_on(client, streams, job)


@contextmanager
def connect(workers: int | None = None, address: str | None = None) -> Iterator[Client]:
    """A client of the scheduler at `address`, or of a private local cluster that ends with it."""
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if workers:
            stack.enter_context(dask.config.set(_LOCAL_CONFIG))
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                # Whoever reaches a scheduler can run code on it. This run's own keys keep other users out.
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                memory_limit=0,  # An equal share would kill the one large stream among small ones.
                env=dict.fromkeys(_THREAD_SETTINGS, str(max(1, CPU_COUNT // workers))),
                silence_logs=logging.CRITICAL,
            )
            client = Client(stack.enter_context(local), set_as_default=False)
        else:
            client = _join(str(address))
        yield stack.enter_context(client)


def _join(address: str) -> Client:
    from distributed import Client, Security
    from distributed.comm import resolve_address

    try:
        # A Client that fails on either of these takes a minute to close.
        authority = Security().get_tls_config_for_role("client")["ca_file"]
        if resolve_address(address).startswith("tls://") and not authority:
            raise ValueError("Dask's distributed.comm.tls settings name no certificate")
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        message = f"cannot join the cluster at {address}: {error}. Check the address and TLS settings."
        raise InputError(message) from None


def run_on(client: Client, streams: Sequence[Stream], job: Job = run_stream) -> Iterator[Result]:
    """As `run_streams`, on a client of your own."""
    from distributed import KilledWorker, as_completed

    with ExitStack() as stack:
        beacon_in = cache(lambda folder: stack.enter_context(_beacon(folder)))
        stream_of = {}
        for stream in streams:
            anchored = _anchored(stream)
            try:
                beacon = beacon_in(anchored.store.parent)
            except OSError as error:
                yield Result(stream, error=f"cannot write in {anchored.store.parent}: {error.strerror}.")
            else:
                stream_of[client.submit(_on_worker, anchored, beacon, job, pure=False)] = stream
        futures = list(stream_of)
        stack.callback(client.cancel, futures)
        for future in as_completed(futures, loop=client.loop):
            stream = stream_of[future]
            try:
                result = Result(stream, *future.result())
            except KilledWorker:
                reason = "its worker died each time, perhaps for lack of memory. Give it more, and run again."
                result = Result(stream, error=reason)
            except Exception as error:  # such as a lost scheduler, or a worker without driftgraph
                result = Result(stream, error=f"the cluster could not run it: {describe(stream, error)}")
            yield result


def _anchored(stream: Stream) -> Stream:
    """The stream with absolute paths, as a worker has a working folder of its own."""
    paths = {"store": stream.store, "folder": stream.folder, "features": stream.features}
    return stream.model_copy(update={name: path.absolute() for name, path in paths.items() if path})


@contextmanager
def _beacon(folder: Path) -> Iterator[Path]:
    """A new file in `folder`. A worker that cannot see it would write a second store on its own disk."""
    folder.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=folder, prefix=".driftgraph-") as file:
        yield Path(file.name)


def _on_worker(stream: Stream, beacon: Path, job: Job) -> tuple[Outcome | None, str]:
    if not beacon.exists():
        return None, f"a worker does not share {beacon.parent}. Mount it at that path on every machine."
    result = _attempt(stream, job)
    return result.outcome, result.error


def _attempt(stream: Stream, job: Job) -> Result:
    try:
        return Result(stream, job(stream))
    except Exception as error:  # Raised on a worker, it would reach Dask's logs with its secrets.
        return Result(stream, error=describe(stream, error))
