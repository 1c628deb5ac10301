import json

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp


def test_json_matches_library(rocpaper, crisis_panel, tmp_path):
    panel, crises, design = crisis_panel
    panel.to_csv(tmp_path / "panel.csv", index=False)
    crises.to_excel(tmp_path / "crises.xlsx", index=False)
    status, output, errors = rocpaper(
        *("signals", tmp_path / "panel.csv", "--unit", "country", "--period", "quarter"),
        *("--indicator", "gap", "--change", "noise", "--lag", 1, "--post", "1y", "--json"),
        *("--crises", tmp_path / "crises.xlsx", "--covered", *design["covered"], "--window", 5, 12),
    )
    assert status == 0, errors
    panel["noise change"] = panel.groupby("country")["noise"].diff(4).round(3)
    names = ["gap", "noise change"]
    panel[names] = panel.groupby("country")[names].shift(1)
    expected = rp.rank_indicators(panel, crises, indicators=names, post=4, **design)
    results = pd.DataFrame(json.loads(output)["results"]).set_index("name")
    columns = ["auc", "low", "high", "n_positive", "n_negative", "threshold", "pvalue"]
    np.testing.assert_allclose(results.loc[names, columns], expected.loc[names, columns])


def test_unmodified_bis_and_esrb_files_give_reference_auc(rocpaper, reference_data):
    directory = reference_data / "macro"
    status, output, errors = rocpaper(
        *("signals", directory / "WS_CREDIT_GAP_csv_col.csv", "--unit", "BORROWERS_CTY"),
        *("--indicator", "CG_DTYPE=C", "--window", 5, 12, "--covered", "1970Q1", "2016Q4"),
        *("--crises", directory / "esrb.fcdb20220120.en.xlsx", "--crises-sheet", "Systemic crises"),
        *("--rename-unit", "UK=GB", "--unlisted", "drop", "--json"),
    )
    assert status == 0, errors
    assert json.loads(output)["results"][0]["auc"] == pytest.approx(0.668900, abs=5e-7)


def test_report_for_one_unit_from_russian_excel_csv(rocpaper, tmp_path, rng):
    months = pd.date_range("2005-01-01", periods=200, freq="MS")
    in_crisis = np.isin(np.arange(200) // 8, [5, 12, 19])
    columns = {"Дата": months, "Спред": rng.normal(3 * in_crisis), "Стресс": in_crisis.astype(int)}
    csv_options = dict(sep=";", decimal=",", encoding="cp1251", date_format="%d.%m.%Y", index=False)
    pd.DataFrame(columns).to_csv(tmp_path / "данные.csv", **csv_options)
    status, output, errors = rocpaper(
        *("signals", tmp_path / "данные.csv", "--period", "Дата", "--indicator", "Спред"),
        *("--crisis-column", "Стресс", "--during", "--out", tmp_path / "out"),
    )
    assert status == 0, errors
    assert "Спред has an AUROC of" in output and "Glyph" not in errors
    assert "Спред has an AUROC of" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    figure_names = {path.stem for path in (tmp_path / "out" / "figures").iterdir()}
    assert figure_names == {"ranking", "horizons", "history"}


US_COMMAND = ["signals", "example:us_macro", "--period", "quarter", "--indicator", "bill_rate"]
US_COMMAND += ["--crises", "example:us_recessions", "--covered", 1959, 2009, "--window", 1, 4]


@pytest.mark.parametrize(
    "flags",
    [
        "--over 1y",
        "--burn-in 10y",
        "--smoothing 1600",
        "--min-predicted 0.5",
        "--unlisted calm",
        "--ignore-unmatched",
        "--crises-period date",
        "--exclude 1914 1918",
        "--unit-effects --combine logit",
        "--penalty 0",
        "--rename-unit UK=GB",
    ],
)
def test_option_without_effect_is_rejected(rocpaper, flags):
    status, _, errors = rocpaper(*US_COMMAND, *flags.split())
    assert status == 2 and flags.split()[0] in errors


@pytest.mark.parametrize("keys", [{"over": 2}, {"burn_in": 2}, {"rank": False, "lower": True}])
def test_series_key_without_effect_is_rejected(crisis_panel, keys):
    panel, crises, design = crisis_panel
    with pytest.raises(ValueError, match=list(keys)[-1]):
        rp.evaluate_indicators(panel, crises, indicator="gap", series={"noise": keys}, **design)


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("flags", [[], ["--frequency", "annual"]])
@pytest.mark.parametrize("is_wide", [False, True])
def test_many_indicators_give_no_warning(rocpaper, tmp_path, rng, flags, is_wide):
    panel = pd.DataFrame(rng.normal(size=(120, 120))).add_prefix("x")
    indicators = [item for name in panel for item in ("--indicator", name)]
    panel["period"] = pd.period_range("1990Q1", periods=120, freq="Q")
    panel["crisis"] = 1 * (panel.index % 30 > 24)
    panel = panel.set_index("period")
    (panel.T.rename_axis("series") if is_wide else panel).to_csv(path := tmp_path / "panel.csv")
    design = ["--crisis-column", "crisis", "--window", 1, 2, *flags]
    status, _, errors = rocpaper("signals", path, *indicators, *design)
    assert (status, errors) == (0, "")


def test_indicator_below_chance_is_not_headlined_as_signalling(crisis_panel):
    panel, crises, design = crisis_panel
    options = dict(indicator="gap", lower="gap", miss_weight=0.9)
    report = rp.evaluate_indicators(panel, crises, **options, **design)
    findings = " ".join(report.findings)
    assert report.latest["signals"].any() and "no indicator with an AUROC significantly" in findings
    assert "signals for" not in findings and "optimal threshold" not in findings
