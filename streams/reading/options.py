"""Every setting that changes how rows are read. The library, the command and a stream's config share it."""

from __future__ import annotations

import codecs
import difflib
import zoneinfo
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from streams.lengths import Length
from streams.reading.roles import parse_columns
from streams.windows import Windows
from tracker.errors import InputError

TimeUnit = Literal["ns", "us", "ms", "s", "min", "h", "d", "year", "step", "excel"]

_UNIT_WORDS = {
    "nanosecond": "ns",
    "microsecond": "us",
    "millisecond": "ms",
    "second": "s",
    "minute": "min",
    "hour": "h",
    "day": "d",
    "year": "year",
    "step": "step",
}
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class ReadOptions(BaseModel):
    """How to read a stream's rows. None means: as the data shows. docs/input.md explains each."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    every: str | None = None
    columns: str | None = None
    timezone: str = "UTC"
    time_unit: TimeUnit | None = None
    time_format: str | None = None
    day_first: bool | None = None
    since: str | None = None
    until: str | None = None
    exclude: tuple[str, ...] = ()
    recipients: str | None = Field(default=None, min_length=1)
    negative: Literal["refuse", "ignore-weights", "keep-positive", "keep"] = "refuse"
    open_ends: Literal["refuse", "ongoing", "instant"] = "refuse"
    skip_bad_rows: bool = False
    separator: str | None = None
    decimal_comma: bool | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_lines: int = Field(default=0, ge=0)
    sheet: str | None = None
    node_attribute: str | None = None
    by: str | None = None
    """A column to carry through as `key`, for splitting the rows into several streams."""

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """Build the options, with one plain message for a wrong setting."""
        try:
            return cls(**settings)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0]) if fault["loc"] else ""
            if fault["type"] == "extra_forbidden":
                known = difflib.get_close_matches(name, cls.model_fields, 1) or cls.model_fields
                raise InputError(f"there is no option {name!r}. Use {', '.join(known)}.") from None
            cause = fault.get("ctx", {}).get("error")
            flag = "--" + name.replace("_", "-")
            raise InputError(str(cause or f"{flag} {fault['input']!r}: {fault['msg']}.")) from None

    @property
    def length(self) -> Length | None:
        return None if self.every is None else Length.parse(self.every)

    @field_validator("every", mode="before")
    @classmethod
    def _one_spelling(cls, value: Any) -> str | None:
        return None if value is None else str(Windows(value).every)

    @field_validator("columns", mode="before")
    @classmethod
    def _roles(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            value = [f"{role}={name}" for role, name in value.items()]
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if isinstance(value, str):
            return ",".join(role if name is None else f"{role}={name}" for role, name in parse_columns(value))
        return value

    @field_validator("timezone", mode="before")
    @classmethod
    def _known_zone(cls, value: Any) -> str:
        name = str(value or "UTC").strip()
        if name.upper() in ("UTC", "Z"):
            return "UTC"
        zones = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
        if name.lower() not in zones:
            cities = [zone for key, zone in sorted(zones.items()) if key.endswith("/" + name.lower())]
            close = cities or difflib.get_close_matches(name, zones.values(), 1) or ["Europe/Paris"]
            raise InputError(f"--timezone {name!r} is no known zone. Use a name such as {close[0]}.")
        return zones[name.lower()]

    @field_validator("time_unit", mode="before")
    @classmethod
    def _unit_word(cls, value: Any) -> Any:
        return _UNIT_WORDS.get(str(value).lower().removesuffix("s"), value)

    @field_validator("since", "until", mode="before")
    @classmethod
    def _time_as_text(cls, value: Any) -> Any:
        return value.isoformat() if isinstance(value, date) else value

    @field_validator("exclude", mode="before")
    @classmethod
    def _ids(cls, value: Any) -> tuple[str, ...]:
        ids = [value] if isinstance(value, str | int) else value or ()
        return tuple(sorted({str(node).strip() for node in ids}))

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        separator = _SEPARATOR_WORDS.get(value or "", value)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise InputError(f"--separator {value!r} must be one character, 'tab' or 'space'.")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "a".encode(value)
        except LookupError:
            raise InputError(f"--encoding {value!r} is unknown. Use a name such as cp1250.") from None
        return codecs.lookup(value).name
