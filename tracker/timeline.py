"""A stream's results, as a view over lazy frames that come from memory or from a store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import polars as pl

from tracker import tables


class Timeline:
    """The tables of every step, in step order. `scan` gives the lazy frame of a table's name."""

    def __init__(self, scan: Callable[[str], pl.LazyFrame]) -> None:
        self.scan = scan

    @classmethod
    def from_tables(cls, steps: Iterable[Mapping[str, pl.DataFrame]]) -> Timeline:
        """Gather what `Step.tables` gave for each step."""
        parts = list(steps)
        whole = {
            name: pl.concat([part[name] for part in parts], how="vertical_relaxed")
            if parts
            else tables.empty(name)
            for name in tables.TABLES
        }
        return cls(lambda name: whole[name].lazy())

    @property
    def memberships(self) -> pl.DataFrame:
        return self.scan("memberships").collect()

    @property
    def events(self) -> pl.DataFrame:
        return self.scan("events").collect()

    @property
    def moves(self) -> pl.DataFrame:
        return self.scan("moves").collect()

    @property
    def communities(self) -> pl.DataFrame:
        return self.scan("communities").collect()

    @property
    def steps(self) -> pl.DataFrame:
        return self.scan("steps").collect()
