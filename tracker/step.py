"""What one snapshot gives. Tables are built when first asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tracker import tables
from tracker.lineage.events import Event
from tracker.partition.kmeans import unit_rows
from tracker.spectral.embedding import Embedding
from tracker.window import Time

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Outcome:
    """A step as arrays, with a row for each node known before or after it. -1 is no community."""

    nodes: pl.Series
    present: np.ndarray  # whether the node has a row in `memberships`
    active: np.ndarray
    before: np.ndarray  # community ids
    after: np.ndarray
    confidence: np.ndarray
    events: Sequence[Event]
    embedding: Embedding


@dataclass(frozen=True)
class Step:
    """The communities after one snapshot. `tracker.tables` lists each table's columns."""

    index: int
    time: Time
    diagnostics: Mapping[str, Any]
    outcome: Outcome = field(repr=False)

    @cached_property
    def memberships(self) -> pl.DataFrame:
        outcome, rows = self.outcome, self._rows
        return self._table(
            "memberships",
            node=self._nodes,
            community=_ids(outcome.after[rows]),
            confidence=outcome.confidence[rows],
            active=outcome.active[rows],
        )

    @cached_property
    def events(self) -> pl.DataFrame:
        order = tables.EVENT_KINDS.index
        events = sorted(self.outcome.events, key=lambda event: (order(event.kind), event.community))
        columns: dict[str, Any] = {name: [getattr(event, name) for event in events] for name in Event._fields}
        if events:
            columns["members"] = _lists(self.outcome.nodes, columns["members"])
        return self._table("events", **columns)

    @cached_property
    def moves(self) -> pl.DataFrame:
        outcome, rows = self.outcome, self._moved
        return self._table(
            "moves",
            node=outcome.nodes.gather(rows),
            before=_ids(outcome.before[rows]),
            after=_ids(outcome.after[rows]),
        )

    @cached_property
    def communities(self) -> pl.DataFrame:
        outcome = self.outcome
        ids = pl.Series(outcome.after).unique().sort().to_numpy()
        ids = ids[ids >= 0]

        def places(communities: np.ndarray) -> np.ndarray:
            found = np.searchsorted(ids, communities)
            return np.where(np.append(ids, -2)[found] == communities, found, len(ids))

        def totals(where: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(where, values, len(ids) + 1)[:-1]

        homes = places(outcome.after)
        sizes, joined, left = (
            totals(homes),
            totals(homes[self._moved]),
            totals(places(outcome.before[self._moved])),
        )
        return self._table(
            "communities",
            community=ids,
            size=sizes,
            active=totals(homes[outcome.active]),
            confidence=totals(homes, outcome.confidence) / sizes,
            joined=joined,
            left=left,
            changed=joined + left > 0,
        )

    @cached_property
    def changed(self) -> list[int]:
        """The communities that gained or lost a member, those that ended included."""
        touched = np.union1d(self.outcome.before[self._moved], self.outcome.after[self._moved])
        return touched[touched >= 0].tolist()

    @cached_property
    def embedding(self) -> pl.DataFrame:
        """Each node's coordinates `x1`, `x2`, ..., turned to stay comparable with the last step's."""
        coordinates = self.outcome.embedding.coordinates(self._rows)
        columns = {f"x{axis + 1}": values for axis, values in enumerate(coordinates.T)}
        return tables.stamp(pl.DataFrame({"node": self._nodes, **columns}), self.index, self.time)

    @cached_property
    def positions(self) -> pl.DataFrame:
        """The embedding for drawing: each axis has a fixed direction in the plane."""
        embedding, width = self.outcome.embedding, len(self.outcome.embedding.turn)
        points = unit_rows(embedding.vectors[self._rows, :width])
        angles = GOLDEN_ANGLE * np.arange(width)
        plane = unit_rows(embedding.turn) @ np.linalg.qr(np.column_stack([np.cos(angles), np.sin(angles)]))[0]
        x, y = (np.einsum("nd,d->n", points, axis) for axis in plane.T.astype(np.float32))
        return self._table("positions", node=self._nodes, x=x, y=y)

    def tables(self, provisional: bool = False) -> dict[str, pl.DataFrame]:
        """This step's rows of each table of a Timeline."""
        figures = {**self.diagnostics, "provisional": provisional}
        steps = self._table("steps", **{name: [figures.get(name)] for name in tables.COLUMNS["steps"]})
        return {name: steps if name == "steps" else getattr(self, name) for name in tables.TABLES}

    @cached_property
    def _rows(self) -> Any:
        return slice(None) if self.outcome.present.all() else np.flatnonzero(self.outcome.present)

    @cached_property
    def _nodes(self) -> pl.Series:
        return self.outcome.nodes if isinstance(self._rows, slice) else self.outcome.nodes.gather(self._rows)

    @cached_property
    def _moved(self) -> np.ndarray:
        return np.flatnonzero(self.outcome.before != self.outcome.after)

    def _table(self, name: str, **columns: Any) -> pl.DataFrame:
        return tables.build(name, columns, self.index, self.time, self.outcome.nodes.dtype)


def _ids(communities: np.ndarray) -> pl.Series:
    ids = pl.Series(communities, dtype=pl.Int64)
    return ids.clone().scatter(np.flatnonzero(communities < 0), None) if (communities < 0).any() else ids


def _lists(nodes: pl.Series, groups: list[np.ndarray]) -> pl.Series:
    """A list of nodes for each group of rows, in one pass however many groups there are."""
    owners = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
    flat = pl.DataFrame({"owner": owners, "node": nodes.gather(np.concatenate(groups))})
    lists = flat.group_by("owner").agg("node")
    every = pl.DataFrame({"owner": np.arange(len(groups))}).join(
        lists, "owner", "left", maintain_order="left"
    )
    return every["node"].fill_null([])
