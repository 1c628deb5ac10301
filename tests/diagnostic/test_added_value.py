import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from scipy.stats import chi2

import rocpaper as rp

STUDY_OPTIONS = dict(label="ill", score="glucose", baseline=["age", "site"])
ODDS_RATIO_COLUMNS = ["odds_ratio", "odds_ratio_low", "odds_ratio_high"]


@pytest.fixture
def patients(rng):
    table = pd.DataFrame({"age": rng.normal(60, 10, 300), "site": rng.choice([*"ABC"], 300)})
    table["glucose"] = rng.normal(100, 20, 300) + table["age"]
    log_odds = 0.05 * table["age"] + 0.04 * table["glucose"] + (table["site"] == "B") - 10
    table["ill"] = 1 * (rng.random(300) < expit(log_odds))
    return table.assign(noise=rng.normal(size=300), cohort=["training", "validation"] * 150)


def fit_models(table, **options):
    formulas = ("ill ~ age + site", "ill ~ age + site + glucose")
    return [smf.logit(formula, table).fit(disp=False, **options) for formula in formulas]


def test_test_and_odds_ratios_match_statsmodels_on_complete_rows(patients):
    patients.loc[:4, "glucose"] = patients.loc[5:9, "age"] = patients.loc[10:14, "site"] = np.nan
    report = rp.evaluate(patients, **STUDY_OPTIONS)
    result = report.added_value.loc["glucose"]
    baseline, extended = fit_models(patients.dropna())
    statistic = 2 * (extended.llf - baseline.llf)
    assert result["lr_statistic"] == pytest.approx(statistic)
    assert result["lr_pvalue"] == pytest.approx(chi2.sf(statistic, 1))
    expected = np.exp(pd.concat([extended.params, extended.conf_int()], axis=1))
    assert result[ODDS_RATIO_COLUMNS].tolist() == pytest.approx(expected.loc["glucose"].tolist())
    per_sd = expected.loc["glucose"].iloc[0] ** patients.dropna()["glucose"].std()
    assert result["odds_ratio_per_sd"] == pytest.approx(per_sd)
    ratios = report.odds_ratios.set_index("term")[ODDS_RATIO_COLUMNS]
    assert ratios.loc["site=B"].tolist() == pytest.approx(expected.loc["site[T.B]"].tolist())
    assert result["n_positive"] + result["n_negative"] == 285


def test_clustered_test_and_odds_ratio_use_robust_variance(patients):
    table = patients.loc[patients.index.repeat(1 + patients.index % 3)].reset_index(names="id")
    result = rp.evaluate(table, **STUDY_OPTIONS, cluster="id").added_value.loc["glucose"]
    baseline, extended = fit_models(table)
    robust = fit_models(table, cov_type="cluster", cov_kwds={"groups": table["id"]})[1]
    expected = np.exp(robust.conf_int().loc["glucose"]).tolist()
    # statsmodels has the further small-sample factor (n - 1) / (n - k).
    assert result[ODDS_RATIO_COLUMNS[1:]].tolist() == pytest.approx(expected, rel=1e-4)
    design_effect = (robust.bse / extended.bse)["glucose"] ** 2
    statistic = 2 * (extended.llf - baseline.llf) / design_effect
    assert design_effect > 2 and result["lr_statistic"] == pytest.approx(statistic, rel=0.01)


def test_validation_aucs_come_from_models_of_training_cohort(patients):
    report = rp.evaluate(patients, **STUDY_OPTIONS, train="cohort=training")
    validation = patients[1::2]
    baseline, extended = (model.predict(validation) for model in fit_models(patients[::2]))
    expected = rp.compare_auc(validation["ill"], extended, baseline)
    result = report.added_value.loc["glucose", ["auc_extended", "auc_baseline", "gain_low"]]
    assert result.tolist() == pytest.approx([*expected.aucs, expected.low])


def test_cross_validated_gain_is_not_optimistic_for_uninformative_markers(patients, rng):
    noise = pd.DataFrame(rng.normal(size=(300, 12))).add_prefix("null_")
    options = STUDY_OPTIONS | {"score": ["glucose", "null_*"]}
    results = rp.evaluate(patients.join(noise), **options).added_value
    assert results.loc["glucose", "gain_low"] > 0
    assert results.drop("glucose")["gain"].mean() < 0
    assert results["auc_baseline"].nunique() == 1


@pytest.mark.parametrize("expression", ["ill + noise / 100", "2 * age"])
def test_odds_ratio_is_undefined_under_separation_or_collinearity(patients, expression):
    report = rp.evaluate(patients.assign(glucose=patients.eval(expression)), **STUDY_OPTIONS)
    assert report.added_value[ODDS_RATIO_COLUMNS].isna().all(axis=None)
    assert "odds ratio is undefined for glucose" in " ".join(report.notes)


def test_combination_encodes_categorical_predictors(patients):
    indicators = pd.get_dummies(patients[["site"]], drop_first=True).join(patients["glucose"])
    expected = rp.combine_markers(patients["ill"], indicators).auc
    assert rp.combine_markers(patients["ill"], patients[["site", "glucose"]]).auc == expected
    for columns in (dict(score=["glucose", "site"]), dict(score="glucose", baseline="site")):
        report = rp.evaluate(patients, label="ill", **columns, combine=True)
        assert report.combination.auc == expected and list(report.results.index) == ["glucose"]


def test_published_combination_is_maximum_likelihood_fit(patients):
    predictors = patients[["age", "site", "glucose"]]
    model = rp.combine_markers(patients["ill"], predictors, method="published").model
    risks = model.predict_proba(pd.get_dummies(predictors, prefix_sep="="))[:, 1]
    assert risks == pytest.approx(fit_models(patients)[1].predict())


def test_identifier_as_baseline_is_rejected(patients):
    with pytest.raises(ValueError, match="'site' has 300 categories"):
        rp.evaluate(patients.assign(site=[f"p{i}" for i in range(300)]), **STUDY_OPTIONS)


def test_word_document_has_counts_and_requested_analyses(patients, tmp_path):
    options = STUDY_OPTIONS | dict(score=["glucose", "noise"], specificity_range=(0.8, 1))
    report = rp.evaluate(patients, **options)
    report.save(tmp_path)
    cells = {}
    for table in docx.Document(tmp_path / "tables" / "summary.docx").tables:
        for column in table.columns:
            cells.setdefault(column.cells[0].text, column.cells[1].text)
    counts = report.results.loc["glucose", ["tp", "fp", "fn", "tn"]].tolist()
    assert [int(cells[name]) for name in ("TP", "FP", "FN", "TN")] == counts
    for title, table, name in [
        ("Difference", report.comparisons, "difference"),
        ("Estimate", report.parts, "estimate"),
    ]:
        expected = "{:.3f} ({:.3f} to {:.3f})".format(*table.loc[0, [name, "low", "high"]])
        assert cells[f"{title} (95% CI)"] == expected
    assert "Odds ratio (95% CI)" in cells and (tmp_path / "figures" / "calibration.pdf").exists()
