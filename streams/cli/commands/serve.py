"""`driftgraph serve`."""

from typing import Annotated

import typer

from streams.cli import running


def serve(
    config: running.ConfigFile,
    host: Annotated[
        str | None, typer.Option(help="127.0.0.1 by default. Beyond loopback, DRIFTGRAPH_TOKEN must be set.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="8750 by default; 0 takes a free one.")
    ] = None,
) -> None:
    """Ingest each stream on its schedule, and serve the results over HTTP."""
    import logging
    from dataclasses import replace

    from streams.config import load_config
    from streams.service import app

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    app.log.setLevel(logging.INFO)
    loaded = load_config(config)
    given = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    app.serve(replace(loaded, service=loaded.service.model_copy(update=given)))
