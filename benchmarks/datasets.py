"""The benchmarks' streams: planted ones from `tracker.synthetic`, and public ones from a data folder."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.lasting_ids import LastingIds
from tracker import InputError, synthetic
from tracker.synthetic import Birth, Death, Merge, Revival, Split

HOUR, DAY = 3600, 86400
# AMI over a handful of people is noise. Thinner windows are still tracked, but not scored.
FEWEST_SCORED_ROWS = 50


@dataclass(frozen=True)
class Dataset:
    """Edge frames with integer ids, labels (step, node, community), and the events if they are known."""

    snapshots: list[pl.DataFrame]
    labels: pl.DataFrame
    events: pl.DataFrame | None = None


_SMALL = {"nodes": 4000, "communities": 6, "steps": 20, "switching": 0.04}
_EVENTFUL = _SMALL | {
    "communities": 9,
    "steps": 30,
    "switching": 0.02,
    "imbalance": 2,
    "turnover": 0.02,
    "absence": 0.2,
    "events": [Split(5, 0), Merge(10, 2, absorbed=3), Birth(15), Death(20, 4), Revival(26, 4)],
}
_BIG = {"communities": 8, "degree": 10, "mixing": 0.4, "switching": 0.03}
PLANTED: dict[str, dict[str, Any]] = {
    "clear": _SMALL | {"degree": 12, "mixing": 0.3},
    "thin": _SMALL | {"degree": 4, "mixing": 0.45},
    "hidden": _SMALL | {"degree": 6, "mixing": 0.7, "communities": 3},
    "churning": _SMALL | {"degree": 8, "mixing": 0.45, "switching": 0.35},
    "lasting-edges": _SMALL | {"degree": 6, "mixing": 0.5, "edge_survival": 0.75},
    "hubs": _SMALL | {"degree": 8, "mixing": 0.4, "degree_spread": 1.2, "imbalance": 10},
    "eventful": _EVENTFUL | {"degree": 10, "mixing": 0.35},
    "eventful-thin": _EVENTFUL | {"degree": 4, "mixing": 0.4},
    "hundreds": _BIG | {"nodes": 20_000, "communities": 200, "steps": 8, "imbalance": 8},
    "random": _SMALL | {"degree": 6, "mixing": 1, "communities": 1},
    "100k": _BIG | {"nodes": 100_000, "steps": 8},
    "1m": _BIG | {"nodes": 1_000_000, "steps": 4},
}


def model(name: str, seed: int = 0, **changes: Any) -> synthetic.Model:
    return synthetic.Model(**PLANTED[name] | {"seed": seed} | changes)


def load(name: str, folder: Path | None = None, seed: int = 0, **changes: Any) -> Dataset:
    """A dataset by name. `changes` alter a planted one's settings."""
    if name in PLANTED:
        planted = synthetic.generate(**vars(model(name, seed, **changes)))
        return Dataset(planted.snapshots, planted.labels, planted.events)
    if folder is None:
        raise InputError(f"{name} is public data. Give its folder with --data.")
    return REAL[name](folder)


def _weighted(rows: pl.DataFrame) -> pl.DataFrame:
    """One row a pair, weighted by its number of rows."""
    ends = ("source", "target")
    pairs = rows.select(source=pl.min_horizontal(ends), target=pl.max_horizontal(ends))
    return pairs.group_by(ends).len("weight").filter(pl.col("source") != pl.col("target")).sort(ends)


def _table(path: Path, separator: str, *columns: str) -> pl.DataFrame:
    return pl.read_csv(path, has_header=False, separator=separator, new_columns=list(columns))


def _contacts(rows: pl.DataFrame, people: pl.DataFrame, seconds: int) -> Dataset:
    windows = rows.sort("time").with_columns(pl.col("time") // seconds).partition_by("time")
    scored = [step for step, window in enumerate(windows) if window.height >= FEWEST_SCORED_ROWS]
    labels = pl.DataFrame({"step": scored}).join(people, how="cross")
    return Dataset([_weighted(window) for window in windows], labels)


def _school(file: str, separator: str, seconds: int, folder: Path) -> Dataset:
    columns = ("time", "source", "target", "source_class", "target_class")
    rows = _table(folder / "contacts" / file, separator, *columns)
    people = pl.concat(rows.select(node=end, community=f"{end}_class") for end in ("source", "target"))
    # Each teacher spends the day with one class, so their shared label marks no community.
    return _contacts(rows, people.unique().filter(pl.col("community") != "Teachers"), seconds)


def _office(folder: Path) -> Dataset:
    rows = _table(folder / "contacts/tij_InVS.dat.gz", " ", "time", "source", "target")
    return _contacts(rows, _table(folder / "contacts/metadata_InVS13.dat", "\t", "node", "community"), DAY)


def _game(folder: Path) -> Dataset:
    snapshots, labels, ids = [], [], LastingIds()
    for day in range(12):
        date = f"2009-12-{day + 1:02}"
        messages = folder / f"travian/messages-timestamped-{date}.csv.gz"
        snapshots.append(_weighted(_table(messages, ",", "time", "source", "target")))
        alliances = (folder / f"travian/communities-{date}.txt").read_text().splitlines()
        players = {int(player): line for line, text in enumerate(alliances) for player in text.split()}
        roster = pl.DataFrame({"node": list(players), "community": list(players.values())})
        labels.append(ids.relabel(roster).with_columns(step=pl.lit(day, pl.Int64)))
    return Dataset(snapshots, pl.concat(labels))


REAL: dict[str, Callable[[Path], Dataset]] = {
    "primary-school-1h": partial(_school, "primaryschool.csv.gz", "\t", HOUR),
    "primary-school-10m": partial(_school, "primaryschool.csv.gz", "\t", HOUR // 6),
    "high-school-1h": partial(_school, "High-School_data_2013.csv.gz", " ", HOUR),
    "office-1d": _office,
    "game-1d": _game,
}
