"""Tests and intervals for a difference of two estimates. Chapter 10b has the equations."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import copysign, inf, sqrt
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, stdtr, stdtrit

from rocpaper._arrays import (
    Floats,
    add_last_axis,
    divide,
    find_root,
    maximum,
    minimum,
    select,
    sum_products,
    to_builtin,
)
from rocpaper.curve import Range
from rocpaper.inference.limits import NORMAL, compute_placement_factor
from rocpaper.inference.variance import AucInfluence

# A lower bound a + b * x + c * x^2 on the variance, at a distance x from the observed difference.
type VarianceBound = tuple[Any, Any, Any]


@dataclass(frozen=True)
class WaldTest:
    """DeLong's test, as other software computes it."""

    difference: Any
    variance: Any
    df: Any = inf

    @property
    def statistic(self) -> Any:
        limit = select(self.difference > 0, inf, select(self.difference < 0, -inf, 0.0))
        return divide(self.difference, self.variance**0.5, limit)

    @property
    def one_sided_pvalue(self) -> Any:
        """In the direction of the observed difference, as in the other tests."""
        return to_builtin(stdtr(self.df, -abs(self.statistic)))

    def compute_limits(self, one_sided_alpha: float) -> Range:
        half_width = -to_builtin(stdtrit(self.df, one_sided_alpha)) * self.variance**0.5
        return self.difference - half_width, self.difference + half_width


@dataclass(frozen=True)
class SignFlipTest:
    """The default paired test. Under the null hypothesis, each unit's influence has either sign.

    The sign-flip distribution is approximated through its variance and kurtosis.
    """

    difference: Any
    bounds: dict[int, list[VarianceBound]]  # for a true difference below (-1) and above (1) it
    outward_slope: Any  # of the variance, once the true difference is larger in magnitude
    df: Any  # of the one-sample t test whose statistic has the same kurtosis

    @classmethod
    def from_influence(cls, influence: AucInfluence, i: int, j: int) -> SignFlipTest:
        difference = influence.aucs[i] - influence.aucs[j]
        shift = add_last_axis(difference)
        terms = influence.get_influence(i, j)
        class_variances = [sum_products(x, x) for x in terms]
        m, n = influence.kish_sizes
        # The classes share a change in the true difference, and the smaller one takes more of it.
        weights = (n / (m + n), m / (m + n))
        if influence.cluster_shares is None:
            variance = sum(class_variances)
            linear = 0.0
            quadratic = weights[0] ** 2 / m + weights[1] ** 2 / n
            uncentred = [x + shift * weights[c] / (m, n)[c] for c, x in enumerate(terms)]
            constant = _remove_double_counting(class_variances, m, n)
        else:
            shares = np.average(influence.cluster_shares, axis=0, weights=weights)
            terms = [terms[0] + terms[1]]
            constant = variance = sum_products(terms[0], terms[0])
            linear = sum_products(terms[0], shares)
            quadratic = sum_products(shares, shares)
            uncentred = [terms[0] + shift * shares]
        skewness = divide(sum(sum_products(x, x, x) for x in terms), variance)
        # A tied score changes in jumps, which a class with no variation may merely have missed.
        jump_bounds = [
            (
                minimum(class_variances[c], constant),
                maximum(x[i], x[j]) / 2 / influence.sizes[1 - c],
                0,
            )
            for c, x in enumerate(influence.max_ties)
        ]
        independence = 1 - _estimate_auc_correlation(influence, i, j)
        bounds = {}
        for side in (-1, 1):
            bounds[side] = [(constant, -2 * side * linear, quadratic)]
            bounds[side].append((constant, side * skewness, 0))
            bounds[side] += jump_bounds
            # The better marker may fail on unsampled members of the smaller class.
            is_inward = side * difference <= 0
            bounds[side].append((0, is_inward * independence / 2 / min(influence.sizes), 0))
        second_moment = variance + 2 * linear * difference + quadratic * difference**2
        fourth_moment = sum(sum_products(square, square) for square in map(np.square, uncentred))
        df = divide(3 * second_moment**2, fourth_moment) - 3
        mean_auc = (influence.aucs[i] + influence.aucs[j]) / 2
        slope = abs(2 * mean_auc - 1) * compute_placement_factor(mean_auc) * (1 / m + 1 / n)
        return cls(difference, bounds, independence * slope, maximum(df, 1e-9))

    def inflate_variance(self, factor: float) -> SignFlipTest:
        bounds = {side: [(a * factor, b, c) for a, b, c in self.bounds[side]] for side in (-1, 1)}
        return replace(self, bounds=bounds)

    @cached_property
    def statistic(self) -> Any:
        x = abs(self.difference)
        below, above = (
            maximum(*(a + b * x + c * x * x for a, b, c in self.bounds[side])) for side in (-1, 1)
        )
        return divide(self.difference, select(self.difference > 0, below, above) ** 0.5)

    @property
    def one_sided_pvalue(self) -> Any:
        z = abs(self.statistic)
        pvalue = betainc(self.df / 2, 0.5, maximum(1 - z * z / (self.df + 1), 0)) / 2
        # The beta distribution has bounded support, so the normal one limits the extreme tail.
        return to_builtin(maximum(pvalue, ndtr(-z) / 2))

    def compute_limits(self, one_sided_alpha: float) -> Range:
        if one_sided_alpha > 0.5:
            return self.compute_limits(1 - one_sided_alpha)[::-1]
        critical = (self.df + 1) * (
            1 - to_builtin(betaincinv(self.df / 2, 0.5, 2 * one_sided_alpha))
        )
        critical = maximum(critical, NORMAL.inv_cdf(min(2 * one_sided_alpha, 0.5)) ** 2)
        below, above = (self._compute_half_width(critical, side) for side in (-1, 1))
        return self.difference - below, self.difference + above

    def _compute_half_width(self, critical: Any, side: int) -> Any:
        """Return the largest distance at which the squared statistic is at most `critical`."""
        half_width = maximum(*(_solve_quadratic(critical, *bound) for bound in self.bounds[side]))
        start = maximum(-2 * side * self.difference, 0.0)
        a, b, c = self.bounds[side][0]
        slope = self.outward_slope
        outward = _solve_quadratic(critical, a - slope * start, b + slope, c)
        return select(half_width <= start, half_width, maximum(half_width, outward))


def _solve_quadratic(critical: Any, a: Any, b: Any, c: Any) -> Any:
    """Return the larger root of x^2 = critical * (a + b * x + c * x^2), or 0 if there is none."""
    quadratic = 1 - critical * c
    half_linear = critical * b / 2
    discriminant = half_linear * half_linear + quadratic * critical * a
    return divide((half_linear + abs(discriminant) ** 0.5) * (discriminant >= 0), quadratic, inf)


def _remove_double_counting(class_variances: list[float], m: float, n: float) -> float:
    """A pair on which the markers disagree contributes to the variance of both classes."""
    variance = sum(class_variances)
    excess = (class_variances[0] * m + class_variances[1] * n) ** 0.5 / (m * n)
    return variance / (1 + (1 - 2 / m) * (1 - 2 / n) * minimum(divide(excess, variance), 1))


def _estimate_auc_correlation(influence: AucInfluence, i: int, j: int) -> float:
    """Return the non-negative correlation of two AUCs, shrunk towards 0 on a small sample."""
    covariance = sum(sum_products(x[i], x[j]) for x in influence.influences)
    total = sum(sum_products(x[k], x[k]) for x in influence.influences for k in (i, j))
    shrinkage = 1 - 1 / min(influence.kish_sizes)
    return maximum(divide(2 * covariance, total), 0) * shrinkage


@dataclass(frozen=True)
class MoverTest:
    """The method of variance estimates recovery (Zou and Donner 2008)."""

    first: Any  # an estimate with confidence limits
    second: Any
    correlation: float = 0.0
    max_z: float = 7.0  # beyond this, the limits lose precision and are extrapolated linearly
    df: float = inf

    @property
    def difference(self) -> float:
        return self.first.estimate - self.second.estimate

    @cached_property
    def statistic(self) -> Any:
        """The normal quantile at which a confidence limit is zero."""
        higher, lower = sorted([self.first, self.second], key=lambda item: -item.estimate)

        def compute_excess(z: float) -> float:
            return self._compute_half_width(higher, lower, ndtr(-z)) - abs(self.difference)

        if compute_excess(0) >= 0:
            return 0.0
        if (excess := compute_excess(self.max_z)) > 0:
            return copysign(find_root(compute_excess, 0, self.max_z), self.difference)
        return self.max_z * self.difference / (abs(self.difference) + excess)

    @property
    def one_sided_pvalue(self) -> Any:
        return float(ndtr(-abs(self.statistic)))

    def compute_limits(self, one_sided_alpha: float) -> Range:
        if one_sided_alpha > 0.5:
            return self.compute_limits(1 - one_sided_alpha)[::-1]
        below = self._compute_half_width(self.first, self.second, one_sided_alpha)
        above = self._compute_half_width(self.second, self.first, one_sided_alpha)
        return self.difference - below, self.difference + above

    def _compute_half_width(self, minuend: Any, subtrahend: Any, one_sided_alpha: float) -> float:
        down = minuend.estimate - minuend.compute_lower_limit(one_sided_alpha)
        up = subtrahend.compute_upper_limit(one_sided_alpha) - subtrahend.estimate
        return maximum(down * down + up * up - 2 * self.correlation * down * up, 0) ** 0.5


def estimate_correlation(first: Floats, second: Floats, unit_count: float) -> float:
    """Return the correlation of two influence vectors. A positive one is shrunk towards 0."""
    variance_product = sum_products(first, first) * sum_products(second, second)
    if variance_product < 1e-60:
        return 0.0
    correlation = sum_products(first, second) / sqrt(variance_product)
    return correlation * (1 - 1 / unit_count) if correlation > 0 else correlation
