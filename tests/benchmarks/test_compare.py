"""The comparison is only fair if the peers are run properly."""

import polars as pl
import pytest

from benchmarks import compare, datasets
from benchmarks.lasting_ids import LastingIds
from benchmarks.peers import PEERS, Peer


def test_the_larger_side_of_a_split_keeps_the_id():
    ids = LastingIds()

    def relabel(groups):
        return ids.relabel(pl.DataFrame({"node": range(len(groups)), "community": groups}))[
            "community"
        ].to_list()

    assert relabel([7, 7, 7, 9, 9]) == [0, 0, 0, 1, 1]
    assert relabel([5, 8, 8, 2, 2, 2]) == [2, 0, 0, 1, 1, 1]


def test_a_peer_sees_the_fading_sum_and_its_last_partition():
    problems = []
    peer = Peer(lambda problem: problems.append(problem) or [0] * problem.nodes, keep=0.5)
    peer.update(pl.DataFrame({"source": [10, 20], "target": [20, 30], "weight": [3, 1]}))
    found = peer.update(pl.DataFrame({"source": [20, 30], "target": [30, 40]})).value
    assert problems[1].pairs.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert problems[1].weights.tolist() == pytest.approx([1, 1.5, 1])
    assert problems[1].start == [1, 1, 1, 0]
    assert sorted(found["node"]) == [20, 30, 40]


@pytest.mark.parametrize("method", [compare.OURS, *PEERS])
def test_every_method_finds_plain_communities(method):
    if method != compare.OURS:
        pytest.importorskip(
            {"plm": "networkit", "leiden": "igraph", "infomap": "infomap"}[method.split("-")[0]]
        )
    data = datasets.load("clear", nodes=180, steps=3, mixing=0.05, switching=0)
    row = compare.score(method, data)
    assert row["AMI"] > 0.95 and row["tracked AMI"] > 0.95
