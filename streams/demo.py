"""The demo's stream: a month of messages in a made-up company whose teams are reorganised."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import polars as pl

from tracker import scores, synthetic
from tracker.timeline import Timeline

START = datetime(2025, 3, 1)
# By label, largest first. The last two come from the split and the birth.
TEAMS = ("Product", "Sales", "Support", "Marketing", "Finance", "Labs", "Design", "Data")
STORY: dict[synthetic.Event, str] = {
    synthetic.Split(7, TEAMS.index("Product")): "Design leaves Product",
    synthetic.Merge(13, TEAMS.index("Sales"), absorbed=TEAMS.index("Marketing")): "Marketing joins Sales",
    synthetic.Birth(18, size=70): "Data is hired",
    synthetic.Death(23, TEAMS.index("Labs")): "Labs closes",
}
STAFF_LIST_STEP = 10
SETTINGS = {
    "nodes": 600,
    "communities": 6,
    "steps": 30,
    "imbalance": 3,
    "mixing": 0.3,
    "switching": 0.01,
    "absence": 0.1,
}


def new_folder(wanted: Path) -> Path:
    """Make `wanted`, or else the first free one of `wanted-2`, `wanted-3`... An empty folder will do."""
    if wanted.is_dir() and not any(wanted.iterdir()):
        return wanted
    if wanted.name in ("", ".."):  # Such a folder has no name to number.
        wanted /= "driftgraph-demo"
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = wanted if number == 1 else wanted.with_name(f"{wanted.name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


class Company:
    def __init__(self, seed: int) -> None:
        self.planted = synthetic.generate(**SETTINGS, events=list(STORY), seed=seed)
        self.labels = self.planted.labels.with_columns(_person("node"))

    def write(self, folder: Path) -> tuple[Path, Path]:
        """The messages, and a staff list from between the split and the merge, which only the report sees."""
        messages, people = folder / "messages.csv", folder / "people.csv"
        rows = self.planted.timestamped(START).with_columns(_person("source"), _person("target"))
        rows.write_csv(messages, datetime_format="%Y-%m-%d %H:%M:%S")
        nearest = (pl.col("step") - STAFF_LIST_STEP).abs().arg_min()
        teams = self.labels.group_by("node").agg(team=pl.col("community").get(nearest))
        teams.with_columns(pl.col("team").replace_strict(dict(enumerate(TEAMS)))).sort("node").write_csv(
            people
        )
        return messages, people

    def compare(self, timeline: Timeline) -> Iterator[str]:
        """Lines that set each planted event beside the one found, and then any false alarm."""
        planted, found, memberships = list(STORY.items()), timeline.events, timeline.memberships
        yield f"{'':7}{'Planted':32}Found"
        for kind, wanted, hit in scores.match_events(self.planted.events, found).iter_rows():
            left = "nothing" if wanted is None else f"{_day(planted[wanted][0].step)}  {planted[wanted][1]}"
            right = "MISSED"
            if hit is not None:
                event = found.row(hit, named=True)
                sizes = f"{event['size_before']} -> {event['size_after']} people"
                right = f"{_day(event['step'])}  community {event['community']}, {sizes}"
            yield f"{kind:7}{left:32}{right}"
        yield ""
        yield (
            f"Agreement with the planted teams (AMI, where 1 is perfect): "
            f"{scores.step_ami(self.labels, memberships):.3f} day by day, "
            f"{scores.tracked_ami(self.labels, memberships):.3f} over the month."
        )


def _person(column: str) -> pl.Expr:
    return ("person-" + pl.col(column).cast(pl.String).str.zfill(3)).alias(column)


def _day(step: int) -> str:
    return f"{START + timedelta(days=step):%d %b}"
