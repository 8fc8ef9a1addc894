import itertools
from datetime import datetime, timedelta
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

from tracker import Timeline
from tracker.report import palette
from tracker.report.alluvial import draw_alluvial
from tracker.report.bands import OTHER, arrange, stack
from tracker.report.overview import Overview

# Linear RGB as seen with each deficiency at full severity (Machado, Oliveira and Fernandes 2009).
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
OKABE_ITO = ["#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"]


def closest_pair(colours):
    srgb = np.array([palette.channels(colour) for colour in colours]) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    seen = [
        np.cbrt((linear @ np.transpose(v)).clip(0, 1) @ TO_CONES.T) @ TO_OKLAB.T for v in VISIONS.values()
    ]
    return min(np.linalg.norm(a - b) for points in seen for a, b in itertools.combinations(points, 2))


def test_colours_lie_as_far_apart_for_colour_blind_readers_as_the_standard_seven():
    assert closest_pair([*palette.COLOURS, palette.OTHER]) >= closest_pair(OKABE_ITO)


def test_neighbours_differ_in_colour_and_small_communities_fold(timeline_of):
    labels = np.repeat(np.arange(80), np.arange(80, 0, -1))
    bands = draw_alluvial(Overview(timeline_of([labels] * 2))).bands
    assert bands.communities == [*range(30), OTHER] and bands.folded == 50
    assert bands.sizes.sum(axis=0).tolist() == [len(labels)] * 2
    assert all(len(set(bands.colours[i : i + 4])) == 4 for i in range(27))


def test_colours_last_as_the_stream_grows(timeline):
    early = draw_alluvial(
        Overview(Timeline(lambda name: timeline.scan(name).filter(pl.col("step") < 2)))
    ).bands
    late = draw_alluvial(Overview(timeline)).bands
    assert [early.colour(c) for c in range(3)] == [late.colour(c) for c in range(3)]
    assert len(set(late.colours)) == 4


@pytest.mark.parametrize("seed", range(5))
def test_a_chain_of_flows_is_laid_out_with_no_crossing(seed):
    rng = np.random.default_rng(seed)
    chain, ties = rng.permutation(12), np.zeros((12, 12))
    ties[chain[:-1], chain[1:]] = rng.integers(1, 99, 11)
    assert arrange(ties + ties.T) in (chain.tolist(), chain[::-1].tolist())


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=integers(0, 50)))
def test_bands_are_to_scale_and_never_overlap(sizes):
    tops, heights = stack(sizes)
    assert np.allclose(heights * sizes.max(), sizes * heights.max())
    for column in range(sizes.shape[1]):
        alive = sizes[:, column] > 0
        edges = np.c_[tops[alive, column], (tops + heights)[alive, column]].ravel()
        assert (np.diff(np.r_[0, edges, 1]) > -1e-9).all()


def test_ribbons_carry_the_nodes_that_moved(timeline):
    alluvial = draw_alluvial(Overview(timeline))
    ids = alluvial.bands.communities
    assert [(ids[r.source], ids[r.target], r.nodes) for r in alluvial.ribbons] == [
        (0, 3, 12),
        (0, 1, 1),
        (2, 1, 10),
    ]


def test_a_short_gap_is_to_scale_and_a_long_one_shortened(timeline, timeline_of):
    axis = Overview(timeline).axis
    assert np.allclose(axis.starts, np.array([0, 1, 2, 3, 4, 7, 8, 9]) / 10)
    assert [(gap.column, gap.length, gap.shortened) for gap in axis.gaps] == [(4, "2 days", False)]
    hours = [datetime(2025, 1, 6) + timedelta(hours=hour) for hour in (0, 1, 2, 18, 19)]
    axis = Overview(timeline_of([[0]] * 5, hours)).axis
    assert [(gap.column, gap.length, gap.shortened) for gap in axis.gaps] == [(2, "15 hours", True)]


def test_among_many_gaps_only_the_longest_are_marked(timeline_of):
    days = [day for day in range(33) if day % 7 < 5] + [35]
    hours = [datetime(2025, 1, 6) + timedelta(day, hours=hour) for day in days for hour in (9, 10, 11)]
    axis = Overview(timeline_of([[0]] * len(hours), hours)).axis
    assert [gap.length for gap in axis.gaps] == ["3 days"] * 5 and axis.unmarked_gaps


@pytest.mark.parametrize(
    "times",
    [
        [datetime(2023, month, 1) for month in range(1, 7)],
        [datetime(2024, 10, day, tzinfo=ZoneInfo("Europe/Paris")) for day in range(25, 31)],
    ],
)
def test_uneven_months_and_clock_changes_are_no_gaps(timeline_of, times):
    assert Overview(timeline_of([[0]] * 6, times)).axis.gaps == []


def test_the_svg_is_well_formed_and_labelled(timeline, people, tmp_path):
    table = people.with_columns(pl.col("team").replace("Blue", "Bl\x01ue"))
    root = ElementTree.parse(timeline.export("alluvial", tmp_path / "a.svg", nodes=table)).getroot()
    texts = {text.text for text in root.findall(".//{*}text")}
    assert {"<i>Gold</i>, 100%", "Red, 85%", "6 Jan 2025", "split", "merge"} <= texts
    assert len(root.findall(".//{*}path[@class='band']")) == 4
