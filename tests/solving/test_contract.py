"""What every registered estimator owes on every backend that can take it."""

import contextlib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import BACKENDS, case_of, option_sets, solved
from scipy import sparse

import workbench as wb
from problems import ESTIMATORS

# Every other pair of an estimator and a backend has to work.
REFUSED = {
    ("basis-pursuit", "osqp"),
    ("group-lasso", "osqp"),
    ("sqrt-lasso", "osqp"),
}
PAIRS = [(name, b) for name in ESTIMATORS for b in BACKENDS if (name, b) not in REFUSED]
OPTIONS = list(option_sets(40, 8))
UNITS = 10.0 ** np.array([-5, 4, 0, 6, -3, 2, -6, 5])

every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
every_option = pytest.mark.parametrize("options", OPTIONS)


@cache
def truth(name, options, **more):
    case = case_of(name, options, **more)
    return case, case.solution()


def y_unit(name):
    return 1.0 if name == "elastic-net" else 1e-4  # its two penalties would scale differently


def assert_as_good(case, solution, coef, intercept):
    assert case.violation(coef, intercept) < 1e-9
    assert case.objective(coef, intercept) == pytest.approx(solution.objective, rel=1e-8)


def assert_agrees(case, solution, coef, intercept):
    assert_as_good(case, solution, coef, intercept)
    assert_allclose([intercept, *coef], [solution.intercept, *solution.coef], atol=1e-6)
    assert_array_equal(coef != 0, np.abs(solution.coef) > 1e-8)


@every_option
@pytest.mark.parametrize(("name", "backend"), PAIRS)
def test_certified_and_equal_to_an_independent_model(name, backend, options):
    case, solution = truth(name, options)
    fit = wb.solve(case.problem(), backend)
    assert fit.backend == backend
    assert fit.certificate.optimal
    assert fit.certificate.is_bound
    assert_agrees(case, solution, fit.coef, fit.intercept)
    assert fit.objective == pytest.approx(solution.objective, rel=1e-8)
    assert_allclose(fit.raw.coef, solution.coef, atol=1e-2)


@every_option
@pytest.mark.parametrize(("name", "backend"), PAIRS)
def test_the_same_answer_in_any_units(name, backend, options):
    case, solution = truth(name, options, standardize=True)
    fit = wb.solve(case.rescaled(UNITS, y_unit(name)).problem(), backend)
    assert_agrees(case, solution, fit.coef * UNITS / y_unit(name), fit.intercept / y_unit(name))


@every_option
@every_estimator
def test_to_cvxpy_is_the_same_problem(name, options):
    case, solution = truth(name, options)
    program = solved(case.problem().to_cvxpy())
    assert program.value == pytest.approx(solution.objective, rel=1e-8)
    assert_allclose(program.var_dict["theta"].value, solution.coef, atol=1e-6)


@every_option
@every_estimator
@pytest.mark.parametrize("is_badly_scaled", [False, True])
def test_the_answer_passes_without_hints_and_a_perturbed_one_does_not(
    name, options, is_badly_scaled
):
    case, units = case_of(name, options, standardize=True), np.ones(8)
    if is_badly_scaled:
        case, units = case.rescaled(UNITS, y_unit(name)), y_unit(name) / UNITS
    problem = case.problem()
    fit = wb.solve(problem)
    assert wb.certify(problem, fit.coef, fit.intercept).optimal
    for step in 1e-3 * units * np.eye(8)[[0, 3, 7]]:
        assert not wb.certify(problem, fit.coef + step).optimal
        assert not wb.certify(problem, fit.coef - step).optimal


@every_option
@every_estimator
def test_sparse_input_gives_the_same_answer(name, options):
    case, solution = truth(name, options)
    stored = replace(case, X=sparse.csr_array(case.X))
    fit = wb.solve(stored.problem())
    assert_agrees(case, solution, fit.coef, fit.intercept)


@every_estimator
@pytest.mark.parametrize("options", ["plain", "weighted", "linear"])
def test_more_columns_than_rows(name, options):
    case = case_of(name, options, n=15, d=30)
    fit = wb.solve(case.problem())
    assert_as_good(case, case.solution(), fit.coef, fit.intercept)


@pytest.mark.parametrize("options", ["plain", "linear"])
@pytest.mark.parametrize("seed", [592, 767, 802])
def test_a_fit_that_interpolates(options, seed):
    case = replace(case_of("sqrt-lasso", options, seed, n=10, d=20), value=0.003)
    fit = wb.solve(case.problem())
    assert_allclose(fit.predict(case.X), case.y, atol=1e-8)
    assert_as_good(case, case.solution(), fit.coef, fit.intercept)


@every_estimator
@pytest.mark.parametrize("options", ["plain", "linear"])
def test_the_default_grid_and_cross_validation_are_inherited(name, options):
    case = case_of(name, options)
    problem = case.problem()
    path = wb.path(problem, 5)
    assert [each.optimal for each in path.certificates] == [True] * 5
    middle = replace(case, value=path.grid[2])
    assert_as_good(middle, middle.solution(), path.coefs[2], path.intercepts[2])
    cv = wb.cross_validate(problem, path.grid[1:], folds=2)
    assert cv.best.certificate.optimal
    assert cv.mean.min() < case.y.var()


@pytest.mark.parametrize(("name", "backend"), sorted(REFUSED))
def test_a_backend_that_cannot_take_it_says_what_to_use(name, backend):
    with pytest.raises(wb.Unsupported, match=r"auto|clarabel"):
        wb.solve(case_of(name).problem(), backend)


@pytest.mark.parametrize("backend", sorted(set(wb.available_backends()) - set(BACKENDS)))
@every_estimator
def test_any_other_installed_solver_is_right_or_refuses(name, backend):
    case, solution = truth(name, "plain")
    with contextlib.suppress(wb.Unsupported):
        fit = wb.solve(case.problem(), backend)
        assert_agrees(case, solution, fit.coef, fit.intercept)


@every_estimator
@pytest.mark.parametrize("options", OPTIONS[1:])
def test_the_options_of_this_table_change_the_answer(name, options):
    assert np.abs(truth(name, options)[1].coef - truth(name, "plain")[1].coef).max() > 0.01
