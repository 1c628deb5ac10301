"""Nonparametric smoothers of each class's distribution function: EE3, EE4 and the kernel."""

import numpy as np
from scipy.special import ndtr

from rocpaper._arrays import Array, Floats, interpolate_rows, join_columns, map_threads
from rocpaper.curve import RocCurve, build_curve
from rocpaper.errors import EstimationError, InputError
from rocpaper.estimators import accepts_batch
from rocpaper.estimators.parametric import compute_sd, require_class_size, rescale_scores

# A distribution function as (knots, cumulative counts). A repeated knot is a discontinuity.
type Polyline = tuple[Floats, Floats]

MAX_KERNEL_CENTRES = 4096  # a larger class is binned into groups of equal size
MAX_KERNEL_THRESHOLDS = 600


@accepts_batch
def estimate_piecewise_constant(negatives: Array, positives: Array) -> RocCurve:
    """EE3: interpolate the negatives' distribution function, and keep the positives' steps."""
    x, y = _rescale_and_sort(negatives, positives)
    return _compose_cdfs(build_interpolated_cdf(x), build_step_cdf(y))


@accepts_batch
def estimate_piecewise_linear(negatives: Array, positives: Array) -> RocCurve:
    """EE4: distribute each score's mass uniformly between the midpoints to its neighbours."""
    require_class_size(negatives, positives, 2)
    x, y = _rescale_and_sort(negatives, positives)
    return _compose_cdfs(build_midpoint_cdf(x), build_midpoint_cdf(y))


def build_step_cdf(x: Floats) -> Polyline:
    return x.repeat(2, axis=-1), np.arange(x.shape[-1] + 1.0).repeat(2)[1:-1]


def build_interpolated_cdf(x: Floats) -> Polyline:
    return join_columns(x[..., :1], x), np.arange(x.shape[-1] + 1.0)


def build_midpoint_cdf(x: Floats) -> Polyline:
    first = x[..., :1] - (x[..., 1:2] - x[..., :1]) / 2
    last = x[..., -1:] + (x[..., -1:] - x[..., -2:-1]) / 2
    return join_columns(first, (x[..., :-1] + x[..., 1:]) / 2, last), np.arange(x.shape[-1] + 1.0)


def _rescale_and_sort(negatives: Array, positives: Array) -> tuple[Floats, Floats]:
    classes = rescale_scores(negatives, positives)
    map_threads(np.ndarray.sort, classes, negatives.shape[-1] + positives.shape[-1])
    return classes


def _compose_cdfs(negative: Polyline, positive: Polyline) -> RocCurve:
    """Return a curve with a vertex at each knot, and a second one at each discontinuity."""
    knots = join_columns(negative[0], positive[0])
    knots.sort()
    is_repeated = join_columns(knots[..., 1:] == knots[..., :-1], False)

    def compute_survival(cdf: Polyline) -> Floats:
        x, totals = cdf
        counts = interpolate_rows(knots, x, totals)  # at a repeated knot, this is the right limit
        if is_repeated.any():
            left_limits = interpolate_rows(-knots[..., ::-1], -x[..., ::-1], totals[::-1])
            np.copyto(counts, left_limits[..., ::-1], where=is_repeated)
        # Nearly equal knots can cause overflow, and rounding can break monotonicity.
        counts[~np.isfinite(counts)] = 0
        counts = np.maximum.accumulate(counts, axis=-1).clip(max=totals[-1])
        return (totals[-1] - counts[..., ::-1]) / totals[-1]

    size = knots.shape[-1]
    return build_curve(*map_threads(compute_survival, [negative, positive], size))


def estimate_kernel(
    negatives: Array, positives: Array, *, bandwidth_factor: float = 1.0
) -> RocCurve:
    """Smooth each class with a normal kernel, at `bandwidth_factor` times Silverman's bandwidth."""
    if not 1e-6 <= bandwidth_factor <= 1e6:
        raise InputError(f"bandwidth_factor must be from 1e-6 to 1e6; got {bandwidth_factor!r}.")
    require_class_size(negatives, positives, 2)
    x, y = _rescale_and_sort(negatives, positives)
    kernels = [
        (*_bin_scores(scores), bandwidth_factor * _compute_silverman_bandwidth(scores, name))
        for scores, name in ((x, "negatives"), (y, "positives"))
    ]
    thresholds = np.concatenate([_select_thresholds(centres, h) for centres, _, h in kernels])
    fpr, tpr = (ndtr((centres - thresholds[:, None]) / h) @ mass for centres, mass, h in kernels)
    return RocCurve.from_points(fpr, tpr)


def _compute_silverman_bandwidth(scores: Floats, class_name: str) -> float:
    sd = compute_sd(scores, class_name)
    iqr = np.ptp(np.quantile(scores, [0.25, 0.75]))
    bandwidth = 0.9 * (min(sd, iqr / 1.34) or sd) * scores.size**-0.2
    if bandwidth < 1e-290:
        raise EstimationError(f"The variance of the {class_name} is negligible")
    return float(bandwidth)


def _bin_scores(x: Floats) -> tuple[Floats, Floats]:
    edges = np.linspace(0, x.size, min(x.size, MAX_KERNEL_CENTRES) + 1).round().astype(int)
    return np.add.reduceat(x, edges[:-1]) / np.diff(edges), np.diff(edges) / x.size


def _select_thresholds(centres: Floats, bandwidth: float) -> Floats:
    """Return a lattice at a sixth of the bandwidth, wherever the density is not negligible."""
    step = bandwidth / 6
    lattice = np.unique(np.unique((centres / step).round())[:, None] + np.arange(-36, 37)) * step
    if lattice.size <= MAX_KERNEL_THRESHOLDS:
        return lattice
    # Uniform thinning would favour long tails, so half of the thresholds are quantiles.
    return np.concatenate(
        [points[:: -(-2 * points.size // MAX_KERNEL_THRESHOLDS)] for points in (lattice, centres)]
    )
