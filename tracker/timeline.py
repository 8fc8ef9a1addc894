"""A stream's results, as a view over lazy frames that come from memory or from a store."""

from __future__ import annotations

import html
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import polars as pl

from tracker import tables
from tracker.errors import InputError
from tracker.report.files import AnyPath, replacing
from tracker.report.formats import choose_format, write_export
from tracker.report.words import count
from tracker.window import Graph

if TYPE_CHECKING:
    import networkx as nx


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

    def history(self, node: int | str) -> pl.DataFrame:
        """One node's rows of `memberships`; none if it was never seen. `7` and `"7"` are the same node."""
        memberships = self.scan("memberships")
        wanted = pl.Series([str(node)]).cast(memberships.collect_schema()["node"], strict=False)
        if str(wanted[0]) != str(node) or wanted.has_nulls():  # "007" is not the integer 7
            return memberships.clear().collect()
        return memberships.filter(pl.col("node") == pl.lit(wanted[0], wanted.dtype)).collect()

    def find_step(self, step: int) -> dict[str, Any]:
        """One row of `steps`, by its number. Negative numbers count from the end."""
        steps = self.steps
        found = steps.filter((pl.int_range(-steps.height, 0) if step < 0 else pl.col("step")) == step)
        if found.is_empty():
            known = (
                f"Its steps are {steps['step'][0]} to {steps['step'][-1]}."
                if steps.height
                else "It is empty."
            )
            raise InputError(f"This timeline has no step {step}. {known}")
        return found.row(0, named=True)

    def to_sets(self, step: int = -1) -> list[set[Any]]:
        """A step's communities as sets of nodes, in order of id. Nodes with no community are in none."""
        members = self._rows("memberships", step).drop_nulls("community")
        return [
            set(nodes)
            for nodes in members.group_by("community").agg("node").sort("community")["node"].to_list()
        ]

    def to_networkx(self, step: int = -1, edges: Graph = None) -> nx.Graph:
        """A step's nodes with `community`, `confidence`, `active` and `pos`.

        A timeline holds no edges: pass that step's snapshot as `edges` to have them in the graph.
        """
        from tracker.report.graphs import step_graph

        row = self.find_step(step)
        return step_graph(
            row, self._rows("memberships", row["step"]), self._rows("positions", row["step"]), edges
        )

    @overload
    def report(
        self, path: None = None, nodes: Any = None, anonymise: bool = False, title: str | None = None
    ) -> str: ...

    @overload
    def report(
        self, path: AnyPath, nodes: Any = None, anonymise: bool = False, title: str | None = None
    ) -> Path: ...

    def report(
        self,
        path: AnyPath | None = None,
        nodes: Any = None,
        anonymise: bool = False,
        title: str | None = None,
    ) -> Path | str:
        """Write the report to `path` and return the path. With no path, return the HTML.

        `nodes` is a frame or a CSV file with each node's id, name and attributes. `anonymise` leaves
        every node's id and name out.
        """
        from tracker.report.overview import Overview
        from tracker.report.page import render_page

        page = render_page(Overview(self, nodes, anonymise), title)
        if path is None:
            return page
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))
        return Path(path)

    def export(
        self,
        what: str,
        path: AnyPath,
        format: str | None = None,
        *,
        step: int | None = None,
        nodes: Any = None,
        edges: Iterable[Any] | None = None,
    ) -> Path:
        """Write a table as csv, parquet, jsonl or xlsx, or a drawing. The file's name implies the format.

        `"alluvial"` comes as svg, and `"memberships"` and `"communities"` also as gexf. `edges` adds the
        tracked snapshots to the gexf of memberships. A warning says if CSV cells had to be guarded.
        """
        chosen = choose_format(what, format, path)
        with replacing(path) as file:
            notice = write_export(self, what, chosen, file, step, nodes, edges)
        if notice:
            warnings.warn(notice, stacklevel=2)
        return Path(path)

    def _rows(self, table: str, step: int) -> pl.DataFrame:
        return self.scan(table).filter(pl.col("step") == self.find_step(step)["step"]).collect()

    def __repr__(self) -> str:
        steps = self.steps
        latest = f", {count(steps['communities'][-1] or 0, 'community')} in the last" if steps.height else ""
        return f"<Timeline of {count(steps.height, 'step')}{latest}>"

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles and script apart from the notebook's."""
        page = html.escape(self.report())
        return (
            f'<iframe title="driftgraph report" sandbox="allow-scripts" srcdoc="{page}" '
            'style="width:100%;height:860px;border:1px solid #ddd;border-radius:8px"></iframe>'
        )
