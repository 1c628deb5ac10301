"""The figures and table layouts that several chapters share."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rocpaper.curve import RocCurve
from rocpaper.estimators import get_method
from rocpaper.plots.curves import draw_curve
from rocpaper_notebooks.styles import get_method_style
from rocpaper_notebooks.summaries import format_sizes

LIGHT_GREY = "#D5D5D5"


def draw_estimate(curve: RocCurve, ax: Axes, **style: Any) -> Axes:
    """Draw a curve in its estimator's colour and marker."""
    return draw_curve(curve, ax, **get_method_style(curve.method) | {"markevery": 0.2} | style)


def draw_truth(curve: RocCurve, ax: Axes, label: str = "true curve") -> Axes:
    return draw_curve(curve, ax, color="#BBBBBB", linewidth=3.2, label=label, zorder=1)


def pivot_by_method(column: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Return a table layout with a row for each cell and a column for each method."""

    def pivot_table(table: pd.DataFrame) -> pd.DataFrame:
        labels = [get_method(method).label for method in table["method"]]
        long = table.assign(size=format_sizes(table), method=labels)
        wide = long.pivot_table(column, ["scenario", "size"], "method", "first", "–", sort=False)
        return wide.rename_axis(columns=None).reset_index()

    return pivot_table
