"""A study's prediction models: its markers combined, and each marker added to a baseline model."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, log_expit, ndtr

from rocpaper._arrays import Array, Floats
from rocpaper._validation import BinarySample
from rocpaper.combination import cross_validation as cv
from rocpaper.combination import markers
from rocpaper.combination.logistic import PenalisedLogit
from rocpaper.diagnostic.analysis import Record, drop_unusable_markers
from rocpaper.diagnostic.cohort import COMBINATION, Marker, MarkerStudy
from rocpaper.errors import InputError, Param
from rocpaper.inference.accuracy import SUFFIXES
from rocpaper.inference.comparison import compare_paired
from rocpaper.inference.limits import Confidence
from rocpaper.inference.variance import estimate_aucs

MAX_STANDARD_ERROR = 100  # per SD of a term. Separation and collinearity give far larger ones


def _select_complete(study: MarkerStudy, names: list[str], predictors: list[str]) -> tuple:
    """Return the terms, and each cohort's mask of complete rows and sample of the terms' values."""
    frame = pd.concat([pd.DataFrame(x.columns, columns=predictors) for x in study.cohorts])
    encoded = pd.DataFrame(markers.encode_categories(dict(frame.reset_index(drop=True).items())))
    terms = [*encoded, *names]
    tables = np.split(encoded.to_numpy(float), [study.cohorts[0].is_usable.size])
    masks = []
    samples = []
    for cohort, table in zip(study.cohorts, tables, strict=False):
        columns = [*table.T, *(cohort.markers[name].scores for name in names)]
        rows = cohort.find_common_rows(*names) & ~np.isnan(np.array(columns, float)).any(axis=0)
        if min(cohort.count_patients(rows)) < 2:
            raise InputError(f"{cohort.source}: a class has under 2 patients with every predictor.")
        scores = markers.stack_predictors([column[rows] for column in columns], terms)
        masks.append(rows)
        samples.append(replace(cohort.get_sample(rows=rows), scores=list(scores.T)))
    return terms, masks, samples


def combine_study(study: MarkerStudy) -> tuple[MarkerStudy, markers.Combination]:
    """Fit the combination. With a training cohort, it becomes another marker of the study."""
    names = list(study.cohort.markers)
    if COMBINATION in names:
        raise InputError(f"The name {COMBINATION!r} is reserved. Rename that marker.")
    if len(names + study.predictors) < 2:
        raise InputError(t"{Param('combine')} requires at least two markers.")
    terms, masks, samples = _select_complete(study, names, study.predictors)
    model = _load_model(study.options.model)
    confidence = Confidence(study.options.level)
    fit = markers.fit_combination(samples[0], terms, model, study.options.family, confidence, rng=0)
    study = replace(study, combined_rows=masks[0])
    if study.training is None:
        return study, fit
    # The threshold is selected on held-out scores, because in-sample scores are optimistic.
    scores = fit.scores, cv.predict_scores(fit.model, np.transpose(samples[1].scores), terms)
    extended = []
    for cohort, rows, values in zip(study.cohorts, masks, scores, strict=True):
        extended.append(cohort.markers | {COMBINATION: Marker(np.zeros(rows.size), rows)})
        extended[-1][COMBINATION].scores[rows] = values
    return drop_unusable_markers(study.replace_markers(*extended)), fit


def _load_model(model: Any) -> Any:
    """Import a classifier, or a class or function that returns one, if `model` is its name."""
    try:
        target = resolve_name(model) if isinstance(model, str) else model
        return target() if isinstance(model, str) and callable(target) else target
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            t"{Param('model', model)} cannot be loaded: {error}. Name an installed class that "
            t"takes no arguments, such as sklearn.ensemble:RandomForestClassifier."
        ) from None


def estimate_added_value(study: MarkerStudy, name: str) -> Record:
    """Compare the baseline logistic model with and without a marker, on the same patients.

    The test and the odds ratios are the first cohort's, and the AUCs and risks the last cohort's.
    """
    terms, _, samples = _select_complete(study, [name], study.options.baseline)
    sample = samples[0]
    table = np.transpose(sample.scores)
    method = study.options.family
    confidence = Confidence(study.options.level)

    def fit_models(rows: Any) -> list[PenalisedLogit]:
        """Return the extended and the baseline model, to which the marker is a constant."""
        designs = (table[rows], table[rows] * (np.arange(len(terms)) < len(terms) - 1))
        return [PenalisedLogit(0, False).fit(x, sample.is_positive[rows]) for x in designs]

    def predict_from(rows: Array) -> list[Floats]:
        return [model.decision_function(table) for model in fit_models(rows)]

    models = fit_models(slice(None))
    scores: Any
    if study.training is None:
        folds = cv.draw_folds(sample, np.random.default_rng(0))
        scores, fields = markers.cross_validate_pair(
            sample, folds, predict_from, method, confidence
        )
        gain = fields["gain"]
    else:
        scores = [model.decision_function(np.transpose(samples[1].scores)) for model in models]
        influence = estimate_aucs(replace(samples[1], scores=scores))
        gain = compare_paired(influence, 0, 1, study.options.method, confidence)
    errors, design_effect = _estimate_standard_errors(models[0], sample)
    signs = np.where(sample.is_positive, 1, -1)
    extended, baseline = (log_expit(signs * x.decision_function(table)).sum() for x in models)
    statistic = max(2 * (extended - baseline), 0) / design_effect
    slopes = np.where(np.isnan(errors), np.nan, models[0].coef_)
    with np.errstate(over="ignore"):
        limits = slopes + np.outer([0, -1, 1], confidence.critical_z * errors)
        limits = np.exp([*limits, *limits * table.std(axis=0, ddof=1)])
    columns = [f"odds_ratio{unit}{suffix}" for unit in ("", "_per_sd") for suffix in SUFFIXES]
    ratios = pd.DataFrame(limits.T, columns=columns)
    record = {"name": name, "auc_baseline": gain.aucs[1], "auc_extended": gain.aucs[0]}
    record |= {"gain": gain.difference, "gain_low": gain.low, "gain_high": gain.high}
    record |= {"lr_statistic": statistic, "lr_pvalue": chdtrc(1, statistic), **ratios.iloc[-1]}
    record |= {"n_positive": gain.n_positive, "n_negative": gain.n_negative}
    ratios = ratios.assign(name=name, term=terms, pvalue=2 * ndtr(-np.abs(slopes) / errors))
    risks = {"baseline": expit(scores[1]), "extended": expit(scores[0])}
    risks["is_positive"] = samples[-1].is_positive
    return record | {"odds_ratios": ratios.to_dict("records"), "risks": pd.DataFrame(risks)}


def _estimate_standard_errors(model: PenalisedLogit, sample: BinarySample) -> tuple[Floats, float]:
    """Return each slope's SE, which is cluster-robust if need be, and the last's design effect."""
    table = np.transpose(sample.scores)
    scale = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
    design = np.column_stack([np.ones(len(table)), (table - table.mean(axis=0)) / scale])
    risks = expit(model.decision_function(table))
    information = (design.T * risks * (1 - risks)) @ design
    inverse = np.linalg.inv(information + 1e-9 * np.eye(len(information)))
    variances = naive = inverse.diagonal()
    if sample.clusters is not None:
        influences = inverse @ design.T * (sample.is_positive - risks)
        sums = np.array([np.bincount(sample.clusters, row) for row in influences])
        variances = sums.var(axis=1, ddof=1) * sums.shape[1]
    variances = np.where(naive < MAX_STANDARD_ERROR**2, variances, np.nan)
    return variances[1:] ** 0.5 / scale, np.nan_to_num(variances[-1] / naive[-1], nan=1)
