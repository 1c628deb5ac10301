"""Transforms of a panel's series that use no future values."""

from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Floats
from rocpaper._docstrings import document
from rocpaper._rounding import remove_rounding_error
from rocpaper._validation import to_floats
from rocpaper.early_warning.panel import Panel, validate_panel
from rocpaper.errors import InputError, Param, check_positive

BASEL_SMOOTHING = 400_000
TREND_ERROR_FACTOR = 64  # the filter accumulates the rounding error of many operations


@document("Hodrick and Prescott 1997", "Drehmann and Juselius 2014")
def trend_gap(
    panel: Any,
    column: str,
    *,
    period: str,
    unit: str | None = None,
    smoothing: float | None = None,
    burn_in: int | str = "10y",
    percent: bool = False,
) -> pd.Series:
    """Return a column minus its one-sided Hodrick-Prescott trend.

    Parameters
    ----------
    smoothing : float, optional
        By default Basel's 400,000 for quarters, scaled by the fourth power of the frequency.
    percent : bool, default=False
        Express the gap in per cent of the trend.

    Returns
    -------
    Series
        On the panel's index.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": range(2000, 2005), "credit": [1, 2, 3, 8, 5]})
    >>> trend_gap(panel, "credit", period="year", burn_in=3).round(1).tolist()
    [nan, nan, nan, 1.2, -1.6]
    """
    panel, values = _load_column(panel, column, unit, period)
    return panel.to_series(compute_gap(panel, values, smoothing, burn_in, percent), column)


@document("early-warning.md#Indicators")
def growth(
    panel: Any,
    column: str,
    *,
    period: str,
    unit: str | None = None,
    over: int | str = "1y",
    percent: bool = True,
) -> pd.Series:
    """Return a column's change over a number of calendar periods.

    Parameters
    ----------
    over : int or str, default="1y"
        Number of periods, or a duration such as "3y".
    percent : bool, default=True
        Give growth in per cent, which is NaN for a base of zero or less, or else the difference.

    Returns
    -------
    Series
        On the panel's index.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": [2000, 2001, 2003], "credit": [100, 125, 150]})
    >>> growth(panel, "credit", period="year").tolist()
    [nan, 25.0, nan]
    """
    panel, values = _load_column(panel, column, unit, period)
    base = shift_values(panel, values, panel.frequency.count_periods("over", over, minimum=1))
    return panel.to_series(subtract(values, base, percent), column)


@document("Alessi and Detken 2011")
def expanding_percentile(
    panel: Any, column: str, *, period: str, unit: str | None = None, burn_in: int | str = "5y"
) -> pd.Series:
    """Return each value's percentile in its unit's history up to that period.

    Returns
    -------
    Series
        From 0 to 100, on the panel's index.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": range(2000, 2005), "credit": [1, 2, 3, 8, 5]})
    >>> expanding_percentile(panel, "credit", period="year", burn_in=3).tolist()
    [nan, nan, nan, 100.0, 80.0]
    """
    panel, values = _load_column(panel, column, unit, period)
    return panel.to_series(compute_percentiles(panel, values, burn_in), column)


@document("early-warning.md#Indicators")
def lagged(
    panel: Any, column: str, *, period: str, unit: str | None = None, lag: int | str = 1
) -> pd.Series:
    """Return the value that was available in each period, given a publication lag.

    Parameters
    ----------
    lag : int or str, default=1
        Number of periods until a value is published.

    Returns
    -------
    Series
        On the panel's index.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": range(2000, 2005), "credit": [1, 2, 3, 8, 5]})
    >>> lagged(panel, "credit", period="year").tolist()
    [nan, 1.0, 2.0, 3.0, 8.0]
    """
    panel, values = _load_column(panel, column, unit, period)
    n_periods = panel.frequency.count_periods("lag", lag)
    return panel.to_series(shift_values(panel, values, n_periods), column)


@document("Hodrick and Prescott 1997")
def one_sided_trend(values: Any, smoothing: float = BASEL_SMOOTHING) -> Any:
    """Return, for each period, the end point of the Hodrick-Prescott trend of the data so far.

    Parameters
    ----------
    values : array_like
        Values of consecutive periods. The trend is NaN where a value is missing.
    smoothing : float, default=400000
        The default is Basel's, for quarters.

    Returns
    -------
    ndarray or Series
        A Series keeps its index.

    Examples
    --------
    >>> one_sided_trend([1, 2, 3, 4]).round(9).tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    check_positive("smoothing", smoothing)
    series = to_floats("values", values)
    if np.isinf(series).any():
        raise InputError(f"values is infinite at position {np.isinf(series).argmax()}.")
    trend = _run_kalman_filter(series, 1 / smoothing)
    return type(values)(trend, values.index, name=values.name) if hasattr(values, "iloc") else trend


def _run_kalman_filter(series: Floats, shock_variance: float) -> Floats:
    """Filter, in linear time, a level whose slope is a random walk."""
    observed = np.flatnonzero(~np.isnan(series))
    if observed.size < 3:
        return series
    # The first two observations determine the level and the slope, so no prior is needed.
    step = int(observed[1] - observed[0])
    level = float(series[observed[1]])
    slope = (level - float(series[observed[0]])) / step
    level_variance = 1.0
    covariance = 1 / step
    slope_variance = (2 + shock_variance * (step - 1) * step * (2 * step - 1) / 6) / step**2
    levels = series[: observed[1] + 1].tolist()
    for value in series[observed[1] + 1 :].tolist():
        level += slope
        slope_variance += shock_variance
        level_variance += 2 * covariance + slope_variance
        covariance += slope_variance
        if not isnan(value):
            precision = 1 / (level_variance + 1)
            slope_variance -= covariance * covariance * precision
            level_variance *= precision
            covariance *= precision
            innovation = value - level
            level += level_variance * innovation
            slope += covariance * innovation
        levels.append(level)
    return np.where(np.isnan(series), np.nan, levels)


def scale_basel_smoothing(panel: Panel) -> float:
    return BASEL_SMOOTHING * (3 / panel.frequency.months) ** 4


def shift_values(panel: Panel, values: Floats, n_periods: int) -> Floats:
    earlier = panel.to_grid(values)[panel.unit, (panel.time - n_periods).clip(0)]
    return np.where(panel.time >= n_periods, earlier, np.nan)


def compute_gap(
    panel: Panel, values: Floats, smoothing: Any, burn_in: Any, percent: bool
) -> Floats:
    smoothing = scale_basel_smoothing(panel) if smoothing is None else smoothing
    trends = np.array([one_sided_trend(series, smoothing) for series in panel.to_grid(values)])
    gap = subtract(values, panel.from_grid(trends), percent, TREND_ERROR_FACTOR)
    return _mask_burn_in(panel, gap, burn_in)


def compute_global_mean(panel: Panel, values: Floats) -> Floats:
    """Return the mean over the other units that have a value in each row's period."""
    if len(panel.units) < 2:
        raise InputError(t"{Param('global_mean')} requires two or more units.")
    terms = np.array([np.nan_to_num(values), np.nan_to_num(np.abs(values)), ~np.isnan(values)])
    total, scale, count = (np.bincount(panel.time, term)[panel.time] for term in terms)
    count = np.where(count > terms[2], count - terms[2], np.nan)
    return remove_rounding_error((total - terms[0]) / count, scale / count)


def compute_percentiles(panel: Panel, values: Floats, burn_in: int | str = "5y") -> Floats:
    largest = np.finfo(float).max  # pandas would treat an infinite value as missing
    ranks = pd.DataFrame(panel.to_grid(values).T.clip(-largest, largest)).expanding().rank(pct=True)
    percentiles = remove_rounding_error(panel.from_grid(100 * ranks.to_numpy().T))
    return _mask_burn_in(panel, percentiles, burn_in)


def divide(values: Any, divisor: Floats) -> Floats:
    """The ratio is NaN for a divisor of zero or less."""
    return values / np.where(divisor > 0, divisor, np.nan)


def subtract(values: Floats, base: Floats, percent: bool = False, error_factor: int = 1) -> Floats:
    factor = divide(100, base) if percent else 1
    scale = error_factor * np.maximum(np.abs(values), np.abs(base)) * factor
    return remove_rounding_error((values - base) * factor, scale)


def _mask_burn_in(panel: Panel, values: Floats, burn_in: int | str) -> Floats:
    n_periods = panel.frequency.count_periods("burn_in", burn_in)
    n_observed = (~np.isnan(panel.to_grid(values))).cumsum(axis=1)
    # An isolated early value does not start the history: a quarter of it must be observed.
    is_ready = ((n_observed > 0).cumsum(axis=1) > n_periods) & (n_observed > n_periods // 4)
    return np.where(panel.from_grid(is_ready), values, np.nan)


def check_finite(panel: Panel, name: str, values: Floats) -> Floats:
    if np.isinf(values).any():
        row = panel.describe_row(int(np.isinf(values).argmax()))
        raise InputError(f"The column {name!r} is infinite in {row}. Leave that value empty.")
    return values


def _load_column(table: Any, column: str, unit: str | None, period: str) -> tuple[Panel, Floats]:
    panel = validate_panel(table, unit, period)
    return panel, check_finite(panel, column, panel.get_values(column))
