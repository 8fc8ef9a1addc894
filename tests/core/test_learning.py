"""Accuracy against planted truth, and the values that the tracker learns."""

import numpy as np
import polars as pl
import pytest

import streams
import tracker
from tracker import scores, synthetic


@pytest.mark.parametrize(
    ("settings", "floor"),
    [
        ({"degree": 12, "mixing": 0.25, "switching": 0.05}, 0.96),
        ({"degree": 4, "mixing": 0.35, "switching": 0.04}, 0.75),
        ({"degree": 8, "mixing": 0.35, "switching": 0.3}, 0.6),
        ({"communities": 150, "nodes": 9000, "imbalance": 10, "switching": 0.02}, 0.97),
    ],
)
def test_memberships_are_accurate_and_calibrated(settings, floor):
    planted = synthetic.generate(**{"nodes": 3000, **settings})
    memberships = tracker.track(planted.snapshots).memberships
    assert scores.step_ami(planted.labels, memberships) > floor
    assert scores.calibration_error(planted.labels, memberships) < 0.05


def test_the_memory_shows_groups_that_no_snapshot_does():
    planted = synthetic.generate(nodes=3000, communities=3, degree=5, mixing=0.66, steps=12)
    assert tracker.track(planted.snapshots).steps["communities"].gather([0, -1]).to_list() == [0, 3]


def test_persistence_follows_a_change_of_pace_and_a_long_gap():
    random, live, labels, learnt = np.random.default_rng(0), tracker.Tracker(), np.arange(3000) % 4, []
    for persistence in [0.97] * 5 + [0.6] * 4 + [0.97] * 4 + [0.3]:
        labels = np.where(random.random(3000) < persistence, labels, random.integers(0, 4, 3000))
        ends = random.integers(0, 3000, (2, 60_000))
        ends = ends[:, (labels[ends[0]] == labels[ends[1]]) | (random.random(60_000) < 0.1)]
        learnt.append(
            live.update(pl.DataFrame({"source": ends[0], "target": ends[1]})).diagnostics["persistence"]
        )
    assert [learnt[step] for step in (4, 8, 12, 13)] == pytest.approx([0.97, 0.6, 0.97, 0.3], abs=0.06)


def test_swinging_snapshots_lower_trust_and_lengthen_the_memory(blocks):
    groups = [range(start, start + 40) for start in range(0, 240, 40)]
    steady, swinging = (
        tracker.track(blocks(groups, 0.3, across) for across in pattern * 4).steps
        for pattern in ([0.01] * 4, [0.002, 0.03, 0.002, 0.06])
    )
    assert (steady["trust"][-1], steady["half_life"][-1]) == (1, 1)
    assert swinging["trust"][-1] < 0.2
    assert swinging["half_life"][-1] > 5
    assert set(swinging["communities"]) == {6}


@pytest.mark.parametrize("every", ["10m", "1h"])
@pytest.mark.parametrize("name", ["primaryschool.csv.gz", "High-School_data_2013.csv.gz"])
def test_school_classes_keep_their_ids_from_day_to_day(public_data, name, every):
    path = public_data / "contacts" / name
    timeline = tracker.track(streams.read(path, every=every, columns="time,source,target"))
    pupils = pl.concat(
        next(iter(streams.read(path, columns=f"_,{roles}"))).edges
        for roles in ("source,_,target", "_,source,_,target")
    )
    classes = pupils.select(node="source", form="target").unique().filter(pl.col("form") != "Teachers")
    evenings = timeline.memberships.filter(
        pl.col("step") == pl.col("step").max().over(pl.col("time").dt.date())
    )
    homes = evenings.join(classes, on="node").group_by("form", "step").agg(pl.col("community").mode().min())
    assert homes.group_by("form").agg(pl.col("community").n_unique())["community"].max() == 1
    assert homes["community"].n_unique() == classes["form"].n_unique()
    assert timeline.events.filter(pl.col("time").dt.date() > pl.col("time").dt.date().min()).height < 25


def test_a_first_snapshot_has_no_chance_crumbs():
    for seed in range(60):
        planted = synthetic.generate(nodes=300, communities=4, steps=1, imbalance=3, mixing=0.3, seed=seed)
        assert tracker.Tracker().update(planted.snapshots[0]).communities.height == 4
