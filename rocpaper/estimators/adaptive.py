"""The adaptive estimator: the posterior mean of a dictionary of curves under the rank likelihood.

Where the residual exceeds its sampling error, the mean is corrected towards the empirical curve,
which makes the estimator consistent. Chapter 6 has the equations.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from rocpaper._arrays import Array, Floats, interpolate_rows
from rocpaper.curve import RocCurve
from rocpaper.estimators.empirical import estimate_empirical

# Multiples of the square roots of primes form a low-discrepancy (Richtmyer) sequence.
_PRIMES = [n for n in range(2, 102) if all(n % factor for factor in range(2, n))]
_Z_GRID = np.linspace(-4, 4, 49)
# Bins of the pooled ranks, narrowest at the extremes.
BIN_EDGES = (1 - np.cos(np.linspace(0, np.pi, 97))) / 4 + np.linspace(0, 0.5, 97)
POSITIONS = np.linspace(0, 2, 257)  # a curve is parameterised by FPR + TPR
MAX_LOG_LIKELIHOOD_DEFICIT = 12.0  # a curve that is further below the maximum has zero weight


@dataclass(frozen=True)
class Prior:
    shift_sd: float = 3.0  # of the difference in location
    scale_sd: float = 0.4  # of the log ratio of scales
    shape_sd: float = 0.4  # of each class's skewness and log tail weight
    lognormal_probability: float = 0.2  # that both classes are lognormal
    truncation_probability: float = 0.1  # that both are truncated, so that the curve has a corner
    outlier_probability: float = 0.15  # that a class has an outlier component
    mixture_probability: float = 0.1  # that part of a class is distributed as the other
    size: int = 8192  # the number of curves, each of which has four reflections


def build_dictionary(prior: Prior) -> tuple[Floats, Floats]:
    """Return the FPR and TPR of every curve and its reflections, with one curve in each row.

    The reflections swap the classes and then reverse the direction, so that the estimator is
    equivariant under both.
    """
    rates = sample_prior(prior)
    rates = np.hstack([rates, rates[::-1]])
    fpr, tpr = np.hstack([rates, 1 - rates[:, :, ::-1]])
    return fpr, tpr


@lru_cache(1)
def sample_prior(prior: Prior) -> Floats:
    """Return the FPR and TPR of the curves, without their reflections."""
    uniform = np.sqrt(_PRIMES)[:, None, None] * np.arange(1.0, prior.size + 1)[:, None] % 1
    outlier_location = 4 * ndtri(uniform[9:11])
    thresholds, survival = _sample_classes(prior, uniform, outlier_location + _Z_GRID[::3])

    is_truncated = uniform[22] < prior.truncation_probability
    lower_tail = is_truncated * uniform[23] / 2
    upper_tail = is_truncated * (uniform[24] < 0.5) * uniform[25] / 2
    survival = ((survival - upper_tail) / (1 - lower_tail - upper_tail)).clip(0, 1)

    outlier_weight = (uniform[11:13] < prior.outlier_probability) * uniform[13:15] / 2
    survival += outlier_weight * (ndtr(outlier_location - thresholds) - survival)
    mixture_weight = (uniform[15:17] < prior.mixture_probability) * uniform[17:19] / 2
    survival += mixture_weight * (survival[::-1] - survival)
    return np.pad(survival, [(0, 0), (0, 0), (1, 1)], constant_values=(0, 1))


def _sample_classes(prior: Prior, uniform: Floats, extra_thresholds: Floats) -> tuple[Floats, ...]:
    """Return decreasing thresholds, and each class's survival function at them.

    The classes have lognormal or sinh-arcsinh distributions (Jones and Pewsey 2009).
    """
    normal = ndtri(uniform)
    class_signs = np.array([-0.5, 0.5])[:, None, None]
    is_lognormal = uniform[19] < prior.lognormal_probability
    log_sd = 0.2 + 0.6 * uniform[20:22]
    # With an exponential prior, most curves are nearly binormal and a few are far from it.
    nonnormality = np.where(is_lognormal, 1.5, -np.log(uniform[0]))
    location = class_signs * prior.shift_sd * np.abs(normal[1])
    scale = np.exp(class_signs * prior.scale_sd * np.sqrt(nonnormality) * normal[2])
    # The classes share half of the variance of their skewness and of their tail weight.
    shape_sd = prior.shape_sd * nonnormality
    skewness = (shape_sd * (normal[3] + normal[4:6]) / 2**0.5).clip(-2, 2)
    tail_weight = np.exp((shape_sd * (normal[6] + normal[7:9]) / 2**0.5).clip(-1.5, 1.5))

    def compute_quantile(z: Floats | float) -> Floats:
        return np.sinh((np.arcsinh(z) + skewness) / tail_weight)

    median = compute_quantile(0)
    half_range = (compute_quantile(1) - compute_quantile(-1)) / 2
    quantiles = (compute_quantile(_Z_GRID) - median) / half_range
    quantiles = np.where(is_lognormal, np.expm1(log_sd * _Z_GRID) / log_sd, quantiles)
    thresholds = -np.sort(-np.hstack([*(location + scale * quantiles), *extra_thresholds]))
    standardized = (thresholds - location) / scale
    lognormal_z = np.log((1 + log_sd * standardized).clip(1e-15)) / log_sd
    z = np.sinh(tail_weight * np.arcsinh(standardized * half_range + median) - skewness)
    z = np.where(is_lognormal, lognormal_z, z)
    return thresholds, ndtr(-z)


@dataclass(frozen=True)
class Correction:
    shrinkage_threshold: float = 0.55  # no correction while residual**2 <= this * sampling variance
    window: float = 0.12  # the bandwidth for that comparison
    bandwidth: float = 0.35  # for smoothing the correction, at an effective sample size of 1


PRIOR = Prior()
CORRECTION = Correction()


def estimate_adaptive(
    negatives: Array, positives: Array, prior: Prior = PRIOR, correction: Correction = CORRECTION
) -> RocCurve:
    """Estimate a smooth curve from the ranks alone.

    The curve's details are the posterior `weights` of the dictionary, and `pull`, the mean
    proportion of the residual that was added back.
    """
    empirical = estimate_empirical(negatives, positives)
    size = negatives.size + positives.size
    prevalence = positives.size / size
    pooled_rate = prevalence * empirical.tpr + (1 - prevalence) * empirical.fpr
    positive_counts = positives.size * np.diff(np.interp(BIN_EDGES, pooled_rate, empirical.tpr))
    excess = np.append(positive_counts - positives.size * np.diff(BIN_EDGES), size)
    # The rounding of a matrix product would depend on the number of threads.
    coefficients = _compute_likelihood_coefficients(prior, prevalence)
    log_likelihoods = np.einsum("i,ij->j", excess.astype(np.float32), coefficients)
    support = np.flatnonzero(log_likelihoods >= log_likelihoods.max() - MAX_LOG_LIKELIHOOD_DEFICIT)
    weights = np.zeros(log_likelihoods.size, np.float32)
    weights[support] = np.exp(log_likelihoods[support] - log_likelihoods.max())
    weights /= weights.sum()
    angles = np.einsum("i,ij->j", weights[support], _compute_angles(prior)[support]).astype(float)
    min_tpr, tpr_range = _compute_tpr_bounds(POSITIONS)
    mean_tpr = min_tpr + tpr_range * np.sin(angles) ** 2
    curve = _correct_mean(mean_tpr, empirical, negatives.size, positives.size, correction)
    curve.details["weights"] = weights
    return curve


@lru_cache(4)
def _compute_likelihood_coefficients(prior: Prior, prevalence: float) -> Array:
    """Return a column for each curve, whose log likelihood is linear in the bins' counts.

    A column holds the log odds of a positive in each bin, and then the log likelihood per
    observation if the positives are uniformly distributed.
    """
    rates = sample_prior(prior)
    fpr, tpr = np.hstack([rates, rates[::-1]])
    pooled_rate = prevalence * tpr + (1 - prevalence) * fpr
    masses = prevalence * np.diff(interpolate_rows(BIN_EDGES, pooled_rate, tpr))
    probabilities = (masses / np.diff(BIN_EDGES)).clip(1e-6, 1 - 1e-6)
    log_positive = np.log(probabilities)
    log_negative = np.log(1 - probabilities)
    expected = prevalence * log_positive + (1 - prevalence) * log_negative
    baseline = (expected * np.diff(BIN_EDGES)).sum(axis=1)
    log_odds = (log_positive - log_negative).T
    # Reversing the direction reverses the bins.
    coefficients = np.block([[log_odds, log_odds[::-1]], [baseline, baseline]])
    return coefficients.astype(np.float32, order="C")


@lru_cache(1)
def _compute_angles(prior: Prior) -> Array:
    """Return the curves on the arcsine scale, on which a mean preserves a common boundary."""
    fpr, tpr = sample_prior(prior)
    min_tpr, tpr_range = _compute_tpr_bounds(POSITIONS)
    fractions = (interpolate_rows(POSITIONS, fpr + tpr, tpr) - min_tpr) / tpr_range.clip(1e-12)
    angles = np.arcsin(np.sqrt(fractions.clip(0, 1), dtype=np.float32))
    swapped = np.pi / 2 - angles
    return np.vstack([angles, swapped, swapped[:, ::-1], angles[:, ::-1]])


def _compute_tpr_bounds(positions: Floats) -> tuple[Floats, Floats]:
    return np.maximum(positions - 1, 0), 1 - np.abs(positions - 1)


def _correct_mean(
    mean_tpr: Floats, empirical: RocCurve, n_negative: int, n_positive: int, correction: Correction
) -> RocCurve:
    bandwidth = correction.bandwidth * (1 / n_negative + 1 / n_positive) ** (1 / 3)
    positions = np.linspace(0, 2, max(POSITIONS.size, int(8 / bandwidth)))
    fitted = np.interp(positions, POSITIONS, mean_tpr)
    tpr = np.interp(positions, empirical.fpr + empirical.tpr, empirical.tpr)
    fpr = positions - tpr
    residual = tpr - fitted
    slope = np.gradient(fitted, positions)
    variance = slope**2 * fpr * (1 - fpr) / n_negative
    variance += (1 - slope) ** 2 * tpr * (1 - tpr) / n_positive
    variance = _smooth(variance, correction.window).clip(1e-300)
    mean_square = _smooth(residual**2, correction.window).clip(1e-300)
    weight = 1 - np.minimum(correction.shrinkage_threshold * variance, mean_square) / mean_square
    corrected = fitted + _smooth(weight * residual, bandwidth)
    details = {"pull": float(weight.mean())}
    return RocCurve.from_points(positions - corrected, corrected, details=details)


def _smooth(values: Floats, bandwidth: float) -> Floats:
    """Apply a normal kernel with odd reflection, which keeps both end points at 0."""
    sd = bandwidth * (values.size - 1) / 2
    radius = min(int(4 * sd) + 1, values.size - 1)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sd) ** 2)
    padded = np.concatenate([-values[radius:0:-1], values, -values[-2 : -radius - 2 : -1]])
    return np.convolve(padded, kernel / kernel.sum(), "valid")
