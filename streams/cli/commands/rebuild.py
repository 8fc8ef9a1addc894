"""`driftgraph rebuild`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streams.cli import running
from streams.cli.read_options import with_read_options


@running.with_settings
@with_read_options
def rebuild(
    origin: Annotated[Path, typer.Argument(help="A config file, or a store that `track` wrote.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new store.")],
    reading: dict[str, Any],
    settings: dict[str, Any],
    files: Annotated[
        list[str] | None, typer.Argument(help="For a store: the files to read, if not those that it counted.")
    ] = None,
    name: Annotated[str | None, typer.Option("--stream", help="Which of the config's streams.")] = None,
) -> None:
    """Compute a stream afresh after a correction or a change of settings, keeping its community ids."""
    from streams.ingestion import rebuilding
    from streams.ingestion.words import LISTED, printable, summary
    from streams.store import open_store

    changes = reading | settings
    by_hand = origin.is_dir()
    if by_hand:
        old, stream = origin, rebuilding.from_store(origin, out, files or [], changes)
    else:
        old, stream = rebuilding.from_config(origin, name, out, files or [], changes)
    with running.progress_bar() as progress:
        done = rebuilding.rebuild(old, stream, strict=by_hand, progress=progress)
    typer.echo("\n".join(summary(done.outcome, open_store(stream.store))))
    if done.outcome.steps > done.outcome.provisional:
        typer.echo(f"Communities that keep their id: {done.carried:,}. With a new id: {done.fresh:,}.")
    else:
        typer.echo("No step has closed yet, so no community keeps its id. Rebuild later to carry them over.")
    if done.missing:
        listed = ", ".join(done.missing[:LISTED]) + ", ..." * (len(done.missing) > LISTED)
        typer.echo(printable(f"Counted in the old store only ({len(done.missing):,}): {listed}"), err=True)
    switch = "" if by_hand else f" Point the stream's `store` at {out} to go on from the new one."
    typer.echo(printable(f"{old} is unchanged.{switch}"))
