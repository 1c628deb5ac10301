"""FE and SFE: a nonparametric curve projected on a dictionary of binormal curves."""

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import fdtri, ndtri

from rocpaper import errors
from rocpaper._arrays import Array, Floats
from rocpaper._docstrings import document
from rocpaper.curve import RocCurve, build_paper_grid, compute_binormal_tpr
from rocpaper.errors import EstimationError, InputError, check_count
from rocpaper.estimators.empirical import estimate_empirical
from rocpaper.estimators.nonparametric import estimate_piecewise_linear
from rocpaper.estimators.parametric import estimate_binormal_moments

TARGETS = {"piecewise_linear": estimate_piecewise_linear, "empirical": estimate_empirical}
MIN_RANK_CUTOFF = 1e-7  # smaller singular values are lost to rounding in the Gram matrix
MIN_EPSILON = 1e-4


@dataclass(frozen=True)
class Dictionary:
    """Binormal curves minus the diagonal, scaled by `root_weights` to have the norm of L2[0, 1]."""

    grid: Floats
    root_weights: Floats
    parameters: Floats  # (mu, sigma) of each atom
    basis: Floats  # the left singular vectors of the atoms
    singular_values: Floats  # relative to the largest
    coordinates: Floats  # of the atoms in `basis`, with one column for each

    def compute_atoms(self, indices: Array | slice = slice(None)) -> Floats:
        mu, sigma = self.parameters[indices].T
        tpr = compute_binormal_tpr(mu, sigma, self.grid[:, None])
        return (tpr - self.grid[:, None]) * self.root_weights[:, None]


@dataclass(frozen=True)
class Projection(Dictionary):
    """The `target` and its projection on the first `rank` singular vectors."""

    target: Floats
    fitted: Floats
    rank: int

    def build_curve(self, offset: Floats, **details: Any) -> RocCurve:
        """Return the diagonal plus `offset`, clipped and rearranged into a valid curve."""
        raw = self.grid + offset / self.root_weights
        repaired = bool((np.diff(raw, prepend=0, append=1) < -1e-9).any())
        details |= {"grid": self.grid.copy(), "rank": self.rank, "raw": raw, "repaired": repaired}
        return RocCurve.from_points(self.grid, raw, details=details)

    def compute_epsilon(self, epsilon_share: float = 0.5) -> float:
        return max(epsilon_share * float(np.linalg.norm(self.target - self.fitted)), MIN_EPSILON)

    @property
    def solver_dimension(self) -> int:
        """The number of directions in which the atoms differ enough to affect the L1 optimum."""
        dimension = max(int((self.singular_values > 1e-5).sum()), self.rank)
        return 4 * -(-dimension // 4)  # multiples of 4 give few problem shapes


def project_target(
    negatives: Array,
    positives: Array,
    *,
    rank_cutoff: float = 1e-2,
    dictionary_side: int = 30,
    grid_intervals: int = 100,
    interval_level: float = 0.95,
    target: str = "piecewise_linear",
) -> Projection:
    if not MIN_RANK_CUTOFF <= rank_cutoff < 1:
        raise InputError(f"rank_cutoff must be from {MIN_RANK_CUTOFF} to 1; got {rank_cutoff!r}.")
    check_count("dictionary_side", dictionary_side, minimum=2, maximum=100)
    check_count("grid_intervals", grid_intervals, minimum=2, maximum=2000)
    errors.check_fraction("interval_level", interval_level)
    errors.check_choice("target", target, TARGETS)
    statistics = (*estimate_binormal_moments(negatives, positives), negatives.size, positives.size)
    dictionary = _build_dictionary(*statistics, dictionary_side, grid_intervals, interval_level)
    basis = dictionary.basis[:, dictionary.singular_values > rank_cutoff]
    offset = TARGETS[target](negatives, positives)(dictionary.grid) - dictionary.grid
    offset *= dictionary.root_weights
    fitted = basis @ (offset @ basis)
    return Projection(**vars(dictionary), target=offset, fitted=fitted, rank=basis.shape[1])


@document(keywords=[project_target])
def estimate_functional(negatives: Array, positives: Array, **options: Any) -> RocCurve:
    """FE: project the `target` estimate on the span of the dictionary."""
    projection = project_target(negatives, positives, **options)
    return projection.build_curve(projection.fitted)


@document(keywords=[project_target])
def estimate_sparse_functional(
    negatives: Array, positives: Array, *, epsilon_share: float = 0.5, **options: Any
) -> RocCurve:
    """SFE: approximate FE within `epsilon` by a few atoms, selected by basis pursuit.

    `epsilon` is `epsilon_share` times FE's distance from its target. The curve's details include
    it, the selected `atoms` as rows of (mu, sigma), and their `weights`.
    """
    from rocpaper.estimators.basis_pursuit import solve_basis_pursuit

    errors.check_positive("epsilon_share", epsilon_share)
    projection = project_target(negatives, positives, **options)
    epsilon = projection.compute_epsilon(epsilon_share)
    kept = slice(projection.solver_dimension)
    target = projection.fitted @ projection.basis[:, kept]
    initial = get_boundary_indices(isqrt(len(projection.parameters)))
    x = solve_basis_pursuit(projection.coordinates[kept], target, epsilon, initial)
    selected, weights = _refit_largest_atoms(projection, x, epsilon)
    details = {"atoms": projection.parameters[selected], "weights": weights, "epsilon": epsilon}
    return projection.build_curve(projection.compute_atoms(selected) @ weights, **details)


@lru_cache(maxsize=100)  # FE and SFE use the same dictionaries on a block of samples
def _build_dictionary(
    mu: float, sigma: float, m: int, n: int, side: int, grid_intervals: int, interval_level: float
) -> Dictionary:
    """Return the dictionary of a sample with `m` negatives and `n` positives."""
    grid = build_paper_grid(grid_intervals)
    tails = np.array([1 - interval_level, 1 + interval_level]) / 2
    mu_limits = mu + ndtri(tails) * np.sqrt(1 / m + sigma**2 / n + mu**2 / (2 * (m - 1)))
    sigma_limits = sigma * np.sqrt(fdtri(m - 1, n - 1, tails))
    mus, sigmas = (np.linspace(low, high, side) for low, high in (mu_limits, sigma_limits))
    parameters = np.column_stack([mus.repeat(side), np.tile(sigmas, side)])
    root_weights = np.sqrt(np.convolve(np.diff(grid), [0.5, 0.5]))
    atoms = compute_binormal_tpr(mus[:, None], sigmas, grid[:, None, None]).reshape(grid.size, -1)
    atoms -= grid[:, None]
    atoms *= root_weights[:, None]
    # The Gram matrix's pivoted Cholesky factor has few columns and the same singular vectors.
    gram = atoms @ atoms.T
    lower, pivots, rank, _ = dpstrf(gram, tol=1e-16 * gram.trace(), lower=True)
    factor = np.tril(lower[:, :rank])[pivots.argsort()]
    basis, singular_values, _ = np.linalg.svd(factor, full_matrices=False)
    singular_values /= singular_values[:1].copy()
    return Dictionary(grid, root_weights, parameters, basis, singular_values, basis.T @ atoms)


@lru_cache
def get_boundary_indices(side: int) -> Array:
    """Return the atoms of extreme mu or least sigma, which nearly always include the optimum."""
    indices = np.arange(side**2).reshape(side, side)
    return np.union1d(indices[[0, -1]], indices[:, 0])


def _refit_largest_atoms(projection: Projection, x: Floats, epsilon: float) -> tuple[Array, Floats]:
    """Return the fewest leading atoms whose least-squares fit is within `epsilon`."""
    order = np.argsort(-np.abs(x), kind="stable")
    for count in range(np.count_nonzero(x) + 1):
        atoms = projection.compute_atoms(order[:count])
        weights: Array = np.linalg.lstsq(atoms, projection.fitted)[0]
        # The constraint is active at the optimum, so allow for the solver's tolerance.
        if np.linalg.norm(projection.fitted - atoms @ weights) <= epsilon * (1 + 1e-6):
            return order[:count], weights
    raise EstimationError("No refit of the atoms from basis pursuit is within epsilon")
