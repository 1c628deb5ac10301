"""Each transform of decimal data equals the same transform in exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper._rounding import remove_rounding_error

YEARS = np.arange(1800, 2000)
DESIGN = dict(period="year", crisis_column="crisis", during=True)


def draw_decimals(rng, offset, denominator, size=YEARS.size):
    return np.array([Fraction(offset + int(x), denominator) for x in rng.integers(1, 60, size)])


@pytest.mark.parametrize(
    ("offset", "denominator"), [(0, 10), (-30, 100), (12345678, 10), (10**9, 10**8), (0, 10**12)]
)
def test_change_is_exact(rng, offset, denominator):
    exact = draw_decimals(rng, offset, denominator)
    panel = pd.DataFrame({"year": YEARS, "x": exact.astype(float)})
    change = rp.growth(panel, "x", period="year", percent=False)
    np.testing.assert_array_equal(change[1:], np.diff(exact).astype(float))


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32"])
def test_growth_is_exact(rng, dtype):
    exact = draw_decimals(rng, 20, 10)
    panel = pd.DataFrame({"year": YEARS, "x": exact.astype(float)}).astype({"x": dtype})
    expected = (100 * np.diff(exact) / exact[:-1]).astype(float)
    np.testing.assert_array_equal(rp.growth(panel, "x", period="year")[1:], expected)


def test_ratio_and_its_change_are_exact(rng):
    a = draw_decimals(rng, 0, 10)
    b = draw_decimals(rng, 0, 10)
    columns = {"a": a.astype(float), "b": b.astype(float), "crisis": YEARS % 20 < 2}
    panel = pd.DataFrame({"year": YEARS} | columns)
    options = dict(ratio=("r", "a", "b"), indicator="r", change="r")
    scores = rp.evaluate_indicators(panel, **options, **DESIGN).data.scores
    np.testing.assert_array_equal(scores["r"], (100 * a / b).astype(float))
    np.testing.assert_array_equal(scores["r change"][1:], np.diff(100 * a / b).astype(float))


def test_averages_their_change_and_their_sum_are_exact(rng):
    exact = draw_decimals(rng, -30, 10, 600)
    months = pd.period_range("1950-01", periods=600, freq="M").astype(str)
    panel = pd.DataFrame({"period": months, "x": exact.astype(float)})
    panel["crisis"] = panel.index % 90 < 6
    series = {name: dict(column="x", transform=name) for name in ("level", "change", "sum")}
    options = dict(series=series, frequency="quarterly", during=True)
    scores = rp.evaluate_indicators(panel, "crisis", **options).data.scores
    means = exact.reshape(-1, 3).sum(axis=1) / 3
    sums = means[3:] + means[2:-1] + means[1:-2] + means[:-3]
    np.testing.assert_array_equal(scores["level"], means.astype(float))
    np.testing.assert_array_equal(scores["change"][4:], (means[4:] - means[:-4]).astype(float))
    np.testing.assert_array_equal(scores["sum"][3:], sums.astype(float))


def test_percentile_and_gap_of_linear_series_are_exact():
    panel = pd.DataFrame({"year": YEARS[:100], "x": np.arange(31, 131) / 10})
    assert (rp.trend_gap(panel, "x", period="year").dropna() == 0).all()
    panel.loc[99, "x"] = 5.85
    assert rp.expanding_percentile(panel, "x", period="year")[99] == 29


def test_arbitrary_values_move_only_within_rounding_error(rng):
    values = rng.normal(size=10**4) * 10.0 ** rng.integers(-300, 300, 10**4)
    values = np.concatenate([values, rng.normal(size=10**4), [0, np.inf, -np.inf, np.nan]])
    np.testing.assert_allclose(remove_rounding_error(values), values, rtol=1e-15)
