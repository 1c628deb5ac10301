"""Derived series against pandas, and the bundled settings files against statsmodels."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.discrete.discrete_model import Logit

import rocpaper as rp
from rocpaper._files import DATA

DESIGN = dict(unit="iso", period="year", crisis_column="crisisJST", window=(1, 2), post=4)


@pytest.fixture
def history(rng):
    """An invented annual panel with the column names of the Macrohistory Database."""
    index = pd.MultiIndex.from_product([["AUS", "CAN", "FRA", "ITA", "USA"], range(1880, 2009)])
    panel = index.to_frame(index=False, name=["iso", "year"])
    growth = rng.normal(0.05, 0.08, (5, 129))
    panel["cpi"] = np.exp(rng.normal(0.02, 0.03, (5, 129)).cumsum(axis=1)).ravel()
    panel["tloans"] = panel["cpi"] * np.exp(growth.cumsum(axis=1)).ravel()
    panel["gdp"] = panel["tloans"] * rng.uniform(1, 2, len(panel))
    panel[["ltrate", "stir"]] = rng.normal([5, 4], 1, (len(panel), 2)).round(2)
    panel.loc[rng.choice(len(panel), 40), "stir"] = np.nan
    risk = expit(-3.5 + 9 * np.roll(growth, 2, axis=1).ravel())
    return panel.assign(crisisJST=1 * (rng.random(len(panel)) < risk))


def compute_mean_of_others(panel, values):
    pairs = zip(panel["iso"], panel["year"], strict=True)
    return [values[(panel["iso"] != iso) & (panel["year"] == year)].mean() for iso, year in pairs]


def get_values(report, name):
    return report.data.signs[name] * report.data.scores[name]


def run_settings(name, panel, directory):
    panel.to_stata(directory / "JSTdatasetR6.dta", write_index=False)
    return rp.evaluate_indicators(shutil.copy(DATA / name, directory))


def test_log_change_matches_pandas_and_is_missing_for_nonpositive_values(history):
    history.loc[[50, 52, 300], "tloans"] = [-1, -2, 0]
    report = rp.evaluate_indicators(history, log_change="tloans", over="2y", **DESIGN)
    logarithms = np.log(history["tloans"].where(history["tloans"] > 0))
    expected = logarithms.groupby(history["iso"]).diff(2)
    np.testing.assert_allclose(get_values(report, "tloans log change"), expected, atol=1e-12)
    assert "values of zero or less" in repr(report)


def test_difference_and_global_mean_compose_as_in_pandas(history):
    options = dict(difference=("slope", "ltrate", "stir"), change=["world", "gdp"])
    means = [("world", "slope"), ("world gdp", "gdp change")]
    report = rp.evaluate_indicators(history, global_mean=means, **options, **DESIGN)
    assert set(report.results.index) == {"world change", "gdp change", "world gdp"}
    history["world"] = compute_mean_of_others(history, history["ltrate"] - history["stir"])
    changes = history.groupby("iso")[["world", "gdp"]].diff()
    np.testing.assert_allclose(get_values(report, "world change"), changes["world"], atol=1e-12)
    expected = compute_mean_of_others(history, changes["gdp"])
    np.testing.assert_allclose(get_values(report, "world gdp"), expected)


def test_mask_precedes_transforms_and_lags_and_spares_the_crises(history):
    options = dict(change="gdp", lag=1, mask=[(1914, 1919), (1939, 1947)])
    report = rp.evaluate_indicators(history, **options, **DESIGN)
    is_masked = history["year"].between(1914, 1919) | history["year"].between(1939, 1947)
    change = history["gdp"].mask(is_masked).groupby(history["iso"]).diff()
    expected = change.groupby(history["iso"]).shift()
    np.testing.assert_allclose(get_values(report, "gdp change"), expected)
    unmasked = rp.evaluate_indicators(history, change="gdp", **DESIGN)
    assert report.results.attrs["rows"] == unmasked.results.attrs["rows"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(indicator="gdp", mask=(1700, 1710)), "mask has a span outside the panel"),
        (dict(global_mean=("world", "gdp"), where="iso=USA"), "two or more units"),
        (dict(difference=("slope", "ltrate")), "difference takes 3 names"),
        (dict(difference=[("a", "b", "gdp"), ("b", "a", "gdp")]), "derived from each other"),
        (dict(series={"a": {"source": "gdp", "column": "cpi"}}), "either a column or a source"),
    ],
)
def test_invalid_derivation_error_names_cause(history, options, message):
    with pytest.raises(ValueError, match=message):
        rp.evaluate_indicators(history, **options, **DESIGN)


def test_schularick_taylor_settings_match_statsmodels(history, tmp_path):
    report = run_settings("schularick_taylor.toml", history, tmp_path)
    is_masked = history["year"].between(1914, 1919) | history["year"].between(1939, 1947)
    real_credit = np.log(history["tloans"] / history["cpi"]).mask(is_masked)
    growth = real_credit.groupby(history["iso"]).diff().groupby(history["iso"])
    lags = np.transpose([growth.shift(lag) for lag in range(1, 6)])
    design = np.c_[lags, pd.get_dummies(history["iso"], dtype=float)]
    is_complete = ~np.isnan(design).any(axis=1)
    outcomes = history["crisisJST"][is_complete].to_numpy()
    model = Logit(outcomes, design[is_complete]).fit(disp=0)
    fit = report.data.combinations["Logit of all"]
    *slopes, constant = list(fit.weights.values())[:6]
    intercepts = constant + np.array(list(fit.weights.values())[6:])
    np.testing.assert_allclose([*slopes, *intercepts], model.params, atol=1e-6)
    np.testing.assert_allclose(fit.in_sample[is_complete], model.predict(), atol=1e-7)
    auc = report.results.loc["Logit of all", "auc_in_sample"]
    assert auc == pytest.approx(rp.auc(outcomes, model.predict()))
    assert all(f"Real credit growth, lag {lag}" in repr(report) for lag in range(1, 6))


def test_bluwstein_settings_give_global_slope_of_pandas(history, tmp_path):
    report = run_settings("bluwstein.toml", history, tmp_path)
    expected = compute_mean_of_others(history, history["ltrate"] - history["stir"])
    np.testing.assert_allclose(get_values(report, "Global slope"), expected, atol=1e-12)
    assert len(report.results) == 5
    assert "Global slope is the mean, over the other units, of ltrate minus stir" in report.methods
