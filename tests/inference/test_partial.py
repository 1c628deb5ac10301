import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rocpaper as rp

ratings = st.lists(st.integers(0, 6), min_size=1, max_size=15)


@given(ratings, ratings, st.floats(0, 1))
def test_sensitivity_interval_contains_empirical_sensitivity(negatives, positives, specificity):
    sample = [0] * len(negatives) + [1] * len(positives), negatives + positives
    interval = rp.sensitivity_interval(*sample, specificity=specificity)
    assert 0 <= interval.low <= interval.estimate <= interval.high <= 1
    assert interval.estimate == pytest.approx(
        rp.roc(*sample)(min(1 - specificity + 1e-12, 1)), abs=1e-9
    )


@pytest.mark.parametrize("span", [{"fpr": (0, 0.2)}, {"fpr": (0.3, 0.7)}, {"tpr": (0.8, 1)}])
@pytest.mark.parametrize("digits", [0, 9])
def test_partial_auc_estimate_matches_empirical_curve(draw, span, digits):
    sample = draw(40, 25, digits=digits)
    interval = rp.partial_auc_interval(*sample, **span, standardize=True)
    assert interval.estimate == pytest.approx(rp.roc(*sample).partial_auc(**span, standardize=True))
    assert interval.low < interval.estimate < interval.high <= 1
    assert interval == rp.partial_auc_interval(*sample, **span, standardize=True)


def test_specificity_interval_equals_sensitivity_interval_with_classes_swapped(draw):
    labels, scores = draw(30, 20, digits=1)
    interval = rp.specificity_interval(labels, scores, sensitivity=0.8)
    swapped = rp.sensitivity_interval(1 - labels, -scores, specificity=0.8)
    assert (interval.estimate, interval.low, interval.high) == (
        swapped.estimate,
        swapped.low,
        swapped.high,
    )


def test_vectorized_specificities_match_scalar_calls(draw):
    sample = draw(30, 20)
    vectorized = rp.sensitivity_interval(*sample, specificity=[0.8, 0.9])
    assert vectorized.low.tolist() == [
        rp.sensitivity_interval(*sample, specificity=specificity).low for specificity in (0.8, 0.9)
    ]
    assert "specificity" in repr(vectorized)


def test_sensitivity_interval_matches_delta_method_on_large_samples(draw):
    n_negative = 200_000
    n_positive = 100_000
    z = stats.norm.ppf(0.9)
    interval = rp.sensitivity_interval(*draw(n_negative, n_positive))
    true_value = stats.norm.sf(z - 1)
    slope = stats.norm.pdf(z - 1) / stats.norm.pdf(z)
    standard_error = np.sqrt(
        true_value * (1 - true_value) / n_positive + slope**2 * 0.09 / n_negative
    )
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * standard_error, rel=0.15)


def test_full_range_partial_auc_interval_matches_delong_on_large_samples(draw):
    sample = draw(200_000, 100_000, shift=2)
    interval = rp.partial_auc_interval(*sample, fpr=(0, 1))
    wald = rp.auc_interval(*sample)
    assert (interval.low, interval.high) == pytest.approx(
        (wald.low, wald.high), abs=wald.standard_error / 3
    )


def test_default_attains_coverage_where_bootstrap_does_not(draw):
    true_value = rp.binormal_curve(2).partial_auc((0, 0.1))
    covered = {"auto": [], "bootstrap": []}
    for sample in [draw(15, 15, shift=2) for _ in range(200)]:
        for method, is_covered in covered.items():
            interval = rp.partial_auc_interval(
                *sample, fpr=(0, 0.1), method=method, n_resamples=200
            )
            is_covered.append(interval.low <= true_value <= interval.high)
    assert np.mean(covered["auto"]) > 0.93 > 0.87 > np.mean(covered["bootstrap"])


def test_duplicates_within_cluster_do_not_change_interval(draw):
    labels, scores = draw(40, 40)
    original = rp.sensitivity_interval(labels, scores, specificity=0.7)
    duplicated = dict(y_true=labels.repeat(9), y_score=scores.repeat(9), specificity=0.7)
    clustered = rp.sensitivity_interval(**duplicated, cluster=np.arange(80).repeat(9))
    assert (clustered.low, clustered.high) == pytest.approx((original.low, original.high), abs=0.05)


@pytest.mark.parametrize("specificity", [90, [], [0.5, np.nan], "high"])
def test_invalid_specificity_is_rejected(draw, specificity):
    with pytest.raises(ValueError, match="specificity must be a number between 0 and 1"):
        rp.sensitivity_interval(*draw(5, 5), specificity=specificity)


def test_interval_is_invariant_to_cluster_labels(rng):
    is_positive = np.arange(120) % 3 == 0
    for _ in range(40):
        scores = rng.normal(is_positive).round(2)
        ids = rng.integers(40, size=120)
        first, second = (
            rp.specificity_interval(is_positive, scores, cluster=cluster_labels[ids])
            for cluster_labels in (np.arange(40), rng.permutation(40))
        )
        assert (first.low, first.high) == pytest.approx((second.low, second.high))


def test_numpy_and_python_integer_seeds_give_same_interval(draw):
    sample = draw(20, 20)
    from_python, from_numpy = (
        rp.sensitivity_interval(*sample, rng=seed) for seed in (3, np.int64(3))
    )
    assert (from_python.low, from_python.high) == (from_numpy.low, from_numpy.high)
