"""`driftgraph demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="Where to write. If it is taken, a number is added.")
    ] = Path("driftgraph-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another company.")] = 0,
) -> None:
    """Track a generated company's messages, and show what was planted beside what was found."""
    from streams.cli.commands.track import track
    from streams.demo import Company, new_folder
    from streams.ingestion.tracking import REPORT
    from streams.ingestion.words import printable
    from streams.store import open_store

    company, folder = Company(seed), new_folder(out)
    messages, people = company.write(folder)
    store = folder / "store"
    typer.echo(printable(f"Wrote a generated company's messages to {messages}. Tracking them, as by:"))
    command = ["driftgraph", "track", str(messages), "--every", "1d", "--close", "--out", str(store)]
    typer.echo(f"  {printable(shlex.join(command))}\n")
    track(files=[str(messages)], out=store, every="1d", close=True, report=False)
    timeline = open_store(store)
    typer.echo("\n" + "\n".join(company.compare(timeline)) + "\n")
    report = timeline.report(store / REPORT, people, title="A generated company's messages")
    typer.echo(printable(f"Open the report: {report.absolute()}"))
