import numpy as np
import pytest
from scipy.stats import norm

import rocpaper as rp

REGIONS = [dict(fpr=(0, 0.3)), dict(tpr=(0.6, 0.9)), dict(specificity=0.8), dict(sensitivity=0.7)]


@pytest.mark.parametrize("region", REGIONS)
def test_standard_error_matches_bootstrap_on_large_sample(draw, rng, region):
    y_true, first = draw(900, 700)
    second = 0.8 * first + 0.6 * rng.normal(size=y_true.size)

    def compute_statistic(labels, scores):
        curve = rp.roc(labels, scores)
        if "specificity" in region:
            return curve(1 + 1e-9 - region["specificity"])
        if "sensitivity" in region:
            return 1 - np.interp(region["sensitivity"] - 1e-9, curve.tpr, curve.fpr)
        return curve.partial_auc(**region)

    result = rp.compare_auc(y_true, first, second, **region)
    assert result.difference == pytest.approx(
        compute_statistic(y_true, first) - compute_statistic(y_true, second), abs=1e-6
    )
    resamples = rng.integers(y_true.size, size=(500, y_true.size))
    bootstrap_sd = np.std(
        [
            compute_statistic(y_true[rows], first[rows])
            - compute_statistic(y_true[rows], second[rows])
            for rows in resamples
        ]
    )
    assert (result.high - result.low) / 3.92 == pytest.approx(bootstrap_sd, rel=0.25)


@pytest.mark.parametrize("region", REGIONS)
def test_partial_comparison_pvalue_agrees_with_interval(draw, rng, region):
    for shift in np.linspace(0, 3, 8):
        labels, scores = draw(40, 30, shift, digits=1)
        result = rp.compare_auc(labels, scores, rng.normal(size=70), **region)
        assert (result.pvalue < 0.05) == (result.low > 0 or result.high < 0)


def test_equal_rankings_have_pvalue_one_and_two_regions_are_rejected(draw):
    labels, scores = draw(20, 20)
    assert rp.compare_auc(labels, scores, np.exp(scores), fpr=(0, 0.2)).pvalue == 1
    with pytest.raises(ValueError, match="only one of"):
        rp.compare_auc(labels, scores, scores, fpr=(0, 0.2), specificity=0.9)


def test_paired_interval_covers_with_less_than_one_expected_false_positive(rng):
    labels = np.repeat([0, 1], [9, 13])
    specificity = 0.9
    # Two binary markers, equal to 1 in 70% and 10% of negatives, and 95% and 99.9% of positives.
    rates = np.where(labels, [[0.95], [0.999]], [[0.7], [0.1]])
    true_difference = 0.1 * 0.95 / 0.7 - 0.999
    miss_count = 0
    for _ in range(300):
        noise = 0.7**0.5 * rng.normal(size=labels.size) + 0.3**0.5 * rng.normal(
            size=(2, labels.size)
        )
        result = rp.compare_auc(labels, *(noise < norm.ppf(rates)), specificity=specificity)
        miss_count += not result.low <= true_difference <= result.high
    assert miss_count < 0.1 * 300


@pytest.mark.parametrize("region", REGIONS)
def test_swapping_the_markers_negates_the_interval(draw, rng, region):
    labels, first = draw(25, 30)
    second = first + rng.normal(size=55)
    forward = rp.compare_auc(labels, first, second, **region)
    backward = rp.compare_auc(labels, second, first, **region)
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


def test_difference_covers_when_both_curves_are_steep_at_the_point(rng):
    labels = np.repeat([0, 1], [16, 200])
    # The positives are concentrated at false positive rates of 0.12 and of 0.25.
    locations = norm.isf([[0.12], [0.25]])
    sensitivities = norm.sf((norm.isf(0.18) - locations[:, 0]) / 0.1)
    miss_count = 0
    for _ in range(200):
        noise = rng.normal(size=(2, labels.size))
        result = rp.compare_auc(
            labels, *np.where(labels, locations + 0.1 * noise, noise), specificity=0.82
        )
        miss_count += not result.low <= sensitivities[0] - sensitivities[1] <= result.high
    assert miss_count < 0.1 * 200
