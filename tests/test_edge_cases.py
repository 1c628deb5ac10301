"""Bugs reported in published ROC tools. The expected values are from exact pair counts."""

import json
from pathlib import Path

import numpy as np
import pytest

import rocpaper as rp

CASES = {
    case["id"]: case
    for case in json.loads(Path(__file__).with_name("edge_cases.json").read_bytes())
}


def build_arguments(name):
    case = CASES[name]
    options = case["options"]
    repeat = case["options"].get("repeat", 1)
    keywords = {
        key: options[key] for key in ("pos_label", "direction", "nan_policy") if key in options
    }
    scores = np.repeat([float(score) for score in case["y_score"]], repeat)
    return {"y_true": np.repeat(case["y_true"], repeat), "y_score": scores, **keywords}


def parametrize_cases(key):
    names = [name for name, case in CASES.items() if key in case["expected"]]
    return pytest.mark.parametrize(
        ("name", "expected"), [(name, CASES[name]["expected"]) for name in names], ids=names
    )


def get_option(name, key):
    return CASES[name]["options"].get(key)


def is_paired(name):
    return get_option(name, "y_score_2") is not None


@parametrize_cases("error")
def test_invalid_input_raises_value_error(name, expected):
    with pytest.raises(ValueError, match=r"y_true|y_score|sample_weight"):
        rp.auc(**build_arguments(name), sample_weight=get_option(name, "sample_weight"))


@parametrize_cases("auc")
def test_auc_matches_pair_count(name, expected):
    if is_paired(name):
        second_scores = [float(score) for score in get_option(name, "y_score_2")]
        auc = rp.compare_auc(**build_arguments(name), y_score_2=second_scores).aucs[0]
    else:
        auc = rp.auc(**build_arguments(name), sample_weight=get_option(name, "sample_weight"))
    assert auc == pytest.approx(expected["auc"], abs=1e-15)


@parametrize_cases("delong_var")
def test_delong_variance_matches_exact_value(name, expected):
    inputs = build_arguments(name) | {"sample_weight": get_option(name, "sample_weight")}
    if expected["delong_var"] is None:
        with pytest.raises(ValueError, match="at least 2 observations per class"):
            rp.auc_interval(**inputs, method="delong")
    else:
        variance = rp.auc_interval(**inputs, method="delong").standard_error ** 2
        assert variance == pytest.approx(expected["delong_var"], rel=1e-12, abs=1e-18)
    default = rp.auc_interval(**inputs)
    assert 0 <= default.low <= default.estimate <= default.high <= 1
    assert default.low < default.high


@parametrize_cases("difference")
def test_paired_delong_test_matches_exact_values(name, expected):
    inputs = build_arguments(name) | {
        "y_score_2": [float(score) for score in get_option(name, "y_score_2")]
    }
    result = rp.compare_auc(**inputs, method="delong")
    assert result.difference == pytest.approx(expected["difference"])
    assert result.standard_error**2 == pytest.approx(expected["var_difference"])
    assert result.statistic == pytest.approx(expected.get("z", 0))
    assert result.pvalue == pytest.approx(expected.get("p_two_sided", 1))
    assert result.n_dropped == expected.get("n_dropped", 0)
    for alternative in ("greater", "less"):
        one_sided = rp.compare_auc(**inputs, method="delong", alternative=alternative)
        assert one_sided.pvalue == pytest.approx(expected.get(f"p_{alternative}", 0.5))


@parametrize_cases("curve_fpr_tpr")
def test_curve_vertices_match_exact_values(name, expected):
    curve = rp.roc(**build_arguments(name))
    np.testing.assert_allclose(np.column_stack([curve.fpr, curve.tpr]), expected["curve_fpr_tpr"])


@parametrize_cases("pauc_raw")
def test_partial_auc_matches_exact_value(name, expected):
    specificity = get_option(name, "partial_spec")
    span = {"tpr": get_option(name, "partial_sens")}
    if specificity:
        span = {"fpr": (1 - specificity[1], 1 - specificity[0])}
    curve = rp.roc(**build_arguments(name))
    assert curve.partial_auc(**span) == pytest.approx(expected["pauc_raw"])
    assert curve.partial_auc(**span, standardize=True) == pytest.approx(expected["pauc_mcclish"])
    text = repr(rp.partial_auc_interval(**build_arguments(name), **span))
    assert ("under the diagonal" in text) == (expected["pauc_mcclish"] < 0.5)


def test_bootstrap_does_not_reverse_direction():
    interval = rp.auc_interval(
        **build_arguments("bootstrap_keeps_direction"), method="bootstrap", rng=1
    )
    assert interval.low < 0.3 and interval.high > 0.7


def test_thresholds_at_adjacent_floats_reproduce_their_counts():
    inputs = build_arguments("adjacent_floats")
    assert rp.roc(**inputs).fpr.size == CASES["adjacent_floats"]["expected"]["n_curve_points"]
    for row in rp.threshold_table(**inputs).itertuples():
        selected_labels = inputs["y_true"][inputs["y_score"] >= row.threshold]
        assert (selected_labels.sum(), (1 - selected_labels).sum()) == (row.tp, row.fp)


def test_omitted_rows_are_counted():
    assert rp.auc_interval(**build_arguments("nan_omit")).n_dropped == 1
    assert rp.roc(**build_arguments("nan_omit")).n_dropped == 1


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("perfect_separation", "wald_ci95"),
        ("ci_inside_unit", "wald_ci95_unclipped"),
        ("one_sided_ci", "ci95"),
    ],
)
def test_wald_interval_is_clipped_to_unit_range(name, key):
    alternative = get_option(name, "alternative") or "two-sided"
    interval = rp.auc_interval(**build_arguments(name), method="delong", alternative=alternative)
    assert [interval.low, interval.high] == pytest.approx(
        np.clip(CASES[name]["expected"][key], 0, 1)
    )


def test_best_threshold_reports_all_tied_optima():
    result = rp.best_threshold(**build_arguments("youden_tie"))
    expected = CASES["youden_tie"]["expected"]
    assert sorted(result.ties) == expected["thresholds_ge"]
    assert result.youden == pytest.approx(expected["youden_j"])


def test_score_equal_to_threshold_is_classified_as_positive():
    row = rp.threshold_table(**build_arguments("threshold_inclusive")).set_index("threshold").loc[2]
    expected = CASES["threshold_inclusive"]["expected"]["ge"]
    assert (row["sensitivity"], row["specificity"]) == (expected["sens"], expected["spec"])


def test_duplicates_within_cluster_do_not_change_variance():
    name = "cluster_duplicates"
    interval = rp.auc_interval(**build_arguments(name), cluster=get_option(name, "cluster"))
    assert interval.standard_error**2 == pytest.approx(CASES[name]["expected"]["obuchowski_var"])
