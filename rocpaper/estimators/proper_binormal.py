"""Maximum likelihood for the proper binormal model on ranks or ratings (Metz and Pan 1999)."""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import ndtr

from rocpaper._arrays import Array, Floats, interpolate_rows, join_columns
from rocpaper.curve import NORMAL_GRID, RocCurve
from rocpaper.errors import EstimationError
from rocpaper.estimators.binormal_ml import count_categories

MAX_CATEGORIES = 100
STARTS = np.array(
    list(product([0.2, 0.6, 1, 1.5, 2.2, 3.2], [-0.5, -0.25, -0.05, 0.05, 0.25, 0.5]))
)
STEP = 1e-6  # of the finite differences


def estimate_proper_binormal(negatives: Array, positives: Array) -> RocCurve:
    """Fit the concave curve of the likelihood ratio of two normal distributions.

    The curve's details are Metz and Pan's separation `d_a` and asymmetry `c`.
    """
    counts = count_categories(negatives, positives, MAX_CATEGORIES)
    if counts.shape[1] < 3 and counts.all(axis=0).any():
        raise EstimationError("The proper binormal model requires three categories or runs")
    model, cuts = _select_start(counts)
    log_likelihood = _compute_log_likelihood(model, cuts, counts)
    damping = 1.0
    for _ in range(100):  # Fisher scoring, with Levenberg's damping
        rates = compute_proper_rates(model, cuts)
        by_model = compute_proper_rates(model + STEP * np.eye(2), cuts) - rates
        by_cut = compute_proper_rates(model, cuts + STEP) - rates
        changes = np.concatenate([by_model, by_cut * np.eye(cuts.size + 2)[1:-1, None]])
        derivatives = np.diff(changes).reshape(len(changes), -1) / STEP
        probabilities = np.diff(rates).clip(1e-9)
        expected = counts.sum(axis=1, keepdims=True) / probabilities
        information = derivatives * expected.ravel() @ derivatives.T
        information += damping * np.eye(len(changes))
        step = np.linalg.solve(information, derivatives @ (counts / probabilities).ravel())
        proposal = (model + step[:2]).clip([1e-3, -0.99], [10, 0.99]), cuts + step[2:]
        gain = _compute_log_likelihood(*proposal, counts) - log_likelihood
        if gain > 0:
            model, cuts = proposal
            log_likelihood += gain
        if abs(gain) < 1e-4:
            break
        damping *= 0.2 if gain > 0 else 10
    rates = compute_proper_rates(model, np.outer(NORMAL_GRID, [0.7, 3]).ravel())
    return RocCurve.from_points(*rates, details={"d_a": float(model[0]), "c": float(model[1])})


def compute_proper_rates(model: Floats, cuts: Floats) -> Floats:
    """Return the FPR and TPR at increasing `cuts`, with both end points. `model` may be a batch."""
    d_a = model[..., :1, None]
    c = model[..., 1:, None] + 1e-12
    half_distance = d_a / 2 * np.sqrt(1 + c**2)
    # The likelihood ratio has an extremum, which bounds the cut points on one side.
    v = np.sign(c) * np.logaddexp(np.sign(c) * cuts[..., None, :], -half_distance / (2 * abs(c)))
    signs = np.array([[-1], [1]])
    z = (1 + signs * c) * v
    rates = ndtr(z + signs * half_distance) + ndtr(z + half_distance / c) - (c > 0)
    return join_columns(0.0, rates, 1.0)


def _compute_log_likelihood(model: Floats, cuts: Floats, counts: Array) -> Any:
    probabilities = np.diff(compute_proper_rates(model, cuts))
    return (counts * np.log(probabilities.clip(1e-300))).sum(axis=(-2, -1))


def _select_start(counts: Array) -> tuple[Floats, Floats]:
    """Return the best of `STARTS`, with cut points that match the categories' pooled sizes."""
    grid = NORMAL_GRID[::8] * 1.5
    pooled = counts.sum(axis=1) @ compute_proper_rates(STARTS, grid)[..., 1:-1]
    cuts = interpolate_rows(counts.sum(axis=0).cumsum()[:-1], pooled, grid)
    best = _compute_log_likelihood(STARTS, cuts, counts).argmax()
    return STARTS[best], cuts[best]
