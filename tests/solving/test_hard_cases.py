"""Inputs on which solvers go wrong. A backend may give up, but it may never be wrong."""

import runpy
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from regression_truth import BACKENDS, draw, largest_penalty
from sklearn.linear_model import lars_path

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
exactly = np.vectorize(Fraction, otypes=[object])


@dataclass(frozen=True, eq=False)
class Hard:
    X: np.ndarray
    y: np.ndarray
    penalty: float | None
    radius: float | None = None
    intercept: bool = True


def relative(X, y, share):
    return Hard(X, y, share * largest_penalty(X, y))


@cache
def hard_families(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(seed, 36, 12)
    wide, short = draw(seed, 14, 60)
    grid = np.linspace(0, 1, 36)
    levels = rng.permutation(np.arange(36) % 4)
    dummies = np.eye(4)[levels]
    spectra = np.exp(-((rng.uniform(size=(20, 1)) - np.linspace(0, 1, 40)) ** 2) / 0.05)
    spectra += 1e-4 * rng.normal(size=spectra.shape)
    counts = rng.integers(0, 2, (12, 30)).astype(float)
    stamps = 1.7e9 + 3600 * np.sort(rng.uniform(0, 24, 36))
    lever = np.r_[1e6 * X[:1], X[1:]]
    least_squares = np.abs(np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]).sum()
    return {
        "nanometres": relative(X * 1e-9, y * 1e-9, 0.05),
        "national budgets": relative(X * 1e7, y * 1e12, 0.05),
        "mixed units": relative(X * 10.0 ** rng.integers(-5, 6, 12), y, 1e-7),
        "timestamps": relative(np.c_[X, stamps, stamps + rng.normal(size=36)], y, 1e-4),
        "a distant response": relative(X, y + 1e10, 0.02),
        "one row of great leverage": relative(lever, y, 1e-7),
        "one wild response": relative(X, np.r_[1e7, y[1:]], 0.01),
        "powers of one variable": relative(
            grid[:, None] ** np.arange(1, 11), np.sin(6 * grid), 1e-5
        ),
        "smooth spectra": relative(spectra, spectra[:, 9] - spectra[:, 25], 1e-4),
        "every level of a factor": relative(np.c_[dummies, X], y + 2 * levels, 0.01),
        "a total beside its parts": relative(
            np.c_[X, X[:, 0] + X[:, 2], X[:, :3].mean(1)], y, 0.01
        ),
        "mirrored columns": relative(np.c_[X, -X], y, 0.03),
        "copies to nine digits": relative(np.c_[X, X + 1e-9 * rng.normal(size=X.shape)], y, 0.03),
        "dead columns": relative(np.c_[np.zeros(36), X, np.full(36, 1 / 3)], y, 0.03),
        "ties among binary columns": relative(counts, counts[:, :3].sum(axis=1), 0.05),
        "repeated rows": relative(np.tile(wide[:5], (3, 1)), np.r_[short, 0], 1e-3),
        "no noise": relative(X, X[:, :2] @ [1.0, -1.0], 1e-9),
        "nearly interpolating": relative(wide, short, 1e-8),
        "interpolating": Hard(wide, short, 0.0),
        "square least squares": Hard(X[:12], y[:12], 0.0, intercept=False),
        "just short of empty": relative(X, y, 1 - 1e-7),
        "far past empty": relative(X, y, 1e9),
        "a pinhead of a ball": Hard(X, y, None, 1e-10),
        "a ball that just binds": Hard(X, y, None, least_squares * (1 - 1e-7)),
        "a ball that never binds": Hard(wide, short, None, 1e8),
    }


def exact_objective(hard, penalty, coef):
    """In rational arithmetic, at the best intercept, so that the judge has no rounding error."""
    used = np.flatnonzero(coef)
    residual = exactly(hard.y) - exactly(hard.X[:, used]) @ exactly(coef[used])
    if hard.intercept:
        residual -= residual.mean()
    l1 = np.abs(exactly(coef)).sum()
    return residual @ residual / (2 * len(residual)) + Fraction(penalty) * l1


@cache
def rival(hard):
    """An answer from scikit-learn's LARS. However rough, it bounds the optimum from above."""
    X, y = hard.X - hard.intercept * hard.X.mean(axis=0), hard.y - hard.intercept * hard.y.mean()
    x_unit, y_unit = np.abs(X).max() / 1e4, np.abs(y).max() / 1e8  # its thresholds are absolute
    knots, _, coefs = lars_path(X / x_unit, y / y_unit, method="lasso")
    knots, coefs = knots * x_unit * y_unit, coefs * y_unit / x_unit
    if hard.penalty is not None:
        return np.array([np.interp(-hard.penalty, -knots, row) for row in coefs])
    norms = np.maximum.accumulate(np.abs(coefs).sum(axis=0))
    return np.array([np.interp(hard.radius, norms, row) for row in coefs])


def both_forms(hard):
    """(problem, the rival's feasible point) for each form that the case has."""
    theirs, radius = rival(hard), hard.radius
    norm = np.abs(theirs).sum()
    if hard.penalty is not None:
        lasso = wb.Lasso(hard.X, hard.y, hard.penalty, intercept=hard.intercept)
        yield lasso, theirs
        radius = wb.solve(lasso).radius
    problem = wb.ConstrainedLasso(hard.X, hard.y, radius, intercept=hard.intercept)
    yield problem, theirs * (radius / norm if norm > radius else 1.0)


def is_beaten(hard, problem, coef, theirs):
    penalty = problem.penalty or 0.0
    mine, other, empty = (exact_objective(hard, penalty, c) for c in (coef, theirs, 0 * coef))
    return mine - other > 1e-8 * max(mine, 1e-12 * empty)


def assert_right(name, hard, fit, theirs):
    assert not is_beaten(hard, fit.problem, fit.coef, theirs), name
    assert np.abs(fit.coef).sum() <= fit.radius * (1 + 1e-9), name
    if hard.intercept:
        size = np.abs(hard.y).max() + np.abs(hard.X).max(axis=0) @ np.abs(fit.coef)
        assert abs(np.mean(hard.y - fit.predict(hard.X))) <= 1e-13 * size, name


def assert_dependable(cases, backend):
    tried, given_up = 0, []
    for name, hard in cases.items():
        for problem, theirs in both_forms(hard):
            tried += 1
            try:
                assert_right(name, hard, wb.solve(problem, backend), theirs)
            except (wb.NotCertified, wb.BackendError):
                given_up.append(f"{name}: {problem}")
    assert len(given_up) <= (0 if backend == "auto" else 0.04 * tried), given_up


@pytest.mark.parametrize(
    ("backend", "seed"), [*((name, 0) for name in BACKENDS), *(("auto", k) for k in range(4))]
)
def test_hard_families(backend, seed):
    assert_dependable(hard_families(seed), backend)


@cache
def outside_cases(file):
    return {
        name: Hard(case["X"], case["y"], case["lam"], case["radius"], case["intercept"])
        for name, case in runpy.run_path(str(file))["hard_cases"](seed=1).items()
    }


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
def test_hard_cases_kept_with_the_reference_data(reference, backend):
    file = reference.parent / "hard_cases.py"
    if not file.exists():
        pytest.skip("there is no hard_cases.py beside the reference folder")
    assert_dependable(outside_cases(file), backend)


def test_the_rival_is_good_enough_to_expose_a_wrong_answer():
    exposed = [
        is_beaten(hard, problem, 0.99 * wb.solve(problem).coef, theirs)
        for hard in hard_families(0).values()
        for problem, theirs in both_forms(hard)
    ]
    assert np.mean(exposed) > 0.75


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_response_at_the_means_leaves_the_coefficients_alone(seed):
    X, y = draw(seed, 30, 6)
    X[0] = X[1:].mean(axis=0)
    usual = wb.solve(wb.Lasso(X, y, 0.01))
    fit = wb.solve(wb.Lasso(X, np.r_[1e13, y[1:]], 0.01), "native")
    assert fit.coef == pytest.approx(usual.coef, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_square_root_lasso_interpolates_on_columns_far_from_zero(seed):
    rng = np.random.default_rng(seed)
    X, truth = 100 + rng.normal(size=(30, 40)), np.r_[3.0, -2.0, 1.0, np.zeros(37)]
    problem = wb.SqrtLasso(X, (X - 100) @ truth, 1e-8, weights=1 + np.arange(30) % 3)
    assert wb.solve(problem, "native").coef == pytest.approx(truth, abs=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_dantzig_selector_follows_a_huge_response_without_a_warning():
    X, y = draw(0, 60, 15)
    usual, huge = (wb.solve(wb.DantzigSelector(X, s * y, s * 0.5)) for s in (1, 1e30))
    assert huge.coef / 1e30 == pytest.approx(usual.coef)


@pytest.mark.parametrize("seed", [1, 5, 9])
def test_constraints_can_empty_a_group_lasso_that_would_not_be_empty(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 6))
    y = X[:, :3] @ rng.normal(size=3) + rng.normal(size=40)
    penalty, groups = 0.7 * np.abs(X.T @ y).max() / 40, np.arange(6) // 2
    held = wb.GroupLasso(X, y, penalty, groups, inequalities=(rng.normal(size=(2, 6)), [0, 0.1]))
    assert wb.solve(wb.GroupLasso(X, y, penalty, groups)).coef.any()
    assert not wb.solve(held, "native").coef.any()
