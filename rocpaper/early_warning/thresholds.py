"""The signal table and its loss, at a stated, an in-sample or a real-time threshold."""

from dataclasses import asdict, dataclass
from math import ceil, nan
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, Floats, sum_prefixes
from rocpaper._docstrings import document
from rocpaper._formatting import align_rows
from rocpaper._ranking import Ranking
from rocpaper._validation import DIRECTIONS, check_threshold, validate_sample
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, TRANQUIL
from rocpaper.errors import check_choice, check_count, check_fraction
from rocpaper.inference.accuracy import classify_scores
from rocpaper.inference.thresholds import Candidates, find_minima

WEIGHTED_LOSSES = ("alessi_detken", "sarlin")


@dataclass(frozen=True, repr=False)
class SignalTable:
    """True positives `a`, false positives `b`, false negatives `c` and true negatives `d`."""

    a: int
    b: int
    c: int
    d: int

    @classmethod
    def from_signals(cls, is_positive: Array, signals: Array) -> SignalTable:
        return cls(*np.bincount(2 * ~signals + ~is_positive, minlength=4).tolist())

    @property
    def signal_ratio(self) -> float:
        return self.a / (self.a + self.c or nan)

    @property
    def noise_ratio(self) -> float:
        return self.b / (self.b + self.d or nan)

    @property
    def missed_crisis_rate(self) -> float:
        """The type I error rate of the early-warning literature."""
        return 1 - self.signal_ratio

    false_alarm_rate = noise_ratio  # its type II error rate

    @property
    def noise_to_signal(self) -> float:
        if self.a == 0:
            return np.inf if self.b and self.c else nan
        return self.noise_ratio / self.signal_ratio

    def loss(self, loss: str = "alessi_detken", miss_weight: float = 0.5) -> float:
        costs = LossRule(loss, miss_weight).compute_costs(self.b + self.d, self.a + self.c)
        return costs[0] * self.missed_crisis_rate + costs[1] * self.noise_ratio

    def usefulness(self, loss: str = "alessi_detken", miss_weight: float = 0.5) -> float:
        """Return the relative usefulness: the loss saved against always or never signalling."""
        costs = LossRule(loss, miss_weight).compute_costs(self.b + self.d, self.a + self.c)
        return 1 - self.loss(loss, miss_weight) / (min(costs) or nan)

    def __repr__(self) -> str:
        rows = [["", "crisis follows", "tranquil"], ["signal", f"A = {self.a}", f"B = {self.b}"]]
        return (
            f"{align_rows([*rows, ['no signal', f'C = {self.c}', f'D = {self.d}']])}\nType I error "
            f"rate (missed crises) {self.missed_crisis_rate:.1%}, type II error rate (false "
            f"alarms) {self.noise_ratio:.1%}, noise-to-signal ratio {self.noise_to_signal:.3f}."
        )


@document("Makhammadiev", "Alessi and Detken 2011")
def signal_table(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    threshold: float,
) -> SignalTable:
    """Tabulate signals against outcomes. With `label_periods`, pass ``nan_policy="omit"``.

    Returns
    -------
    SignalTable
        With the counts `a` to `d`, their ratios, `loss` and `usefulness`.

    Examples
    --------
    >>> table = signal_table([1, 1, 0, 0, 0, 0], [5, 3, 4, 2, 1, 0], threshold=3)
    >>> table.noise_to_signal, table.usefulness("alessi_detken", miss_weight=0.5)
    (0.25, 0.75)
    """
    check_choice("direction", direction, DIRECTIONS)
    check_threshold(threshold)
    sample = validate_sample(y_true, y_score, pos_label, "higher", nan_policy)
    signals = classify_scores(sample.scores[0], threshold, direction)
    return SignalTable.from_signals(sample.is_positive, signals)


@dataclass(frozen=True)
class LossRule:
    loss: str = "alessi_detken"
    miss_weight: float = 0.5
    min_predicted: float = 2 / 3

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, (*WEIGHTED_LOSSES, "noise_to_signal"))
        check_fraction("miss_weight", self.miss_weight)
        check_fraction("min_predicted", self.min_predicted, inclusive=True)

    def compute_costs(self, n_negative: int, n_positive: int) -> tuple[float, float]:
        """Return the weights of the type I and the type II error rate."""
        check_choice("loss", self.loss, WEIGHTED_LOSSES)
        if self.loss == "alessi_detken":
            return self.miss_weight, 1 - self.miss_weight
        prevalence = n_positive / (n_negative + n_positive or nan)
        return self.miss_weight * prevalence, (1 - self.miss_weight) * (1 - prevalence)

    def compute_usefulness(self, table: SignalTable) -> float:
        loss = self.loss if self.loss in WEIGHTED_LOSSES else WEIGHTED_LOSSES[0]
        return table.usefulness(loss, self.miss_weight)

    def select_threshold(self, candidates: Candidates | Ranking, peaks: Floats) -> float:
        """Return the strictest optimal threshold, which is infinite if never signalling is optimal.

        `peaks` holds the highest score in the window of each crisis.
        """
        if isinstance(candidates, Ranking):
            candidates = Candidates.from_ranking(candidates)
        fp, tp = candidates.count_positives()
        thresholds = np.append(candidates.scores, np.inf)
        if self.loss in WEIGHTED_LOSSES:
            n_negative, n_positive = (int(counts[-1]) for counts in (candidates.tn, candidates.fn))
            fn_cost, fp_cost = self.compute_costs(n_negative, n_positive)
            losses = candidates.fn * (fn_cost / n_positive) + fp * (fp_cost / n_negative)
        else:
            n_required = max(ceil(self.min_predicted * peaks.size - 1e-9), 1)
            is_feasible = (thresholds <= np.sort(peaks)[-n_required]) & (tp > 0)
            losses = np.where(is_feasible, fp / np.maximum(tp, 1), np.inf)
            # Among thresholds with equal ratios, prefer the one with the most true positives.
            losses[find_minima(losses) & (tp < tp[find_minima(losses)].max())] = np.inf
        is_optimal = find_minima(losses)
        return np.inf if is_optimal[-1] else float(thresholds[is_optimal.argmax()])


def select_in_sample(data: IndicatorSet, name: str, ranking: Ranking, rule: LossRule) -> float:
    if name in data.combinations:
        return data.combinations[name].threshold
    peaks = data.reduce_windows(data.scores[name][data.window_rows[1]])
    return rule.select_threshold(ranking, peaks)


def measure_signals(data: IndicatorSet, signals: Array, rule: LossRule) -> dict[str, Any]:
    rows = data.common_rows
    table = SignalTable.from_signals(data.labelled.status[rows] == POSITIVE, signals[rows])
    leads = data.compute_leads(signals)
    leads = leads[~np.isnan(leads)]
    return {
        **asdict(table),
        **{key: getattr(table, key) for key in ("signal_ratio", "noise_ratio", "noise_to_signal")},
        "missed_crisis_rate": table.missed_crisis_rate,
        "usefulness": rule.compute_usefulness(table),
        "crises_predicted": leads.size,
        "calm_stretches": _compute_window_alarm_rate(data, signals),
        "mean_lead": leads.mean() if leads.size and data.labelled.window else np.nan,
    }


def get_window_length(data: IndicatorSet) -> int:
    """Return the length of the window or, for "during", the median length of a crisis."""
    if window := data.labelled.window:
        return window[1] - window[0] + 1
    return int(np.median(np.unique(data.window_rows[0], return_counts=True)[1]))


def _compute_window_alarm_rate(data: IndicatorSet, signals: Array) -> float:
    """Return the proportion of tranquil spans of the window's length that contain a signal."""
    length = get_window_length(data)

    def sum_rolling(rows: Array) -> Array:
        totals = sum_prefixes(data.panel.to_grid(rows, False))
        return totals[:, length:] - totals[:, :-length]

    is_tranquil = sum_rolling(data.common_rows & (data.labelled.status == TRANQUIL)) == length
    return float((sum_rolling(signals)[is_tranquil] > 0).mean()) if is_tranquil.any() else np.nan


def evaluate_real_time(data: IndicatorSet, rule: LossRule, min_crises: int = 1) -> pd.DataFrame:
    time = data.panel.time
    is_positive = data.labelled.status == POSITIVE
    records = []
    for name in data.scores:
        in_sample = data.get_fitted(name) >= select_in_sample(data, name, data.rank(name), rule)
        if fit := data.combinations.get(name):  # any other validation uses future data
            signals, rows = fit.signals, data.common_rows & (fit.validation == "real_time")
        else:
            thresholds = select_real_time(data, name, rule, min_crises)[time]
            signals, rows = (
                data.scores[name] >= thresholds,
                data.common_rows & ~np.isnan(thresholds),
            )
        cases = {"in_sample": (in_sample, data.common_rows), "same_rows": (in_sample, rows)}
        record: dict[str, Any] = {}
        for key, (values, mask) in (cases | {"real_time": (signals, rows)}).items():
            table = SignalTable.from_signals(is_positive[mask], values[mask])
            record[key] = rule.compute_usefulness(table)
        record |= {"signal_ratio": table.signal_ratio, "noise_ratio": table.noise_ratio}
        record["first_period"] = data.panel.format_time(time[rows].min()) if rows.any() else None
        records.append(record | {"n_positive": table.a + table.c, "n_negative": table.b + table.d})
    return pd.DataFrame(records, pd.Index(list(data.scores), name="indicator"))


def select_real_time(data: IndicatorSet, name: str, rule: LossRule, min_crises: int = 1) -> Floats:
    """Return each period's threshold from the labels known by then, or NaN until there is one."""
    check_count("min_crises", min_crises, minimum=1)
    scores = data.scores[name]
    time = data.panel.time
    rows = np.flatnonzero(data.common_rows)
    rows = rows[time[rows].argsort(kind="stable")]
    labels = data.labelled.status[rows]
    # Counts are binned by the positives' scores, so that a new period requires no sorting.
    levels = np.unique(scores[rows[labels == POSITIVE]])[::-1]
    bins = (-levels).searchsorted(-scores[rows])
    counts = np.zeros((2, levels.size + 1), np.intp)
    crisis, window_rows = data.window_rows
    peaks = np.full(data.labelled.crises.start.size, np.nan)
    thresholds = np.full(data.panel.shape[1], np.nan)
    bounds = time[rows].searchsorted(np.arange(thresholds.size + 1))
    for now in range(thresholds.size - data.labelled.label_delay):
        new = slice(bounds[now], bounds[now + 1])
        np.add.at(counts, (labels[new], bins[new]), 1)
        is_new = time[window_rows] == now
        np.fmax.at(peaks, crisis[is_new], scores[window_rows[is_new]])
        known_peaks = peaks[~np.isnan(peaks)]
        if known_peaks.size >= min_crises and counts[TRANQUIL].any():
            observed = np.flatnonzero(counts[POSITIVE])
            totals = sum_prefixes(counts)
            tn, fn = totals[:, -1:] - totals[:, np.append(observed + 1, 0)]
            threshold = rule.select_threshold(Candidates(levels[observed], tn, fn), known_peaks)
            thresholds[now + data.labelled.label_delay] = threshold
    return thresholds


def tabulate_latest(data: IndicatorSet, thresholds: pd.Series) -> pd.DataFrame:
    """Return each unit's last value of each indicator. A `current` one is at most a year old."""
    panel = data.panel
    records = []
    for name, threshold in thresholds.items():
        sign = data.signs[name]
        grid = panel.to_grid(data.latest.get(name, data.scores[name]))
        times = np.where(np.isnan(grid), -1, np.arange(grid.shape[1])).max(axis=1)
        for unit in np.flatnonzero(times >= 0):
            score = grid[unit, times[unit]]
            state = (sign * score, score >= sign * threshold, times[unit])
            records.append([name, panel.units[unit], panel.format_time(times[unit]), *state])
    columns = ["indicator", "unit", "period", "value", "signals", "time"]
    table = pd.DataFrame(records, columns=columns)
    time = table.pop("time")
    return table.assign(current=(time.max() - time) * panel.frequency.months <= 12)
