import numpy as np
import polars as pl
import pytest

from tracker import tables


@pytest.fixture
def blocks():
    """Draws one snapshot: pairs meet with chance `inside` within a group and `across` between groups."""
    random = np.random.default_rng(5)

    def draw(groups, inside=0.4, across=0.01):
        nodes = np.concatenate([np.array(group) for group in groups])
        labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        low, high = np.triu_indices(len(nodes), 1)
        met = random.random(len(low)) < np.where(labels[low] == labels[high], inside, across)
        return pl.DataFrame({"source": nodes[low[met]], "target": nodes[high[met]]})

    return draw


@pytest.fixture
def groups_of():
    """A step's communities, as a set of frozensets of nodes."""

    def groups(step):
        members = step.memberships.drop_nulls("community").group_by("community").agg("node")
        return {frozenset(nodes) for nodes in members["node"].to_list()}

    return groups


@pytest.fixture(scope="session")
def assert_same():
    """Two timelines, or two steps' tables, are equal in all but timings."""

    def check(left, right):
        for name in tables.TABLES:
            frames = [
                one[name] if isinstance(one, dict) else one.scan(name).collect() for one in (left, right)
            ]
            one, other = (frame.drop(tables.TIMINGS, strict=False) for frame in frames)
            assert one.equals(other), name

    return check
