"""`driftgraph inspect`: how files are read, before anything is tracked."""

from typing import Annotated, Any

import typer

from streams.cli.read_options import with_read_options


@with_read_options
def inspect(
    files: Annotated[list[str], typer.Argument(help="Files, folders or globs; - is standard input.")],
    reading: dict[str, Any],
) -> None:
    """Show how edge data is read: roles, time span, nodes, rows set aside and a window to try."""
    from streams.reading import ReadOptions
    from streams.reading.survey import describe, survey

    typer.echo(describe(survey(files, ReadOptions.of(**reading))))
