"""Recognised models whose dual point is degenerate, or whose rows differ widely in size."""

from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
import workbench.cvxpy

RNG = np.random.default_rng(0)
X = RNG.normal(size=(14, 5))
Y = 2 * X[:, 0] + RNG.normal(size=14)


@pytest.mark.parametrize("seed", range(6))
def test_duals_are_those_of_the_feasible_point_that_proves_the_answer(seed):
    """On the simplex the l1 norm is the budget, whose price is then one."""
    rng, b = np.random.default_rng(seed), cp.Variable(2, nonneg=True)
    A, y = rng.normal(size=(3, 1)).repeat(2, axis=1), rng.normal(size=3)
    fits, budget = cp.sum_squares(A @ b + cp.Variable(nonneg=True) - y) <= 400, cp.sum(b) == 1
    cp.Problem(cp.Minimize(cp.norm1(b)), [fits, budget]).solve(method="workbench", solver="native")
    assert_allclose([fits.dual_value, budget.dual_value], [0, -1], atol=1e-9)


@pytest.mark.parametrize(
    "write",
    [
        lambda b, loss: (loss, [cp.norm1(b) <= 0]),
        lambda b, loss: (loss, [cp.norm1(b) <= 1, cp.sum(b) == 0]),
        lambda b, loss: (loss + 3 * cp.sum_squares(b), []),
        lambda b, loss: (loss + cp.norm(b[:2]) + cp.norm(b[2:]), [cp.sum(b) == 0]),
    ],
)
def test_the_square_root_loss_is_native_with_a_ball_a_ridge_or_groups(write):
    b = cp.Variable(5)
    objective, constraints = write(b, cp.norm(X @ b - Y))
    problem = cp.Problem(cp.Minimize(objective), constraints)
    truth = problem.solve(cp.CLARABEL)
    assert problem.solve(method="workbench", solver="native") == pytest.approx(truth, rel=1e-7)


def test_a_logistic_loss_whose_weights_are_all_zero_is_no_loss():
    b, mask = cp.Variable(5, bounds=[1, 2]), cp.Parameter(14, nonneg=True, value=np.zeros(14))
    problem = cp.Problem(cp.Minimize(mask @ cp.logistic(X @ b) + cp.norm1(b)))
    assert problem.solve(method="workbench") == pytest.approx(5, rel=1e-6)


def test_one_huge_equation_does_not_excuse_two_that_contradict_each_other():
    b = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm1(b)), [np.eye(2)[[0, 1, 1]] @ b == [1e6, 1e-4, 2e-4]])
    with suppress(wb.NotCertified):
        problem.solve(method="workbench")
    assert problem.status in (None, "infeasible")


@pytest.mark.parametrize("matrix", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    "kind, value, second",
    [
        (wb.BasisPursuit, 0, 1),
        (wb.BasisPursuit, 0.1, 1 - 0.02**0.5),
        (wb.DantzigSelector, 0.1, 0.8),
    ],
)
def test_one_huge_row_does_not_excuse_another(matrix, kind, value, second):
    problem = kind(matrix(np.diag([1e10, 1.0])), [1e10, 1], value, intercept=False)
    assert not wb.certify(problem, [1, 0]).feasible
    assert wb.certify(problem, [1, second]).feasible


@pytest.mark.parametrize("dust", [1e-20, -1e-20])
def test_rounding_in_an_equality_leaves_no_room_for_another_solution(dust):
    level = wb.GeneralizedLasso(None, [1, 2], 5, [[1, -1]], intercept=True, equalities=([1, 1], 0))
    assert wb.certify(level, [dust, dust]).unique is True


@pytest.mark.parametrize("backend", ["native", "clarabel"])
@pytest.mark.parametrize("matrix", [np.array, sparse.csc_array])
def test_an_excluded_column_does_not_bind_the_dantzig_selector(backend, matrix):
    factors, options = [np.inf, 1, 1, 1, 1], {"penalty": 0.2, "standardize": True, "upper": 0.3}
    fit = wb.solve(wb.DantzigSelector(matrix(X), Y, penalty_factors=factors, **options), backend)
    assert_allclose(fit.coef[1:], wb.solve(wb.DantzigSelector(X[:, 1:], Y, **options)).coef, 1e-6)


def test_a_declaration_may_leave_the_intercept_out():
    class Direct(wb.Estimator):
        equation = "RSS / 2n + penalty * l1(coef)"

        def declare(self, theta, residual, penalty):
            loss = cp.sum_squares(self.y - self.X @ theta) / (2 * self.n)
            return cp.Problem(cp.Minimize(loss + penalty * self.l1(theta)))

    fit, lasso = wb.solve(Direct(X, Y, 0.1)), wb.solve(wb.Lasso(X, Y, 0.1, intercept=False))
    assert_allclose(fit.predict(X), lasso.predict(X), atol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("loss", ["squares", wb.Huber(0.5)])
def test_a_signal_of_zeros_under_a_bound_is_its_own_fit(order, loss):
    flat = wb.GeneralizedLasso(None, np.zeros(9), 0.1, wb.differences(9, order), upper=1, loss=loss)
    assert not wb.solve(flat, "native").coef.any()
