"""The ROC curve of two log-concave maximum likelihood densities (Rufibach 2012)."""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.optimize import nnls
from scipy.special import exprel

from rocpaper._arrays import Array, Floats, sum_prefixes
from rocpaper.curve import RocCurve
from rocpaper.errors import EstimationError
from rocpaper.estimators.parametric import compute_sd, require_class_size, rescale_scores

MAX_KNOTS = 1000  # in a larger class, the log density may bend only at this many order statistics
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_HAT_FUNCTIONS = np.array([1 - _NODES, 1 + _NODES]) / 2


def estimate_log_concave(negatives: Array, positives: Array) -> RocCurve:
    """Fit a log-concave density to each class. Its support is the range of the class's scores."""
    require_class_size(negatives, positives, 2)
    x, y = rescale_scores(negatives, positives)
    densities = [fit_log_concave(x, "negatives"), fit_log_concave(y, "positives")]
    steps = np.linspace(0, 1, 201)
    grids = [np.quantile(knots, steps) for knots, _ in densities]
    thresholds = np.concatenate([*grids, *(knots for knots, _ in densities)])
    fpr, tpr = (_compute_survival(thresholds, *density) for density in densities)
    return RocCurve.from_points(fpr, tpr)


def fit_log_concave(scores: Floats, class_name: str) -> tuple[Floats, Floats]:
    """Return knots and the log density at them, by Newton's method with a concavity constraint."""
    sd = compute_sd(scores, class_name)
    values = np.sort(scores - scores.mean()) / sd
    indices = np.linspace(0, values.size - 1, min(values.size, MAX_KNOTS)).round().astype(int)
    knots = values[indices][np.append(True, np.diff(values[indices]) > 1e-7)]
    widths = np.diff(knots)
    # The log likelihood is linear in the log density at the knots, with these coefficients.
    positions = np.interp(values, knots, np.arange(knots.size))
    masses = np.bincount(positions.astype(int), 1 - positions % 1, knots.size)
    masses[1:] += np.bincount(positions.astype(int), positions % 1, knots.size)[:-1]
    masses /= values.size
    # A concave function is a line minus a non-negative combination of hinges.
    line = np.column_stack([np.ones(knots.size), knots])
    basis = np.hstack([line, -line, np.minimum(knots[1:-1] - knots[:, None], 0)])

    def compute_objective(phi: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return masses @ phi - (widths * np.exp(phi[:-1]) * exprel(np.diff(phi))).sum()

    coefficients = np.zeros(basis.shape[1])
    coefficients[2] = np.log(np.ptp(knots))  # the uniform density
    for _ in range(500):
        phi = basis @ coefficients
        gradient, hessian = _differentiate_integral(phi, widths)
        gradient = masses - gradient
        # Each step may use the current hinges, and those with a locally steepest ascent.
        slopes = np.concatenate([[0], gradient @ basis[:, 4:], [0]])
        is_steepest = slopes[1:-1] > np.max([slopes[2:], slopes[:-2]], axis=0, initial=0)
        is_free = np.append([True] * 4, is_steepest) | (coefficients > 0)
        factor = cholesky_banded(hessian)
        system = np.column_stack(
            [basis[:, is_free], phi + cho_solve_banded((factor, False), gradient)]
        )
        whitened = factor[1, :, None] * system
        whitened[:-1] += factor[0, 1:, None] * system[1:]
        step = -coefficients
        step[is_free] += nnls(whitened[:, :-1], whitened[:, -1], maxiter=100 * knots.size)[0]
        change = basis @ step
        if gradient @ change < 1e-10:
            return knots * sd + scores.mean(), phi + change - np.log(sd)
        fraction = 1.0
        while not compute_objective(phi + fraction * change) >= compute_objective(phi):
            fraction /= 2
        coefficients += fraction * step
    raise EstimationError(f"The log-concave density of the {class_name} did not converge")


def _differentiate_integral(phi: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Return the gradient and the banded Hessian of the integral of exp(phi)."""
    ends = np.column_stack([phi[:-1], phi[1:]])
    density = np.exp(ends @ _HAT_FUNCTIONS) * widths[:, None] * _WEIGHTS / 2
    moments = np.zeros((3, phi.size + 1))
    moments[:, 1:-1] = np.vstack([_HAT_FUNCTIONS, _HAT_FUNCTIONS.prod(axis=0)]) @ density.T
    gradient = moments[0, 1:] + moments[1, :-1]
    return gradient, np.array(
        [moments[2, :-1], gradient - moments[2, 1:] - moments[2, :-1] + 1e-12]
    )


def _compute_survival(thresholds: Floats, knots: Floats, phi: Floats) -> Floats:
    points = np.union1d(thresholds.clip(knots[0], knots[-1]), knots)
    log_density = np.interp(points, knots, phi - phi.max())
    peaks = np.maximum(log_density[1:], log_density[:-1])
    cdf = sum_prefixes(np.diff(points) * np.exp(peaks) * exprel(-np.abs(np.diff(log_density))))
    return 1 - np.interp(thresholds, points, cdf / cdf[-1])
