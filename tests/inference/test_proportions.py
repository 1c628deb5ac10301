import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binom, binomtest, norm

from rocpaper.inference.limits import Confidence
from rocpaper.inference.proportions import compute_exact_interval, compute_score_ratio_interval


def compute_acceptability(count, size, p):
    """Blaker's definition: the probability of the outcomes whose smaller tail is no larger."""
    outcomes = np.arange(size + 1)[:, None]
    tails = np.minimum(binom.cdf(outcomes, size, p), binom.sf(outcomes - 1, size, p))
    return (binom.pmf(outcomes, size, p) * (tails <= tails[count] * (1 + 1e-12))).sum(axis=0)


@pytest.mark.parametrize(("size", "level"), [(1, 0.95), (7, 0.5), (15, 0.95), (41, 0.99)])
def test_exact_interval_spans_the_accepted_proportions(size, level):
    grid = np.linspace(0, 1, 4001)
    _, low, high = compute_exact_interval(np.arange(size + 1), size, Confidence(level))
    for count in range(0, size + 1, size // 8 + 1):
        accepted = grid[compute_acceptability(count, size, grid) > 1 - level + 1e-12]
        assert (low[count], high[count]) == pytest.approx((accepted[0], accepted[-1]), abs=3e-4)


def test_exact_interval_never_undercovers(rng):
    for size in rng.integers(1, 260, 25):
        level = rng.choice([0.5, 0.8, 0.95, 0.99])
        counts = np.arange(size + 1)
        _, low, high = compute_exact_interval(counts, size, Confidence(level))
        p = rng.beta(0.5, 0.5, (200, 1))
        coverage = (binom.pmf(counts, size, p) * ((low <= p) & (p <= high))).sum(axis=1)
        assert coverage.min() >= level - 1e-9


def test_exact_interval_is_clopper_pearson_on_a_large_sample():
    expected = tuple(binomtest(90, 400).proportion_ci())
    assert compute_exact_interval(90, 400, Confidence())[1:] == pytest.approx(expected)


@pytest.mark.parametrize("counts", [(45, 50, 1, 50), (8, 10, 3, 20), (12, 12, 5, 90)])
def test_ratio_limits_solve_the_corrected_score_equation(counts):
    a, n, b, m = counts
    z = norm.ppf(0.975)
    for ratio, sign in zip(
        compute_score_ratio_interval(*counts, Confidence())[1:], (1, -1), strict=True
    ):
        fit = minimize_scalar(
            lambda p, ratio=ratio: -binom.logpmf(a, n, ratio * p) - binom.logpmf(b, m, p),
            bounds=(1e-12, min(1, 1 / ratio)),
            options={"xatol": 1e-13},
        )
        _, variances, skews = binom.stats([n, m], [ratio * fit.x, fit.x], moments="mvs")
        scales = np.array([1 / n, -ratio / m])
        sd = np.sqrt(variances @ scales**2)
        skewness = (skews * variances**1.5) @ scales**3 / sd**3
        statistic = np.dot([a, b], scales) / sd - skewness * (z**2 - 1) / 6
        assert statistic == pytest.approx(sign * z, abs=1e-3)


@pytest.mark.parametrize(("n", "m"), [(4, 400), (300, 5), (6, 6), (30, 30)])
@pytest.mark.parametrize("level", [0.95, 0.99])
def test_ratio_interval_misses_less_than_twice_as_often_as_stated(rng, n, m, level):
    a, b = np.meshgrid(np.arange(n + 1), np.arange(m + 1))
    _, low, high = compute_score_ratio_interval(a, n, b, m, Confidence(level))
    for p1, p2 in [*rng.beta(0.5, 0.5, (60, 2)), (0.3, 0.3), (0.4, 0.4), (0.5, 0.5), (0.6, 0.6)]:
        probability = binom.pmf(a, n, p1) * binom.pmf(b, m, p2)
        assert probability[(low > p1 / p2) | (high < p1 / p2)].sum() < 2 * (1 - level)
