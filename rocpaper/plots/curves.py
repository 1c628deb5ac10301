"""ROC curves and confidence bands in the unit square."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from rocpaper._arrays import Floats
from rocpaper.curve import RocCurve
from rocpaper.estimators import get_method
from rocpaper.plots.style import REFERENCE_LINE, ensure_axes, escape_label, get_method_style

MAX_VERTICES = 4000  # no print resolves more, and a PDF would store them all


def draw_curve(curve: RocCurve, ax: Axes | None = None, **style: Any) -> Axes:
    ax = prepare_roc_axes(ax)
    label = style.pop("label") if "label" in style else _build_unique_label(curve, ax)
    ax.plot(*thin_vertices(curve), label=escape_label(label, 64), **style)
    return ax


def draw_band(
    low: RocCurve, high: RocCurve, confidence_level: float, ax: Axes | None = None, **style: Any
) -> Axes:
    ax = prepare_roc_axes(ax)
    outline = np.concatenate([thin_vertices(low), np.flip(thin_vertices(high), axis=1)], axis=1)
    style = {"color": get_method_style("adaptive")["color"], "alpha": 0.14, "linewidth": 0, **style}
    style["label"] = escape_label(style.get("label", f"{100 * confidence_level:g}% band"))
    ax.add_artist(Polygon(outline.T, **style))  # Axes.fill is slow to update the fixed limits
    return ax


def prepare_roc_axes(ax: Axes | None) -> Axes:
    """Draw the diagonal and label the axes, unless that has been done."""
    ax = ensure_axes(ax)
    if not any(line.get_gid() == "chance" for line in ax.lines):
        ax.plot([0, 1], [0, 1], gid="chance", **REFERENCE_LINE)
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def thin_vertices(curve: RocCurve) -> tuple[Floats, Floats]:
    if curve.fpr.size <= MAX_VERTICES:
        return curve.fpr, curve.tpr
    indices = (curve.fpr + curve.tpr).searchsorted(np.linspace(0, 2, MAX_VERTICES // 2))
    indices = np.union1d(indices, (indices - 1).clip(0))
    return curve.fpr[indices], curve.tpr[indices]


def _build_unique_label(curve: RocCurve, ax: Axes) -> str:
    name = ", ".join(filter(None, [curve.name, get_method(curve.method).name]))
    label = f"{name} (AUC {curve.auc:.2f})"
    count = sum(str(line.get_label()).startswith(escape_label(label, 64)) for line in ax.lines)
    return f"{label}, no. {count + 1}" if count else label
