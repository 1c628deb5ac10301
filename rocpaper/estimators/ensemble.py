"""The ensemble estimator: the adaptive curve, averaged with a Bayesian model of the scores.

The model's weight decreases with its lack of fit and with its distance from the adaptive curve.
That distance is in standard errors, so the ensemble is consistent. Chapter 6 has the equations.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import exprel, ndtr, ndtri, softmax

from rocpaper._arrays import Array, Floats, flatten_indices, interpolate_rows
from rocpaper.curve import RocCurve
from rocpaper.errors import EstimationError
from rocpaper.estimators.adaptive import estimate_adaptive
from rocpaper.estimators.parametric import compute_sd, require_class_size, rescale_scores

POWERS = np.array([-3, -2, -1.5, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 1.5, 2, 3])[:, None]
Z_GRID = 3 * np.sinh(np.linspace(-2, 2, 121))  # of standardised scores
MAX_MODELLED_SCORES = 2000  # a larger class is represented by its quantiles


@dataclass(frozen=True)
class EnsembleConstants:
    shape_scale: float = 0.12  # of the exponential prior on skewness and log tail weight
    ratio_scale: float = 0.4  # of the prior on the log ratio of standard deviations
    max_distance: float = 0.3  # from the adaptive curve, times the root of the effective size
    max_misfit: float = 0.3  # of the sum of the classes' Cramer-von Mises statistics


CONSTANTS = EnsembleConstants()


def estimate_ensemble(
    negatives: Array, positives: Array, constants: EnsembleConstants = CONSTANTS
) -> RocCurve:
    """Estimate a smooth curve from ranks and scores. `model_weight` is a detail of the curve."""
    adaptive = estimate_adaptive(negatives, positives)
    positions = adaptive.fpr + adaptive.tpr
    try:
        require_class_size(negatives, positives, 4)
        model_tpr, misfit = _fit_model(negatives, positives, positions, constants)
    except EstimationError:  # the ranks are informative even if the scores admit no model
        return RocCurve(adaptive.fpr, adaptive.tpr, details={"model_weight": 0.0})
    change = model_tpr - adaptive.tpr
    distance = np.abs(change).max() / np.sqrt(1 / negatives.size + 1 / positives.size)
    penalty = (distance / constants.max_distance) ** 2 + (misfit / constants.max_misfit) ** 2
    weight = float(np.exp(-penalty))
    tpr = adaptive.tpr + weight * change
    return RocCurve.from_points(positions - tpr, tpr, details={"model_weight": weight})


def _fit_model(
    negatives: Array, positives: Array, positions: Floats, constants: EnsembleConstants
) -> tuple[Floats, float]:
    """Return the posterior mean TPR where FPR + TPR equals `positions`, and the lack of fit."""
    log_densities, survivals, shape_prior = _tabulate_shapes(constants.shape_scale)
    classes = _transform_scores(negatives, positives)
    sizes = np.array([scores.shape[1] for scores in classes])[:, None, None]
    means = np.array([scores.mean(axis=1, keepdims=True) for scores in classes])
    sds = np.array([compute_sd(scores, "scores")[:, None] for scores in classes])
    # From here, the axes are the class, the power, and the shape or the grid point.
    counts = np.array([_bin_scores((classes[c] - means[c]) / sds[c]) for c in (0, 1)])
    log_likelihoods = counts @ log_densities.T - sizes * np.log(sds)
    maxima = log_likelihoods.max(axis=2, keepdims=True)
    likelihoods = np.exp(log_likelihoods - maxima)
    # With prior probability 1/2, both classes have the same shape.
    other = likelihoods[::-1] + (likelihoods[::-1] @ shape_prior)[..., None]
    shape_weights = shape_prior * likelihoods * other
    fitted = shape_weights @ survivals / shape_weights.sum(axis=2, keepdims=True)

    log_ratio = np.log(sds[1] / sds[0])
    ratio_variance = (0.5 / sizes).sum()
    prior_variance = constants.ratio_scale**2 + ratio_variance
    log_prior = -np.abs(POWERS) - 2 * np.log1p(log_ratio**2 / prior_variance / 3)
    evidence = np.log(shape_weights[0].sum(axis=1)) + (maxima.sum(axis=0) + log_prior)[:, 0]
    weights = softmax(evidence)

    # Shrink the standard deviations towards each other, and allow for their uncertainty.
    sds *= np.exp(np.array([log_ratio, -log_ratio]) * ratio_variance / prior_variance / 2)
    grids = means + sds * np.sqrt((sizes - 1) / (sizes - 2)) * Z_GRID
    thresholds = np.sort(np.hstack(grids))[:, ::-1]
    fpr, tpr = (interpolate_rows(thresholds, grids[c], fitted[c]) for c in (0, 1))
    residuals = 1 - (counts.cumsum(axis=2) - counts / 2) / sizes - fitted
    misfits = (sizes * residuals**2 * -np.gradient(fitted, axis=2)).sum(axis=(0, 2))
    return weights @ interpolate_rows(positions, fpr + tpr, tpr), weights @ misfits


def _transform_scores(negatives: Array, positives: Array) -> list[Floats]:
    """Apply each Box-Cox transformation or, if the scores differ in sign, each of Manly's."""
    x, y = map(_thin_scores, rescale_scores(negatives.astype(float), positives.astype(float)))
    pooled = np.append(x, y)
    if pooled.min() > 0 or pooled.max() < 0:
        pooled = np.sign(pooled) * np.log(np.abs(pooled))
    else:
        pooled /= 4 * compute_sd(pooled, "scores")
    pooled -= pooled.mean()  # so that the log Jacobian is 0 for every power
    EstimationError.raise_if(np.abs(pooled).max() > 50, "The scores span too many magnitudes")
    return np.split(pooled * exprel(POWERS * pooled), [x.size], axis=1)


def _thin_scores(scores: Floats) -> Floats:
    step = scores.size // MAX_MODELLED_SCORES + 1
    return np.sort(scores)[step // 2 :: step]


def _bin_scores(z: Floats) -> Floats:
    """Divide each score between its two nearest points of `Z_GRID`."""
    positions = np.interp(z, Z_GRID, np.arange(Z_GRID.size)).clip(max=Z_GRID.size - 1.001)
    indices = flatten_indices(positions.astype(np.intp), Z_GRID.size).ravel()
    fractions = positions.ravel() % 1
    size = len(z) * Z_GRID.size
    counts = np.bincount(indices, 1 - fractions, size) + np.bincount(indices + 1, fractions, size)
    return counts.reshape(len(z), -1)


@lru_cache(1)
def _tabulate_shapes(prior_scale: float) -> tuple[Floats, Floats, Floats]:
    """Return the log density, survival function and prior of standardised sinh-arcsinh shapes."""
    grid = np.meshgrid(np.linspace(-1.2, 1.2, 13), np.linspace(-0.9, 0.9, 7))
    skewness, log_tail_weight = np.reshape(grid, (2, -1, 1))
    tail_weight = np.exp(log_tail_weight)
    offset = skewness * np.sqrt(tail_weight)
    quantiles = np.sinh((np.arcsinh(ndtri(np.arange(0.5, 400) / 400)) + offset) / tail_weight)
    sd = quantiles.std(axis=1, keepdims=True)
    x = quantiles.mean(axis=1, keepdims=True) + sd * Z_GRID
    z = np.sinh(tail_weight * np.arcsinh(x) - offset)
    density = sd * tail_weight * np.exp(-(z**2) / 2) * np.hypot(1, z) / np.hypot(1, x)
    # A small Cauchy component limits the influence of an outlier.
    density = density / np.sqrt(2 * np.pi) + 1e-3 / np.pi / (1 + Z_GRID**2)
    prior = softmax(-np.hypot(skewness, log_tail_weight).ravel() / prior_scale)
    return np.log(density), ndtr(-z), prior
