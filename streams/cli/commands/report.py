"""`driftgraph report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    store: Annotated[Path, typer.Argument(help="A store, as `track` or `ingest` wrote it.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The HTML file to write.")] = Path("report.html"),
    nodes: Annotated[
        Path | None, typer.Option(help="A table of node ids, with display names and attributes.")
    ] = None,
    anonymise: Annotated[
        bool, typer.Option("--anonymise", "--anonymize", help="Leave out every node id and name.")
    ] = False,
    title: Annotated[
        str | None, typer.Option(help="Shown at the top. Unless anonymised, the store's name by default.")
    ] = None,
) -> None:
    """Write a store's timeline as one HTML file that works offline."""
    from streams import open_store
    from streams.reading import read_table

    if title is None and not anonymise:
        title = store.resolve().name
    open_store(store).report(out, None if nodes is None else read_table(nodes), anonymise, title)
    typer.echo(f"Wrote {out}", err=not out.is_file())
