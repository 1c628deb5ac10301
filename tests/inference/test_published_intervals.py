"""The published AUC intervals, against SciPy or a slow, obvious formula."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import rocpaper as rp

Z = special.ndtri(0.975)
X, Y = (np.random.default_rng(3).normal(shift, size=n).round(1) for shift, n in ((0, 14), (1, 11)))


def compute_kernel(x, y):
    return (np.sign(y[..., None, :] - x[..., None]) + 1) / 2


def compute_auc(x, y, axis=-1):
    return compute_kernel(x, y).mean(axis=(-2, -1))


def compute_standard_error(x, y):
    kernel = compute_kernel(x, y)
    return np.hypot(stats.sem(kernel.mean(-1), axis=-1), stats.sem(kernel.mean(-2), axis=-1))


def get_limits(method, x=X, y=Y, **options):
    labels = np.repeat([0, 1], [len(x), len(y)])
    interval = rp.auc_interval(labels, np.append(x, y), method=method, **options)
    return interval.low, interval.high


def test_logit_interval_follows_the_delta_method():
    auc = compute_auc(X, Y)
    half_width = Z * compute_standard_error(X, Y) / (auc * (1 - auc))
    expected = special.expit(special.logit(auc) + half_width * np.array([-1, 1]))
    assert get_limits("logit") == pytest.approx(expected)


def test_logit_interval_of_separated_classes_swaps_the_closest_pair():
    low, _ = get_limits("logit", [1, 2, 4], [3, 5, 6, 7])
    assert get_limits("logit", [1, 2, 3], [4, 5, 6, 7]) == pytest.approx((low, 1))


def test_c2_interval_inverts_the_test_with_the_unbiased_variance():
    kernel = compute_kernel(X, Y)
    auc = kernel.mean()
    # The square of the true AUC is estimated without bias from pairs that share no subject.
    disjoint = np.einsum("ij,kl,ik,jl", kernel, kernel, 1 - np.eye(14), 1 - np.eye(11))
    ratio = (auc**2 - disjoint / (14 * 13 * 11 * 10)) / (auc * (1 - auc))

    def compute_excess(null):
        return (auc - null) ** 2 - Z**2 * ratio * null * (1 - null)

    expected = [optimize.brentq(compute_excess, auc, bound) for bound in (0, 1)]
    assert get_limits("c2") == pytest.approx(expected)
    assert get_limits("c2", [1, 2, 3], [4, 5, 6, 7]) == pytest.approx((3 / (3 + Z**2), 1))


def test_permutation_interval_matches_scipy():
    def compute_statistic(x, y, axis):
        return (compute_auc(x, y) - 0.5) / compute_standard_error(x, y)

    null = stats.permutation_test((X, Y), compute_statistic, n_resamples=40_000, rng=0)
    quantiles = np.quantile(null.null_distribution, [0.975, 0.025])
    expected = (compute_auc(X, Y) - quantiles * compute_standard_error(X, Y)).clip(0, 1)
    assert get_limits("permutation", n_resamples=40_000) == pytest.approx(expected, abs=0.006)


def test_bca_interval_matches_scipy():
    expected = stats.bootstrap((X, Y), compute_auc, n_resamples=40_000, rng=0).confidence_interval
    assert get_limits("bca", n_resamples=40_000) == pytest.approx(tuple(expected), abs=0.01)


@pytest.mark.parametrize("method", ["logit", "c2", "permutation", "bca"])
@pytest.mark.parametrize("y", [[0, 0, 0], [1, 1, 1], [-1, -1, -1]])
def test_degenerate_samples_have_limits_around_the_estimate(method, y):
    low, high = get_limits(method, [0, 0, 0, 0], y)
    assert 0 <= low <= (np.sign(y[0]) + 1) / 2 <= high <= 1
