from itertools import permutations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score

from tracker import InputError, scores

FIXED = pl.DataFrame({"node": range(40), "community": ["a"] * 20 + ["b"] * 20})


def memberships(*steps, confidence=1.0):
    return pl.concat(
        pl.DataFrame(
            {"node": range(len(labels)), "community": pl.Series(labels, dtype=pl.Int64)}
        ).with_columns(step=step, active=True, confidence=confidence)
        for step, labels in enumerate(steps)
    )


def events(*rows):
    return pl.DataFrame(rows, schema={"step": pl.Int64, "kind": pl.String}, orient="row")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=20))
def test_overlap_and_ami_agree_with_their_definitions(pairs):
    truth, found = np.array([(0, 0), (1, 0), (2, 1), *pairs]).T
    accuracy = max((np.array(order)[found] == truth).mean() for order in permutations(range(3)))
    assert scores.overlap(truth, found) == pytest.approx((accuracy - 1 / 3) / (2 / 3))
    assert scores.ami(truth, [f"g{x}" for x in found]) == pytest.approx(
        adjusted_mutual_info_score(truth, found)
    )


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_an_unassigned_node_is_wrong_in_overlap_and_one_group_in_ami(missing):
    found = [1.0, 1.0, missing, missing]
    assert scores.overlap([0, 0, 1, 1], found) == 0
    assert scores.ami([0, 0, 1, 1], found) == pytest.approx(1)
    assert scores.overlap([0, 1], [missing, missing]) == -1


def test_only_the_tracked_score_sees_swapped_ids():
    first, swapped = [0] * 20 + [1] * 20, [1] * 20 + [0] * 20
    assert scores.step_ami(FIXED, memberships(first, swapped)) == pytest.approx(1)
    assert scores.tracked_ami(FIXED, memberships(first, swapped)) == pytest.approx(0, abs=0.02)
    assert scores.tracked_ami(FIXED, memberships(first, first)) == pytest.approx(1)


def test_inactive_and_unlabelled_nodes_do_not_count_and_text_ids_match():
    found = (
        memberships([0] * 20 + [1] * 20).with_columns(active=pl.col("node") != 0).cast({"node": pl.String})
    )
    truth = FIXED.with_columns(community=pl.when(pl.col("node") != 1).then("community"))
    assert scores.align(truth, found)["node"].to_list() == [str(node) for node in range(2, 40)]


@pytest.mark.parametrize(("confidence", "error"), [(0.75, 0), (1.0, 0.25), (0.5, 0.25)])
def test_calibration_error_is_the_gap_to_accuracy(confidence, error):
    found = memberships([5] * 15 + [9] * 20 + [5] * 5, confidence=confidence)
    assert scores.calibration_error(FIXED, found) == pytest.approx(error)


def test_gaps_in_different_bins_do_not_cancel():
    sure_of_the_wrong = pl.when(pl.col("node") < 10).then(0.95).otherwise(0.25)
    found = memberships([9] * 5 + [5] * 15 + [9] * 20, confidence=sure_of_the_wrong)
    assert scores.calibration_error(FIXED, found) == pytest.approx((10 * 0.45 + 30 * 0.75) / 40)


def test_modularity_equals_networkx_on_the_whole_graph():
    graph = nx.karate_club_graph()
    club = [None if node < 2 else graph.nodes[node]["club"] for node in graph]
    parts = [{0}, {1}] + [{node for node in graph if club[node] == name} for name in set(club[2:])]
    found = pl.DataFrame({"node": list(graph), "community": club})
    assert scores.modularity(graph, found) == pytest.approx(nx.community.modularity(graph, parts))


def test_an_event_counts_once_and_only_in_time():
    planted = events((3, "split"), (5, "merge"), (9, "death"))
    found = events((0, "birth"), (4, "split"), (5, "split"), (4, "merge"), (6, "grow"), (12, "death"))
    assert scores.event_scores(planted, found) == pytest.approx((1 / 4, 1 / 3, 2 / 7))
    assert scores.event_scores(planted, found, delay=3).recall == pytest.approx(2 / 3)
    assert scores.match_events(planted, found).row(0) == ("split", 0, 1)
    assert scores.event_scores(events(), events()) == (1, 1, 1)
    assert scores.event_scores(planted, events()) == (1, 0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scores.ami([1, 2], [1]), "2 true labels and 1 found"),
        (lambda: scores.step_ami(FIXED.drop("community"), memberships([0])), "columns node, community"),
        (lambda: scores.step_ami(FIXED.tail(1), memberships([0])), "same ids"),
        (lambda: scores.step_ami(pl.concat([FIXED, FIXED]), memberships([0])), "several labels"),
        (lambda: scores.modularity(nx.path_graph(2), memberships([0, 0], [0, 0])), "one step"),
        (lambda: scores.modularity(nx.empty_graph(2), memberships([0, 0])), "without edges"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
