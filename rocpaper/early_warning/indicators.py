"""Validated indicators, aligned with the labels of their panel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from rocpaper._arrays import Array, Floats, find_run_starts
from rocpaper._docstrings import document
from rocpaper._ranking import Ranking
from rocpaper._validation import BinarySample
from rocpaper.curve import RocCurve
from rocpaper.early_warning.labels import POSITIVE, LabelingOptions, LabelledPanel, label_panel
from rocpaper.early_warning.panel import Panel
from rocpaper.early_warning.transforms import compute_percentiles, shift_values
from rocpaper.errors import InputError, InsufficientDataError, format_values
from rocpaper.estimators.empirical import build_empirical_curve

MAX_INDICATORS = 1000


class IndicatorDesign(LabelingOptions, total=False):
    lag: Any
    percentile: Any


@dataclass(frozen=True)
class CombinationFit:
    """A combination's out-of-sample signals and, from `in_sample` on, its fit to all rows."""

    validation: str
    signals: Array  # each at the threshold of its own split
    n_unscored: int  # labelled rows whose training set lacks a class
    in_sample: Floats  # for a logit, this and `threshold` are probabilities
    threshold: float
    score_threshold: float  # on the scale of the out-of-sample scores
    weights: dict[str, float]


@dataclass(frozen=True)
class IndicatorSet:
    """Each indicator's `scores`, multiplied by its entry in `signs` so that higher values signal.

    `latest` holds scores without the publication lag, for the indicators that have one.
    """

    labelled: LabelledPanel
    scores: dict[str, Floats]
    signs: dict[str, int]
    latest: dict[str, Floats] = field(default_factory=dict)
    combinations: dict[str, CombinationFit] = field(default_factory=dict)

    @property
    def panel(self) -> Panel:
        return self.labelled.panel

    def find_available_rows(self, name: str) -> Array:
        return self.labelled.is_labelled & ~np.isnan(self.scores[name])

    @cached_property
    def is_complete(self) -> Array:
        return np.logical_and.reduce([~np.isnan(values) for values in self.scores.values()])

    @cached_property
    def common_rows(self) -> Array:
        """The mask of the labelled rows in which every indicator has a value."""
        rows = self.is_complete & self.labelled.is_labelled
        if not 0 < (n_positive := np.count_nonzero(self.labelled.status[rows])) < rows.sum():
            count, shortest = min((self.find_available_rows(x).sum(), x) for x in self.scores)
            raise InsufficientDataError(
                f"The indicators share {n_positive} rows {self.labelled.window_text} and "
                f"{rows.sum() - n_positive} tranquil rows, and both are required. The shortest, "
                f"{shortest!r}, has {count} labelled rows. The panel's rows are "
                f"{self.labelled.format_counts()}."
            )
        return rows

    @cached_property
    def window_rows(self) -> tuple[Array, Array]:
        return self.labelled.find_window_rows(self.common_rows)

    def rank(self, name: str, rows: Array | None = None, *, keep_order: bool = False) -> Ranking:
        rows = self.common_rows if rows is None else rows
        sample = BinarySample(self.labelled.status[rows] == POSITIVE, [self.scores[name][rows]])
        return sample.rank(keep_order=keep_order)

    def curve(self, name: str) -> RocCurve:
        return build_empirical_curve(self.rank(name))

    def get_fitted(self, name: str) -> Floats:
        """Return the values that a threshold applies to: for a combination, the full fit's."""
        return self.combinations[name].in_sample if name in self.combinations else self.scores[name]

    def reduce_windows(self, values: Floats) -> Floats:
        """Return the maximum of `values`, which align with `window_rows`, for each crisis."""
        return np.fmax.reduceat(values, find_run_starts(self.window_rows[0]))

    def compute_leads(self, signals: Array) -> Floats:
        """Return the lead time of each crisis that has a common row, or NaN if it is missed."""
        crisis, rows = self.window_rows
        leads = self.labelled.crises.start[crisis] - self.panel.time[rows]
        return self.reduce_windows(np.where(signals[rows], leads, np.nan))


@document("early-warning.md#The library", keywords=[label_panel])
def prepare_indicators(
    panel: Any,
    crises: Any,
    indicators: Iterable[str] | str,
    lower: Iterable[str] | str = (),
    *,
    lag: Any = 0,
    percentile: Any = False,
    **design: Unpack[LabelingOptions],
) -> IndicatorSet:
    """Label a panel once, for the plots in `rocpaper.plots.signals`.

    Returns
    -------
    IndicatorSet
        The indicators and their labels.

    Examples
    --------
    {panel_example}
    >>> round(prepare_indicators(panel, crises, "bill_rate", **design).curve("bill_rate").auc, 1)
    0.8
    """
    labelled = label_panel(panel, crises, **design)
    names, lower = ([item] if isinstance(item, str) else list(item) for item in (indicators, lower))
    if not 0 < len(names) <= MAX_INDICATORS or len(set(names)) < len(names):
        raise InputError(f"indicators must name from 1 to {MAX_INDICATORS:,} columns, each once.")
    lags = dict(lag) if isinstance(lag, Mapping) else dict.fromkeys(names, lag)
    for parameter, keys in (("lower", lower), ("lag", lags)):
        if unknown := format_values(key for key in keys if key not in names):
            raise InputError(f"{parameter} names {unknown}, not among {format_values(names)}.")
    signs = {name: -1 if name in lower else 1 for name in names}
    scores = {}
    latest = {}
    for name in names:
        values = labelled.panel.get_values(name)
        if name in percentile if isinstance(percentile, list) else percentile:
            values = compute_percentiles(labelled.panel, values)
        scores[name] = values * signs[name]
        if n_periods := labelled.panel.frequency.count_periods("lag", lags.get(name, 0)):
            latest[name] = scores[name]
            scores[name] = shift_values(labelled.panel, scores[name], n_periods)
    return IndicatorSet(labelled, scores, signs, latest)
