"""The generalised lasso and many-row constraints on `native`, against independent answers."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import solve_banded
from scipy.optimize import isotonic_regression, linprog, lsq_linear

import workbench as wb
from workbench.backends.native.hinged import bands, interior
from workbench.certificates.bound.signal import SignalBound
from workbench.certificates.search import duals


@pytest.fixture(autouse=True)
def first_answer_must_pass(monkeypatch):
    """Neither the careful solver nor the checker's linear program may come to the rescue."""
    monkeypatch.setattr("workbench.backends.native.coupled.descend_faces", None)
    monkeypatch.setattr(duals, "cheapest_duals", lambda *_: iter(()))


def signal(n, seed=0):
    return np.abs(np.sin(np.linspace(0, 9, n))) + 0.3 * np.random.default_rng(seed).normal(size=n)


def grid(side):
    D, eye = wb.differences(side), sparse.eye_array(side)
    return sparse.vstack([sparse.kron(eye, D), sparse.kron(D, eye)])


def by_dual(y, D, bound, weights=1.0):
    """The signal's solution, from bounded least squares on its dual."""
    A, root = D.toarray().T, np.sqrt(weights * np.ones(len(y)))
    z = lsq_linear(A / root[:, None], y * root, (-bound, bound), "bvls", 1e-14, max_iter=9999).x
    return y - A @ z / weights


def by_clarabel(problem):
    program = problem.to_cvxpy()
    return program.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (0, 1e-9), (1e9, 1), (-1e3, 1e9)])
def test_a_signal_agrees_with_its_dual_in_any_units(order, offset, unit):
    y, D, weights = signal(60), wb.differences(60, order), np.linspace(0.5, 1.5, 60)
    problem = wb.GeneralizedLasso(None, (y + offset) * unit, 0.01 * unit, D, weights=weights)
    fit = wb.solve(problem, "native")
    truth = by_dual(y, D, 0.6, weights)
    assert_allclose(fit.coef / unit - offset, truth, atol=1e-10 + 4e-15 * abs(offset))
    assert fit.intercept == 0


def test_the_pieces_of_a_fused_signal_are_exactly_level():
    y, D = signal(200), wb.differences(200)
    fit = wb.solve(wb.GeneralizedLasso(None, y, 0.01, D))
    assert_array_equal(np.diff(fit.coef) != 0, np.abs(np.diff(by_dual(y, D, 2.0))) > 1e-9)
    assert fit.backend == "native"
    assert fit.certificate.unique


@pytest.mark.parametrize("order", [1, 2, 4])
def test_the_extreme_penalties_give_the_signal_and_a_polynomial(order):
    y, t, D = signal(300), np.arange(300), wb.differences(300, order)
    problem = wb.GeneralizedLasso(None, y, D=D)
    assert_allclose(wb.solve(problem.at(0), "native").coef, y, atol=1e-14)
    polynomial = np.polynomial.Polynomial.fit(t, y, order - 1)(t)
    assert_allclose(wb.solve(problem.at(1e12), "native").coef, polynomial, atol=1e-9)
    flat = wb.GeneralizedLasso(None, np.full(300, 0.1), 1.0, D)
    assert_allclose(wb.solve(flat, "native").coef, 0.1, rtol=1e-12)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("storage", [np.diag, sparse.diags_array])
@pytest.mark.parametrize("entries", [np.ones(40), np.linspace(-1, 2, 40)])
def test_a_diagonal_design_with_missing_points_is_a_chain(intercept, storage, entries, monkeypatch):
    monkeypatch.setattr(interior, "_start", None)
    weights = np.random.default_rng(1).integers(0, 3, 40) * (np.arange(40) < 38)
    D = sparse.diags_array(np.random.default_rng(2).integers(-1, 3, 39) * 1.0) @ wb.differences(40)
    D = D[np.flatnonzero(abs(D).sum(axis=1))]
    options = {"weights": weights, "intercept": intercept}
    problem = wb.GeneralizedLasso(storage(entries), signal(40), 0.004, D, **options)
    assert wb.solve(problem, "native").objective == pytest.approx(by_clarabel(problem), 1e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_signal_is_isotonic_regression(sign):
    y, weights = signal(2000) + sign * np.linspace(0, 3, 2000), signal(2000, 1) ** 2 + 0.1
    order = (-sign * wb.differences(2000), 0)
    X = sparse.eye_array(2000)
    fit = wb.solve(wb.Lasso(X, y, 0, intercept=False, weights=weights, inequalities=order))
    assert_allclose(fit.coef, isotonic_regression(y, weights=weights, increasing=sign > 0).x, 1e-11)
    assert (sign * np.diff(fit.coef) >= 0).all()


@pytest.mark.parametrize("loss", ["squares", "poisson", "logistic", wb.Huber(2)])
def test_the_ties_of_whole_numbers_are_exact(loss):
    """A round penalty puts many multipliers exactly at their limit, on rows that do not jump."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y = rng.poisson(np.repeat(rng.uniform(1, 8, 10), 30))
        y = y > 3 if loss == "logistic" else y
        fit = wb.solve(wb.GeneralizedLasso(None, y, 1 / 300, wb.differences(300), loss=loss))
        jumps = np.abs(np.diff(fit.coef))
        # The levels are fractions with small denominators, unless they can slide, as Huber's can.
        assert jumps[jumps > 0].min() > (1e-4 if isinstance(loss, str) else 1e-10)


def declared(name):
    rng, D = np.random.default_rng(3), wb.differences(36)
    X = rng.normal(size=(80 if name == "tall" else 24, 36))
    y = X @ np.repeat([0.0, 0, 1, 2], 9) + rng.normal(size=len(X))
    kind, with_l1 = wb.GeneralizedLasso, sparse.vstack([D, sparse.eye_array(36)])
    return {
        "wide": lambda: kind(X, y, 0.2, D),
        "tall": lambda: kind(X, y, 0.2, wb.differences(36, 2), standardize=True),
        "sparse": lambda: kind(sparse.csc_array(X * (X > 0.5)), y, 0.1, D),
        "l1": lambda: kind(X, y, 0.2, with_l1),
        "bounds": lambda: kind(X, y, 0.2, D, lower=0.1, upper=1.5, equalities=(np.ones(36), 25)),
        "image": lambda: kind(None, signal(900), 3e-4, grid(30)),
        "logistic": lambda: kind(X, y > 0, 0.05, with_l1, loss="logistic"),
        "counts": lambda: kind(
            None, rng.poisson(3, 100), 0.01, wb.differences(100), loss="poisson"
        ),
        "monotone": lambda: wb.ElasticNet(X, y, 0.2, inequalities=(-D, 0)),
        "radius": lambda: wb.ConstrainedLasso(X, y, 15, inequalities=(-D, 0)),
    }[name]()


@pytest.mark.parametrize(
    "name",
    ["wide", "tall", "sparse", "l1", "bounds", "image", "logistic", "counts", "monotone", "radius"],
)
def test_it_agrees_with_clarabel_and_leaves_no_dust(name):
    fit = wb.solve(problem := declared(name), "native")
    assert fit.objective == pytest.approx(by_clarabel(problem), 1e-8)
    if name != "tall":
        steps = np.abs(np.diff(fit.coef))
        assert steps[steps > 0].min() > 1e-6
        assert not steps.all()


@pytest.mark.parametrize("name", ["wide", "tall", "l1", "image", "logistic"])
def test_a_path_starts_at_the_least_penalty_that_fuses_everything(name):
    problem = (
        declared(name) if name != "image" else wb.GeneralizedLasso(None, signal(64), D=grid(8))
    )
    path = wb.path(problem, 4, "native")
    first, D = wb.solve(problem.at(2 * path.grid[0])), problem.coupling
    q = (problem.y - first.predict(problem.X)) @ problem.X / problem.n
    # The most of q'v with l1(D v) at most one, where D v is split into its two signs.
    (m, d), eye = D.shape, sparse.eye_array(D.shape[0])
    costs, sums = np.r_[-q, np.zeros(2 * m)], np.r_[np.zeros(d), np.ones(2 * m)]
    ranges = [(None, None)] * d + [(0, None)] * (2 * m)
    most = linprog(costs, [sums], [1], sparse.hstack([D, -eye, eye]), np.zeros(m), ranges)
    assert path.grid[0] == pytest.approx(-most.fun, 1e-7)
    assert not path.notes


@pytest.mark.parametrize("D", [wb.differences(400), wb.differences(400, 2), grid(20)])
def test_anybodys_answer_is_judged_without_a_hint(D):
    problem = wb.GeneralizedLasso(None, signal(400), 0.0005, D)
    best = wb.solve(problem)
    assert wb.certify(problem, best.coef).optimal
    wrong = wb.certify(problem, wb.solve(problem.at(0.000505)).coef)
    assert not wrong.optimal
    assert wrong.gap >= wrong.objective - best.objective > 0


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("error", [1e-2, 1e-5])
def test_no_hint_makes_a_wrong_signal_pass(order, error):
    X = sparse.diags_array(np.linspace(-2, 1, 50))
    D, options = wb.differences(50, order), {"weights": signal(50) ** 2, "intercept": False}
    best = wb.solve(problem := wb.GeneralizedLasso(X, signal(50), 0.003, D, **options))
    bound, theta = SignalBound(problem.form), best.coef + error * signal(50, 1)
    q = (problem.weights * (problem.y - X @ theta)) @ X
    forged = np.linalg.lstsq(D.toarray().T, q)[0]
    assert bound.certificate(0.003, best.coef, best.multipliers, 1e-8).optimal
    for hint in (best.multipliers, forged, 1e9 * forged, 0 * forged, np.nan * forged):
        found = bound.certificate(0.003, theta, hint, 1e-8)
        assert not found.optimal
        assert found.objective == pytest.approx(wb.certify(problem, theta).objective, 1e-12)
        assert not found.gap < found.objective - best.objective - 1e-15


def test_a_separated_signal_is_refused():
    steps = np.arange(100) > 50
    problem = wb.GeneralizedLasso(None, steps, 0.1, wb.differences(100, 2), loss="logistic")
    with pytest.raises(wb.InputError, match="no minimiser"):
        wb.solve(problem)


@pytest.mark.parametrize("y", [[], 3.0, None])
def test_a_signal_needs_points(y):
    with pytest.raises(wb.InputError, match="at least one point"):
        wb.GeneralizedLasso(None, y, 0.1, wb.differences(2))


def test_the_band_kernels_agree_with_lapack(monkeypatch):
    monkeypatch.setattr(bands, "SMALL", 0)
    rng = np.random.default_rng(4)
    band, sides = rng.normal(size=(50, 10)) * (np.arange(10) >= 3), rng.normal(size=(50, 2))
    truth = solve_banded((3, 3), band.T[3:], sides)
    solve = bands.factorised(band, 3, 2)
    assert_allclose(solve(sides[:, 0].copy()), truth[:, 0], 1e-9)
    assert_allclose(solve(sides), truth, 1e-9)


def test_a_wrong_answer_to_a_long_signal_gets_a_tight_gap_without_a_linear_program(monkeypatch):
    monkeypatch.setattr(duals, "cheapest_duals", None)
    problem = wb.GeneralizedLasso(None, signal(6000), 1e-3, wb.differences(6000))
    fit = wb.solve(problem)
    wrong = wb.certify(problem, fit.coef + 1e-3 * np.random.default_rng(1).normal(size=6000))
    assert 1 <= wrong.gap / (wrong.objective - fit.objective) < 1.1
    assert wb.certify(problem, fit.coef).optimal


@pytest.mark.parametrize(
    "case", ["fused", "trend", "distant", "tiny", "bounded", "sparse", "rising"]
)
def test_a_long_quantile_signal_needs_no_tableau(case, monkeypatch):
    monkeypatch.setattr("workbench.backends.native.linear.kinked.Simplex", None)
    y, D, X = signal(240), wb.differences(240, 1 + (case == "trend")), None
    options = {"loss": wb.Quantile(0.7), "weights": np.arange(240) % 5}
    if case == "bounded":
        options |= {"lower": 0.5, "upper": 1.0, "equalities": (np.ones(240), 200)}
    if case == "rising":
        options |= {"inequalities": (-D, 0)}
    if case == "sparse":
        X = sparse.diags_array([1.0, -2.0], offsets=[0, 9], shape=(240, 240))
        options |= {"offset": np.arange(240) / 99, "standardize": True}
    expected = by_clarabel(wb.GeneralizedLasso(X, y, 0.01, D, **options))
    shift, unit = 1e6 * (case == "distant"), 1e-9 if case == "tiny" else 1
    fit = wb.solve(wb.GeneralizedLasso(X, (y + shift) * unit, 0.01, D, **options), "native")
    assert fit.objective / unit == pytest.approx(expected, 1e-7)
    if case not in ("trend", "sparse"):
        assert_array_equal(np.diff(fit.coef) != 0, np.abs(np.diff(fit.coef)) > 1e-7 * unit)
