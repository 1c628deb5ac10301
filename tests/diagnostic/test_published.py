"""`method="published"` against pROC 1.18.0 and epiR 2.0.57. Each R command follows this setup:

d <- read.csv("data/wisconsin.csv"); y <- d$diagnosis == "malignant"
a <- roc(y, d$mean_texture, direction="<"); b <- roc(y, d$mean_smoothness, direction="<")
"""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import rocpaper as rp

STUDY_OPTIONS = dict(label="diagnosis", positive="malignant", method="published")
MARKERS = ["mean_texture", "mean_smoothness"]


@pytest.fixture(scope="module")
def report():
    regions = dict(specificity_range=(0.8, 1), at_specificity=0.8, at_sensitivity=[0.8, 0.9])
    return rp.evaluate("example:wisconsin", **STUDY_OPTIONS, score=MARKERS, cohort=True, **regions)


@pytest.fixture(scope="module")
def columns():
    table = rp.read_table("example:wisconsin", labels="diagnosis", numbers=MARKERS)
    return table["diagnosis"] == "malignant", *(table[name] for name in MARKERS)


def test_auc_and_comparison_match_proc(report):
    # ci.auc(a)
    result = report.results.loc["mean_texture", ["low", "auc", "high"]].tolist()
    assert result == pytest.approx([0.73714594, 0.77582448, 0.81450302])
    # t <- roc.test(a, b); c(t$p.value, t$conf.int)
    result = report.comparisons.loc[0, ["pvalue", "low", "high"]].tolist()
    assert result == pytest.approx([0.0866490998, -0.0077415067, 0.1153071744])


def test_accuracy_at_selected_threshold_matches_epir(report):
    # k <- coords(a, "best", ret=c("tp", "fp", "fn", "tn"))
    result = report.results.loc["mean_texture"]
    assert result[["tp", "fp", "fn", "tn"]].tolist() == [160, 101, 52, 256]
    # summary(epi.tests(unlist(k), method="wilson"))
    for name, expected in {
        "sensitivity": (0.75471698, 0.69260561, 0.80776166),
        "specificity": (0.71708683, 0.66824516, 0.76130637),
        "ppv": (0.61302682, 0.55270541, 0.67006938),
        "npv": (0.83116883, 0.78531272, 0.86886585),
        "lr_positive": (2.66766299, 2.22352997, 3.20050818),
        "lr_negative": (0.34205483, 0.26774185, 0.43699374),
    }.items():
        assert tuple(result[[name, f"{name}_low", f"{name}_high"]]) == pytest.approx(expected)


def test_bootstrap_intervals_match_proc_within_monte_carlo_error(report):
    limits = report.parts.query("name == 'mean_texture'")[["low", "high"]].to_numpy()
    # set.seed(1); ci.auc(a, partial.auc=c(0.8, 1), reuse.auc=FALSE, boot.n=10000)
    assert limits[0] == pytest.approx([0.041334793, 0.076333406], abs=0.0015)
    # ci.se(a, specificities=0.8, boot.n=10000)
    assert limits[1] == pytest.approx([0.48113208, 0.71226415], abs=0.012)
    # ci.sp(a, sensitivities=0.9, boot.n=10000)
    assert limits[3] == pytest.approx([0.39215686, 0.57703081], abs=0.012)


def test_bootstrap_tests_match_proc_within_monte_carlo_error(report):
    # roc.test(a, b, partial.auc=c(0.8, 1), reuse.auc=FALSE, boot.n=3000)$statistic
    # roc.test(a, b, method="sensitivity", sensitivity=0.8, boot.n=3000)$statistic
    statistics = report.part_comparisons["statistic"][[0, 2]].tolist()
    assert statistics == pytest.approx([0.40028063, 2.5121838], rel=0.05)


def test_library_functions_match_report(report, columns):
    labels, first, second = columns
    method = dict(method="published")
    result = report.results.loc["mean_texture"]
    assert rp.auc_interval(labels, first, **method).low == result["low"]
    assert rp.compare_auc(*columns, **method).pvalue == report.comparisons["pvalue"][0]
    selected = rp.best_threshold(labels, first, **method)
    fixed = rp.accuracy_at(labels, first, threshold=selected.threshold, **method)
    assert selected.measures == fixed.measures
    assert selected.sensitivity_low == result["sensitivity_low"]
    lows = report.parts.query("name == 'mean_texture'")["low"].tolist()
    assert rp.partial_auc_interval(labels, first, fpr=(0, 0.2), **method).low == pytest.approx(
        lows[0]
    )
    assert rp.sensitivity_interval(labels, first, specificity=0.8, **method).low == lows[1]
    comparison = rp.compare_auc(labels, first, second, sensitivity=0.8, **method)
    assert comparison.pvalue == report.part_comparisons["pvalue"][2]


def test_bootstrap_comparison_is_paired_under_a_generator(columns, rng):
    labels, first, _ = columns
    options = dict(fpr=(0, 0.2), method="published", rng=rng)
    assert rp.compare_auc(labels, first, first**2, **options).standard_error < 1e-8


def test_cluster_bootstrap_is_unchanged_by_duplicated_measurements(columns):
    labels, scores = (x.to_numpy() for x in columns[:2])
    options = dict(fpr=(0, 0.3), method="published")
    expected = rp.partial_auc_interval(labels, scores, **options)
    cluster = np.arange(labels.size).repeat(3)
    result = rp.partial_auc_interval(labels.repeat(3), scores.repeat(3), cluster=cluster, **options)
    assert (result.low, result.high) == pytest.approx((expected.low, expected.high), abs=0.002)


def test_clustered_sensitivity_has_rao_and_scott_design_effect():
    sizes, detected = np.array([4, 3, 5, 2, 4]), np.array([4, 0, 5, 1, 3])
    scores = np.concatenate([np.arange(n) < k for n, k in zip(sizes, detected, strict=True)])
    labels = [1] * 18 + [0, 0]
    cluster = [*np.arange(5).repeat(sizes), 5, 6]
    result = rp.accuracy_at(
        labels, [*scores, 0, 0], threshold=1, cluster=cluster, method="published"
    )
    rate = 13 / 18
    variance = 5 / 4 * ((detected - sizes * rate) ** 2).sum() / 18**2
    size = rate * (1 - rate) / variance
    expected = proportion_confint(rate * size, size, method="wilson")
    assert (result.sensitivity_low, result.sensitivity_high) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "published"])
def test_report_cites_own_methods_only_by_default(rng, tmp_path, method):
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "b", "age"])
    table = table.assign(ill=table["a"] + rng.normal(size=80) > 0, sex=[*"FM"] * 40)
    options = dict(by="sex", adjust="age", baseline="age", combine=True, at_specificity=0.8)
    report = rp.evaluate(table, label="ill", score=["a", "b"], method=method, **options)
    page = report.save(tmp_path).read_text(encoding="utf-8")
    for term in ("Chapter 10", "fiducial", "simultaneous", "selection-adjusted"):
        assert (term in page) == (method == "auto")
    assert "confidence interval" in page and len(report.findings) <= 5


def test_findings_report_disagreement_with_delong(reference_data):
    options = dict(label="outcome", positive="Poor", score=["wfns", "s100b", "ndka"])
    findings = " ".join(rp.evaluate(reference_data / "diagnostic" / "asah.csv", **options).findings)
    assert (
        "wfns against s100b (Holm-adjusted p = 0.054, where the default test gives p = 0.046)"
        in findings
    )
