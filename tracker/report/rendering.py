"""The templates, with every value escaped."""

from __future__ import annotations

import re
from functools import cache

import jinja2

from tracker.report import alluvial, palette

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tracker.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "separators": (",", ":"),
        "allow_nan": False,
    }
    environment.globals |= {"WIDTH": alluvial.WIDTH, "HEIGHT": alluvial.HEIGHT, "ink_on": palette.ink_on}
    return environment


def asset(name: str) -> str:
    """The text of a style sheet or script."""
    environment = templates()
    assert environment.loader is not None
    # A browser hashes a script with plain line ends, whatever a checkout on Windows made of them.
    return environment.loader.get_source(environment, name)[0].replace("\r\n", "\n")
