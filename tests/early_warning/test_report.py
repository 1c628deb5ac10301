"""The findings and exhibits of the report, and monitoring without crises."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import rocpaper as rp
from rocpaper.plots.signals import draw_heat_map, draw_history

LOGIT = "Logit of all"


@pytest.fixture
def logit_report(crisis_panel):
    panel, crises, design = crisis_panel
    options = dict(indicator=["gap", "noise"], lower="noise", lags=4, unit_effects=True)
    return rp.evaluate_indicators(panel, crises, combine=["logit", "index"], **options, **design)


@pytest.fixture
def short_history(rng, tmp_path):
    panel = pd.DataFrame({"quarter": pd.period_range("2017Q1", periods=32, freq="Q"), "crisis": 0})
    panel["credit"] = (30 + rng.normal(0.5, 1, 32).cumsum()).round(1)
    panel.to_csv(tmp_path / "panel.csv", index=False)
    (tmp_path / "none.csv").write_text("start,end\n1998Q1,1999Q4\n")
    return panel, ["signals", tmp_path / "panel.csv", "--period", "quarter", "--gap", "credit"]


def test_latest_probability_follows_from_printed_coefficients(logit_report, crisis_panel):
    terms = dict(re.findall(rf"^{LOGIT}  +(\S.*?)  +(\S+)$", repr(logit_report), re.MULTILINE))
    belgium = crisis_panel[0].query("country == 'BE'")
    log_odds = float(terms["constant"]) + float(terms["fixed effect of BE"])
    for name in ("gap", "noise"):
        log_odds += float(terms[name]) * belgium[name].iloc[-1]
        log_odds += float(terms[f"{name}, lag 4"]) * belgium[name].iloc[-5]
    latest = logit_report.latest.set_index(["indicator", "unit"])
    assert latest.loc[(LOGIT, "BE"), "value"] == pytest.approx(expit(log_odds), rel=2e-3)


@pytest.mark.parametrize("name", ["gap", "noise", LOGIT, "Index of all"])
def test_history_heat_map_and_tables_show_the_same_signals(logit_report, name):
    data, threshold, view = (
        logit_report.data,
        logit_report.thresholds[name],
        logit_report.get_view(),
    )
    sign = data.signs[name]
    image = draw_heat_map(data, {name: threshold}, Figure().subplots()).images[0].get_array()
    predicted = []
    for row, unit in enumerate(data.panel.units):
        series, pre_crisis, _ = draw_history(data, name, threshold, unit, Figure().subplots()).lines
        values = series.get_ydata()[-image.shape[1] :]
        np.testing.assert_array_equal(image[row], sign * values >= sign * threshold)
        windows = pre_crisis.get_ydata().reshape(-1, 8)
        predicted += (sign * windows >= sign * threshold).any(axis=1).tolist()
    assert view.tabulate_crises(name)["predicted"].tolist() == predicted
    verdicts = view.build("verdict_table")[0].frame.set_index("indicator")
    assert verdicts.loc[name, "crises predicted"] == f"{sum(predicted)} of 8"
    latest = logit_report.latest.query("indicator == @name")
    np.testing.assert_array_equal(latest["signals"], image[:, -1])


def test_indicators_and_combinations_are_separate_holm_families(logit_report):
    for _, family in logit_report.results.groupby(logit_report.results["gain"].isna()):
        expected = multipletests(family["pvalue"], method="holm")[1]
        assert len(family) == 2 and family["pvalue_adjusted"].tolist() == pytest.approx(expected)


def test_findings_lead_with_best_indicator_in_five_sentences(logit_report):
    text = " ".join(logit_report.findings)
    best = logit_report.results.loc["gap"]
    estimate = "{auc:.3f} (95% CI {low:.3f} to {high:.3f})".format_map(best)
    assert text.startswith("gap has") and text.index(estimate) < text.index("significantly")
    assert len(re.findall(r"\.(?: |$)", text)) == 5


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--crisis-column crisis --window 5 12",
        "--crises none.csv --covered 1990 2024 --window 5 12",
    ],
)
def test_thresholds_are_monitored_without_a_crisis(
    rocpaper, short_history, tmp_path, monkeypatch, flags
):
    monkeypatch.chdir(tmp_path)
    panel, command = short_history
    gap = rp.trend_gap(panel, "credit", period="quarter", burn_in="3y").iloc[-1]
    command += [*flags.split(), "--burn-in", "3y", "--threshold", f"credit={gap - 0.01}"]
    status, output, errors = rocpaper(*command, "--json", "--out", "out")
    assert status == 0, errors
    record = json.loads(output)
    assert record["results"][0]["auc"] is None and "credit gap signals" in record["findings"][-1]
    assert (record["latest"][0]["value"], record["latest"][0]["signals"]) == (gap, True)
    assert (tmp_path / "out" / "figures" / "history.png").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold credit=2", "--burn-in 10y"),
        ("--burn-in 3y", "--threshold"),
        ("--burn-in 3y --threshold credit=2 --window 1 4", "--window requires --crises"),
        ("--burn-in 3y --threshold credit=2 --miss-weight 0.7", "--miss-weight requires --crises"),
    ],
)
def test_monitoring_error_names_the_option(rocpaper, short_history, flags, message):
    status, _, errors = rocpaper(*short_history[1], *flags.split())
    assert status == 2 and message in errors


@pytest.mark.parametrize("flags", [[], ["--combine", "logit"], ["--threshold", "credit=2"]])
def test_burn_in_that_leaves_no_crisis_is_named(rocpaper, short_history, tmp_path, flags):
    (tmp_path / "crises.csv").write_text("start,end\n2019Q1,2019Q4\n")
    crises = ["--crises", tmp_path / "crises.csv", "--covered", 2017, 2024, "--window", 1, 4]
    status, _, errors = rocpaper(*short_history[1], *crises, "--burn-in", "3y", *flags)
    assert status == 2 and "--burn-in 3y" in errors
