"""Run confidence intervals for the AUC on simulated samples, and store their limits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array
from rocpaper._docstrings import document
from rocpaper._validation import BinarySample
from rocpaper.errors import EstimationError, InputError, check_choice
from rocpaper.estimators import accepts_batch
from rocpaper.inference.auc import INTERVAL_METHODS, RESAMPLING_METHODS, estimate_interval
from rocpaper.inference.limits import Confidence
from rocpaper.study.design import parse_methods
from rocpaper.study.simulation import Trials, apply_method, run_study


@document("Morris et al. 2019")
def simulate_intervals(
    models: Any,
    sample_sizes: Any,
    methods: Any,
    confidence_level: float = 0.95,
    replicates: int = 1000,
    seed: int = 2009,
    n_jobs: int = -1,
    *,
    store: str | Path | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Compute confidence intervals for the AUC on the samples that `simulate` draws.

    Parameters
    ----------
    methods : list or dict
        Names that `auc_interval` takes, or functions from (negatives, positives,
        confidence_level) to (low, high).

    Returns
    -------
    DataFrame
        One row for each replicate and method, with `true_auc`, `low`, `high` and `failure`.

    Examples
    --------
    >>> results = simulate_intervals([(1, 1)], [15], ["delong"], replicates=200, n_jobs=1)
    >>> len(results.query("low <= true_auc <= high")) < 195
    True
    """
    level = Confidence(confidence_level).level
    functions = parse_methods(methods, load_interval)
    measures = {name: partial(_measure_limits, x, level) for name, x in functions.items()}
    return run_study(models, sample_sizes, measures, replicates, seed, store, n_jobs, scheduler)


def join_classes(negatives: Array, positives: Array) -> BinarySample:
    is_positive = np.repeat([False, True], [negatives.shape[-1], positives.shape[-1]])
    return BinarySample(is_positive, [np.concatenate([negatives, positives], axis=-1)])


def load_interval(method: str, n_resamples: int = 2000) -> Callable[..., Any]:
    check_choice("method", method, (*INTERVAL_METHODS, "published"))

    def compute_limits(negatives: Array, positives: Array, confidence_level: float) -> Any:
        sample = join_classes(negatives, positives)
        try:
            interval = estimate_interval(
                sample, method, Confidence(confidence_level), n_resamples, 0
            )
        except InputError as error:
            raise EstimationError(str(error)) from None
        return interval.low, interval.high

    return compute_limits if method in RESAMPLING_METHODS else accepts_batch(compute_limits)


def _measure_limits(method: Callable[..., Any], level: float, trials: Trials) -> dict[str, Any]:
    limits = np.full((2, len(trials.negatives)), np.nan)
    failures = np.full(len(trials.negatives), None)
    for rows, result in apply_method(method, trials, failures, level):
        if not hasattr(result, "__len__") or len(result) != 2:
            raise InputError(f"An interval method must return (low, high); got {result!r}.")
        limits[0, rows], limits[1, rows] = result
    is_invalid = ~(limits[0] <= limits[1])
    failures[is_invalid & pd.isna(failures)] = "The limits are undefined, or low exceeds high"
    low, high = np.where(is_invalid, np.nan, limits)
    return dict(
        low=low, high=high, true_auc=trials.true_auc, confidence_level=level, failure=failures
    )
