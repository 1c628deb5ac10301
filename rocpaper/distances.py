"""Distances between curves. The first curve may be a batch, which gives an array."""

from typing import Any

import numpy as np

from rocpaper._arrays import Floats, interpolate_rows, sum_prefixes, sum_products, to_builtin
from rocpaper._docstrings import document
from rocpaper.curve import RocCurve

MIN_WIDTH = 1e-100  # the slope of a shorter segment could overflow


def rotate_curve(fpr: Floats, tpr: Floats) -> tuple[Floats, Floats]:
    """Return the coordinates along the diagonal and perpendicular to it."""
    return (fpr + tpr) / 2**0.5, (tpr - fpr) / 2**0.5


def compute_max_distance(vertices: RocCurve, polyline: RocCurve) -> Any:
    """Return the largest distance from the vertices of one curve, perpendicular to the diagonal."""
    along = polyline.fpr + polyline.tpr
    gaps = interpolate_rows(vertices.fpr + vertices.tpr, along, polyline.fpr)
    gaps -= vertices.fpr
    return 2**0.5 * np.abs(gaps, out=gaps).max(axis=-1)


@document("Comparison of ROC curve estimators")
def levy_distance(curve: RocCurve, other: RocCurve) -> Any:
    """Return the maximum distance between two curves, perpendicular to the diagonal.

    Returns
    -------
    float
        The comparison study's metric, which is sqrt(2) times the usual Levy distance.

    Examples
    --------
    >>> round(levy_distance(RocCurve([0, 0, 1], [0, 1, 1]), RocCurve([0, 1], [0, 1])), 4)
    0.7071
    """
    return to_builtin(
        np.maximum(compute_max_distance(curve, other), compute_max_distance(other, curve))
    )


@document("Lloyd 1998")
def integrated_squared_error(curve: RocCurve, other: RocCurve) -> Any:
    """Return the integral of the squared vertical distance between two polylines.

    Returns
    -------
    float
        The integral over the false positive rate.

    Examples
    --------
    >>> round(integrated_squared_error(RocCurve([0, 0, 1], [0, 1, 1]), RocCurve([0, 1], [0, 1])), 4)
    0.3333
    """
    cross_product = _integrate_product(curve, other)
    error = _integrate_square(curve) + _integrate_square(other) - 2 * cross_product
    return to_builtin(np.maximum(error, 0))


def _integrate_square(curve: RocCurve) -> Any:
    low = curve.tpr[..., :-1]
    high = curve.tpr[..., 1:]
    widths = np.diff(curve.fpr)
    return (sum_products(widths, low, low + high) + sum_products(widths, high, high)) / 3


def _integrate_product(curve: RocCurve, other: RocCurve) -> Any:
    """Integrate by parts, so that `other` enters only through its two antiderivatives."""
    widths = np.diff(other.fpr)
    rises = np.diff(other.tpr)
    first = sum_prefixes(widths * (other.tpr[:-1] + rises / 2))
    second = sum_prefixes(widths * (first[:-1] + widths * (other.tpr[:-1] / 2 + rises / 6)))
    half_slopes = np.append(rises / np.where(widths < MIN_WIDTH, np.inf, widths), 0) / 2
    # On sorted points, interpolating the indices is twice as fast as a binary search.
    knots = np.where(other.fpr < MIN_WIDTH, 0, other.fpr)
    index = np.interp(curve.fpr, knots, np.arange(knots.size)).astype(np.intp)
    step = curve.fpr - other.fpr.take(index)
    height = other.tpr.take(index)
    rise = half_slopes.take(index) * step
    start = first.take(index)
    second_at_vertices = second.take(index) + step * (start + step / 2 * (height + rise / 1.5))
    first_at_vertices = start + step * (height + rise)
    # The mean of the first antiderivative over each segment. A short one would lose precision.
    lengths = np.diff(curve.fpr)
    means = (first_at_vertices[..., 1:] + first_at_vertices[..., :-1]) / 2
    is_long = lengths > 1e-6 * curve.fpr[..., 1:] + MIN_WIDTH
    np.divide(np.diff(second_at_vertices), lengths, out=means, where=is_long)
    return first[-1] - sum_products(np.diff(curve.tpr), means)
