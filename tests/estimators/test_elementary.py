"""EE1 to EE5 and the kernel estimator, compared with naive implementations of their definitions."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import betainc
from scipy.stats import norm

import rocpaper as rp
from rocpaper.estimators.parametric import compute_unbiased_cdf


def build_normal_cdf(x):
    return lambda point: norm.cdf(point, x.mean(), x.std(ddof=1))


def build_step_cdf(x):
    return lambda point: (x <= point).mean()


def build_interpolated_cdf(x):
    return lambda point: np.interp(point, np.sort(x), np.arange(1, x.size + 1) / x.size, left=0)


def build_midpoint_cdf(x):
    x = np.sort(x)
    knots = [(3 * x[0] - x[1]) / 2, *(x[1:] + x[:-1]) / 2, (3 * x[-1] - x[-2]) / 2]
    return lambda point: np.interp(point, knots, np.linspace(0, 1, x.size + 1))


def build_kolmogorov_cdf(x):
    def cdf(point):
        q = np.clip(x.size**0.5 * (point - x.mean()) / (x.size - 1) / x.std(ddof=1), -1, 1)
        return 0.5 + np.sign(q) / 2 * betainc(0.5, x.size / 2 - 1, q**2)

    return cdf


def build_kernel_cdf(x):
    scale = min(x.std(ddof=1), np.ptp(np.quantile(x, [0.25, 0.75])) / 1.34)
    return lambda point: norm.cdf(point, x, 0.9 * scale * x.size**-0.2).mean()


@pytest.mark.parametrize(
    ("method", "build_negative_cdf", "build_positive_cdf", "tolerance"),
    [
        ("normal", build_normal_cdf, build_normal_cdf, 1e-9),
        ("empirical", build_step_cdf, build_step_cdf, 1e-9),
        ("piecewise_constant", build_interpolated_cdf, build_step_cdf, 1e-9),
        ("piecewise_linear", build_midpoint_cdf, build_midpoint_cdf, 1e-9),
        ("kolmogorov", build_kolmogorov_cdf, build_kolmogorov_cdf, 1e-9),
        ("kernel", build_kernel_cdf, build_kernel_cdf, 1e-3),
    ],
)
def test_curve_matches_composition_of_class_cdfs(
    draw, method, build_negative_cdf, build_positive_cdf, tolerance
):
    labels, scores = draw(13, 9)
    negative_cdf = build_negative_cdf(scores[labels == 0])
    positive_cdf = build_positive_cdf(scores[labels == 1])
    curve = rp.roc(labels, scores, method=method)
    for t in np.linspace(0.011, 0.987, 25):
        threshold = brentq(lambda point, t=t: negative_cdf(point) - (1 - t), -20, 20)
        assert curve(t) == pytest.approx(1 - positive_cdf(threshold), abs=tolerance)


def test_kolmogorov_estimate_is_unbiased(rng):
    samples = rng.normal(size=(100_000, 5))
    estimates = compute_unbiased_cdf((1 - samples.mean(axis=1)) / samples.std(axis=1, ddof=1), 5)
    assert estimates.mean() == pytest.approx(norm.cdf(1), abs=0.002)


@pytest.mark.parametrize(
    ("method", "scores", "message"),
    [
        ("normal", [1, 1, 2, 3], "zero variance"),
        ("normal", [1, 2, 3, np.inf], "infinite"),
        ("kolmogorov", [1, 2, 3, 4], "requires at least 3 scores"),
    ],
)
def test_degenerate_sample_raises_estimation_error(method, scores, message):
    with pytest.raises(rp.EstimationError, match=message):
        rp.roc([0, 0, 1, 1], scores, method=method)
