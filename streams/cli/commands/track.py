"""`driftgraph track`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streams.cli import many, running
from streams.cli.read_options import with_read_options


@running.with_settings
@with_read_options
def track(
    files: Annotated[list[str], typer.Argument(help="Edge files, folders or globs; - is standard input.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The store: a new folder, or one to add to.")],
    reading: dict[str, Any],
    settings: dict[str, Any],
    close: running.Close = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Let later data inform each step. The store cannot be added to.")
    ] = False,
    nodes: Annotated[
        Path | None, typer.Option(help="For the report: a table of node ids, names and attributes.")
    ] = None,
    anonymise: Annotated[
        bool,
        typer.Option("--anonymise", "--anonymize", help="Leave every node id and name out of the report."),
    ] = False,
    report: Annotated[bool, typer.Option(help="Write STORE/report.html.")] = True,
    by: many.By = None,
    workers: many.Workers = None,
    cluster: many.Cluster = None,
) -> None:
    """Track the communities in edge files, into a store. Run it again to add what is new."""
    from streams.ingestion import tracking
    from streams.ingestion.words import printable, summary
    from streams.reading import read_table
    from streams.stopping import stop_on_signals
    from streams.store import open_store

    stream = tracking.files_stream(files, out, **reading, **settings, **({} if by is None else {"by": by}))
    names = None if nodes is None else read_table(nodes)
    if (by, workers, cluster) != (None, None, None):
        choices = {"close": close, "offline": offline, "report": report, "anonymise": anonymise}
        raise typer.Exit(many.track_by_key(stream, workers, cluster, names=names, **choices))
    with running.progress_bar() as progress:
        if offline:
            outcome = tracking.track_offline(stream)
        else:
            with stop_on_signals() as stop:
                outcome = tracking.track_stream(stream, close=close, stop=stop, progress=progress)
    page = tracking.write_report(stream.store, names, anonymise) if report and not outcome.stopped else None
    typer.echo("\n".join(summary(outcome, open_store(stream.store))))
    if page:
        typer.echo(printable(f"Report: {page}"))
    if outcome.stopped:
        raise typer.Exit(running.STOPPED)
