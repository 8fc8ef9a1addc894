"""`driftgraph export`."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer


def export(
    store: Annotated[Path, typer.Argument(help="A store, as `track` or `ingest` wrote it.")],
    what: Annotated[
        str, typer.Argument(help="memberships, events, moves, communities, steps, positions or alluvial.")
    ] = "memberships",
    format: Annotated[
        str | None,
        typer.Option(
            help="csv, parquet, jsonl or xlsx; gexf for memberships or communities; svg for the alluvial. "
            "By default, what the name of --out implies, or csv."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. By default, standard output.")
    ] = None,
    step: Annotated[int | None, typer.Option(help="Only this step of a table; -1 is the last.")] = None,
    nodes: Annotated[
        Path | None, typer.Option(help="For gexf and svg: a table of node ids, names and attributes.")
    ] = None,
    edges: Annotated[
        list[str] | None,
        typer.Option(help="For gexf: a file or glob that was tracked, to add its edges. May be repeated."),
    ] = None,
) -> None:
    """Write a table of results, the alluvial as SVG, or a dynamic graph for Gephi."""
    from streams import open_store
    from streams.reading import read_table
    from tracker import InputError
    from tracker.report.files import replacing
    from tracker.report.formats import choose_format, write_export

    chosen = choose_format(what, format, out)
    if out is None and chosen in ("parquet", "xlsx") and sys.stdout.isatty():
        raise InputError(f"{chosen} is not text. Write it to a file with --out {what}.{chosen}.")
    timeline = open_store(store)
    table = None if nodes is None else read_table(nodes)
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as file:
        notice = write_export(
            timeline, what, chosen, file, step, table, _windows(store, edges) if edges else None
        )
        file.flush()
    if notice:
        typer.echo(notice, err=True)


def _windows(store: Path, files: list[str]) -> Iterable[object]:
    """The files, cut into windows by the settings that the store was made with."""
    from streams import read
    from streams.reading import ReadOptions
    from streams.store.reader import reading

    with reading(store) as record:
        settings = record.get("settings", {})
    return read(files, **{name: settings[name] for name in settings.keys() & ReadOptions.model_fields})
