"""The covariate-adjusted ROC curve and AUC (Janes and Pepe 2009). See Chapter 10c.

Each positive is ranked only among the negatives that have the same covariates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import boxcox

from rocpaper._arrays import Array, Floats, factorize, sum_prefixes
from rocpaper._docstrings import document
from rocpaper._validation import BinarySample, to_named_columns, validate_markers
from rocpaper.curve import RocCurve
from rocpaper.errors import InputError, InsufficientDataError, check_choice, format_values
from rocpaper.inference.auc import compute_auc_interval
from rocpaper.inference.limits import Confidence, IntervalResult
from rocpaper.inference.variance import AucInfluence, compute_max_tie

BOX_COX_POWERS = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True, repr=False)
class AdjustedAuc(IntervalResult):
    """The area under the adjusted `curve`. `n_unmatched` positives had no comparable negative."""

    estimate: float
    standard_error: float
    curve: RocCurve
    covariates: list[str]
    n_unmatched: int = 0

    def __repr__(self) -> str:
        text = f"Adjusted AUC {self.estimate:.3f}, {self.format_interval()}\n{self.format_sizes()}"
        unmatched = f" Another {self.n_unmatched:,} had no negative in their stratum."
        return text + unmatched if self.n_unmatched else text


@dataclass
class PairCounts:
    """For each observation, its pairs with the other class within its own stratum."""

    total: Array
    concordant: Array
    tied: Array

    @classmethod
    def from_strata(cls, strata: Array, is_positive: Array, scores: Array) -> PairCounts:
        distinct, ranks = np.unique(scores, return_inverse=True)
        keys, cells = np.unique(strata * np.int64(distinct.size) + ranks, return_inverse=True)
        cell_strata = keys // distinct.size
        stratum = tuple(cell_strata.searchsorted(cell_strata, side) for side in ("left", "right"))
        cell = (np.arange(keys.size), np.arange(keys.size) + 1)
        negatives = sum_prefixes(np.bincount(cells[~is_positive], minlength=keys.size))
        positives = sum_prefixes(np.bincount(cells[is_positive], minlength=keys.size))

        def count_pairs(negative_range: tuple, positive_range: tuple) -> Array:
            n_negative = negatives[negative_range[1]] - negatives[negative_range[0]]
            n_positive = positives[positive_range[1]] - positives[positive_range[0]]
            return np.where(is_positive, n_negative[cells], n_positive[cells])

        concordant = count_pairs((stratum[0], cell[0]), (cell[1], stratum[1]))
        return cls(count_pairs(stratum, stratum), concordant, count_pairs(cell, cell))

    @property
    def u_statistics(self) -> Floats:
        return self.concordant + self.tied / 2

    def compute_auc(self, is_positive: Array) -> float:
        return float((self.u_statistics[is_positive] / self.total[is_positive]).mean())

    def build_curve(self, is_positive: Array) -> RocCurve:
        """Return the distribution function of the positives' false positive rates."""
        # A tied positive is distributed uniformly over the rates of its tied negatives.
        discordant = (self.total - self.concordant)[is_positive]
        starts = (discordant - self.tied[is_positive]) / self.total[is_positive]
        ends = discordant / self.total[is_positive]
        fpr, indices = np.unique([starts, ends], return_inverse=True)
        first, last = indices.reshape(2, -1)
        slopes = np.divide(1, ends - starts, out=np.zeros(first.size), where=first < last)
        changes = np.bincount(first, slopes, fpr.size) - np.bincount(last, slopes, fpr.size)
        increments = np.append(0, changes.cumsum()[:-1] * np.diff(fpr))
        jumps = np.bincount(first, first == last, fpr.size)
        tpr = np.column_stack([increments, jumps]).ravel().cumsum() / first.size
        return RocCurve.from_points(fpr.repeat(2), tpr, method="adjusted")


@document("Janes and Pepe 2009", "Chapter 10c")
def adjusted_auc(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    by: Any = None,
    covariates: Any = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
) -> AdjustedAuc:
    """Return the covariate-adjusted AUC and ROC curve.

    Parameters
    ----------
    by : array_like of shape (n_samples,), optional
        Stratum of each observation. A positive is compared only with the negatives of its stratum.
    covariates : dict or DataFrame, optional
        Numeric covariates, such as age, on which the marker is regressed among the negatives.
    method : {"auto", "published"}, default="auto"
        "published" gives a Wald interval, and does not transform the marker before the regression.

    Returns
    -------
    AdjustedAuc
        With `estimate`, `low`, `high` and the `curve`.

    Examples
    --------
    >>> adjusted_auc([0, 0, 1, 0, 1, 1], [1, 2, 3, 11, 12, 13], by=[*"aaabbb"]).estimate
    1.0
    """
    check_choice("method", method, ("auto", "published"))
    numeric = {} if covariates is None else to_named_columns("covariates", covariates, min_count=1)
    if by is None and not numeric:
        raise InputError("Pass strata in by, numeric columns in covariates, or both.")
    columns = {"y_score": y_score} | {f"covariates[{name!r}]": numeric[name] for name in numeric}
    directions = [direction] + ["higher"] * len(numeric)
    inputs = (y_true, columns, pos_label, directions, nan_policy)
    sample = validate_markers(*inputs, by=by, cluster=cluster)
    names = [*([] if by is None else ["by"]), *map(str, numeric)]
    return compute_adjusted_auc(sample, names, method, Confidence(confidence_level))


def compute_adjusted_auc(
    sample: BinarySample, names: list, method: str, confidence: Confidence
) -> AdjustedAuc:
    """`sample.scores` holds the marker and then the numeric covariates. Its groups are strata."""
    groups = np.zeros(sample.is_positive.size) if sample.groups is None else sample.groups
    strata = factorize(groups)
    is_matched = (np.bincount(strata, ~sample.is_positive) > 0)[strata]
    if not sample.is_positive[is_matched].any():
        raise InsufficientDataError(f"No case has a control with the same {format_values(names)}.")
    sample = sample.select_rows(is_matched)
    strata = factorize(strata[is_matched])
    scores = sample.scores[0]
    regression_influence = np.zeros(strata.size)
    if len(sample.scores) > 1:
        scores, regression_influence = _regress_marker(sample, strata, names, method)
    pairs = PairCounts.from_strata(strata, sample.is_positive, scores)
    influence = _compute_influence(sample, strata, pairs, regression_influence)
    interval = compute_auc_interval(influence, 0, method, confidence)
    fields = confidence.build_fields((interval.low, interval.high)) | sample.counts
    fields |= {"covariates": names, "n_unmatched": int((~is_matched).sum())}
    curve = pairs.build_curve(sample.is_positive)
    return AdjustedAuc(interval.estimate, interval.standard_error, curve, **fields)


def _compute_influence(
    sample: BinarySample, strata: Array, pairs: PairCounts, regression_influence: Floats
) -> AucInfluence:
    is_negative = ~sample.is_positive
    n_positive = sample.class_sizes[1]
    auc = pairs.compute_auc(sample.is_positive)
    placements = pairs.u_statistics / pairs.total.clip(1)
    negative_counts = np.bincount(strata, is_negative)
    stratum_aucs = np.bincount(strata, placements * is_negative) / negative_counts
    # A negative's weight is proportional to the positives per negative in its stratum.
    weights = pairs.total / negative_counts[strata] / n_positive
    negatives = ((placements - stratum_aucs[strata]) * weights + regression_influence)[is_negative]
    positives = (placements[sample.is_positive] - auc) / n_positive
    ties = [[compute_max_tie(np.sort(x))] for x in sample.split_by_class(sample.scores[0])]
    influence = AucInfluence([auc], [[negatives], [positives]], sample.class_sizes, ties)
    if sample.clusters is not None:
        return influence.aggregate_clusters(sample)
    return replace(influence, sizes=(1 / float((weights[is_negative] ** 2).sum()), n_positive))


def _regress_marker(
    sample: BinarySample, strata: Array, names: list[str], method: str
) -> tuple[Floats, Floats]:
    """Return the residuals of a fit to the negatives, and each row's influence through that fit."""
    is_negative = ~sample.is_positive
    marker, *covariates = columns = np.array(sample.scores, float)
    if not np.isfinite(columns).all():
        raise InputError("Adjustment for a numeric covariate requires finite values.")
    negative_counts = np.bincount(strata, is_negative)

    def centre_values(values: Floats) -> Floats:
        return values - (np.bincount(strata, values * is_negative) / negative_counts)[strata]

    design = np.column_stack([centre_values(x) / (x.std() or 1) for x in covariates])
    gram = design[is_negative].T @ design[is_negative]
    df = negative_counts.sum() - negative_counts.size - len(gram)
    if df < 1 or np.linalg.eigvalsh(gram)[0] < 1e-9:
        raise InputError(
            f"The effects of {format_values(names)} are not identifiable: there are too few "
            "controls, or a covariate is constant or collinear with the others. Remove one."
        )
    # On orthonormal columns, the coefficients' errors are independent with equal variance.
    design = design @ np.linalg.inv(np.linalg.cholesky(gram)).T
    candidates = _transform_box_cox(marker, is_negative) if method == "auto" else [marker]
    responses = map(centre_values, candidates)
    fits = (y - design @ (design[is_negative].T @ y[is_negative]) for y in responses)
    residuals = min(fits, key=lambda fit: (fit[is_negative] ** 2).sum())
    residuals = (residuals / (residuals.std() or 1)).round(12)  # rounding preserves ties
    residual_sd = np.sqrt((residuals[is_negative] ** 2).sum() / df)

    def compute_shifted_auc(shift: Floats) -> float:
        pairs = PairCounts.from_strata(strata, sample.is_positive, residuals - shift)
        return pairs.compute_auc(sample.is_positive)

    # The gradient of the AUC is a central difference over two standard errors of each coefficient.
    changes = [compute_shifted_auc(x) - compute_shifted_auc(-x) for x in 2 * residual_sd * design.T]
    gradient = np.array(changes) / max(4 * residual_sd, 1e-12)
    leverage = (design**2).sum(axis=1)
    scale = (1 - leverage).clip(0.1) ** 0.5
    return residuals, (design @ gradient) * residuals * is_negative / scale


def _transform_box_cox(scores: Floats, is_negative: Array) -> list[Floats]:
    """Return each power of a marker of constant sign, scaled so that the fits are comparable."""
    sign = np.sign(scores.sum())
    if scores.min() < 0 < scores.max() or not sign:
        return [scores]
    magnitudes = np.abs(scores)
    magnitudes += magnitudes[magnitudes > 0].min() * (magnitudes.min() == 0)
    geometric_mean = np.exp(np.log(magnitudes[is_negative]).mean())
    return [sign * boxcox(magnitudes / geometric_mean, power) for power in BOX_COX_POWERS]
