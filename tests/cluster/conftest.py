import pytest
from polars.testing import assert_frame_equal

import streams
from tracker import tables


@pytest.fixture
def assert_same_tables():
    def check(store, other):
        for name in tables.TABLES:
            left, right = (
                streams.open_store(folder).scan(name).drop(tables.TIMINGS, strict=False).collect()
                for folder in (store, other)
            )
            assert_frame_equal(left, right, check_exact=True)

    return check
