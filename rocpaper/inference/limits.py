"""Confidence levels, the fields that interval results share, and score limits for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from rocpaper._arrays import maximum, minimum, select, to_builtin
from rocpaper._formatting import format_count, format_interval
from rocpaper.curve import Range
from rocpaper.errors import check_choice, check_fraction

NORMAL = NormalDist()


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    n_negative: int
    n_positive: int
    n_dropped: int = 0

    def format_sizes(self) -> str:
        positives = format_count(self.n_positive, "positive")
        negatives = format_count(self.n_negative, "negative")
        dropped = f"; {format_count(self.n_dropped, 'incomplete row')} dropped"
        return f"{positives} and {negatives}{dropped if self.n_dropped else ''}."


@dataclass(frozen=True, kw_only=True, repr=False)
class IntervalResult(Result):
    low: float
    high: float
    confidence_level: float

    def format_interval(self) -> str:
        return format_interval(self.low, self.high, self.confidence_level)


@dataclass(frozen=True)
class Confidence:
    level: float = 0.95
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        check_fraction("confidence_level", self.level)
        check_choice("alternative", self.alternative, ("two-sided", "greater", "less"))

    @property
    def one_sided_alpha(self) -> float:
        return (1 - self.level) / (2 if self.alternative == "two-sided" else 1)

    @property
    def critical_z(self) -> float:
        return -NORMAL.inv_cdf(self.one_sided_alpha)

    def build_fields(self, limits: Iterable[float], bounds: Range = (0.0, 1.0)) -> dict[str, Any]:
        """Return a result's interval fields, clipped to `bounds` and one-sided if required."""
        low, high = (to_builtin(minimum(maximum(limit, bounds[0]), bounds[1])) for limit in limits)
        low = bounds[0] if self.alternative == "less" else low
        high = bounds[1] if self.alternative == "greater" else high
        return {"low": low, "high": high, "confidence_level": self.level}


def compute_wilson_limit(proportion: Any, size: Any, z: float) -> Any:
    """Return the upper limit if `z` is positive, and otherwise the lower one."""
    shrinkage = z * z / size
    half_width = z * ((proportion * (1 - proportion) + shrinkage / 4) / size) ** 0.5
    return (proportion + shrinkage / 2 + half_width) / (1 + shrinkage)


def compute_placement_factor(auc: float) -> float:
    """Return Newcombe's variance of a placement value, divided by auc * (1 - auc)."""
    return ((1 - auc) / (2 - auc) + auc / (1 + auc)) / 2


def compute_binomial_size(n_negative: float, n_positive: float, auc: float) -> float:
    """Return the size of a binomial sample whose proportion has Newcombe's variance of the AUC."""
    divisor = 1 + (n_negative + n_positive - 2) * compute_placement_factor(auc)
    return n_negative * n_positive / divisor


def compute_score_limits(auc: float, z: float, compute_size: Callable[[float], float]) -> Range:
    """Return Wilson's limits for a binomial sample size that depends on the true AUC."""

    def iterate_limit(signed_z: float) -> float:
        limit = auc
        for _ in range(100):  # the size varies slowly, so fixed-point iteration converges
            previous = limit
            limit = minimum(
                maximum(compute_wilson_limit(auc, compute_size(limit), signed_z), 0.0), 1.0
            )
            if not np.count_nonzero(abs(limit - previous) > 1e-13):
                break
        return limit

    return select(auc > 0, iterate_limit(-z), 0.0), select(auc < 1, iterate_limit(z), 1.0)
