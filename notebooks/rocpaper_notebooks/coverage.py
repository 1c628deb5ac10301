"""Run coverage checks on random designs, and summarise them with their Monte Carlo errors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binom

from rocpaper.plots.style import BLUE, COLORS, RED, REFERENCE_LINE, add_legend, create_figure
from rocpaper.study.runner import Cell, run_experiment
from rocpaper.study.scenarios import create_rng
from rocpaper_notebooks.output import NotebookOutput
from rocpaper_notebooks.summaries import compute_means

MONTE_CARLO_ALPHA = 0.025
TOLERANCE = 1e-9


def exceeds_miss_rate(misses: Any, samples: Any, rate: Any) -> Any:
    """Return whether the non-coverage is significantly above `rate`, by a binomial test."""
    return binom.sf(misses - 1, samples, np.minimum(rate, 1)) < MONTE_CARLO_ALPHA


def count_misses(name: str, low: Any, high: Any, truth: Any) -> dict[str, Any]:
    """Summarise the confidence limits of many replicates. A NaN counts as a failure."""
    low, high = np.array([low, high], float)
    is_failure = np.isnan(low) | np.isnan(high)
    widths = pd.Series(high) - pd.Series(low)
    return {
        "procedure": name,
        "samples": int((~is_failure).sum()),
        "misses": int(((low > truth + TOLERANCE) | (high < truth - TOLERANCE)).sum()),
        "failures": int(is_failure.sum()),
        "width": widths[np.isfinite(widths)].mean(),
    }


def count_interval_misses(name: str, intervals: Iterable[Any], truth: Any) -> dict[str, Any]:
    low, high = np.transpose([(interval.low, interval.high) for interval in intervals])
    return count_misses(name, low, high, truth)


def count_errors(name: str, is_error: Any) -> dict[str, Any]:
    """Summarise a test, which errs by rejecting a true null hypothesis, or a band."""
    return dict(procedure=name, samples=len(is_error), misses=int(np.sum(is_error)), failures=0)


@dataclass(frozen=True)
class Calibration:
    """Run checks, which are functions from (design, confidence level, generator) to rows."""

    seed: int
    execution: dict[str, Any]

    def run(self, kind: str, draw: Callable, count: int, *checks: Callable) -> pd.DataFrame:
        """All checks get the same designs. Every second design has the 95% level."""
        methods: Any = {x.__name__: partial(_run_check, x, draw, self.seed, kind) for x in checks}
        cells = [Cell({"design": kind}, min)]
        rows = run_experiment(cells, methods, max(count, 2), **self.execution)
        return rows.drop(columns="method").rename(columns={"replicate": "index"})


def _run_check(check: Callable, draw: Callable, seed: int, kind: str, index: int) -> list[dict]:
    rng = create_rng(seed, kind, index)
    design = draw(rng)
    level = 0.95 if index % 2 == 0 else rng.choice([0.5, 0.8, 0.9, 0.99])
    return [design.describe() | {"level": level} | row for row in check(design, level, rng)]


def show_calibration(output: NotebookOutput, tables: list[pd.DataFrame], name: str) -> pd.DataFrame:
    """Save the designs' counts, show their figure and summary, and return the summary."""
    rows = pd.concat(tables, ignore_index=True)
    alpha = 1 - rows["level"]
    rows = rows.assign(
        procedure=rows["procedure"] + np.where(rows["design"] == "clustered", ", clustered", ""),
        relative=rows["misses"] / rows["samples"] / alpha,
        liberal=exceeds_miss_rate(rows["misses"], rows["samples"], 2 * alpha),
        coverage=(1 - rows["misses"] / rows["samples"]).where(rows["level"] == 0.95),
    )
    output.save_table(rows, f"{name}_designs", "The counts of each procedure in each design.")
    counts = " or ".join(f"{x:,}" for x in np.unique(rows["samples"] + rows["failures"]))
    caption = (
        "Non-coverage, or type I error rate, relative to the nominal rate. Each point is one "
        f"design with {counts} replicates, and bars are 95% Monte Carlo limits. Points beyond 3 "
        "are drawn at 3."
    )
    output.show_figure(_draw_relative_rates(rows), name, caption)
    groups = rows.groupby("procedure", sort=False)
    table = groups.agg(
        designs=("level", "size"),
        at_95=("coverage", "count"),
        liberal=("liberal", "sum"),
        failures=("failures", "sum"),
    )
    table = table.join(
        compute_means(rows, ["procedure"], "coverage", "relative", "width").set_index("procedure")
    )
    caption = (
        "Means over the designs ± their standard errors, which include the variance between "
        "designs. A design is liberal if its non-coverage is significantly above twice the "
        "nominal rate. For a test, coverage is 1 minus the type I error rate."
    )
    headers = {
        "at_95": "at 95%",
        "coverage": "coverage at 95%",
        "relative": "relative non-coverage",
    }
    output.show_table(
        table.reset_index(), f"{name}_summary", caption, layout=lambda x: x.rename(columns=headers)
    )
    return table


def _draw_relative_rates(rows: pd.DataFrame) -> Figure:
    codes, names = pd.factorize(rows["procedure"])
    figure, ax = create_figure(height=0.9 + 0.3 * len(names))
    groups = rows.groupby("procedure")
    y = codes + 0.7 * ((groups.cumcount() + 0.5) / groups["level"].transform("size") - 0.5)
    rates = rows["misses"] / rows["samples"]
    errors = 1.96 * np.sqrt(rates * (1 - rates) / rows["samples"]) / (1 - rows["level"])
    ax.errorbar(
        rows["relative"].clip(upper=3),
        y,
        xerr=errors,
        fmt="none",
        color="#CCCCCC",
        linewidth=0.5,
        zorder=1,
    )
    ax.scatter(rows["relative"].clip(upper=3), y, 6, np.where(rows["liberal"], RED, BLUE))
    ax.axvline(1, color="black", linewidth=0.6)
    ax.axvline(2, **REFERENCE_LINE)
    ax.set_yticks(range(len(names)), names)
    ax.set(
        xlabel="Non-coverage relative to the nominal rate",
        xlim=(-0.05, 3.05),
        ylim=(len(names) - 0.4, -0.6),
    )
    return figure


def show_power(
    output: NotebookOutput, rows: pd.DataFrame, by: str, reference: str, name: str
) -> pd.DataFrame:
    """Show `power` against `reference_power`, and return the mean loss in each group."""
    rows = rows.dropna(subset="power").sort_values(by)
    figure, ax = create_figure(height=3.9, width=4.6)
    ax.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for (label, group), color, marker in zip(rows.groupby(by), COLORS, "os^Dv", strict=False):
        ax.plot(group["reference_power"], group["power"], marker, color=color, label=label)
    ax.set(xlabel=f"Power of {reference}", ylabel="Power of the default test", aspect="equal")
    error = 0.5 / rows["samples"].min() ** 0.5
    caption = f"Each point is one design, with a Monte Carlo standard error of at most {error:.3f}."
    output.show_figure(add_legend(figure, 2), name, f"Power beside that of {reference}. {caption}")
    losses = compute_means(
        rows.assign(loss=rows["reference_power"] - rows["power"]), [by], "power", "loss"
    )
    losses.insert(1, "designs", rows.groupby(by).size().to_numpy())
    caption = f"Mean power, and its loss against {reference}, ± the standard error between designs."
    output.show_table(losses, name, caption)
    return losses.set_index(by)
