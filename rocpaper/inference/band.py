"""A simultaneous confidence band for the ROC curve. Chapter 10c has the equations.

Each point of the empirical curve has a likelihood-ratio confidence region for its two rates, and
the band is their union. The critical deviance is simulated for the diagonal, which is the least
favourable curve and whose ranks are a random permutation under any distribution.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, log, pi, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import xlogy

from rocpaper._arrays import Floats, sum_prefixes
from rocpaper._docstrings import document
from rocpaper._formatting import format_percent
from rocpaper._validation import validate_sample
from rocpaper.curve import RocCurve
from rocpaper.distances import rotate_curve
from rocpaper.errors import check_fraction
from rocpaper.estimators.empirical import build_empirical_curve
from rocpaper.inference.fiducial import compute_observation_weights
from rocpaper.inference.limits import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CONFIDENCE_REGIONS = 1500
# A region's boundary is evaluated at these divisions of the deviance between the two rates.
DEVIANCE_FRACTIONS = np.sin(np.linspace(0, np.pi / 2, 13)) ** 2
CHORD_CORRECTION = 1.02  # the chords between those points lie inside the region
PERMUTATION_COUNT = 2000
# A larger sample is simulated at a reduced size, with a correction for the omitted thresholds.
MAX_PERMUTED_SIZE = 600
MIN_PERMUTED_CLASS_SIZE = 6
MIN_SIMULATED_TAIL = 0.04  # a smaller tail probability is extrapolated


@dataclass(frozen=True, repr=False)
class RocBand(Result):
    """Two curves that enclose the entire true curve with probability `confidence_level`."""

    low: RocCurve
    high: RocCurve
    confidence_level: float

    @property
    def area(self) -> float:
        return self.high.auc - self.low.auc

    def holds(self, curve: RocCurve) -> bool:
        """Return whether the band contains the entire `curve`."""
        return _is_below(self.low, curve) and _is_below(curve, self.high)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Shade the band on `ax`, or on a new figure. `style` is passed to ``Axes.fill``."""
        from rocpaper.plots.curves import draw_band

        return draw_band(self.low, self.high, self.confidence_level, ax, **style)

    def __repr__(self) -> str:
        percent = format_percent(self.confidence_level)
        return f"Simultaneous {percent} band of area {self.area:.3f}\n{self.format_sizes()}"


@document("Miller and Siegmund 1982", "Chapter 10c")
def roc_band(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    confidence_level: float = 0.95,
    cluster: Any = None,
) -> RocBand:
    """Return a simultaneous confidence band for the ROC curve, from the ranks alone.

    Returns
    -------
    RocBand
        With the `low` and `high` curves, `holds` and `plot`.

    Examples
    --------
    >>> band = roc_band([0] * 20 + [1] * 20, range(40))
    >>> band.high(0.5) == 1 and 0.5 < band.low(0.5) < 1
    True
    """
    check_fraction("confidence_level", confidence_level)
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    m, n = np.multiply(sample.class_sizes, compute_observation_weights(sample)).round().astype(int)
    deviance = compute_critical_deviance(int(m), int(n), confidence_level)
    low, high = compute_band_edges(build_empirical_curve(sample.rank()), m, n, deviance)
    return RocBand(low, high, confidence_level, **sample.counts)


def compute_band_edges(
    curve: RocCurve, n_negative: int, n_positive: int, deviance: float
) -> tuple[RocCurve, RocCurve]:
    positions = vertices = curve.fpr + curve.tpr
    if positions.size > MAX_CONFIDENCE_REGIONS:  # favour the ends, where the regions are smallest
        fractions = np.sin(np.linspace(0, np.pi / 2, MAX_CONFIDENCE_REGIONS)) ** 2
        vertices = positions[(fractions * (positions.size - 1)).round().astype(int)]
    centres = np.union1d(vertices, np.linspace(0, 2, 41))  # ties leave long segments to fill
    fpr, tpr = (np.interp(centres, positions, rates) for rates in (curve.fpr, curve.tpr))

    def compute_upper_edge(fpr: Floats, tpr: Floats) -> RocCurve:
        x = 1 - _invert_divergence(1 - fpr, deviance * DEVIANCE_FRACTIONS / (2 * n_negative))
        y = _invert_divergence(tpr, deviance * (1 - DEVIANCE_FRACTIONS) / (2 * n_positive))
        order = np.lexsort((y, x))
        on_envelope = order[y[order] == np.maximum.accumulate(y[order])]
        return RocCurve.from_points(x[on_envelope], y[on_envelope], method="band")

    reflected = compute_upper_edge(1 - fpr, 1 - tpr)
    low = RocCurve(1 - reflected.fpr[::-1], 1 - reflected.tpr[::-1], "band")
    return low, compute_upper_edge(fpr, tpr)


def _invert_divergence(proportions: Floats, divergences: Floats) -> Floats:
    """Return the rate above each proportion at each Kullback-Leibler divergence, flattened."""
    distinct, inverse = np.unique(proportions, return_inverse=True)
    p = distinct.clip(1e-300, 1 - 1e-15)[:, None]
    target = divergences.clip(1e-12) - p * np.log(p) - (1 - p) * np.log1p(-p)
    # The divergence is convex in x = -log(1 - rate), so Newton's method converges from above.
    x = target / (1 - p)
    for _ in range(60):
        rate = -np.expm1(-x)
        step = ((1 - p) * x - p * np.log(rate) - target) / (1 - p / rate)
        x -= step
        if (step * (1 - rate) < 1e-9).all():
            break
    return np.maximum(-np.expm1(-x), distinct[:, None])[inverse].ravel()  # 1 stays exactly 1


def _is_below(curve: RocCurve, other: RocCurve) -> bool:
    first = rotate_curve(curve.fpr, curve.tpr)
    second = rotate_curve(other.fpr, other.tpr)
    knots = np.concatenate([first[0], second[0]])
    return bool((np.interp(knots, *first) <= np.interp(knots, *second) + 1e-9).all())


@lru_cache(maxsize=256)
def compute_critical_deviance(n_negative: int, n_positive: int, confidence_level: float) -> float:
    smaller, larger = sorted([n_negative, n_positive])
    scale = max(min((smaller + larger) / MAX_PERMUTED_SIZE, smaller / MIN_PERMUTED_CLASS_SIZE), 1)
    sizes = round(smaller / scale), min(round(larger / scale), MAX_PERMUTED_SIZE)
    null = _simulate_deviances(*sizes)
    tail_start = float(null[round((1 - MIN_SIMULATED_TAIL) * PERMUTATION_COUNT)])
    low = 0.0
    high = 100.0
    for _ in range(40):
        deviance = (low + high) / 2
        crossing_rate = _compute_crossing_rate(deviance)
        coverage = int(null.searchsorted(deviance, "right")) / PERMUTATION_COUNT
        if deviance > tail_start > 0:
            coverage = 1 - MIN_SIMULATED_TAIL * crossing_rate / _compute_crossing_rate(tail_start)
        if coverage * exp(-2 * log(scale) * crossing_rate) < confidence_level:
            low = deviance
        else:
            high = deviance
    return high * CHORD_CORRECTION


def _compute_crossing_rate(deviance: float) -> float:
    """Return the expected exceedances per unit of log odds (Miller and Siegmund 1982)."""
    return sqrt(max(deviance, 1) / (2 * pi)) * exp(-deviance / 2)


@lru_cache(maxsize=256)
def _simulate_deviances(m: int, n: int) -> Floats:
    """Return, sorted, the deviance at which each permutation's band contains the diagonal.

    It is the maximum distance between the pooled log likelihood and the greatest convex minorant
    of the vertices' log likelihoods.
    """
    size = m + n
    labels = np.tile(np.arange(size) < m, (PERMUTATION_COUNT, 1))
    counts = sum_prefixes(np.random.default_rng(0).permuted(labels, axis=1))
    first, second = (xlogy(np.arange(k + 1), np.arange(k + 1) / k) for k in (m, n))
    separate = (first + first[::-1])[counts] + (second + second[::-1])[np.arange(size + 1) - counts]
    from scipy.optimize import isotonic_regression  # a fifth of a second, which few runs need

    # The minorant's slopes are an isotonic regression. Offsets separate the permutations.
    offsets = 100.0 * np.arange(PERMUTATION_COUNT)[:, None]
    fitted = isotonic_regression((np.diff(separate) + offsets).ravel()).x
    slopes = fitted.reshape(PERMUTATION_COUNT, size) - offsets
    intercepts = slopes.cumsum(axis=1) - slopes * np.arange(1, size + 1)
    return np.sort(2 * (intercepts + size * np.log1p(np.exp(slopes))).max(axis=1))
