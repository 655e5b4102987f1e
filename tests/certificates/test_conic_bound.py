"""The bound on a cone program is never above its optimum, and `optimal` is said only with it."""

import runpy
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import workbench.cvxpy  # noqa: F401
from problems.errors import BackendError, NotCertified, Unsupported
from workbench.backends import conic
from workbench.certificates.cone import repair
from workbench.certificates.cone.bound import Dual
from workbench.certificates.cone.repair import proven_bound
from workbench.solving.reading import read

SWEEP = runpy.run_path(str(Path(__file__).parents[2] / "scripts/sweep_cone_programs.py"))
RNG = np.random.default_rng(5)
X = RNG.standard_normal((30, 5))
SIGNAL = X[:, 0] - 2 * X[:, 1]
Y = SIGNAL + RNG.standard_normal(30)
S, A = X.T @ X / 30, np.array([0.5, 1.0, 2.0, 3.0, 7.0])
RSS = np.linalg.lstsq(X, Y)[1].item()


pytestmark = pytest.mark.usefixtures("unrecognised")


def minimise(objective, *constraints):
    objective = objective if isinstance(objective, cp.Maximize) else cp.Minimize(objective)
    return cp.Problem(objective, constraints)


def solved(problem, **options):
    problem.solve(method="workbench", **options)
    return problem.solver_stats.extra_stats


# Each has an optimum in closed form.
KNOWN = {
    "linear": (lambda t, Z: minimise(cp.norm1(t[0] - A) + 4), 12.5),
    "quadratic": (lambda t, Z: minimise(cp.sum_squares(t - A), cp.sum(t) <= 8.5), 5.0),
    "second order": (lambda t, Z: minimise(cp.norm(X @ t - Y)), RSS**0.5),
    "square": (lambda t, Z: minimise(A @ t, cp.sum_squares(t) <= 4), -2 * np.linalg.norm(A)),
    "exponential": (lambda t, Z: minimise(cp.sum(cp.exp(t)) - A @ t), A @ (1 - np.log(A))),
    "semidefinite": (
        lambda t, Z: minimise(cp.trace(S @ Z), Z >> 0, cp.trace(Z) == 1),
        np.linalg.eigvalsh(S)[0],
    ),
    "power": (
        lambda t, Z: minimise(A @ t, cp.pnorm(t, 3, approx=False) <= 1),
        -np.linalg.norm(A, 1.5),
    ),
    "mean": (
        lambda t, Z: minimise(-cp.geo_mean(t, approx=False), A @ t <= 5),
        -(A.prod() ** -0.2),
    ),
}


def known(name):
    declare, optimum = KNOWN[name]
    return declare(cp.Variable(5), cp.Variable((5, 5), symmetric=True)), optimum


@pytest.mark.parametrize("name", KNOWN)
def test_the_bound_is_tight_at_a_solution_and_true_anywhere(name):
    rng, rough = np.random.default_rng(0), []
    for solver in {"clarabel", "ecos", "scs"} & set(conic.installed_solvers()):
        problem, optimum = known(name)
        try:
            answer = conic.run(problem, solver, tol=1e-9).cone
        except Unsupported:
            continue
        assert -1e-14 <= (optimum - proven_bound(answer)) / abs(optimum) < 1e-7, solver
        for size in (1e-6, 1e-3, 0.3):
            x, y = (v + size * rng.standard_normal(v.size) for v in (answer.x, answer.y))
            rough.append(proven_bound(replace(answer, x=x, y=y)))
        try:
            rough.append(proven_bound(conic.run(problem, solver, max_iterations=3).cone))
        except BackendError:
            continue
    assert max(rough) <= optimum + 1e-14 * abs(optimum)
    assert np.isfinite(rough).mean() > 0.5


@pytest.mark.parametrize("name", KNOWN)
def test_a_point_that_meets_the_equation_outside_the_cone_proves_nothing(name):
    problem, optimum = known(name)
    answer = conic.run(problem, "clarabel", tol=1e-9).cone
    dual, x = Dual(answer.program), answer.x
    # Go uphill in the dual objective, along the equation, to a value above the optimum.
    At = dual.A.T.toarray()
    y = answer.program.squares.basis @ answer.y
    y = y - np.linalg.pinv(At) @ dual.residual(x, y)[0].astype(float)
    uphill = np.linalg.pinv(At) @ (At @ dual.b) - dual.b
    if np.abs(uphill).max() > 1e-9:
        assert not dual.contains(y + uphill)
    assert dual.lower_bound(x, y + uphill, x) <= optimum + 1e-14 * abs(optimum)
    assert dual.lower_bound(x, 1.001 * y, x) == -np.inf


@pytest.mark.parametrize("name", KNOWN)
def test_a_faulty_repair_cannot_forge_a_bound(name, monkeypatch):
    problem, optimum = known(name)
    answer = conic.run(problem, "clarabel").cone
    monkeypatch.setattr(repair, "drawn_inside", lambda dual, y, before: y)
    rng = np.random.default_rng(1)
    for _ in range(3):
        y = answer.y + 0.1 * rng.standard_normal(answer.y.size)
        assert proven_bound(replace(answer, y=y)) <= optimum + 1e-14 * abs(optimum)


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("sign", [1, -1], ids=["Minimize", "Maximize"])
def test_the_certified_gap_covers_the_error(name, sign):
    problem, optimum = known(name)
    if sign < 0:
        problem = minimise(cp.Maximize(-problem.objective.expr), *problem.constraints)
    check = solved(problem)
    assert (problem.status, check.is_bound, check.objective) == ("optimal", True, problem.value)
    assert abs(sign * problem.value - optimum) - 1e-14 <= check.gap <= 1e-6 * abs(optimum)


@pytest.mark.parametrize(
    "declare",
    [
        lambda t, u: minimise(cp.norm1(X @ t - SIGNAL)),
        lambda t, u: minimise(cp.norm(X @ t - SIGNAL)),
        lambda t, u: minimise(cp.sum(cp.huber(X @ t - SIGNAL))),
        lambda t, u: minimise(u, cp.norm1(X @ t - SIGNAL) <= u),
        lambda t, u: minimise(cp.sum(cp.kl_div(t, A))),
        lambda t, u: minimise(cp.sum(t), t >= 0),
        lambda t, u: minimise(0, X[:2] @ t == X[:2, 0], t >= 0),
    ],
)
def test_an_optimum_of_zero_is_proved(declare):
    problem = declare(cp.Variable(5), cp.Variable())
    assert solved(problem).is_bound
    assert problem.value == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    "idle", [lambda t, u: (0 * cp.norm1(t),), lambda t, u: (0, cp.sum_squares(t) <= u)]
)
def test_multipliers_that_must_vanish_do_not_lose_the_bound(idle):
    t = cp.Variable(5)
    term, *constraints = idle(t, cp.Variable())
    problem = minimise(cp.norm(X @ t - Y) + term, *constraints)
    assert solved(problem).is_bound
    assert problem.value == pytest.approx(RSS**0.5, rel=1e-6)


@pytest.mark.parametrize("weight", [1e4, 1e7, 1e10, 1e13])
def test_a_stiff_trend_filter_is_right_or_refused(weight):
    grid, x = np.linspace(-1, 1, 150), cp.Variable(150)
    y = 30 + np.cumsum(np.random.default_rng(2).normal(size=150)) / 50
    parabola = np.polyfit(grid, y, 2, full=True)[1].item()
    problem = minimise(cp.sum_squares(x - y) + weight * cp.norm1(cp.diff(x, 3)))
    try:
        solved(problem, solver="clarabel")
    except NotCertified as error:
        assert "proven gap" in str(error) or "violates" in str(error)
    else:
        assert problem.objective.value <= parabola * (1 + 1e-6)


def test_columns_that_are_dependent_but_for_rounding_keep_the_bound():
    problem = minimise(cp.norm(np.c_[X, X @ S] @ cp.Variable(10) - Y))
    assert solved(problem).is_bound
    assert problem.value == pytest.approx(RSS**0.5, rel=1e-6)


@pytest.mark.parametrize("loss", [cp.norm1, cp.norm_inf, lambda r: cp.sum(cp.huber(r))])
@pytest.mark.parametrize("step", [1, 86_400])
def test_a_column_of_timestamps_gives_the_centred_optimum(loss, step):
    t, b, ticks = cp.Variable(6), cp.Variable(), np.arange(30.0)
    y, penalty = Y + ticks / 4, cp.norm1(t[1:])
    best = minimise(loss(np.c_[ticks, X] @ t + b - y) + penalty).solve(cp.CLARABEL)
    problem = minimise(loss(np.c_[1.6e9 + step * ticks, X] @ t + b - y) + penalty)
    assert solved(problem).is_bound
    assert problem.value == pytest.approx(best, rel=1e-6)


def test_a_point_outside_the_objectives_domain_is_not_taken_as_feasible():
    t = cp.Variable(value=-1.0)
    assert not read(minimise(cp.inv_pos(t) + t), 1.0).is_inside


def test_a_large_constant_does_not_loosen_the_verdict():
    problem = minimise(cp.norm(X @ cp.Variable(5) - Y) + 1e5)
    assert solved(problem).gap <= 1e-6 * RSS**0.5


def test_only_with_no_bound_is_the_status_inaccurate(monkeypatch):
    problem, optimum = known("exponential")
    monkeypatch.setattr("workbench.cvxpy.conic_route.proven_bound", lambda _: -np.inf)
    assert not solved(problem).is_bound
    assert (problem.status, problem.value) == ("optimal_inaccurate", pytest.approx(optimum))
    monkeypatch.setattr("workbench.cvxpy.conic_route.proven_bound", lambda _: optimum - 1e-3)
    with pytest.raises(NotCertified, match=r"proven gap of 1\.0e-03"):
        solved(problem)


def test_a_violation_is_seen_through_terms_that_cancel_and_is_charged():
    t = cp.Variable(2, value=[1.7e9, 1.7e9 + 0.5])
    spacing = t[1] - t[0] >= 1
    spacing.save_dual_value(3.0)
    reading = read(minimise(3 * (t[1] - t[0]), spacing), 1.0)
    assert reading.infeasibility > 1e-3
    assert reading.objective + reading.undercut == 3


@pytest.mark.parametrize("family", SWEEP["FAMILIES"])
def test_badly_scaled_models_are_never_wrong(family):
    optimum = SWEEP["plain_optimum"](family, 1)
    found = [SWEEP["outcome"](family, 1, disguise, optimum) for disguise in SWEEP["DISGUISES"]]
    assert found[0] == "optimal"
    assert set(found) <= {"optimal", "refused"}
    assert found.count("refused") <= 1
