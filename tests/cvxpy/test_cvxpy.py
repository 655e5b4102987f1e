"""`problem.solve(method="workbench")` on problems written in plain CVXPY."""

import itertools
import tracemalloc
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import workbench.cvxpy  # noqa: F401
from problems.errors import InputError, NotCertified, Unsupported
from workbench.backends.conic import installed_solvers
from workbench.recognition.recognise import recognise

N, D = 40, 8
RNG = np.random.default_rng(0)
X = RNG.standard_normal((N, D))
Y = X[:, 0] - 2 * X[:, 1] + 3 + RNG.standard_normal(N)
EXACT = {"tol": 1e-14, "max_iter": 100_000}


def solve(objective, *constraints, **options):
    objective = objective if isinstance(objective, cp.Maximize) else cp.Minimize(objective)
    problem = cp.Problem(objective, constraints)
    assert problem.solve(method="workbench", **options) == problem.value
    return problem


@pytest.mark.parametrize(
    "objective",
    [
        lambda t, b: cp.sum_squares(Y - X @ t - b) / (2 * N) + 0.2 * cp.norm1(t),
        lambda t, b: 0.4 * N * cp.norm(t, 1) + cp.norm(X @ t + b - Y) ** 2,
        lambda t, b: cp.mean(cp.square(t @ X.T + b - Y)) + cp.sum(cp.abs(0.4 * t)) + 7,
        lambda t, b: (
            cp.sum_squares((sparse.csr_matrix(X) @ t + b - Y) / N**0.5) + cp.norm1(t) * 0.4
        ),
        lambda t, b: cp.Maximize(-cp.quad_form(X @ t + b - Y, np.eye(N)) - 0.4 * N * cp.norm1(t)),
    ],
)
def test_a_lasso_matches_scikit_learn_with_exact_zeros(objective):
    theta, intercept = cp.Variable(D), cp.Variable()
    problem = solve(objective(theta, intercept))
    expected = linear_model.Lasso(0.2, **EXACT).fit(X, Y)
    assert theta.value == pytest.approx(expected.coef_, rel=1e-7, abs=0)
    assert intercept.value == pytest.approx(expected.intercept_)
    assert problem.value == pytest.approx(problem.objective.value, rel=1e-12)
    certificate = problem.solver_stats.extra_stats
    assert (problem.status, problem.solver_stats.solver_name) == ("optimal", "native")
    assert (certificate.optimal, certificate.is_bound) == (True, True)
    assert certificate.objective == problem.value


def test_an_elastic_net_matches_scikit_learn():
    theta = cp.Variable((D, 1), nonneg=True)
    loss = cp.sum_squares(X @ theta - Y[:, None]) / (2 * N)
    problem = solve(loss + 0.06 * cp.sum(theta) + 0.07 * cp.norm(theta) ** 2)
    expected = linear_model.ElasticNet(
        0.2, l1_ratio=0.3, fit_intercept=False, positive=True, **EXACT
    )
    assert theta.value.ravel() == pytest.approx(expected.fit(X, Y).coef_, rel=1e-7, abs=0)
    assert recognise(problem).estimator.n == N  # the ridge is in the penalty, not in further rows


@pytest.mark.parametrize(
    ("loss", "dual"),
    [
        (lambda r: cp.sum_squares(r) / 2, 1),
        (lambda r: 5 * cp.sum_squares(r), 10),
        (cp.norm, 1 / np.linalg.norm([1, 1, 0.5])),
    ],
)
def test_projection_on_the_l1_ball_has_its_dual_in_the_users_scale(loss, dual):
    theta = cp.Variable(3)
    ball = 2 * cp.norm1(theta) <= 6
    assert solve(loss(theta - [3, -2, 0.5]), ball).solver_stats.solver_name == "native"
    assert theta.value == pytest.approx([2, -1, 0], rel=1e-9, abs=0)
    assert ball.dual_value == pytest.approx(dual / 2)


def test_parameters_are_read_at_every_solve():
    theta, y, level = cp.Variable(2), cp.Parameter(2), cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(theta - y) / 2 + level * cp.norm1(theta)))
    with pytest.raises(InputError, match="has no value"):
        problem.solve(method="workbench")
    for y.value, level.value, expected in [([3, 1], 2, [1, 0]), ([-4, 1], 0, [-4, 1])]:
        problem.solve(method="workbench")
        assert theta.value == pytest.approx(expected)


def test_recognition_neither_copies_the_data_nor_compiles():
    theta, data = cp.Variable(D), cp.Constant(X)
    problem = solve(cp.sum_squares(2 * (Y - data @ theta - cp.Variable())) + cp.norm1(theta))
    assert np.shares_memory(recognise(problem).estimator.X, data.value)
    assert problem.compilation_time is None


def test_a_column_broadcast_against_a_vector_is_solved_as_written():
    theta = cp.Variable((D, 1))
    problem = solve(cp.sum_squares(X @ theta - Y) / N + cp.norm1(theta))
    assert problem.solver_stats.solver_name == "clarabel"
    assert problem.value == pytest.approx(problem.copy().solve(cp.CLARABEL, canon_backend="SCIPY"))


def test_a_named_solver_is_used_on_both_routes():
    theta = cp.Variable(D)
    for loss in (cp.sum_squares, cp.norm_inf):
        problem = solve(loss(X @ theta - Y) + cp.norm1(theta), solver=cp.SCS)
        assert problem.solver_stats.solver_name == "scs"
    with pytest.raises(Unsupported, match="not recognised"):
        problem.solve(method="workbench", solver="native")


@pytest.mark.parametrize("unit", [1e-8, 1e-4, 1, 1e4, 1e8])
@pytest.mark.parametrize(
    "objective",
    [
        lambda t, u: cp.sum(cp.huber(X @ t - u * Y, u)) / u**2 + cp.norm1(t) / u,
        lambda t, u: cp.sum(cp.huber(X @ t - u * Y, u)) / u**2 + cp.norm_inf(t) / u,
        lambda t, u: (cp.norm1(X @ t - u * Y) + cp.tv(t)) / u,
        lambda t, u: cp.norm_inf(X @ t - u * Y) / u + cp.tv(t) / u,
        lambda t, u: cp.sum(cp.logistic(X / u @ t - Y)) + cp.norm1(t) / u,
        lambda t, u: cp.sum(cp.logistic(X / u @ t - Y)) + cp.norm_inf(t) / u,
    ],
)
def test_other_problems_are_right_in_any_units_and_have_a_bound(objective, unit):
    expected = cp.Problem(cp.Minimize(objective(cp.Variable(D), 1))).solve(cp.CLARABEL)
    problem = solve(objective(cp.Variable(D), unit) * unit)
    assert problem.value / unit == pytest.approx(expected, rel=1e-6)
    assert "Certified optimal" in str(problem.solver_stats.extra_stats)


def test_an_exact_fit_is_optimal():
    theta = cp.Variable(D)
    assert solve(cp.norm1(X @ theta - X[:, 0])).status == "optimal"
    assert theta.value == pytest.approx(np.eye(D)[0], abs=1e-9)


@pytest.mark.parametrize(
    ("declare", "status", "value"),
    [
        (lambda t: (cp.sum_squares(X @ t - Y), t >= 1, cp.norm1(t) <= 1), "infeasible", np.inf),
        (lambda t: (cp.sum_squares(X @ t - Y), t >= 1, t <= 0), "infeasible", np.inf),
        (lambda t: (cp.sum_squares(X @ t - Y), cp.norm1(t) <= -1), "infeasible", np.inf),
        (lambda t: (cp.Maximize(cp.sum(t)), X @ t == Y), "infeasible", -np.inf),
        (lambda t: (cp.sum_squares(X @ t - Y) + cp.Variable(),), "unbounded", -np.inf),
        (lambda t: (cp.Maximize(cp.sum(t)), t >= 0), "unbounded", np.inf),
    ],
)
def test_no_solution_is_reported_as_cvxpy_reports_it(declare, status, value):
    theta = cp.Variable(D, value=np.ones(D))
    problem = solve(*declare(theta))
    assert (problem.status, problem.value, theta.value) == (status, value, None)


@pytest.mark.parametrize("options", [{"tol": 1e-30}, {"time_limit": 0.5}])
def test_an_answer_that_fails_its_check_is_an_error_and_leaves_nothing_behind(options, monkeypatch):
    theta = cp.Variable(D)
    problem = solve(cp.sum(cp.logistic(X @ theta - Y)) + cp.norm_inf(theta))
    clock = SimpleNamespace(monotonic=itertools.count().__next__)  # a second each reading
    monkeypatch.setattr("workbench.backends.candidate.time", clock)
    with pytest.raises(NotCertified) as raised:
        problem.solve(method="workbench", solver="clarabel", **options)
    assert isinstance(raised.value, cp.SolverError)
    assert problem.status is problem.value is theta.value is problem.solver_stats is None


def test_problems_out_of_scope_are_refused():
    theta, whole = cp.Variable(D), cp.Variable(D, integer=True)
    with pytest.raises(Unsupported, match="integer"):
        solve(cp.sum_squares(X @ whole - Y) + cp.norm1(whole))
    with pytest.raises(cp.DCPError, match="objective"):
        solve(cp.sum_squares(X @ theta - Y) - cp.norm1(theta))
    with pytest.raises(cp.DCPError, match="constraint"):
        solve(cp.sum_squares(X @ theta - Y), cp.norm1(theta) >= 1)
    with pytest.raises(InputError, match="NaN"):
        solve(cp.sum_squares(X @ theta - np.r_[np.nan, Y[1:]]) + cp.norm1(theta))
    with pytest.raises(InputError, match="max_iters"):
        solve(cp.norm1(theta), max_iters=3)


def test_only_verbose_prints(capfd):
    theta = cp.Variable(D)
    objective = cp.sum_squares(X @ theta - Y) + cp.norm1(theta)
    solve(objective)
    assert capfd.readouterr() == ("", "")
    solve(objective, verbose=True)
    assert "Certified optimal" in capfd.readouterr().out


@pytest.mark.parametrize("diagonal", [np.diag, sparse.diags_array, cp.diag])
def test_an_adaptive_lasso_with_a_diagonal_matrix_is_solved_natively(diagonal):
    theta, weights = cp.Variable(D), np.linspace(0.5, 3, D)
    loss = cp.sum_squares(X @ theta - Y) / (2 * N)
    problem = solve(loss + 0.3 * cp.norm1(diagonal(weights) @ theta))
    rescaled = linear_model.Lasso(0.3, fit_intercept=False, **EXACT).fit(X / weights, Y)
    assert problem.solver_stats.solver_name == "native"
    assert theta.value == pytest.approx(rescaled.coef_ / weights, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    "box",
    [
        lambda t: cp.abs(t) <= 0.4,
        lambda t: np.linspace(0.3, 2, D) >= cp.abs(0.1 - 2 * t),
        lambda t: cp.norm(t, "inf") <= 0.4,
        lambda t: cp.norm_inf(t[1:] + 0.1) <= 0.5,
        lambda t: cp.abs(t[1]) <= 0.4,
    ],
)
def test_bounds_on_magnitudes_are_solved_natively_with_their_duals(box):
    theta = cp.Variable(D)
    constraint = box(theta)
    problem = solve(cp.sum_squares(X @ theta - Y) + 3 * cp.norm1(theta), constraint)
    assert problem.solver_stats.solver_name == "native"
    value, dual = problem.value, constraint.dual_value
    assert value == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-7)
    assert np.max(dual) > 1
    assert dual == pytest.approx(constraint.dual_value, rel=1e-3, abs=1e-3)


NAMED = [
    name for name in ("clarabel", "ecos", "scs", "osqp", "highs") if name in installed_solvers()
]


@pytest.mark.parametrize("solver", [None, *NAMED])
def test_an_infeasible_model_leaves_a_ray_that_proves_it(solver):
    theta = cp.Variable(D)
    fit, cap = X[:3] @ theta == Y[:3], (X[0] + 2 * X[1]) @ theta <= Y[0] + 2 * Y[1] - 1
    assert solve(cp.norm1(theta), fit, cap, solver=solver).status == "infeasible"
    assert cap.dual_value > 0
    assert fit.dual_value / cap.dual_value == pytest.approx([-1, -2, 0], abs=1e-5)


@pytest.mark.parametrize("solver", NAMED)
def test_a_named_solver_tells_unbounded_from_infeasible(solver):
    t = cp.Variable(3)
    problem = solve(cp.square(t[0]) + t[1], t <= 1, solver=solver)
    assert (problem.status, problem.solver_stats.solver_name) == ("unbounded", solver)
    assert solve(t[0], t[1] >= 1, t[1] <= 0, solver=solver).status == "infeasible"


def test_leaving_the_objectives_domain_is_infeasible():
    t = cp.Variable(3)
    assert solve(-cp.sum(cp.log(t)), cp.sum(t) <= -1, solver="clarabel").status == "infeasible"


@pytest.mark.parametrize("solver", ["highs", "scipy"])
def test_bounds_that_cvxpy_infers_cannot_change_the_problem(solver):
    labels, theta = np.sign(X[:, 0] + Y - 3), cp.Variable(D)
    objective = cp.sum(cp.pos(1 - cp.multiply(labels, X @ theta))) + cp.norm1(theta)
    expected = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    assert solve(objective, solver=solver).value == pytest.approx(expected, rel=1e-6)


def test_a_long_parameter_takes_memory_in_proportion_to_its_length():
    def peak(size):
        x, y = cp.Variable(size), cp.Parameter(size, value=np.arange(size) % 2)
        tracemalloc.start()
        solve(cp.sum_squares(x - y) + 9 * cp.tv(x), cp.norm(x) <= size)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert x.value == pytest.approx(0.5, abs=1e-4)
        return used

    peak(200)  # loads the modules
    assert peak(4000) < 6 * peak(1000)


def test_a_semidefinite_model_goes_to_scs_first():
    S, K = X.T @ X / N, cp.Variable((D, D), PSD=True)
    problem = solve(cp.trace(S @ K) - cp.log_det(K))
    assert (problem.status, problem.solver_stats.solver_name) == ("optimal", "scs")
    assert problem.value == pytest.approx(D + np.linalg.slogdet(S)[1], rel=1e-6)
