"""The comparison of AUC intervals in Chapter 10: its performance measures and exhibits."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rocpaper.inference.auc import INTERVAL_METHODS, RESAMPLING_METHODS
from rocpaper.plots.style import (
    BLUE,
    COLORS,
    GREY,
    RED,
    REFERENCE_LINE,
    add_legend,
    create_figure,
    escape_label,
)
from rocpaper.study import simulate_intervals
from rocpaper.study.design import parse_methods
from rocpaper.study.intervals import load_interval
from rocpaper_notebooks.coverage import exceeds_miss_rate
from rocpaper_notebooks.summaries import compute_means, format_sizes

RESAMPLE_COUNT = 500
TITLES = {
    "auto": "variance-scaled score",
    "delong": "DeLong",
    "logit": "logit DeLong",
    "newcombe": "Newcombe",
    "c2": "C²",
    "bootstrap": "percentile bootstrap",
    "bca": "BCa bootstrap",
    "permutation": "studentised permutation",
}


def select_intervals(methods: Iterable[Any], further: Mapping[str, Any]) -> dict[str, Any]:
    """Each method is a name, "module:function", or "all" for the library's and `further`."""
    names = [
        x for item in methods for x in ([*INTERVAL_METHODS, *further] if item == "all" else [item])
    ]
    return parse_methods(
        names, lambda name: further.get(name) or load_interval(name, RESAMPLE_COUNT)
    )


def compare_intervals(
    models: Any, sizes: Any, methods: dict[str, Any], replicates: int, **settings: Any
) -> pd.DataFrame:
    """Return each method's coverage, non-coverage on each side, and mean width in each design."""
    tables = []
    for is_resampling, count in ((False, replicates), (True, max(round(0.3 * replicates), 2))):
        group = {
            name: x for name, x in methods.items() if (name in RESAMPLING_METHODS) == is_resampling
        }
        if group:
            tables.append(
                summarise_designs(
                    simulate_intervals(models, sizes, group, replicates=count, **settings)
                )
            )
    return pd.concat(tables, ignore_index=True)


def summarise_designs(results: pd.DataFrame) -> pd.DataFrame:
    errors = results[["low", "high"]].sub(results["true_auc"], axis=0)
    measures = pd.DataFrame(
        {"too high": errors["low"] > 1e-9, "too low": errors["high"] < -1e-9}, dtype=float
    )
    measures["coverage"] = 1 - measures["too high"] - measures["too low"]
    measures["width"] = results["high"] - results["low"]
    keys = [
        results[name] for name in ("scenario", "true_auc", "n_negative", "n_positive", "method")
    ]
    groups = measures.where(results["failure"].isna(), axis=0).groupby(keys, sort=False)
    table = (
        groups.mean().join(groups.sem().add_suffix("_se")).assign(samples=groups["width"].count())
    )
    table["failures"] = groups.size() - table["samples"]
    misses = ((1 - table["coverage"]) * table["samples"]).round()
    table["liberal"] = exceeds_miss_rate(
        misses, table["samples"], 2 * (1 - results["confidence_level"][0])
    )
    return table.reset_index().assign(size=format_sizes)


def summarise_methods(designs: pd.DataFrame, by: Iterable[str] = ()) -> pd.DataFrame:
    """Average over designs. A standard error is that between models, so it covers both levels."""
    keys = [*by, "method"]
    measures = ["coverage", "too low", "too high", "width"]
    by_model = designs.groupby([*keys, "scenario"], sort=False)[measures].mean().reset_index()
    table = compute_means(by_model, keys, *measures).set_index(keys)
    groups = designs.sort_values("coverage").groupby(keys)
    table[["lowest", "lowest_se"]] = groups[["coverage", "coverage_se"]].first()
    return table.join(groups[["liberal", "failures"]].sum()).reset_index()


def name_methods(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(method=table["method"].replace(TITLES))


def draw_coverage(designs: pd.DataFrame) -> Figure:
    """Draw each design's coverage and the mean width, with a column for each sample size."""
    order = list(designs.groupby("method")["coverage"].mean().sort_values(ascending=False).index)
    sizes = designs.groupby("size", sort=False)
    figure, axes = create_figure(
        2, sizes.ngroups, height=1.6 + 0.34 * len(order), sharex="row", sharey=True, squeeze=False
    )
    for (size, rows), (top, bottom) in zip(sizes, axes.T, strict=True):
        top.plot(
            rows["coverage"].clip(0.5), rows["method"].map(order.index), "|", color=BLUE, alpha=0.6
        )
        means = summarise_methods(rows).set_index("method").reindex(order)
        top.plot(means["coverage"], range(len(order)), "o", color="black", markersize=2.5)
        top.axvline(0.95, color=RED, linewidth=0.6)
        top.set(title=size, xlabel="Coverage", xlim=(0.48, 1.02), xticks=[0.5, 0.75, 0.95])
        bottom.barh(
            range(len(order)),
            means["width"],
            xerr=1.96 * means["width_se"],
            color="#BBBBBB",
            error_kw={"linewidth": 0.7},
        )
        bottom.set(xlabel="Mean width", ylim=(len(order) - 0.4, -0.6))
    axes[0, 0].set_yticks(range(len(order)), [escape_label(TITLES.get(x, x)) for x in order])
    return figure


def draw_zip_plot(results: pd.DataFrame) -> Figure:
    """Sort the intervals by the distance from their centre to the true AUC, in half-widths."""
    groups = results.dropna(subset="low").groupby("method", sort=False)
    figure, (axes,) = create_figure(
        1, groups.ngroups, height=3, sharex=True, sharey=True, squeeze=False
    )
    for (method, rows), ax in zip(groups, axes, strict=True):
        limits = rows[["low", "high"]].to_numpy()
        distances = abs(2 * rows["true_auc"].to_numpy() - limits.sum(axis=1)) / np.ptp(
            limits, axis=1
        ).clip(1e-9)
        order = distances.argsort(kind="stable")
        centiles = np.linspace(0, 100, len(rows))[:, None].repeat(2, axis=1)
        colors = np.where(distances[order] > 1, RED, "#BBBBBB")
        ax.add_collection(
            LineCollection(
                list(np.dstack([limits[order], centiles])),
                colors=colors,
                linewidth=0.5,
                rasterized=True,
            )
        )
        ax.axvline(rows["true_auc"].iloc[0], color="black", linewidth=0.7)
        ax.axhline(95, color="black", linewidth=0.7, linestyle=":")
        ax.set(
            title=escape_label(TITLES.get(str(method), method)),
            xlabel="AUC",
            xlim=(0.5, 1.01),
            ylim=(0, 100.5),
        )
    axes[0].set_ylabel("Centile of the replicates")
    return figure


def draw_nested_loop(designs: pd.DataFrame, methods: Iterable[str]) -> Figure:
    """Order the designs by sample size, then by type of score, and then by true AUC."""
    kinds = designs["scenario"].str.extract(r"\. (\w+)", expand=False)
    factors = designs.assign(
        size=pd.Categorical(designs["size"], designs["size"].unique()), kind=kinds
    )
    wide = factors.pivot(
        index=["size", "kind", "true_auc"], columns="method", values="coverage"
    ).sort_index()
    figure, (top, middle, bottom) = create_figure(
        3, height=4.6, sharex=True, height_ratios=[5, 1, 1]
    )
    for method, color in zip(methods, COLORS, strict=False):
        top.stairs(
            wide[method], baseline=None, color=color, label=escape_label(TITLES.get(method, method))
        )
    top.axhline(0.95, **REFERENCE_LINE)
    top.set_ylabel("Coverage")
    codes, names = pd.factorize(wide.index.get_level_values("kind"))
    middle.stairs(codes, baseline=None, color="black")
    middle.set_yticks(range(len(names)), names)
    bottom.stairs(wide.index.get_level_values("true_auc"), baseline=None, color="black")
    counts = wide.groupby("size", observed=True).size()
    bottom.set_xticks(counts.cumsum() - counts / 2, counts.index)
    bottom.set(xlabel="Negatives + positives", ylabel="AUC", xlim=(0, len(wide)))
    for ax in figure.axes:
        for edge in counts.cumsum():
            ax.axvline(edge, color=GREY, linewidth=0.5)
    return add_legend(figure, columns=4)
