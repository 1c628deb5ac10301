"""Published confidence intervals for an AUC, other than DeLong's and Newcombe's."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from rocpaper._arrays import Floats, divide, maximum, minimum, select, sum_products
from rocpaper._ranking import Ranking
from rocpaper.curve import Range
from rocpaper.errors import check_count
from rocpaper.inference.bootstrap import BATCH_SIZE
from rocpaper.inference.limits import compute_wilson_limit
from rocpaper.inference.variance import AucInfluence


def compute_logit_limits(influence: AucInfluence, z: float) -> Range:
    """DeLong's interval on the logit scale. Separated classes have their closest pair swapped."""
    auc = influence.aucs[0]
    step = 1 / (influence.sizes[0] * influence.sizes[1])
    centre = select(auc == 1, 1 - step, select(auc == 0, step, auc))
    variance = select(centre == auc, influence.compute_variance(0), 2 * step**2)
    half_width = z * variance**0.5 / (centre * (1 - centre))
    low, high = (expit(logit(centre) + sign * half_width) for sign in (-1, 1))
    return select(auc == 0, 0.0, low), select(auc == 1, 1.0, high)


def compute_c2_limits(influence: AucInfluence, ranking: Ranking, z: float) -> Range:
    """Wilson's interval at the sample size that Bamber's unbiased variance implies."""
    auc = influence.aucs[0]
    m, n = influence.sizes
    tie_probability = (ranking.n_at_most - ranking.n_below).sum(axis=-1) / (m * n)
    squares = sum(influence.get_moments(0)[1]) * m * n
    variance = (squares - auc * (1 - auc) + tie_probability / 4) / ((m - 1) * (n - 1))
    size = maximum(auc * (1 - auc) / maximum(variance, (m * n) ** -2), minimum(m, n))
    return compute_wilson_limit(auc, size, -z), compute_wilson_limit(auc, size, z)


def adjust_levels(influence: AucInfluence, aucs: Floats, one_sided_alpha: float) -> Floats:
    """Return the bias-corrected and accelerated quantile levels for the bootstrap `aucs`."""
    _, variances, third_moment = influence.get_moments(0)
    acceleration = divide(third_moment, 6 * sum(variances) ** 1.5)
    below = np.mean(1 - np.sign(np.round(aucs - influence.aucs[0], 13))) / 2
    bias = ndtri(below.clip(0.5 / aucs.size, 1 - 0.5 / aucs.size))
    z = bias + ndtri([one_sided_alpha, 1 - one_sided_alpha])
    return ndtr(bias + z / (1 - acceleration * z).clip(1e-9))


def compute_permutation_limits(
    influence: AucInfluence, ranking: Ranking, one_sided_alpha: float, n_resamples: int, rng: Any
) -> Floats:
    """Replace the normal quantiles by those of the studentised AUC under permutation."""
    check_count("n_resamples", n_resamples, minimum=2, maximum=10**6)
    m, n = ranking.sizes
    tie_counts = np.diff(np.add(*ranking.count_above_thresholds()))
    seed = int(np.random.default_rng(rng).integers(2**63))
    statistics = _permute_statistic(tie_counts.tobytes(), m, n, n_resamples, seed)
    standard_error = max(influence.compute_variance(0), 2 / (m * n) ** 2) ** 0.5
    quantiles = np.quantile(statistics, [1 - one_sided_alpha, one_sided_alpha])
    return influence.aucs[0] - standard_error * quantiles


@lru_cache(maxsize=2)  # all samples without ties have the same distribution
def _permute_statistic(tie_counts: bytes, m: int, n: int, n_resamples: int, seed: int) -> Floats:
    totals = np.frombuffer(tie_counts, np.int64)
    rng = np.random.default_rng(seed)
    method: Any = "count" if m + n < 10 * totals.size else "marginals"
    statistics = []
    for start in range(0, n_resamples, batch := BATCH_SIZE // totals.size + 1):
        size = min(batch, n_resamples - start)
        positives = rng.multivariate_hypergeometric(totals, n, size, method) / n
        negatives = (totals - n * positives) / m
        above = [masses.cumsum(axis=1) - masses / 2 for masses in (positives, negatives)]
        auc = sum_products(negatives, above[0])
        variance = (sum_products(negatives, above[0], above[0]) - auc**2) / (m - 1)
        variance += (sum_products(positives, above[1], above[1]) - (1 - auc) ** 2) / (n - 1)
        statistics.append((auc - 0.5) / variance.clip(2 / (m * n) ** 2) ** 0.5)
    return np.concatenate(statistics)
