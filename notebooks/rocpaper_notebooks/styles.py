"""A colour and a marker for each method, the same in every figure."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from matplotlib import colormaps
from matplotlib.colors import to_hex

from rocpaper.estimators import get_method
from rocpaper.plots.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    INDIGO,
    ORANGE,
    PINK,
    RED,
    SKY,
    escape_label,
)

METHOD_STYLES = {
    "normal": (BLUE, "o"),
    "empirical": (BLACK, "s"),
    "piecewise_constant": (GREY, "x"),
    "piecewise_linear": (ORANGE, "D"),
    "kolmogorov": (SKY, "+"),
    "weighted_regression": (RED, "^"),
    "functional": (GREEN, "v"),
    "sparse_functional": (PINK, "*"),
    "probit": ("#999933", "<"),
    "binormal_ml": ("#882255", ">"),
    "kernel": ("#44AA99", "p"),
    "box_cox": ("#117733", "d"),
    "log_concave": ("#661100", "1"),
    "bernstein": ("#6699CC", "2"),
    "bayesian_bootstrap": ("#AA4499", "3"),
    "proper_binormal": ("#DDAA33", "h"),
    "concave_hull": ("#555555", "4"),
    "adaptive": (INDIGO, "P"),
    "ensemble": ("#CC3311", "X"),
}


def get_method_styles(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return each method's plot style. Those of other methods are distinct, however many."""
    names = list(dict.fromkeys(methods))
    others = [name for name in names if name not in METHOD_STYLES]
    markers = cycle([f"${letter}$" for letter in "ABCDEFGHJKLMNPRSTUVWYZ"])
    styles = METHOD_STYLES | {
        name: (to_hex(colormaps["turbo"]((index + 0.5) / len(others))), next(markers))
        for index, name in enumerate(others)
    }
    labels = {name: escape_label(get_method(name).title) for name in names}
    return {x: dict(color=styles[x][0], marker=styles[x][1], label=labels[x]) for x in names}


def get_method_style(method: str) -> dict[str, Any]:
    return get_method_styles([method])[method]


def format_scenario(name: str) -> str:
    return name.replace("mu=", "μ = ").replace("sigma=", "σ = ")
