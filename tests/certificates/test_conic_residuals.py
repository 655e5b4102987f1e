"""Residuals recomputed from cone data accept good answers and reject bad ones, in any units."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import workbench.cvxpy  # noqa: F401
from problems.cone_program import Cones
from problems.errors import BackendError, Unsupported
from workbench.backends import conic
from workbench.certificates.cone.geometry import move_into
from workbench.certificates.cone.rays import unboundedness_residual
from workbench.certificates.cone.repair import proves_infeasible
from workbench.certificates.cone.residuals import cone_residuals

RNG = np.random.default_rng(0)
X = RNG.standard_normal((30, 6))
SIGNAL = X[:, 0] - 2 * X[:, 1]
Y = SIGNAL + RNG.standard_normal(30)
TOL = 1e-6


def minimise(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints)


def lasso(y, penalty):
    theta, intercept = cp.Variable(6), cp.Variable()
    return minimise(cp.sum_squares(X @ theta + intercept - y) / 60 + penalty * cp.norm1(theta))


def semidefinite(_):
    Z = cp.Variable((6, 6), symmetric=True)
    return minimise(cp.trace(X.T @ X @ Z), Z >> 0, cp.trace(Z) == 1)


def bounded(_):
    theta = cp.Variable(6, bounds=[-0.5, 0.7])
    return minimise(cp.norm1(X @ theta - Y), cp.sum(theta) == 1)


PROGRAMS = {
    "quadratic": lambda t: minimise(cp.sum_squares(X @ t - Y), cp.sum(t) == 1, t >= -1),
    "bounded": bounded,
    "second order": lambda t: minimise(cp.norm(X @ t - Y) + cp.norm(t[:3]) + cp.norm(t[3:])),
    "square": lambda t: minimise(cp.norm1(t), cp.sum_squares(X @ t - Y) <= 50),
    "semidefinite": semidefinite,
    "exponential": lambda t: minimise(cp.sum(cp.logistic(X @ t - Y)) + cp.norm1(t)),
    "power": lambda t: minimise(cp.sum(cp.power(cp.abs(X @ t - Y), 1.5, approx=False))),
    "mean": lambda t: minimise(-cp.geo_mean(t, approx=False), np.abs(X) @ t <= 1),
}


def solvers(*names):
    return [name for name in names if name in conic.installed_solvers()]


@pytest.mark.parametrize("name", PROGRAMS)
def test_accurate_answers_pass_and_disturbed_ones_fail(name):
    checked = 0
    for solver in solvers("clarabel", "ecos", "scs", "osqp", "scipy"):
        try:
            run = conic.run(PROGRAMS[name](cp.Variable(6)), solver, tol=1e-10)
        except Unsupported:
            continue
        if run.status == "user_limit":  # OSQP does not converge on the linear program
            continue
        answer, checked = run.cone, checked + 1
        rng = np.random.default_rng(1)
        x, y = (v * (1 + 1e-3 * rng.standard_normal(v.size)) for v in (answer.x, answer.y))
        assert cone_residuals(answer).worst < TOL, solver
        assert cone_residuals(replace(answer, x=x)).worst > TOL, solver
        assert cone_residuals(replace(answer, y=y)).worst > TOL, solver
    assert checked >= 2


@pytest.mark.parametrize("solver", solvers("clarabel", "ecos", "scs", "osqp"))
def test_a_wrong_answer_never_passes_whatever_the_units(solver):
    best, wrong = lasso(Y, 0.1).solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12), 0
    for unit, mean in [(10.0**e, 0) for e in range(-10, 9, 2)] + [(1, 1e6), (1, 1e9)]:
        for iterations in (5, 1000):
            program = lasso(unit * Y + mean, 0.1 * unit)
            try:
                answer = conic.run(program, solver, max_iterations=iterations).cone
            except BackendError:
                continue
            if abs(program.value / unit**2 - best) > 1e-5 * best:
                wrong += 1
                assert cone_residuals(answer).worst > TOL, (unit, mean, iterations)
    assert wrong


@pytest.mark.parametrize("unit", [1e-8, 1e6])
def test_ignoring_a_bound_on_a_sum_of_squares_fails_in_any_units(unit):
    theta, limit = cp.Variable(6), cp.Parameter(value=100 * unit**2)
    program = minimise(cp.sum_squares(X @ theta - unit * Y), cp.sum_squares(theta) <= limit)
    loose = conic.run(program, "clarabel", balance=True).cone
    limit.value = unit**2
    tight = conic.run(program, "clarabel", balance=True).cone
    # The one inequality is t <= limit. Meet it, and leave l2(theta)^2 <= t violated.
    x = loose.x.copy()
    x[tight.program.A[[tight.program.cones.zero]].nonzero()[1]] = limit.value
    assert cone_residuals(replace(tight, x=x, y=0 * tight.y)).primal > 1e-3


@pytest.mark.parametrize(
    "objective",
    [
        lambda t: cp.sum_squares(X @ t - SIGNAL),
        lambda t: cp.norm1(X @ t - SIGNAL),
        lambda t: cp.norm(X @ t - SIGNAL),
        lambda t: cp.sum(cp.huber(X @ t - SIGNAL)),
        lambda t: cp.sum_squares(t - 1),
        lambda t: cp.norm1(t) + cp.sum_squares(t),
        lambda t: 0,
    ],
)
def test_an_optimum_of_zero_passes(objective):
    theta = cp.Variable(6)
    problem = minimise(objective(theta), theta <= 9)
    assert problem.solve(method="workbench") == pytest.approx(0, abs=1e-9)
    assert problem.status == "optimal"


def test_missing_values_fail():
    answer = conic.run(lasso(Y, 0.1), "clarabel").cone
    assert cone_residuals(replace(answer, y=np.nan * answer.y)).gap == np.inf
    assert cone_residuals(replace(answer, x=np.nan * answer.x)).primal == np.inf


@pytest.mark.parametrize(
    ("cones", "dual", "edge", "outward"),
    [
        (Cones(nonnegative=1), False, [0], [-1]),
        (Cones(second_order=(3,)), False, [5, 3, 4], [0, 1, 0]),
        (Cones(semidefinite=(2,)), False, [1, 2 * 2**0.5, 4], [0, 1, 0]),
        (Cones(semidefinite=(2,), stored="full"), False, [1, 2, 2, 4], [0, 1, 1, 0]),
        (Cones(exponential=1), False, [2, 2, 2 * np.e], [1, 0, 0]),
        (Cones(exponential=1), True, [-1, 0, 1 / np.e], [0, -1, 0]),
        (Cones(power=((0.25, 0.75),)), False, [16, 1, -2], [0, 0, -1]),
        (Cones(power=((0.25, 0.75),)), True, [4, 0.75, 2], [0, 0, 1]),
    ],
)
def test_each_cone_ends_where_it_should(cones, dual, edge, outward):
    step = 1e-4 * np.array(outward)
    assert not move_into(cones, edge - step, dual=dual).any()
    assert 1e-5 < np.abs(move_into(cones, edge + step, dual=dual)).max() < 1e-3


def claim(program):
    with pytest.raises(conic.NoPoint) as raised:
        conic.run(program, "clarabel")
    return raised.value.run


def test_true_claims_of_no_solution_are_confirmed_and_false_ones_are_not():
    theta = cp.Variable(6)
    assert proves_infeasible(claim(minimise(0, cp.norm(X @ theta - Y) <= 1)).cone)
    ray = claim(minimise(cp.sum(theta), X[:3] @ theta <= 1)).cone
    assert unboundedness_residual(ray) < TOL
    assert unboundedness_residual(replace(ray, x=-np.ones(6))) > TOL
    false = claim(lasso(1e10 * Y, 1e9))
    assert false.status.startswith("infeasible")
    assert not proves_infeasible(false.cone)
