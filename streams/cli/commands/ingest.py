"""`driftgraph ingest`."""

from functools import partial
from typing import Annotated

import typer

from streams.cli import many, running


def ingest(
    config: running.ConfigFile,
    names: running.StreamNames = None,
    close: running.Close = False,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for a store's other writer.")] = 600,
    retries: Annotated[int, typer.Option(min=0, help="How often to try again while a source is down.")] = 3,
    workers: many.Workers = None,
    cluster: many.Cluster = None,
) -> None:
    """Take all complete input, whatever the schedule, and exit: for cron or Airflow."""
    from streams.cluster import run_streams
    from streams.config import load_config
    from streams.ingestion import run_with_retries
    from streams.stopping import stop_on_signals

    chosen = load_config(config).choose(names)
    job = partial(run_with_retries, retries=retries, close=close, wait=wait)
    if (workers, cluster) != (None, None):
        raise typer.Exit(many.tell(run_streams(chosen, job, workers, cluster)))
    failed = False
    with stop_on_signals() as stop:
        for stream in chosen:
            with running.progress_bar() as progress:
                results = list(run_streams([stream], partial(job, stop=stop, progress=progress)))
            failed |= many.tell(results)
            if stop.is_set():
                raise typer.Exit(running.STOPPED)
    raise typer.Exit(failed)
