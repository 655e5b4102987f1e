"""Recognised models against known answers, and the edges of recognition."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
import workbench.cvxpy
from workbench.recognition.recognise import recognise

RNG = np.random.default_rng(1)
X = RNG.normal(size=(12, 20))
Y = 2 * X[:, 0] - X[:, 1] + RNG.normal(size=12) / 2
LABELS = 1.0 * (Y > 0)


def problem_of(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints)


def natively(objective, *constraints):
    problem = problem_of(objective, *constraints)
    problem.solve(method="workbench")
    assert (problem.status, problem.solver_stats.solver_name) == ("optimal", "native")
    assert problem.compilation_time is None
    return problem


@pytest.mark.parametrize(
    ("objective", "estimator"),
    [
        (
            lambda b, eta: cp.mean(cp.huber(eta - Y, 0.5)) + 0.2 * cp.norm1(b),
            wb.Lasso(X, Y, 0.1, loss=wb.Huber(0.5)),
        ),
        (
            lambda b, eta: cp.mean(cp.scalene(Y - eta, 0.7, 0.3)) + 0.1 * cp.norm1(b),
            wb.Lasso(X, Y, 0.1, loss=wb.Quantile(0.7)),
        ),
        (
            lambda b, eta: cp.norm(Y - eta) / 12**0.5 + 0.4 * cp.norm1(b),
            wb.SqrtLasso(X, Y, 0.4),
        ),
        (
            lambda b, eta: (
                cp.mean(cp.logistic(eta))
                - LABELS @ eta / 12
                + 0.2 * cp.mixed_norm(cp.reshape(b, (5, 4), order="C"), 2, 1)
            ),
            wb.GroupLasso(X, LABELS, 0.1, np.arange(20) // 4, loss="logistic"),
        ),
    ],
)
@pytest.mark.parametrize("has_ones", [False, True])
def test_a_model_gets_its_estimators_answer_with_the_same_zeros(objective, estimator, has_ones):
    z, fit = cp.Variable(21), wb.solve(estimator)
    eta = np.c_[np.ones(12), X] @ z if has_ones else X @ z[1:] + z[0]
    problem = natively(objective(z[1:], eta))
    assert recognise(problem).estimator.intercept
    assert 0 < len(fit.support) < 20
    assert_allclose(z.value, [fit.intercept, *fit.coef], rtol=1e-5)


@pytest.mark.parametrize(
    ("penalty", "kind", "argument"),
    [
        (lambda b: cp.norm1(b) / 2 + cp.sum_squares(b) / 4, wb.ElasticNet, 0.5),
        (
            lambda b: 2 * cp.mixed_norm(cp.reshape(b, (5, 4), order="C"), 2, 1),
            wb.GroupLasso,
            np.arange(20) // 4,
        ),
    ],
)
def test_a_quantile_with_a_curved_penalty_has_its_estimators_zeros(penalty, kind, argument):
    z, fit = cp.Variable(21), wb.solve(kind(X, Y, 0.12, argument, loss=wb.Quantile(0.7)))
    loss = cp.mean(cp.scalene(Y - X @ z[1:] - z[0], 0.7, 0.3))
    problem = problem_of(loss + 0.12 * penalty(z[1:]))
    assert problem.solve(method="workbench") == pytest.approx(fit.objective, rel=1e-8)
    assert 0 < len(fit.support) < 20
    assert_allclose(z.value[1:], fit.coef, rtol=1e-5)


def test_labels_are_recovered_from_their_product_with_a_wide_matrix():
    b = cp.Variable(20)
    problem = natively(cp.sum(cp.logistic(X @ b)) - LABELS @ X @ b + cp.norm1(b))
    assert_allclose(recognise(problem).estimator.y, LABELS)


@pytest.mark.parametrize("n", [12, 150])
def test_a_multinomial_may_have_its_labels_multiplied_into_the_data(n):
    rng = np.random.default_rng(2)
    data, B, shift = rng.normal(size=(n, 15)), cp.Variable((15, 3)), cp.Variable((1, 3))
    classes, w = np.eye(3)[np.arange(n) % 3], rng.uniform(1, 2, n) * (np.arange(n) > 0)
    eta, weighted = data @ B + shift, w[:, None] * classes
    rest = w @ cp.log_sum_exp(eta, axis=1) + 2 * cp.sum(cp.abs(B))
    expected = natively(rest - cp.sum(cp.multiply(weighted, eta))).value
    own = cp.sum(cp.multiply(data.T @ weighted, B)) + cp.sum(shift @ weighted.sum(axis=0))
    assert natively(rest - own).value == pytest.approx(expected, rel=1e-8)
    assert recognise(problem_of(rest - 1.01 * own)) is None  # no shares that sum to one give it


@pytest.mark.parametrize(
    "sides",
    [
        lambda b: [X.T @ (Y - X @ b) <= 3, X.T @ (Y - X @ b) >= -3],
        lambda b: [X.T @ (X @ b - Y) / 12 <= 0.25, b <= 1, (Y - X @ b) @ X <= 3],
        lambda b: [-X.T @ (Y - X @ b) >= -3, -(X.T @ (Y - X @ b)) <= 3],
        lambda b: [X.T @ Y - X.T @ X @ b <= 3, X.T @ X @ b - X.T @ Y <= 3],
    ],
)
def test_the_dantzig_selectors_band_may_be_two_inequalities(sides):
    b = cp.Variable(20)
    problem = natively(3 * cp.norm1(b), *sides(b))
    assert isinstance(recognise(problem).estimator, wb.DantzigSelector)
    value, duals = problem.value, [each.dual_value for each in problem.constraints]
    assert value == pytest.approx(problem.solve(cp.CLARABEL))
    assert_allclose(duals, [each.dual_value for each in problem.constraints], atol=1e-5)


@pytest.mark.parametrize(
    "other",
    [
        lambda b: X.T @ (Y - X @ b) >= -2,
        lambda b: X.T @ (Y - X @ b) >= 3,
        lambda b: X.T @ (X @ b - Y) >= -3,
        lambda b: X.T @ (2 * Y - X @ b) >= -3,
        lambda b: X.T @ (Y - X @ b[::-1]) >= -3,
        lambda b: X.T @ cp.multiply(np.linspace(0.5, 1.5, 12), Y - X @ b) >= -3,
        lambda b: cp.multiply(np.r_[-1, np.ones(19)], X.T @ (X @ b - Y)) <= 3,
    ],
)
def test_two_inequalities_that_are_no_band_are_not_taken_for_one(other):
    b = cp.Variable(20)
    assert recognise(problem_of(cp.norm1(b), X.T @ (Y - X @ b) <= 3, other(b))) is None


def test_a_long_only_portfolio_with_a_singular_covariance_meets_its_conditions():
    w, covariance, means = cp.Variable(20), np.cov(X.T), X.mean(axis=0)
    budget, long = cp.sum(w) == 1, w >= 0
    natively(cp.quad_form(w, cp.psd_wrap(covariance)) - means @ w, budget, long)
    gradient = 2 * covariance @ w.value - means
    assert_allclose(gradient + budget.dual_value, long.dual_value, atol=1e-9)
    assert (long.dual_value.min(), long.dual_value @ w.value) == (0, 0)
    assert 0 < np.count_nonzero(w.value) < 20


@pytest.mark.parametrize("least", [1, 1e-6, 1e-10, 1e-13])
def test_completing_a_square_does_not_loosen_the_gap(least):
    """At the optimum (1, 1) the objective is far below the constant of the completed square."""
    x, P = cp.Variable(2), np.array([[1 + least, -1], [-1, 1 + least]])
    problem = problem_of(cp.quad_form(x, P) - 9 * cp.sum(x), x <= 1)
    problem.solve(method="workbench")
    gap = problem.solver_stats.extra_stats.gap
    assert abs(problem.value - (2 * least - 18)) <= gap + 1e-14 <= 18e-6


def test_a_weight_that_magnifies_rounding_gives_no_false_optimum():
    x, y = cp.Variable(12), 30 + Y
    parabola = np.polyfit(np.arange(12), y, 2, full=True)[1].item()
    problem = problem_of(cp.sum_squares(x - y) + 1e13 * cp.norm1(cp.diff(x, 3)))
    try:
        problem.solve(method="workbench")
    except wb.NotCertified:
        assert x.value is None
    else:
        assert problem.objective.value <= parabola * (1 + 1e-6)


@pytest.mark.parametrize(
    "objective",
    [
        lambda b: cp.sum_squares(X @ b - Y) + cp.norm(b[:11]) + cp.norm(b[10:]),
        lambda b: cp.sum(cp.logistic(X @ b)) - (1.01 * LABELS) @ (X @ b) + cp.norm1(b),
        lambda b: cp.sum(cp.exp(X @ b)) - (LABELS - 0.01) @ (X @ b) + cp.norm1(b),
        lambda b: cp.sum(cp.pos(1 - cp.multiply(2 * LABELS - 1, X @ b))) + cp.norm1(b),
        lambda b: cp.sum_squares(b - X[0]) + cp.tv(cp.reshape(b, (4, 5), order="C")),
        lambda b: cp.quad_form(b, X.T @ X) + (Y @ X + 1e-9) @ b + cp.norm1(b),
        lambda b: cp.quad_form(b, X.T @ X - 1e-9 * np.eye(20)) + cp.norm1(b),
        lambda b: cp.sum_squares(X @ b - Y) + 0 * cp.sum(-cp.log(b)),
        lambda b: cp.norm1(b) + partial_optimize(problem_of(cp.norm(X @ b + cp.Variable())), [b]),
        lambda b: cp.sum_squares(X @ b - Y) + cp.transforms.indicator([b >= 0]),
    ],
)
def test_near_misses_are_not_recognised(objective):
    assert recognise(problem_of(objective(cp.Variable(20)))) is None


def test_a_signal_has_a_sparse_identity_and_a_dense_product_is_never_built():
    x, y = cp.Variable(100_000), np.arange(100_000.0)
    estimator = recognise(problem_of(cp.sum_squares(x - y) + cp.norm1(cp.diff(x, 2)))).estimator
    assert not (sparse.eye_array(100_000) != estimator.X).nnz
    assert not (estimator.coupling != wb.differences(100_000, 2)).nnz
    assert recognise(problem_of(cp.sum_squares(x - cp.mean(x) - y) + cp.tv(x))) is None


def test_what_the_estimator_refuses_or_cannot_prove_goes_to_the_conic_route(monkeypatch):
    b = cp.Variable(20)
    problem = problem_of(cp.sum_squares(X @ b - Y) + cp.norm1(b), b >= 0)
    expected = problem.solve(method="workbench")
    monkeypatch.setattr("workbench.cvxpy.recognised_route.dual_values", lambda *_: None)
    assert problem.solve(method="workbench") == pytest.approx(expected, rel=1e-6)
    assert problem.solver_stats.solver_name == "clarabel"
    with pytest.raises(cp.SolverError, match="dual values"):
        problem.solve(method="workbench", solver="native")


@pytest.mark.parametrize("seed", range(8))
def test_the_least_norm_under_one_row_is_that_of_the_linear_program(seed):
    rng, b = np.random.default_rng(seed), cp.Variable(20)
    lower, row, factors = rng.uniform(-0.5, 0.1, 20), X[seed] * (X[0] < 1), rng.uniform(size=20)
    upper, norm = np.where(X[1] > 1, np.inf, lower + 0.5), factors @ cp.abs(b)
    limits = [b >= lower, b[upper < np.inf] <= upper[upper < np.inf], row @ b == Y[seed] / 4]
    least, loss = problem_of(norm, *limits).solve(cp.CLARABEL), cp.sum_squares(X @ b - Y)
    assert recognise(problem_of(loss, *limits, norm <= least * (1 + 1e-6)))
    assert not recognise(problem_of(loss, *limits, norm <= least * (1 - 1e-6)))


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_the_dantzig_selector_has_clarabels_duals(stored):
    b, data = cp.Variable(20), stored(X)
    band = cp.abs(data.T @ (Y - data @ b) / 12) <= 0.3
    problem = natively(3 * cp.norm1(b), band)
    assert isinstance(recognise(problem).estimator, wb.DantzigSelector)
    value, duals = problem.value, band.dual_value
    assert value == pytest.approx(problem.solve(cp.CLARABEL))
    assert_allclose(duals, band.dual_value, atol=1e-5)
