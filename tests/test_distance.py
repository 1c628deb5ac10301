import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import rocpaper as rp


def test_levy_distance_from_diagonal_equals_youden_index_over_sqrt_two():
    distance = rp.levy_distance(rp.binormal_curve(1), rp.binormal_curve(0))
    assert distance == pytest.approx((2 * norm.cdf(0.5) - 1) / 2**0.5, abs=1e-5)


def test_levy_distance_matches_definition(draw):
    first = rp.roc(*draw(9, 7))
    second = rp.roc(*draw(30, 40, digits=0))
    t = np.linspace(0, 1, 200_001)

    def compute_excess(shift):
        pairs = (first, second), (second, first)
        return max((a(t) - b((t + shift).clip(max=1)) - shift).max() for a, b in pairs)

    expected = brentq(compute_excess, 0, 1)
    assert rp.levy_distance(first, second) == pytest.approx(2**0.5 * expected, abs=1e-4)
    assert rp.levy_distance(second, first) == rp.levy_distance(first, second)


def test_integrated_squared_error_matches_midpoint_rule(draw):
    first = rp.roc(*draw(9, 7))
    second = rp.roc(*draw(30, 40, digits=0))
    t = (np.arange(270_000) + 0.5) / 270_000
    expected = ((first(t) - second(t)) ** 2).mean()
    assert rp.integrated_squared_error(first, second) == pytest.approx(expected, rel=1e-6)
