"""What the commands that write a store share: their flags, and a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

ConfigFile = Annotated[Path, typer.Argument(help="A TOML file with a [[stream]] table for each stream.")]
StreamNames = Annotated[list[str] | None, typer.Option("--stream", help="Only this stream. May be repeated.")]
Close = Annotated[
    bool,
    typer.Option(
        "--close", help="The data is complete: close the newest windows too. Later rows for them are late."
    ),
]
Lateness = Annotated[
    str | None,
    typer.Option(help="How far the data must be past a window's end to close it. One window by default."),
]
Seed = Annotated[int | None, typer.Option(help="The random seed. 0 by default.")]
Communities = Annotated[
    int | None, typer.Option(help="How many communities to find. By default, as the data shows.")
]
HalfLife = Annotated[
    str | None,
    typer.Option(help="How fast old edges fade: 3d, say, or a number of steps. Learnt by default."),
]
Refine = Annotated[str | None, typer.Option(help="mincut: refine each step with MinCutPool. Needs torch.")]
Features = Annotated[
    Path | None,
    typer.Option(help="For --refine: a table with a `node` column, features, and perhaps `time`."),
]
Device = Annotated[str | None, typer.Option(help="auto, cpu or cuda.")]

# The exit status of a command that was asked to stop before it had finished.
STOPPED = 143
_STAGES = {
    "waiting": "Waiting for the store's other writer",
    "resting": "Waiting for a file that was just written to rest",
    "reading": "Reading",
    "tracking": "Tracking",
}


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        *progress.Progress.get_default_columns()[:2],
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            if stage in ("waiting", "resting") and not console.is_terminal:
                typer.echo(f"{_STAGES[stage]}.", err=True)
            bar.update(task, description=_STAGES[stage], completed=done, total=total)

        yield show
