"""A certificate may be cautious, but what it claims must be true."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from regression_truth import case_of, draw, largest_penalty, option_sets

import workbench as wb
from problems import ESTIMATORS

X, y = draw(0)


def feasible_points(case, best, rng):
    """Points at every distance from the optimum, with its zeros and without."""
    tighter = case.value * (1 - 0.2 * (case.name in ("constrained-lasso", "dantzig-selector")))
    for _ in range(2):
        if case.name == "dantzig-selector":  # its feasible set depends on y
            other = replace(case, value=tighter * rng.uniform(0.95, 1.2)).solution().coef
        elif case.name == "basis-pursuit":  # as does this one's
            factors = rng.uniform(0.1, 3, len(best))
            other = (
                replace(case, options=case.options | {"penalty_factors": factors}).solution().coef
            )
        else:
            other = replace(case, y=case.y + 3 * rng.normal(size=len(case.y))).solution().coef
        other[np.abs(other) < 1e-9] = 0
        for share in (1, 1e-2, 1e-4, 1e-6):
            yield best + share * (other - best)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("options", option_sets(40, 8))
@pytest.mark.parametrize(("seed", "n", "d"), [(1, 30, 8), (2, 12, 20)])
def test_the_gap_never_understates_the_error(name, options, seed, n, d):
    case, rng = case_of(name, options, seed, n, d), np.random.default_rng(seed)
    problem, solution = case.problem(), case.solution()
    weights = case.options.get("weights")
    best, rejected = np.where(np.abs(solution.coef) < 1e-9, 0, solution.coef), 0
    for coef in feasible_points(case, best, rng):
        intercept = np.average(case.y - case.X @ coef, weights=weights)
        intercept = problem.intercept * (intercept + rng.choice([0, 0, 1e-3, 0.5]))
        certificate, objective = (
            wb.certify(problem, coef, intercept),
            case.objective(coef, intercept),
        )
        error = objective - solution.objective
        assert certificate.objective == pytest.approx(objective, rel=1e-11)
        if case.violation(coef, intercept) > 1e-6:
            assert not certificate.optimal
        else:
            assert certificate.gap >= error - 1e-9 * objective
            assert not (certificate.optimal and error > 1.1e-8 * objective)
        rejected += not certificate.optimal
    assert rejected


@pytest.mark.parametrize("seed", range(20))
def test_the_gap_of_a_lasso_with_a_planted_solution(seed):
    """y is built from the KKT conditions, so the error is known without any solver."""
    rng, penalty = np.random.default_rng(seed), 10.0 ** -(seed % 10) * (seed != 19)
    rows = draw(seed, 40, 10, correlation=rng.choice([0, 0.9, 0.9999]))[0]
    rows -= rows.mean(axis=0)
    rows *= 10.0 ** rng.integers(-2, 3, 10)
    factors = rng.choice([0.0, 1.0, 3.0], 10)
    planted = rng.normal(size=10) * (rng.uniform(size=10) < 0.5) / rows.std(axis=0)
    slopes = penalty * factors * np.where(planted, np.sign(planted), rng.uniform(-1, 1, 10))
    residual = np.linalg.lstsq(rows.T, 40 * slopes)[0]
    problem = wb.Lasso(rows, rows @ planted + residual, penalty, penalty_factors=factors)
    for size in (1, 1e-2, 1e-4):
        for moved in (planted != 0, np.ones(10)):
            step = size * moved * rng.normal(size=10) / rows.std(axis=0)
            kink = penalty * factors @ (np.abs(planted + step) - np.abs(planted)) - slopes @ step
            error = np.mean((rows @ step) ** 2) / 2 + kink
            assert wb.certify(problem, planted + step).gap >= error * (1 - 1e-6)


def test_a_wrong_intercept_costs_half_its_square():
    problem = wb.Lasso(X, y, 0.2)
    fit = wb.solve(problem)
    certificate = wb.certify(problem, fit.coef, fit.intercept + 0.01)
    assert not certificate.optimal
    assert certificate.gap == pytest.approx(0.01**2 / 2, rel=1e-6)
    assert certificate.worst_column == "intercept"


def test_leaving_out_an_unpenalised_column_is_noticed_at_any_penalty():
    problem = wb.Lasso(X, y, 1e6, penalty_factors=np.arange(8) != 0)
    certificate = wb.certify(problem, np.zeros(8))
    assert not certificate.optimal
    assert certificate.gap >= y.var() * np.corrcoef(X[:, 0], y)[0, 1] ** 2 / 2 * (1 - 1e-12)


@pytest.mark.parametrize(
    "problem",
    [
        wb.ConstrainedLasso(X, y, 1.0),
        wb.Lasso(X, y, 0, lower=0),
        wb.Lasso(X, y, 0, upper=1),
        wb.Lasso(X, y, 0, equalities=(np.ones(8), 0)),
        wb.Lasso(X, y, 0, inequalities=(np.ones(8), 0)),
    ],
)
def test_a_lower_objective_outside_the_constraints_is_not_optimal(problem):
    certificate = wb.certify(problem, np.linalg.lstsq(X - X.mean(axis=0), y)[0])
    assert certificate.objective < wb.solve(problem).objective
    assert not certificate.optimal
    assert certificate.feasibility > 0.01
    assert "violated" in str(certificate)


def test_a_radius_that_is_not_used_up_breaks_complementary_slackness():
    inside, problem = wb.solve(wb.ConstrainedLasso(X, y, 2.0)), wb.ConstrainedLasso(X, y, 3.0)
    assert inside.certificate.complementarity < 1e-9
    certificate = wb.certify(problem, inside.coef)
    assert (certificate.optimal, certificate.feasibility) == (False, 0)
    assert max(certificate.complementarity, certificate.stationarity) > 0.01


@pytest.mark.parametrize("column", [0, 2, 6])
def test_the_worst_column_is_named(column):
    orthogonal = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(40)
    problem = wb.Lasso(pd.DataFrame(orthogonal, columns=list("abcdefgh")), y, 0.2)
    coef = wb.solve(problem).coef + 0.1 * np.eye(8)[column]
    certificate = wb.certify(problem, coef)
    assert certificate.worst_column == "abcdefgh"[column]
    assert f"worst column: {certificate.worst_column}" in str(certificate)
    shuffled = pd.Series(coef, index=list("abcdefgh")).iloc[::-1]
    assert wb.certify(problem, shuffled) == certificate


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-8, 1), (1, 1e-8), (1e9, 1e7)])
def test_the_verdict_and_the_residuals_have_no_units(x_unit, y_unit):
    coef = 1.01 * wb.solve(wb.Lasso(X, y, 0.2)).coef
    plain = wb.certify(wb.Lasso(X, y, 0.2), coef)
    scaled = wb.certify(
        wb.Lasso(X * x_unit, y * y_unit, 0.2 * x_unit * y_unit), coef * y_unit / x_unit
    )
    assert not scaled.optimal
    assert scaled.relative_gap == pytest.approx(plain.relative_gap, rel=1e-6)
    assert scaled.stationarity == pytest.approx(plain.stationarity, rel=1e-6)


def test_tol_decides_the_verdict():
    problem = wb.Lasso(X, y, 0.2)
    coef = 1.001 * wb.solve(problem).coef
    assert not wb.certify(problem, coef).optimal
    assert wb.certify(problem, coef, tol=0.05).optimal


def test_an_absurd_answer_is_merely_not_optimal():
    assert not wb.certify(wb.Lasso(X, y, 0.2), np.full(8, 1e300)).optimal


TWICE, WIDE = np.c_[X, X[:, 0]], draw(1, 10, 30)


@pytest.mark.parametrize(
    ("problem", "unique"),
    [
        pytest.param(wb.Lasso(X, y, 0.2), True, id="full rank"),
        pytest.param(wb.Lasso(*WIDE, 0.05), True, id="wide, in general position"),
        pytest.param(wb.Lasso(*WIDE, 0), False, id="wide least squares"),
        pytest.param(wb.ConstrainedLasso(*WIDE, 1e3), False, id="wide, slack radius"),
        pytest.param(wb.Lasso(TWICE, y, 0.2), False, id="a copy in the model"),
        pytest.param(wb.ConstrainedLasso(TWICE, y, 2), False, id="a copy in the ball"),
        pytest.param(wb.Lasso(np.c_[X, -X[:, 0]], y, 0.2), False, id="a mirror image"),
        pytest.param(wb.Lasso(np.c_[X, X[:, 7]], y, 0.5), True, id="a copy left out"),
        pytest.param(wb.Lasso(TWICE, y, 2 * largest_penalty(X, y)), True, id="empty"),
        pytest.param(wb.Lasso(np.c_[X, X[:, 0] / 2], y, 0.2), True, id="a dearer copy"),
        pytest.param(wb.Lasso(TWICE, y, 0.2, upper=0.3), True, id="both copies at a bound"),
        pytest.param(wb.ElasticNet(TWICE, y, 0.2, 0.5), True, id="ridge splits a copy"),
        pytest.param(wb.SqrtLasso(TWICE, y, 0.2), False, id="a copy under the root"),
        pytest.param(wb.Lasso(np.c_[X, np.zeros(40)], y, 0.2), True, id="a dead column"),
        pytest.param(wb.Lasso(np.c_[X, np.zeros(40)], y, 0), False, id="a free dead column"),
        pytest.param(
            wb.Lasso(TWICE, y, 0.2, equalities=(np.eye(9)[0] - np.eye(9)[8], 0)),
            True,
            id="copies tied together",
        ),
        pytest.param(
            wb.DantzigSelector(
                np.c_[X, np.ones((40, 2))], y, 50, standardize=True, equalities=(np.ones(10), 1)
            ),
            False,
            id="free columns that share a budget",
        ),
    ],
)
def test_uniqueness(problem, unique):
    certificate = wb.solve(problem).certificate
    assert certificate.unique is unique
    assert ("not unique" in str(certificate)) is not unique


def test_any_of_many_solutions_is_certified():
    problem = wb.Lasso(TWICE, y, 0.2)
    coef = np.r_[wb.solve(wb.Lasso(X, y, 0.2)).coef, 0]
    shift = coef[0] * (np.eye(9)[8] - np.eye(9)[0])
    assert [wb.certify(problem, coef + t * shift).optimal for t in (0, 0.3, 1, 1.1)] == [1, 1, 1, 0]


def test_the_checker_runs_with_cvxpy_and_numba_blocked(tmp_path):
    cases = [case_of(name, options) for name in ESTIMATORS for options in ("weighted", "linear")]
    answers = [(case.problem(), wb.solve(case.problem()).coef) for case in cases]
    (tmp_path / "answers").write_bytes(pickle.dumps(answers))
    program = """
import pickle, sys
sys.modules.update(cvxpy=None, numba=None)
import workbench as wb
for problem, coef in pickle.load(open("answers", "rb")):
    right = wb.certify(problem, coef)
    assert right.optimal and str(right), problem
    assert not wb.certify(problem, 1.01 * coef).optimal, problem
assert wb.certify(wb.Lasso([[1], [-1]], [3, -3], 1), [2]).support_proven
assert not [name for name in sys.modules if name.startswith("workbench.backends")]
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_gap_covers_an_intercept_that_is_off_only_in_its_last_digits():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4))
    problem = wb.Lasso(X + 1e9, X[:, 0] + rng.normal(size=40), 0.1)
    fit = wb.solve(problem)
    moved = fit.intercept + 2e-6
    assert wb.certify(problem, fit.coef, moved).gap >= (moved - fit.intercept) ** 2 / 2 / 4
