"""Where rows come from: files, a SQL query, or posts over HTTP.

A source is a generator that hands each new input to the intake, and writes down in the store that it
did. It yields between inputs, where that record and the rows taken agree, so a commit may follow.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streams.ingestion.intake import Intake


class SourceDownError(OSError):
    """The source could not be reached. Trying again later may work."""


def poll(intake: Intake) -> Generator[None]:
    """Take whatever is new in the stream's source. Only that source's libraries are imported."""
    if intake.stream.kind == "sql":
        from streams.sources.sql import poll_query

        return poll_query(intake)
    if intake.stream.kind == "http":
        from streams.sources.posts import poll_posts

        return poll_posts(intake)
    from streams.sources.files import FileSource

    return FileSource(intake).poll()
