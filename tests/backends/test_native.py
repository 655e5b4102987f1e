"""The native solver on the shapes that switch its methods, and its compilation."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet, LassoLars

import workbench as wb


def draw(seed, n, d, shared=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + shared * rng.normal(size=(n, 1))
    return X, X[:, :5].sum(axis=1) + 0.5 * rng.normal(size=n)


def largest_penalty(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("n", "d", "shared"), [(200, 2500, 0), (400, 10_500, 0), (400, 10_500, 3), (3000, 300, 0)]
)
def test_each_shape_agrees_with_lars(n, d, shared, order):
    X, y = draw(0, n, d, shared)
    X, grid = np.asarray(X, order=order), largest_penalty(X, y) * np.geomspace(1, 0.03, 30)
    truth = LassoLars(alpha=grid[-1]).fit(X, y).coef_
    assert_allclose(wb.solve(wb.Lasso(X, y, grid[-1]), "native").coef, truth, atol=1e-7)
    assert_allclose(wb.path(wb.Lasso(X, y), grid, "native").coef(29), truth, atol=1e-7)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_elastic_net_with_a_large_support_agrees_with_scikit_learn(is_sparse):
    X, y = draw(1, 150, 900)
    X = sparse.csc_array(X * (np.abs(X) > 1.5)) if is_sparse else X
    path = wb.path(wb.ElasticNet(X, y, l1_ratio=0.1), np.geomspace(2, 0.05, 20), "native")
    truth = ElasticNet(alpha=0.05, l1_ratio=0.1, tol=1e-14, max_iter=10**5).fit(X, y).coef_
    assert np.count_nonzero(truth) > 150
    assert_allclose(path.coefs[-1], truth, atol=1e-7)


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.parametrize("share", [1e-8, 1e-10, 1e-12])
def test_a_tiny_penalty_on_wide_data_gives_the_interpolant_of_least_norm(seed, share):
    from scipy.optimize import linprog

    X, y = draw(seed, 100, 200)
    least = linprog(np.ones(400), A_eq=np.c_[X, -X], b_eq=y).fun
    fit = wb.solve(wb.Lasso(X, y, share * largest_penalty(X, y), intercept=False), "native")
    assert fit.radius == pytest.approx(least, rel=1e-5)
    slack = wb.solve(wb.ConstrainedLasso(X, y, 2 * least, intercept=False), "native")
    assert slack.penalty == 0
    assert_allclose(slack.predict(X), y, atol=1e-9)


def test_a_spoilt_gram_matrix_cannot_vouch_for_a_path():
    X, y = draw(2, 400, 12)
    problem, grid = wb.Lasso(X, y), np.geomspace(1, 0.01, 12)
    problem.design.gram[0, 1] = problem.design.gram[1, 0] = problem.design.gram[0, 1] + 0.01
    truth = LassoLars(alpha=0.01).fit(X, y).coef_
    assert_allclose(wb.path(problem, grid).coefs[-1], truth, atol=1e-8)


def test_a_dantzig_penalty_that_the_bounds_cannot_meet_is_refused():
    with pytest.raises(wb.InputError, match="infeasible"):
        wb.DantzigSelector(*draw(3, 40, 6), 0.01, upper=0.1)


COUNT_COMPILATIONS = """
import sys, numpy as np, workbench as wb
from numba.core import event
X = np.random.default_rng(0).normal(size=(30, int(sys.argv[1])))
with event.install_recorder("numba:compile") as recorder:
    wb.solve(wb.Lasso(X, X[:, 0], 0.1))
print(len(recorder.buffer))
"""


def test_only_the_first_process_with_a_sizeable_problem_compiles(tmp_path):
    def compilations(columns):
        command = [sys.executable, "-c", COUNT_COMPILATIONS, str(columns)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output(command, env=environment))

    assert compilations(10) == 0
    assert compilations(100) > 0
    assert compilations(100) == 0


@pytest.mark.parametrize(("n", "order", "weight"), [(1000, 3, 500.0), (300, 4, 1e4)])
def test_trend_filtering_has_few_knots_and_is_no_worse_than_cvxpy(n, order, weight):
    t = np.linspace(0, 1, n)
    y = np.sign(np.sin(12 * t)) + 0.3 * np.random.default_rng(0).normal(size=n)
    D = wb.differences(n, order)
    problem = wb.GeneralizedLasso(sparse.eye_array(n), y, weight / n, D, intercept=False)
    fit = wb.solve(problem)
    assert np.count_nonzero(np.abs(D @ fit.coef) > 1e-12) < n / 20
    assert fit.objective <= problem.to_cvxpy().solve(solver="CLARABEL") * (1 + 1e-8)


def test_a_tie_leaves_no_dust():
    X = [
        [1, 1, 1, -1, 1, -1, 1, 1],
        [-1, 1, -1, 0, 0, -1, 1, -1],
        [-1, -1, 0, 0, -1, -1, -1, 1],
        [1, 0, 1, -1, -1, 0, -1, 0],
    ]
    upper = [1, np.inf, 0.5, 0.5, np.inf, 0.5, 0.5, np.inf]
    fit = wb.solve(wb.Lasso(X, [-3, 2, 3, 2], 0.3158312395177675, standardize=True, upper=upper))
    assert fit.coef[0] == 0
    assert fit.certificate.unique


@pytest.mark.parametrize("verb", [wb.solve, wb.path, lambda p: wb.certify(p, np.zeros(8))])
def test_data_changed_after_declaring_are_refused(verb):
    X, y = draw(4, 50, 8)
    problem = wb.Lasso(X, y, 0.1, standardize=True)
    X *= 3
    with pytest.raises(wb.InputError, match="X has changed"):
        verb(problem)


@pytest.mark.parametrize("penalty", [1.0, 1e-3])
def test_wide_ridge_agrees_with_its_closed_form(penalty):
    X, y = draw(5, 60, 900)
    truth = X.T @ np.linalg.solve(X @ X.T + 60 * penalty * np.eye(60), y)
    fit = wb.solve(wb.ElasticNet(X, y, penalty, l1_ratio=0, intercept=False), "native")
    assert_allclose(fit.coef, truth, atol=1e-8)


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ElasticNet, wb.SqrtLasso])
def test_idle_bounds_do_not_loosen_the_gap_of_a_dusty_answer(kind):
    problem = kind(*draw(6, 60, 20), 0.3, lower=-10, upper=10)
    dust = 1e-14 * np.random.default_rng(0).normal(size=20)
    assert wb.certify(problem, wb.solve(problem).coef + dust).optimal


@pytest.mark.parametrize("eye", [np.eye, sparse.eye_array])
def test_refinement_does_not_wander_where_the_intercept_cancels_the_coefficients(eye):
    y = np.repeat([-1.0, 1.0, 0.0], 100) + 0.3 * np.random.default_rng(0).normal(size=300)
    fit = wb.solve(wb.GeneralizedLasso(eye(300), y, 0.005, wb.differences(300)))
    assert abs(fit.coef.mean() - fit.raw.coef.mean()) < 1e-3


def test_a_declared_problem_cannot_be_changed():
    with pytest.raises(wb.InputError, match="l1_ratio cannot be changed"):
        wb.ElasticNet(*draw(7, 20, 6), 0.5).l1_ratio = 0.1


@pytest.mark.parametrize("seed", [190, 409, 583])
def test_no_penalty_on_wide_data_interpolates_without_running_away(seed):
    X, y = draw(seed, 60, 900)
    assert_allclose(wb.solve(wb.Lasso(X, y, 0), "native").predict(X), y, atol=1e-8)
