"""`driftgraph status`."""

from pathlib import Path
from typing import Annotated

import typer


def status(
    store: Annotated[Path, typer.Argument(help="A store, as `track`, `ingest` or `serve` wrote it.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if the last run failed or an input needs mending.")
    ] = False,
) -> None:
    """Show how far a store has come, and which inputs were set aside and why."""
    from streams.ingestion.words import status_lines
    from streams.store.status import read_status

    found = read_status(store)
    typer.echo(found.model_dump_json(indent=2) if as_json else "\n".join(status_lines(found)))
    if check and found.needs_attention:
        raise typer.Exit(1)
