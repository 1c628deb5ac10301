import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import rocpaper as rp


def compute_wilson_interval(count, size):
    return tuple(binomtest(count, size).proportion_ci(method="wilson"))


def test_cohort_measures_have_wilson_intervals(draw):
    labels, scores = draw(40, 25)
    result = rp.accuracy_at(labels, scores, threshold=0.5, prevalence="sample", method="wilson")
    tp = int((scores[labels == 1] >= 0.5).sum())
    fp = int((scores[labels == 0] >= 0.5).sum())
    assert (result.tp, result.fp, result.fn, result.tn) == (tp, fp, 25 - tp, 40 - fp)
    for name, count, size in [("sensitivity", tp, 25), ("ppv", tp, tp + fp)]:
        interval = result.measures[f"{name}_low"], result.measures[f"{name}_high"]
        assert interval == pytest.approx(compute_wilson_interval(count, size))


def test_accuracy_at_matches_threshold_table_row(draw):
    labels, scores = draw(20, 20, digits=1)
    options = dict(direction="lower", prevalence=0.1)
    for row in rp.threshold_table(labels, scores, **options).to_dict("records"):
        measures = rp.accuracy_at(labels, scores, threshold=row["threshold"], **options).measures
        assert measures == pytest.approx({name: row[name] for name in measures}, nan_ok=True)


def test_duplicates_within_cluster_do_not_change_results(draw):
    labels, scores = draw(30, 20)
    duplicated = (labels.repeat(4), scores.repeat(4))
    clusters = np.arange(50).repeat(4)
    original = rp.accuracy_at(labels, scores, threshold=0.5)
    assert rp.accuracy_at(*duplicated, threshold=0.5, cluster=clusters).measures == pytest.approx(
        original.measures
    )
    expected = rp.best_threshold(labels, scores)
    clustered = rp.best_threshold(*duplicated, cluster=clusters)
    assert clustered.threshold == expected.threshold
    assert clustered.measures == pytest.approx(expected.measures)
    assert clustered.out_of_bag_youden == pytest.approx(expected.out_of_bag_youden, abs=0.03)
    assert rp.roc_band(*duplicated, cluster=clusters).area == pytest.approx(
        rp.roc_band(labels, scores).area
    )


def test_threshold_accepts_category_and_rejects_nan():
    grade = pd.Categorical(["low", "high", "mid", "high"], ["low", "mid", "high"], ordered=True)
    assert rp.accuracy_at([0, 0, 1, 1], grade, threshold="mid").tp == 2
    with pytest.raises(ValueError, match="must be a number"):
        rp.accuracy_at([0, 1], [1, 2], threshold=np.nan)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_threshold_is_compared_at_the_precision_of_the_scores(dtype, direction):
    scores = np.array([0.1, 0.7, 0.7, 0.9], dtype)
    for threshold in (0.7, np.float64(0.7), dtype(0.7), Decimal("0.7")):
        options = dict(threshold=threshold, direction=direction)
        result = rp.accuracy_at([0, 0, 1, 1], scores, **options)
        assert result.tp + result.fp == 3
        table = rp.signal_table([0, 0, 1, 1], scores, **options)
        assert table.a + table.b == 3
    assert rp.accuracy_at([0, 0, 1, 1], scores, threshold=np.float64(1e300)).tp == 0


def test_wilson_method_gives_simel_interval():
    labels = np.repeat([1, 1, 0, 0], [45, 5, 1, 49])
    scores = np.repeat([1, 0, 1, 0], [45, 5, 1, 49])
    result = rp.accuracy_at(labels, scores, threshold=1, method="wilson")
    assert (result.lr_positive_low, result.lr_positive_high) == pytest.approx((6.45, 313.9), 1e-3)
    empty_cell = rp.accuracy_at([0, 0, 1, 1], [0, 0, 1, 0], threshold=1, method="wilson")
    assert np.isnan([empty_cell.lr_positive_low, empty_cell.lr_positive_high]).all()


def test_large_threshold_table_matches_accuracy_at(draw):
    labels, scores = draw(30_000, 20_000)
    table = rp.threshold_table(labels, scores)
    for row in table.iloc[[0, 7, 1500, 25_001, -3]].to_dict("records"):
        measures = rp.accuracy_at(labels, scores, threshold=row["threshold"]).measures
        assert measures == pytest.approx({name: row[name] for name in measures}, 1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize(
    "function",
    [rp.auc_interval, rp.best_threshold, rp.threshold_table, rp.roc_band, rp.sensitivity_interval],
)
def test_large_sample_of_any_dtype_raises_no_warning(draw, function, dtype):
    labels, scores = draw(15_000, 15_000)
    with warnings.catch_warnings(action="error"):
        assert function(labels, (10 * scores).astype(dtype)) is not None
