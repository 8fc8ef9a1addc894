"""Everything that defines one stream. The fields are the keys of a `[[stream]]` table."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from streams import secrets
from streams.reading import ReadOptions
from streams.windows import Length, Windows
from tracker.errors import InputError

POSTED = "http"
# Reading options that decide whether a file can be read, and never what a row that was read says.
FREE_OPTIONS = {"skip_bad_rows", "encoding"}
OVERRIDES = {"seed", "communities", "half_life", "refine", "device"}


def is_url(source: str) -> bool:
    return "://" in source


def seconds(length: str | float, key: str) -> float:
    """A length of time, such as "5m". A bare number is seconds."""
    return Length.parse(length, key).typical


class Stream(ReadOptions):
    """A source, a store, and how the one becomes the other. It holds no secret, and can be pickled."""

    name: str = Field("stream", pattern=r"^\w[\w.-]{0,99}$")
    source: tuple[str, ...] | str
    store: Path
    folder: Path = Path()  # what a relative source is relative to

    schedule: str | None = None
    schedule_timezone: str | None = None
    lateness: str | float | None = None
    settle: str | float | None = None
    storage_options: dict[str, Any] = Field(default_factory=dict)
    query: str | None = None
    cursor: str | None = None
    overlap: int = Field(2000, ge=1)

    seed: int = Field(0, ge=0)
    communities: int | None = Field(None, ge=1)
    half_life: str | float | None = None
    refine: Literal["mincut"] | None = None
    features: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.query is None) != (self.cursor is None):
            raise ValueError("a SQL source needs both `query` and `cursor`, a column that only grows")
        if not self.sources or (self.query and len(self.sources) > 1):
            raise ValueError('`source` must be one or more folders or globs, one database URL, or "http"')
        for source in self.sources:
            secrets.refuse_written_secrets(source, self.storage_options)
            if not self.query and re.match(r"(sqlite|postgres|mysql|mariadb|mssql|oracle)[\w+]*://", source):
                raise ValueError("`source` is a database, so give `query` and `cursor` too")
        return self

    @field_validator("half_life", mode="before")
    @classmethod
    def _number_of_steps(cls, value: Any) -> Any:
        """So that 3 and "3" are one setting, and 3d and 72h."""
        if value is None:
            return None
        length = Length.parse(value, "--half-life")
        return str(length) if length.number is None else float(length.number)

    def check(self) -> None:
        """Refuse now what would otherwise fail at the first step."""
        Windows.of(self, self.lateness)
        seconds(self.settle or 0, "settle")
        if self.features and not self.refine:
            raise InputError("features are used by refinement alone. Add --refine mincut, or leave them out.")

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source

    @property
    def kind(self) -> Literal["files", "sql", "http"]:
        return "sql" if self.query else "http" if self.source == POSTED else "files"

    @property
    def reading(self) -> ReadOptions:
        chosen = self.model_fields_set & ReadOptions.model_fields.keys()
        return ReadOptions.model_construct(**{name: getattr(self, name) for name in chosen})

    @property
    def overrides(self) -> dict[str, Any]:
        """The Tracker's arguments."""
        return self.model_dump(include=OVERRIDES)

    @property
    def binding(self) -> dict[str, Any]:
        """The settings that a store's results depend on, but for those left at their defaults."""
        names = (set(ReadOptions.model_fields) - FREE_OPTIONS) | OVERRIDES | {"cursor"}
        chosen = self.model_dump(mode="json", include=names, exclude_defaults=True)
        return {"source": self.kind, **chosen, **({"features": True} if self.features else {})}

    def redact(self, text: str) -> str:
        return secrets.redact(text, (self.source, self.storage_options))
