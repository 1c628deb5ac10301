"""Time AUCs, intervals, tests and the bootstrap against other packages, in one run."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pauc
import rapidstats
import rocci
import scors
from sklearn.metrics import roc_auc_score

import rocpaper as rp
from benchmarks.measure import format_duration, publish_table, time_call
from benchmarks.proc import time_proc

R_CALLS = {
    "AUC": "auc(r(d$a))",
    "Weighted AUC": "",
    "DeLong interval": "ci.auc(r(d$a))",
    "Paired test": "roc.test(r(d$a), r(d$b))",
    "Bootstrap": "ci.auc(r(d$a), method='bootstrap', progress='none')",
}
SIZES: dict[str, tuple[int, ...]] = {"Bootstrap": (10**3, 10**4)}
SIZES |= dict.fromkeys(["AUC", "Weighted AUC"], (10**3, 10**5, 10**6))


def build_calls(y: Any, a: Any, b: Any) -> dict[str, dict[str, Callable[[], Any]]]:
    weights = np.abs(b) + 0.1
    return {
        "AUC": {
            "rocpaper": lambda: rp.auc(y, a),
            "scikit-learn": lambda: roc_auc_score(y, a),
            "pauc": lambda: pauc.ROC(y, a).auc,
            "rapidstats": lambda: rapidstats.metrics.roc_auc(y, a),
            "scors": lambda: scors.roc_auc(y, a),
        },
        "Weighted AUC": {
            "rocpaper": lambda: rp.auc(y, a, sample_weight=weights),
            "scikit-learn": lambda: roc_auc_score(y, a, sample_weight=weights),
            "scors": lambda: scors.roc_auc(y, a, weights=weights),
        },
        "DeLong interval": {
            "rocpaper": lambda: rp.auc_interval(y, a, method="delong"),
            "pauc": lambda: pauc.ci_auc(pauc.ROC(y, a)),
        },
        "Paired test": {
            "rocpaper": lambda: rp.compare_auc(y, a, b),
            "pauc": lambda: pauc.compare(pauc.ROC(y, a), pauc.ROC(y, b)),
        },
        "Bootstrap": {
            "rocpaper": lambda: rp.auc_interval(y, a, method="bootstrap"),
            "pauc": lambda: pauc.ci_auc(pauc.ROC(y, a), method="bootstrap"),
            "rapidstats": lambda: rapidstats.Bootstrap(2000).roc_auc(y, a),
            "rocci": lambda: rocci.roc_band(y, a, n_boot=2000).auc_ci,
        },
    }


def main() -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng()
    rows = []
    for task in R_CALLS:
        for size in SIZES.get(task, (10**3, 10**6)):
            for has_ties in (False, True):
                y = (rng.random(size) < 0.4).astype(int)
                a, b = (rng.normal(size=(2, size)) + y).round(1 if has_ties else 15)
                times = {name: time_call(call) for name, call in build_calls(y, a, b)[task].items()}
                rocpaper_time = times.pop("rocpaper")
                peer_times = (
                    pd.Series(times | {"pROC": time_proc(R_CALLS[task], (y, a, b))})
                    .dropna()
                    .sort_values()
                )
                ratios = ", ".join(
                    f"{name} {elapsed / rocpaper_time:.1f}" for name, elapsed in peer_times.items()
                )
                rows.append([task, f"{size:,}", has_ties, format_duration(rocpaper_time), ratios])
    columns = ["Task", "Rows", "Ties", "rocpaper", "Each peer's time ÷ rocpaper, fastest first"]
    publish_table("speed.md", "peers", pd.DataFrame(rows, columns=columns))
