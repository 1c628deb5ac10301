"""Time jobs against an earlier release, whose interpreter is ROCPAPER_BASELINE_PYTHON."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import format_duration, publish_table
from benchmarks.processes import write_wide_csv

# Each job is timed after a smaller warm-up, which excludes imports.
SCRIPT = """import time, numpy as np, pandas as pd, rocpaper as rp
from rocpaper import study
six = "normal empirical piecewise_constant piecewise_linear kolmogorov weighted_regression".split()
rng = np.random.default_rng({seed})
y = np.arange(300) % 2
markers = pd.DataFrame(rng.normal(y * rng.random((30, 1))).T.round(3)).add_prefix("m").assign(y=y)
def simulate(methods, replicates):
    study.simulate([(1.2, 1.3)], [10, 30, 100], methods, replicates=replicates, n_jobs=1)
def simulate_intervals(replicates):
    if hasattr(study, "simulate_intervals"):
        return study.simulate_intervals([(1, 1)], [30], ["auto"], replicates=replicates, n_jobs=1)
    scenario = study.Scenario.binormal(1)
    for index in range(replicates):
        rp.auc_interval(np.repeat([0, 1], 30), np.concatenate(scenario.sample((30, 30), 1, index)))
def evaluate(**options):
    rp.evaluate(markers, label="y", score="m*", **options)
def combine(periods):
    panel = pd.DataFrame(rng.normal(size=(20 * periods, 4))).add_prefix("x")
    months = pd.period_range("1940", periods=periods, freq="M")
    panel = panel.assign(unit=np.arange(20).repeat(periods), month=np.tile(months, 20))
    panel["crisis"] = 1 * (rng.random(len(panel) // 10) < 0.06).repeat(10)
    design = dict(indicators=list(panel)[:4], unit="unit", period="month", window=(5, 12))
    rp.combine_indicators(panel, "crisis", validation="real_time", **design)
simulate([*six, "functional", "sparse_functional"], 5), evaluate(), combine(100)
start = time.perf_counter()
{job}
print(time.perf_counter() - start)"""
JOBS = {
    "`simulate`, the six estimators without a dictionary, 3,000 samples": "simulate(six, 1000)",
    "`simulate`, all eight, 600 samples": "simulate(['paper'], 200)",
    "The default interval on 5,000 samples of 30 + 30": "simulate_intervals(5000)",
    "`evaluate`, 100 rows and 20,000 markers": "rp.evaluate('wide.csv', label='y', score='gene_*')",
    "`plan_auc`, two markers, ratio 100": "rp.plan_auc(0.85, other_auc=0.75, ratio=100)",
    "`evaluate` with `plan`, 300 rows and 30 markers": "evaluate(plan=0.8)",
    "… with `venkatraman`": "evaluate(venkatraman=True)",
    "… with two regions": "evaluate(specificity_range=(0.8, 1), at_specificity=0.9)",
    "`combine_indicators` in real time, 20 units × 200 periods": "combine(200)",
    "… × 1,000 periods": "combine(1000)",
}


def main() -> None:
    if not (baseline := os.environ.get("ROCPAPER_BASELINE_PYTHON")):
        return
    rows = []
    seed = int.from_bytes(os.urandom(4))
    with TemporaryDirectory() as directory:
        write_wide_csv(Path(directory, "wide.csv"))
        for title, job in JOBS.items():
            script = SCRIPT.format(job=job, seed=seed)
            before, now = (
                float(subprocess.check_output([python, "-I", "-c", script], cwd=directory))
                for python in (baseline, sys.executable)
            )
            rows.append([title, format_duration(now), f"{before / now:.1f}"])
    columns = ["Job", "Time", "The earlier release's time ÷ this one's"]
    publish_table("speed.md", "release", pd.DataFrame(rows, columns=columns))
