"""Agreement with pROC 1.18.0 on the bundled Wisconsin data and on published data sets.

The R calls are in proc_wisconsin.R, or in a comment above each comparison.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp


def approx_proc(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)


PROC_RESULTS = pd.read_csv(Path(__file__).with_name("proc_wisconsin.csv")).groupby(
    ["sample", "marker"]
)


@pytest.mark.parametrize(("sample", "marker"), PROC_RESULTS.groups)
def test_statistics_match_proc_on_wisconsin_data(sample, marker):
    table = rp.read_table("example:wisconsin", labels="diagnosis", numbers="*")
    table = table if sample == "all" else table[::15]
    labels = table["diagnosis"] == "malignant"
    scores = table[marker]
    other_scores = table["area_error"]
    interval = rp.auc_interval(labels, scores, method="delong")
    curve = rp.roc(labels, scores)
    paired = rp.compare_auc(labels, scores, other_scores, method="delong")
    permutation_options = dict(ties="first", n_resamples=1)
    radius_class = np.digitize(table["worst_radius"], [13, 18])
    sizes = dict(n_positive=interval.n_positive, ratio=interval.n_negative / interval.n_positive)
    at_median = rp.accuracy_at(labels, scores, threshold=scores.median(), prevalence="sample")
    actual = {
        "auc": interval.estimate,
        "variance": interval.standard_error**2,
        "low": interval.low,
        "high": interval.high,
        "partial_fpr": rp.partial_auc_interval(labels, scores, fpr=(0, 0.2)).estimate,
        "partial_tpr": rp.partial_auc_interval(labels, scores, tpr=(0.8, 1)).estimate,
        "standardized_fpr": curve.partial_auc(fpr=(0, 0.2), standardize=True),
        "youden": rp.best_threshold(labels, scores).youden,
        "sensitivity_at_90": rp.sensitivity_interval(labels, scores, specificity=0.9).estimate,
        "specificity_at_90": rp.specificity_interval(labels, scores, sensitivity=0.9).estimate,
        "paired_z": paired.statistic,
        "paired_p": paired.pvalue,
        "paired_low": paired.low,
        "unpaired_p": rp.compare_auc(
            labels, scores, other_scores, y_true_2=labels, method="delong"
        ).pvalue,
        "power": rp.auc_power(interval.estimate, interval.n_positive, interval.n_negative),
        "covariance": paired.covariance,
        "venkatraman": rp.compare_curves(
            labels, scores, other_scores, **permutation_options
        ).statistic,
        "venkatraman_groups": rp.compare_curves(
            labels, scores, other_scores, y_true_2=labels, **permutation_options
        ).statistic,
        "pilot_power": rp.pilot_power(labels, scores, other_scores).power,
        "pilot_cases": rp.pilot_power(labels, scores, other_scores, power=0.9).n_positive,
        "pilot_alpha": rp.pilot_power(labels, scores, other_scores, power=0.9, alpha=None).alpha,
        "alpha": rp.solve_power(auc=interval.estimate, power=0.99, alpha=None, **sizes).alpha,
        "ordered_classes": rp.multiclass_auc(radius_class, scores).estimate,
        "class_scores": rp.multiclass_auc(
            radius_class, {0: -scores, 1: other_scores, 2: table["mean_radius"]}
        ).estimate,
        **{name: getattr(at_median, name) for name in ("tp", "fp", "ppv", "npv", "accuracy")},
    }
    expected = PROC_RESULTS.get_group((sample, marker))
    assert actual == approx_proc(dict(zip(expected["quantity"], expected["value"], strict=True)))


def test_aucs_and_intervals_match_proc(published):
    table, labels, reference = published
    for name, marker in reference["markers"].items():
        # ci.auc(r, method="delong"); var(r)
        interval = rp.auc_interval(labels, table[name], direction=marker["way"], method="delong")
        assert interval.estimate == approx_proc(marker["auc"])
        assert interval.standard_error**2 == approx_proc(marker["delong_var"])
        assert [interval.low, interval.high] == approx_proc(marker["delong_ci95"])
        # auc(r, partial.auc=c(0.8, 1), partial.auc.focus=..., partial.auc.correct=...)
        curve = rp.roc(labels, table[name], direction=marker["way"])
        for focus, span in (("spec", {"fpr": (0, 0.2)}), ("sens", {"tpr": (0.8, 1)})):
            partial = marker[f"pauc_{focus}_0.8_1"]
            assert curve.partial_auc(**span) == approx_proc(partial["raw"])
            assert curve.partial_auc(**span, standardize=True) == approx_proc(partial["mcclish"])


def test_youden_threshold_and_power_match_proc(published):
    table, labels, reference = published
    for name, marker in reference["markers"].items():
        # coords(r, "best")
        result = rp.best_threshold(labels, table[name], direction=marker["way"])
        (best,) = marker["youden"]
        assert result.ties == (best["observed_threshold"],)
        assert result.sensitivity == approx_proc(best["sensitivity"])
        assert result.specificity == approx_proc(best["specificity"])
        # power.roc.test(r)
        power = rp.auc_power(marker["auc"], reference["n_pos"], reference["n_neg"])
        assert power == approx_proc(marker["power_vs_half"])


def test_paired_and_unpaired_tests_match_proc(published):
    table, labels, reference = published
    for pair in reference.get("comparisons", {}).values():
        names = pair["first"], pair["second"]
        arguments = labels, table[names[0]], table[names[1]]
        options = {
            "direction": [reference["markers"][name]["way"] for name in names],
            "method": "delong",
        }
        # roc.test(r1, r2, paired=TRUE)
        result = rp.compare_auc(*arguments, **options)
        paired = pair["paired"]
        assert (result.statistic, result.pvalue) == approx_proc((paired["z"], paired["p_value"]))
        assert [result.low, result.high] == approx_proc(paired["ci95"])
        # roc.test(r1, r2, paired=FALSE)
        result = rp.compare_auc(*arguments, **options, y_true_2=labels)
        unpaired = [
            pair["unpaired_formula_on_same_rows"][key] for key in ("statistic", "df", "p_value")
        ]
        assert [result.statistic, result.df, result.pvalue] == approx_proc(unpaired)


@pytest.mark.parametrize("published", ["asah"], indirect=True)
def test_subgroup_comparison_matches_proc(published):
    table, labels, reference = published
    is_female = table["gender"] == "Female"
    marker = table["s100b"]
    result = rp.compare_auc(
        labels[is_female],
        marker[is_female],
        marker[~is_female],
        y_true_2=labels[~is_female],
        method="delong",
    )
    assert result.pvalue == approx_proc(reference["unpaired_groups"]["p_value"])


@pytest.mark.parametrize("published", ["obuchowski_1997_mra", "caret_psa"], indirect=True)
def test_clustered_variance_matches_r_implementation_of_obuchowski(published):
    table, labels, reference = published
    expected = reference["clustered_obuchowski"]
    options = {"cluster": table[expected["cluster_column"]], "method": "delong"}
    markers = [table[expected[marker_key]] for marker_key in "AB"]
    directions = [reference["markers"][expected[marker_key]]["way"] for marker_key in "AB"]
    for marker_key, marker, direction in zip("AB", markers, directions, strict=True):
        result = rp.auc_interval(labels, marker, direction=direction, **options)
        assert result.standard_error == approx_proc(expected[f"auc.se.{marker_key}"])
        assert result.low == approx_proc(expected[f"ci.bot.{marker_key}"])
    result = rp.compare_auc(labels, *markers, direction=directions, **options)
    assert result.standard_error == approx_proc(expected["auc.se.AminusB"])
    assert result.pvalue == approx_proc(expected["p.value"])


def test_sample_size_and_power_match_proc():
    # power.roc.test(auc=0.73, power=0.95, kappa=1.7)
    result = rp.auc_sample_size(0.73, power=0.95, ratio=1.7)
    assert result.exact_positive == approx_proc(29.670195618749077)
    assert (result.n_positive, result.n_negative) == (30, 51)
    # power.roc.test(auc=0.8, power=0.8, alternative="one.sided")
    assert rp.auc_sample_size(0.8, alternative="greater").exact_positive == approx_proc(
        9.93371154666176
    )
    # power.roc.test(ncases=41, ncontrols=72, auc=0.73)
    assert rp.auc_power(0.73, 41, 72) == approx_proc(0.9897453435514011)
