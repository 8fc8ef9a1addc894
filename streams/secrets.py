"""Settings name their secrets as ${NAME}. The values are fetched at the last moment and never shown."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

from tracker.errors import InputError

REFERENCE = re.compile(r"\$\{(\w+)\}")
_URL_PASSWORD = re.compile(r"://[^/@:]*:(?!\d+/)(.+)@")
_SECRET_KEY = r"secret|password|passwd|pwd|token|credential|connection_string|(?:^|_)key"


def expand(setting: Any, escape: Callable[[str], str] = str) -> Any:
    """`setting`, text or a table, with the environment's value for each ${NAME}."""
    if isinstance(setting, dict):
        return {key: expand(value, escape) for key, value in setting.items()}
    if not isinstance(setting, str):
        return setting

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"the environment variable {match[1]} is not set. Set it for this process.")
        return escape(os.environ[match[1]])

    return REFERENCE.sub(value, setting)


def expand_url(url: str) -> str:
    """As `expand`. A password is escaped, so it may hold any character."""
    if not (found := _URL_PASSWORD.search(url)):
        return expand(url)
    password = expand(found[1], lambda text: quote(text, safe=""))
    return expand(url[: found.start(1)]) + password + expand(url[found.end(1) :])


def refuse_written_secrets(source: str, options: dict[str, Any]) -> None:
    """Keep passwords out of the config file, from which they would reach backups and repositories."""
    written = {}
    if found := _URL_PASSWORD.search(source):
        written["the password in `source`"] = found[1]
    for key, text in re.findall(r"[?&](\w+)=([^&]+)", source):
        if re.search(_SECRET_KEY, key, re.IGNORECASE):
            written[f"`{key}` in `source`"] = text
    for key, value in options.items():
        if isinstance(value, dict):
            refuse_written_secrets("", value)
        elif isinstance(value, str) and re.search(_SECRET_KEY, key) and not key.endswith("filename"):
            written[f"`{key}`"] = value
    for where, text in written.items():
        if not REFERENCE.search(text):
            raise ValueError(f"{where} is written out. Put it in an environment variable and write ${{NAME}}")


def redact(text: str, settings: Any) -> str:
    """`text` with each value that `settings` takes from the environment turned back into ${NAME}."""
    hidden = {}
    for name in REFERENCE.findall(str(settings)):
        value = os.environ.get(name, "")
        passwords = _URL_PASSWORD.findall(value)
        for form in (value, quote(value, safe=""), *passwords, *map(unquote, passwords)):
            hidden[form] = f"${{{name}}}"
    hidden.pop("", None)
    if not hidden:
        return text
    pattern = "|".join(map(re.escape, sorted(hidden, key=len, reverse=True)))
    return re.sub(pattern, lambda match: hidden[match[0]], text)
