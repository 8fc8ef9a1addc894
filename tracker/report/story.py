"""What happened, in sentences that need no knowledge of the method."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

from tracker.report.overview import RESIZING, Overview
from tracker.report.words import Sentence, count, listing, percent, spelt

BIGGEST_EVENTS = 5
TINY = 5  # where many communities have fewer members, the headline counts those apart
NAMED_OTHERS = 3  # a longer list of communities is not read
NOTABLE_SHARE = 0.05  # nodes without a community are mentioned from this share up
TURNING_POINTS = ("split", "merge", "birth", "death", "revival")
EMPTY = "This stream has had no edges so far. Its communities will show here once it has."
NO_STRUCTURE = (
    "At no step do the nodes fall into groups more than they would by chance, so none is given a "
    "community. If you expected groups, longer windows or more data give each step more evidence."
)


def headline(overview: Overview) -> str:
    if overview.steps.is_empty():
        return "No steps yet"
    if overview.catalogue.is_empty():
        return "No communities found"
    now, last = _last_sizes(overview).height, overview.steps.row(-1, named=True)
    if not now:
        return "No community remains"
    nodes = count(last["nodes"] or overview.activity.height, "node")
    tiny = _tiny(overview)
    return f"{count(now - tiny, 'main community' if tiny else 'community')} among {nodes}"


def summary(overview: Overview) -> list[Sentence]:
    if overview.steps.is_empty():
        return [[EMPTY]]
    if overview.catalogue.is_empty():
        return [_extent(overview), [NO_STRUCTURE]]
    parts = (_extent, _groups, _happenings, _loyalty, _unplaced)
    return [sentence for part in parts if (sentence := part(overview))]


def biggest_events(overview: Overview) -> list[dict[str, Any]]:
    """In order of time. A pair that splits and merges every day takes one line of each kind."""
    offspring = overview.events.filter(kind="split").select("step", community="others").explode("community")
    # An offspring that takes its old id back is also a revival, and one line tells both.
    events = overview.events.join(offspring, on=["step", "community"], how="anti", maintain_order="left")
    events = events.unique(["kind", "community"], keep="first", maintain_order=True)
    return events.head(BIGGEST_EVENTS).sort("step", maintain_order=True).to_dicts()


def tell(event: Mapping[str, Any]) -> Sentence:
    """One event, without its time."""
    community, others = event["community"], event["others"] or []
    before, after = event["size_before"] or 0, event["size_after"] or 0
    if len(others) > NAMED_OTHERS:
        others = [*others[: NAMED_OTHERS - 1], f"{len(others) - NAMED_OTHERS + 1} more"]
    match event["kind"]:
        case "split":
            return [*listing(others or ["A part"]), " split off from ", community]
        case "merge":
            return [*listing(others or ["Another"]), " merged into ", community]
        case "birth":
            return [community, f" appeared with {count(after, 'member')}"]
        case "death":
            return [community, f" dissolved; it had {count(before, 'member')}"]
        case "revival":
            return [community, f" came back with {count(after, 'member')}"]
    return [community, f" {'grew' if event['kind'] == 'grow' else 'shrank'} from {before:,} to {after:,}"]


def _last_sizes(overview: Overview) -> pl.DataFrame:
    last = overview.sizes.filter(pl.col("column") == len(overview.axis) - 1)
    return last.sort("size", "community", descending=[True, False])


def _tiny(overview: Overview) -> int:
    """How many of the last communities are tiny, if they are many but not all."""
    sizes = _last_sizes(overview)["size"]
    tiny = int((sizes < TINY).sum())
    return tiny if max(2, len(sizes) / 3) < tiny < len(sizes) else 0


def _extent(overview: Overview) -> Sentence:
    clock, nodes = overview.clock, count(overview.activity.height, "node")
    if len(clock) == 1:
        when = "" if clock.grain == "step" else f" ({clock.label(0)})"
        edges = overview.steps["edges"][0]
        linked = "" if edges is None else f" and {count(edges, 'edge')}"
        return [f"This is a single snapshot{when} of {nodes}{linked}."]
    if overview.activity.height != overview.steps["nodes"][-1]:
        nodes += " in all"
    span = "" if clock.grain == "step" else f", from {clock.label(0)} to {clock.label(-1)}"
    pace = f" of {clock.duration(clock.window)}" if clock.dated else ""
    return [f"This report follows {nodes} through {count(len(clock), 'step')}{pace}{span}."]


def _groups(overview: Overview) -> Sentence:
    last = _last_sizes(overview)
    first = overview.sizes.filter(pl.col("column") == 0).height
    if last.is_empty():
        return [f"They formed {count(overview.catalogue.height, 'community')} for a time, and ended in none."]
    largest, size = last.select("community", "size").row(0)
    if len(overview.clock) == 1:
        opening = f"They form {count(first, 'community')}"
    elif first == last.height:
        opening = f"They began and ended in {count(first, 'community')}"
    elif first:
        opening = f"They began in {count(first, 'community')} and ended in {last.height:,}"
    else:
        opening = f"They began with no clear groups and ended in {count(last.height, 'community')}"
    if tiny := _tiny(overview):
        opening += f", {tiny:,} of them tiny"
    if last.height == 1:
        return [f"{opening}: ", largest, f" with {count(size, 'member')}."]
    if last["size"][-1] == size:
        return [f"{opening}, of {count(size, 'member')} each."]
    return [f"{opening}; the largest is ", largest, f" with {count(size, 'member')}."]


def _happenings(overview: Overview) -> Sentence:
    if len(overview.clock) == 1:
        return ["Changes will show once there is a second step."]
    kinds = dict(overview.events.filter(~pl.col("kind").is_in(RESIZING))["kind"].value_counts().rows())
    if not kinds:
        # Small or young communities come and go with no event.
        steady = overview.sizes.height == overview.catalogue.height * len(overview.axis)
        return [f"No {'' if steady else 'established '}community split, merged, appeared or dissolved."]
    tally = [spelt(kinds[kind], kind) for kind in TURNING_POINTS if kind in kinds]
    return ["Along the way came ", *listing(tally), "."]


def _loyalty(overview: Overview) -> Sentence:
    """Of the nodes that were ever in a community, how many knew only one."""
    if len(overview.clock) == 1:
        return []
    homes = overview.activity["homes"]
    share = int((homes == 1).sum()) / max(int((homes > 0).sum()), 1)
    return [
        "No node changed community."
        if share == 1
        else f"{percent(share).capitalize()} of members never changed community."
    ]


def _unplaced(overview: Overview) -> Sentence:
    nodes, placed = overview.steps["nodes"][-1], int(_last_sizes(overview)["size"].sum())
    if not nodes or not placed or 1 - placed / nodes < NOTABLE_SHARE:
        return []
    return [f"{percent(1 - placed / nodes)} of the nodes in the last step belong to no community."]
