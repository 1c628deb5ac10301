"""Time each public function at three sizes and on input variants, relative to a sort."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

import rocpaper as rp
from benchmarks.measure import format_duration, publish_table, time_call
from rocpaper.estimators import functional

BUDGET_SECONDS = 0.2
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "auc": rp.auc,
    "auc_interval": rp.auc_interval,
    "compare_auc": lambda labels, scores: rp.compare_auc(labels, scores, abs(scores)),
    "threshold_table": rp.threshold_table,
    "accuracy_at": partial(rp.accuracy_at, threshold=0.5),
    "best_threshold": rp.best_threshold,
    "roc_band": rp.roc_band,
    "sensitivity_interval": rp.sensitivity_interval,
    "partial_auc_interval": partial(rp.partial_auc_interval, fpr=(0, 0.2)),
    "compare_auc, partial": lambda labels, scores: rp.compare_auc(
        labels, scores, abs(scores), fpr=(0, 0.2)
    ),
    "adjusted_auc": lambda labels, scores: rp.adjusted_auc(
        labels, scores, by=np.arange(len(labels)) // 3 % 2
    ),
    **{f"roc, {method}": partial(rp.roc, method=method) for method in rp.METHODS},
    "one_sided_trend": lambda labels, scores: rp.one_sided_trend(scores),
}


def draw_sample(size: int, prevalence: float = 0.4) -> tuple[Any, Any]:
    rng = np.random.default_rng()
    labels = rng.permutation(np.arange(size) < prevalence * size).astype(int)
    return labels, rng.normal(0.7 * labels)


def build_input_variants(size: int) -> dict[str, tuple[Any, Any]]:
    labels, scores = draw_sample(size)
    return {
        "ties": (labels, scores.round(1)),
        "1% positive": draw_sample(size, 0.01),
        "sorted": (labels[scores.argsort()], np.sort(scores)),
        "pandas": (pd.Series(labels), pd.Series(scores)),
    }


def measure_peak_bytes(call: Callable[[], Any]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def time_functions() -> pd.DataFrame:
    samples = [draw_sample(size) for size in (30, 10**3, 10**6)]
    variants = build_input_variants(10**6)
    rows = []
    sort_time = time_call(partial(np.sort, samples[-1][1]))
    for name, function in FUNCTIONS.items():
        times = [time_call(partial(function, *inputs), BUDGET_SECONDS) for inputs in samples]
        variant_times = {
            variant: time_call(partial(function, *inputs), BUDGET_SECONDS)
            for variant, inputs in variants.items()
        }
        slowest = max(variant_times, key=variant_times.__getitem__)
        rows.append(
            [
                f"`{name}`",
                *map(format_duration, times),
                f"{times[-1] / sort_time:.1f}",
                f"{variant_times[slowest] / times[-1]:.1f} ({slowest})",
                f"{measure_peak_bytes(partial(function, *samples[-1])) / 1e6:.0f}",
            ]
        )
    sizes = ["30 rows", "1,000", "1,000,000"]
    return pd.DataFrame(
        rows, columns=["Function", *sizes, "÷ sort", "Worst input ÷ baseline", "MB"]
    )


def solve_direct_program(labels: Any, scores: Any) -> None:
    projection = functional.project_target(scores[labels == 0], scores[labels == 1])
    x = cp.Variable(projection.compute_atoms().shape[1])
    constraint = (
        cp.norm2(projection.fitted - projection.compute_atoms() @ x) <= projection.compute_epsilon()
    )
    cp.Problem(cp.Minimize(cp.norm1(x)), [constraint]).solve()


def build_ranking_call(
    n_units: int, n_quarters: int = 240, n_indicators: int = 100
) -> Callable[[], Any]:
    rng = np.random.default_rng()
    periods = pd.period_range("1960Q1", periods=n_quarters, freq="Q")
    walks = rng.normal(size=(n_units, n_quarters, n_indicators)).cumsum(axis=1)
    panel = pd.DataFrame(walks.reshape(-1, n_indicators)).add_prefix("x")
    names = list(panel)
    panel["unit"] = np.arange(n_units).repeat(n_quarters)
    panel["period"] = np.tile(periods.astype(str), n_units)
    starts = periods[rng.integers(20, n_quarters - 12, 2 * n_units)]
    crises = pd.DataFrame(
        {"unit": np.arange(n_units).repeat(2), "start": starts, "end": starts + 8}
    )
    design: dict[str, Any] = dict(
        unit="unit", period="period", window=(5, 12), covered=(periods[0], periods[-1])
    )
    return partial(rp.rank_indicators, panel, crises, indicators=names, **design)


def time_large_jobs() -> pd.DataFrame:
    samples = [draw_sample(200, 0.5) for _ in range(10)]
    fit_time = sum(
        time_call(partial(rp.roc, *inputs, method="sparse_functional"), 0.05) for inputs in samples
    )
    direct_time = sum(time_call(partial(solve_direct_program, *inputs), 0.05) for inputs in samples)
    labels, scores = draw_sample(10**7)
    compute_auc = partial(rp.auc, labels, scores)
    auc_time = time_call(compute_auc, 2)
    ranking_times = [time_call(build_ranking_call(n_units), 2) for n_units in (200, 2000)]
    rows = [
        [
            "One SFE fit at 100+100",
            fit_time / 10,
            f"{direct_time / fit_time:.0f} times as fast as the direct program",
        ],
        [
            "`auc` of 10,000,000 rows",
            auc_time,
            f"{auc_time / time_call(partial(np.sort, scores), 2):.1f} times `np.sort`, and "
            f"{measure_peak_bytes(compute_auc) / scores.nbytes:.1f} times the scores' memory",
        ],
        [
            "`rank_indicators`, 200 units × 240 quarters × 100 indicators",
            ranking_times[0],
            f"{measure_peak_bytes(build_ranking_call(200)) / 1e6:.0f} MB; ten times the rows take "
            f"{ranking_times[1] / ranking_times[0]:.1f} times as long",
        ],
    ]
    table = pd.DataFrame(rows, columns=["Job", "Time", "Comparison"])
    return table.assign(Time=table["Time"].map(format_duration))


def main() -> None:
    publish_table("speed.md", "functions", time_functions())
    publish_table("speed.md", "large", time_large_jobs())
