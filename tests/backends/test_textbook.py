"""The textbook methods against scikit-learn, closed forms and their own guarantees."""

import tracemalloc
from itertools import islice

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet
from teaching_support import regression

import workbench as wb
from workbench.backends import textbook

PENALISED = [textbook.proximal_gradient, textbook.fista, textbook.coordinate_descent]


def iterate(method, problem, count):
    return list(islice(method(textbook.SplitObjective(problem, problem.tuning)), count))


@pytest.mark.parametrize("method", PENALISED)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_matches_scikit_learn(method, layout, intercept):
    X, y = regression()
    X[X < 0.7], X[:, 5] = 0, 0.1 * intercept
    weights = np.linspace(1, 2, len(y))
    options = {"alpha": 0.1, "l1_ratio": 0.7, "positive": True, "fit_intercept": intercept}
    expected = ElasticNet(**options, tol=1e-14).fit(X, y, sample_weight=weights).coef_
    problem = wb.ElasticNet(layout(X), y, 0.1, 0.7, weights=weights, lower=0, intercept=intercept)
    found = iterate(method, problem, 100 if method is textbook.coordinate_descent else 900)[-1]
    np.testing.assert_allclose(found, expected, atol=1e-7)
    np.testing.assert_array_equal(found == 0, expected == 0)


@pytest.mark.parametrize("method", PENALISED[:2])
def test_projected_methods_solve_the_constrained_form(method):
    factors = np.r_[0, np.ones(7)]
    problem = wb.ConstrainedLasso(*regression(), 1.5, standardize=True, penalty_factors=factors)
    assert wb.certify(problem, iterate(method, problem, 600)[-1]).optimal


@pytest.mark.parametrize("radius", [0.0, 0.3, 2.0, 100.0])
def test_projection_matches_a_quadratic_program(radius):
    v, weights = np.array([1.0, -2, 0.1, 2, 0, -3]), np.array([1.0, 0.5, 2, 0.5, 1, 0])
    x = cp.Variable(6)
    program = cp.Problem(cp.Minimize(cp.sum_squares(x - v)), [weights @ cp.abs(x) <= radius])
    program.solve("CLARABEL")
    np.testing.assert_allclose(textbook.project_on_l1_ball(v, radius, weights), x.value, atol=1e-5)


def test_rates_of_beck_and_teboulle():
    X, y = regression(n=20, d=40)
    problem = wb.Lasso(X, y, 0.02, intercept=False)
    best, t = wb.solve(problem), np.arange(1, 301)
    scale = textbook.SplitObjective(problem, 0.02).curvature() * np.sum(best.coef**2)

    def excess(method):
        thetas = np.array(iterate(method, problem, len(t)))
        losses = np.mean((y - thetas @ X.T) ** 2, axis=1) / 2
        return losses + 0.02 * np.abs(thetas).sum(axis=1) - best.objective

    plain, accelerated = excess(textbook.proximal_gradient), excess(textbook.fista)
    assert (plain <= scale / (2 * t)).all()
    assert (accelerated <= 2 * scale / (t + 1) ** 2).all()
    assert not (plain <= 2 * scale / (t + 1) ** 2).all()


@pytest.mark.parametrize("method", PENALISED)
def test_sparse_designs_stay_sparse(method):
    X = sparse.random_array((20_000, 500), density=1e-3, rng=0)
    problem = wb.Lasso(X, X @ np.ones(500), 1e-5)
    tracemalloc.start()
    try:
        theta = iterate(method, problem, 2)[-1]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert theta.any()
    assert peak < 8 * 20_000 * 500 / 20
