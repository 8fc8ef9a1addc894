import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracker import InputError, detectability_threshold


@pytest.mark.parametrize("eta", [0, 0.3, 0.7, 0.99, 1])
def test_closed_forms(eta):
    endless = math.sqrt((1 - eta**2) / (1 + eta**2))
    assert detectability_threshold(1, eta) == pytest.approx(1)
    assert detectability_threshold(2, eta) == pytest.approx((1 + eta**2) ** -0.5)
    assert detectability_threshold(3, eta) == pytest.approx(
        (1 + (eta**4 + eta**2 * math.sqrt(8 + eta**4)) / 2) ** -0.5
    )
    assert detectability_threshold(math.inf, eta) == pytest.approx(endless)
    assert detectability_threshold(10**8, eta) == pytest.approx(endless, abs=2e-4)


def test_the_published_value():
    assert detectability_threshold(4, 0.7) == pytest.approx(0.6972, abs=5e-5)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 15), st.floats(0, 1))
def test_the_papers_matrix_has_radius_one_there(steps, eta):
    a, e = detectability_threshold(steps, eta) ** 2, eta**2
    matrix = (
        np.kron(np.eye(steps, k=-1), [[e, a, 0], [0, 0, 0], [0, 0, 0]])
        + np.kron(np.eye(steps), [[0, 0, 0], [e, a, e], [0, 0, 0]])
        + np.kron(np.eye(steps, k=1), [[0, 0, 0], [0, 0, 0], [0, a, e]])
    )
    assert np.abs(np.linalg.eigvals(matrix)).max() == pytest.approx(1)


@pytest.mark.parametrize(
    "arguments", [(0, 0.5), (2.5, 0.5), (math.nan, 0.5), ("4", 0.5), (4, 1.1), (4, None)]
)
def test_bad_arguments(arguments):
    with pytest.raises(InputError, match="Give"):
        detectability_threshold(*arguments)
