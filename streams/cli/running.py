"""What the commands that write a store share: their flags, and a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.read_options import Command, with_flags

ConfigFile = Annotated[Path, typer.Argument(help="A TOML file with a [[stream]] table for each stream.")]
StreamNames = Annotated[list[str] | None, typer.Option("--stream", help="Only this stream. May be repeated.")]
Close = Annotated[
    bool,
    typer.Option(
        "--close", help="The data is complete: close the newest windows too. Later rows for them are late."
    ),
]
_SETTINGS = {
    "lateness": Annotated[
        str | None,
        typer.Option(help="How far the data must be past a window's end to close it. One window by default."),
    ],
    "seed": Annotated[int | None, typer.Option(help="The random seed. 0 by default.")],
    "communities": Annotated[
        int | None, typer.Option(help="How many communities to find. By default, as the data shows.")
    ],
    "half_life": Annotated[
        str | None,
        typer.Option(help="How fast old edges fade: 3d, say, or a number of steps. Learnt by default."),
    ],
    "refine": Annotated[
        str | None, typer.Option(help="mincut: refine each step with MinCutPool. Needs torch.")
    ],
    "features": Annotated[
        Path | None,
        typer.Option(help="For --refine: a table with a `node` column, features, and perhaps `time`."),
    ],
    "device": Annotated[str | None, typer.Option(help="auto, cpu or cuda.")],
}

# The exit status of a command that was asked to stop before it had finished.
STOPPED = 143
_STAGES = {
    "waiting": "Waiting for the store's other writer",
    "resting": "Waiting for a file that was just written to rest",
    "reading": "Reading",
    "tracking": "Tracking",
}


def with_settings(command: Command) -> Command:
    """Replace a command's `settings` parameter by the flags for lateness and the Tracker's overrides."""
    return with_flags(command, "settings", _SETTINGS)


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
