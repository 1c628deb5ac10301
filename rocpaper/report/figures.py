"""The reports' figures. A template's ``figure("name", ...)`` calls ``draw_name(view, ...)``."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from rocpaper._formatting import format_count, format_percent
from rocpaper.curve import RocCurve
from rocpaper.diagnostic.analysis import split_subgroups
from rocpaper.diagnostic.cohort import COMBINATION
from rocpaper.estimators import roc
from rocpaper.inference.band import roc_band
from rocpaper.inference.limits import Confidence
from rocpaper.inference.proportions import compute_wilson_interval
from rocpaper.plots import areas, signals, style
from rocpaper.plots.curves import draw_curve, prepare_roc_axes, thin_vertices
from rocpaper.plots.style import GREY, add_legend, create_figure, escape_label, get_series_style

AXIS_LABELS = {"xlabel": "1 − specificity", "ylabel": "Sensitivity"}
MIN_LOG_SCALE_RATIO = 8  # of the maximum to the median


def _draw_scores(values: list, names: list[str], cutoffs: list, max_points: int, ax: Axes) -> None:
    """Draw the scores of the negatives and of the positives, side by side."""
    finite = [np.sort(scores[np.isfinite(scores)]).astype(float) for scores in values]
    for position, (scores, color) in enumerate(zip(finite, (style.BLUE, style.RED), strict=True)):
        ranks = np.linspace(0, scores.size - 1, min(scores.size, max_points)).round().astype(int)
        # Multiples of the golden ratio give an even, deterministic jitter.
        x = position + 0.5 * ((np.arange(ranks.size) * 0.618034 + 0.5) % 1 - 0.5)
        ax.plot(x, scores[ranks], "o", color=color, markersize=2.8, alpha=0.6, markeredgewidth=0)
    line: dict[str, Any] = {"medianprops": {"color": "black"}, "boxprops": {"linewidth": 0.6}}
    ax.boxplot(finite, widths=0.62, whis=0, sym="", showcaps=False, positions=[0, 1], **line)
    ax.set_xticks([0, 1], names)
    pooled = np.concatenate(finite)
    if pooled.size and pooled.min() > 0 and pooled.max() > MIN_LOG_SCALE_RATIO * np.median(pooled):
        ax.set_yscale("log")
        ax.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    for cutoff in filter(np.isfinite, cutoffs):
        ax.axhline(cutoff, color="black", linestyle="--", linewidth=0.8, label="cut-off")


def _create_panels(view: Any, names: list[str]) -> tuple[Figure, dict[str, Any]]:
    """Return a figure with a square panel for each marker."""
    columns = 2 if len(names) == 4 else min(len(names), 3)
    rows = -(-len(names) // columns)
    side = {1: 3.8, 2: 3.3, 3: 2.25}[columns]
    width = max(columns * side, 5)
    figure, _ = create_figure(rows, columns, height=rows * side + 0.45, width=width)
    for ax in figure.axes[len(names) :]:
        ax.remove()
    for name, ax in zip(names, figure.axes, strict=True):
        ax.set_title(escape_label(view.get_title(name), 32))
    return figure, dict(zip(names, figure.axes, strict=True))


def _estimate_curve(view: Any, name: str, rows: Any = True) -> RocCurve:
    cohort = view.report.study.cohort
    sample = cohort.get_sample(name, rows=cohort.markers[name].rows & rows)
    return roc(sample.is_positive, sample.scores[0])


def draw_roc(view: Any, results: list[dict]) -> Figure:
    curves = [(result, _estimate_curve(view, result["name"])) for result in results]
    cohort = view.report.study.cohort
    if (fit := view.report.combination) and view.report.study.training is None:
        labels = cohort.is_positive[view.report.study.combined_rows]
        curves.append((vars(fit) | {"name": COMBINATION}, roc(labels, fit.scores)))
    figure, ax = create_figure(width=4.4, height=4.7 + 0.2 * len(curves))
    prepare_roc_axes(ax).set(anchor="N", **AXIS_LABELS)
    for index, (result, curve) in enumerate(curves):
        line = get_series_style(index)
        label = escape_label(view.get_title(result["name"]), 40)
        label += ": {auc:.3f} ({low:.3f} to {high:.3f})".format_map(result)
        ax.plot(*thin_vertices(curve), label=label, linewidth=1.6, **line)
        for row in view.list_cutoffs(result):
            point = (1 - row.get("specificity", np.nan), row.get("sensitivity", np.nan))
            ax.plot(*point, "o", color=line["color"], markeredgecolor="white", ms=6.5, zorder=2.1)
    return add_legend(figure, 1, f"AUC ({format_percent(view.report.study.options.level)} CI)")


def draw_overview(view: Any, results: list[dict]) -> Figure:
    figure, ax = create_figure(width=5, height=0.9 + 0.2 * len(results))
    areas.draw_ranking(
        pd.DataFrame(results, [view.get_title(x["name"]) for x in results]), ax, "AUC"
    )
    return figure


def draw_values(view: Any, names: list[str], class_names: list[str], max_points: int) -> Figure:
    figure, axes = _create_panels(view, names)
    cohort = view.report.study.cohort
    for name, ax in axes.items():
        marker = cohort.markers[name]
        values = [marker.scores[marker.rows & (cohort.is_positive == label)] for label in (0, 1)]
        sizes = [f"n = {scores.size:,}" for scores in values]
        for i, count in enumerate(cohort.count_clusters(marker.rows).values()):
            sizes[i] = f"{values[i].size:,}\nmeasurements,\n{format_count(count, 'patient')}"
        labels = [f"{escape_label(class_names[i], 16)}\n{sizes[i]}" for i in (0, 1)]
        cutoffs = [row["threshold"] for row in view.list_cutoffs(view.report.markers[name])]
        _draw_scores(values, labels, cutoffs, max_points, ax)
        if marker.levels:
            ax.set_yticks([*marker.levels], [escape_label(x, 16) for x in marker.levels.values()])
        ax.set(title="", ylabel=escape_label(view.get_title(name), 36))
    return add_legend(figure)


def draw_curves(view: Any, names: list[str], limits: pd.DataFrame) -> Figure:
    figure, axes = _create_panels(view, names)
    study = view.report.study
    level = study.options.level
    for name, ax in axes.items():
        if study.options.family == "auto":
            band = roc_band(**study.cohort.get_arguments(name), confidence_level=level)
            band.plot(ax, label=f"simultaneous {format_percent(level)} band")
        rows = limits[limits["name"] == name]
        ends = rows["sensitivity_low"], rows["sensitivity_high"]
        ax.vlines(1 - rows["specificity"], *ends, GREY, linewidth=0.6, label="pointwise CI")
        draw_curve(_estimate_curve(view, name), ax, color="black", linewidth=1.7, label="empirical")
        ax.set(**AXIS_LABELS)
    return add_legend(figure)


def draw_calibration(view: Any, names: list[str], n_groups: int) -> Figure:
    figure, axes = _create_panels(view, names)
    confidence = Confidence(view.report.study.options.level)
    for name, ax in axes.items():
        prepare_roc_axes(ax).set(xlabel="Predicted risk", ylabel="Observed proportion")
        risks = view.report.risks[name]
        for model, color, symbol in (("baseline", GREY, "s"), ("extended", style.BLUE, "o")):
            groups = risks.groupby(np.ceil(n_groups * risks[model].rank(pct=True)))
            x = groups[model].mean()
            counts = groups["is_positive"].sum().to_numpy(), groups.size().to_numpy()
            y, low, high = compute_wilson_interval(*counts, confidence)
            ax.plot(x, y, marker=symbol, color=color, linewidth=0.8, label=f"{model} model")
            if view.report.study.cohort.clusters is None:
                ax.vlines(x, low, high, color, linewidth=0.6)
    return add_legend(figure)


def draw_adjusted_curves(view: Any, names: list[str], max_groups: int) -> Figure:
    figure, axes = _create_panels(view, names)
    by = view.report.study.options.by[:1]
    groups = split_subgroups(view.report.study, *by) if by else {}
    label = "all patients" if view.report.study.cohort.clusters is None else "all measurements"
    omitted = view.list_omitted("subgroups")
    for name, ax in axes.items():
        for index, (group, rows) in enumerate(list(groups.items())[:max_groups]):
            if (name, *by, group) not in omitted:
                line = get_series_style(index) | {"label": f"{view.get_title(*by)} = {group}"}
                draw_curve(_estimate_curve(view, name, rows), ax, linewidth=0.9, **line)
        draw_curve(_estimate_curve(view, name), ax, label=label, color=GREY, linewidth=1.7)
        adjusted = view.report.adjusted_curves[name]
        draw_curve(adjusted, ax, label="adjusted", color="black", linewidth=1.7)
        ax.set(**AXIS_LABELS)
    return add_legend(figure, columns=4)


def draw_ranking(view: Any, names: list[str]) -> Figure:
    figure, ax = create_figure(width=4.4, height=4.2 + 0.17 * len(names))
    signals.draw_indicator_curves(view.report.data, names, ax, view.report.study.options.level)
    return add_legend(figure, columns=1, title=ax.get_legend().get_title().get_text())


def draw_horizons(_: Any, table: pd.DataFrame) -> Figure:
    figure, ax = create_figure(height=2.8, width=5.6)
    signals.draw_horizons(table, ax)
    return add_legend(figure, columns=3)


def draw_history(view: Any, panels: list[tuple[str, int, list[float]]]) -> Figure:
    """Each panel is an indicator, the index of a unit, and thresholds."""
    rows = -(-len(panels) // 2)
    figure, _ = create_figure(rows, min(len(panels), 2), height=0.9 + 1.3 * rows)
    for ax in figure.axes[len(panels) :]:
        ax.remove()
    for (name, code, thresholds), ax in zip(panels, figure.axes, strict=True):
        unit = view.report.data.panel.units[code]
        signals.draw_history(view.report.data, name, thresholds, unit, ax)
        ax.set_title(escape_label(", ".join(filter(None, [view.unit_names[unit], name]))))
    return add_legend(figure)


def draw_heat_map(view: Any, thresholds: pd.Series) -> Figure:
    rows = len(view.unit_names) * len(thresholds)
    figure, ax = create_figure(height=0.9 + min(max(0.125 * rows, 0.25 * min(rows, 8)), 14))
    signals.draw_heat_map(view.report.data, thresholds.to_dict(), ax, view.unit_names)
    return add_legend(figure)
