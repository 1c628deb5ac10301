import cvxpy as cp
import numpy as np
import pytest

import rocpaper as rp
from rocpaper.estimators import basis_pursuit, functional


@pytest.mark.parametrize(("size", "shift"), [(15, 2), (100, 1), (30, 0), (10, -1)])
def test_basis_pursuit_matches_direct_formulation(rng, size, shift):
    projection = functional.project_target(rng.normal(size=size), rng.normal(shift, size=size))
    atoms = projection.compute_atoms()
    target = projection.fitted
    epsilon = projection.compute_epsilon()
    assert atoms.shape == (101, 900)
    x = cp.Variable(900)
    direct = cp.Problem(cp.Minimize(cp.norm1(x)), [cp.norm2(target - atoms @ x) <= epsilon])
    direct.solve(solver=cp.CLARABEL)
    basis = projection.basis[:, : projection.solver_dimension].T
    coefficients = basis_pursuit.solve_basis_pursuit(
        basis @ atoms, basis @ target, epsilon, functional.get_boundary_indices(30)
    )
    assert np.abs(coefficients).sum() == pytest.approx(direct.value, rel=1e-5)
    assert np.linalg.norm(target - atoms @ coefficients) <= epsilon * (1 + 1e-4)


@pytest.mark.parametrize("status", [cp.OPTIMAL_INACCURATE, cp.SOLVER_ERROR, cp.USER_LIMIT])
def test_non_optimal_solver_status_raises_estimation_error(draw, monkeypatch, status):
    def solve(problem, **options):
        if status == cp.SOLVER_ERROR:  # cvxpy reports this status as an exception
            raise cp.SolverError

    monkeypatch.setattr(cp.Problem, "solve", solve)
    monkeypatch.setattr(cp.Problem, "status", status)
    with pytest.raises(rp.EstimationError, match=status):
        rp.roc(*draw(20, 20), method="sparse_functional")


def test_fe_equals_least_squares_projection(rng):
    projection = functional.project_target(rng.normal(size=40), rng.normal(1, size=40))
    weights = np.linalg.lstsq(projection.compute_atoms(), projection.target, rcond=1e-2)[0]
    np.testing.assert_allclose(projection.fitted, projection.compute_atoms() @ weights, atol=1e-9)


def test_sfe_equals_weighted_sum_of_atoms_within_epsilon_of_fe(draw):
    sample = draw(40, 40)
    sparse, full = (rp.roc(*sample, method=name) for name in ("sparse_functional", "functional"))
    t = sparse.grid
    atom_offsets = [rp.binormal_curve(*atom)(t) - t for atom in sparse.atoms]
    np.testing.assert_allclose(sparse.raw, t + sparse.weights @ atom_offsets, atol=1e-9)
    assert np.trapezoid((sparse.raw - full.raw) ** 2, t) ** 0.5 <= sparse.epsilon * (1 + 1e-5)


@pytest.mark.filterwarnings("error::UserWarning")
def test_inaccurate_intermediate_solution_does_not_warn():
    # One working set gives the status "optimal_inaccurate", and column generation continues.
    curve = rp.roc([0, 0, 0, 0, 0, 1, 1], [1, 1, 1, 2, 0, 1, 2], method="sparse_functional")
    assert 0.5 < curve.auc < 1
