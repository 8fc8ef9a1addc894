"""What `driftgraph inspect` shows: how sources are read, and what they hold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import polars as pl

from streams.reading.batches import read_batches
from streams.reading.cutting import account_of, list_sources, repeated_events
from streams.reading.options import ReadOptions
from streams.reading.rows import Rows, check_alike, stack
from streams.windows import Windows, check_counts, count_rows, suggest_every, sum_counts
from tracker.errors import InputError

SHOWN_ROWS = 3


@dataclass(frozen=True)
class Survey:
    account: Rows
    """The counts and notes of all the sources, with their first few rows."""
    files: int
    nodes: int
    steps: str
    span: tuple[Any, Any] | None = None
    suggestion: str | None = None


def survey(source: Any, options: ReadOptions) -> Survey:
    windows = Windows.of(options)
    heads: list[Rows] = []
    nodes = pl.Series("source", [], pl.String)
    times, cuts, intervals, ids = [], [], [], []
    for rows in read_batches(list_sources(source), options):
        frame = rows.frame
        heads.append(replace(rows, frame=frame[list(range(min(SHOWN_ROWS, frame.height)))]))
        if frame.is_empty():
            continue
        check_alike(next(head for head in heads if head.frame.height), rows)
        nodes = pl.concat([nodes, frame["source"].unique(), frame["target"].unique()]).unique()
        ids += [frame["id"]] if "id" in frame.columns else []
        if rows.timed:
            times.append(count_rows(frame["time"]))
            if "end" in frame.columns:
                intervals.append(frame.select("time", "end"))
            else:
                cuts.append(count_rows(windows.starts(frame["time"])))
    account = account_of(heads)
    if ids and (repeats := repeated_events(pl.concat(ids))[1]):
        account = replace(account, set_aside={**account.set_aside, "repeated event id": repeats})
    files = heads[-1].part + 1
    if not times:
        filled = len({head.part for head in heads if head.frame.height})
        why = "each file without times is one snapshot" if filled else "no row is used"
        return Survey(account, files, nodes.len(), f"{filled:,}, as {why}")
    counts = sum_counts(times)
    ends = [end for frame in intervals if (end := frame["end"].max()) is not None]
    span = counts["window"][0], max([counts["window"][-1], *ends])
    try:
        cuts += [count_rows(windows.assign(stack(intervals))["window"])] if intervals else []
        cut = sum_counts(cuts)
        check_counts(cut, windows)
        rule = f"with --every {options.every}" if options.every else "one for each distinct time"
        median = int(cut["rows"].quantile(0.5, "lower") or 0)
        steps = f"{cut.height:,}, {rule}; the median has {median:,} row{'s' * (median != 1)}"
    except InputError as error:
        steps = f"refused: {error}"
    return Survey(account, files, nodes.len(), steps, span, suggest_every(counts, options.timezone))


def describe(found: Survey) -> str:
    """The survey as plain lines. Characters that a terminal would obey are spelled out."""
    account = found.account
    others = f" and {found.files - 1:,} more" if found.files > 1 else ""
    facts = [
        ("File", account.name + others),
        ("Format", account.form),
        ("Columns", ", ".join(f"{role} = {column}" for role, column in account.roles.items())),
        (
            "Rows",
            f"{account.total:,} read, {account.used:,} used, {account.total - account.used:,} set aside",
        ),
        *(("Set aside", f"{count:,}: {reason}") for reason, count in account.set_aside.items()),
        *[("Self-loops", f"{account.loops:,} of the rows used name a node and add no edge")]
        * bool(account.loops),
        ("Nodes", f"{found.nodes:,}"),
        ("Time span", " to ".join(map(_text, found.span)) if found.span else "none"),
        ("Steps", found.steps),
        *[("Suggested", f"--every {found.suggestion}")] * bool(found.suggestion),
        *(("Note", note) for note in account.notes),
        *(
            ("Row", ", ".join(f"{name} {_text(value)}" for name, value in row.items()))
            for row in account.frame.head(SHOWN_ROWS).iter_rows(named=True)
        ),
    ]
    lines = (f"{label:<11} {text}" for label, text in facts)
    return "\n".join("".join(it if it.isprintable() else ascii(it)[1:-1] for it in line) for line in lines)


def _text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return f"{value:.15g}" if isinstance(value, float) else repr(value)
