"""The variance-scaled score test of one AUC, and its interval. Chapter 10 has the equations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scipy.special import betainc, betaincinv, ndtri

from rocpaper._arrays import divide, find_root, maximum, minimum, select, to_builtin
from rocpaper.inference.limits import compute_binomial_size, compute_placement_factor
from rocpaper.inference.variance import AucInfluence

# The loss in placement value of a misclassified subject who was not sampled: between the 0.5 of a
# binary marker and the worst case of 1. Chapter 10 compares it with other values.
UNOBSERVED_LOSS = 0.75


@dataclass(frozen=True)
class AucScoreTest:
    """Each field is a number, or an array for a batch of samples."""

    estimate: Any
    sizes: tuple[Any, Any]  # effective sample sizes
    variance_scale: Any  # relative to Newcombe's model
    variance: Any
    variance_slope: Any  # with respect to the true AUC, estimated from the skewness
    unobserved_loss: float = UNOBSERVED_LOSS

    @classmethod
    def from_influence(cls, influence: AucInfluence, marker: int = 0) -> AucScoreTest:
        auc = influence.aucs[marker]
        sizes, variances, third_moment = influence.get_moments(marker)
        variance = sum(variances)
        slope = divide(third_moment, select(variance > 1e-30, variance, 0))
        return cls(auc, sizes, _estimate_variance_scale(auc, variances, sizes), variance, slope)

    def reflect(self) -> AucScoreTest:
        return replace(self, estimate=1 - self.estimate, variance_slope=-self.variance_slope)

    def inflate_variance(self, factor: float) -> AucScoreTest:
        sizes = (self.sizes[0] / factor, self.sizes[1] / factor)
        slope = self.variance_slope * factor
        return replace(self, sizes=sizes, variance=self.variance * factor, variance_slope=slope)

    def compute_pvalue(self, null_auc: float) -> Any:
        """Return the one-sided p-value for the alternative that the AUC exceeds `null_auc`."""
        jeffreys = self._compute_tail(null_auc)
        # The sample may have missed a proportion of misclassified subjects in the smaller class.
        proportion = minimum(divide(self.estimate - null_auc, self._max_loss), 1)
        floor = (1 - maximum(proportion, 0)) ** (self._min_size + 0.5) / 2
        return maximum(select(null_auc < self.estimate, minimum(jeffreys, 0.5), jeffreys), floor)

    def compute_lower_limit(self, one_sided_alpha: float) -> Any:
        if one_sided_alpha > 0.5:
            return self.compute_upper_limit(1 - one_sided_alpha)
        z = float(ndtri(one_sided_alpha))

        def compute_excess(auc: Any) -> Any:  # nearly linear on the normal scale
            return to_builtin(ndtri(minimum(maximum(self._compute_tail(auc), 1e-300), 0.999))) - z

        proportion = 1 - (2 * one_sided_alpha) ** (1 / (self._min_size + 0.5))
        high = self.estimate - self._max_loss * proportion
        # No limit is below this one, which is for the largest variance and a smaller alpha.
        low = to_builtin(
            betaincinv(*self._compute_shapes(self._min_size), one_sided_alpha**2 / 100)
        )
        return find_root(compute_excess, minimum(low, high), high)

    def compute_upper_limit(self, one_sided_alpha: float) -> Any:
        return 1 - self.reflect().compute_lower_limit(one_sided_alpha)

    def compute_limits(self, one_sided_alpha: float) -> tuple[Any, Any]:
        return self.compute_lower_limit(one_sided_alpha), self.compute_upper_limit(one_sided_alpha)

    @cached_property
    def _min_size(self) -> Any:
        return minimum(*self.sizes)

    @property
    def _max_loss(self) -> Any:
        return minimum(self.estimate, self.unobserved_loss * (1 + 1 / self._min_size))

    def _compute_shapes(self, size: Any) -> tuple[Any, Any]:
        return self.estimate * size + 0.5, (1 - self.estimate) * size + 0.5

    def _compute_tail(self, auc: Any) -> Any:
        """Return Jeffreys' posterior mass below `auc`, at the estimate's variance under `auc`."""
        step = auc - self.estimate
        size = compute_binomial_size(*self.sizes, auc) / self.variance_scale
        tilted_variance = self.variance + self.variance_slope * step - step * step / self._min_size
        size = minimum(size, divide(auc * (1 - auc), tilted_variance, size))
        size = maximum(size, self._min_size)  # the variance bound of Birnbaum and Klose (1957)
        return to_builtin(betainc(*self._compute_shapes(size), auc))


def _estimate_variance_scale(auc: Any, variances: list[Any], sizes: tuple[float, ...]) -> Any:
    """Return the observed variance relative to Newcombe's, shrunk by one subject in each class.

    The data have less weight near an AUC of 0 or 1, where few placement values differ.
    """
    pooled = modelled = 0.0
    for variance, size, other_size in zip(variances, sizes, sizes[::-1], strict=True):
        model = ((other_size - 1) * compute_placement_factor(auc) + 0.5) / (size * other_size)
        pooled += (model + 4 * size * variance) / (1 + 4 * (size - 1) * auc * (1 - auc))
        modelled += model
    return pooled / modelled
