"""Default grids cover the range in which the fit changes, in any units and under constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import workbench as wb


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 12))
    return X, X[:, :5] @ [3.0, -2.0, 4.0, 1.0, -3.0] + rng.normal(size=100)


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
@pytest.mark.parametrize("column", [0, 9])
def test_one_column_in_huge_units_does_not_keep_the_others_out(rows, kind, column):
    X, y = rows
    X[:, column] *= 1e6
    assert wb.cross_validate(kind(X, y), grid=30, folds=4).mean.min() < 2  # the noise's is 1


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_ridge_grid_ignores_the_responses_units(rows, unit):
    X, y = rows
    plain, scaled = (wb.path(wb.ElasticNet(X, y * u, l1_ratio=0), 20) for u in (1, unit))
    assert_allclose(scaled.grid, plain.grid)
    assert np.mean((plain.predict(X)[:, -1] - y) ** 2) < 1.5


def test_a_curved_penalty_under_a_constraint_that_excludes_zero(rows):
    X, y = rows
    path = wb.path(wb.ElasticNet(X, y, equalities=(np.ones(12), 3)), 10)
    errors = np.mean((path.predict(X) - y[:, None]) ** 2, axis=0)
    assert errors[-1] < 1.5 < 20 < errors[0]


def test_the_dantzig_grid_ends_where_the_bounds_allow(rows):
    X, y = rows
    path = wb.path(wb.DantzigSelector(X, y, lower=0), 5)
    with pytest.raises(wb.InputError, match="infeasible"):
        wb.DantzigSelector(X, y, 0.99 * path.grid[-1], lower=0)


def test_folds_may_be_a_generator(rows):
    problem = wb.Lasso(*rows)
    by_generator = wb.cross_validate(problem, 5, KFold(4).split(rows[0]))
    assert_allclose(by_generator.mean, wb.cross_validate(problem, 5, KFold(4)).mean)


def test_the_exact_path_is_right_beside_a_rounded_copy_of_a_column(rows):
    X, y = rows
    problem = wb.Lasso(np.c_[X, np.round(2.54 * X[:, 0], 6)], y)
    exact = wb.exact_path(problem)
    for penalty in np.geomspace(1, 1e-5, 12):
        assert wb.certify(problem.at(penalty), exact.coef_at(penalty), tol=1e-7).optimal
        assert exact.radius_at(penalty) == pytest.approx(wb.solve(problem.at(penalty)).radius, 1e-3)
