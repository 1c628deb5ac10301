import json
import shutil

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper._files import DATA
from rocpaper.report.early_warning import name_units

SETTINGS = """
crises = "crises.csv"
covered = ["1990Q1", "2019Q4"]
window = [5, 12]
unit = "country"
period = "quarter"

[series."Credit to GDP"]
file = "credit.csv"
column = "loans"
divide_by = "GDP"
transform = "gap"
smoothing = 1600
burn_in = "3y"
threshold = [2, 10]

[series.GDP]
file = "gdp.csv"
unit = "ISO"
transform = "sum"
lag = 2

[series."World rate"]
file = "world.csv"
column = "rate"
unit = ""
period = "month"
frequency = "quarterly"
lower = true
"""


@pytest.fixture
def study_directory(crisis_panel, tmp_path, rng):
    panel, crises, _ = crisis_panel
    panel["loans"] = 500 + 20 * panel["gap"]
    panel["GDP"] = rng.uniform(95, 105, len(panel)).round(2)
    panel.drop(columns="GDP").to_csv(tmp_path / "credit.csv", index=False)
    gdp = panel.rename(columns={"country": "ISO"})[["ISO", "quarter", "GDP"]]
    gdp.sample(frac=1, random_state=1).to_csv(tmp_path / "gdp.csv", index=False)
    world = pd.DataFrame({"month": pd.period_range("1985-01", "2019-12", freq="M")})
    world["rate"] = rng.normal(size=len(world)).round(2)
    world.to_csv(tmp_path / "world.csv", index=False)
    panel["rate"] = np.tile(world["rate"][60:].to_numpy().reshape(-1, 3).mean(axis=1), 6)
    crises.to_csv(tmp_path / "crises.csv", index=False)
    (tmp_path / "run.toml").write_text(SETTINGS)
    return tmp_path


def test_settings_file_matches_equivalent_function_calls(rocpaper, crisis_panel, study_directory):
    panel, crises, design = crisis_panel
    keys = dict(unit="country", period="quarter")
    annual_gdp = panel.groupby("country")["GDP"].transform(lambda gdp: gdp.rolling(4).sum())
    ratio = panel.assign(ratio=100 * panel["loans"] / annual_gdp)
    panel["credit"] = rp.trend_gap(ratio, "ratio", smoothing=1600, burn_in=12, **keys)
    options = dict(indicators=["credit", "rate"], lower=["rate"], lag={"credit": 2})
    expected = rp.rank_indicators(panel, crises, **options, **design)
    status, output, errors = rocpaper("signals", study_directory / "run.toml", "--json")
    assert status == 0, errors
    record = json.loads(output)
    columns = ["auc", "low", "n_negative", "threshold"]
    np.testing.assert_allclose(pd.DataFrame(record["results"])[columns], expected[columns], 1e-4)
    labels = rp.label_periods(panel, crises, **design)
    lagged_credit = rp.lagged(panel, "credit", lag=2, **keys)
    table = rp.signal_table(labels, lagged_credit, nan_policy="omit", threshold=2)
    assert [record["stated_thresholds"][0][cell] for cell in "ab"] == [table.a, table.b]
    # The publication lag is not applied to the latest value.
    assert record["latest"][0]["value"] == pytest.approx(panel["credit"][119])


def test_flag_overrides_settings_file_and_appears_in_report(rocpaper, study_directory):
    argv = "--window", 1, 8, "--combine", "logit", "--out", study_directory / "out"
    status, output, errors = rocpaper("signals", study_directory / "run.toml", *argv)
    assert status == 0 and "1 to 8 quarters" in output, errors
    page = (study_directory / "out" / "report.html").read_text(encoding="utf-8")
    assert "divide_by = " in page and page.index("Austria") < page.index("<h2")
    robustness = (
        pd.read_csv(study_directory / "out" / "tables" / "robustness_in_full.csv")
        .set_index(["choice", "value", "indicator"])
        .sort_index()
    )
    expected = rp.evaluate_indicators(
        study_directory / "run.toml", window=(1, 11), combine="logit"
    ).results
    assert robustness.loc["window", "1 to 11"]["auc"].to_dict() == pytest.approx(
        expected["auc"].to_dict()
    )


def test_crisis_column_is_read_from_separate_table(crisis_panel):
    panel = crisis_panel[0]
    belgium = panel[panel["country"] == "BE"]
    quarters = pd.period_range("1990Q1", periods=120, freq="Q")
    in_crisis = np.isin(np.arange(120), [*range(45, 51), *range(95, 101)]).repeat(3)
    monthly = pd.DataFrame(
        {"DATE": pd.date_range(quarters[0].start_time, periods=360, freq="MS"), "REC": in_crisis}
    )
    options = dict(period="quarter", indicator="gap", during=True, frequency="quarterly")
    report = rp.evaluate_indicators(
        belgium, monthly, crisis_column="REC", crises_period="DATE", **options
    )
    assert report.results["auc"].item() == rp.auc(in_crisis[::3], belgium["gap"])
    assert "lead" not in repr(report) and "<table" in report._repr_html_()


def test_tranquil_window_signal_rate_matches_enumeration(crisis_panel):
    panel, crises, design = crisis_panel
    result = rp.rank_indicators(panel, crises, indicators=["gap"], **design).iloc[0]
    is_tranquil = (rp.label_periods(panel, crises, **design) == 0).to_numpy().reshape(6, 120)
    signals = (panel["gap"] >= result["threshold"]).to_numpy().reshape(6, 120)
    windows = [np.s_[unit, start : start + 8] for unit in range(6) for start in range(113)]
    assert result["calm_stretches"] == np.mean(
        [signals[window].any() for window in windows if is_tranquil[window].all()]
    )


def test_bundled_settings_run_on_reference_data(reference_data, tmp_path):
    directory = shutil.copytree(reference_data / "macro", tmp_path / "downloads")
    report = rp.evaluate_indicators(shutil.copy(DATA / "bis.toml", directory))
    assert report.results.loc["Credit gap", "auc_own_rows"] == pytest.approx(0.6689, abs=1e-4)
    assert "does not improve significantly on Credit gap" in " ".join(report.findings)


def test_name_units_converts_only_country_codes():
    assert list(name_units(["DE", "FRA", "UK"], "geo").values()) == [
        "Germany",
        "France",
        "United Kingdom",
    ]
    assert (
        name_units(["CA", "DE"], "state")["CA"]
        == name_units(["CA", "TX", "NY"], None)["CA"]
        == "CA"
    )


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("window =", "windw =", "Did you mean 'window'"),
        ("smoothing = 1600", "smoothing = 'stiff'", "'Credit to GDP': smoothing must be a number"),
        ('"gap"', "gap", "is not TOML"),
        ('frequency = "quarterly"', "", "differ in frequency"),
        (
            'transform = "sum"',
            'divide_by = "Credit to GDP"',
            "derived from each other: 'Credit to GDP', 'GDP'",
        ),
        ('"gdp.csv"', '"gnp.csv"', "There is no file"),
    ],
)
def test_invalid_settings_error_names_cause(
    rocpaper, study_directory, original, replacement, message
):
    (study_directory / "run.toml").write_text(SETTINGS.replace(original, replacement))
    status, _, errors = rocpaper("signals", study_directory / "run.toml")
    assert status == 2 and message in errors


def test_latest_joint_signal_matches_its_components(crisis_panel):
    panel, crises, design = crisis_panel
    options = dict(
        indicator=["gap", "noise"], threshold={"gap": -0.5}, both=("gap", "noise"), lag={"gap": 2}
    )
    latest = rp.evaluate_indicators(panel, crises, **options, **design).latest
    signals = latest.pivot(index="unit", columns="indicator", values="signals")
    assert signals["gap & noise"].equals(signals["gap"] & signals["noise"])


def test_ended_series_has_no_current_signal(crisis_panel):
    panel, crises, design = crisis_panel
    panel.loc[panel["quarter"] > "2016", "noise"] = np.nan
    report = rp.evaluate_indicators(
        panel, crises, indicator=["gap", "noise"], threshold={"noise": -9}, **design
    )
    assert (
        "noise signals" not in report.findings[-1]
        and "no recent value of noise" in report.findings[-1]
    )


def test_common_series_keeps_history_before_panel(study_directory):
    (study_directory / "run.toml").write_text(SETTINGS + 'transform = "change"\nover = "5y"')
    report = rp.evaluate_indicators(study_directory / "run.toml", over="3y")
    assert not any(note.startswith("World rate loses") for note in report.notes)
    assert "divided by the sum of GDP over 4 quarters" in report.methods


@pytest.mark.parametrize("option", [("--where", "country=AT"), ("--validation", "unit")])
def test_option_without_effect_is_rejected(rocpaper, study_directory, option):
    status, _, errors = rocpaper("signals", study_directory / "run.toml", *option)
    assert status == 2 and f"{option[0]} requires" in errors
