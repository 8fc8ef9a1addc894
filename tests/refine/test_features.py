"""Each form of features gives the table that it means, and codes that ignore units."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from tracker import InputError
from tracker.refine.encoding import CODE_WIDTH, encode
from tracker.refine.features import described_nodes, read_features, updated

PEOPLE = {
    "node": ["bo", "al", "cy"],
    "age": [30.0, 40.0, None],
    "team": ["red", None, "blue"],
    "tags": [["x", "y"], [], ["x"]],
    "place": [[1.0, 2.0], None, [3.0, 0.0]],
    "staff": [True, False, True],
}


def cells(table):
    """{(node, column): value}, with None for a missing value."""
    entries = table.values.tocoo()
    return {
        (table.nodes[int(row)], table.columns[int(column)]): None if np.isnan(value) else value
        for row, column, value in zip(*entries.coords, entries.data, strict=True)
    }


def codes_of(features, nodes=None):
    table = read_features(features)
    return encode(table, table.nodes if nodes is None else pl.Series(nodes), seed=0)


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(PEOPLE),
        pl.LazyFrame(PEOPLE).with_columns(pl.col("team").cast(pl.Categorical)),
        pl.DataFrame(PEOPLE).with_columns(pl.col("place").list.to_array(2)),
        pl.DataFrame(PEOPLE)[[2, 0, 1, 0]].select(reversed(PEOPLE)),
        pd.DataFrame(PEOPLE),
        pd.DataFrame(PEOPLE).set_index("node").astype({"age": "Sparse[float]", "team": "category"}),
    ],
)
def test_a_wide_frame_by_hand(frame):
    assert cells(read_features(frame)) == {
        **{("al", "age"): 40, ("al", "place[0]"): None, ("al", "place[1]"): None},
        **{("bo", "age"): 30, ("bo", "place[0]"): 1, ("bo", "place[1]"): 2, ("bo", "staff"): 1},
        **{("bo", "tags=x"): 1, ("bo", "tags=y"): 1, ("bo", "team=red"): 1},
        **{("cy", "age"): None, ("cy", "place[0]"): 3, ("cy", "staff"): 1},
        **{("cy", "tags=x"): 1, ("cy", "team=blue"): 1},
    }
    assert read_features(frame).equals(read_features(pl.DataFrame(PEOPLE)))


def test_long_rows_add_up():
    rows = pl.DataFrame({"node": [2, 1, 2, 2], "feature": ["a", "a", "b", "a"], "value": [1, 2, 3, 4]})
    assert cells(read_features(rows)) == {(1, "a"): 2, (2, "a"): 5, (2, "b"): 3}
    assert cells(read_features(rows.drop("value"))) == {(1, "a"): 1, (2, "a"): 2, (2, "b"): 1}
    assert described_nodes(rows).to_list() == [2, 1]


def test_numbers_read_as_text_are_numbers():
    text = pl.DataFrame({"node": ["1", "2", "3"], "x": ["0.5", " 2", ""], "y": ["1", "NA", "3"]})
    numbers = pl.DataFrame({"node": [1, 2, 3], "x": [0.5, 2, None], "y": [1, None, 3]})
    assert read_features(text).equals(read_features(numbers))


def test_dense_and_sparse_matrices_agree_and_stay_untouched():
    words = sp.random_array((200, 300), density=0.05, format="csr", rng=0, dtype=np.float32)
    before = words.toarray()
    codes = codes_of(words)
    assert codes.values.shape == (200, CODE_WIDTH)
    assert_array_equal(codes.values, codes_of(before).values)
    assert_array_equal(words.toarray(), before)


def test_new_rows_replace_and_the_others_hold_while_their_node_is_present():
    held = read_features(pl.DataFrame({"node": [1, 2, 3], "team": ["a", "b", "c"]}))
    given = read_features(pl.DataFrame({"node": ["2", "10"], "team": ["a", "d"]}))
    merged = updated(held, given, present=pl.Series([1, 2]))
    assert cells(merged) == {("1", "team=a"): 1, ("2", "team=a"): 1, ("10", "team=d"): 1}
    assert merged.columns.to_list() == ["team=a", "team=d"]


def test_a_new_measure_is_missing_and_not_zero_for_held_rows():
    held = read_features(pl.DataFrame({"node": [1], "age": [30]}))
    given = read_features(pl.DataFrame({"node": [2], "height": [170]}))
    merged = cells(updated(held, given, present=pl.Series([1, 2])))
    assert merged == {("1", "age"): 30, ("1", "height"): None, ("2", "age"): None, ("2", "height"): 170}


def test_units_and_outliers_do_not_matter():
    x = np.random.default_rng(0).normal(size=(500, 3))
    plain = codes_of(x).values
    assert_allclose(codes_of(x * [1e-20, 1, 1e20] + [0, 100, 0]).values, plain, atol=1e-3)
    x[0, 0] = 1e12
    assert codes_of(x).values[1:, 0].std() > 0.2


def test_who_is_described():
    frame = pl.DataFrame(
        {
            "node": [0, 1, 2, 3, 4, 5],
            "name": list("uvwxyz"),
            "team": ["a", "a", "b", "b", None, None],
            "born": [date(2000, 1, day) for day in (1, 2, 3, 4, 5)] + [None],
        }
    )
    codes = codes_of(frame, nodes=[9, 5, 4, 0])
    assert codes.described.tolist() == [False, False, True, True]
    assert not codes.values[:2].any() and codes.values.shape[1] == 3  # the names are left out


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(schema={"node": pl.String, "x": pl.Float64, "team": pl.String}),
        pl.DataFrame({"node": [1, 2], "x": [None, None]}),
        pl.DataFrame({"node": [1, 2], "x": [5, 5], "y": [0, 0], "tags": [[], []]}),
    ],
)
def test_features_that_say_nothing_give_zero_codes(frame):
    assert not codes_of(frame, nodes=[1, 2]).values.any()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("features.csv", "Cannot take a str"),
        (pl.DataFrame({"id": [1], "x": [1]}), "no 'node' column"),
        (pl.DataFrame({"node": [1]}), "nothing else"),
        (pl.DataFrame({"node": [1, None], "x": [1, 2]}), "Row 1 has no node"),
        (pl.DataFrame({"node": [7, 7], "x": [1, 2]}), "Node 7 has several rows"),
        (pl.DataFrame({"node": [1, 2], "x": [1.0, np.inf]}), "'x' of node 2 is infinite"),
        (pl.DataFrame({"node": [1, 2], "x": [[1.0], [1.0, 2.0]]}), "differ in length"),
        (pl.DataFrame({"node": [1], "x": [{"a": 1}]}), "its own column"),
        (pl.DataFrame({"node": [1], "feature": ["a"], "value": ["high"]}), "'high' is not"),
        (pl.DataFrame({"node": range(20), "x": ["1.5"] * 19 + ["2,5"]}), "but also '2,5'"),
        (np.array([["a"]]), "numbers only"),
        (np.zeros((2, 2, 2)), "a row for each node"),
    ],
)
def test_bad_features_are_refused_with_the_cause(features, message):
    with pytest.raises(InputError, match=message):
        read_features(features)
