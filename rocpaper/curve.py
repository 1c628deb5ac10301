"""The ROC curve that every estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rocpaper._arrays import Floats, add_last_axis, join_columns, search_rows, take_rows, to_builtin
from rocpaper._docstrings import document
from rocpaper.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Range = tuple[float, float]

# The normal quantiles at which a smooth curve is evaluated, densest near the median.
NORMAL_GRID = 1.5 * np.sinh(np.linspace(-2.4, 2.4, 481))


@dataclass(eq=False, repr=False)
class RocCurve:
    """A non-decreasing polyline from (0, 0) to (1, 1).

    Attributes
    ----------
    fpr, tpr : ndarray
        False and true positive rates of the vertices.
    method : str
        Name of the estimator.
    details : dict
        Fitted quantities. Each is also an attribute, as in ``curve.mu``.
    formula : callable, optional
        The exact curve, if the polyline approximates it.
    n_dropped : int
        Number of observations dropped under ``nan_policy="omit"``.
    name : str, optional
        Name of the score column, which a plot shows in its legend.

    Examples
    --------
    >>> curve = RocCurve([0, 0, 1], [0, 0.5, 1])
    >>> curve(0), curve.auc
    (0.5, 0.75)
    """

    fpr: Floats
    tpr: Floats
    method: str = "curve"
    details: dict[str, Any] = field(default_factory=dict)
    formula: Callable[[Floats], Floats] | None = None
    n_dropped: int = 0
    name: str | None = None

    def __post_init__(self) -> None:
        self.fpr = np.asarray(self.fpr, float)
        self.tpr = np.asarray(self.tpr, float)
        if self.fpr.ndim != 1 or self.fpr.shape != self.tpr.shape or self.fpr.size < 2:
            shapes = f"shapes {self.fpr.shape} and {self.tpr.shape}"
            raise InputError(f"fpr and tpr must be vectors of one length >= 2; got {shapes}.")
        for name, rates in (("fpr", self.fpr), ("tpr", self.tpr)):
            if rates[0] != 0 or rates[-1] != 1 or not (rates[1:] >= rates[:-1]).all():
                raise InputError(f"{name} must be non-decreasing, from 0 to 1.")

    @classmethod
    def from_points(cls, fpr: ArrayLike, tpr: ArrayLike, **fields: Any) -> RocCurve:
        """Clip any points to the unit square, sort each coordinate, and add the end points."""
        x, y = (join_columns(0.0, np.clip(rates, 0, 1), 1.0) for rates in (fpr, tpr))
        x.sort()
        y.sort()
        return build_curve(x, y, **fields)

    def __call__(self, t: ArrayLike) -> Any:
        """Return the true positive rate at false positive rates `t`. It is right-continuous."""
        rates = np.asarray(t, float)
        if not ((rates >= 0) & (rates <= 1)).all():
            raise InputError("t must contain false positive rates between 0 and 1.")
        values = self.formula(rates) if self.formula else _interpolate(rates, self.fpr, self.tpr)
        return values if rates.ndim else float(values)

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        if name not in details:
            raise AttributeError(f"This curve has no {name!r}; its details are {list(details)}.")
        return details[name]

    def __repr__(self) -> str:
        scalars = {name: value for name, value in self.details.items() if isinstance(value, float)}
        fitted = "".join(f", {name}={value:.4g}" for name, value in scalars.items())
        return f"RocCurve({self.method}, auc={self.auc:.4f}{fitted})"

    @property
    def auc(self) -> float:
        """The area under the curve."""
        return min(self._integrate(0.0, 1.0), 1.0)

    def partial_auc(
        self, fpr: Range | None = None, *, tpr: Range | None = None, standardize: bool = False
    ) -> float:
        """Return the partial AUC over a range of false positive rates or true positive rates.

        `standardize` applies McClish's scaling, under which the diagonal has 0.5 and a perfect
        marker 1. A curve below the diagonal has less than 0.5.
        """
        low, high = check_range(fpr, tpr)
        if fpr is not None:
            auc = self._integrate(low, high)
        else:
            left, right = _interpolate(np.array([low, high]), self.tpr, self.fpr)
            auc = self._integrate(left, right) - low * (right - left) + (1 - right) * (high - low)
        return float(standardize_partial_auc(auc, fpr, tpr) if standardize else auc)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve on `ax`, or on a new figure. `style` is passed to ``Axes.plot``."""
        from rocpaper.plots.curves import draw_curve

        return draw_curve(self, ax, **style)

    def _integrate(self, low: float, high: float) -> float:
        # The two-point Gauss rule is exact for a polyline, and close for a formula.
        knots = self.fpr.clip(low, high)
        widths = np.diff(knots)
        starts = knots[:-1][widths > 0]
        widths = widths[widths > 0]
        offset = 0.5 - 12**-0.5
        heights = self(starts + offset * widths) + self(starts + (1 - offset) * widths)
        return float((heights * widths).sum() / 2)


class CurveBatch(RocCurve):
    """The curves of several samples, with one in each row. A row may repeat a vertex."""

    def __post_init__(self) -> None:
        pass  # only the library's estimators create a batch


def build_curve(fpr: Floats, tpr: Floats, **fields: Any) -> RocCurve:
    """Return a batch if `tpr` has a batch axis, or else one curve without repeated vertices."""
    if tpr.ndim > 1:
        return CurveBatch(np.broadcast_to(fpr, tpr.shape), tpr, **fields)
    is_distinct = np.append(True, (fpr[1:] != fpr[:-1]) | (tpr[1:] != tpr[:-1]))
    if is_distinct.all():
        return RocCurve(fpr, tpr, **fields)
    return RocCurve(fpr[is_distinct], tpr[is_distinct], **fields)


def check_range(fpr: Range | None, tpr: Range | None) -> Range:
    if (fpr is None) == (tpr is None):
        raise InputError("A partial AUC requires either fpr=(low, high) or tpr=(low, high).")
    name, bounds = ("fpr", fpr) if tpr is None else ("tpr", tpr)
    if bounds is None or np.shape(bounds) != (2,) or not 0 <= bounds[0] < bounds[1] <= 1:
        raise InputError(f"{name} must be (low, high) with 0 <= low < high <= 1; got {bounds!r}.")
    return float(bounds[0]), float(bounds[1])


def standardize_partial_auc(auc: Any, fpr: Range | None, tpr: Range | None) -> Any:
    low, high = check_range(fpr, tpr)
    chance = (low + high) / 2 if tpr is None else 1 - (low + high) / 2
    return (1 + (auc / (high - low) - chance) / (1 - chance)) / 2


def _interpolate(points: Floats, x: Floats, y: Floats) -> Floats:
    left = search_rows(x, points, "right") - 1
    right = np.minimum(left + 1, x.shape[-1] - 1)
    x_left, x_right, y_left, y_right = (take_rows(z, i) for z in (x, y) for i in (left, right))
    fraction = (points - x_left) / np.where(x_right > x_left, x_right - x_left, 1)
    return np.minimum(y_left + fraction * (y_right - y_left), y_right)


def compute_binormal_tpr(mu: Any, sigma: Any, fpr: Floats) -> Floats:
    from scipy.special import ndtr, ndtri  # the empirical curve does not need SciPy

    with np.errstate(over="ignore"):
        return ndtr((mu + ndtri(fpr)) / sigma)


@document("Hsieh and Turnbull 1996")
def binormal_curve(mu: float, sigma: float = 1.0) -> RocCurve:
    """Return the binormal curve, ROC(t) = Phi((mu + Phi^-1(t)) / sigma).

    Parameters
    ----------
    mu : float
        Mean of the positives, where the negatives are standard normal.
    sigma : float, default=1
        Standard deviation of the positives.

    Returns
    -------
    RocCurve
        Calling it evaluates the exact formula.

    Examples
    --------
    >>> round(binormal_curve(1, 1).auc, 4)
    0.7602
    """
    if not (np.isfinite(mu) and np.isfinite(sigma) and sigma > 0):
        raise InputError(f"mu must be finite and sigma must be positive; got {mu=}, {sigma=}.")
    return build_binormal_curve(np.float64(mu), np.float64(sigma))


def build_binormal_curve(mu: Any, sigma: Any, **details: Any) -> RocCurve:
    """`mu` and `sigma` are NumPy scalars, or vectors for a batch."""
    from scipy.special import ndtr

    details = {"mu": to_builtin(mu), "sigma": to_builtin(sigma)} | details
    mu, sigma = map(add_last_axis, (mu, sigma))
    # Thresholds at the quantiles of both classes resolve a narrow class too.
    rates = ndtr(NORMAL_GRID)
    with np.errstate(over="ignore"):
        fpr = join_columns(0.0, rates, ndtr(sigma * NORMAL_GRID - mu), 1.0)
        tpr = join_columns(0.0, ndtr((mu + NORMAL_GRID) / sigma), rates, 1.0)
    fpr.sort(kind="stable")  # merges the two sorted runs
    tpr.sort(kind="stable")
    formula = partial(compute_binormal_tpr, mu, sigma)
    return build_curve(fpr, tpr, method="binormal", details=details, formula=formula)


def build_paper_grid(intervals: int = 100) -> Floats:
    """Return the comparison study's false positive rates, which are densest near 0."""
    return np.linspace(0.1, 1, intervals + 1) ** 2.5
