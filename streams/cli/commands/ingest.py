"""`driftgraph ingest`."""

from typing import Annotated

import typer

from streams.cli import running


def ingest(
    config: running.ConfigFile,
    names: running.StreamNames = None,
    close: running.Close = False,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for a store's other writer.")] = 600,
    retries: Annotated[int, typer.Option(min=0, help="How often to try again while a source is down.")] = 3,
) -> None:
    """Take all complete input, whatever the schedule, and exit: for cron or Airflow."""
    from streams.config import load_config
    from streams.ingestion import describe, run_with_retries
    from streams.ingestion.words import one_line, printable, warnings_of
    from streams.stopping import stop_on_signals

    failed = False
    with stop_on_signals() as stop:
        for stream in load_config(config).choose(names):
            try:
                with running.progress_bar() as progress:
                    outcome = run_with_retries(
                        stream, retries, close=close, wait=wait, stop=stop, progress=progress
                    )
            except Exception as error:  # one stream's failure, of any kind, must not stop the others
                typer.echo(printable(f"driftgraph: {stream.name}: {describe(stream, error)}"), err=True)
                failed = True
            else:
                typer.echo(f"{stream.name}: {one_line(outcome)}")
                for warning in warnings_of(outcome):
                    typer.echo(f"{stream.name}: {warning}", err=True)
            if stop.is_set():
                raise typer.Exit(running.STOPPED)
    raise typer.Exit(failed)
