"""The large-sample power formulas that pROC uses. `planning` has those of the default methods."""

from dataclasses import dataclass
from math import ceil, exp
from typing import Any

from rocpaper._docstrings import document
from rocpaper._validation import validate_markers
from rocpaper.errors import InputError, check_fraction, check_positive
from rocpaper.inference.limits import NORMAL, Confidence, find_root
from rocpaper.inference.variance import estimate_aucs


@dataclass(frozen=True)
class SampleSize:
    """Class sizes, rounded up from `exact_positive` positives."""

    n_positive: int
    n_negative: int
    exact_positive: float


@dataclass(frozen=True)
class PowerSolution:
    """A solution of the power equation. For two markers, `auc` is the difference of their AUCs."""

    auc: float
    n_positive: float
    n_negative: float
    power: float
    alpha: float


@document("Obuchowski et al. 2004")
def auc_power(
    auc: float,
    n_positive: float,
    n_negative: float,
    *,
    alpha: float = 0.05,
    alternative: str = "two-sided",
) -> float:
    """Return the power of a test against an AUC of 0.5, by pROC's large-sample formula.

    Parameters
    ----------
    n_positive : float
        Number of positives.
    n_negative : float
        Number of negatives.

    Returns
    -------
    float
        The default test's power, which `plan_auc` gives, can be a few points lower.

    Examples
    --------
    >>> round(auc_power(0.8, 15, 15), 2)
    0.87
    """
    check_positive("n_positive", n_positive)
    check_positive("n_negative", n_negative)
    design: dict[str, Any] = dict(ratio=n_negative / n_positive, alpha=alpha)
    return solve_power(auc=auc, n_positive=n_positive, alternative=alternative, **design).power


@document("Obuchowski et al. 2004")
def auc_sample_size(
    auc: float,
    *,
    power: float = 0.8,
    ratio: float = 1.0,
    alpha: float = 0.05,
    alternative: str = "two-sided",
) -> SampleSize:
    """Return the sample size for a test against an AUC of 0.5, by pROC's large-sample formula.

    Returns
    -------
    SampleSize
        With `n_positive` and `n_negative`. `plan_auc` gives those for the default test.

    Examples
    --------
    >>> auc_sample_size(0.8, power=0.9).n_positive
    17
    """
    exact = solve_power(auc=auc, power=power, ratio=ratio, alpha=alpha, alternative=alternative)
    return SampleSize(ceil(exact.n_positive), ceil(exact.n_negative), exact.n_positive)


@document("Obuchowski et al. 2004")
def solve_power(
    *,
    auc: float | None = None,
    n_positive: float | None = None,
    power: float | None = None,
    alpha: float | None = 0.05,
    ratio: float = 1.0,
    alternative: str = "two-sided",
) -> PowerSolution:
    """Solve for whichever of `auc`, `n_positive`, `power` and `alpha` is None.

    Returns
    -------
    PowerSolution
        With all four and `n_negative`, for a test against an AUC of 0.5.

    Examples
    --------
    >>> round(solve_power(n_positive=15, power=0.8).auc, 2)
    0.78
    """
    check_positive("ratio", ratio)
    if [auc, n_positive, power, alpha].count(None) != 1:
        raise InputError("Exactly one of auc, n_positive, power and alpha must be None.")

    def solve_at(auc: float, target_power: float | None) -> PowerSolution:
        check_fraction("auc", auc)
        sds = (compute_binormal_sd(0.5, ratio), compute_binormal_sd(auc, ratio))
        n, *rest = solve_equation(auc - 0.5, *sds, n_positive, target_power, alpha, alternative)
        return PowerSolution(auc, n, n * ratio, *rest)

    if auc is not None:
        return solve_at(auc, power)
    check_fraction("power", power)
    sign = -1 if alternative == "less" else 1

    def compute_excess(effect: float) -> float:
        return solve_at(0.5 + sign * effect, None).power - (power or 0)

    if not compute_excess(0) < 0 < compute_excess(0.5 - 1e-12):
        raise InputError(f"No AUC gives {power=} with {n_positive=}.")
    return solve_at(0.5 + sign * find_root(compute_excess, 0, 0.5 - 1e-12), None)


@document("Obuchowski and McClish 1997")
def pilot_power(
    y_true: Any,
    y_score: Any,
    y_score_2: Any,
    *,
    pos_label: Any = None,
    direction: Any = "higher",
    nan_policy: str = "raise",
    power: float | None = None,
    alpha: float | None = 0.05,
    alternative: str = "two-sided",
) -> PowerSolution:
    """Return the power or sample size of DeLong's paired test, from a pilot study's estimates.

    Parameters
    ----------
    power : float, optional
        Target power. If it is omitted, the result is the power at the pilot's sample size.
    alpha : float or None, default=0.05
        Significance level. None solves for the level that gives `power` at that size.

    Returns
    -------
    PowerSolution
        With `n_positive`, `n_negative`, `power` and `alpha`.

    Examples
    --------
    >>> scores = [[1, 5, 6, 4, 2, 3, 7, 8], [1, 2, 6, 4, 5, 3, 7, 8]]
    >>> pilot_power([0] * 4 + [1] * 4, *scores, power=0.8).n_positive > 4
    True
    """
    if power is None and alpha is None:
        raise InputError("Pass power, alpha or both.")
    markers = {"y_score": y_score, "y_score_2": y_score_2}
    sample = validate_markers(y_true, markers, pos_label, direction, nan_policy)
    pilot = estimate_aucs(sample).require_variance()
    n_negative, n_positive = pilot.sizes
    difference = pilot.aucs[0] - pilot.aucs[1]
    # Under the null hypothesis, both AUCs have the variance of the first.
    null_variance = 2 * pilot.compute_covariance(pilot.get_influence(0), pilot.get_influence(0, 1))
    if null_variance <= 0:
        raise InputError("The null variance is not positive. Swap the markers, or use plan_auc.")
    sds = ((n_positive * null_variance) ** 0.5, (n_positive * pilot.compute_variance(0, 1)) ** 0.5)
    size = n_positive if power is None or alpha is None else None
    size, *rest = solve_equation(difference, *sds, size, power, alpha, alternative)
    return PowerSolution(difference, size, size * n_negative / n_positive, *rest)


def solve_equation(
    difference: float, null_sd: float, sd: float, n: Any, power: Any, alpha: Any, alternative: str
) -> tuple[float, float, float]:
    """Solve for whichever of `n` positives, `power` and `alpha` is None. The SDs are for n = 1."""
    for name, value in (("power", power), ("alpha", alpha)):
        check_fraction(name, 0.5 if value is None else value)
    critical_value = Confidence(1 - (alpha or 0.5), alternative).critical_z * null_sd
    effect = {"two-sided": abs(difference), "greater": difference, "less": -difference}[alternative]
    if n is None:
        if effect <= 0 or power <= alpha:
            raise InputError(f"The AUCs must differ as in {alternative=}, and power exceed alpha.")
        return ((critical_value + NORMAL.inv_cdf(power) * sd) / effect) ** 2, power, alpha
    check_positive("n_positive", n)
    if power is None:
        return n, NORMAL.cdf((effect * n**0.5 - critical_value) / sd), alpha
    one_sided_alpha = NORMAL.cdf((NORMAL.inv_cdf(power) * sd - effect * n**0.5) / null_sd)
    return n, power, one_sided_alpha * (2 if alternative == "two-sided" else 1)


def compute_binormal_sd(auc: float, ratio: float) -> float:
    # The constants are rounded as published, so that the results match other software.
    a_squared = (1.414 * NORMAL.inv_cdf(auc)) ** 2
    return (0.0099 * exp(-a_squared / 2) * (5 * a_squared + 8 + (a_squared + 8) / ratio)) ** 0.5
