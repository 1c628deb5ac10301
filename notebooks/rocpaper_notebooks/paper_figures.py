"""The figures of the replicated study, in Chapters 3 to 5 and 12."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rocpaper.estimators import get_method
from rocpaper.plots.style import COLORS, REFERENCE_LINE, add_legend, create_figure, escape_label
from rocpaper.study import error_ratio, summarise
from rocpaper.study.summaries import CELL
from rocpaper_notebooks.output import NotebookOutput
from rocpaper_notebooks.styles import format_scenario, get_method_style, get_method_styles
from rocpaper_notebooks.summaries import format_sizes

STATISTIC_TITLES = {"mean": "Mean error", "sd": "Standard deviation of the error"}
PAPER_SCENARIOS = ["mu=2, sigma=1", "mu=1, sigma=1", "mu=0, sigma=1"]
RELATIVE_ERROR = "Error relative to the empirical ROC curve's"


def show_scenarios(output: NotebookOutput, results: pd.DataFrame, selection: slice) -> None:
    """Show the mean and the standard deviation of the error, for some of the scenarios."""
    styles = get_method_styles(results["method"].unique())
    for index, scenario in list(enumerate(results["scenario"].unique()))[selection]:
        fits = results[results["scenario"] == scenario]
        rows = summarise(fits)
        for offset, (statistic, name) in enumerate(STATISTIC_TITLES.items(), 1):
            figure, (left, right) = create_figure(1, 2, height=3.5)
            _draw_errors(rows, statistic, styles, left)
            left.set(title=escape_label(format_scenario(scenario)), ylabel=name, ylim=(0, None))
            if "empirical" in styles and (others := [x for x in styles if x != "empirical"]):
                ratios = [error_ratio(fits, other, "empirical", of=statistic) for other in others]
                _draw_errors(pd.concat(ratios), "ratio", styles, right)
                right.axhline(1, color="black", linewidth=0.9)
                right.set(title="Relative to the empirical ROC curve", ylabel="Ratio")
            else:
                right.remove()
            source = ""
            if scenario in PAPER_SCENARIOS and not output.changed:
                source = (
                    f", as in the paper's figure {2 * PAPER_SCENARIOS.index(scenario) + offset}"
                )
            caption = (
                f"{name} for {format_scenario(scenario)}{source}. The error is the Lévy distance "
                f"on the paper's grid, from {rows['replicates'].max():,} replicates, with 95% "
                f"Monte Carlo limits. {_describe_failures(rows)}"
            )
            output.show_figure(add_legend(figure, 3), f"figure_{2 * index + offset}", caption)


def _draw_errors(rows: pd.DataFrame, statistic: str, styles: dict[str, dict], ax: Axes) -> None:
    sizes = rows.drop_duplicates(CELL).sort_values(["n_negative", "n_positive"])
    is_balanced = (sizes["n_negative"] == sizes["n_positive"]).all()
    positions = np.log(sizes["n_negative"]) if is_balanced else np.arange(len(sizes))
    x = format_sizes(rows).map(dict(zip(format_sizes(sizes), positions, strict=True)))
    for index, (method, group) in enumerate(rows.assign(x=x).groupby("method", sort=False)):
        # A small horizontal offset separates overlapping error bars.
        line = group.assign(x=group["x"] + 0.016 * (index - 4)).sort_values("x")
        half_widths = 1.96 * line[f"{statistic}_se"]
        ax.errorbar(
            line["x"],
            line[statistic],
            half_widths,
            linewidth=0.9,
            fillstyle="none",
            **styles[str(method)],
        )
    ax.set_xticks(positions, sizes["n_negative"] if is_balanced else format_sizes(sizes))
    ax.set(xlabel="Size of each class" if is_balanced else "Negatives + positives")


def _describe_failures(rows: pd.DataFrame) -> str:
    failed = rows[rows["failures"] > 0]
    counts = failed["failures"].astype(str) + " at " + format_sizes(failed)
    groups = counts.groupby(failed["method"], sort=False)
    parts = [f"{get_method(str(method)).label} {', '.join(texts)}" for method, texts in groups]
    return f"Failed fits are excluded: {'; '.join(parts)}." if parts else "No fit failed."


def draw_error_distributions(results: pd.DataFrame) -> Figure:
    import seaborn as sns

    styles = get_method_styles(results["method"].unique())
    palette = {method: style["color"] for method, style in styles.items()}
    options = dict(palette=palette, cut=0, inner="quart", linewidth=0.5, linecolor="white")
    groups = results.groupby("scenario", sort=False)
    figure, (axes,) = create_figure(
        1, groups.ngroups, height=2.8, sharex=True, sharey=True, squeeze=False
    )
    for (scenario, rows), ax in zip(groups, axes, strict=True):
        sns.violinplot(rows, x="grid_error", y="method", hue="method", ax=ax, **options)
        ax.set(title=escape_label(format_scenario(str(scenario))), xlabel="Error", ylabel="")
    axes[0].set_yticks(range(len(styles)), [style["label"] for style in styles.values()])
    return figure


def draw_overlap(counts: pd.DataFrame) -> Figure:
    figure, ax = create_figure(height=2.5, width=4.8)
    color = get_method_style("weighted_regression")["color"]
    ax.bar(counts.index, counts[True], color=color, label="fails")
    ax.bar(counts.index, counts[False], bottom=counts[True], color="lightgrey", label="succeeds")
    ax.set_xticks(range(7), [*range(6), "6+"])
    ax.set(xlabel="Positives below the highest negative", ylabel="Samples")
    ax.legend(title="Weighted regression", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_choices(ratios: dict[str, pd.DataFrame]) -> Figure:
    """Each table holds the error ratios of one option's variants, named "label, option=value"."""
    figure, axes = create_figure(2, 3, height=4.6, sharey=True)
    for (option, table), ax in zip(ratios.items(), axes.flat, strict=False):
        values = table["method"].map(
            lambda name: f"{float(name.partition('=')[2]):g}".replace("e-0", "e-")
        )
        cells = table["scenario"].map(format_scenario) + ", " + format_sizes(table)
        for index, (cell, rows) in enumerate(table.assign(value=values).groupby(cells, sort=False)):
            style = dict(
                color=COLORS[index % 7], marker="osD^v"[index % 5], label=escape_label(cell)
            )
            ax.errorbar(rows["value"], rows["ratio"], 1.96 * rows["ratio_se"].fillna(0), **style)
        ax.axhline(1, **REFERENCE_LINE)
        ax.set(xlabel=option.replace("_", " "), title=get_method(table["other"].iloc[0]).title)
    for ax in axes[:, 0]:
        ax.set_ylabel("Error relative to the default's")
    for ax in axes.flat[len(ratios) :]:
        ax.remove()
    return add_legend(figure, columns=2)


def draw_sweep(ratios: pd.DataFrame) -> Figure:
    figure, ax = create_figure(height=3.9, width=5.8)
    for method, style in get_method_styles(ratios["method"]).items():
        rows = ratios[ratios["method"] == method]
        ax.errorbar(
            rows["spread"],
            rows["ratio"],
            1.96 * rows["ratio_se"],
            fillstyle="none",
            linewidth=0.9,
            **style,
        )
    ax.axhline(1, color="black", linewidth=0.9)
    ax.set(xscale="log", xlabel="Standard deviation of the positives, σ", ylabel=RELATIVE_ERROR)
    ax.set_xticks(ratios["spread"].unique(), [f"{x:g}" for x in ratios["spread"].unique()])
    ax.minorticks_off()
    return add_legend(figure, columns=3)
