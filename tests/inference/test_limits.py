import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import betainc, ndtr

from rocpaper._arrays import find_root


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [
        pytest.param(lambda x: 2 * x - 1, 0, 1, id="linear"),
        pytest.param(lambda x: x**10 - 0.5, 0, 2, id="convex"),
        pytest.param(np.log, 1e-6, 100, id="concave"),
        pytest.param(lambda x: max(x - 0.3, 20 * (x - 0.31)), 0, 1, id="piecewise linear"),
        pytest.param(lambda x: ndtr(x) - 0.025, -8, 8, id="normal quantile"),
        pytest.param(lambda x: betainc(180.5, 20.5, x) - 0.005, 0, 0.9, id="beta quantile"),
        pytest.param(lambda x: x**2 - 1, 0, 1, id="root at upper bound"),
    ],
)
def test_find_root_matches_brentq(function, low, high):
    expected = brentq(function, low, high, xtol=1e-14)
    assert find_root(function, low, high) == pytest.approx(expected, abs=1e-10)
