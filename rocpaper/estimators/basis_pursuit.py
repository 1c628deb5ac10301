"""Basis pursuit (Chen et al. 1998), the L1 program of SFE."""

from functools import lru_cache
from threading import get_ident
from typing import Any
from warnings import catch_warnings

import numpy as np

from rocpaper._arrays import Array, Floats
from rocpaper.errors import EstimationError

try:
    import cvxpy as cp
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "sparse_functional requires cvxpy, whose solvers have no wheels for Python 3.15. Install "
        "rocpaper on Python 3.14 (`python3.14 -m pip install .`), or use `python3 run.py`."
    ) from error

# By duality, this bounds the relative gap to the optimum over all atoms.
OPTIMALITY_TOLERANCE = 2e-6
ATOMS_PER_ITERATION = 8
SOLVER_OPTIONS: dict[str, Any] = {
    "solver": cp.CLARABEL,
    "warm_start": False,  # the solution must not depend on the previous sample
    "iterative_refinement_reltol": 1e-9,
    "iterative_refinement_abstol": 1e-9,
}


@lru_cache(maxsize=128)
def _build_problem(n_rows: int, n_atoms: int, thread_id: int) -> cp.Problem:
    """State the program with epsilon scaled to 1. Each thread sets its own parameters."""
    atoms = cp.Parameter((n_rows, n_atoms), name="atoms")
    target = cp.Parameter(n_rows, name="target")
    x = cp.Variable(n_atoms, name="x")
    return cp.Problem(cp.Minimize(cp.norm1(x)), [cp.SOC(cp.Constant(1), target - atoms @ x)])


def solve_basis_pursuit(atoms: Floats, target: Floats, epsilon: float, initial: Array) -> Floats:
    """Minimise ||x||_1 subject to ||target - atoms @ x||_2 <= epsilon, by column generation.

    The working set starts with the columns in `initial`, and grows until the dual solution shows
    that no other column would decrease the objective.
    """
    coefficients = np.zeros(atoms.shape[1])
    if np.linalg.norm(target) <= epsilon:
        return coefficients
    working_set = initial
    while True:
        problem = _build_problem(target.size, working_set.size, get_ident())
        problem.param_dict["atoms"].value = atoms[:, working_set] / epsilon
        problem.param_dict["target"].value = target / epsilon
        try:
            with catch_warnings(action="ignore", category=UserWarning):  # of an inaccurate status
                problem.solve(**SOLVER_OPTIONS)
            status = problem.status
        except cp.SolverError:
            status = cp.SOLVER_ERROR
        # If the working set is infeasible, the dual solution is a direction that it cannot span.
        prices = np.ones(atoms.shape[1])
        if status in (cp.OPTIMAL, cp.INFEASIBLE):
            prices = np.abs(problem.constraints[0].dual_value[1].ravel() @ atoms) / epsilon
        prices[working_set] = -1
        if status == cp.OPTIMAL and prices.max() <= 1 + OPTIMALITY_TOLERANCE:
            coefficients[working_set] = problem.var_dict["x"].value
            return coefficients
        if (n_unused := prices.size - working_set.size) == 0:
            raise EstimationError(f"Basis pursuit ended with solver status {status!r}")
        is_small = working_set.size < 16 * ATOMS_PER_ITERATION
        n_added = min(ATOMS_PER_ITERATION if is_small else working_set.size, n_unused)
        working_set = np.append(working_set, np.argsort(-prices)[:n_added])
