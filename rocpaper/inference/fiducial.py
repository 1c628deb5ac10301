"""Fiducial inference for an operating point or a partial AUC. Chapter 10c has the equations.

A distribution function evaluated at its own order statistics is a sorted uniform sample, so the
spacings are Dirichlet. Confidence limits are percentiles over curves drawn in that way.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from rocpaper._arrays import Array, Floats, sum_prefixes
from rocpaper._validation import BinarySample
from rocpaper.curve import Range, check_range
from rocpaper.errors import check_fraction
from rocpaper.inference.difference_tests import MoverTest
from rocpaper.inference.limits import Confidence
from rocpaper.inference.variance import compute_effective_sample_size

MIN_DRAWS = 2000
MAX_DRAWS = 100_000
DRAWS_PER_TAIL = 20
ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
GRID_STEPS = 20  # in each rate, over the region of interest
GRID_MARGIN = 5  # the standard errors by which the grid extends beyond that region


@dataclass
class CumulativeCounts:
    """The empirical curve, as each class's count beyond each distinct threshold.

    The first class is the one whose rate is fixed. For a fixed sensitivity the curve is reflected,
    so that the counts are false negatives and true negatives.
    """

    counts: tuple[Array, Array]
    auc: float
    rows: tuple[Array, ...] = ()  # each class's row indices, in the order of the counts
    clusters: Array | None = None

    @classmethod
    def from_sample(cls, sample: BinarySample, reflected: bool, keep_order: bool = False) -> Self:
        ranking = sample.rank(keep_order=keep_order or sample.clusters is not None)
        fp, tp = ranking.count_above_thresholds()
        rows = sample.get_sorted_rows(ranking)
        if reflected:
            counts = (tp[-1] - tp[::-1], fp[-1] - fp[::-1])
            return cls(counts, ranking.auc, rows[::-1], sample.clusters)
        return cls((fp, tp), ranking.auc, tuple(indices[::-1] for indices in rows), sample.clusters)

    @cached_property
    def effective_sizes(self) -> list[float]:
        if self.clusters is None:
            return [float(counts[-1]) for counts in self.counts]
        sizes = []
        for counts, rows in zip(self.counts, self.rows, strict=True):
            ranks = (counts[1:] + counts[:-1] - rows.size).repeat(np.diff(counts)) / rows.size
            # The last bits depend on the numbering of the clusters, and would change the draws.
            sizes.append(round(compute_effective_sample_size(ranks, self.clusters[rows]), 6))
        return sizes

    def get_rates(self, indices: Array | slice = slice(None)) -> list[Floats]:
        """Return both rates at some vertices, as a batch of one curve."""
        return [counts[None, indices] / counts[-1] for counts in self.counts]

    def select_vertices(self, span: Range) -> Array:
        """Return the vertices at even steps of each rate, over `span` and its margin."""
        fixed, free = self.counts
        bounds = np.array(span)
        size = self.effective_sizes[0]
        margin = GRID_MARGIN * np.sqrt((bounds * (1 - bounds) + GRID_MARGIN / size) / size)
        low, high = ((bounds + margin * [-1, 1]).clip(0, 1) * fixed[-1]).round()
        grid = np.linspace(low, high, GRID_STEPS + 1).round().astype(np.int64)
        corners = np.append(fixed.searchsorted(grid), fixed.searchsorted(grid, "right") - 1)
        free_grid = np.linspace(free[corners.min()], free[corners.max()], GRID_STEPS + 1)
        between = free.searchsorted(free_grid.round().astype(np.int64))
        return np.unique(np.concatenate([[0, fixed.size - 1], corners, between]))

    def draw_concentrations(self, axis: int, vertices: Array, n_draws: int, rng: Any) -> Floats:
        """Return the Dirichlet parameters of one class between the `vertices`, for each draw."""
        counts = self.counts[axis]
        size = self.effective_sizes[axis]
        weight = size / counts[-1]
        # The spacings do not determine the curve between order statistics. Half of the draws
        # interpolate linearly, and the others take the upper corner with the AUC as probability.
        first = counts.searchsorted(counts[vertices])
        last = counts.searchsorted(counts[vertices], "right")
        fractions = (vertices - first + 0.5) / (last - first)
        offsets = np.array(np.broadcast_arrays((fractions - 0.5) * weight + 0.5, 1, 0))
        corner = self.auc if axis else 1 - self.auc
        paths = rng.choice(3, n_draws, p=[0.5, corner / 2, (1 - corner) / 2])
        spacings = np.diff(counts[vertices] * weight + offsets, prepend=0, append=size + 1)
        return spacings.clip(0)[paths]


@dataclass(frozen=True)
class FiducialSample:
    estimate: float
    draws: Floats  # sorted

    def compute_quantiles(self, probabilities: Any) -> Floats:
        positions = np.multiply(probabilities, self.draws.size + 1) - 1
        return np.interp(positions, np.arange(self.draws.size), self.draws)

    def compute_limits(self, one_sided_alpha: float) -> Range:
        low, high = self.compute_quantiles([one_sided_alpha, 1 - one_sided_alpha]).tolist()
        # No draw is exactly 0 or 1, so the interval is extended to include the estimate.
        return min(low, self.estimate), max(high, self.estimate)


class ProfileTest(MoverTest):
    """The range of a difference over the joint confidence ellipse of two normal scores."""

    def _compute_half_width(self, minuend: Any, subtrahend: Any, one_sided_alpha: float) -> float:
        offset = np.arccos(np.clip(self.correlation, -1, 1)) / 2
        scores = ndtri(one_sided_alpha) * np.cos([ELLIPSE_ANGLES - offset, ELLIPSE_ANGLES + offset])
        first, second = ndtr(scores)
        differences = minuend.compute_quantiles(first) - subtrahend.compute_quantiles(second)
        return max(minuend.estimate - subtrahend.estimate - float(differences.min()), 0)


@dataclass(frozen=True)
class CurveRegion:
    """A `span` of false positive rates or, if `reflected`, of false negative rates.

    Its value is the partial AUC or, if the bounds are equal, the height of the curve.
    """

    span: Range
    reflected: bool

    @classmethod
    def from_range(cls, fpr: Range | None, tpr: Range | None) -> CurveRegion:
        low, high = check_range(fpr, tpr)
        return cls((low, high), False) if tpr is None else cls((1 - high, 1 - low), True)

    @classmethod
    def from_point(cls, fixed_measure: str, value: Any) -> CurveRegion:
        check_fraction(fixed_measure, value, inclusive=True)
        return cls((1 - value, 1 - value), fixed_measure == "sensitivity")

    @property
    def max_value(self) -> float:
        return self.span[1] - self.span[0] or 1.0

    @property
    def title(self) -> str:
        fixed, free = ("Sensitivity", "Specificity")[:: 1 if self.reflected else -1]
        high, low = (f"{1 - bound:g}" for bound in self.span)
        if low == high:
            return f"{free} at {fixed.lower()} {low}:"
        return f"Partial AUC for {fixed.lower()} {low} to {high}:"

    def evaluate(self, x: Floats, y: Floats) -> Floats:
        """Return the value for a batch of curves, with one curve in each row."""
        low, high = self.span
        if low == high:
            return _compute_heights(x, y, low)
        clipped = x.clip(low, high)
        fractions = ((clipped[:, 1:] + clipped[:, :-1]) / 2 - x[:, :-1]) / np.diff(x).clip(1e-100)
        return np.einsum("ij,ij->i", np.diff(clipped), y[:, :-1] + fractions * np.diff(y))

    def draw(self, curve: CumulativeCounts, one_sided_alpha: float, rng: Any) -> FiducialSample:
        generator = np.random.default_rng(rng)
        vertices = curve.select_vertices(self.span)
        n_draws = int(np.clip(DRAWS_PER_TAIL / one_sided_alpha, MIN_DRAWS, MAX_DRAWS))
        x = _draw_rates(curve.draw_concentrations(0, vertices, n_draws, generator), generator)
        concentrations = curve.draw_concentrations(1, vertices, n_draws, generator)
        estimate = float(self.evaluate(*curve.get_rates())[0])
        bias = 0.0
        if self.span[0] == self.span[1]:
            # A point depends on one segment, so the spacings on each side of it can be pooled.
            left = np.count_nonzero(x[:, 1:-1] <= self.span[0] + 1e-12, axis=1)
            kept = np.column_stack(np.broadcast_arrays(0, left, left + 1, -1))
            x = np.take_along_axis(x, kept, axis=1)
            concentrations = np.diff(np.take_along_axis(sum_prefixes(concentrations), kept, axis=1))
        else:
            # The grid's discretisation error is the same in the empirical and the drawn curves.
            bias = float(self.evaluate(*curve.get_rates(vertices))[0]) - estimate
        draws = self.evaluate(x, _draw_rates(concentrations, generator))
        return FiducialSample(estimate, np.sort(draws - bias))

    def compute_influences(self, curve: CumulativeCounts) -> Array:
        """Return each unit's influence on the value, up to a constant factor."""
        low, high = self.span
        if low == high:  # the slope at a point is estimated from its neighbourhood
            size = curve.effective_sizes[0]
            radius = (low * (1 - low) / size) ** 0.5 / 2 + 0.5 / size
            low = max(low - radius, 0)
            high = min(high + radius, 1)
        x, y = curve.get_rates()
        bottom = _compute_heights(x, y, low - 1e-9)[0] if low else 0
        top = _compute_heights(x, y, high)[0]
        by_segment = (_average_clipped(y[0], bottom, top), -_average_clipped(x[0], low, high))
        influences = np.empty(sum(rows.size for rows in curve.rows))
        for values, counts, rows in zip(by_segment, curve.counts, curve.rows, strict=True):
            by_row = values.repeat(np.diff(counts))
            influences[rows] = (by_row - by_row.mean()) / rows.size
        return influences if curve.clusters is None else np.bincount(curve.clusters, influences)


class RegionEstimate:
    """One marker's fiducial distribution in a region, and what a paired comparison requires."""

    def __init__(
        self, region: CurveRegion, sample: BinarySample, confidence: Confidence, rng: Any
    ) -> None:
        curve = CumulativeCounts.from_sample(sample, region.reflected, keep_order=True)
        self.region = region
        self.sizes = sample.class_sizes
        self.fiducial = region.draw(curve, confidence.one_sided_alpha, rng)
        self.influences = region.compute_influences(curve)
        # The number of independent units that determine the value.
        fixed_size, free_size = curve.effective_sizes
        fraction = min(region.span[1], 1 - region.span[0])
        self.local_sample_size = max(min(fixed_size * fraction, free_size), 1)


def compute_observation_weights(sample: BinarySample) -> list[float]:
    """Return each class's effective sample size per observation."""
    if sample.clusters is None:
        return [1.0, 1.0]
    sizes = CumulativeCounts.from_sample(sample, reflected=False).effective_sizes
    return [size / count for size, count in zip(sizes, sample.class_sizes, strict=True)]


def _draw_rates(concentrations: Floats, rng: np.random.Generator) -> Floats:
    totals = sum_prefixes(rng.standard_gamma(concentrations))
    return totals / totals[:, -1:]


def _average_clipped(rates: Floats, low: float, high: float) -> Floats:
    """Return the mean of the clipped rate over each segment between increasing `rates`."""
    clipped = rates.clip(low, high)
    widths = np.diff(rates)
    integral = clipped**2 / 2 + clipped * (rates - clipped)
    return np.divide(np.diff(integral), widths, out=clipped[1:].copy(), where=widths > 0)


def _compute_heights(x: Floats, y: Floats, rate: float) -> Floats:
    rows = np.arange(len(x))
    left = np.count_nonzero(x <= rate + 1e-12, axis=1) - 1  # 1 - 0.9 must compare equal to 1 / 10
    right = np.minimum(left + 1, x.shape[1] - 1)
    width = x[rows, right] - x[rows, left]
    fraction = ((rate - x[rows, left]) / np.where(width > 0, width, 1)).clip(0)
    return y[rows, left] + fraction * (y[rows, right] - y[rows, left])
