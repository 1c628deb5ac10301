"""Early-warning indicators: their curves, horizons and signals over time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from rocpaper._arrays import Floats
from rocpaper._formatting import format_percent
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE
from rocpaper.early_warning.ranking import compute_auc_table
from rocpaper.errors import InputError, format_suggestion
from rocpaper.plots import style
from rocpaper.plots.curves import prepare_roc_axes, thin_vertices
from rocpaper.plots.style import GREY, RED, ensure_axes, escape_label, get_series_style

NO_SIGNAL_COLOR = "#DCE6EE"
MARKERS = "os^Dv<>p"
MAX_LEGIBLE_ROWS = 90


def draw_indicator_curves(
    data: IndicatorSet, names: Iterable[str] = (), ax: Axes | None = None, level: float = 0.95
) -> Axes:
    """Draw the empirical ROC curves on the common rows, with intervals at confidence `level`."""
    ax = prepare_roc_axes(ax)
    text = compute_auc_table(data, level)[["auc", "low", "high"]].map("{:.2f}".format)
    for index, name in enumerate(names or data.scores):
        auc, low, high = text.loc[name]
        label = f"{escape_label(name, 36)}: {auc} ({low} to {high})".removesuffix(" (nan to nan)")
        ax.plot(*thin_vertices(data.curve(name)), label=label, **get_series_style(index))
    ax.legend(loc="lower right", title=f"AUROC ({format_percent(level)} CI)")
    ax.set(xlabel="Noise ratio (false positive rate)", ylabel="Signal ratio (true positive rate)")
    return ax


def draw_horizons(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the result of `auc_by_horizon`, with time running towards the crisis."""
    ax = ensure_axes(ax)
    ax.axhline(0.5, **style.REFERENCE_LINE)
    for index, (name, rows) in enumerate(table.groupby("indicator", sort=False)):
        line: Any = get_series_style(index) | {"marker": MARKERS[index % len(MARKERS)]}
        ax.plot(rows["horizon"], rows["auc"], ms=3, label=escape_label(name, 28), **line)
        if index == 0:
            limits = rows["horizon"], rows["low"], rows["high"]
            ax.fill_between(*limits, color=line["color"], alpha=0.12, linewidth=0)
    ax.set(xlabel=table.attrs["horizon"].capitalize(), ylabel="AUROC", ylim=(0, 1))
    ax.xaxis.set(major_locator=MaxNLocator(integer=True), inverted=True)
    ax.legend(loc="lower left", ncols=2)
    return ax


def draw_history(
    data: IndicatorSet, name: str, threshold: Any, unit: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot an indicator and one or more thresholds in one unit, by default the first."""
    units = data.panel.units
    if unit is not None and unit not in units:
        raise InputError(f"The panel has no unit {unit!r}. {format_suggestion(unit, units)}")
    code = 0 if unit is None else units.index(unit)
    values = data.signs[name] * data.panel.to_grid(data.get_fitted(name))[code]
    years = _to_years(data, np.arange(values.size) + 0.5)
    ax = ensure_axes(ax)
    ax.plot(years, values, color=style.BLUE)
    ax.set(xlim=ax.get_xlim(), title=escape_label(units[code]))
    for start, end in _get_crisis_years(data, code):
        ax.axvspan(start, end, color=GREY, alpha=0.3, linewidth=0, label="crisis")
    is_positive = data.panel.to_grid((data.labelled.status == POSITIVE) & data.is_complete, False)[
        code
    ]
    if data.labelled.window and is_positive.any():
        ax.plot(years[is_positive], values[is_positive], ".", color="black", label="pre-crisis")
    for value in filter(np.isfinite, np.atleast_1d(threshold)):
        ax.axhline(value, color=RED, linewidth=0.9, linestyle="--", label="threshold")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def draw_heat_map(
    data: IndicatorSet,
    thresholds: Mapping[str, float],
    ax: Axes | None = None,
    unit_names: Mapping[Any, str] | None = None,
) -> Axes:
    """Draw a row of signals for each indicator in `thresholds` and each unit that has it."""
    units = [str(unit_names[unit] if unit_names else unit) for unit in data.panel.units]
    rows = []
    for name, threshold in thresholds.items():
        values = data.panel.to_grid(data.get_fitted(name))
        grid = np.where(np.isnan(values), np.nan, values >= data.signs[name] * threshold)
        for code in sorted(np.flatnonzero(~np.isnan(grid).all(axis=1)), key=units.__getitem__):
            parts = [units[code]] * (len(units) > 1) + [name] * (len(thresholds) > 1)
            rows.append((escape_label(", ".join(parts) or name, 28), code, grid[code]))
    labels, codes, cells = map(np.array, zip(*rows, strict=True))
    first, last = np.flatnonzero(~np.isnan(cells).all(axis=0))[[0, -1]]
    left, right = _to_years(data, np.array([first, last + 1]))
    extent = left, right, len(rows) - 0.5, -0.5
    colors: dict[str, Any] = {"cmap": ListedColormap([NO_SIGNAL_COLOR, RED]), "vmin": 0, "vmax": 1}
    image = cells[:, first : last + 1]
    ax = ensure_axes(ax)
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent, **colors)
    bars = [(y, *years) for y, code in enumerate(codes) for years in _get_crisis_years(data, code)]
    if bars:
        ax.hlines(*np.transpose(bars), color="black", linewidth=1.6, label="crisis")
    ax.fill([], [], color=RED, label="signal")
    ax.fill([], [], color=NO_SIGNAL_COLOR, label="no signal")
    if is_legible := len(rows) <= MAX_LEGIBLE_ROWS:
        ax.hlines(np.arange(len(rows)) + 0.5, left, right, color="white", linewidth=0.8)
    ax.set_yticks(range(len(rows)), labels)
    for tick, code in zip(ax.get_yticklabels(), codes, strict=True):
        tick.set_color("black" if code in data.labelled.crises.covered_units else GREY)
    ax.tick_params("y", length=0, labelsize=7 if is_legible else 4)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlim=(left, right), ylim=extent[2:])
    return ax


def _to_years(data: IndicatorSet, times: Floats) -> Floats:
    return (data.panel.origin + times) * data.panel.frequency.months / 12


def _get_crisis_years(data: IndicatorSet, code: int) -> Floats:
    crises = data.labelled.crises
    spans = np.column_stack([crises.start, crises.end + 1])[crises.unit == code]
    return _to_years(data, spans.clip(0, data.panel.shape[1]))
