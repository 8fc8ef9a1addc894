"""The `driftgraph` command. Each module of `commands` holds one command, in a function of its name.

Those modules import only typer at the top, which keeps `--help` quick.
"""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from streams.cli import commands
from tracker.errors import InputError


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"driftgraph {version('driftgraph')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Options before the command."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Track communities in graphs that change.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for found in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{found.name}"), found.name))
    return app


def main() -> None:
    try:
        build_app()(prog_name="driftgraph")
    except (InputError, OSError) as error:
        sys.exit(f"driftgraph: {error}")
