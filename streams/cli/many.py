"""The flags that run several streams at once, and how their results are told."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from streams.cluster import Result
    from streams.ingestion import Outcome
    from streams.settings import Stream

Workers = Annotated[
    int | None, typer.Option("--workers", metavar="N", help="Run the streams in N local processes.")
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run the streams on this Dask scheduler.")
]
By = Annotated[
    str | None,
    typer.Option("--by", metavar="COLUMN", help="Track each value of this column apart, into STORE/VALUE."),
]


def tell(results: Iterable[Result], labels: dict[str, str] | None = None) -> bool:
    """Print each stream's result as it comes, and say whether any failed. `labels` replace stream names."""
    from streams.ingestion.words import one_line, printable, warnings_of

    failed = False
    for result in results:
        label = printable((labels or {}).get(result.stream.name, result.stream.name))
        if result.outcome is None:
            typer.echo(f"driftgraph: {label}: {printable(result.error)}", err=True)
            failed = True
            continue
        typer.echo(f"{label}: {one_line(result.outcome)}")
        for warning in warnings_of(result.outcome):
            typer.echo(f"{label}: {warning}", err=True)
    return failed


def track_by_key(whole: Stream, workers: int | None, address: str | None, **choices: Any) -> bool:
    """What `track --by` does. `choices` are those of `track_one`. It says whether any stream failed."""
    from streams.cluster import check_choice, run_streams
    from streams.ingestion.words import printable, warnings_of
    from streams.splitting import split_stream
    from tracker.errors import InputError
    from tracker.report.words import count

    if whole.by is None:
        raise InputError(
            "--workers and --cluster share out streams, and this is one. Split it with --by COLUMN."
        )
    check_choice(workers, address)
    split = split_stream(whole)
    typer.echo(f"Split {count(split.outcome.rows, 'row')} into {count(len(split.streams), 'stream')}.")
    for line in (*map(printable, split.outcome.notes), *warnings_of(split.outcome)):
        typer.echo(line)
    labels = {it.name: f"{key!r} in {it.name}" for key, it in split.streams.items() if key != it.name}
    job = partial(track_one, **choices)
    failed = tell(run_streams(list(split.streams.values()), job, workers, address), labels)
    typer.echo(printable(f"Each stream's store is a folder in {whole.store}"))
    return failed


def track_one(
    stream: Stream, close: bool, offline: bool, report: bool, names: Any, anonymise: bool
) -> Outcome:
    from streams.ingestion import tracking

    outcome = tracking.track_offline(stream) if offline else tracking.track_stream(stream, close=close)
    if report:
        tracking.write_report(stream.store, names, anonymise)
    return outcome
