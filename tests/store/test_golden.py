"""Stores that earlier releases wrote still open, and still resume. Each golden folder is one of them."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import streams
from streams.ingestion import track_files
from tracker import tables

SAMPLE = Path(__file__).parents[2] / "configs" / "inbox" / "sample.csv"


@pytest.mark.parametrize("golden", sorted(Path(__file__).parent.glob("golden-*")), ids=lambda path: path.name)
def test_an_old_store_opens_and_resumes(tmp_path, golden):
    store = shutil.copytree(golden, tmp_path / "store")
    old = streams.open_store(store)
    assert old.steps["communities"].to_list() == [3] * 5
    for name in tables.TABLES:
        assert set(old.scan(name).collect().columns) >= set(tables.COLUMNS[name])

    rows = pl.read_csv(SAMPLE, try_parse_dates=True)
    rows.with_columns(pl.col("time").dt.offset_by("5d")).write_csv(tmp_path / "later.csv")
    assert track_files([SAMPLE, tmp_path / "later.csv"], store, every="1d").rows == rows.height
    new = streams.open_store(store)
    assert new.memberships.filter(pl.col("step") < 3).equals(old.memberships.filter(pl.col("step") < 3))
    assert set(new.communities.filter(step=9)["community"]) == set(
        old.communities.filter(step=2)["community"]
    )
