"""The comparison of curve estimators in Chapters 6 and 7: its performance measures and exhibits."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rocpaper as rp
from rocpaper.estimators import Estimator, get_method
from rocpaper.plots.style import REFERENCE_LINE, create_figure, escape_label
from rocpaper.study import Scenario
from rocpaper.study.simulation import Trials, fit_curves, run_study
from rocpaper.study.summaries import CELL
from rocpaper_notebooks.output import NotebookOutput
from rocpaper_notebooks.simulations import select_available
from rocpaper_notebooks.styles import get_method_styles
from rocpaper_notebooks.summaries import format_sizes

BIAS_GRID = np.arange(0.5, 100) / 100
ERRORS = ["levy", "squared_error", "squared_bias"]


def compare_estimators(
    scenarios: Any, sizes: Any, methods: Any, replicates: int, seed: int, **execution: Any
) -> pd.DataFrame:
    """Return each method's mean errors in each cell, divided by the empirical ROC curve's."""
    estimators = select_available(["empirical"]) | select_available(methods)
    measures: Any = {name: partial(_measure_errors, fit) for name, fit in estimators.items()}
    settings = map(execution.get, ("store", "n_jobs", "scheduler"))
    results = run_study(scenarios, sizes, measures, replicates, seed, *settings)
    reference = results.query("method == 'empirical'")[[*CELL, "replicate", *ERRORS[:2]]]
    pairs = results.merge(reference, on=[*CELL, "replicate"], suffixes=("", "_empirical"))
    pairs.loc[pairs["failure"].notna(), ["levy_empirical", "squared_error_empirical"]] = np.nan
    pairs["size"] = format_sizes(pairs)
    cells = pairs.groupby(["scenario", "size", "method"], sort=False)
    means = cells[[*ERRORS, "levy_empirical", "squared_error_empirical"]].mean()
    table = pd.DataFrame({"failures": cells["failure"].count()})
    for name, error in (("levy", "levy"), ("mise", "squared_error")):
        reference = f"{error}_empirical"
        ratios = cells[error].transform("mean") / cells[reference].transform("mean")
        residuals = (pairs[error] - ratios * pairs[reference]).groupby(cells.ngroup())
        table[name] = means[error] / means[reference]
        table[f"{name}_se"] = residuals.sem().to_numpy() / means[reference]
    table["squared_bias"] = means["squared_bias"] / means["squared_error_empirical"]
    return table.assign(variance=table["mise"] - table["squared_bias"]).reset_index()


def _measure_errors(estimator: Estimator, trials: Trials) -> dict[str, Any]:
    failures = np.full(len(trials.negatives), None)
    curves, heights, _ = fit_curves(estimator, trials, failures, BIAS_GRID)
    errors = (
        rp.levy_distance(curves, trials.truth),
        rp.integrated_squared_error(curves, trials.truth),
    )
    levy, squared_error = np.where(pd.isna(failures), errors, np.nan)
    # The mean product of two different replicates' deviations is unbiased for the squared bias.
    defined = heights[pd.isna(failures)] - trials.truth(BIAS_GRID)
    products = (defined.sum(axis=0) ** 2 - (defined**2).sum(axis=0)).mean()
    squared_bias = products / (len(defined) * (len(defined) - 1) or np.nan)
    return dict(levy=levy, squared_error=squared_error, squared_bias=squared_bias, failure=failures)


def summarise_cells(cells: pd.DataFrame, by: Iterable[str] = ()) -> pd.DataFrame:
    """Average over scenarios. A standard error is that between scenarios, so it covers both levels.

    The mean Levy ratio is geometric. The others are arithmetic, so that MISE is their sum.
    """
    keys = [*by, "method"]
    values = cells.assign(levy=np.log(cells["levy"]))
    means = values.groupby([*keys, "scenario"], sort=False)[
        ["levy", "mise", "squared_bias", "variance"]
    ].mean()
    table = means.groupby(keys, sort=False).agg(["mean", "sem"])
    table.columns = [name + "_se" * (statistic == "sem") for name, statistic in table.columns]
    table["levy"] = np.exp(table["levy"])
    table["levy_se"] *= table["levy"]
    groups = cells.sort_values("levy").groupby(keys)
    table[["worst_levy", "worst_levy_se"]] = groups[["levy", "levy_se"]].last()
    table["failures"] = groups["failures"].sum()
    return table.reset_index()


def divide_by(cells: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Express each cell's Levy ratio relative to another method than the empirical ROC curve."""
    divisors = cells["levy"].where(cells["method"] == reference)
    return cells.assign(
        levy=cells["levy"] / divisors.groupby([cells["scenario"], cells["size"]]).transform("max")
    )


def show_ranking(
    output: NotebookOutput, cells: pd.DataFrame, name: str, title: str, by: str = "size"
) -> pd.DataFrame:
    """Show and return each method's mean Levy ratio, in each group and overall."""
    overall = summarise_cells(cells).set_index("method").drop("empirical")
    wide = summarise_cells(cells, [by]).pivot(index="method", columns=by)
    table = pd.DataFrame(index=overall.sort_values("levy").index)
    for group in cells[by].unique():
        table[[group, f"{group}_se"]] = wide[[("levy", group), ("levy_se", group)]]
    table[["all", "all_se"]] = overall[["levy", "levy_se"]]
    table[["worst cell", "worst cell_se", "failures"]] = overall[
        ["worst_levy", "worst_levy_se", "failures"]
    ]
    caption = (
        f"{title}: mean Lévy distance relative to the empirical ROC curve's, as a geometric mean "
        "over scenarios ± its standard error, which includes the variance between scenarios. The "
        "worst cell has its own Monte Carlo error. Failed fits are counted and excluded."
    )
    output.show_table(table.reset_index(), name, caption, layout=_name_methods)
    return table


def show_mise(output: NotebookOutput, cells: pd.DataFrame, name: str, title: str) -> pd.DataFrame:
    table = summarise_cells(cells, ["size"]).filter(regex="size|method|mise|bias|variance|failures")
    output.save_table(table, name, f"{title}: MISE, integrated squared bias and variance.")
    order = table.groupby("method")["mise"].mean().sort_values().index
    figure, axes = _create_method_panels(order, table["size"].unique())
    for (_, rows), ax in zip(table.groupby("size", sort=False), axes, strict=True):
        rows = rows.set_index("method").reindex(order).reset_index()
        ax.barh(rows.index, rows["mise"], color="#555555", label="integrated squared bias")
        ax.barh(rows.index, rows["variance"], color="#BBBBBB", label="integrated variance")
        ax.errorbar(
            rows["mise"],
            rows.index,
            xerr=1.96 * rows["mise_se"],
            fmt="none",
            color="black",
            linewidth=0.7,
        )
        ax.set(xlabel="Relative MISE", xlim=(0, 2))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = (
        f"{title}: MISE relative to the empirical ROC curve's, with 95% Monte Carlo limits. Bars "
        "end at 2."
    )
    output.show_figure(
        figure, name, f"{caption} {table['failures'].sum():,} failed fits are excluded."
    )
    return table.set_index(["size", "method"])


def draw_ranking(ranking: pd.DataFrame) -> Figure:
    """Plot the result of `show_ranking`, with a panel for each group and for the worst cell."""
    groups = [name for name in ranking if f"{name}_se" in ranking and name != "all"]
    figure, axes = _create_method_panels(ranking.index, groups)
    for ax in axes[1:-1]:
        ax.sharex(axes[0])
    for row, (method, style) in enumerate(get_method_styles(ranking.index).items()):
        for group, ax in zip(groups, axes, strict=True):
            value, standard_error = ranking.loc[method, [group, f"{group}_se"]]
            ax.errorbar(value, row, xerr=1.96 * standard_error, linewidth=0.9, **style)
    for group, ax in zip(groups, axes, strict=True):
        ticks = [0.6, 1, 2, 4] if group == "worst cell" else [0.5, 0.7, 1, 1.4]
        ax.set(xscale="log")
        ax.set_xticks(ticks, map(str, ticks))
        ax.minorticks_off()
    figure.supxlabel("Mean Lévy distance relative to the empirical ROC curve's", fontsize=9)
    return figure


def _create_method_panels(methods: Any, titles: Any) -> tuple[Figure, Any]:
    height = 1.1 + 0.19 * len(methods)
    figure, (axes,) = create_figure(1, len(titles), height=height, sharey=True, squeeze=False)
    axes[0].set_yticks(range(len(methods)), [escape_label(get_method(x).title) for x in methods])
    for title, ax in zip(titles, axes, strict=True):
        ax.axvline(1, **REFERENCE_LINE)
        ax.set(title=escape_label(title), ylim=(len(methods) - 0.4, -0.6))
    return figure, axes


def draw_error_map(cells: pd.DataFrame) -> Figure:
    """Show the Levy ratio of every cell. A star marks a cell with a failed fit."""
    wide = cells.query("method != 'empirical'").pivot_table(
        ["levy", "failures"], ["scenario", "size"], "method", sort=False
    )
    ratios = wide["levy"]
    figure, ax = create_figure(height=1.3 + 0.15 * len(wide))
    ax.imshow(np.log2(ratios), cmap="RdBu_r", vmin=-2.2, vmax=2.2, aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        text = f"{ratio:.2f}" + "*" * int(wide["failures"].iloc[row][ratios.columns[column]] > 0)
        color = "white" if ratio > 2.5 else "black"
        ax.text(column, row, text, ha="center", va="center", size=5.5, color=color, in_layout=False)
    ax.set_yticks(
        range(len(wide)),
        [f"{escape_label(name, 32)}, {size}" for name, size in wide.index],
        size=6.5,
    )
    titles = [escape_label(get_method(method).label, 24) for method in ratios]
    ax.set_xticks(range(len(titles)), titles, rotation=45, rotation_mode="xtick", size=7)
    return figure


def draw_true_curves(scenarios: list[Scenario]) -> Figure:
    row_count = -(-len(scenarios) // 5)
    figure, axes = create_figure(row_count, 5, height=1.55 * row_count, squeeze=False)
    for scenario, ax in zip(scenarios, axes.flat, strict=False):
        scenario.truth.plot(ax, color="black")
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
        ax.set_title(
            escape_label(scenario.name).replace(", ", ",\n").replace("cases ", "cases\n"), size=7
        )
        ax.text(0.97, 0.05, f"{scenario.truth.auc:.2f}", ha="right")
    for ax in axes.flat[len(scenarios) :]:
        ax.remove()
    return figure


def _name_methods(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(method=[get_method(method).title for method in table["method"]])
