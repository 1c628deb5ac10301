"""Select the optimal threshold, with confidence limits that allow for the selection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, chdtri, ndtr, ndtri, xlogy

from rocpaper import errors
from rocpaper._arrays import Array, Floats, find_run_starts, sum_prefixes
from rocpaper._docstrings import document
from rocpaper._formatting import format_percent, format_threshold_range
from rocpaper._ranking import Ranking
from rocpaper._validation import BinarySample, decode_scores, orient_scores, validate_sample
from rocpaper.errors import InputError, Param, check_choice, check_fraction
from rocpaper.inference import accuracy, proportions
from rocpaper.inference.accuracy import SAMPLE_PREVALENCE, ThresholdResult, flatten_measures
from rocpaper.inference.bootstrap import resample_counts
from rocpaper.inference.fiducial import compute_observation_weights
from rocpaper.inference.limits import Confidence
from rocpaper.inference.partial import OTHER_MEASURE, PointInterval, compute_point_interval

CRITERIA = ("youden", "closest", "cost", "sensitivity", "specificity")
MAX_TESTED_THRESHOLDS = 2048  # per class, in the confidence interval for the threshold
# The moments of the chi distribution with three degrees of freedom.
CHI_MEAN = (8 / np.pi) ** 0.5
CHI_VARIANCE = 3 - 8 / np.pi
MAX_RESAMPLED_ROWS = 10**6  # a large sample has little optimistic bias, and needs few resamples


@dataclass
class Candidates:
    """Each distinct positive score in decreasing order, and then a threshold above every score.

    Any other threshold adds false positives without a true positive.
    """

    scores: Array
    tn: Array
    fn: Array

    @classmethod
    def from_ranking(cls, ranking: Ranking) -> Candidates:
        starts = find_run_starts(ranking.positives)[::-1]
        tn = np.concatenate([ranking.n_below[starts], [ranking.negatives.size]])
        return cls(ranking.positives[starts], tn, np.append(starts, ranking.positives.size))

    def count_positives(self) -> tuple[Array, Array]:
        """Return the false and the true positives."""
        return self.tn[-1] - self.tn, self.fn[-1] - self.fn


def find_minima(losses: Floats) -> Array:
    """Return the mask of the minima along the last axis, up to rounding error."""
    return losses <= losses.min(axis=-1, keepdims=True) * (1 + 1e-14)


@dataclass(frozen=True)
class Criterion:
    name: str
    n_negative: int
    n_positive: int
    prevalence: float | None = None
    cost_ratio: float | None = None
    at_least: float | None = None

    def __post_init__(self) -> None:
        check_choice("criterion", self.name, CRITERIA)
        cost = Param("criterion", "cost")
        if self.cost_ratio is not None and self.name != "cost":
            raise InputError(t"{Param('cost_ratio')} requires {cost}.")
        if (self.at_least is None) == (self.name in ("sensitivity", "specificity")):
            raise InputError(
                t"{Param('at_least')} is required by, and applies only to, "
                t"{Param('criterion', 'sensitivity')} and {Param('criterion', 'specificity')}."
            )
        if self.at_least is not None:
            check_fraction("at_least", self.at_least, inclusive=True)
        if self.prevalence is not None:
            check_fraction("prevalence", self.prevalence)
        is_valid_ratio = self.cost_ratio is None or 0 < self.cost_ratio < np.inf
        if self.name == "cost" and (self.prevalence is None or not is_valid_ratio):
            raise InputError(t"{cost} requires {Param('prevalence')}, {Param('cost_ratio')} > 0.")

    def compute_loss(self, fp: Array, tp: Array) -> Floats:
        m = self.n_negative
        n = self.n_positive
        if self.name == "closest":
            return (fp / m) ** 2 + ((n - tp) / n) ** 2
        if self.at_least is None:
            fn_cost, fp_cost = self.compute_marginal_costs(0, 0)
            return (n - tp) * fn_cost + fp * fp_cost
        # The fractional term breaks ties in favour of the constrained rate.
        if self.name == "sensitivity":
            return np.where(tp / n >= self.at_least, fp + 1 - tp / (n + 1), np.inf)
        return np.where((m - fp) / m >= self.at_least, n - tp + fp / (m + 1), np.inf)

    def compute_marginal_costs(self, fp: int, tp: int) -> tuple[float, float]:
        """Return the increase in loss from one more false negative, and one more false positive."""
        costs = (1.0, 1.0)
        if self.name == "cost" and self.prevalence is not None:
            costs = ((self.cost_ratio or 1.0) * self.prevalence, 1 - self.prevalence)
        elif self.name == "closest":
            costs = ((self.n_positive - tp + 0.5) / self.n_positive, (fp + 0.5) / self.n_negative)
        return costs[0] / self.n_positive, costs[1] / self.n_negative


class Selection:
    """A threshold with `fp` and `tp` that was selected from the data by a `criterion`.

    `weights` are the effective sample sizes per negative and per positive observation.
    """

    def __init__(
        self, ranking: Ranking, criterion: Criterion, fp: int, tp: int, weights: list[float]
    ) -> None:
        self.criterion = criterion
        self.fp = fp
        self.tp = tp
        self.weights = weights
        subsets = [x[:: x.size // MAX_TESTED_THRESHOLDS + 1] for x in ranking.classes]
        self.scores = np.unique(np.concatenate(subsets))
        self.all_fp, self.all_tp = (x.size - x.searchsorted(self.scores) for x in ranking.classes)

    def _compute_critical_value(self, variance_fraction: float, confidence_level: float) -> float:
        """Return the critical value for a rate with this fraction of the criterion's variance.

        Optimistic bias is largest for an uninformative marker, whose standardised criterion at the
        optimum has a chi distribution with three degrees of freedom.
        """
        sd = (1 - variance_fraction + variance_fraction * CHI_VARIANCE) ** 0.5
        adjusted = CHI_MEAN * variance_fraction**0.5 + ndtri(confidence_level) * sd
        bonferroni = -ndtri((1 - confidence_level) / 2 / max(self.scores.size - 1, 1))
        return float(min(adjusted, bonferroni))

    def compute_rate_intervals(self, confidence_level: float, is_cohort: bool) -> dict[str, Any]:
        """Return the apparent rates, with confidence limits for the true ones."""
        m = self.criterion.n_negative
        n = self.criterion.n_positive
        tn = m - self.fp
        fn_cost, fp_cost = self.criterion.compute_marginal_costs(self.fp, self.tp)
        variances = (fp_cost**2 * m / self.weights[0], fn_cost**2 * n / self.weights[1])
        positive_fraction = variances[1] / sum(variances)
        rates = {"sensitivity": (self.tp, n, self.weights[1], positive_fraction)}
        rates["specificity"] = (tn, m, self.weights[0], 1 - positive_fraction)
        if is_cohort:  # these involve both classes, and get the largest adjustment
            rates["ppv"] = (self.tp, self.tp + self.fp, min(self.weights), 1)
            rates["npv"] = (tn, tn + n - self.tp, min(self.weights), 1)
            rates["accuracy"] = (self.tp + tn, m + n, min(self.weights), 1)
        counts, sizes, weights, fractions = np.transpose(list(rates.values()))
        successes = counts * weights
        trials = np.where(sizes, sizes * weights, np.nan)
        confidence = Confidence(confidence_level)
        estimate, low, high = proportions.compute_exact_interval(successes, trials, confidence)
        if self.criterion.at_least is None:
            critical = [self._compute_critical_value(x, confidence_level) for x in fractions]
            shapes = (successes + 0.5, trials - successes + 0.5)
            low = np.minimum(low, betaincinv(*shapes, ndtr(np.negative(critical))))
        else:  # a constrained threshold is an order statistic, which has a beta distribution
            alpha = confidence.one_sided_alpha
            low = proportions.compute_clopper_pearson_limit(successes, trials, alpha)
            high = 1 - proportions.compute_clopper_pearson_limit(trials - successes, trials, alpha)
        intervals = np.where(sizes, [estimate, low, high], np.nan).T
        return dict(zip(rates, intervals, strict=True))

    def compute_threshold_interval(self, confidence_level: float) -> tuple[Array, Array]:
        """Return confidence limits for the optimal threshold. An unbounded one is empty."""
        if self.criterion.at_least is not None:
            alpha = (1 - confidence_level) / 2
            return self._compute_quantile_interval(self.criterion.at_least, alpha)
        # Two thresholds have equal loss if the observations between them have equal total costs.
        fn_cost, fp_cost = self.criterion.compute_marginal_costs(self.fp, self.tp)
        extra_fp = self.all_fp - self.fp
        extra_fn = self.tp - self.all_tp
        n_between = np.abs(extra_fp) + np.abs(extra_fn)
        log_ratio = sum(
            xlogy(count, count / np.maximum(n_between * cost / (fn_cost + fp_cost), 1e-300))
            for count, cost in ((np.abs(extra_fp), fn_cost), (np.abs(extra_fn), fp_cost))
        )
        is_accepted = 2 * min(self.weights) * log_ratio <= chdtri(1, 1 - confidence_level)
        accepted = np.flatnonzero(is_accepted | (fp_cost * extra_fp + fn_cost * extra_fn <= 0))
        if accepted[0] == 0 and accepted[-1] == self.scores.size - 1:
            return self.scores[:0], self.scores[:0]
        low = self.scores[max(accepted[0] - 1, 0) :][:1]  # a threshold above it classifies alike
        with np.errstate(invalid="ignore"):
            is_integer = not (self.scores % 1).any()
        return low + 1 if is_integer and accepted[0] else low, self.scores[accepted[-1:]]

    def _compute_quantile_interval(self, at_least: float, alpha: float) -> tuple[Array, Array]:
        """The optimal threshold is a quantile of one class, which has binomial limits."""
        is_specificity = self.criterion.name == "specificity"
        size = self.criterion.n_negative if is_specificity else self.criterion.n_positive
        correct = size - self.all_fp if is_specificity else self.all_tp
        weight, step = (self.weights[0], 1) if is_specificity else (self.weights[1], -1)
        successes = correct * weight
        failures = (size - correct) * weight
        is_below = (failures > 0) & (betainc(failures, successes + 1, 1 - at_least) <= alpha)
        is_above = (successes > 0) & (betainc(successes, failures + 1, at_least) <= alpha)
        limits = (self.scores[is_below][::step][-1:], self.scores[is_above][::step][:1])
        return limits if is_specificity else limits[::-1]


@dataclass(frozen=True, repr=False)
class Threshold(ThresholdResult):
    """A selected threshold: an observed score, which is itself classified as positive.

    `threshold_low` and `threshold_high` are confidence limits for the population's optimum.
    `sensitivity` and `specificity` are apparent, and their limits in `measures` allow for the
    selection. The out-of-bag rates describe the selection procedure, and not this threshold.
    `ties` holds every optimum, with the strictest first. The threshold is infinite if it is best to
    classify nobody as positive. Under `at_least`, `at_bound` is the curve's point at that value.
    """

    threshold_low: Any
    threshold_high: Any
    out_of_bag_sensitivity: float
    out_of_bag_specificity: float
    ties: tuple[Any, ...]
    at_bound: PointInterval | None
    criterion: str

    @property
    def youden(self) -> float:
        return self.sensitivity + self.specificity - 1

    @property
    def out_of_bag_youden(self) -> float:
        return self.out_of_bag_sensitivity + self.out_of_bag_specificity - 1

    def __repr__(self) -> str:
        others = ", ".join(map(str, self.ties[1:9])) + (", …" if len(self.ties) > 9 else "")
        others = others and f", tied with {others}"
        interval = format_threshold_range(self.threshold_low, self.threshold_high)
        return (
            f"{super().__repr__()}\nSelected by {self.criterion}{others}; "
            f"{format_percent(self.confidence_level)} CI of the optimal threshold: {interval}.\n"
            f"Youden index {self.youden:.3f} apparent, {self.out_of_bag_youden:.3f} out of bag."
        ) + (f"\n{self.at_bound}" if self.at_bound else "")


@document("Youden 1950", "Chapter 10c")
def best_threshold(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    criterion: str = "youden",
    prevalence: float | str | None = None,
    cost_ratio: float | None = None,
    at_least: float | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
    n_resamples: int | None = None,
    rng: Any = 0,
) -> Threshold:
    """Return the observed score that optimises a criterion. Ties go to the strictest.

    Parameters
    ----------
    criterion : {"youden", "closest", "cost", "sensitivity", "specificity"}, default="youden"
        Maximise the Youden index, minimise the distance to (0, 1), minimise the expected cost, or
        optimise one rate subject to the named rate being `at_least` a value.
    cost_ratio : float, optional
        For "cost": the cost of a false negative over that of a false positive, at `prevalence`.
    at_least : float, optional
        Lower bound for "sensitivity" and "specificity".
    method : {"auto", "published"}, default="auto"
        "published" gives the intervals of `accuracy_at`, which ignore the selection, and none for
        the threshold.
    n_resamples : int, optional
        For the out-of-bag rates: 1,000 by default, fewer above 1,000 rows, and 0 to skip them.

    Returns
    -------
    Threshold
        With the `threshold`, its interval, and `measures` whose limits allow for the selection.

    Examples
    --------
    >>> best_threshold([0, 0, 0, 1, 1, 1], [1, 3, 5, 2, 4, 6]).ties
    (6, 4, 2)
    """
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    check_choice("method", method, ("auto", "published"))
    confidence = Confidence(confidence_level)
    ranking = sample.rank(keep_order=cluster is not None)
    size = sample.is_positive.size
    is_cohort = prevalence == SAMPLE_PREVALENCE
    proportion: Any = sample.class_sizes[1] / size if is_cohort else prevalence
    rule = Criterion(criterion, *sample.class_sizes, proportion, cost_ratio, at_least)
    candidates = Candidates.from_ranking(ranking)
    fp, tp = candidates.count_positives()
    optima = np.flatnonzero(find_minima(rule.compute_loss(fp, tp)))
    selected = candidates.scores[optima[optima < candidates.scores.size]]
    if not selected.size and criterion == "specificity":
        message = t"No threshold with sensitivity > 0 has specificity >= {at_least}."
        raise errors.InfeasibleCriterionError(t"{message} Decrease {Param('at_least')}.")

    def restore_scores(values: Array, default: float) -> tuple[Any, ...]:
        if not values.size:
            return (default if direction == "higher" else -default,)
        scores = decode_scores(orient_scores(values, direction), y_score)
        return tuple(scores if scores.dtype.kind in "mM" else scores.tolist())

    if method == "auto":
        weights = compute_observation_weights(sample)
        selection = Selection(ranking, rule, int(fp[optima[0]]), int(tp[optima[0]]), weights)
        low, high = selection.compute_threshold_interval(confidence_level)
        low = np.sort(np.append(low, selected))[: low.size]
        high = np.sort(np.append(high, selected))[::-1][: min(high.size, selected.size)]
        limits = restore_scores(low, -np.inf) + restore_scores(high, np.inf)
        measures = _compute_measures(selection, confidence_level, is_cohort)
    else:
        limits = (np.nan, np.nan)
        predicted = sample.scores[0] >= selected[0] if selected.size else np.zeros(size, bool)
        measures = accuracy.measure_predictions(sample, predicted, prevalence, method, confidence)
    at_bound = None
    if at_least is not None:
        measure = OTHER_MEASURE[criterion]
        at_bound = compute_point_interval(sample, measure, at_least, method, confidence_level, rng)
    if n_resamples is None:
        n_resamples = min(max(MAX_RESAMPLED_ROWS // size, 2), 1000)
    out_of_bag = _estimate_out_of_bag(sample, ranking, rule, n_resamples, rng)
    ties = restore_scores(selected, np.inf)
    return Threshold(
        threshold=ties[0],
        threshold_low=limits[direction == "lower"],
        threshold_high=limits[direction == "higher"],
        out_of_bag_sensitivity=out_of_bag[0],
        out_of_bag_specificity=out_of_bag[1],
        ties=ties,
        measures=measures,
        at_bound=at_bound,
        criterion=criterion,
        direction=direction,
        confidence_level=confidence_level,
        **sample.counts,
    )


def _compute_measures(selection: Selection, confidence_level: float, is_cohort: bool) -> dict:
    intervals = selection.compute_rate_intervals(confidence_level, is_cohort)
    tpr, tnr = (intervals[name] for name in ("sensitivity", "specificity"))
    intervals["lr_positive"] = proportions.compute_mover_ratio_interval(tpr, 1 - tnr[[0, 2, 1]])
    intervals["lr_negative"] = proportions.compute_mover_ratio_interval(1 - tpr[[0, 2, 1]], tnr)
    prevalence = None if is_cohort else selection.criterion.prevalence
    return {name: float(x) for name, x in flatten_measures(intervals, prevalence).items()}


def _estimate_out_of_bag(
    sample: BinarySample, ranking: Ranking, criterion: Criterion, n_resamples: int, rng: Any
) -> tuple[float, float]:
    """Return the sensitivity and specificity of each resample's threshold on the rows it omits."""
    if n_resamples == 0:
        return np.nan, np.nan
    candidates = Candidates.from_ranking(ranking)

    def count_outcomes(negatives: Array, positives: Array) -> Floats:
        tp = _count_above(positives, candidates.fn)
        losses = criterion.compute_loss(_count_above(negatives, candidates.tn), tp)
        losses[:, :-1][np.diff(tp[:, :-1], prepend=0) == 0] = np.inf  # scores that were not drawn
        selected = find_minima(losses).argmax(axis=1)[:, None]
        is_tp = (positives == 0) & (np.arange(criterion.n_positive) >= candidates.fn[selected])
        is_tn = (negatives == 0) & (np.arange(criterion.n_negative) < candidates.tn[selected])
        masks = (is_tp, positives == 0, is_tn, negatives == 0)
        return np.column_stack([np.count_nonzero(mask, axis=1) for mask in masks])

    if sample.clusters is None:
        counts = [np.ones(size, np.intp) for size in sample.class_sizes]
        outcomes = resample_counts(count_outcomes, counts, n_resamples, rng)
    else:
        codes = [sample.clusters[rows] for rows in sample.get_sorted_rows(ranking)]
        counts = [np.ones(sample.clusters.max() + 1, np.intp)]
        outcomes = resample_counts(
            lambda draws: count_outcomes(*(draws[:, x] for x in codes)), counts, n_resamples, rng
        )
    tp, n_positive, tn, n_negative = outcomes.sum(axis=0)
    return float(tp / (n_positive or np.nan)), float(tn / (n_negative or np.nan))


def _count_above(counts: Array, n_below: Array) -> Floats:
    """Count a resampled class at or above each candidate, rescaled to the original class size."""
    totals = sum_prefixes(counts)
    scale = counts.shape[1] / totals[:, -1:].clip(1)
    return (totals[:, -1:] - totals.take(n_below, axis=1)) * scale
