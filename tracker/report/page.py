"""The report: one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib

from markupsafe import Markup

from tracker.report import story
from tracker.report.alluvial import Alluvial, draw_alluvial
from tracker.report.overview import Overview
from tracker.report.paths import Paths, trace_paths
from tracker.report.payload import MAX_EVENTS, build_payload, listed_communities
from tracker.report.rendering import asset, templates
from tracker.report.words import count

SCRIPTS = (
    "data",
    "elements",
    "time",
    "alluvial",
    "panel",
    "search",
    "raster",
    "map",
    "events",
    "curves",
    "start",
)


def render_page(overview: Overview, title: str | None = None) -> str:
    alluvial, paths = draw_alluvial(overview), trace_paths(overview)
    listed = listed_communities(overview, alluvial)
    data = build_payload(overview, alluvial, paths, listed)
    marked = {event["kind"] for event in data["events"] if event["mark"]}
    script = "\n".join(asset(f"{name}.js") for name in SCRIPTS)
    return (
        templates()
        .get_template("page.html.j2")
        .render(
            title=title,
            overview=overview,
            alluvial=alluvial,
            headline=story.headline(overview),
            summary=story.summary(overview),
            biggest=story.biggest_events(overview),
            tell=story.tell,
            notes=notes(overview, alluvial, paths, listed.height),
            data=data,
            marked_kinds=[kind for kind in story.TURNING_POINTS if kind in marked],
            style=Markup(asset("page.css")),
            script=Markup(script),
            # The browser runs this one script and fetches nothing, whatever the data holds.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def alluvial_notes(overview: Overview, alluvial: Alluvial) -> list[str]:
    """What the alluvial sampled, folded or left out."""
    bands, axis, clock = alluvial.bands, overview.axis, overview.clock
    said = []
    if len(axis) < len(clock):
        said.append(f"{len(axis)} evenly spaced steps of the {len(clock):,} are drawn.")
    if bands.folded:
        scale = "" if bands.other_to_scale else ", which is drawn thinner than scale"
        verb = "is" if bands.folded == 1 else "are"
        said.append(f"{count(bands.folded, 'smaller community')} {verb} folded into “other”{scale}.")
    if alluvial.hidden_moves:
        said.append(f"Ribbons too thin to see are left out ({count(alluvial.hidden_moves, 'move')} in all).")
    if any(gap.shortened for gap in axis.gaps):
        said.append("Long quiet periods are drawn shorter than they were.")
    if axis.unmarked_gaps:
        said.append("Quiet periods are many, so the shorter ones are not marked.")
    if overview.steps["provisional"].any():
        said.append("The newest data is provisional: its window may still receive rows.")
    if clock.elapsed:
        said.append("Days are counted from time 0 of the data.")
    elif clock.zone and clock.within_days:
        said.append(f"Times are in {clock.zone}.")
    return said


def notes(overview: Overview, alluvial: Alluvial, paths: Paths, listed: int) -> dict[str, list[str]]:
    """What each part of the page leaves out, to be said beside it."""
    nodes, communities, events = overview.activity.height, overview.catalogue.height, overview.events.height
    said: dict[str, list[str]] = {"alluvial": alluvial_notes(overview, alluvial), "nodes": [], "events": []}
    if listed < communities:
        said["alluvial"].append(f"The list holds the largest {listed:,} of {communities:,} communities.")
    if 0 < paths.searchable < nodes:
        said["alluvial"].append(
            f"Search and member lists cover the {paths.searchable:,} most active of {nodes:,} nodes."
        )
    if paths.sampled < nodes:
        said["nodes"].append(f"A sample: the {paths.sampled:,} most active of {nodes:,} nodes.")
    if overview.steps["events"].head(1).sum():
        said["events"].append("Communities that were there from the first step are not listed as births.")
    if events > MAX_EVENTS:
        said["events"].append(
            f"These are the biggest {MAX_EVENTS:,} of {events:,} events; an export has them all."
        )
    return said
