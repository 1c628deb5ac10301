"""Moment estimates, and the binormal estimators EE1, EE5, Box-Cox and probit regression."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, exprel, ndtri

from rocpaper._arrays import Array, Floats, add_last_axis, find_root, join_columns, to_builtin
from rocpaper.curve import NORMAL_GRID, RocCurve, binormal_curve, build_binormal_curve
from rocpaper.errors import EstimationError
from rocpaper.estimators import accepts_batch
from rocpaper.estimators.empirical import estimate_empirical

BOX_COX_POWERS = (-2.0, 3.0)


def require_class_size(negatives: Array, positives: Array, minimum: int) -> None:
    if min(negatives.shape[-1], positives.shape[-1]) < minimum:
        raise EstimationError(
            f"This estimator requires at least {minimum} scores in each class; got "
            f"{negatives.shape[-1]} negatives and {positives.shape[-1]} positives"
        )


def rescale_scores(negatives: Array, positives: Array) -> tuple[Floats, Floats]:
    """Map both classes into [-1, 1] by one increasing affine transformation."""
    pooled = np.concatenate([negatives, positives], axis=-1)
    minimum = pooled.min(axis=-1, keepdims=True)
    if pooled.dtype.kind in "iu":
        # Shift first, because adjacent integers above 2^53 convert to the same float.
        pooled = (pooled - minimum).view(f"u{pooled.itemsize}")
        minimum = np.zeros(1, pooled.dtype)
    magnitude = np.maximum(pooled.max(axis=-1, keepdims=True), abs(minimum))
    reason = "This estimator requires finite scores, and one is infinite"
    EstimationError.raise_if(magnitude[..., 0] == np.inf, reason)
    if pooled.dtype.kind == "O":
        pooled = (pooled - minimum) / np.where(magnitude == 0, 1, magnitude) / 2
    else:
        # Scaling by a power of two is exact, so it preserves ties and order.
        pooled = pooled.astype(np.result_type(pooled, float), copy=False)
        np.ldexp(pooled, -np.frexp(magnitude.astype(pooled.dtype))[1], out=pooled)
    pooled = pooled.astype(float, copy=False)
    return pooled[..., : negatives.shape[-1]], pooled[..., negatives.shape[-1] :]


def estimate_binormal_moments(negatives: Array, positives: Array) -> tuple[Any, Any]:
    """Return the positives' mean and standard deviation, standardised by the negatives'."""
    require_class_size(negatives, positives, 2)
    x, y = rescale_scores(negatives, positives)
    negative_sd = compute_sd(x, "negatives")
    with np.errstate(over="ignore"):
        mu = ((y - x[..., :1]).mean(axis=-1) - (x - x[..., :1]).mean(axis=-1)) / negative_sd
        sigma = compute_sd(y, "positives") / negative_sd
    is_extreme = (abs(mu) >= 1e150) | (sigma <= 1e-150) | (sigma >= 1e150)
    reason = "The variance of one class is negligible relative to the other's"
    EstimationError.raise_if(is_extreme, reason)
    return mu, sigma


def compute_sd(scores: Floats, class_name: str) -> Any:
    score_range = np.ptp(scores, axis=-1)
    EstimationError.raise_if(score_range == 0, f"The {class_name} have zero variance")
    return score_range * ((scores - scores[..., :1]) / score_range[..., None]).std(-1, ddof=1)


@accepts_batch
def estimate_normal(negatives: Array, positives: Array) -> RocCurve:
    """EE1: fit a normal distribution to each class."""
    return build_binormal_curve(*estimate_binormal_moments(negatives, positives))


@accepts_batch
def estimate_kolmogorov(negatives: Array, positives: Array) -> RocCurve:
    """EE5: use the minimum-variance unbiased estimate of each normal distribution function."""
    require_class_size(negatives, positives, 3)
    m = negatives.shape[-1]
    n = positives.shape[-1]
    mu, sigma = estimate_binormal_moments(negatives, positives)
    details = {"mu": to_builtin(mu), "sigma": to_builtin(sigma)}
    mu, sigma = map(add_last_axis, (mu, sigma))
    negative_z, negative_cdf = _tabulate_unbiased_cdf(m)
    positive_z, positive_cdf = _tabulate_unbiased_cdf(n)
    with np.errstate(over="ignore"):
        fpr = join_columns(negative_cdf, compute_unbiased_cdf(sigma * positive_z - mu, m))
        tpr = join_columns(compute_unbiased_cdf((mu + negative_z) / sigma, n), positive_cdf)
    formula = partial(_compute_kolmogorov_tpr, mu, sigma, m, n)
    return RocCurve.from_points(fpr, tpr, details=details, formula=formula)


def compute_unbiased_cdf(z: Floats, size: int) -> Floats:
    """Return Kolmogorov's estimate at the standard score `z`: a symmetric beta distribution."""
    shape = size / 2 - 1
    return betainc(shape, shape, np.clip((1 + z / _compute_max_z(size)) / 2, 0, 1))


def _compute_max_z(size: int) -> float:
    return (size - 1) / size**0.5


@lru_cache
def _tabulate_unbiased_cdf(size: int) -> tuple[Floats, Floats]:
    angles = np.append(NORMAL_GRID / (size - 1) ** 0.5, [-np.pi, np.pi])
    z = _compute_max_z(size) * np.sin(np.unique(angles.clip(-np.pi / 2, np.pi / 2)))
    return z, compute_unbiased_cdf(z, size)


def _compute_kolmogorov_tpr(mu: float, sigma: float, m: int, n: int, fpr: Floats) -> Floats:
    """Evaluate the curve for `m` negatives and `n` positives."""
    shape = m / 2 - 1
    z = _compute_max_z(m) * (2 * betaincinv(shape, shape, fpr) - 1)
    return np.where(fpr == 1, 1.0, compute_unbiased_cdf((mu + z) / sigma, n))


@accepts_batch
def estimate_box_cox(negatives: Array, positives: Array) -> RocCurve:
    """Fit EE1 after the Box-Cox `power` that maximises the likelihood of both classes.

    See Zou and Hall (2000). Negative scores are reflected. Scores that include 0 or both signs are
    shifted to start one standard deviation above 0.
    """
    require_class_size(negatives, positives, 2)
    pooled = join_columns(*rescale_scores(negatives.astype(float), positives.astype(float)))
    sign = np.where(pooled.max(axis=-1, keepdims=True) < 0, -1, 1)
    lowest = (sign * pooled).min(axis=-1, keepdims=True)
    shift = (lowest <= 0) * (compute_sd(pooled, "scores")[..., None] - lowest)
    logs = np.log(sign * pooled + shift)
    logs -= logs.mean(axis=-1, keepdims=True)  # so that the log Jacobian is 0 for every power
    EstimationError.raise_if(np.abs(logs).max(axis=-1) > 100, "The scores span too many magnitudes")

    def transform_scores(power: Any) -> list[Floats]:
        scores = sign * logs * exprel(add_last_axis(power) * logs)
        return np.split(scores, [negatives.shape[-1]], axis=-1)

    def compute_loss(power: Any) -> Any:
        classes = zip(transform_scores(power), ("negatives", "positives"), strict=True)
        return (
            sum(np.log(compute_sd(x, name)) * x.shape[-1] for x, name in classes) / logs.shape[-1]
        )

    power = find_root(lambda x: compute_loss(x + 1e-4) - compute_loss(x - 1e-4), *BOX_COX_POWERS)
    moments = estimate_binormal_moments(*transform_scores(power))
    return build_binormal_curve(*moments, power=to_builtin(power))


def estimate_probit(negatives: Array, positives: Array) -> RocCurve:
    """Regress probit(FPR) on probit(TPR) over the interior vertices, as pROC's smoother does."""
    curve = estimate_empirical(negatives, positives)
    is_interior = (curve.fpr > 0) & (curve.fpr < 1) & (curve.tpr > 0) & (curve.tpr < 1)
    x = ndtri(curve.tpr[is_interior])
    y = ndtri(curve.fpr[is_interior])
    if x.size < 2 or not (np.ptp(x) and np.ptp(y)):
        raise EstimationError("The probit fit requires two inner points that differ in both rates")
    sigma = ((x - x.mean()) * y).sum() / ((x - x.mean()) ** 2).sum()
    return binormal_curve(sigma * x.mean() - y.mean(), sigma)
