"""Confidence intervals for a binomial proportion, and for the ratio of two. See Chapter 10c.

Each function takes arrays of counts, which need not be integers, and returns three arrays: the
estimate, the lower limit and the upper limit.
"""

from typing import Any

import numpy as np
from scipy.special import bdtrik, betainc, betaincinv

from rocpaper._arrays import Array, Floats, find_root, map_threads
from rocpaper.inference.limits import Confidence, compute_wilson_limit

MAX_BLAKER_SIZE = 200  # in a larger sample, Clopper and Pearson's interval is about 2% wider
KNOT_COUNT = 1000  # at each end of a large class, and again across it
BLOCK_SIZE = 16_384  # of the ratios that are solved together, within the processor's cache


def compute_exact_interval(count: Any, size: Any, confidence: Confidence) -> Floats:
    """Return Blaker's (2000) interval, whose coverage is never below the confidence level."""
    count, size = np.broadcast_arrays(count, size)
    successes = np.array([count, size - count], float).clip(0)
    low = compute_clopper_pearson_limit(successes, size, alpha := confidence.one_sided_alpha)
    if confidence.alternative == "two-sided" and (is_small := size <= MAX_BLAKER_SIZE).any():
        low = np.where(is_small, _refine_blaker_limit(successes, size, low, alpha), low)
    return np.array([count / size, low[0], 1 - low[1]])


def compute_clopper_pearson_limit(count: Any, size: Any, one_sided_alpha: Any) -> Floats:
    """Return the lower limit. The upper one is 1 minus that of the complementary count."""
    return np.where(count > 0, betaincinv(count, size - count + 1, one_sided_alpha), 0.0)


def _refine_blaker_limit(count: Floats, size: Array, low: Floats, alpha: float) -> Floats:
    """Raise Clopper and Pearson's limit by the part of `alpha` that the other tail cannot use."""

    def compute_cdf(outcome: Floats, p: Floats) -> Floats:
        return np.where(outcome < 0, 0.0, betainc(size - outcome, outcome + 1, 1 - p))

    def compute_excess(p: Floats) -> Floats:
        # A proportion is accepted if the two tails sum to more than the significance level, or
        # once the other tail includes the next outcome.
        tail = betainc(count, size - count + 1, p)
        total = tail + compute_cdf(last, p)
        return np.maximum(total - 2 * alpha, tail - compute_cdf(last + 1, p))

    last = np.floor(np.nan_to_num(bdtrik(alpha, size, low)))  # the other tail's largest outcome
    last -= compute_cdf(last, low) > alpha
    return find_root(compute_excess, low, compute_clopper_pearson_limit(count, size, 2 * alpha))


def tabulate_exact_intervals(counts: Array, size: int, confidence: Confidence) -> Floats:
    """Like `compute_exact_interval`. In a large class, the middle counts are interpolated."""
    ends = np.arange(min(KNOT_COUNT, size) + 1)
    middle = size * np.sin(np.linspace(0, np.pi / 2, KNOT_COUNT)) ** 2
    knots = np.unique(np.concatenate([ends, size - ends, middle.round()]))
    _, low, high = compute_exact_interval(knots, size, confidence)
    return np.array([counts / size, np.interp(counts, knots, low), np.interp(counts, knots, high)])


def compute_wilson_interval(count: Any, size: Any, confidence: Confidence) -> Floats:
    proportion = count / size
    low = compute_wilson_limit(proportion, size, -confidence.critical_z).clip(0, proportion)
    high = compute_wilson_limit(proportion, size, confidence.critical_z).clip(proportion, 1)
    return np.array([proportion, low, high])


def compute_score_ratio_interval(a: Any, n: Any, b: Any, m: Any, confidence: Confidence) -> Floats:
    """Return (a/n) / (b/m), with the skewness-corrected score interval of Gart and Nam (1988)."""
    counts = np.array(np.broadcast_arrays(a, n, b, m), float)

    def solve_block(block: Floats) -> Floats:
        # The upper limit is the reciprocal of the lower limit of the reciprocal.
        both = np.stack([block, block[[2, 3, 0, 1]]], axis=1)
        low, reciprocal = _solve_ratio_limit(*both, z=confidence.critical_z)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([block[0] / block[1] / (block[2] / block[3]), low, 1 / reciprocal])

    rows = counts.reshape(4, -1)
    blocks = np.array_split(rows, rows.shape[1] // BLOCK_SIZE + 1, axis=1)
    return np.hstack(map_threads(solve_block, blocks, rows.size)).reshape(3, *counts.shape[1:])


def _solve_ratio_limit(*counts: Floats, z: float) -> Floats:
    a, n, b, m = counts

    def compute_excess(ratio: Floats) -> Floats:
        # The maximum likelihood estimates of the two proportions, given their ratio.
        linear = ratio * (n + b) + (m + a)
        discriminant = (linear * linear - ratio * (4 * (n + m) * (a + b))).clip(0)
        p2 = 2 * (a + b) / (linear + np.sqrt(discriminant))
        p1 = ratio * p2
        first = p1 * (1 - p1) / n
        second = ratio * p1 * (1 - p2) / m
        variance = (first + second).clip(1e-300)
        third_moment = first * (1 - 2 * p1) / n - second * ratio * (1 - 2 * p2) / m
        quantile = z * np.sqrt(variance) + (z * z - 1) / 6 * third_moment / variance
        return quantile - (a / n - ratio * b / m)

    # Within z^2 / 4 of an empty cell, the corrected statistic is no longer monotonic.
    margin = z * z / 4
    numerator = np.minimum(a, n - np.minimum(margin, n / 2)) / n
    high = numerator / (np.maximum(b, np.minimum(margin, m / 2)) / m)
    return find_root(compute_excess, 1e-12 * high, high) * (a > (z * z - 1) / 6)


def compute_simel_interval(a: Any, n: Any, b: Any, m: Any, confidence: Confidence) -> Floats:
    """Return (a/n) / (b/m), with the log interval of Simel et al. (1991). It requires a, b > 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.divide(a / n, b / m)
        variance = np.where(np.minimum(a, b) > 0, 1 / a - 1 / n + 1 / b - 1 / m, np.nan)
    factor = np.exp(confidence.critical_z * np.sqrt(variance.clip(0)))
    return np.array([ratio, ratio / factor, ratio * factor])


def compute_mover_ratio_interval(numerator: Floats, denominator: Floats) -> Floats:
    """Combine the intervals of two proportions as Donner and Zou (2012) do."""

    def compute_lower_limit(x: Floats, y: Floats) -> Floats:
        product = x[0] * y[0]
        constant = x[1] * (2 * x[0] - x[1])
        root = np.sqrt(np.maximum(product**2 - constant * y[2] * (2 * y[0] - y[2]), 0))
        return np.where(constant > 0, constant / (product + root), 0)

    with np.errstate(divide="ignore", invalid="ignore"):
        high = 1 / compute_lower_limit(denominator, numerator)
        low = compute_lower_limit(numerator, denominator)
        return np.array([numerator[0] / denominator[0], low, high])
