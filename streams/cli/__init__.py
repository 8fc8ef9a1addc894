"""The `driftgraph` command. Each module of `commands` holds one command, in a function of its name.

Those modules import only typer at the top, which keeps `--help` quick.
"""

import pkgutil
import sys
from importlib import import_module

import typer

from streams.cli import commands
from tracker.errors import InputError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Track communities in graphs that change.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for found in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{found.name}"), found.name))
    return app


def main() -> None:
    try:
        build_app()(prog_name="driftgraph")
    except (InputError, OSError) as error:
        sys.exit(f"driftgraph: {error}")
