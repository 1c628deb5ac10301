"""Compare the AUCs of two markers, of several markers, or of one marker between subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import atanh, tanh
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc

from rocpaper import _validation
from rocpaper._arrays import Array, factorize
from rocpaper._docstrings import document
from rocpaper._formatting import align_rows, format_pvalue
from rocpaper._validation import BinarySample, validate_markers, validate_pair, validate_sample
from rocpaper.curve import Range
from rocpaper.errors import InputError, Param, check_choice, format_values
from rocpaper.inference import fiducial
from rocpaper.inference.auc import build_size_fields
from rocpaper.inference.difference_tests import (
    MoverTest,
    SignFlipTest,
    WaldTest,
    estimate_correlation,
)
from rocpaper.inference.fiducial import CurveRegion, ProfileTest
from rocpaper.inference.limits import NORMAL, Confidence, IntervalResult
from rocpaper.inference.multiplicity import adjust_holm
from rocpaper.inference.partial import BootstrapSample, estimate_region, to_seed
from rocpaper.inference.score_test import AucScoreTest
from rocpaper.inference.variance import AucInfluence, estimate_aucs

TEST_METHODS = ("auto", "published", "delong")
MAX_SUBGROUPS = 30


@dataclass(frozen=True, repr=False)
class Comparison(IntervalResult):
    """The first AUC minus the second. `standard_error` is DeLong's, or Obuchowski's.

    For a `part` of the curves, `aucs` are its two values and `standard_error` is that of the draws.
    """

    aucs: tuple[float, float]
    difference: float
    standard_error: float
    statistic: float
    df: float
    pvalue: float
    method: str
    covariance: float = 0.0
    part: CurveRegion | None = None

    def __repr__(self) -> str:
        return (
            f"{self.part.title if self.part else 'AUC'} {self.aucs[0]:.3f} against "
            f"{self.aucs[1]:.3f}: difference {self.difference:.3f}, {self.format_interval()}, "
            f"{format_pvalue(self.pvalue)} ({self.method})\n{self.format_sizes()}"
        )


@dataclass(frozen=True, repr=False)
class JointComparison:
    """A test that all AUCs are equal, and the pairwise tests with Holm-adjusted p-values."""

    aucs: dict[str, float]
    statistic: float
    pvalue: float
    pairs: dict[tuple[str, str], Comparison]
    adjusted_pvalues: dict[tuple[str, str], float]

    @classmethod
    def from_pairs(cls, aucs: dict, pairs: dict[Any, Comparison], n_dropped: int) -> Self:
        """The joint p-value is the smallest adjusted one."""
        pairs = {names: replace(pair, n_dropped=n_dropped) for names, pair in pairs.items()}
        adjusted = adjust_holm(np.array([pair.pvalue for pair in pairs.values()])).tolist()
        statistic = max(abs(pair.statistic) for pair in pairs.values())
        return cls(aucs, statistic, min(adjusted), pairs, dict(zip(pairs, adjusted, strict=True)))

    def __repr__(self) -> str:
        rows: list[list[Any]] = [["pair", "difference", "low", "high", "p", "Holm-adjusted p"]]
        for names, pair in self.pairs.items():
            values = pair.difference, pair.low, pair.high, pair.pvalue, self.adjusted_pvalues[names]
            rows.append([" − ".join(map(str, names)), *values])
        return f"All {len(self.aucs)} AUCs equal: {format_pvalue(self.pvalue)}\n{align_rows(rows)}"


@document("DeLong et al. 1988", "Zou and Donner 2008", "Chapter 10b")
def compare_auc(
    y_true: Any,
    y_score: Any,
    y_score_2: Any,
    *,
    pos_label: Any = None,
    direction: str | Sequence[str] = "higher",
    nan_policy: str = "raise",
    method: str = "auto",
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    cluster: Any = None,
    y_true_2: Any = None,
    cluster_2: Any = None,
    fpr: Range | None = None,
    tpr: Range | None = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    rng: Any = 0,
) -> Comparison:
    """Test whether two AUCs are equal, with a confidence interval for their difference.

    Parameters
    ----------
    cluster_2 : array_like, optional
        Clusters of the second sample.
    specificity : float, optional
        Compare the sensitivities at this specificity instead.
    sensitivity : float, optional
        Compare the specificities at this sensitivity instead.

    Returns
    -------
    Comparison
        With both `aucs`, the `difference` (first minus second), `low`, `high` and `pvalue`.

    Examples
    --------
    >>> compare_auc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], [2, 4, 6, 1, 3, 5]).difference > 0
    True
    """
    check_choice("method", method, TEST_METHODS)
    confidence = Confidence(confidence_level, alternative)
    inputs = ((y_true, y_true_2), (y_score, y_score_2), pos_label, direction, nan_policy)
    samples = validate_pair(*inputs, (cluster, cluster_2))
    if region := _select_region(fpr, tpr, specificity, sensitivity):
        if method == "delong":
            raise InputError("method='delong' compares only total AUCs. Use 'auto' or 'published'.")
        is_paired = len(samples) == 1
        markers = [samples[0].select_marker(index) for index in (0, 1)] if is_paired else samples
        seed = to_seed(rng)  # which pairs the two markers' resamples
        a, b = (estimate_region(region, marker, method, confidence, seed) for marker in markers)
        result = compare_regions(a, b, confidence, is_paired)
    elif len(samples) == 1:
        influence = estimate_aucs(samples[0]).require_variance()
        result = compare_paired(influence, 0, 1, method, confidence)
    else:
        first, second = (estimate_aucs(sample).require_variance() for sample in samples)
        result = compare_unpaired(first, second, method, confidence)
    return replace(result, n_dropped=sum(sample.n_dropped for sample in samples))


def _select_region(fpr: Any, tpr: Any, specificity: Any, sensitivity: Any) -> CurveRegion | None:
    if sum(value is not None for value in (fpr, tpr, specificity, sensitivity)) > 1:
        raise InputError("Pass only one of fpr, tpr, specificity and sensitivity.")
    if specificity is not None:
        return CurveRegion.from_point("specificity", specificity)
    if sensitivity is not None:
        return CurveRegion.from_point("sensitivity", sensitivity)
    return None if fpr is None and tpr is None else CurveRegion.from_range(fpr, tpr)


@document("DeLong et al. 1988", "Holm 1979")
def compare_markers(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str | Sequence[str] = "higher",
    nan_policy: str = "raise",
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
) -> JointComparison:
    """Compare the AUCs of several markers on their complete observations.

    Parameters
    ----------
    y_score : dict or DataFrame
        One column for each marker.
    method : {"auto", "published", "delong"}, default="auto"
        Under "auto", the joint p-value is the smallest adjusted one. Otherwise, it is that of
        DeLong's chi-square test, as in Stata's roccomp.

    Returns
    -------
    JointComparison
        With the `aucs`, a joint `pvalue`, the `pairs` and their `adjusted_pvalues`.

    Examples
    --------
    >>> compare_markers([0, 0, 1, 1], {"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).aucs
    {'a': 1.0, 'b': 0.75}
    """
    check_choice("method", method, TEST_METHODS)
    columns = _validation.to_named_columns("y_score", y_score)
    markers = {f"y_score[{name!r}]": values for name, values in columns.items()}
    sample = validate_markers(y_true, markers, pos_label, direction, nan_policy, cluster=cluster)
    influence = estimate_aucs(sample).require_variance()
    pairs = {
        (first, second): compare_paired(influence, i, j, method, Confidence(confidence_level))
        for (i, first), (j, second) in combinations(enumerate(columns), 2)
    }
    aucs = dict(zip(columns, influence.aucs, strict=True))
    result = JointComparison.from_pairs(aucs, pairs, sample.n_dropped)
    if method != "auto" and np.isfinite(result.statistic):
        statistic, pvalue = _compute_chi_square(influence)
        return replace(result, statistic=statistic, pvalue=pvalue)
    return result


def _compute_chi_square(influence: AucInfluence) -> tuple[float, float]:
    markers = range(len(influence.aucs))
    contrasts = [influence.get_influence(marker, marker - 1) for marker in markers[1:]]
    covariance = [[influence.compute_covariance(a, b) for b in contrasts] for a in contrasts]
    # Markers with identical ranks make the covariance singular, and remove a degree of freedom.
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-12 * max(map(influence.compute_variance, markers))
    statistic = float(((np.diff(influence.aucs) @ vectors[:, kept]) ** 2 / values[kept]).sum())
    return statistic, float(chdtrc(kept.sum(), statistic)) if kept.any() else 1.0


@document("Zou and Donner 2008", "Holm 1979")
def compare_groups(
    y_true: Any,
    y_score: Any,
    *,
    by: Any,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
) -> JointComparison:
    """Test whether a marker has the same AUC in each subgroup.

    Parameters
    ----------
    by : array_like of shape (n_samples,)
        Subgroup of each observation. A cluster may span several.

    Returns
    -------
    JointComparison
        With the subgroups' `aucs`, a joint `pvalue`, and the `pairs`.

    Examples
    --------
    >>> compare_groups([0, 0, 1, 1] * 2, [1, 2, 3, 4, 1, 3, 2, 4], by=[*"FFFFMMMM"]).aucs
    {'F': 1.0, 'M': 0.75}
    """
    check_choice("method", method, TEST_METHODS)
    inputs = (y_true, y_score, pos_label, direction, nan_policy)
    sample = validate_sample(*inputs, by=by, cluster=cluster)
    groups = {} if sample.groups is None else split_groups(sample.groups)
    small = [name for name, rows in groups.items() if min(sample.select_rows(rows).unit_counts) < 2]
    if small or len(groups) < 2:
        names = format_values(small or groups)
        raise InputError(f"by requires two groups, each with two subjects per class; got {names}.")
    return compare_subgroups(sample, groups, method, Confidence(confidence_level))


def split_groups(values: Array) -> dict[Any, Array]:
    """Return the mask of each group, keyed by its name."""
    codes = factorize(values)
    if codes.max() >= MAX_SUBGROUPS:
        raise InputError(
            t"{Param('by')} has {codes.max() + 1:,} groups, and the limit is {MAX_SUBGROUPS}. "
            t"Adjust for a numeric covariate or for many small strata instead."
        )
    names = values[np.unique(codes, return_index=True)[1]].tolist()
    return {name: codes == names.index(name) for name in sorted(names, key=str)}


def compare_subgroups(
    sample: BinarySample, groups: dict[Any, Array], method: str, confidence: Confidence
) -> JointComparison:
    influences = {name: estimate_aucs(sample.select_rows(rows)) for name, rows in groups.items()}

    def compare_pair(*names: Any) -> Comparison:
        first, second = (influences[name] for name in names)
        correlation = 0.0
        if sample.clusters is not None:  # a patient can be in both groups, as with two eyes
            totals = np.zeros((2, sample.clusters.max() + 1))
            for row, name in zip(totals, names, strict=True):
                clusters = np.unique(sample.clusters[groups[name]])
                row[clusters] = sum(influences[name].get_influence(0))
            unit_count = min(*first.kish_sizes, *second.kish_sizes)
            correlation = estimate_correlation(totals[0], totals[1], unit_count)
        return compare_unpaired(first, second, method, confidence, correlation)

    aucs = {name: influence.aucs[0] for name, influence in influences.items()}
    pairs = {names: compare_pair(*names) for names in combinations(groups, 2)}
    return JointComparison.from_pairs(aucs, pairs, sample.n_dropped)


def compare_paired(
    influence: AucInfluence, i: int, j: int, method: str, confidence: Confidence
) -> Comparison:
    aucs = (influence.aucs[i], influence.aucs[j])
    variance = influence.compute_variance(i, j)
    wald = WaldTest(aucs[0] - aucs[1], variance)
    test = SignFlipTest.from_influence(influence, i, j) if method == "auto" else wald
    covariance = influence.compute_covariance(*map(influence.get_influence, (i, j)))
    sizes = build_size_fields(influence.sizes)
    return build_comparison(test, aucs, variance, confidence, covariance=covariance, **sizes)


def compare_unpaired(
    first: AucInfluence,
    second: AucInfluence,
    method: str,
    confidence: Confidence,
    correlation: float = 0,
) -> Comparison:
    """Compare two samples, whose `correlation` is zero unless they share clusters."""
    aucs = (first.aucs[0], second.aucs[0])
    variances = (first.compute_variance(0), second.compute_variance(0))
    variance = max(sum(variances) - 2 * correlation * (variances[0] * variances[1]) ** 0.5, 0)
    test: MoverTest | WaldTest
    if method == "auto":
        score_tests = map(AucScoreTest.from_influence, (first, second))
        test = MoverTest(next(score_tests), next(score_tests), correlation)
    else:
        dfs = (sum(first.kish_sizes) - 1, sum(second.kish_sizes) - 1)
        divisor = variances[0] ** 2 / dfs[0] + variances[1] ** 2 / dfs[1]
        welch_df = sum(variances) ** 2 / divisor if divisor > 0 else sum(dfs)
        test = WaldTest(aucs[0] - aucs[1], variance, welch_df)
    sizes = build_size_fields(first.sizes, second.sizes)
    return build_comparison(test, aucs, variance, confidence, **sizes)


def compare_regions(
    first: Any, second: Any, confidence: Confidence, is_paired: bool = True
) -> Comparison:
    """Compare two results of `estimate_region`."""
    fields = build_size_fields(first.sizes, *[] if is_paired else [second.sizes])
    if isinstance(first, BootstrapSample):
        covariance = np.cov(first.draws, second.draws)[0, 1] * is_paired
        variance = max(first.draws.var(ddof=1) + second.draws.var(ddof=1) - 2 * covariance, 0)
        wald = WaldTest(first.estimate - second.estimate, variance)
        fields |= {"covariance": covariance, "part": first.region}
        result = build_comparison(
            wald, (first.estimate, second.estimate), variance, confidence, **fields
        )
        return replace(result, method="bootstrap")
    correlation = 0.0
    if is_paired:
        unit_count = min(first.local_sample_size, second.local_sample_size)
        correlation = estimate_correlation(first.influences, second.influences, unit_count)
        if correlation > 0:  # an overestimate would make the interval too narrow
            correlation = max(tanh(atanh(correlation) - unit_count**-0.5), 0)
    resolution = min(confidence.one_sided_alpha, fiducial.DRAWS_PER_TAIL / fiducial.MIN_DRAWS)
    test = ProfileTest(first.fiducial, second.fiducial, correlation, -NORMAL.inv_cdf(resolution))
    a, b = (float(marker.fiducial.draws.std()) for marker in (first, second))
    fields["covariance"] = correlation * a * b
    values = (first.fiducial.estimate, second.fiducial.estimate)
    variance = max(a * a + b * b - 2 * fields["covariance"], 0)
    return build_comparison(test, values, variance, confidence, part=first.region, **fields)


def build_comparison(
    test: SignFlipTest | MoverTest | WaldTest,
    aucs: tuple[float, float],
    variance: float,
    confidence: Confidence,
    **fields: Any,
) -> Comparison:
    bound = fields["part"].max_value if "part" in fields else 1.0
    limits = test.compute_limits(confidence.one_sided_alpha)
    fields |= confidence.build_fields(limits, (-bound, bound))
    pvalue = test.one_sided_pvalue
    if confidence.alternative == "two-sided":
        pvalue = min(2 * pvalue, 1.0)
    elif (test.difference > 0) != (confidence.alternative == "greater"):
        pvalue = 1 - pvalue
    fields |= {"pvalue": pvalue, "method": "delong" if isinstance(test, WaldTest) else "auto"}
    return Comparison(aucs, test.difference, variance**0.5, test.statistic, test.df, **fields)
