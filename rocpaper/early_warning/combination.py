"""Combine indicators by a pooled logit, an index, a joint rule or a classifier, out of sample."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from rocpaper._arrays import Array, Floats, find_run_starts
from rocpaper._ranking import rank_classes
from rocpaper._rounding import remove_rounding_error
from rocpaper._validation import BinarySample
from rocpaper.combination.cross_validation import check_classifier, fit_clone, predict_scores
from rocpaper.combination.logistic import PenalisedLogit
from rocpaper.early_warning.indicators import CombinationFit, IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, LabelledPanel
from rocpaper.early_warning.thresholds import LossRule
from rocpaper.early_warning.transforms import check_finite, shift_values
from rocpaper.errors import InputError, InsufficientDataError, Param, check_choice, format_values

MODEL_NAMES = ("logit", "index", "both")
MAX_PREDICTORS = 200
MAX_UNIT_GROUPS = 10
TIME_BLOCK_COUNT = 8

type Split = tuple[Array, Array]  # the masks of the training rows and of the test rows


@dataclass(frozen=True)
class TrainingSet:
    table: Floats
    is_positive: Array
    units: Array
    times: Array
    window_rows: tuple[Array, Array]  # pairs of a crisis and a row in its window
    rule: LossRule

    def fit_logit(self, model: PenalisedLogit, table: Floats, units: Any = None) -> PenalisedLogit:
        # The rows before one crisis, or before one wave of crises, count as one observation.
        crisis, rows = self.window_rows
        n_events = np.count_nonzero(np.bincount(self.times[rows])) * find_run_starts(crisis).size
        model.observation_weight = min(n_events / crisis.size / self.is_positive.sum(), 1)
        return model.fit(table, self.is_positive, units)

    def select_threshold(self, scores: Floats) -> float:
        if not self.is_positive.any():
            return np.inf
        crisis, rows = self.window_rows
        peaks = np.maximum.reduceat(scores[rows], find_run_starts(crisis))
        ranking = rank_classes(scores[~self.is_positive], scores[self.is_positive])
        return self.rule.select_threshold(ranking, peaks)


@dataclass(frozen=True)
class FittedModel:
    predict: Callable[[Floats, Array], Floats]  # takes a table and the units of its rows
    weights: Sequence[float] = ()
    threshold: float | None = None  # None if it is to be selected by the loss rule
    # A logit's log odds are standardised by these, so that the scores of its fits can be pooled.
    mean: float = 0.0
    sd: float = 1.0


type Fitter = Callable[[TrainingSet], FittedModel]


def fit_pooled_logit(training: TrainingSet, logit: PenalisedLogit, n_effects: int) -> FittedModel:
    """Predict log odds. `n_effects` is the number of units, or 0 for no fixed effects."""
    training.fit_logit(logit, training.table, training.units if n_effects else None)
    slopes, intercept = logit.coef_, logit.intercept_
    effects = np.zeros(max(n_effects, 1))  # 0 for a unit that was not seen
    effects[: logit.effects_.size] = logit.effects_

    def predict(table: Floats, units: Array) -> Floats:
        return intercept + table @ slopes + effects.take(units, mode="clip")

    weights = [*slopes, intercept, *effects[:n_effects]]
    return FittedModel(predict, weights, None, logit.log_odds_.mean(), logit.log_odds_.std() or 1)


def fit_index(training: TrainingSet, logit: PenalisedLogit, weights: Floats | None) -> FittedModel:
    """Predict a weighted mean of percentiles. The default weights are a logit's positive slopes."""
    ordered = np.sort(training.table.T)
    if weights is None:
        slopes = training.fit_logit(logit, _find_percentiles(ordered, training.table)).coef_
        weights = slopes.clip(0) if slopes.max() > 0 else None
    weights = np.ones(len(ordered)) if weights is None else weights
    shares = weights / weights.sum()

    def predict(table: Floats, _: Array) -> Floats:
        return remove_rounding_error(_find_percentiles(ordered, table) @ shares)

    return FittedModel(predict, shares.tolist())


def fit_joint_rule(training: TrainingSet, stated: list[float | None]) -> FittedModel:
    """Predict the smallest excess, in percentiles, of an indicator over its own threshold."""
    ordered = np.sort(training.table.T)
    pairs = zip(training.table.T, stated, strict=True)
    thresholds = [training.select_threshold(x) if value is None else value for x, value in pairs]
    percentiles = _find_percentiles(ordered, np.array([thresholds]))

    def predict(table: Floats, _: Array) -> Floats:
        excess = _find_percentiles(ordered, table) - percentiles
        # A value just below its threshold can have the same percentile.
        return np.where(table >= thresholds, excess, np.minimum(excess, -1e-9)).min(axis=1)

    return FittedModel(predict, thresholds, threshold=0.0)


def fit_classifier(training: TrainingSet, model: Any, names: list[str]) -> FittedModel:
    fitted = fit_clone(model, training.table, names, BinarySample(training.is_positive, []), seed=0)
    return FittedModel(lambda table, _: predict_scores(fitted, table, names))


def _find_percentiles(ordered: Floats, table: Floats) -> Floats:
    """Return each value's mid-percentile among the sorted training values of its column."""
    columns = zip(ordered, table.T, strict=True)
    ranks = [known.searchsorted(x) + known.searchsorted(x, "right") for known, x in columns]
    return np.transpose(ranks) * (50 / ordered.shape[1])


@dataclass(frozen=True)
class CombinationSpec:
    """A model of some indicators. `combine_indicators` documents the fields."""

    indicators: list[str]
    model: Any = "logit"
    validation: str | None = None
    lags: Sequence[int | str] = ()
    unit_effects: bool = False
    penalty: float | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("validation", self.validation or "unit", ("unit", "crisis", "real_time"))
        if isinstance(self.model, str):
            check_choice("model", self.model, MODEL_NAMES)
        else:
            check_classifier(self.model)
        if self.model in ("index", "both") and (self.lags or len(self.indicators) < 2):
            raise InputError(f"The model {self.model!r} takes two or more indicators, and no lags.")
        for name, model in dict(unit_effects="logit", weights="index", thresholds="both").items():
            if getattr(self, name) and self.model != model:
                raise InputError(t"{Param(name)} applies only to the model {model!r}.")
        if self.penalty is not None and not (self.model == "logit" and 0 <= self.penalty < np.inf):
            raise InputError(t"{Param('penalty')} applies only to 'logit', and must be >= 0.")
        if unknown := format_values({*self.weights, *self.thresholds} - set(self.indicators)):
            raise InputError(f"{unknown} is not among {format_values(self.indicators)}.")


def add_combinations(
    data: IndicatorSet, specs: Mapping[str, CombinationSpec], rule: LossRule, signals: bool = True
) -> IndicatorSet:
    """Without `signals`, no split selects a threshold, which saves a sort in each."""
    result = IndicatorSet(data.labelled, dict(data.scores), dict(data.signs), dict(data.latest))
    for name, spec in specs.items():
        if name in data.scores:
            raise InputError(f"An indicator and a combination are both named {name!r}. Rename one.")
        fitted = _fit_splits(data, spec, rule, signals)
        result.scores[name], result.latest[name], result.combinations[name] = fitted
        result.signs[name] = 1
    return result


def _fit_splits(
    data: IndicatorSet, spec: CombinationSpec, rule: LossRule, with_signals: bool
) -> tuple[Floats, Floats, CombinationFit]:
    """Return out-of-sample scores, the full fit's latest values, and the details."""
    panel = data.panel
    names, table = _build_predictors(data, data.scores, spec)
    fit_model = _select_fitter(data, spec, names)
    validation = spec.validation or ("unit" if len(panel.units) > 1 else "crisis")
    is_complete = ~np.isnan(table).any(axis=0)
    is_usable = is_complete & data.labelled.is_labelled
    is_positive = data.labelled.status == POSITIVE
    crisis, window_rows = data.labelled.find_window_rows(is_usable)
    if not window_rows.size or is_positive[is_usable].all():
        raise InsufficientDataError(f"No crisis or no tranquil row has {format_values(names)}.")
    if spec.unit_effects and len(panel.units) < 2:
        raise InputError(t"{Param('unit_effects')} requires two or more units.")
    # Stated weights or thresholds need no labels. Otherwise a split without a crisis scores none
    # of its test rows, of either class, so that the omission does not depend on their labels.
    is_stated = spec.weights or len(spec.thresholds) == len(names)
    requires_crisis = validation == "real_time" or not is_stated

    def fit_rows(is_training: Array, with_threshold: bool) -> FittedModel | None:
        rows = np.flatnonzero(is_training & is_usable)
        is_seen = is_training[window_rows]
        if is_positive[rows].all() or (requires_crisis and not is_seen.any()):
            return None
        columns = table.take(rows, axis=1).T, is_positive[rows], panel.unit[rows], panel.time[rows]
        windows = crisis[is_seen], rows.searchsorted(window_rows[is_seen])
        training = TrainingSet(*columns, windows, rule)
        if (model := fit_model(training)).threshold is not None or not with_threshold:
            return model
        scores = model.predict(training.table, training.units)
        return replace(model, threshold=training.select_threshold(scores))

    def predict_rows(model: FittedModel, table: Floats, rows: Array) -> Floats:
        return model.predict(table.take(rows, axis=1).T, panel.unit[rows])

    scores, in_sample, latest = np.full((3, is_complete.size), np.nan)
    signals = np.zeros_like(is_complete)
    for is_training, is_test in split_panel(data.labelled, validation):
        rows = np.flatnonzero(is_test & is_complete)
        if rows.size and (model := fit_rows(is_training, with_signals)):
            predicted = predict_rows(model, table, rows)
            scores[rows] = (predicted - model.mean) / model.sd
            signals[rows] = model.threshold is not None and predicted >= model.threshold
    if np.isnan(scores[is_usable & is_positive]).all():
        raise InsufficientDataError(
            t"The combination has no out-of-sample score: with {Param('validation', validation)}, "
            t"no training set for a crisis holds another crisis. It requires crises in different "
            t"{'units and ' if validation == 'unit' else ''}years, more than a window apart."
        )
    model = fit_rows(is_usable, True)
    assert model is not None and model.threshold is not None
    latest_table = _build_predictors(data, data.scores | data.latest, spec)[1]
    link: Any = expit if spec.model == "logit" else np.asarray
    for output, predictors in ((in_sample, table), (latest, latest_table)):
        rows = np.flatnonzero(~np.isnan(predictors).any(axis=0))
        output[rows] = link(predict_rows(model, predictors, rows))
    # Coefficients and thresholds are reported in the indicators' original directions.
    signs = [1 if spec.model == "index" else data.signs[name] for name in spec.indicators]
    signs = signs * (len(names) // len(signs)) + [1] * (len(panel.units) + 1)
    terms = [*names, "constant", *(f"fixed effect of {unit}" for unit in panel.units)]
    weights = {term: x * sign for term, x, sign in zip(terms, model.weights, signs, strict=False)}
    n_unscored = int(np.isnan(scores[is_usable]).sum())
    threshold = float(link(model.threshold)) if model.threshold < np.inf else np.inf
    thresholds = threshold, (model.threshold - model.mean) / model.sd
    fit = CombinationFit(validation, signals, n_unscored, in_sample, *thresholds, weights)
    return scores, latest, fit


def _build_predictors(
    data: IndicatorSet, scores: dict[str, Floats], spec: CombinationSpec
) -> tuple[list[str], Floats]:
    columns = {name: scores[name] for name in spec.indicators}
    for lag in spec.lags:
        n_periods = data.panel.frequency.count_periods("lags", lag, minimum=1)
        suffix = f", {data.panel.frequency.format_duration(n_periods)} earlier"
        for name in spec.indicators:
            columns[name + suffix] = shift_values(data.panel, scores[name], n_periods)
    if len(columns) > MAX_PREDICTORS:
        raise InputError(f"A combination takes at most {MAX_PREDICTORS} indicators and lags.")
    return list(columns), np.array([check_finite(data.panel, *item) for item in columns.items()])


def _select_fitter(data: IndicatorSet, spec: CombinationSpec, names: list[str]) -> Fitter:
    # In real time, each training set differs little from the previous one.
    logit = PenalisedLogit(
        spec.penalty, False, aligned=True, warm_start=spec.validation == "real_time"
    )
    if spec.model == "logit":
        n_effects = len(data.panel.units) * spec.unit_effects
        return partial(fit_pooled_logit, logit=logit, n_effects=n_effects)
    if spec.model == "both":
        stated = {name: data.signs[name] * value for name, value in spec.thresholds.items()}
        return partial(fit_joint_rule, stated=list(map(stated.get, names)))
    if spec.model != "index":
        return partial(fit_classifier, model=spec.model, names=names)
    weights = np.array([spec.weights.get(name, np.nan) for name in names], float)
    if spec.weights and not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(t"Give all or none of {format_values(names)} a {Param('weight')} >= 0.")
    return partial(fit_index, logit=logit, weights=weights if spec.weights else None)


def split_panel(labelled: LabelledPanel, validation: str) -> Iterator[Split]:
    panel = labelled.panel
    crisis, rows = labelled.find_window_rows()
    if validation == "real_time":
        known_from = panel.time + labelled.label_delay
        if labelled.window is None:  # the start of a crisis would otherwise reveal the rest of it
            known_from[rows] = labelled.crises.end[crisis] + 1 + labelled.label_delay
        yield from ((known_from <= now, panel.time == now) for now in range(panel.shape[1]))
        return
    if validation == "unit" and len(panel.units) < 2:
        raise InputError(t"A single unit cannot be held out. Use {Param('validation', 'crisis')}.")
    groups = (np.argsort(list(map(str, panel.units))).argsort() % MAX_UNIT_GROUPS)[panel.unit]
    # Crises come in waves, so each block of time and a margin around it are held out in every unit.
    _, firsts, lasts = np.array(labelled.crises.covered).T
    first = max(firsts.min(), 0)
    length = min(lasts.max(), panel.time.max()) - first + 1
    blocks = ((panel.time - first) * TIME_BLOCK_COUNT // length).clip(-1, TIME_BLOCK_COUNT)
    margin = labelled.window[1] if labelled.window else 12 // panel.frequency.months
    for block in np.unique(blocks):
        is_test = blocks == block
        times = panel.time[is_test]
        is_training = (panel.time < times.min() - margin) | (panel.time > times.max() + margin)
        if validation == "crisis":  # a crisis can be longer than the margin
            is_training[rows[np.isin(crisis, crisis[is_test[rows]])]] = False
            yield is_training, is_test
        else:
            for group in range(groups.max() + 1):
                yield is_training & (groups != group), is_test & (groups == group)
