import numpy as np
import pytest
from scipy.special import ndtr

import rocpaper as rp


def test_adjusted_curve_is_mean_of_strata_weighted_by_positives(draw, rng):
    labels, scores = draw(60, 40, digits=0)
    site = rng.integers(3, size=100)
    result = rp.adjusted_auc(labels, scores, by=site)
    fpr = np.linspace(0.003, 0.997, 50)
    curves = [rp.roc(labels[site == stratum], scores[site == stratum]) for stratum in range(3)]
    weights = np.bincount(site, labels) / 40
    assert result.estimate == pytest.approx(weights @ [curve.auc for curve in curves])
    assert result.curve(fpr) == pytest.approx(weights @ [curve(fpr) for curve in curves])


def test_single_stratum_matches_unadjusted_interval(draw):
    labels, scores = draw(25, 15)
    result = rp.adjusted_auc(labels, scores, by=["all"] * 40)
    unadjusted = rp.auc_interval(labels, scores)
    assert (result.low, result.high) == pytest.approx((unadjusted.low, unadjusted.high))


@pytest.mark.parametrize("transform", [np.exp, np.positive])
def test_adjusted_auc_removes_confounding_by_covariate(rng, transform):
    labels = np.arange(6000) % 2
    age = rng.normal(labels)
    marker = transform(1.5 * age + rng.normal(0.5 * labels))
    result = rp.adjusted_auc(labels, marker, covariates={"age": age})
    assert rp.auc(labels, marker) > 0.75 and result.low < ndtr(0.5 / 2**0.5) < result.high < 0.7


def test_unmatched_positive_is_counted_and_constant_covariate_is_rejected():
    result = rp.adjusted_auc([0, 0, 1, 1, 1], [1, 2, 3, 4, 0], by=[*"aaaab"])
    assert (result.estimate, result.n_unmatched) == (1, 1)
    with pytest.raises(ValueError, match="constant"):
        rp.adjusted_auc([0, 0, 0, 1], [1, 2, 3, 4], covariates={"age": [5, 5, 5, 6]})


def test_two_independent_subgroups_match_unpaired_test(draw):
    labels, scores = draw(20, 15)
    labels_2, scores_2 = draw(30, 12, 2)
    result = rp.compare_groups(
        [*labels, *labels_2], [*scores, *scores_2], by=["F"] * 35 + ["M"] * 42
    )
    assert result.pvalue == pytest.approx(
        rp.compare_auc(labels, scores, scores_2, y_true_2=labels_2).pvalue
    )


def test_subgroups_with_shared_clusters_match_paired_test(draw, rng):
    labels, left = draw(300, 300)
    right = left + rng.normal(0, 0.5, 600)
    grouping = dict(by=np.repeat([*"LR"], 600))
    result = rp.compare_groups(
        [*labels, *labels], [*left, *right], cluster=[*range(600)] * 2, **grouping
    )
    paired = rp.compare_auc(labels, left, right)
    assert result.pairs["L", "R"].standard_error == pytest.approx(paired.standard_error, rel=0.02)
