"""Confidence intervals for an operating point and for a partial AUC."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from rocpaper._arrays import MIN_THREADED_SIZE, Array, Floats, map_threads, sum_prefixes
from rocpaper._docstrings import document
from rocpaper._formatting import align_rows
from rocpaper._validation import BinarySample, validate_sample
from rocpaper.curve import Range, check_range, standardize_partial_auc
from rocpaper.errors import check_choice, check_count
from rocpaper.inference.auc import AucInterval
from rocpaper.inference.bootstrap import resample_counts, stratify_units
from rocpaper.inference.fiducial import CumulativeCounts, CurveRegion, RegionEstimate
from rocpaper.inference.limits import Confidence, IntervalResult

REGION_METHODS = ("auto", "published", "bootstrap")
N_RESAMPLES = 2000
OTHER_MEASURE = {"sensitivity": "specificity", "specificity": "sensitivity"}
METHOD_ENTRY = {
    "method": """method : {"auto", "published", "bootstrap"}, default="auto"
    "auto" attains nominal coverage on small samples. The others are pROC's percentile bootstrap,
    which does not. It is stratified by class, and resamples any clusters whole.
"""
}


@dataclass(frozen=True, repr=False)
class PointInterval(IntervalResult):
    """A `measure` where the other one is fixed `at` a value. Several values give arrays."""

    estimate: Any
    measure: str
    at: Any
    low: Any
    high: Any

    def __repr__(self) -> str:
        fixed = OTHER_MEASURE[self.measure]
        if isinstance(self.estimate, float):
            text = f"{self.measure.capitalize()} {self.estimate:.3f} at {fixed} {self.at:g}"
            return f"{text}, {self.format_interval()}\n{self.format_sizes()}"
        rows = zip(self.at, self.estimate, self.low, self.high, strict=True)
        return f"{align_rows([[fixed, self.measure, 'low', 'high'], *rows])}\n{self.format_sizes()}"


@document("Chapter 10c", entries=METHOD_ENTRY)
def sensitivity_interval(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    specificity: Any = 0.9,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
    rng: Any = 0,
) -> PointInterval:
    """Return the sensitivity at a fixed specificity, allowing for the unknown threshold.

    Parameters
    ----------
    specificity : float or array_like, default=0.9
        Several values give arrays, with pointwise confidence intervals.

    Returns
    -------
    PointInterval
        With `low`, `high` and `estimate`, the height of the empirical curve.

    Examples
    --------
    >>> result = sensitivity_interval([0] * 10 + [1] * 10, [*range(10), *range(6, 16)])
    >>> round(result.estimate, 2), result.low < 0.4
    (0.7, True)
    """
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    return compute_point_interval(sample, "sensitivity", specificity, method, confidence_level, rng)


@document("Chapter 10c", entries=METHOD_ENTRY)
def specificity_interval(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    sensitivity: Any = 0.9,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
    rng: Any = 0,
) -> PointInterval:
    """Return the specificity at a fixed sensitivity, allowing for the unknown threshold.

    Parameters
    ----------
    sensitivity : float or array_like, default=0.9
        Several values give arrays, with pointwise confidence intervals.

    Returns
    -------
    PointInterval
        With `estimate`, `low` and `high`.

    Examples
    --------
    >>> round(specificity_interval([0, 0, 1, 1], [1, 3, 2, 4], sensitivity=1).estimate, 2)
    0.5
    """
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    return compute_point_interval(sample, "specificity", sensitivity, method, confidence_level, rng)


def compute_point_interval(
    sample: BinarySample, measure: str, at: Any, method: str, confidence_level: float, rng: Any
) -> PointInterval:
    alpha = Confidence(confidence_level).one_sided_alpha
    values = np.ravel(at).tolist() or [at]
    points = [CurveRegion.from_point(OTHER_MEASURE[measure], value) for value in values]
    samples = draw_regions(points, sample, method, alpha, rng)
    rows = np.clip([[draws.estimate, *draws.compute_limits(alpha)] for draws in samples], 0, 1)
    estimate, low, high = rows.T.reshape(3, *np.shape(at)) if np.ndim(at) else rows[0].tolist()
    fields: Any = sample.counts | {"confidence_level": confidence_level}
    return PointInterval(low=low, high=high, estimate=estimate, measure=measure, at=at, **fields)


@document("McClish 1989", "Chapter 10c", entries=METHOD_ENTRY)
def partial_auc_interval(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    fpr: Range | None = None,
    tpr: Range | None = None,
    standardize: bool = False,
    method: str = "auto",
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    cluster: Any = None,
    n_resamples: int = N_RESAMPLES,
    rng: Any = 0,
) -> AucInterval:
    """Return the empirical partial AUC with a confidence interval.

    Parameters
    ----------
    standardize : bool, default=False
        Apply McClish's scaling, under which the diagonal has 0.5 and a perfect marker 1.

    Returns
    -------
    AucInterval
        With `estimate`, `low` and `high`.

    Examples
    --------
    >>> partial_auc_interval([0, 0, 1, 1], [1, 3, 2, 4], fpr=(0, 0.5)).estimate
    0.25
    """
    span = ("fpr" if tpr is None else "tpr", *check_range(fpr, tpr))
    confidence = Confidence(confidence_level, alternative)
    alpha = confidence.one_sided_alpha
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    region = CurveRegion.from_range(fpr, tpr)
    (result,) = draw_regions([region], sample, method, alpha, rng, n_resamples)
    estimate, draws = result.estimate, result.draws
    fields = confidence.build_fields(result.compute_limits(alpha), (0.0, region.max_value))
    fields |= sample.counts
    fields["under_diagonal"] = standardize_partial_auc(estimate, fpr, tpr) < 0.5
    if standardize:
        values = (estimate, draws, fields["low"], fields["high"])
        scaled = (standardize_partial_auc(value, fpr, tpr) for value in values)
        estimate, draws, fields["low"], fields["high"] = scaled
    return AucInterval(estimate, float(draws.std(ddof=1)), method, span, standardize, **fields)


def draw_regions(
    regions: list[CurveRegion],
    sample: BinarySample,
    method: str,
    alpha: float,
    rng: Any,
    n_resamples: int = N_RESAMPLES,
) -> list[Any]:
    """Return each region's `estimate` and `draws`. The `regions` fix the same rate."""
    check_choice("method", method, REGION_METHODS)
    check_count("n_resamples", n_resamples, minimum=2, maximum=10**6)
    if method != "auto":
        return _bootstrap_regions(regions, sample, n_resamples, rng)
    curve = CumulativeCounts.from_sample(sample, regions[0].reflected)
    seed = to_seed(rng)  # so that an interval does not depend on the other regions requested
    return map_threads(lambda region: region.draw(curve, alpha, seed), regions, MIN_THREADED_SIZE)


def estimate_region(
    region: CurveRegion, sample: BinarySample, method: str, confidence: Confidence, seed: int
) -> RegionEstimate | BootstrapSample:
    """Return what a comparison of two markers requires of each."""
    if method == "auto":
        return RegionEstimate(region, sample, confidence, seed)
    return _bootstrap_regions([region], sample, N_RESAMPLES, seed)[0]


def to_seed(rng: Any) -> Any:
    return rng if isinstance(rng, Integral) else np.random.default_rng(rng).integers(2**63)


@dataclass(frozen=True)
class BootstrapSample:
    region: CurveRegion
    sizes: tuple[int, int]
    estimate: float
    draws: Floats

    def compute_limits(self, one_sided_alpha: float) -> Any:
        return np.quantile(self.draws, [one_sided_alpha, 1 - one_sided_alpha])


def _bootstrap_regions(
    regions: list[CurveRegion], sample: BinarySample, n_resamples: int, rng: Any
) -> list[BootstrapSample]:
    """Resample subjects, or entire clusters. Under one seed, two markers' draws are paired."""
    curve = CumulativeCounts.from_sample(sample, regions[0].reflected, keep_order=True)
    units, strata = stratify_units(sample)
    columns = strata.argsort(kind="stable").argsort()[units]

    def evaluate_regions(*draws: Array) -> Floats:
        weights = np.hstack(draws)
        totals = (sum_prefixes(weights.take(columns[rows], axis=1)) for rows in curve.rows)
        rates = [x.take(i, axis=1) / x[:, -1:] for x, i in zip(totals, curve.counts, strict=True)]
        return np.column_stack([region.evaluate(*rates) for region in regions])

    counts = [np.ones(size, np.intp) for size in np.bincount(strata) if size]
    draws = resample_counts(evaluate_regions, counts, n_resamples, rng)
    return [
        BootstrapSample(region, sample.class_sizes, region.evaluate(*curve.get_rates()).item(), x)
        for region, x in zip(regions, draws.T, strict=True)
    ]
