"""Dynamic GEXF for Gephi: the nodes with their communities, or the communities with their flows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO
from xml.sax.saxutils import quoteattr

import polars as pl

from tracker.errors import InputError
from tracker.report import palette
from tracker.report.bands import lay_bands
from tracker.report.clock import Clock
from tracker.report.graphs import undirected_edges
from tracker.report.overview import Overview
from tracker.report.rendering import NOT_XML
from tracker.window import as_window

RADIUS = 1000  # of the drawing, in Gephi's units, where a node is 10 wide
# Gephi's intervals include both ends, so each stops just short of the next: a millisecond, or this
# share of a window.
SHORTFALL = 0.001


class Document:
    """The XML around the nodes and edges. Spells are (first, last) row numbers of `steps`."""

    def __init__(self, clock: Clock) -> None:
        self.dated = clock.dated
        ends = clock.ends()
        short = SHORTFALL if clock.dated else SHORTFALL * (ends - clock.numbers)
        self.starts = [clock.iso(number) for number in clock.numbers]
        self.ends = [clock.iso(number) for number in (ends - short).clip(clock.numbers)]

    def spell(self, first: int, last: int) -> str:
        return f'start="{self.starts[first]}" end="{self.ends[last]}"'

    def spells(self, spells: Iterable[Mapping[str, Any]]) -> str:
        return (
            "<spells>"
            + "".join(f"<spell {self.spell(s['first'], s['last'])}/>" for s in spells)
            + "</spells>"
        )

    def values(self, spells: Iterable[Mapping[str, Any]], *names: str) -> str:
        return "".join(
            f'<attvalue for="{name}" value="{spell[name]}" {self.spell(spell["first"], spell["last"])}/>'
            for spell in spells
            for name in names
            if spell[name] is not None
        )

    def write(
        self, file: BinaryIO, edge_type: str, attributes: str, nodes: Iterable[str], edges: Iterable[Any]
    ) -> None:
        # Gephi reads a time of day under "date" too, and networkx cannot read "dateTime".
        head = (
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            '<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz" version="1.3">\n'
            "<meta><creator>driftgraph</creator></meta>\n"
            f'<graph mode="dynamic" defaultedgetype="{edge_type}" timerepresentation="interval" '
            f'timeformat="{"date" if self.dated else "double"}">\n{attributes}\n<nodes>'
        )
        links = (
            f'<edge id="{number}" source={_text(str(source))} target={_text(str(target))} weight="{weight}">'
            f"{self.spells(spells)}</edge>"
            for number, (source, target, weight, spells) in enumerate(edges)
        )
        for part in ([head], nodes, ["</nodes>\n<edges>"], links, ["</edges>\n</graph>\n</gexf>"]):
            file.writelines(f"{line}\n".encode() for line in part)


def write_nodes(overview: Overview, file: BinaryIO, snapshots: Iterable[Any] | None = None) -> None:
    """Nodes, placed and coloured as they last were. A timeline holds no edges, so `snapshots` gives them."""
    document, table, bands = Document(overview.clock), overview.node_table, lay_bands(overview)
    members = _positioned(overview, "memberships").with_columns(pl.col("node").cast(pl.String))
    confidence = pl.col("confidence").cast(pl.Float64).mean().round(3)
    stays = _spells(members, ["node", "community"], confidence).sort("first").collect()
    present = _spells(members, ["node"]).group_by("node").agg(present=pl.struct("first", "last")).collect()
    places = overview.scan("positions").group_by(pl.col("node").cast(pl.String)).agg(pl.col("x", "y").last())
    rows = (
        stays.group_by("node")
        .agg(stays=pl.struct(pl.exclude("node")), latest=pl.col("community").drop_nulls().last())
        .join(present, on="node")
        .join(places.collect(), on="node", how="left")
        .join(table.rows, on="node", how="left")
        .sort("node")
    )
    edges = [] if snapshots is None else _edges(overview, members, snapshots).rows()

    def nodes() -> Iterator[str]:
        for row in rows.iter_rows(named=True):
            fixed = [f'<attvalue for="{c}" value={_text(row[c])}/>' for c in table.attributes if row[c]]
            colour = palette.OTHER if row["latest"] is None else bands.colour(row["latest"])
            stays = document.values(row["stays"], "community", "confidence")
            placed = row["x"] is not None and math.isfinite(row["x"] + row["y"])
            yield (
                f"<node id={_text(row['node'])} label={_text(row['name'] or row['node'])}>"
                f"<attvalues>{''.join(fixed)}{stays}</attvalues>"
                f"{document.spells(row['present'])}{_colour(colour)}"
                f"{_position(row['x'], row['y']) if placed else ''}</node>"
            )

    # A column of the user's that is also called "community" must not hide the tracked one.
    taken = ("community", "confidence", "label", "id", "spells", "viz")
    fixed = {c: (f"{h} (given)" if h.lower() in taken else h, "string") for c, h in table.attributes.items()}
    changing = {"community": ("community", "long"), "confidence": ("confidence", "double")}
    attributes = _declare("static", fixed) + _declare("dynamic", changing)
    document.write(file, "undirected", attributes, nodes(), edges)


def write_communities(overview: Overview, file: BinaryIO) -> None:
    """Communities with their sizes, and an edge wherever nodes moved from one to another."""
    document, bands = Document(overview.clock), lay_bands(overview)
    sizes = _positioned(overview, "communities")
    alive = _spells(sizes, ["community"]).group_by("community").agg(alive=pl.struct("first", "last"))
    sized = (
        _spells(sizes, ["community", "size"])
        .sort("first")
        .group_by("community")
        .agg(sizes=pl.struct("size", "first", "last"))
    )
    rows = alive.join(sized, on="community").sort("community").collect().rows()
    # A flow also shows in the step before the move, where an absorbed community is still there.
    flows = _positioned(overview, "moves").drop_nulls(["before", "after"])
    flows = flows.select(source="before", target="after", weight=pl.lit(1), position="position")
    flows = pl.concat([flows, flows.with_columns(pl.col("position") - 1, weight=pl.lit(0))])
    nodes = (
        f'<node id="{community}" label={_text(overview.name(community).full)}>'
        f"<attvalues>{document.values(changing, 'size')}</attvalues>"
        f"{document.spells(spells)}{_colour(bands.colour(community))}</node>"
        for community, spells, changing in rows
    )
    document.write(
        file, "directed", _declare("dynamic", {"size": ("size", "long")}), nodes, _edge_spells(flows).rows()
    )


def _positioned(overview: Overview, table: str) -> pl.LazyFrame:
    return overview.scan(table).with_columns(overview.clock.position())


def _spells(rows: pl.LazyFrame, keys: list[str], *figures: pl.Expr) -> pl.LazyFrame:
    """The `first` and `last` position of each unbroken run of steps in which `keys` has a row."""
    position = pl.col("position")
    return (
        rows.sort(*keys, position)
        .with_columns(run=position - pl.int_range(pl.len()))
        .group_by(*keys, "run", maintain_order=True)
        .agg(*figures, first=position.min(), last=position.max())
        .drop("run")
    )


def _edge_spells(edges: pl.LazyFrame) -> pl.DataFrame:
    """`source`, `target`, total `weight` and `spells`."""
    pair, weight = ["source", "target"], pl.col("weight").sum()
    spells = _spells(edges.group_by(*pair, "position").agg(weight), pair, weight)
    return spells.group_by(pair, maintain_order=True).agg(weight, spells=pl.struct("first", "last")).collect()


def _edges(overview: Overview, members: pl.LazyFrame, snapshots: Iterable[Any]) -> pl.DataFrame:
    clock = overview.clock
    positions = {time: position for position, time in enumerate(clock.times)}
    nodes = members.select("node").unique().collect()["node"]
    parts: list[pl.DataFrame] = []
    for window in map(as_window, snapshots):
        position = len(parts) if clock.grain == "step" or window.time is None else positions.get(window.time)
        if position is None or position >= len(clock):
            which = f"Snapshot {len(parts)}" if window.time is None else f"The snapshot at {window.time}"
            raise InputError(
                f"{which} is no step of this timeline. Pass the edges that were tracked, in the same windows."
            )
        parts.append(undirected_edges(window.edges, nodes).with_columns(position=pl.lit(position, pl.Int64)))
    return _edge_spells(pl.concat(parts).lazy()) if parts else pl.DataFrame()


def _declare(mode: str, attributes: Mapping[str, tuple[str, str]]) -> str:
    lines = [
        f'<attribute id="{key}" title={_text(title)} type="{kind}"/>'
        for key, (title, kind) in attributes.items()
    ]
    return f'<attributes class="node" mode="{mode}">{"".join(lines)}</attributes>' if lines else ""


def _colour(colour: str) -> str:
    return '<viz:color r="{}" g="{}" b="{}"/>'.format(*palette.channels(colour))


def _position(x: float, y: float) -> str:
    return f'<viz:position x="{x * RADIUS:.1f}" y="{y * RADIUS:.1f}" z="0"/>'


def _text(value: str) -> str:
    if NOT_XML.search(value):
        raise InputError(f"GEXF cannot hold the control character in {value!r}. Export as parquet or jsonl.")
    return quoteattr(value)
