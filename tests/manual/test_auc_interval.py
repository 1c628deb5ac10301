"""The AUC interval, reimplemented naively from Chapter 10 and in its notation."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import betainc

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


def compute_effective_sample_size(u, cluster):
    """Return the effective sample size of one class."""
    row_count = len(u)
    proportions = np.bincount(cluster) / len(u)
    sums = np.bincount(cluster, u)
    kish_size = 1 / np.sum(proportions**2)
    if kish_size == 1 or not u.any():  # R would be 0 / 0
        return kish_size
    estimated_size = (
        row_count * np.sum(u**2) / ((1 - 1 / row_count) * np.sum(sums**2 / (1 - proportions)))
    )
    w = min(1, 1 / (kish_size - 1))
    return np.clip(estimated_size, kish_size, row_count) ** (1 - w) * kish_size**w


def compute_sizes_and_moments(labels, u, cluster):
    classes = [labels == 0, labels == 1]
    row_counts = np.array([mask.sum() for mask in classes])
    squares = np.array([np.sum(u[mask] ** 2) for mask in classes])
    if cluster is None:
        return row_counts, squares, np.sum(u**3)
    sizes = np.array([compute_effective_sample_size(u[mask], cluster[mask]) for mask in classes])
    sums = np.array([np.bincount(cluster, u * mask) for mask in classes])
    covariance_factor = np.sum(sums.sum(axis=0) ** 2) / np.sum(sums**2) if sums.any() else 1
    squares = np.maximum(np.sum(sums**2, axis=1), squares * row_counts / sizes) * covariance_factor
    return sizes, squares, np.sum(sums.sum(axis=0) ** 3)


def compute_lower_limit(labels, scores, alpha, cluster):
    auc, u = compute_auc_and_influences(labels, scores)
    if auc == 0:
        return 0.0
    sizes, squares, cubes = compute_sizes_and_moments(labels, u, cluster)
    m, n = sizes
    k = sizes.min()
    total = squares.sum()
    model_variances = ((sizes[::-1] - 1) * h(auc) + 0.5) / (m * n)
    pooled_variances = (model_variances + 4 * sizes * squares) / (
        1 + 4 * (sizes - 1) * auc * (1 - auc)
    )
    c = pooled_variances.sum() / model_variances.sum()
    skew = cubes / total if total else 0
    loss = min(auc, 0.75 * (1 + 1 / k))

    def compute_pvalue(theta):
        n1 = m * n / (c * (1 + (m + n - 2) * h(theta)))
        variance = total + (theta - auc) * skew - (theta - auc) ** 2 / k
        n2 = theta * (1 - theta) / variance if variance > 0 else np.inf
        trials = max(k, min(n1, n2))
        jeffreys = betainc(auc * trials + 0.5, (1 - auc) * trials + 0.5, theta)
        unobserved_bound = (1 - min((auc - theta) / loss, 1)) ** (k + 0.5) / 2
        return max(jeffreys, unobserved_bound)

    return brentq(lambda theta: compute_pvalue(theta) - alpha, 0, auc)


def assert_matches_reference(labels, scores, confidence_level=0.95, cluster=None):
    alpha = (1 - confidence_level) / 2
    low = compute_lower_limit(labels, scores, alpha, cluster)
    high = 1 - compute_lower_limit(labels, -scores, alpha, cluster)
    interval = rp.auc_interval(labels, scores, confidence_level=confidence_level, cluster=cluster)
    assert (interval.low, interval.high) == pytest.approx((low, high), abs=1e-6)


SIZES = [(3, 4), (20, 20), (90, 6), (8, 60), (150, 100)]


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("shift", [-1, 0, 1, 3, 20])  # 20 separates the classes
@pytest.mark.parametrize("digits", [12, 0])
def test_interval_matches_reference_with_independent_rows(draw, m, n, shift, digits):
    assert_matches_reference(*draw(m, n, shift, digits))


@pytest.mark.parametrize(("m", "n"), SIZES)
@pytest.mark.parametrize("confidence_level", [0.8, 0.99])
def test_interval_matches_reference_with_binary_marker_at_other_confidence_levels(
    draw, m, n, confidence_level
):
    labels, scores = draw(m, n)
    assert_matches_reference(labels, 1.0 * (scores > 1.5), confidence_level)


def test_interval_matches_reference_with_constant_marker(draw):
    labels, scores = draw(12, 9)
    assert_matches_reference(labels, 0 * scores)


@pytest.mark.parametrize(("m", "n"), SIZES[1:])
@pytest.mark.parametrize("n_clusters", [5, 25])
@pytest.mark.parametrize("shift", [1, 3, 20])
def test_interval_matches_reference_with_clusters(rng, draw, m, n, n_clusters, shift):
    labels, scores = draw(m, n, shift)
    cluster = rng.integers(n_clusters, size=m + n)
    assert_matches_reference(
        labels, (scores + rng.normal(size=n_clusters)[cluster]).round(1), cluster=cluster
    )
