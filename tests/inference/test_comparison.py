import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, norm

import rocpaper as rp

score_pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=10)


@given(score_pairs, score_pairs)
def test_paired_interval_agrees_with_pvalue_and_is_symmetric(negatives, positives):
    labels = [0] * len(negatives) + [1] * len(positives)
    first, second = zip(*negatives, *positives, strict=True)
    result = rp.compare_auc(labels, first, second)
    swapped = rp.compare_auc(labels, second, first)
    assert -1 <= result.low <= result.difference <= result.high <= 1
    assert (result.pvalue < 0.05) == (not result.low <= 0 <= result.high)
    assert (-swapped.high, swapped.pvalue) == pytest.approx((result.low, result.pvalue))


@given(score_pairs, score_pairs)
def test_unpaired_interval_agrees_with_pvalue(negatives, positives):
    labels = [0] * len(negatives) + [1] * len(positives)
    first, second = zip(*negatives, *positives, strict=True)
    result = rp.compare_auc(labels, first, second, y_true_2=labels, confidence_level=0.7)
    assert -1 <= result.low <= result.difference <= result.high <= 1
    assert (result.pvalue < 0.3) == (not result.low <= 0 <= result.high)


def test_default_controls_type_i_error_where_delong_does_not(rng):
    labels = np.repeat([0, 1], [100, 10])
    samples = rng.normal(size=(4000, 2, 110))
    default, delong = (
        np.mean([rp.compare_auc(labels, *pair, method=method).pvalue < 0.05 for pair in samples])
        for method in ("auto", "delong")
    )
    assert 0.035 < default < 0.062 < delong


def test_type_i_error_is_controlled_with_unequal_cluster_sizes(rng):
    clusters = np.arange(30).repeat([2] * 25 + [30] * 5)
    rejected = []
    for _ in range(1000):
        labels = (rng.permutation(30) % 2)[clusters]
        pair = rng.normal(size=(2, 30))[:, clusters] + rng.normal(labels, size=(2, 200))
        rejected.append(rp.compare_auc(labels, *pair, cluster=clusters).pvalue < 0.05)
    assert np.mean(rejected) < 0.075


def test_type_i_error_is_controlled_with_non_responders(rng):
    labels = np.repeat([0, 1], [200, 8])
    rejection_count = 0
    for _ in range(400):
        # Both AUCs are 0.9. One marker is perfect except in 20% of positives; one is binormal.
        mixture = rng.normal(20 * labels * (rng.random(208) < 0.8))
        binormal = rng.normal(1.812 * labels)
        rejection_count += rp.compare_auc(labels, mixture, binormal).pvalue < 0.05
    assert rejection_count / 400 < 0.07


def test_pvalue_is_bounded_below_with_three_positives(rng):
    labels = np.repeat([0, 1], [30, 3])
    samples = rng.random((1000, 2, 33)) < 0.1 + 0.5 * labels
    assert min(rp.compare_auc(labels, *pair).pvalue for pair in samples) > 0.001


def test_paired_and_unpaired_defaults_match_delong_on_large_samples(draw, rng):
    labels, first = draw(20_000, 10_000)
    second = 0.7 * first + rng.normal(0.3 * labels, 0.71)
    for options in ({}, {"y_true_2": labels}):
        result = rp.compare_auc(labels, first, second, **options)
        assert result.high - result.low == pytest.approx(3.92 * result.standard_error, rel=0.01)
        wald_pvalue = 2 * norm.sf(abs(result.difference) / result.standard_error)
        assert result.pvalue == pytest.approx(wald_pvalue, abs=0.01)


def test_unpaired_interval_width_is_close_to_delong(draw):
    labels, scores = draw(30, 30)
    labels_2, scores_2 = draw(30, 30)
    default, wald = (
        rp.compare_auc(labels, scores, scores_2, y_true_2=labels_2, method=method)
        for method in ("auto", "delong")
    )
    assert default.high - default.low < 1.08 * (wald.high - wald.low)


def test_joint_test_matches_brute_force_chi_square(rng):
    labels = np.repeat([0, 1], [25, 20])
    markers = pd.DataFrame(rng.normal(np.outer(labels, [0, 1, 1.5])).round(1), columns=list("abc"))
    negatives = markers[labels == 0].to_numpy()
    positives = markers[labels == 1].to_numpy()
    concordance = (np.sign(positives - negatives[:, None]) + 1) / 2
    covariance = np.cov(concordance.mean(axis=1).T) / 25 + np.cov(concordance.mean(axis=0).T) / 20
    contrast = np.array([[1, -1, 0], [1, 0, -1]])
    differences = contrast @ concordance.mean(axis=(0, 1))
    statistic = differences @ np.linalg.solve(contrast @ covariance @ contrast.T, differences)
    result = rp.compare_markers(labels, markers, method="delong")
    assert (result.statistic, result.pvalue) == pytest.approx((statistic, chi2.sf(statistic, 2)))


def test_perfect_and_constant_markers_do_not_differ_significantly_on_four_rows():
    assert rp.compare_auc([0, 0, 1, 1], [1, 2, 3, 4], [1, 1, 1, 1]).pvalue > 0.05
