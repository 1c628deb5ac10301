"""ROC curve estimators. Each is a function of (negatives, positives) that returns a RocCurve."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from inspect import signature
from typing import Any

from rocpaper._docstrings import document
from rocpaper._validation import validate_sample
from rocpaper.curve import RocCurve
from rocpaper.errors import InputError, check_choice

type Estimator = Callable[..., RocCurve]


@dataclass(frozen=True)
class Method:
    module: str  # which defines estimate_<key>
    label: str
    name: str  # for a legend

    @property
    def title(self) -> str:
        return self.label if self.label == self.name else f"{self.label}, {self.name}"


METHODS = {
    "normal": Method("parametric", "EE1", "normal fit"),
    "empirical": Method("empirical", "EE2", "empirical"),
    "piecewise_constant": Method("nonparametric", "EE3", "piecewise constant"),
    "piecewise_linear": Method("nonparametric", "EE4", "piecewise linear"),
    "kolmogorov": Method("parametric", "EE5", "Kolmogorov"),
    "weighted_regression": Method("weighted_regression", "WRE", "weighted regression"),
    "functional": Method("functional", "FE", "functional"),
    "sparse_functional": Method("functional", "SFE", "sparse functional"),
    "probit": Method("parametric", "probit", "probit"),
    "binormal_ml": Method("binormal_ml", "binormal ML", "binormal ML"),
    "kernel": Method("nonparametric", "kernel", "kernel"),
    "box_cox": Method("parametric", "Box–Cox", "Box–Cox"),
    "log_concave": Method("log_concave", "log-concave", "log-concave"),
    "bernstein": Method("smoothers", "Bernstein", "Bernstein"),
    "bayesian_bootstrap": Method("smoothers", "Bayesian bootstrap", "Bayesian bootstrap"),
    "proper_binormal": Method("proper_binormal", "proper binormal", "proper binormal"),
    "concave_hull": Method("smoothers", "concave hull", "concave hull"),
    "adaptive": Method("adaptive", "adaptive", "adaptive"),
    "ensemble": Method("ensemble", "ensemble", "ensemble"),
}
PAPER_METHODS = tuple(METHODS)[:8]


def accepts_batch[T: Estimator](estimator: T) -> T:
    """Mark an estimator that also takes one sample in each row, and then returns a CurveBatch."""
    estimator.__dict__["accepts_batch"] = True
    return estimator


def get_method(key: str) -> Method:
    """Return an entry of `METHODS`, or one that names a user-defined method by its key."""
    return METHODS.get(key) or Method("", key, key)


def load_estimator(method: str) -> Estimator:
    """Import an estimator on first use, so that only its own dependencies are loaded."""
    check_choice("method", method, METHODS)
    return getattr(import_module(f"{__name__}.{METHODS[method].module}"), f"estimate_{method}")


@document("Comparison of ROC curve estimators", "Hsieh and Turnbull 1996", "Chapter 6")
def roc(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    method: str = "empirical",
    **options: Any,
) -> RocCurve:
    """Estimate the ROC curve of a marker.

    Parameters
    ----------
    method : str, default="empirical"
        A key of `METHODS`.
    **options
        Options of the estimator, such as ``q`` for "weighted_regression".

    Returns
    -------
    RocCurve
        If the estimator is undefined on this sample, `EstimationError` is raised instead.

    Examples
    --------
    >>> roc([0, 0, 1, 1], [1, 3, 2, 4])
    RocCurve(empirical, auc=0.7500)
    """
    estimator = load_estimator(method)
    for option in options:
        if option not in (accepted := list(signature(estimator).parameters)[2:]):
            raise InputError(f"method={method!r} has no option {option!r}; it takes {accepted}.")
    sample = validate_sample(y_true, y_score, pos_label, direction, nan_policy)
    curve = estimator(*sample.split_by_class(sample.scores[0]), **options)
    curve.method = method
    curve.n_dropped = sample.n_dropped
    if isinstance(name := getattr(y_score, "name", None), str):
        curve.name = name
    return curve
