"""Summaries of replicates, each with its Monte Carlo error and its count of failures."""

import numpy as np
import pandas as pd

from rocpaper._arrays import Floats
from rocpaper._docstrings import document
from rocpaper.errors import check_choice

CELL = ["scenario", "n_negative", "n_positive"]
STATISTICS = ("mean", "sd")


@document("Morris et al. 2019")
def summarise(results: pd.DataFrame, error: str = "grid_error") -> pd.DataFrame:
    """Return the mean and the SD of each method's error in each cell, over its successful fits.

    Returns
    -------
    DataFrame
        With `mean`, `sd`, their Monte Carlo errors, and the count of `failures`.

    Examples
    --------
    >>> from rocpaper.study import simulate
    >>> summarise(simulate([(1, 1)], [10], ["normal"], replicates=20, n_jobs=1))["failures"].item()
    0
    """
    rows = []
    for key, group in results.groupby([*CELL, "method"], sort=False):
        errors = group[error].dropna().to_numpy()
        rows.append(list(key))
        for statistic in STATISTICS:
            value, influence = _compute_statistic(statistic, errors)
            rows[-1] += [value, _compute_standard_error(influence)]
        rows[-1] += [len(group), len(group) - errors.size]
    columns = [*CELL, "method", "mean", "mean_se", "sd", "sd_se", "replicates", "failures"]
    return pd.DataFrame(rows, columns=columns)


@document("Morris et al. 2019")
def error_ratio(
    results: pd.DataFrame, method: str, other: str, error: str = "grid_error", *, of: str = "mean"
) -> pd.DataFrame:
    """Compare the errors of two methods, on the replicates in which both succeeded.

    Parameters
    ----------
    method : str
        Method in the numerator.
    other : str
        Method in the denominator.
    of : {"mean", "sd"}, default="mean"
        Statistic of the error.

    Returns
    -------
    DataFrame
        One row for each cell, with `ratio`, `difference` and their Monte Carlo errors.

    Examples
    --------
    >>> from rocpaper.study import simulate
    >>> results = simulate([(1, 1)], [10], ["normal", "empirical"], replicates=20, n_jobs=1)
    >>> error_ratio(results, "normal", "empirical")["ratio"].item() < 1
    True
    """
    check_choice("of", of, STATISTICS)
    rows = []
    for key, group in results[results["method"].isin([method, other])].groupby(CELL, sort=False):
        shared = group[group.duplicated("replicate", keep=False)]
        wide = shared.pivot(index="replicate", columns="method", values=error)
        pairs = wide.reindex(columns=[method, other]).dropna().to_numpy()
        first, first_influence = _compute_statistic(of, pairs[:, 0])
        second, second_influence = _compute_statistic(of, pairs[:, 1])
        ratio = first / (second or np.nan)
        ratio_se = _compute_standard_error(first_influence - ratio * second_influence)
        difference_se = _compute_standard_error(first_influence - second_influence)
        estimates = [ratio, ratio_se / (second or np.nan), first - second, difference_se]
        rows.append([*key, method, other, *estimates, len(pairs), len(wide) - len(pairs)])
    measures = ["ratio", "ratio_se", "difference", "difference_se", "pairs", "failures"]
    return pd.DataFrame(rows, columns=[*CELL, "method", "other", *measures])


def _compute_statistic(statistic: str, errors: Floats) -> tuple[float, Floats]:
    """Return the statistic and its influence values, which give its Monte Carlo error."""
    if errors.size <= (statistic == "sd"):
        return np.nan, errors
    if statistic == "mean":
        return float(errors.mean()), errors
    sd = float(errors.std(ddof=1))
    return sd, (errors - errors.mean()) ** 2 / (2 * sd or 1)


def _compute_standard_error(influence: Floats) -> float:
    return float(influence.std(ddof=1) / np.sqrt(influence.size)) if influence.size > 1 else np.nan
