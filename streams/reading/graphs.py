"""GraphML, GEXF and GML to cells. An edge is a row, and its attributes are columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import polars as pl

from streams.reading.options import ReadOptions
from streams.reading.records import from_records
from streams.reading.roles import role_of
from streams.reading.table import LINE, Table, shown
from streams.reading.unpack import Content, join_document
from tracker.errors import InputError

Record = dict[str, Any]
Nodes = dict[str, Record]

_NAME_ATTRIBUTES = ("name", "label")


def read_xml(content: Content, options: ReadOptions) -> Iterator[Table]:
    from defusedxml import DefusedXmlException, ElementTree

    data = content.whole()
    try:
        root = ElementTree.fromstring(data.decode(options.encoding) if options.encoding else data.lstrip())
    except DefusedXmlException:
        raise InputError(
            f"{content.name}: it declares XML entities, which are never expanded. Remove its DOCTYPE."
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        where = f", line {error.position[0]}" if isinstance(error, ParseError) else ""
        raise InputError(
            f"{content.name}{where}: this is not valid XML ({error}). Export it again, or set --encoding."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag == "graphml":
        yield _table(*_graphml(root), content.name, "GraphML", options)
    elif root.tag == "gexf":
        yield _table(*_gexf(root), content.name, "GEXF", options)
    else:
        raise InputError(f"{content.name}: {shown(root.tag)} is neither GraphML nor GEXF. Save it as CSV.")


def _graphml(root: Element) -> tuple[Nodes, list[list[Record]]]:
    keys = {key.get("id"): key for key in root.iter("key")}
    titles = {name: key.get("attr.name") or str(name) for name, key in keys.items()}
    for_edges = [name for name, key in keys.items() if key.get("for") in ("edge", "all")]
    defaults = {titles[name]: text for name in for_edges if (text := keys[name].findtext("default"))}

    def values(element: Element) -> Record:
        return {
            titles.get(data.get("key"), data.get("key", "")): data.text for data in element.findall("data")
        }

    nodes = {node.get("id", ""): values(node) for node in root.iter("node")}
    return nodes, [[defaults | values(edge) | _ends(edge)] for edge in root.iter("edge")]


def _ends(edge: Element) -> Record:
    return {"source": edge.get("source"), "target": edge.get("target")}


def _gexf(root: Element) -> tuple[Nodes, list[list[Record]]]:
    titles = {
        (group.get("class"), attribute.get("id")): attribute.get("title") or attribute.get("id", "")
        for group in root.iter("attributes")
        for attribute in group
    }

    def values(element: Element) -> Iterator[tuple[str, Element]]:
        for value in element.findall("attvalues/attvalue"):
            key = value.get("for") or value.get("id", "")
            yield titles.get((element.tag, key), key), value

    nodes = {
        node.get("id", ""): {"label": node.get("label")}
        | {name: it.get("value") for name, it in values(node)}
        for node in root.iter("node")
    }
    graph = root.find("graph")
    whole = _spells(graph)[:1] if graph is not None else []
    edges = []
    for edge in root.iter("edge"):
        fixed = {name: value.get("value") for name, value in values(edge) if not _spells(value)}
        weights = [fixed.pop(name) for name in list(fixed) if name.lower() == "weight"]
        if weight := next(iter(weights), edge.get("weight")):
            fixed["weight"] = weight
        # A weight that changes gives the edge's spells in more detail than its own list does.
        spells = [
            spell | {"weight": value.get("value")}
            for name, value in values(edge)
            if name.lower() == "weight"
            for spell in _spells(value)
        ]
        spells = spells or [spell for it in edge.findall("spells/spell") for spell in _spells(it)]
        edges.append([fixed | spell | _ends(edge) for spell in spells or _spells(edge) or whole or [{}]])
    _close_spells([row for rows in edges for row in rows], whole[0] if whole else {})
    return nodes, edges


def _spells(element: Element) -> list[Record]:
    """The times that an element's own attributes give, in any version of GEXF."""
    if stamps := element.get("timestamps") or element.get("timestamp"):
        return [{"start": stamp, "end": stamp} for stamp in re.findall(r"[^\s,;<>\[\]]+", stamps)]
    if intervals := element.get("intervals"):
        pairs = re.findall(r"[\[(]\s*([^,]+?)\s*,\s*([^\])]+?)\s*[\])]", intervals)
    else:
        start, end = (element.get(name) or element.get(name + "open") for name in ("start", "end"))
        pairs = [(start, end)] if start or end else []
    return [
        {name: None if re.match("[-+]?inf", time or "", re.IGNORECASE) else time for name, time in spell}
        for spell in (zip(("start", "end"), pair, strict=True) for pair in pairs)
    ]


def _close_spells(rows: list[Record], whole: Record) -> None:
    """In GEXF a spell with no start or end lasts from the graph's first time, or to its last."""
    times = [time for row in (*rows, whole) for name in ("start", "end") if (time := row.get(name))]
    if not times:
        return
    numeric = pl.Series(times).cast(pl.Float64, strict=False).null_count() == 0
    times.sort(key=float if numeric else str)
    for row in rows:
        row["start"], row["end"] = row.get("start") or times[0], row.get("end") or times[-1]
        for name in [name for name in row if name != "start" and role_of(name) == "time"]:
            del row[name]


def read_gml(content: Content, options: ReadOptions) -> Iterator[Table]:
    import networkx as nx

    text = join_document(content.utf8(options.encoding), content.name).decode()
    # Published files repeat edges without saying so, which networkx refuses.
    text = re.sub(r"(?m)^\s*multigraph\s+\d", "", text)
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    try:
        graph = nx.parse_gml(text.splitlines(), label=None)
    except (nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(
            f"{content.name}: this is not valid GML ({shown(error)}). Export it again."
        ) from None
    nodes = {str(node): values for node, values in graph.nodes(data=True)}
    edges = [[values | {"source": str(u), "target": str(v)}] for u, v, values in graph.edges(data=True)]
    yield _table(nodes, edges, content.name, "GML", options)


def _table(nodes: Nodes, edges: list[list[Record]], name: str, form: str, options: ReadOptions) -> Table:
    attribute = _naming_attribute(nodes, name, form, options.node_attribute)
    names = {node: node if attribute is None else str(values[attribute]) for node, values in nodes.items()}
    linked = {row[end] for rows in edges for row in rows for end in ("source", "target")}
    records = [
        {end: names.get(row[end], row[end]) for end in ("source", "target")}
        | {key: value for key, value in row.items() if role_of(key) not in ("source", "target")}
        for rows in edges
        for row in rows
    ]
    table = from_records(records, name, form, "edge")
    lines = pl.Series(LINE, [number for number, rows in enumerate(edges, 1) for _ in rows], pl.Int64)
    renamed = any(node != label for node, label in names.items())
    return replace(
        table,
        cells=table.cells.with_columns(lines),
        total=len(edges),
        loners=[label for node, label in names.items() if node not in linked],
        notes=[f"Nodes are named by their {shown(attribute)}; --node-attribute id uses their ids."] * renamed,
    )


def _naming_attribute(nodes: Nodes, name: str, form: str, wanted: str | None) -> str | None:
    """Ids that only count the nodes differ from file to file, so distinct names take their place."""

    def names_all(attribute: str) -> bool:
        labels = {
            str(values[attribute]) for values in nodes.values() if values.get(attribute) not in (None, "")
        }
        return len(labels) == len(nodes)

    if wanted == "id":
        return None
    if wanted is not None:
        if not names_all(wanted):
            raise InputError(
                f"{name}: not every node has a {shown(wanted)} of its own. "
                "Choose another --node-attribute, or id."
            )
        return wanted
    counted = {node.removeprefix("n") for node in nodes}
    if form != "GML" and counted not in ({str(at + first) for at in range(len(nodes))} for first in (0, 1)):
        return None
    return next(filter(names_all, _NAME_ATTRIBUTES), None)
