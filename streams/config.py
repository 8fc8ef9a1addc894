"""The TOML file that `ingest`, `serve` and `rebuild` read."""

from __future__ import annotations

import tomllib
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streams.service.schedule import trigger
from streams.settings import Stream
from tracker.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

# Words that people reach for, and that spelling alone would not lead to the right key.
SYNONYMS = {
    "window": "every",
    "interval": "schedule",
    "cron": "schedule",
    "path": "source",
    "url": "source",
    "input": "source",
    "out": "store",
    "output": "store",
    "tz": "timezone",
    "sql": "query",
    "http": "service",
    "server": "service",
}


class Service(BaseModel):
    """The `[service]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    host: str = "127.0.0.1"
    port: int = Field(8750, ge=0, le=65535)
    workers: int = Field(4, ge=1)
    max_post_bytes: int = Field(10 * 2**20, ge=1, le=500 * 2**20)


@dataclass(frozen=True)
class Config:
    streams: list[Stream]
    service: Service

    def choose(self, names: list[str] | None) -> list[Stream]:
        """The streams of these names, or all."""
        known = [stream.name for stream in self.streams]
        for name in names or ():
            if name not in known:
                raise InputError(f"there is no stream {name!r}. The streams are {', '.join(known)}.")
        return [stream for stream in self.streams if not names or stream.name in names]


def load_config(path: str | Path) -> Config:
    """Read and check the whole file, so that a mistake shows at start-up and not at the first run."""
    path = Path(path)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path} is not a file. Give the TOML file that lists the streams.") from None
    _refuse_unknown(document, {"stream", "service"}, str(path))
    entries = document.get("stream")
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} has no stream. Start each with [[stream]], in double brackets.")
    streams = [_stream(entry, path, number) for number, entry in enumerate(entries, 1)]
    for what, values in (
        ("name", [s.name for s in streams]),
        ("store", [s.store.resolve() for s in streams]),
    ):
        if (most := Counter(values).most_common(1)[0])[1] > 1:
            raise InputError(f"{path}: two streams have the {what} {most[0]}. Give each its own.")
    return Config(streams, _checked(Service, document.get("service", {}), f"{path}, [service]"))


def _stream(entry: Any, path: Path, number: int) -> Stream:
    name = entry.get("name") if isinstance(entry, dict) else None
    where = f"{path}, stream {name or number!r}"
    stream = _checked(Stream, entry, where)
    if name is None:
        raise InputError(f"{where}: `name` is missing.")
    if stream.by:
        raise InputError(
            f"{where}: `by` is for `driftgraph track --by`. Here, give each value its own stream."
        )
    folder = path.absolute().parent
    paths = {
        key: folder / value.expanduser() for key in ("store", "features") if (value := getattr(stream, key))
    }
    stream = stream.model_copy(update={"folder": folder, **paths})
    try:
        stream.check()
        trigger(stream)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return stream


def _checked(model: type[Model], table: Any, where: str) -> Model:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of keys and values.")
    _refuse_unknown(table, set(model.model_fields) - {"folder"}, where)
    try:
        return model(**table)
    except ValidationError as error:
        # The value is left out of the message: it may be a secret that was written in by mistake.
        problem = error.errors(include_input=False)[0]
        key = f"`{problem['loc'][0]}`" if problem["loc"] else ""
        if problem["type"] == "missing":
            raise InputError(f"{where}: {key} is missing.") from None
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, (where, key, reason)))) from None


def _refuse_unknown(table: dict[str, Any], keys: set[str], where: str) -> None:
    for key in table:
        if key in keys:
            continue
        synonym = [SYNONYMS[key]] if SYNONYMS.get(key) in keys else []
        if close := synonym or get_close_matches(key.lower(), keys, n=1):
            remedy = f"Did you mean `{close[0]}`?"
        elif key == "token":
            remedy = "The token comes from the environment variable DRIFTGRAPH_TOKEN."
        else:
            remedy = f"The keys are {', '.join(sorted(keys))}."
        raise InputError(f"{where}: unknown key `{key}`. {remedy}")
