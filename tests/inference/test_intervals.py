import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import rocpaper as rp

ratings = st.lists(st.integers(0, 6), min_size=1, max_size=15)


@given(ratings, ratings)
def test_default_interval_is_nondegenerate_nested_and_symmetric(negatives, positives):
    sample = [0] * len(negatives) + [1] * len(positives), negatives + positives
    interval = rp.auc_interval(*sample)
    wider = rp.auc_interval(*sample, confidence_level=0.99)
    assert 0 <= wider.low <= interval.low <= interval.estimate <= interval.high <= wider.high <= 1
    assert interval.high - interval.low > 0.01
    reflected = rp.auc_interval(*sample, direction="lower")
    assert (1 - reflected.high, 1 - reflected.low) == pytest.approx(
        (interval.low, interval.high), abs=1e-9
    )


def test_newcombe_limits_solve_score_equation(draw):
    interval = rp.auc_interval(*draw(12, 20), method="newcombe")
    n_negative = 12
    n_positive = 20
    for limit in (interval.low, interval.high):
        placement_factor = (1 - limit) / (2 - limit) + limit / (1 + limit)
        variance = (
            limit
            * (1 - limit)
            / (n_negative * n_positive)
            * (1 + ((n_negative + n_positive) / 2 - 1) * placement_factor)
        )
        assert abs(limit - interval.estimate) == pytest.approx(norm.ppf(0.975) * variance**0.5)


def test_default_matches_delong_on_large_samples_with_unequal_variances(rng):
    labels = np.repeat([0, 1], [200_000, 20_000])
    scores = rng.normal(2.0 * labels, 1 + 3 * labels)
    default, wald = (
        rp.auc_interval(labels, scores, method=method) for method in ("auto", "delong")
    )
    assert (default.low, default.high) == pytest.approx((wald.low, wald.high), abs=1e-4)


def estimate_coverages(labels, samples, true_auc, **options):
    def estimate_coverage(method):
        intervals = [
            rp.auc_interval(labels, scores, method=method, **options) for scores in samples
        ]
        return np.mean([interval.low <= true_auc <= interval.high for interval in intervals])

    return estimate_coverage("auto"), estimate_coverage("delong")


@pytest.mark.parametrize(
    ("sizes", "auc", "positive_sd"), [((10, 10), 0.95, 1), ((100, 10), 0.9, 2)]
)
def test_default_attains_coverage_where_delong_does_not(rng, sizes, auc, positive_sd):
    labels = np.repeat([0, 1], sizes)
    noise = rng.normal(0, np.where(labels, positive_sd, 1), (1500, labels.size))
    default, delong = estimate_coverages(
        labels, noise + labels * norm.ppf(auc) * np.hypot(1, positive_sd), auc
    )
    assert default > 0.92 > delong


def test_default_attains_coverage_with_rare_binary_marker(rng):
    labels = np.repeat([0, 1], [500, 20])
    default, delong = estimate_coverages(
        labels, rng.random((1500, 520)) < 0.01 + 0.09 * labels, 0.545
    )
    assert default > 0.93 > delong


def test_default_attains_coverage_with_clusters(rng):
    labels = np.repeat([0, 1], [32, 28])
    clusters = np.arange(15).repeat(4)
    noise = rng.normal(size=(1500, 60)) + rng.normal(size=(1500, 15))[:, clusters]
    default, delong = estimate_coverages(
        labels, noise + 2 * norm.ppf(0.9) * labels, 0.9, cluster=clusters
    )
    assert default > 0.92 > delong


@pytest.mark.parametrize("method", ["auto", "delong", "newcombe", "bootstrap"])
def test_frequency_weights_match_repeated_rows(draw, rng, method):
    labels, scores = draw(12, 9, digits=0)
    counts = rng.integers(0, 4, 21)
    weighted = rp.auc_interval(labels, scores, sample_weight=counts, method=method, rng=1)
    repeated = rp.auc_interval(labels.repeat(counts), scores.repeat(counts), method=method, rng=1)
    assert (weighted.low, weighted.high) == pytest.approx((repeated.low, repeated.high))


def test_one_sided_limit_equals_two_sided_limit_at_twice_alpha(draw):
    sample = draw(15, 15)
    two_sided = rp.auc_interval(*sample, confidence_level=0.9)
    lower, upper = (
        rp.auc_interval(*sample, alternative=alternative) for alternative in ("greater", "less")
    )
    assert (lower.low, lower.high, upper.low, upper.high) == pytest.approx(
        (two_sided.low, 1, 0, two_sided.high)
    )


def test_singleton_clusters_match_unclustered_interval(draw):
    sample = draw(15, 12)
    clustered = rp.auc_interval(*sample, cluster=range(27))
    unclustered = rp.auc_interval(*sample)
    assert (clustered.low, clustered.high) == pytest.approx((unclustered.low, unclustered.high))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence_level": 95}, "confidence_level"),
        ({"method": "delon"}, "Did you mean 'delong'"),
        ({"sample_weight": [0.5] * 8}, "integer counts"),
        ({"cluster": [1] * 8}, "at least 2 clusters"),
        ({"cluster": range(8), "method": "bootstrap"}, "does not support cluster"),
    ],
)
def test_invalid_interval_options_are_rejected(draw, options, message):
    with pytest.raises(ValueError, match=message):
        rp.auc_interval(*draw(4, 4), **options)
