"""The user's table of nodes, and the names that it gives to communities."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tracker.errors import InputError

ID_HEADERS = ("node", "id", "node id")
NAME_HEADERS = ("name", "display name", "full name", "label")
MAJORITY = 0.5  # a name must be true of at least half of the members
CLEAR_MAJORITY = 0.6  # under this, a strong second value joins the name
STRONG_SECOND = 0.2
LIFT = 0.4  # of the way from the share among all nodes to 100%: "F, 55%" says nothing about a class
CROWD = 5  # in an anonymised report, a value that fewer members hold could point to a person
DISTINCTIVE = 4  # characters from which an id is unlikely to turn up inside a value by chance
LONGEST_VALUE = 40


@dataclass(frozen=True)
class NodeTable:
    """`rows` has `node`, `name` and one column for each of `attributes`, all text."""

    rows: pl.DataFrame
    attributes: dict[str, str]
    """Column of `rows` -> the user's header, which may be any text."""


NO_TABLE = NodeTable(pl.DataFrame(schema={"node": pl.String, "name": pl.String}), {})


@dataclass(frozen=True)
class Name:
    short: str
    """As used in a sentence: "3B"."""
    share: float | None = None
    attribute: str = ""

    @property
    def full(self) -> str:
        return self.short if self.share is None else f"{self.short}, {math.floor(self.share * 100 + 1e-9)}%"


def plain_name(community: int) -> Name:
    return Name(f"Community {community}")


def node_table(nodes: Any, known: pl.Series) -> NodeTable:
    """Check a frame, or a CSV file, of node names and attributes against the `known` ids."""
    frame = _as_text(nodes)
    if frame.width < 2:
        raise InputError("The node table needs a column of ids and at least one of names or attributes.")
    if frame.columns[0] in known and frame.columns[0].lower() not in ID_HEADERS:
        # A file with no header: what was taken for one is its first node.
        frame = pl.concat([pl.DataFrame({cell: [cell] for cell in frame.columns}), frame])
        frame.columns = [f"column {number + 1}" for number in range(frame.width)]
    headers = {header.strip().lower().replace("_", " "): header for header in frame.columns}
    ids = next((headers[header] for header in ID_HEADERS if header in headers), frame.columns[0])
    name = next((headers[header] for header in NAME_HEADERS if headers.get(header, ids) != ids), None)
    others = [header for header in frame.columns if header not in (ids, name)]
    attributes = {f"attribute{number}": header for number, header in enumerate(others)}
    rows = pl.DataFrame(
        {
            "node": frame[ids],
            "name": frame[name] if name else pl.Series([None] * frame.height, dtype=pl.String),
            **{column: frame[header] for column, header in attributes.items()},
        }
    )
    rows = rows.with_columns(pl.exclude("node").str.strip_chars().replace("", None))
    rows = rows.drop_nulls("node").unique(maintain_order=True)
    used = rows.filter(pl.col("node").is_in(known.implode()))
    if len(known) and used.is_empty():
        raise InputError(
            f"No id in the node table's column {ids!r} is a node of this timeline, such as {known.min()!r}. "
            "Put the ids in a column named `node`."
        )
    repeated = used.filter(pl.col("node").is_duplicated())["node"]
    if len(repeated):
        raise InputError(
            f"The node table has different rows for {repeated[0]!r}. Keep one row for each node."
        )
    return NodeTable(rows, attributes)


def _as_text(nodes: Any) -> pl.DataFrame:
    try:
        if isinstance(nodes, str | PathLike):
            return pl.read_csv(Path(nodes).read_bytes(), infer_schema=False)
        if hasattr(nodes, "iloc"):
            from tracker.graph.edges import from_pandas_column

            nodes = nodes.reset_index() if nodes.index.name not in (None, *nodes.columns) else nodes
            nodes = [from_pandas_column(str(name), nodes[name]) for name in nodes.columns]
        frame = nodes.collect() if isinstance(nodes, pl.LazyFrame) else pl.DataFrame(nodes)
        frame = frame.fill_nan(None)
        # pandas turns an integer column with a blank into floats, and 7.0 would match no node.
        whole = [column.name for column in frame if column.dtype.is_float() and (column % 1 == 0).all()]
        return frame.cast(dict.fromkeys(whole, pl.Int64)).cast(pl.String)
    except (pl.exceptions.PolarsError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read the node table ({cause}). Give a frame of plain columns, or a UTF-8 CSV file."
        ) from error


def name_communities(
    communities: list[int], tenures: pl.DataFrame, table: NodeTable, anonymise: bool
) -> dict[int, Name]:
    """Name each of `communities`, largest first, after the value that best sets its members apart.

    A member counts for as many steps as it stayed.
    """
    members = tenures.drop_nulls("community").select("node", "community", "steps")
    best: dict[int, tuple[float, Name]] = {}
    for column, header in table.attributes.items():
        if anonymise and "name" in header.lower():
            continue
        shares = _shares(members, table.rows.select("node", value=column))
        shares = shares.filter(pl.col("holders") >= (CROWD if anonymise else 2))
        if anonymise:
            shares = _impersonal(shares, tenures, table)
        commonest = shares.sort("share", "value", descending=[True, False]).group_by("community").head(2)
        for (community,), rows in commonest.group_by("community"):
            found = _describe(header, rows.select("value", "share", "base").rows())
            if found and found[0] > best.get(community, (0.0,))[0]:
                best[community] = found
    names, seen = {}, Counter[str]()
    for community in communities:
        name = best[community][1] if community in best else plain_name(community)
        seen[name.short] += 1
        names[community] = (
            name if seen[name.short] == 1 else Name(f"{name.short} #{community}", name.share, name.attribute)
        )
    return names


def _shares(members: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """Each value's `share` of a community, and its `base` share of all communities."""
    steps = pl.col("steps")
    return (
        members.join(values, on="node", how="left")
        .group_by("community", "value")
        .agg(steps.sum(), holders=pl.len())
        .with_columns(
            share=steps / steps.sum().over("community"), base=steps.sum().over("value") / steps.sum()
        )
        .filter(pl.col("value").is_not_null() & (pl.col("share") >= STRONG_SECOND))
    )


def _impersonal(shares: pl.DataFrame, tenures: pl.DataFrame, table: NodeTable) -> pl.DataFrame:
    """Drop values that hold someone's id or name, as a `manager` column does, or a part of a name."""
    names = table.rows["name"].drop_nulls()
    parts = names.str.extract_all(r"\w+").explode().drop_nulls()
    people = pl.concat([tenures["node"], table.rows["node"], names]).unique().str.to_lowercase()
    value, banned = (
        pl.col("value").str.to_lowercase(),
        pl.concat([people, parts.str.to_lowercase()]).implode(),
    )
    as_word = value.str.extract_all(r"\w+").list.eval(pl.element().is_in(banned)).list.any()
    # A short id, such as 3, is inside many innocent values, such as 3B, so it counts only as a word.
    inside = value.str.contains_any(pl.lit(people.filter(people.str.len_chars() >= DISTINCTIVE)).implode())
    return shares.filter(~(value.is_in(banned) | as_word | inside))


def _describe(header: str, commonest: list[tuple[Any, ...]]) -> tuple[float, Name] | None:
    """A name from one attribute's commonest (value, share, base) rows, with how much it tells."""
    for rows in ([commonest] if commonest[0][1] < CLEAR_MAJORITY else []) + [commonest[:1]]:
        share, base = sum(row[1] for row in rows), sum(row[2] for row in rows)
        if share >= MAJORITY and share - base >= LIFT * (1 - base) and base < 1 - 1e-9:
            values = [row[0] for row in rows]
            text = " + ".join(v if len(v) <= LONGEST_VALUE else v[: LONGEST_VALUE - 1] + "…" for v in values)
            bare = all(
                not any(map(str.isalpha, v)) or v.lower() in ("true", "false", "yes", "no") for v in values
            )
            return share * math.log(share / base), Name(f"{header} {text}" if bare else text, share, header)
    return None
