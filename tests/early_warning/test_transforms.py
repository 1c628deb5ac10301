from functools import partial

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp

KEY_COLUMNS = {"unit": "country", "period": "quarter"}
TRANSFORMS = [
    partial(rp.trend_gap, burn_in=8),
    partial(rp.growth, percent=False),
    rp.expanding_percentile,
    rp.lagged,
]


@pytest.mark.parametrize("missing_indices", [[], [1, 2, 9], [0, 5]])
@pytest.mark.parametrize("smoothing", [6.25, 400_000])
def test_one_sided_trend_matches_hp_filter_solved_at_each_date(rng, missing_indices, smoothing):
    values = rng.normal(size=30).cumsum()
    values[missing_indices] = np.nan
    trend = rp.one_sided_trend(values, smoothing)
    for end in np.flatnonzero(~np.isnan(values))[2:] + 1:
        is_observed = ~np.isnan(values[:end])
        second_differences = np.diff(np.eye(end), 2, axis=0)
        system = np.diag(is_observed) + smoothing * second_differences.T @ second_differences
        expected = np.linalg.solve(system, np.nan_to_num(values[:end]))[-1]
        assert trend[end - 1] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transform_does_not_depend_on_future_data(crisis_panel, rng, transform):
    panel = crisis_panel[0].sample(frac=0.9, random_state=rng)
    expected = transform(panel, "gap", **KEY_COLUMNS)
    for cutoff in rng.choice(panel["quarter"][panel["quarter"] > "1998"], 5):
        is_past = panel["quarter"] <= cutoff
        changed = panel.assign(gap=panel["gap"].where(is_past, rng.normal(50, 9, len(panel))))
        pd.testing.assert_series_equal(
            transform(changed, "gap", **KEY_COLUMNS)[is_past], expected[is_past]
        )
        pd.testing.assert_series_equal(
            transform(panel[is_past], "gap", **KEY_COLUMNS), expected[is_past]
        )
        assert expected[is_past].notna().any()


def test_lags_and_percentiles_use_periods_not_row_order():
    panel = pd.DataFrame({"year": [2003, 2000, 2001, 2004], "x": [2.0, 3, 1, 9]})
    np.testing.assert_array_equal(rp.lagged(panel, "x", period="year"), [np.nan, np.nan, 3, 2])
    percentiles = rp.expanding_percentile(panel, "x", period="year", burn_in=1)
    np.testing.assert_allclose(percentiles, [200 / 3, np.nan, 50, 100])


def test_default_smoothing_scales_with_frequency(rng):
    panel = pd.DataFrame({"year": range(1970, 2000), "x": rng.normal(size=30)})
    expected = panel["x"] - rp.one_sided_trend(panel["x"], 400_000 / 4**4)
    gaps = rp.trend_gap(panel, "x", period="year")
    assert gaps[:10].isna().all()
    np.testing.assert_allclose(gaps[10:], expected[10:])
