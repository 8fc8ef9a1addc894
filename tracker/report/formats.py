"""Which exports exist, and who writes each."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl

from tracker import tables
from tracker.errors import InputError
from tracker.report import sheets
from tracker.report.files import AnyPath
from tracker.report.words import count

if TYPE_CHECKING:
    from tracker.timeline import Timeline

TABLE_FORMATS = ("csv", "parquet", "jsonl", "xlsx")
FORMATS = {
    **dict.fromkeys(tables.TABLES, TABLE_FORMATS),
    "memberships": (*TABLE_FORMATS, "gexf"),
    "communities": (*TABLE_FORMATS, "gexf", "svg"),
    "alluvial": ("svg",),
}
SUFFIXES = {"ndjson": "jsonl", "pq": "parquet"}


def choose_format(what: str, format: str | None, path: AnyPath | None) -> str:
    """The format asked for, or else the one that the file's name implies, or else the usual one."""
    if what not in FORMATS:
        raise InputError(f"There is no {what!r} to export. Choose from {', '.join(FORMATS)}.")
    chosen = (format or Path(path or "").suffix[1:] or FORMATS[what][0]).lower()
    chosen = SUFFIXES.get(chosen, chosen)
    if chosen not in FORMATS[what]:
        raise InputError(
            f"Cannot export {what} as {chosen!r}. Give one of these formats: {', '.join(FORMATS[what])}."
        )
    return chosen


def write_export(
    timeline: Timeline,
    what: str,
    format: str,
    file: BinaryIO,
    step: int | None = None,
    nodes: Any = None,
    edges: Iterable[Any] | None = None,
) -> str | None:
    """Write one export. The result is a notice for the user, if any cell had to be changed."""
    if edges is not None and (what, format) != ("memberships", "gexf"):
        raise InputError("Edges go only into the gexf of memberships. Leave them out, or export that.")
    if format not in TABLE_FORMATS:
        if step is not None:
            raise InputError(f"The {format} export covers every step. Leave the step out.")
        _write_drawing(timeline, what, format, file, nodes, edges)
        return None
    if nodes is not None:
        raise InputError("A node table goes only into gexf and svg. Leave it out, or export those.")
    table = timeline.scan(what)
    if step is not None:
        table = table.filter(pl.col("step") == timeline.find_step(step)["step"])
    if format == "parquet":
        sheets.write_parquet(table, file)
    elif format == "jsonl":
        sheets.write_jsonl(table, file)
    elif format == "xlsx":
        sheets.write_xlsx(table, file, what)
    elif guarded := sheets.write_csv(table, file):
        return (
            f"An apostrophe was put before {count(guarded, 'CSV cell')} that a spreadsheet could "
            "run as a formula. The parquet, jsonl and xlsx formats keep every value exact."
        )
    return None


def _write_drawing(
    timeline: Timeline, what: str, format: str, file: BinaryIO, nodes: Any, edges: Iterable[Any] | None
) -> None:
    from tracker.report import gexf, overview, picture

    view = overview.Overview(timeline, nodes)
    if format == "svg":
        file.write(picture.render_svg(view).encode())
    elif what == "communities":
        gexf.write_communities(view, file)
    else:
        gexf.write_nodes(view, file, edges)
