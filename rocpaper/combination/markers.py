"""Combine markers, and estimate the combination's AUC by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocpaper import _validation
from rocpaper._arrays import Array, Floats
from rocpaper._docstrings import document
from rocpaper._validation import BinarySample, check_directions, to_named_columns, validate_markers
from rocpaper.combination import cross_validation as cv
from rocpaper.combination.logistic import PenalisedLogit
from rocpaper.errors import InputError, check_choice
from rocpaper.inference.auc import build_size_fields
from rocpaper.inference.comparison import Comparison, build_comparison
from rocpaper.inference.difference_tests import SignFlipTest, WaldTest
from rocpaper.inference.limits import Confidence, IntervalResult
from rocpaper.inference.score_test import AucScoreTest

MAX_CATEGORIES = 30


@dataclass(frozen=True, repr=False)
class Combination(IntervalResult):
    """A `model` fitted to all observations, and its cross-validated `auc`.

    `gain` compares it with the best single marker, which is also selected within each fold.
    `best_single` is the best on all observations. `scores` are the mean held-out scores.
    """

    auc: float
    pvalue: float
    gain: Comparison
    best_single: Any
    apparent_auc: float
    model: Any
    scores: Floats
    n_folds: int
    n_repeats: int

    @property
    def beats_chance(self) -> bool:
        return self.low > 0.5

    @property
    def best_single_auc(self) -> float:
        return self.gain.aucs[1]

    @property
    def beats_best_single(self) -> bool:
        return self.gain.low > 0

    def __repr__(self) -> str:
        return (
            f"Cross-validated AUC {self.auc:.3f}, {self.format_interval()} (apparent AUC "
            f"{self.apparent_auc:.3f})\nAgainst the best single marker: {self.gain}"
        )


@document("Varma and Simon 2006", "LeDell et al. 2015", "Chapter 10c")
def combine_markers(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: Any = "higher",
    nan_policy: str = "raise",
    model: Any = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: Any = None,
    rng: Any = 0,
) -> Combination:
    """Combine several markers into one score, and cross-validate its AUC.

    Parameters
    ----------
    y_score : dict, DataFrame or matrix
        One column for each predictor. One of text enters as indicators, named as in "sex=M".
    direction : str or list of str
        It has no effect, because each marker's sign is fitted.
    model : classifier, optional
        A scikit-learn classifier, in place of ridge logistic regression. Clones of it are fitted
        in each fold, so it should include any scaling and tuning.
    method : {"auto", "published"}, default="auto"
        "published" fits an unpenalised logistic regression, and gives Wald intervals.

    Returns
    -------
    Combination
        With the cross-validated `auc`, `low` and `high`, the `gain` over the best single marker,
        and the `model` fitted to all observations.

    Examples
    --------
    >>> y_true = np.arange(60) % 2
    >>> result = combine_markers(y_true, np.random.default_rng(1).normal(y_true, size=(2, 60)).T)
    >>> result.beats_chance, result.model.coef_.shape
    (True, (2,))
    """
    check_choice("method", method, ("auto", "published"))
    columns = to_named_columns("y_score", y_score, min_count=1)
    check_directions(direction, len(columns))
    columns = encode_categories(columns)
    markers = {f"y_score[{name!r}]": values for name, values in columns.items()}
    sample = validate_markers(y_true, markers, pos_label, "higher", nan_policy, cluster=cluster)
    return fit_combination(sample, list(columns), model, method, Confidence(confidence_level), rng)


def encode_categories(columns: dict[Any, Any]) -> dict[Any, Any]:
    """Replace each column of text by indicators of all its categories but the first."""
    encoded = {}
    for name, values in columns.items():
        array = np.asarray(values)
        has_text = array.dtype.kind in "OU" and any(isinstance(x, str) for x in array.flat)
        if not has_text or _validation.to_ordered_categorical(values) is not None:
            encoded[name] = values
            continue
        import pandas as pd

        series = pd.Series(values).astype("string")
        if (count := series.nunique()) > MAX_CATEGORIES:
            raise InputError(f"{name!r} has {count:,} categories; the limit is {MAX_CATEGORIES}.")
        indicators = pd.get_dummies(series, f"{name}", "=", drop_first=count > 1, dtype=float)
        encoded |= dict(indicators.mask(series.isna(), axis=0).items())
    return encoded


def stack_predictors(columns: list[Array], names: list[Any]) -> Floats:
    table = np.array(columns, float).T
    if not (is_finite := np.isfinite(table).all(axis=0)).all():
        raise InputError(f"A model requires finite scores; {names[is_finite.argmin()]!r} is not.")
    return table


def fit_combination(
    sample: BinarySample,
    names: list[Any],
    model: Any,
    method: str,
    confidence: Confidence,
    rng: Any,
) -> Combination:
    table = stack_predictors(sample.scores, names)
    generator = np.random.default_rng(rng)
    folds = cv.draw_folds(sample, generator)
    seed = int(generator.integers(2**31))
    if model is None and method == "auto":
        model = PenalisedLogit(observation_weight=sum(sample.unit_counts) / len(table), names=names)
    elif model is None:
        model = PenalisedLogit(penalty=0, log_transform=False, names=names)
    cv.check_classifier(model)
    selector = cv.MarkerSelector(table.T, sample.is_positive, any_direction=True)
    labels = replace(sample, scores=[])

    def predict_from(rows: Array) -> list[Floats]:
        fitted = cv.fit_clone(model, table[rows], names, labels.select_rows(rows), seed)
        marker, sign = selector.select_best(rows)
        return [cv.predict_scores(fitted, table, names), sign * table[:, marker]]

    is_logit = isinstance(model, PenalisedLogit)
    scores, fields = cross_validate_pair(sample, folds, predict_from, method, confidence, is_logit)
    fitted = cv.fit_clone(model, table, names, labels, seed)
    return Combination(
        best_single=names[selector.select_best(np.ones(len(table), bool))[0]],
        apparent_auc=replace(sample, scores=[cv.predict_scores(fitted, table, names)]).rank().auc,
        model=fitted,
        scores=scores[0],
        n_folds=int(folds.max()) + 1,
        n_repeats=len(folds),
        **fields | sample.counts,
    )


def cross_validate_pair(
    sample: BinarySample,
    folds: Array,
    predict_from: Callable[[Array], list[Floats]],
    method: str,
    confidence: Confidence,
    is_logit: bool = True,
) -> tuple[Floats, dict[str, Any]]:
    """Return two models' mean held-out scores, and the first's AUC and `gain` over the second.

    `predict_from` trains both on a mask of rows, and scores every row.
    """
    held_out = np.empty((2, *folds.shape))
    training_variances = []
    for repeat, assignment in enumerate(folds):
        scores = np.array([predict_from(assignment != fold) for fold in range(folds.max() + 1)])
        held_out[:, repeat] = scores[assignment, :, np.arange(assignment.size)].T
        training_variances.append(_estimate_training_variance(scores, sample.is_positive))
    influence = cv.estimate_held_out_aucs(sample, folds, *held_out)
    auc, other_auc = influence.aucs
    variance = influence.compute_variance(0, 1)
    alpha = confidence.one_sided_alpha
    gain_test: Any = WaldTest(auc - other_auc, variance)
    limits: Any = WaldTest(auc, influence.compute_variance(0)).compute_limits(alpha)
    pvalue = WaldTest(max(auc - 0.5, 0), influence.compute_variance(0)).one_sided_pvalue
    if method == "auto":
        # Each subject also trains the models that score the others, which at most doubles the
        # variance. The jackknife understates that fraction where the AUC is high by chance.
        factors = 2 - is_logit * (1 - np.mean(training_variances, axis=0)) ** 2
        factors[1] **= 2  # the gain depends on the training of both models
        if sample.clusters is not None:
            factors[1] *= 1 + 2 / min(influence.kish_sizes)
        test = AucScoreTest.from_influence(influence).inflate_variance(factors[0])
        # A cross-validated AUC below 0.5 indicates a weak signal, not a reversed one.
        high = replace(test, estimate=max(auc, 0.5)).compute_upper_limit(alpha)
        limits = (test.compute_lower_limit(alpha), high)
        pvalue = test.compute_pvalue(0.5)
        gain_test = SignFlipTest.from_influence(influence, 0, 1).inflate_variance(factors[1])
        variance *= factors[1]
    sizes = build_size_fields(influence.sizes)
    gain = build_comparison(gain_test, (auc, other_auc), variance, confidence, **sizes)
    fields = {"auc": auc, "pvalue": min(2 * pvalue, 1.0), "gain": gain}
    return held_out.mean(axis=1), fields | confidence.build_fields(limits)


def _estimate_training_variance(scores: Floats, is_positive: Array) -> Floats:
    """Return the jackknife fraction of variance due to training, for the score and for the gain.

    The axes of `scores` are the fold, the model, and the observation.
    """
    means = [scores[..., mask].mean(axis=-1, keepdims=True) for mask in (~is_positive, is_positive)]
    residuals = scores - np.where(is_positive, means[1], means[0])
    residuals /= residuals.std(axis=-1, keepdims=True).clip(1e-300)
    residuals[:, 1] -= residuals[:, 0]
    variance = (len(scores) - 1) * residuals.var(axis=0).mean(axis=-1)
    return np.minimum(variance / (residuals**2).mean(axis=(0, 2)).clip(1e-12), 1)
