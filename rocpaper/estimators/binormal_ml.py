"""Maximum likelihood for the binormal model on ranks or ratings (Dorfman and Alf 1969)."""

import numpy as np
from scipy.linalg import LinAlgError, solveh_banded
from scipy.special import ndtr, ndtri

from rocpaper._arrays import Array, Floats
from rocpaper._ranking import rank_classes
from rocpaper.curve import RocCurve, binormal_curve
from rocpaper.errors import EstimationError

MAX_CATEGORIES = 5000  # the gain from more is negligible relative to sampling error
NO_MAXIMUM = "The binormal likelihood has no maximum, because the classes overlap too little"


def estimate_binormal_ml(negatives: Array, positives: Array) -> RocCurve:
    """Fit TPR = Phi(a + b Phi^-1(FPR)), with a free cut point between adjacent categories.

    The curve's details are `a`, `b`, their `covariance`, `mu` = a/b and `sigma` = 1/b.
    """
    counts = count_categories(negatives, positives, MAX_CATEGORIES)
    if counts.shape[1] < 3:
        raise EstimationError("The binormal likelihood requires three categories or runs")
    probits = ndtri((counts.cumsum(axis=1)[:, :-1] + 0.5) / (counts.sum(axis=1)[:, None] + 1))
    # The parameters are the probit of the FPR at each cut point, then a and b.
    parameters = np.append(probits.mean(axis=0), [np.mean(probits[1] - probits[0]), 1.0])
    parameters[:-2] -= parameters[-2] / 2
    log_likelihood = _compute_log_likelihood(parameters, counts)
    for _ in range(200):
        step, covariance = _compute_newton_step(parameters, counts)
        if np.abs(step).max() < 1e-7 and np.abs(covariance).max() < 1e6:
            a, b = parameters[-2:] + step[-2:]
            curve = binormal_curve(a / b, 1 / b)
            curve.details |= {"a": float(a), "b": float(b), "covariance": covariance}
            return curve
        for _ in range(40):
            candidate = _compute_log_likelihood(parameters + step, counts)
            if candidate >= log_likelihood * (1 + 1e-13):
                break
            step /= 2
        else:
            break
        parameters = parameters + step
        log_likelihood = candidate
        if not 1e-3 < parameters[-1] < 1e3:
            break
    raise EstimationError(NO_MAXIMUM)


def count_categories(negatives: Array, positives: Array, max_count: int) -> Array:
    """Count each class by decreasing score. Merging a run of one class loses no information."""
    totals = np.array(rank_classes(negatives, positives).count_above_thresholds())
    is_present = np.diff(totals) > 0
    is_same = (is_present[:, 1:] == is_present[:, :-1]).all(axis=0)
    is_inside_run = is_same & ~is_present[:, 1:].all(axis=0)
    edges = np.flatnonzero(np.concatenate([[True], ~is_inside_run, [True]]))
    if edges.size > max_count:
        edges = edges[np.linspace(0, edges.size - 1, max_count).round().astype(int)]
    return np.diff(totals[:, edges])


def _compute_probabilities(parameters: Floats) -> tuple[Floats, Floats]:
    """Return each class's standardised cut points, and its category probabilities."""
    cuts = np.array([parameters[:-2], parameters[-2] + parameters[-1] * parameters[:-2]])
    infinity = np.full((2, 1), np.inf)
    low = np.hstack([-infinity, cuts])
    high = np.hstack([cuts, infinity])
    sign = np.where(low > 0, -1, 1)  # the nearer tail avoids cancellation
    return cuts, sign * (ndtr(sign * high) - ndtr(sign * low))


def _compute_log_likelihood(parameters: Floats, counts: Array) -> float:
    probabilities = _compute_probabilities(parameters)[1][counts > 0]
    if parameters[-1] <= 0 or (probabilities < 1e-150).any():
        return -np.inf
    return float((counts[counts > 0] * np.log(probabilities)).sum())


def _compute_newton_step(parameters: Floats, counts: Array) -> tuple[Floats, Floats]:
    """Return the step and the covariance of (a, b). The cut points' Hessian is tridiagonal."""
    cuts, probabilities = _compute_probabilities(parameters)
    probabilities = np.where(counts > 0, probabilities, 1)
    density = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    score = counts / probabilities
    information = counts / probabilities**2
    gradient = density * (score[:, :-1] - score[:, 1:])
    diagonal = cuts * gradient + density**2 * (information[:, :-1] + information[:, 1:])
    off_diagonal = -density[:, :-1] * density[:, 1:] * information[:, 1:-1]
    b = parameters[-1]
    design = np.column_stack([np.ones(cuts.shape[1]), cuts[0]])
    product = diagonal[1][:, None] * design
    product[:-1] += off_diagonal[1][:, None] * design[1:]
    product[1:] += off_diagonal[1][:, None] * design[:-1]
    upper = np.append(0, off_diagonal[0] + b**2 * off_diagonal[1])
    band = [upper, diagonal[0] + b**2 * diagonal[1]]
    # The exact Hessian converges fastest. Far from the maximum, drop its second-order term.
    for curvature in (gradient[1], 0):
        border = b * product
        border[:, 1] -= curvature
        try:
            solved = solveh_banded(band, np.column_stack([gradient[0] + b * gradient[1], border]))
            schur_complement = design.T @ product - border.T @ solved[:, 1:]
            np.linalg.cholesky(schur_complement)
            covariance = np.linalg.inv(schur_complement)
        except LinAlgError, ValueError:
            continue
        line_step = covariance @ (design.T @ gradient[1] - border.T @ solved[:, 0])
        return np.append(solved[:, 0] - solved[:, 1:] @ line_step, line_step), covariance
    raise EstimationError(NO_MAXIMUM)
