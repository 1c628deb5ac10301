"""Accuracy at a fixed threshold: sensitivity, specificity, likelihood ratios, predictive values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rocpaper import _validation
from rocpaper._arrays import Array
from rocpaper._docstrings import document
from rocpaper._formatting import align_rows, format_percent
from rocpaper._validation import BinarySample, decode_scores, orient_scores, validate_sample
from rocpaper.errors import check_choice, check_fraction
from rocpaper.inference import proportions
from rocpaper.inference.limits import Confidence, Result
from rocpaper.inference.variance import compute_effective_sample_size

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_PREVALENCE = "sample"
SUFFIXES = ("", "_low", "_high")
RATE_INTERVALS = {"auto": proportions.compute_exact_interval}
RATE_INTERVALS |= dict.fromkeys(("published", "wilson"), proportions.compute_wilson_interval)
RATIO_INTERVALS = {"auto": proportions.compute_score_ratio_interval}
RATIO_INTERVALS |= dict.fromkeys(("published", "wilson"), proportions.compute_simel_interval)


@dataclass(frozen=True, kw_only=True, repr=False)
class ThresholdResult(Result):
    """Each of the `measures` is also an attribute."""

    threshold: Any
    measures: dict[str, float]
    confidence_level: float
    direction: str

    def __getattr__(self, name: str) -> float:
        measures = self.__dict__.get("measures", {})
        if name not in measures:
            raise AttributeError(f"There is no measure {name!r} among {list(measures)}.")
        return measures[name]

    def __repr__(self) -> str:
        values = np.reshape(list(self.measures.values()), (-1, len(SUFFIXES)))
        cells = ("{:.3f} ({:.3f} to {:.3f})".format(*row) for row in values)
        rows = zip(list(self.measures)[:: len(SUFFIXES)], cells, strict=True)
        header = ("", f"estimate ({format_percent(self.confidence_level)} CI)")
        rule = f"Positive if score {'>=' if self.direction == 'higher' else '<='} {self.threshold}"
        return f"{rule}.\n{align_rows([header, *rows])}\n{self.format_sizes()}"


@dataclass(frozen=True, repr=False)
class Accuracy(ThresholdResult):
    """The 2×2 table at a fixed threshold."""

    tp: int
    fp: int
    fn: int
    tn: int

    def __repr__(self) -> str:
        counts = f"TP {self.tp:,}, FP {self.fp:,}, FN {self.fn:,}, TN {self.tn:,}."
        return f"{super().__repr__()} {counts}"


@document("Blaker 2000", "Gart and Nam 1988", "Simel et al. 1991", "Chapter 10c")
def accuracy_at(
    y_true: Any,
    y_score: Any,
    *,
    threshold: Any,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    prevalence: float | str | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
) -> Accuracy:
    """Return the 2×2 table at a prespecified threshold, and its accuracy measures.

    Parameters
    ----------
    method : {"auto", "published", "wilson"}, default="auto"
        "auto" gives Blaker's exact interval for a proportion, and Gart and Nam's score interval for
        a likelihood ratio. The others give the intervals of Wilson and of Simel et al., as epiR
        does. With clusters, "published" uses the design effect of Rao and Scott.

    Returns
    -------
    Accuracy
        With `tp`, `fp`, `fn`, `tn`, `sensitivity`, `specificity`, `lr_positive`, `lr_negative` and
        any `ppv` and `npv`. Each measure has confidence limits such as `sensitivity_low`.

    Examples
    --------
    >>> result = accuracy_at([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], threshold=4)
    >>> result.tp, result.fp, round(result.sensitivity_low, 2)
    (2, 1, 0.14)
    """
    check_choice("method", method, RATE_INTERVALS)
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy, cluster=cluster)
    scores = orient_scores(sample.scores[0], direction)
    predicted = classify_scores(scores, _validation.encode_threshold(threshold, y_score), direction)
    tn, fn, fp, tp = np.bincount(2 * predicted + sample.is_positive, minlength=4).tolist()
    confidence = Confidence(confidence_level)
    measures = measure_predictions(sample, predicted, prevalence, method, confidence)
    fields: Any = sample.counts | {"confidence_level": confidence_level, "direction": direction}
    return Accuracy(tp, fp, fn, tn, threshold=threshold, measures=measures, **fields)


def classify_scores(scores: Array, threshold: Any, direction: str) -> Array:
    """Compare at the scores' own precision, so that a single-precision 0.7 reaches 0.7."""
    if scores.dtype.kind == "f":
        with np.errstate(over="ignore"):
            threshold = scores.dtype.type(threshold)
    return scores >= threshold if direction == "higher" else scores <= threshold


def measure_predictions(
    sample: BinarySample, predicted: Array, prevalence: Any, method: str, confidence: Confidence
) -> dict[str, float]:
    def count_effective(event: Array, rows: Array) -> tuple[float, float]:
        """Return the effective number of events among `rows`, and their effective sample size."""
        clusters = None if sample.clusters is None else sample.clusters[rows]
        size = _compute_effective_size(event[rows], clusters, method)
        return (event[rows].sum() * size / rows.sum(), size) if size else (np.nan, 1)

    actual = sample.is_positive
    events = {"sensitivity": (predicted, actual), "specificity": (~predicted, ~actual)}
    if is_cohort := prevalence == SAMPLE_PREVALENCE:
        events |= {"ppv": (actual, predicted), "npv": (~actual, ~predicted)}
        events["accuracy"] = (actual == predicted, np.ones_like(actual))
    counts, sizes = np.transpose([count_effective(*event) for event in events.values()])
    rates = np.where(np.isnan(counts), np.nan, RATE_INTERVALS[method](counts, sizes, confidence))
    table = (counts[0], sizes[0], sizes[1] - counts[1], sizes[1])
    ratios = _estimate_likelihood_ratios(*table, method, confidence)
    intervals = {"sensitivity": rates[:, 0], "specificity": rates[:, 1]} | ratios
    intervals |= zip(events, rates.T, strict=True)
    measures = flatten_measures(intervals, None if is_cohort else prevalence)
    return {name: float(value) for name, value in measures.items()}


def _compute_effective_size(events: Array, clusters: Array | None, method: str) -> float:
    """Under "published", divide by Rao and Scott's design effect if it is defined and over 1."""
    if clusters is None or method != "published":
        return compute_effective_sample_size(events, clusters)
    if (count := np.unique(clusters).size) < 2 or events.std() == 0:
        return events.size
    squares = (np.bincount(clusters, events - events.mean()) ** 2).sum() * count / (count - 1)
    return events.size / max(squares / (events.size * events.var()), 1)


@document("Blaker 2000", "Gart and Nam 1988", "Chapter 10c")
def threshold_table(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    prevalence: float | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
) -> "pd.DataFrame":
    """Return the accuracy of each observed score as a threshold, which it is taken to reach.

    Parameters
    ----------
    prevalence : float, optional
        Prevalence for predictive values.
    method : {"auto", "published", "wilson"}, default="auto"
        Confidence intervals, as in `accuracy_at`.

    Returns
    -------
    DataFrame
        One row for each score, with the strictest first. Each measure has ``_low`` and ``_high``
        confidence limits, which treat the threshold as prespecified.

    Examples
    --------
    >>> threshold_table([0, 0, 1, 1], [1, 3, 2, 4]).sensitivity.tolist()
    [0.5, 0.5, 1.0, 1.0]
    """
    import pandas as pd

    check_choice("method", method, RATE_INTERVALS)
    confidence = Confidence(confidence_level)
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy)
    scores, fp, tp = sample.rank().compute_operating_points()
    n_negative, n_positive = sample.class_sizes
    columns = {"threshold": decode_scores(orient_scores(scores, direction), y_score)}
    columns |= {"tp": tp, "fp": fp, "fn": n_positive - tp, "tn": n_negative - fp}
    tabulate = proportions.tabulate_exact_intervals if method == "auto" else RATE_INTERVALS[method]
    rates: dict[str, Any] = {"sensitivity": tabulate(tp, n_positive, confidence)}
    rates["specificity"] = tabulate(n_negative - fp, n_negative, confidence)
    rates |= _estimate_likelihood_ratios(tp, n_positive, fp, n_negative, method, confidence)
    table = pd.DataFrame(columns | flatten_measures(rates, prevalence), copy=False)
    table.attrs["n_dropped"] = sample.n_dropped
    return table


def _estimate_likelihood_ratios(
    tp: Any, n_positive: Any, fp: Any, n_negative: Any, method: str, confidence: Confidence
) -> dict[str, Any]:
    a = np.array([tp, n_positive - tp])
    b = np.array([fp, n_negative - fp])
    intervals = RATIO_INTERVALS[method](a, n_positive, b, n_negative, confidence)
    return {"lr_positive": intervals[:, 0], "lr_negative": intervals[:, 1]}


def flatten_measures(intervals: dict[str, Any], prevalence: float | None) -> dict[str, Any]:
    """Name each estimate and its limits, and add the predictive values at `prevalence`."""
    if prevalence is not None:
        check_fraction("prevalence", prevalence)
        odds = prevalence / (1 - prevalence)
        ppv = [1 - 1 / (1 + odds * ratio) for ratio in intervals["lr_positive"]]
        npv = [1 / (1 + odds * intervals["lr_negative"][index]) for index in (0, 2, 1)]
        intervals = intervals | {"ppv": ppv, "npv": npv}
    return {name + SUFFIXES[i]: intervals[name][i] for name in intervals for i in range(3)}
