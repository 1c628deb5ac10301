import numpy as np
import pytest
from scipy.stats import norm

import rocpaper as rp


def fit_reference(x, y, q):
    """A naive implementation of Hsieh and Turnbull's estimator, in their notation."""
    m = x.size
    n = y.size
    t = []
    b = []
    previous_count = 0
    for j, score in enumerate(np.sort(y)[:-1], 1):
        n_at_most = (x <= score).sum()
        if previous_count + q <= n_at_most < m:
            t = [*t, j / n]
            b = [*b, n_at_most / m]
            previous_count = n_at_most
    t = np.array(t)
    design = np.column_stack([np.ones(len(t)), norm.ppf(t)])
    initial_fit = np.linalg.lstsq(design, norm.ppf(b))[0]
    e = design @ initial_fit
    c = np.diag(1 / norm.pdf(e))
    a = np.diag(initial_fit[1] * norm.pdf(e) / norm.pdf(norm.ppf(t)))
    negative_covariance, positive_covariance = (
        np.minimum.outer(p, p) - np.outer(p, p) for p in (norm.cdf(e), t)
    )
    weights = np.linalg.inv(c @ (n / m * negative_covariance + a @ positive_covariance @ a) @ c)
    covariance = np.linalg.inv(design.T @ weights @ design)
    return covariance @ design.T @ weights @ norm.ppf(b), covariance / n, t


@pytest.mark.parametrize(
    ("n_negative", "n_positive", "q"), [(50, 50, 9), (100, 30, 14), (30, 200, 7)]
)
def test_fit_matches_reference_implementation(draw, n_negative, n_positive, q):
    labels, scores = draw(n_negative, n_positive)
    curve = rp.roc(labels, scores, method="weighted_regression")
    coefficients, covariance, grid = fit_reference(scores[labels == 0], scores[labels == 1], q)
    assert curve.q == q
    np.testing.assert_allclose([curve.mu, curve.sigma], coefficients)
    np.testing.assert_allclose(curve.covariance, covariance)
    np.testing.assert_allclose(curve.grid, grid)


def test_covariance_matches_sampling_variance_with_unequal_classes(draw):
    curves = [rp.roc(*draw(200, 800), method="weighted_regression") for _ in range(400)]
    predicted = np.mean([curve.covariance[0, 0] for curve in curves])
    assert np.var([curve.mu for curve in curves]) == pytest.approx(predicted, rel=0.25)


def test_fit_fails_on_separated_classes(draw):
    with pytest.raises(rp.EstimationError, match="two grid points"):
        rp.roc(*draw(15, 15, shift=50), method="weighted_regression")
