"""What one snapshot gives. This first form fixes the interface."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from tracker import tables
from tracker.window import Time


@dataclass(frozen=True)
class Step:
    """The communities after one snapshot. `tracker.tables` lists the columns."""

    index: int
    time: Time
    memberships: pl.DataFrame
    events: pl.DataFrame
    moves: pl.DataFrame
    communities: pl.DataFrame
    embedding: pl.DataFrame
    positions: pl.DataFrame
    diagnostics: Mapping[str, Any]

    def tables(self, provisional: bool = False) -> dict[str, pl.DataFrame]:
        """This step's rows of each table of a Timeline."""
        figures = {**self.diagnostics, "provisional": provisional}
        row = {name: [figures.get(name)] for name in tables.COLUMNS["steps"]}
        steps = tables.build("steps", row, self.index, self.time, pl.String)
        return {name: steps if name == "steps" else getattr(self, name) for name in tables.TABLES}
