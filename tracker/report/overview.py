"""A timeline boiled down to what the report and the alluvial draw."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from tracker.report.axis import lay_axis
from tracker.report.clock import Clock
from tracker.report.names import NO_TABLE, Name, NodeTable, name_communities, node_table, plain_name

if TYPE_CHECKING:
    from tracker.timeline import Timeline

RESIZING = ("grow", "shrink")
RESIZING_WEIGHT = 0.25  # a change of size is smaller news than a split that moves as many nodes


class Overview:
    """Each part is computed on first use. Node ids are text here, and confidence is in percent."""

    def __init__(self, timeline: Timeline, nodes: Any = None, anonymise: bool = False) -> None:
        self._timeline, self._nodes, self.anonymise = timeline, nodes, anonymise
        self.steps = timeline.steps
        self.clock = Clock(self.steps)
        self.axis = lay_axis(self.clock)
        self.first_step: int = self.steps["step"][0] if len(self.clock) else 0

    def scan(self, table: str) -> pl.LazyFrame:
        """A table, without any steps that a running service has added since `steps` was read."""
        last = int(self.clock.steps[-1]) if len(self.clock) else -1
        return self._timeline.scan(table).filter(pl.col("step") <= last)

    @cached_property
    def tenures(self) -> pl.DataFrame:
        """A row for each community that a node was ever in. The one pass over all memberships."""
        # Sums of integers repeat exactly, whatever the order of rows.
        confidence = (pl.col("confidence").fill_nan(None) * 100).round().cast(pl.Int64)
        return (
            self.scan("memberships")
            .with_columns(confidence, active=pl.col("active").cast(pl.Int64))
            .with_columns(loyalty=pl.col("confidence").fill_null(100) * pl.col("active"))
            .group_by("node", "community")
            .agg(
                pl.col("active", "loyalty").sum(), pl.col("confidence").mean(), steps=pl.len().cast(pl.Int64)
            )
            .with_columns(pl.col("node").cast(pl.String))
            .collect(engine="streaming")
        )

    @cached_property
    def activity(self) -> pl.DataFrame:
        """Every node, with the number of steps in which it was `active`, and of its `homes`."""
        return self.tenures.group_by("node").agg(pl.col("active").sum(), homes=pl.col("community").count())

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        """Every community, largest over its whole life first."""
        size, step = pl.col("size"), pl.col("step")
        return (
            self.scan("communities")
            .group_by("community")
            .agg(peak=size.max(), total=size.sum(), first=step.min(), last=step.max())
            .sort("total", "community", descending=[True, False])
            .collect()
        )

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """The size of each community in each column."""
        drawn = self.scan("communities").filter(self.axis.drawn() & (pl.col("size") > 0))
        return drawn.select("community", "size", self.axis.column()).sort("community", "column").collect()

    @cached_property
    def changes(self) -> pl.DataFrame:
        """Each node's net move into each column but the first."""
        moves = self.scan("moves").filter(pl.col("step") > self.first_step).with_columns(self.axis.column())
        if len(self.axis) < len(self.clock):
            moves = (
                moves.group_by("node", "column")
                .agg(pl.col("before").sort_by("step").first(), pl.col("after").sort_by("step").last())
                .filter(pl.col("before").ne_missing(pl.col("after")))
            )
        return moves.select(pl.col("node").cast(pl.String), "column", "before", "after").collect()

    @cached_property
    def flows(self) -> pl.DataFrame:
        """How many `nodes` went from one community to another, into each column."""
        between = self.changes.drop_nulls(["before", "after"])
        return between.group_by("column", "before", "after").agg(nodes=pl.len().cast(pl.Int64))

    @cached_property
    def events(self) -> pl.DataFrame:
        """The events, biggest first, with the number of nodes `moved` in place of their ids.

        A community that is there from the first step was not seen being born.
        """
        change = (pl.col("size_after").fill_null(0) - pl.col("size_before").fill_null(0)).abs()
        listed = pl.col("members").list.len().cast(pl.Int64)
        return (
            self.scan("events")
            .with_columns(
                self.axis.column(),
                self.clock.position(),
                moved=pl.when((listed > 0) & ~pl.col("kind").is_in(RESIZING)).then(listed).otherwise(change),
            )
            .with_columns(
                weight=pl.col("moved")
                * pl.when(pl.col("kind").is_in(RESIZING)).then(RESIZING_WEIGHT).otherwise(1)
            )
            .filter((pl.col("position") > 0) | (pl.col("kind") != "birth"))
            .drop("members", "time")
            .sort("weight", "step", "kind", "community", descending=[True, False, True, False])
            .collect()
        )

    @cached_property
    def node_table(self) -> NodeTable:
        return NO_TABLE if self._nodes is None else node_table(self._nodes, self.activity["node"])

    @cached_property
    def _names(self) -> dict[int, Name]:
        if self._nodes is None:
            return {}
        communities = self.catalogue["community"].to_list()
        return name_communities(communities, self.tenures, self.node_table, self.anonymise)

    def name(self, community: int) -> Name:
        return self._names.get(community) or plain_name(community)
