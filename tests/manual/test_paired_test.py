"""The paired test of two AUCs, reimplemented naively from Chapter 10b and in its notation."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import betainc, ndtr

import rocpaper as rp


def h(theta):
    return ((1 - theta) / (2 - theta) + theta / (1 + theta)) / 2


def compute_auc_and_influences(labels, scores):
    concordance = (np.sign(np.subtract.outer(scores[labels == 1], scores[labels == 0])) + 1) / 2
    auc = concordance.mean()
    n, m = concordance.shape
    u = np.empty(len(labels))
    u[labels == 0] = (concordance.mean(axis=0) - auc) / m
    u[labels == 1] = (concordance.mean(axis=1) - auc) / n
    return auc, u


def compute_max_tie(scores):
    """Return the largest tie's proportion of the class, over all ranks and not only 16 probes."""
    return np.unique(scores, return_counts=True)[1].max() / len(scores)


def divide_or_zero(numerator, denominator):
    return numerator / denominator if denominator else 0


def compute_paired_test(labels, first, second, cluster=None, alpha=0.025):
    """Return the two-sided p-value and the confidence limits of the difference."""
    (a1, u1), (a2, u2) = (compute_auc_and_influences(labels, scores) for scores in (first, second))
    classes = [labels == 0, labels == 1]
    m, n = (mask.sum() for mask in classes)
    difference = a1 - a2
    mean = (a1 + a2) / 2
    t0, t1 = (max(compute_max_tie(first[mask]), compute_max_tie(second[mask])) for mask in classes)

    # An independent row is a cluster of one. Then k0 and k1 are m and n.
    group = np.arange(m + n) if cluster is None else cluster
    k0, k1 = (mask.sum() ** 2 / np.sum(np.bincount(group[mask]) ** 2) for mask in classes)
    u1, u2 = (np.array([np.bincount(group, u * mask) for mask in classes]) for u in (u1, u2))
    rho = (1 - 1 / min(k0, k1)) * max(0, divide_or_zero(2 * np.sum(u1 * u2), np.sum(u1**2 + u2**2)))
    s0, s1 = np.sum((u1 - u2) ** 2, axis=1)
    d = np.sum(u1 - u2, axis=0)
    w = np.bincount(group, np.where(labels == 0, k1 / m, k0 / n) / (k0 + k1))

    total = np.sum(d**2)
    corrected_variance = total
    if cluster is None:
        double_counted = np.sqrt(m * s0 + n * s1) / (m * n)
        corrected_variance = total / (
            1 + (1 - 2 / m) * (1 - 2 / n) * min(divide_or_zero(double_counted, total), 1)
        )
    skew = divide_or_zero(np.sum(d**3), total)
    e = d + difference * w
    f = 3 * np.sum(e**2) ** 2 / np.sum(e**4) - 3 if e.any() else 0

    def compute_pvalue(x):
        sign_flip_variance = (
            corrected_variance + x**2 * np.sum(w**2)
            if cluster is None
            else np.sum((d + x * w) ** 2)
        )
        outward_distance = max(0, abs(difference - x) - abs(difference))
        variance = max(
            sign_flip_variance,
            corrected_variance - x * skew,
            min(s0, corrected_variance) + abs(x) * t0 / (2 * n),
            min(s1, corrected_variance) + abs(x) * t1 / (2 * m),
            (1 - rho) * abs(x) / (2 * min(m, n)) if x * difference >= 0 else 0,
            sign_flip_variance
            + outward_distance * (1 - rho) * abs(2 * mean - 1) * h(mean) * (1 / k0 + 1 / k1),
        )
        statistic = abs(x) / np.sqrt(variance) if x else 0
        y = max(0, 1 - statistic**2 / (f + 1))
        beta = betainc(f / 2, 0.5, y) if f > 0 else float(y > 0)  # the limit as f tends to 0
        return max(beta, ndtr(-statistic)) / 2

    def compute_limit(bound):
        if compute_pvalue(difference - bound) >= alpha:
            return bound
        return brentq(
            lambda null_difference: compute_pvalue(difference - null_difference) - alpha,
            difference,
            bound,
        )

    return 2 * compute_pvalue(difference), compute_limit(-1), compute_limit(1)


def assert_matches_reference(labels, first, second, cluster=None):
    result = rp.compare_auc(labels, first, second, cluster=cluster)
    expected = compute_paired_test(labels, first, second, cluster)
    assert (result.pvalue, result.low, result.high) == pytest.approx(expected, abs=1e-6)


SIZES = [(3, 4), (15, 15), (90, 6), (8, 60), (150, 100)]


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("shift", [-1, 0, 1, 3, 20])  # 20 separates the classes
@pytest.mark.parametrize("digits", [12, 0])
def test_comparison_matches_reference_with_independent_rows(rng, draw, m, n, shift, digits):
    labels, first = draw(m, n, shift, digits)
    second = first - shift * labels + labels + rng.normal(size=m + n)
    assert_matches_reference(labels, first, second.round(digits))


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("threshold", [-0.5, 0.5, 1.5])
def test_comparison_matches_reference_with_dichotomized_marker(draw, m, n, threshold):
    labels, scores = draw(m, n)
    assert_matches_reference(labels, 1.0 * (scores > threshold), scores)


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("sign", [1, -1])
def test_comparison_matches_reference_with_separated_classes(draw, m, n, sign):
    labels, scores = draw(m, n, 20)
    assert_matches_reference(labels, scores, sign * scores + 1)


def test_comparison_matches_reference_when_sixth_variance_bound_has_no_root():
    labels = np.array([1, 0, 1, 1, 1, 1, 0])
    assert_matches_reference(
        labels, np.array([6.0, 0, 6, 2, 4, 4, 1]), np.array([0.0, -1, 0, 0, 1, -1, 0])
    )


@pytest.mark.parametrize(("m", "n"), SIZES)
def test_comparison_matches_reference_with_identical_rankings(draw, m, n):
    labels, scores = draw(m, n)
    assert_matches_reference(labels, scores, scores + 1)


@pytest.mark.parametrize(("m", "n"), SIZES[1:])
@pytest.mark.parametrize("n_clusters", [10, 40])
@pytest.mark.parametrize("digits", [12, 0])
def test_comparison_matches_reference_with_clusters(rng, draw, m, n, n_clusters, digits):
    labels, scores = draw(m, n, 2)
    cluster = rng.integers(n_clusters, size=m + n)
    first = scores + rng.normal(size=n_clusters)[cluster]
    assert_matches_reference(labels, first.round(digits), first + rng.normal(size=m + n), cluster)
