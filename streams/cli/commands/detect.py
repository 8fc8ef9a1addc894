"""`driftgraph detect`: the communities of one graph."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.read_options import with_read_options

if TYPE_CHECKING:
    from streams.reading import Rows
    from tracker.family.static import Detection

SHOWN_ZETAS = 12


@with_read_options
def detect(
    file: Annotated[str, typer.Argument(help="An edge list, GML or GraphML; - is standard input.")],
    reading: dict[str, Any],
    communities: Annotated[
        int | None, typer.Option("--communities", "-k", help="How many. By default, as the graph shows.")
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            help="bethe-hessian, or for comparison fixed-bethe-hessian, laplacian, normalised-laplacian, "
            "regularised-laplacian or modularity."
        ),
    ] = "bethe-hessian",
    refine: Annotated[str | None, typer.Option(help="mincut, to refine with MinCutPool.")] = None,
    features: Annotated[
        Path | None, typer.Option(help="For --refine: a table of node features, with a node column.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    seed: int = 0,
    format: Annotated[
        str | None,
        typer.Option(help="csv, parquet, jsonl or xlsx. By default, what the name of --out implies, or csv."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. By default, standard output.")
    ] = None,
) -> None:
    """Find the communities of one graph. Times are ignored, and weights may be negative."""
    import tracker
    from streams.reading import ReadOptions, Rows, expand, read_batches, read_table
    from tracker.report.files import replacing
    from tracker.report.formats import TABLE_FORMATS, choose_format, write_export
    from tracker.tables import stamp

    chosen = choose_format("memberships", format, out)
    if chosen not in TABLE_FORMATS:
        raise tracker.InputError(f"detect writes a table. Give one of: {', '.join(TABLE_FORMATS)}.")
    if out is None and chosen in ("parquet", "xlsx") and sys.stdout.isatty():
        raise tracker.InputError(f"{chosen} is not text. Write it to a file with --out communities.{chosen}.")
    if out is not None and out.exists() and Path(file).exists() and out.samefile(file):
        raise tracker.InputError(f"--out would overwrite the graph, {file}. Give another name.")
    if "every" in reading:
        raise tracker.InputError("detect takes one graph, so it has no windows. Use track for --every.")
    options = ReadOptions.of(**{"negative": "keep", **reading})
    rows = Rows.concat(list(read_batches(expand([file]), options)))
    table = None if features is None else read_table(features)
    found = tracker.detect(
        rows.frame, communities, method=method, features=table, refine=refine, device=device, seed=seed
    )
    result = tracker.Timeline(lambda _: stamp(found.memberships, 0, None).lazy())
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as target:
        notice = write_export(result, "memberships", chosen, target)
        target.flush()
    typer.echo("\n".join(filter(None, [*_summary(rows, found), notice])), err=True)


def _summary(rows: "Rows", found: "Detection") -> list[str | None]:
    nodes, unplaced = found.memberships.height, found.memberships["community"].null_count()
    zetas = ", ".join(f"{zeta:.3f}" for zeta in found.zetas[:SHOWN_ZETAS])
    return [
        f"Read {rows.used:,} of {rows.total:,} rows{', with their times ignored' * rows.timed}.",
        *rows.notes,
        *(f"Set aside {count:,}: {reason}." for reason, count in rows.set_aside.items()),
        f"Communities: {found.communities:,} among {nodes:,} nodes, with modularity {found.modularity:.3f}."
        if found.communities
        else f"No group stands out from the noise among {nodes:,} nodes.",
        f"Nodes in no community: {unplaced:,}." if unplaced and found.communities else None,
        f"zeta: {zetas}{', ...' * (len(found.zetas) > SHOWN_ZETAS)}" if zetas else None,
        f"Signed weights, at the Nishimori beta of {found.beta:.3g}." if found.beta else None,
        None if found.converged else "Some eigenvectors did not converge, so the result is approximate.",
        f"Refinement {found.refinement.reason}." if found.refinement else None,
    ]
