"""Time the analyses of a diagnostic study against pROC, and the fitting of combinations."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import rocpaper as rp
from benchmarks.measure import format_duration, publish_table, time_call
from benchmarks.proc import time_proc

SIZES = (30, 300)
PARTIAL_AUC_ARGUMENT = "partial.auc=c(0.8, 1)"
# Each value is the rocpaper call, the pROC call, and whether pROC resamples.
TASKS: dict[str, tuple[Callable[..., Any], str, bool]] = {
    "Accuracy at a threshold, with CI": (
        lambda y, a, b: rp.accuracy_at(y, a, threshold=0.5),
        "ci.thresholds(r(d$a), thresholds=0.5)",
        True,
    ),
    "Best threshold, with CI": (
        lambda y, a, b: rp.best_threshold(y, a),
        "ci.coords(r(d$a), 'best', best.policy='random')",
        True,
    ),
    "Partial AUC, with CI": (
        lambda y, a, b: rp.partial_auc_interval(y, a, fpr=(0, 0.2)),
        f"ci.auc(r(d$a, {PARTIAL_AUC_ARGUMENT}))",
        True,
    ),
    "CIs at 11 operating points": (
        lambda y, a, b: rp.sensitivity_interval(y, a, specificity=np.linspace(0, 1, 11)),
        "ci.se(r(d$a))",
        True,
    ),
    "Two partial AUCs": (
        partial(rp.compare_auc, fpr=(0, 0.2)),
        f"roc.test(r(d$a, {PARTIAL_AUC_ARGUMENT}), r(d$b, {PARTIAL_AUC_ARGUMENT}))",
        True,
    ),
    "Two sensitivities": (
        partial(rp.compare_auc, specificity=0.9),
        "roc.test(r(d$a), r(d$b), method='specificity', specificity=0.9)",
        True,
    ),
    "Venkatraman's test": (
        rp.compare_curves,
        "roc.test(r(d$a), r(d$b), method='venkatraman')",
        True,
    ),
    "Two groups": (
        lambda y, a, b: rp.compare_auc(y, a, b, y_true_2=y, method="delong"),
        "suppressWarnings(roc.test(r(d$a), r(d$b), paired=FALSE))",
        False,
    ),
    "Multi-class AUC": (
        lambda y, a, b: rp.multiclass_auc(y + (b > 1), a),
        "multiclass.roc(d$y + (d$b > 1), d$a, direction='<')",
        False,
    ),
    "Sample size from a pilot": (
        lambda y, a, b: rp.pilot_power(y, a, -b, power=0.8),
        "power.roc.test(r(d$a), r(-d$b), power=0.8)",
        False,
    ),
}


def time_analyses(rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for task, (function, r_call, resampled) in TASKS.items():
        rows.append([task, resampled])
        for size in SIZES:
            y = np.arange(size) % 2
            a, b = rng.normal(y, size=(2, size))
            elapsed = time_call(partial(function, y, a, b), 0.2)
            rows[-1] += [format_duration(elapsed), f"{time_proc(r_call, (y, a, b)) / elapsed:.0f}"]
    titles = [title for size in SIZES for title in (f"{size} patients", "pROC ÷ rocpaper")]
    return pd.DataFrame(rows, columns=["Analysis", "pROC resamples", *titles])


def time_fitting(rng: np.random.Generator) -> pd.DataFrame:
    labels = np.arange(40) % 2
    table = rng.normal(labels, size=(6, 40)).T
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10)
    rocpaper_time = time_call(partial(rp.combine_markers, labels, table))
    peer_time = time_call(
        partial(cross_val_score, LogisticRegressionCV(scoring="accuracy"), table, labels, cv=folds)
    )
    rows = [
        [
            "`combine_markers`, 40 patients × 6",
            format_duration(rocpaper_time),
            f"scikit-learn takes {peer_time / rocpaper_time:.0f} times as long",
        ]
    ]
    labels = np.arange(10**5) % 2
    combine_large = partial(rp.combine_markers, labels, rng.normal(labels, size=(6, labels.size)).T)
    rows.append(["… 100,000 patients × 6", format_duration(time_call(combine_large)), ""])
    rows.append(
        [
            "`plan_auc`, two markers",
            format_duration(time_call(partial(rp.plan_auc, 0.85, other_auc=0.75))),
            "",
        ]
    )
    panel = pd.DataFrame(rng.normal(size=(48_000, 10))).add_prefix("x")
    names = list(panel)
    quarters = pd.period_range("1960Q1", periods=240, freq="Q")
    panel = panel.assign(unit=np.arange(200).repeat(240), quarter=np.tile(quarters, 200))
    panel["crisis"] = 1 * (rng.random(6000) < 0.05).repeat(8)
    design: dict[str, Any] = dict(indicators=names, unit="unit", period="quarter", window=(5, 12))
    for validation in ("unit", "real_time"):
        call = partial(rp.combine_indicators, panel, "crisis", validation=validation, **design)
        rows.append(
            [
                f"A logit of 200 units × 240 quarters × 10, `{validation}`",
                format_duration(time_call(call)),
                "",
            ]
        )
    return pd.DataFrame(rows, columns=["Job", "Time", "Comparison"])


def main() -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng()
    publish_table("speed.md", "analyses", time_analyses(rng))
    publish_table("speed.md", "fitting", time_fitting(rng))
