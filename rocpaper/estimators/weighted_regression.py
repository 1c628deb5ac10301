"""WRE: Hsieh and Turnbull's weighted regression on the probits of the ordinal dominance curve."""

import numpy as np
from scipy.special import ndtr, ndtri

from rocpaper._arrays import Array, Floats, search_rows, take_rows
from rocpaper._ranking import Ranking, rank_classes
from rocpaper.curve import RocCurve, build_binormal_curve
from rocpaper.errors import EstimationError, InputError, check_count
from rocpaper.estimators import accepts_batch

MAX_GRID_POINTS = 5000


@accepts_batch
def estimate_weighted_regression(
    negatives: Array, positives: Array, *, q: int | None = None, steps: int = 1
) -> RocCurve:
    """Fit WRE on grid points that are `q` negatives apart, with `steps` reweighting iterations.

    The curve's details are `mu`, `sigma`, their `covariance`, `q`, the `grid` of proportions of
    positives, and the `dominance` curve on that grid.
    """
    m = negatives.shape[-1]
    n = positives.shape[-1]
    q = compute_default_spacing(m) if q is None else q
    check_count("q", q, minimum=1)
    check_count("steps", steps, minimum=1, maximum=1000)
    grid, dominance, is_used = _select_grid(rank_classes(negatives, positives), q)
    design = np.stack([is_used, ndtri(grid)], axis=-1)
    response = ndtri(dominance)[..., None]
    coefficients = np.linalg.solve(design.mT @ design, design.mT @ response)
    for _ in range(steps):
        weighted = _weight_design(design, coefficients, n / m)
        precision = design.mT @ weighted
        coefficients = np.linalg.solve(precision, weighted.mT @ response)
    mu, sigma = coefficients[..., 0].T
    reason = "The weighted regression's estimate of sigma is not positive"
    EstimationError.raise_if(~(sigma > 0), reason)
    details = {"covariance": np.linalg.inv(precision) / n, "q": q}
    return build_binormal_curve(mu, sigma, **details, grid=grid, dominance=dominance)


def compute_default_spacing(n_negative: int) -> int:
    return max(1, round(1.5 * n_negative ** (1 / 3) * float(np.log10(n_negative))))


def _select_grid(ranking: Ranking, q: int) -> tuple[Floats, Floats, Array]:
    """Select each first run of tied positives that exceeds `q` more negatives.

    The shorter grids of a batch are padded with 0.5, whose probit is 0. The mask excludes those.
    """
    m, n = ranking.sizes
    n_at_most = ranking.n_at_most.astype(np.intp)
    # With an offset for each row, one search serves the whole batch.
    offsets = 2 * m * np.arange(n_at_most.size // n).reshape(*n_at_most.shape[:-1], 1)
    keys = (n_at_most + offsets).ravel()
    count = np.zeros_like(offsets)
    counts: list[Array] = []
    while len(counts) <= MAX_GRID_POINTS:
        index = keys.searchsorted(count + offsets + min(q, m))
        count = np.where(index < keys.size, keys.take(index, mode="clip") - offsets, m).clip(max=m)
        if (count == m).all():
            break
        counts.append(count)
    else:
        raise InputError(f"q={q} gives more than {MAX_GRID_POINTS:,} grid points. Increase q.")
    below = np.concatenate(counts or [count], axis=-1)
    firsts = search_rows(n_at_most, below).clip(max=n - 1)
    run_ends = search_rows(ranking.positives, take_rows(ranking.positives, firsts), "right")
    is_used = (below < m) & (run_ends < n)
    for size in (0, 1):
        reason = f"The weighted regression requires two grid points, and q={q} gives {size}"
        EstimationError.raise_if(is_used.sum(axis=-1) == size, reason)
    width = is_used.sum(axis=-1).max()
    grid, dominance = np.where(is_used, [run_ends / n, below / m], 0.5)[..., :width]
    return grid, dominance, is_used[..., :width]


def _weight_design(design: Floats, coefficients: Floats, size_ratio: float) -> Floats:
    """Multiply the design matrix by the inverse covariance of the probits at `coefficients`."""
    with np.errstate(over="ignore", invalid="ignore"):
        covariance = size_ratio * _compute_probit_covariance(design @ coefficients)
        covariance += coefficients[..., 1:, :] ** 2 * _compute_probit_covariance(design[..., 1:])
    reason = "The weighted regression's covariance is singular"
    EstimationError.raise_if(~np.isfinite(covariance).all(axis=(-2, -1)), reason)
    is_used = design[..., :1] * design[..., :1].mT > 0
    return np.linalg.solve(np.where(is_used, covariance, np.eye(design.shape[-2])), design)


def _compute_probit_covariance(z: Floats) -> Floats:
    """Return the covariance of a Brownian bridge at the column Phi(z), on the probit scale."""
    derivative = np.sqrt(2 * np.pi) * np.exp(z**2 / 2)
    lower = ndtr(z)
    upper = ndtr(-z)
    return np.minimum(lower, lower.mT) * np.minimum(upper, upper.mT) * (derivative * derivative.mT)
