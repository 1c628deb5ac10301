"""A forest plot of AUCs."""

import pandas as pd
from matplotlib.axes import Axes

from rocpaper.plots.style import BLUE, REFERENCE_LINE, ensure_axes, escape_label


def draw_ranking(table: pd.DataFrame, ax: Axes | None = None, measure: str = "AUROC") -> Axes:
    """Plot the "auc", "low" and "high" of a table indexed by name, as from `rank_indicators`."""
    ax = ensure_axes(ax)
    positions = range(len(table))
    ax.axvline(0.5, **REFERENCE_LINE)
    ax.hlines(positions, table["low"], table["high"], color=BLUE)
    ax.plot(table["auc"], positions, "o", color=BLUE, clip_on=False)
    ax.set_yticks(positions, [escape_label(name, 32) for name in table.index])
    left = min(table["auc"].min(), table["low"].fillna(1).min(), 0.45) - 0.03
    ax.set(xlabel=measure, xlim=(max(left, 0), 1), ylim=(len(table) - 0.5, -0.5))
    return ax
