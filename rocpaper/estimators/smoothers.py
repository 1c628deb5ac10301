"""Transformations of the empirical ROC curve: two Bernstein polynomials, and the concave hull."""

import numpy as np
from scipy.special import betainc

from rocpaper._arrays import Array, Floats
from rocpaper._ranking import rank_classes
from rocpaper.curve import RocCurve
from rocpaper.errors import check_count
from rocpaper.estimators.empirical import estimate_empirical

FPR_GRID = np.sin(np.linspace(0, np.pi / 2, 201)) ** 2
MAX_TERMS = 2000  # of a polynomial; adjacent terms are merged beyond this


def estimate_bernstein(
    negatives: Array, positives: Array, *, degree: int | None = None
) -> RocCurve:
    """Return the Bernstein polynomial of the empirical ROC curve (Wang and Cai 2021).

    By default, `degree` is the reciprocal of the mean length of that curve's horizontal steps.
    """
    curve = estimate_empirical(negatives, positives)
    if degree is None:
        degree = np.unique(curve.tpr[1:][np.diff(curve.fpr) > 0]).size
    check_count("degree", degree, minimum=1, maximum=10**8)
    return _build_polynomial(curve(np.arange(degree + 1) / degree))


def estimate_bayesian_bootstrap(negatives: Array, positives: Array) -> RocCurve:
    """Return the posterior mean of Gu et al. (2008), exactly and without resampling.

    The placement of a positive below k of the m negatives has the distribution Beta(k, m - k).
    """
    ranking = rank_classes(negatives, positives)
    m, n = ranking.sizes
    # Under ties in a random order, k is uniform between these bounds.
    first = m - ranking.n_at_most
    end = m - ranking.n_below + 1
    masses = 1 / (n * (end - first))
    changes = np.bincount(first, masses, m + 2) - np.bincount(end, masses, m + 2)
    return _build_polynomial(changes.cumsum().cumsum()[:m])


def _build_polynomial(coefficients: Floats) -> RocCurve:
    degree = coefficients.size - 1
    indices = np.linspace(0, degree, min(degree, MAX_TERMS) + 1).round().astype(int)
    increments = np.diff(coefficients[indices])
    k = ((indices[1:] + indices[:-1] + 1) / 2)[increments > 1e-15]
    tpr = betainc(k, degree + 1 - k, FPR_GRID[:, None]) @ increments[increments > 1e-15]
    return RocCurve.from_points(FPR_GRID, coefficients[0] + tpr)


def estimate_concave_hull(negatives: Array, positives: Array) -> RocCurve:
    """Return the least concave majorant of the empirical ROC curve (Provost and Fawcett 2001)."""
    from scipy.optimize import isotonic_regression

    curve = estimate_empirical(negatives, positives)
    lengths = np.diff(curve.fpr + curve.tpr)
    fit = isotonic_regression(np.diff(curve.fpr) / lengths, weights=lengths)
    return RocCurve(curve.fpr[fit.blocks], curve.tpr[fit.blocks])
