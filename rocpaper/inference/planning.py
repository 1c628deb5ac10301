"""Sample size and power for the default tests and intervals."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import ceil, exp, isnan, nan, sqrt
from typing import Any

import numpy as np
from scipy.special import bdtrc, bdtrik, ndtri

from rocpaper._arrays import Floats
from rocpaper._docstrings import document
from rocpaper._formatting import format_percent
from rocpaper._validation import BinarySample
from rocpaper.errors import InfeasibleDesignError, InputError, Param, check_count, check_fraction
from rocpaper.inference.difference_tests import SignFlipTest
from rocpaper.inference.limits import Confidence
from rocpaper.inference.power import compute_binormal_sd, solve_equation
from rocpaper.inference.proportions import compute_exact_interval
from rocpaper.inference.score_test import AucScoreTest
from rocpaper.inference.variance import estimate_aucs

MAX_POSITIVES = 10**6
MAX_RATIO = 100
PILOT_REPLICATES = 300
FINAL_REPLICATES = 4000
WIDTH_REPLICATES = 400
BLOCK_SCORES = 60_000  # simulated at once
# A study that exceeds both is simulated at a reduced size, with a correspondingly larger effect.
MAX_SIMULATED_SIZE = 1000
MAX_SIMULATED_CLASS_SIZE = 200
MAX_SIMULATED_RATIO = 5
ENTRIES = {"prevalence": "prevalence : float, optional\n    Proportion of cases, for `n_total`.\n"}


@dataclass(frozen=True, repr=False)
class Plan:
    """A sample size, with the `power` of its test or the mean `width` of its interval.

    `standard_error` is the Monte Carlo error of that value, and `question` holds the assumptions.
    `formula` has the same sizes and outcomes by a published large-sample formula, its `source`.
    """

    n_positive: int
    n_negative: int
    n_total: int
    power: float
    width: float
    standard_error: float
    question: dict[str, Any]
    formula: dict[str, Any]

    def __repr__(self) -> str:
        measure, value, null, is_paired = list(self.question.values())[:4]
        prevalence, alpha, alternative = list(self.question.values())[-3:]
        premise = f"True {'AUC' if measure == 'area' else measure} {value:g}"
        premise += f" against {null:g}" if is_paired or isnan(self.width) else ""
        premise += f" with correlation {self.question['correlation']:g}" if is_paired else ""
        premise += f", prevalence {format_percent(prevalence)}" if prevalence else ""
        sides = "two-sided" if alternative == "two-sided" else "one-sided"
        method = "Exact binomial interval at a prespecified cut-off"
        if measure == "area":
            method = f"Default method, simulated (Monte Carlo SE {self.standard_error:.2g})"
        lines = [f"{premise}, {sides} significance level {format_percent(alpha)}."]
        for title, answer in ((method, vars(self)), (self.formula["source"], self.formula)):
            sizes = [f"{answer['n_positive']:,} cases", f"{answer['n_negative']:,} controls"]
            size = f"{' and '.join(sizes)}, {answer['n_total']:,} in total"
            size = size if prevalence or measure == "area" else sizes[measure == "specificity"]
            width = f"{format_percent(1 - alpha)} CI width {answer['width']:.3f}"
            outcome = f"power {answer['power']:.1%}" if isnan(self.width) else width
            lines.append(f"{title}:\n  {size}; {outcome}")
        return "\n".join(lines)


@document("Obuchowski and McClish 1997", "methods.md#Planning", entries=ENTRIES)
def plan_auc(
    auc: float,
    *,
    null: float = 0.5,
    other_auc: float | None = None,
    correlation: float = 0.0,
    power: float = 0.8,
    width: float | None = None,
    n_positive: int | None = None,
    ratio: float | None = None,
    prevalence: float | None = None,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    rng: Any = 0,
) -> Plan:
    """Find by simulation the sample size for one AUC, or for the difference of two paired AUCs.

    Parameters
    ----------
    null : float, default=0.5
        AUC under the null hypothesis.
    other_auc : float, optional
        AUC of a second marker on the same subjects, in place of `null`.
    correlation : float, default=0
        Within-class correlation of the two markers. The default is conservative.

    Returns
    -------
    Plan
        With `n_positive`, `n_negative`, `n_total`, their `power` or `width`, and a `formula`.

    Examples
    --------
    >>> plan_auc(0.8).n_positive
    14
    """
    target = _check_design(power, width, n_positive, ratio, prevalence, alpha, alternative)
    tail = Confidence(1 - alpha, alternative).one_sided_alpha
    ratio = min(max(target["ratio"], 1 / MAX_RATIO), MAX_RATIO)  # further subjects add little power
    for name, value in (("auc", auc), ("null", null), ("other_auc", other_auc or 0.5)):
        check_fraction(name, value)
    is_paired = other_auc is not None
    if is_paired and null != 0.5:
        raise InputError(t"Pass either {Param('null')} or {Param('other_auc')}, and not both.")
    if not -1 < correlation < 1 or (correlation and not is_paired):
        raise InputError(t"{Param('correlation')} requires {Param('other_auc')}, and |r| < 1.")
    null = null if other_auc is None else other_auc
    if width is None:
        _check_effect(auc, null, alternative)
    design = _BinormalDesign(auc, null, is_paired, correlation, ratio, tail, width is not None)
    seed = int(np.random.default_rng(rng).integers(2**63))
    simulate = cache(lambda n, size: design.simulate(n, WIDTH_REPLICATES if width else size, seed))

    def compute_growth_factor(n: int, replicates: int) -> float:
        outcome, _ = simulate(n, replicates)
        if width is not None:
            return (outcome / width) ** 2
        effect = max(ndtri(min(outcome, 0.999)) - ndtri(tail), 0.5)
        return ((ndtri(power) - ndtri(tail)) / effect) ** 2

    n = n_positive or _search_size(compute_growth_factor, minimum=ceil(2 / min(ratio, 1)))
    question = dict(measure="area", value=auc, against=null, paired=is_paired)
    question |= {"correlation": correlation} | target
    formula = ("Obuchowski and McClish (1997)", *design.compute_variances())
    return _build_plan(question, n, *simulate(n, FINAL_REPLICATES), formula)


@document("Blaker 2000", "Buderer 1996", "Zhou et al. 2011", entries=ENTRIES)
def plan_sensitivity(
    sensitivity: float | None = None,
    *,
    specificity: float | None = None,
    null: float | None = None,
    power: float = 0.8,
    width: float | None = None,
    n_positive: int | None = None,
    ratio: float | None = None,
    prevalence: float | None = None,
    alpha: float = 0.05,
    alternative: str = "two-sided",
) -> Plan:
    """Find the sample size for the sensitivity or the specificity of a prespecified threshold.

    Parameters
    ----------
    sensitivity : float, optional
        True sensitivity, which determines the number of cases.
    specificity : float, optional
        True specificity, in place of `sensitivity`. It determines the number of controls.
    null : float, optional
        Its value under the null hypothesis.

    Returns
    -------
    Plan
        As from `plan_auc`, with the exact `power`. Every larger size suffices too.

    Examples
    --------
    >>> plan_sensitivity(0.9, null=0.75).n_positive
    58
    """
    target = _check_design(power, width, n_positive, ratio, prevalence, alpha, alternative)
    confidence = Confidence(1 - alpha, alternative)
    if (sensitivity is None) == (specificity is None):
        raise InputError(t"Pass either {Param('sensitivity')} or {Param('specificity')}.")
    measure = "sensitivity" if specificity is None else "specificity"
    rate: Any = sensitivity if specificity is None else specificity
    check_fraction(measure, rate)
    if (null is None) == (width is None):
        raise InputError(t"Pass either {Param('null')} or {Param('width')}.")
    if null is not None:
        check_fraction("null", null)
        _check_effect(rate, null, alternative)

    def compute_outcome(n: Any) -> Any:
        if null is None:
            _, low, high = compute_exact_interval(rate * n, n, confidence)
            return high - low
        p1, p0 = (rate, null) if rate > null else (1 - rate, 1 - null)
        # The first count whose interval excludes p0 is near that of the one-sided binomial test.
        start = np.floor(np.nan_to_num(bdtrik(1 - confidence.one_sided_alpha, n, p0)))
        counts = np.add.outer(np.arange(-2, 3), start).clip(0, n)
        is_accepted = compute_exact_interval(counts, n, confidence)[1] <= p0
        return bdtrc(np.where(is_accepted, counts, 0).max(axis=0), n, p1)

    def is_sufficient(n: Any) -> Any:
        return compute_outcome(n) >= power if width is None else compute_outcome(n) <= width

    n = n_positive
    if n and measure == "specificity":
        n = ceil(n * target["ratio"] - 1e-9)
    if n is None:
        n = bisect_left(range(MAX_POSITIVES + 1), True, 1, key=is_sufficient)
        _check_size(n)
        # Binomial power rises in a sawtooth, and must suffice at every larger size too.
        span = ceil(4 * sqrt(n / (rate * (1 - rate))))
        sizes = np.arange(n - 1 or 1, n + min(span, 2 * n + 100))
        n = int(sizes[~is_sufficient(sizes)].max(initial=0)) + 1
    question = dict(measure=measure, value=rate, against=null, paired=False) | target
    source = "Zhou et al. (2011)" if width is None else "Buderer (1996)"
    formula = (source, *(p * (1 - p) for p in (null or rate, rate)))
    return _build_plan(question, n, float(compute_outcome(n)), 0.0, formula)


def _build_plan(question: dict, n: int, outcome: float, error: float, formula: tuple) -> Plan:
    """`formula` is a source, and its null and true variances for one subject of the `n`."""
    ratio, width = question["ratio"], question["width"]
    alpha, alternative = question["alpha"], question["alternative"]

    def describe_answer(n: int, outcome: float) -> dict[str, Any]:
        sizes = (n, ceil(n * ratio - 1e-9))
        if question["measure"] == "specificity":
            sizes = (question["n_positive"] or ceil(n / ratio - 1e-9), n)
        answer = dict(n_positive=sizes[0], n_negative=sizes[1], n_total=sum(sizes))
        return answer | {"power": nan if width else outcome, "width": outcome if width else nan}

    size = question["n_positive"] and n
    if width:
        unit_width = 2 * Confidence(1 - alpha, alternative).critical_z * sqrt(formula[2])
        size = size or ceil((unit_width / width) ** 2)
        answer = describe_answer(size, unit_width / sqrt(size))
    else:
        effect = (question["value"] - question["against"], sqrt(formula[1]), sqrt(formula[2]))
        size = size or ceil(solve_equation(*effect, None, question["power"], alpha, alternative)[0])
        answer = describe_answer(size, solve_equation(*effect, size, None, alpha, alternative)[1])
    answer["source"] = f"Formula of {formula[0]}"
    fields: Any = describe_answer(n, outcome) | {"standard_error": error}
    return Plan(**fields, question=question, formula=answer)


@dataclass(frozen=True)
class _BinormalDesign:
    """Normal scores with equal variances."""

    auc: float
    null: float
    is_paired: bool
    correlation: float
    ratio: float
    one_sided_alpha: float
    measures_width: bool

    def simulate(self, n_positive: int, replicates: int, seed: int) -> tuple[float, float]:
        """Return the power or the mean width, and its Monte Carlo error."""
        rng = np.random.default_rng(seed)
        sizes = (ceil(n_positive * self.ratio), n_positive)
        scale = max(min(sum(sizes) / MAX_SIMULATED_SIZE, min(sizes) / MAX_SIMULATED_CLASS_SIZE), 1)
        scaled = np.round(np.divide(sizes, scale))
        # Beyond a few times the smaller class, the larger one adds cost and little precision.
        capped = scaled.clip(max=max(MAX_SIMULATED_SIZE, MAX_SIMULATED_RATIO * scaled.min()))
        scale *= (1 / capped).sum() / (1 / scaled).sum()
        is_positive = np.repeat([False, True], capped.astype(int))
        midpoint = (self.auc + self.null) / 2
        half_effect = (self.auc - self.null) / 2 * (1 if self.measures_width else sqrt(scale))
        aucs = np.clip([midpoint + half_effect, midpoint - half_effect], 1e-9, 1 - 1e-9)
        shifts = sqrt(2) * ndtri(aucs)[: 1 + self.is_paired, None] * is_positive
        block_size = BLOCK_SCORES // shifts.size + 1

        def simulate_block(start: int) -> Floats:
            noise = rng.normal(size=(min(block_size, replicates - start), *shifts.shape))
            noise[:, 1:] *= sqrt(1 - self.correlation**2)
            noise[:, 1:] += self.correlation * noise[:, :1]
            scores = (noise + shifts).swapaxes(0, 1)
            return self._analyse(BinarySample(is_positive, list(scores)), aucs[1])

        outcomes = np.hstack(
            list(map(simulate_block, range(0, replicates, block_size))), dtype=float
        )
        outcomes /= sqrt(scale) if self.measures_width else 1
        return float(outcomes.mean()), float(outcomes.std() / sqrt(replicates))

    def compute_variances(self) -> tuple[float, float]:
        """Return the large-sample variances for one positive, under the null and the true AUCs."""
        null, true = (compute_binormal_sd(auc, self.ratio) ** 2 for auc in (self.null, self.auc))
        if not self.is_paired:
            return null, true
        a, b = sqrt(2) * ndtri([self.auc, self.null])
        r = self.correlation
        terms = (8 * r + a * b * r**2) * (1 + 1 / self.ratio)
        covariance = 0.0099 * exp(-(a * a + b * b) / 4) * terms
        return 2 * (max(null, true) - covariance), null + true - 2 * covariance

    def _analyse(self, sample: BinarySample, null: float) -> Any:
        influence = estimate_aucs(sample)
        alpha = self.one_sided_alpha
        is_greater = self.auc > self.null
        if self.is_paired:
            paired = SignFlipTest.from_influence(influence, 0, 1)
            if self.measures_width:
                return np.ptp(np.clip(paired.compute_limits(alpha), -1, 1), axis=0)
            return (paired.one_sided_pvalue < alpha) & ((paired.difference > 0) == is_greater)
        test = AucScoreTest.from_influence(influence)
        if self.measures_width:
            return test.compute_upper_limit(alpha) - test.compute_lower_limit(alpha)
        if is_greater:
            return test.compute_pvalue(null) < alpha
        return test.reflect().compute_pvalue(1 - null) < alpha


def _search_size(compute_growth_factor: Callable[[int, int], float], minimum: int) -> int:
    def is_sufficient(size: int) -> bool:
        return compute_growth_factor(size, FINAL_REPLICATES) <= 1

    n = max(30, minimum)
    for replicates in [PILOT_REPLICATES] * 12 + [FINAL_REPLICATES]:
        proposal = max(ceil(n * compute_growth_factor(n, replicates)), minimum)
        _check_size(proposal)
        n = proposal if replicates == FINAL_REPLICATES or abs(proposal - n) > n / 5 + 1 else n
    while not is_sufficient(n):
        n += ceil(n / 50)
    # In a small study, power changes sharply with each subject and the search can overshoot.
    if minimum < n <= 100 and is_sufficient(n - 1):
        return bisect_left(range(n), True, minimum, key=is_sufficient)
    return n


def _check_design(
    power: float,
    width: Any,
    n_positive: Any,
    ratio: Any,
    prevalence: Any,
    alpha: float,
    alternative: str,
) -> dict[str, Any]:
    """Validate the common parameters, and return them with the `ratio` in effect."""
    check_fraction("alpha", alpha)
    if not alpha < power <= 0.99:
        raise InputError(t"{Param('power')} must be in ({alpha}, 0.99]; got {power!r}.")
    if width is not None:
        check_fraction("width", width)
    if prevalence is not None:
        if ratio is not None:
            raise InputError(t"Pass either {Param('ratio')} or {Param('prevalence')}.")
        check_fraction("prevalence", prevalence)
        ratio = (1 - prevalence) / prevalence
    elif not 1 / MAX_RATIO <= (ratio := 1.0 if ratio is None else ratio) <= MAX_RATIO:
        raise InputError(t"{Param('ratio')} must be in [1/{MAX_RATIO}, {MAX_RATIO}]; got {ratio}.")
    if n_positive is not None:
        check_count("n_positive", n_positive, ceil(2 / min(ratio, 1)), MAX_POSITIVES)
    target = dict(power=power, width=width, n_positive=n_positive, ratio=ratio)
    return target | dict(prevalence=prevalence, alpha=alpha, alternative=alternative)


def _check_effect(value: float, null: float, alternative: str) -> None:
    if value == null or alternative == ("less" if value > null else "greater"):
        relation = alternative.replace("two-sided", "other")
        raise InfeasibleDesignError(f"No study can show that {value} is {relation} than {null}.")


def _check_size(n_positive: int) -> None:
    if n_positive > MAX_POSITIVES:
        raise InfeasibleDesignError(f"The study would require more than {MAX_POSITIVES:,} cases.")
