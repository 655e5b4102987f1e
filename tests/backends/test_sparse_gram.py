"""Tall, sparse designs are solved and checked on their sparse Gram matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
from workbench.backends.candidate import Deadline
from workbench.backends.native.backend import NativeBackend
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs

N = 1500


def table(levels):
    """Crossed and nested factors, a number far from zero, a constant, a zero and a repeat."""
    rng = np.random.default_rng(0)
    pupil, teacher = rng.integers(levels, size=(2, N))
    codes = [pupil, teacher, teacher % 5]
    one_hot = [sparse.csc_array((np.ones(N), (np.arange(N), code))) for code in codes]
    others = np.c_[rng.normal(20, 1, N), 1e6 + rng.normal(size=N), np.full(N, 3), np.zeros(N)]
    X = sparse.hstack([*one_hot, others, one_hot[2][:, [0]]], format="csc")
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=N)


def options(name, d):
    rng = np.random.default_rng(1)
    return {
        "plain": {},
        "standardised": {"standardize": True, "offset": rng.normal(size=N)},
        "weights": {"weights": rng.integers(3, size=N), "standardize": True},
        "factors": {"penalty_factors": np.r_[0, 0, rng.uniform(0.5, 2, d - 2)]},
        "bounds": {"lower": -0.3, "upper": np.r_[0, np.full(d - 1, 0.5)]},
    }[name]


@pytest.mark.parametrize("levels", [20, 250])  # for the active set, and for descent
@pytest.mark.parametrize("name", ["plain", "standardised", "weights", "factors", "bounds"])
def test_a_path_is_that_of_the_dense_design(levels, name):
    X, y = table(levels)
    given = options(name, X.shape[1])
    problem = wb.Lasso(X, y, **given)
    path, dense = wb.path(problem, 12), wb.Lasso(X.toarray(), y, **given)
    assert problem.design.tall_gram is not None and not path.notes
    for k in 3, 11:
        expected = wb.solve(dense.at(path.grid[k])).certificate.objective
        assert_allclose(path.certificates[k].objective, expected, rtol=1e-8)
        assert wb.certify(dense.at(path.grid[k]), path.coef(k)).optimal


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_units_do_not_matter(scale):
    X, y = table(250)
    usual, scaled = (wb.path(wb.ElasticNet(M, y, standardize=True), 9) for M in (X, X * scale))
    assert_allclose(scaled.coef(8) * scale, usual.coef(8), atol=1e-5)


def test_a_wrong_gram_matrix_vouches_for_nothing():
    """The answers are exact for a matrix that has one entry too large."""
    X, y = table(20)
    problem = wb.Lasso(X[:, :45], y)
    grid = wb.path(problem, 12).grid[4:]
    problem.design.cross_products[7, 7] *= 1.001
    ((_, found),) = NativeBackend("native", problem, 1e-8, Deadline(None)).sweep(grid)
    coefs = Coefs.of(found.coefs, found.columns)
    verdicts = [finding.optimal for finding in Checker(problem, 1e-8).judge(grid, coefs)]
    dense, thetas = wb.Lasso(X[:, :45].toarray(), y), coefs.on(np.arange(45))
    truth = [wb.certify(dense.at(lam), x).optimal for lam, x in zip(grid, thetas, strict=True)]
    assert verdicts == truth and not all(truth)


def test_columns_that_the_solver_never_formed_are_checked_on_the_rows():
    X, y = table(250)
    problem = wb.Lasso(X, y)
    path = wb.path(problem, 12)
    wb.solve(problem.at(path.grid[1]))  # which leaves the design only a few columns
    assert len(problem.design.gram_columns[0]) < path.support_sizes[-1]
    wrong = path.thetas.copy()
    wrong[-1, np.flatnonzero(wrong[-1] == 0)[0]] = 0.01
    findings = Checker(problem, 1e-8).judge(path.grid, Coefs.of(wrong))
    assert [finding.optimal for finding in findings] == [True] * 11 + [False]


@pytest.mark.parametrize("weights", [None, np.arange(N) % 3])
def test_the_columns_that_are_formed_are_those_of_the_gram_matrix(weights):
    """Words of Zipf's frequencies and either sign, so some sums cancel and the space must grow."""
    rng = np.random.default_rng(2)
    is_entry = rng.random((N, 400)) < 3 / np.arange(3, 403)
    X = is_entry * rng.choice([-1.0, 1.0], is_entry.shape)
    problem = wb.Lasso(sparse.csc_array(X), rng.normal(size=N), weights=weights)
    wb.path(problem, 12)
    members, formed = problem.design.gram_columns
    assert formed.nnz > 2 * is_entry.sum()
    assert_allclose(formed.toarray(), (X.T * problem.weights) @ X[:, members], atol=1e-14)


@pytest.mark.parametrize("name", ["standardised", "weights"])
@pytest.mark.parametrize("is_far", [False, True])  # a column far from zero, which is copied
def test_folds_that_share_the_rows_score_as_folds_fitted_apart(name, is_far):
    X, y = table(60)
    X = X if is_far else X[:, :126]
    given, labels = options(name, X.shape[1]), np.arange(N) % 3
    weights, grid = given.get("weights", np.ones(N)), np.geomspace(0.3, 0.01, 8)
    found = wb.cross_validate(wb.Lasso(X, y, **given), grid, labels)
    train, test, offset = labels != 0, labels == 0, given.get("offset", np.zeros(N))
    apart = wb.Lasso(X[train], (y - offset)[train], weights=weights[train], standardize=True)
    errors = wb.path(apart, grid).predict(X[test]) - (y - offset)[test, None]
    assert_allclose(found.fold_errors[0], np.average(errors**2, 0, weights[test]), rtol=1e-6)
