"""Tables of AUROCs: the ranking, pairwise differences, horizons and the record by crisis."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, Floats, map_threads
from rocpaper._ranking import Ranking, rank_classes
from rocpaper._validation import check_threshold
from rocpaper.curve import Range
from rocpaper.early_warning.dependence import MIN_CRISIS_COUNT, DependenceModel, PanelAuc
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, TOO_CLOSE, TRANQUIL, assign_labels
from rocpaper.early_warning.thresholds import LossRule, measure_signals, select_in_sample
from rocpaper.estimators.empirical import build_empirical_curve
from rocpaper.inference.difference_tests import MoverTest
from rocpaper.inference.limits import Confidence
from rocpaper.inference.multiplicity import adjust_holm, compute_chance_pvalues

type Measure = Callable[[str, Ranking], dict[str, Any]]


class IndicatorAucEstimates:
    """Each indicator's AUROC on the common rows, and any `details` that `measure` returns."""

    def __init__(self, data: IndicatorSet, measure: Measure | None = None) -> None:
        self.model = DependenceModel(data)
        self.n_crises = np.unique(data.window_rows[0]).size
        self.has_enough_crises = self.n_crises >= MIN_CRISIS_COUNT

        def estimate_auc(name: str) -> tuple[PanelAuc, Floats, dict[str, Any]]:
            ranking = data.rank(name, keep_order=True)
            residuals = self.model.compute_residuals(ranking)
            auc = PanelAuc(ranking.auc, *self.model.estimate_variance(residuals))
            return auc, residuals.astype(np.float32), measure(name, ranking) if measure else {}

        results = map_threads(estimate_auc, list(data.scores), data.common_rows.size)
        self.aucs, self.residuals, self.details = (
            dict(zip(data.scores, values, strict=True)) for values in zip(*results, strict=True)
        )
        self.ranked = sorted(self.aucs, key=lambda name: -self.aucs[name].estimate)

    def compare_pair(self, first: str, second: str) -> MoverTest:
        residuals = self.residuals[first] - self.residuals[second]
        return self.model.compare_aucs(self.aucs[first], self.aucs[second], residuals)

    def compute_limits(self, estimate: PanelAuc | MoverTest, one_sided_alpha: float) -> Range:
        is_defined = self.has_enough_crises
        return estimate.compute_limits(one_sided_alpha) if is_defined else (np.nan, np.nan)


def compute_auc_table(
    data: IndicatorSet, confidence_level: float, measure: Measure | None = None
) -> pd.DataFrame:
    alpha = Confidence(confidence_level).one_sided_alpha
    estimates = IndicatorAucEstimates(data, measure)
    best = estimates.ranked[0]
    best_single = next(name for name in estimates.ranked if name not in data.combinations)
    n_negative, n_positive = (cells.size for cells in estimates.model.cells)
    best_low, _ = estimates.compute_limits(estimates.aucs[best], alpha)
    records = []
    for name, auc in estimates.aucs.items():
        low, high = estimates.compute_limits(auc, alpha)
        record: dict[str, Any] = {"auc": auc.estimate, "low": low, "high": high}
        record["standard_error"] = auc.standard_error if estimates.has_enough_crises else np.nan
        record |= dict(n_positive=n_positive, n_negative=n_negative, n_crises=estimates.n_crises)
        record["tied_with_best"] = True
        if name != best:  # with Bonferroni's adjustment for the rivals that could have led
            test = estimates.compare_pair(best, name)
            margin, _ = estimates.compute_limits(test, alpha / (len(data.scores) - 1))
            record["tied_with_best"] = not (margin > 0 or high < best_low)
        if name in data.combinations:
            gain = estimates.compare_pair(name, best_single)
            record["gain"] = gain.difference
            record["gain_low"], record["gain_high"] = estimates.compute_limits(gain, alpha)
        records.append(record)
    table = pd.DataFrame(records, pd.Index(list(data.scores), name="indicator"))
    one_sided = [auc.one_sided_pvalue for auc in estimates.aucs.values()]
    pvalues = np.where(table["low"].isna(), np.nan, one_sided)
    # The indicators are one family of tests, and the combinations, which follow them, another.
    families = np.split(pvalues, [len(pvalues) - len(data.combinations)])
    tests = [compute_chance_pvalues(family, confidence_level) for family in families]
    table = table.assign(**{key: np.concatenate([x[key] for x in tests]) for key in tests[0]})
    return table.join(pd.DataFrame(estimates.details.values(), table.index)) if measure else table


def compute_ranking(
    data: IndicatorSet, rule: LossRule, confidence_level: float = 0.95, fpr: Range = (0, 0.2)
) -> pd.DataFrame:
    def measure_indicator(name: str, ranking: Ranking) -> dict[str, Any]:
        record = {"partial_auc": build_empirical_curve(ranking).partial_auc(fpr, standardize=True)}
        threshold = select_in_sample(data, name, ranking, rule)
        fit = data.combinations.get(name)
        record["threshold"] = data.signs[name] * threshold
        record |= measure_signals(
            data, fit.signals if fit else data.scores[name] >= threshold, rule
        )
        rows = data.find_available_rows(name)
        available = ranking if rows.sum() == sum(ranking.sizes) else data.rank(name, rows)
        record |= {"auc_own_rows": available.auc, "n_own_rows": sum(available.sizes)}
        aucs = _compute_leave_one_out_aucs(data, ranking)
        record["auc_leave_out_min"] = float(np.fmin.reduce(aucs))
        record["auc_leave_out_max"] = float(np.fmax.reduce(aucs))
        if fit:
            record["auc_in_sample"] = compute_panel_auc(data, fit.in_sample, data.common_rows)
        return record

    table = compute_auc_table(data, confidence_level, measure_indicator)
    table = table.sort_values("auc", ascending=False, kind="stable")
    table.attrs = data.labelled.summary
    return table


def compute_panel_auc(data: IndicatorSet, scores: Floats, rows: Array | bool = True) -> float:
    rows = rows & ~np.isnan(scores)
    masks = (rows & (data.labelled.status == status) for status in (TRANQUIL, POSITIVE))
    return rank_classes(*(scores[mask] for mask in masks)).auc


def _compute_leave_one_out_aucs(data: IndicatorSet, ranking: Ranking) -> Array:
    """The AUC is the positives' mean placement value, so omitting a crisis needs no new ranking."""
    assert ranking.orders is not None
    positive_rows = np.flatnonzero(data.common_rows & (data.labelled.status == POSITIVE))
    placements = np.zeros(data.common_rows.size)
    placements[positive_rows[ranking.orders[1]]] = ranking.compute_positive_placements()
    crisis, rows = data.window_rows
    _, crisis, counts = np.unique(crisis, return_inverse=True, return_counts=True)
    n_remaining = np.where(counts < positive_rows.size, positive_rows.size - counts, np.nan)
    return (placements.sum() - np.bincount(crisis, placements[rows])) / n_remaining


def compute_pair_table(
    data: IndicatorSet, confidence_level: float, max_count: Any = None
) -> pd.DataFrame:
    alpha = Confidence(confidence_level).one_sided_alpha
    estimates = IndicatorAucEstimates(data)
    records = []
    for pair in combinations(estimates.ranked[:max_count], 2):
        test = estimates.compare_pair(*pair)
        pvalue = 2 * test.one_sided_pvalue if estimates.has_enough_crises else np.nan
        records.append([*pair, test.difference, *estimates.compute_limits(test, alpha), pvalue])
    columns = ["first", "second", "difference", "low", "high", "pvalue"]
    table = pd.DataFrame(records, columns=columns)
    return table.assign(pvalue_adjusted=adjust_holm(table["pvalue"].to_numpy(float)))


def compute_horizon_table(
    data: IndicatorSet, horizons: Any, confidence_level: float, names: Iterable[str] = ()
) -> pd.DataFrame:
    """Evaluate the indicators in `names`, or all, on the rows that are common to all."""
    labelled = data.labelled
    count_periods = data.panel.frequency.count_periods
    longest = labelled.window[1] if labelled.window else count_periods("horizons", "2y")
    horizons = range(1, longest + 1) if horizons is None else horizons
    horizons = [count_periods("horizons", horizon, minimum=1) for horizon in horizons]
    window = (1, max([longest, *horizons]))
    labelled = assign_labels(data.panel, labelled.crises, window, labelled.post)
    scores = {x: np.where(data.is_complete, data.scores[x], np.nan) for x in names or data.scores}
    crisis, rows = labelled.find_window_rows(data.is_complete)
    leads = labelled.crises.start[crisis] - data.panel.time[rows]
    records = []
    for horizon in horizons:
        status = np.where(labelled.status == POSITIVE, TOO_CLOSE, labelled.status)
        status[rows[leads == horizon]] = POSITIVE
        if horizon in leads and TRANQUIL in status[data.is_complete]:
            at_horizon = replace(labelled, status=status, window=(horizon, horizon))
            estimates = IndicatorAucEstimates(IndicatorSet(at_horizon, scores, data.signs))
            sizes = [cells.size for cells in reversed(estimates.model.cells)]
            for name, auc in estimates.aucs.items():
                limits = estimates.compute_limits(auc, Confidence(confidence_level).one_sided_alpha)
                records.append([name, horizon, auc.estimate, *limits, *sizes])
    columns = ["indicator", "horizon", "auc", "low", "high", "n_positive", "n_negative"]
    table = pd.DataFrame(records, columns=columns)
    table.attrs["horizon"] = f"{data.panel.frequency.noun}s before a crisis"
    return table


def compute_crisis_table(data: IndicatorSet, name: str, threshold: float) -> pd.DataFrame:
    check_threshold(threshold)
    values = data.get_fitted(name)
    crises = np.unique(data.window_rows[0])
    leads = data.compute_leads(values >= data.signs[name] * threshold)
    columns = {
        "unit": [data.panel.units[unit] for unit in data.labelled.crises.unit[crises]],
        "start": list(map(data.panel.format_time, data.labelled.crises.start[crises])),
        "peak": data.signs[name] * data.reduce_windows(values[data.window_rows[1]]),
        "predicted": ~np.isnan(leads),
        "lead": leads,
        "auc_without": _compute_leave_one_out_aucs(data, data.rank(name, keep_order=True)),
    }
    return pd.DataFrame(columns)
