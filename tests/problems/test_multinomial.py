"""The multinomial loss: its labels, its intercepts, and when its answer is the only one."""

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from loss_truth import case_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import workbench as wb

X, CODES = load_iris(return_X_y=True)
SPECIES = np.array(["setosa", "versicolor", "virginica"])[CODES]


def test_ridge_agrees_with_scikit_learn():
    fit = wb.solve(wb.ElasticNet(X, SPECIES, 0.02, 0, loss="multinomial"))
    theirs = LogisticRegression(C=1 / (150 * 0.02), solver="newton-cholesky", tol=1e-12)
    theirs.fit(X, SPECIES)
    assert_allclose(fit.coef, theirs.coef_.T, atol=1e-6)
    assert_allclose(fit.predict(X), theirs.predict_proba(X), atol=1e-7)
    assert_array_equal(fit.predict(X, "class"), theirs.predict(X))
    assert list(fit.to_frame()) == list(theirs.classes_)


def test_a_categorical_keeps_its_own_order():
    order = ["virginica", "unseen", "setosa", "versicolor"]
    fit = wb.solve(wb.Lasso(X, pd.Categorical(SPECIES, order), 0.05, loss="multinomial"))
    usual = wb.solve(wb.Lasso(X, CODES, 0.05, loss="multinomial"))
    assert list(fit.to_frame()) == ["virginica", "setosa", "versicolor"]
    assert_allclose(fit.coef, usual.coef[:, [2, 0, 1]], atol=1e-7)


@pytest.mark.parametrize("backend", ["native", "clarabel"])
@pytest.mark.parametrize("origin", [0, 1e5])
def test_the_intercepts_sum_to_zero_and_any_shift_of_them_is_as_good(origin, backend):
    problem = wb.Lasso(X + origin, SPECIES, 0.05, loss="multinomial")
    fit = wb.solve(problem, backend)
    for intercept in (fit.intercept, fit.raw.intercept, wb.path(problem, [0.05]).intercepts[0]):
        assert abs(intercept.sum()) < 1e-14 * np.abs(intercept).max()
    assert wb.certify(problem, fit.coef, fit.intercept + 7).optimal
    assert not wb.certify(problem, fit.coef, fit.intercept + np.array([0.01, 0, 0])).optimal


def test_two_classes_are_logistic_regression_and_can_share_it_out_in_any_way():
    case = case_of("logistic", "lasso")
    logistic = wb.solve(case.problem())
    fit = wb.solve(wb.Lasso(case.X, case.y, case.value, loss="multinomial"))
    assert_allclose(fit.coef @ [-1, 1], logistic.coef, atol=1e-7)
    assert (logistic.certificate.unique, fit.certificate.unique) == (True, False)


@pytest.mark.parametrize("classes", [3, 4, 5, 6])
def test_unique_is_false_just_where_a_row_has_no_single_median(classes):
    """Shifting a row of coefficients changes only the penalty, which a median minimises."""
    verdicts = set()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(90, 2))
        y = (X @ rng.normal(size=(2, classes)) + rng.gumbel(size=(90, classes))).argmax(axis=1)
        fit = wb.solve(wb.Lasso(X, y, 0.1 / 2**seed, loss="multinomial"))
        rows, count = np.sort(fit.coef), fit.coef.shape[1]
        assert fit.certificate.unique == (rows[:, (count - 1) // 2] == rows[:, count // 2]).all()
        verdicts.add(fit.certificate.unique)
    assert verdicts == {True, classes % 2 == 1}


def test_an_unpenalised_column_is_never_unique_but_a_penalty_across_the_classes_is():
    free = wb.Lasso(X, SPECIES, 0.05, loss="multinomial", penalty_factors=[1, 0, 1, 1])
    assert wb.solve(free).certificate.unique is False
    grouped = wb.solve(wb.GroupLasso(X, SPECIES, 0.05, loss="multinomial"), tol=1e-12)
    assert grouped.certificate.unique
    assert_allclose(grouped.coef.sum(axis=1), 0, atol=1e-9)


def test_a_class_of_tiny_weight_gets_its_own_intercept():
    weights = np.array([1, 1e-12, 2])[CODES]
    fit = wb.solve(wb.Lasso(X, SPECIES, 10, loss="multinomial", weights=weights))
    assert_allclose(fit.predict(X[:1])[0], np.array([1, 1e-12, 2]) / 3, rtol=1e-9)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["setosa"] * 150, {}, "only one class, 'setosa'"),
        (SPECIES, {"weights": CODES}, "No row of class 'setosa' has any weight"),
        ([*SPECIES[1:], None], {}, "missing label"),
        (np.eye(3)[CODES], {}, "one label per row"),
        (X[:, 0] + np.arange(150) / 1e4, {}, "150 classes"),
        (SPECIES, {"offset": np.zeros((150, 2))}, "offset"),
        (SPECIES, {"loss": "logistic"}, "multinomial"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(wb.InputError, match=message):
        wb.Lasso(X, y, 0.1, **{"loss": "multinomial"} | options)


@pytest.mark.parametrize(
    ("kind", "first"),
    [(pl.Categorical, "setosa"), (pl.Enum(["virginica", "setosa", "versicolor"]), "virginica")],
)
def test_labels_may_be_a_polars_categorical_or_enum(kind, first):
    fit = wb.solve(wb.Lasso(X, pl.Series(SPECIES).cast(kind), 0.02, loss="multinomial"))
    assert fit.to_frame().columns[0] == first
    assert_array_equal(fit.predict(X[::50], "class"), SPECIES[::50])


def test_labels_that_are_dates_come_back_as_dates():
    days = (np.datetime64("2020-01-01") + CODES).astype("datetime64[ns]")
    fit = wb.solve(wb.Lasso(X, days, 0.02, loss="multinomial"))
    assert_array_equal(fit.predict(X[::50], "class"), days[::50], strict=True)


def test_labels_under_the_default_loss_are_refused_with_the_losses_that_take_them():
    with pytest.raises(wb.InputError, match='loss="multinomial"'):
        wb.Lasso(X, SPECIES, 0.02)


@pytest.mark.parametrize("seed", [3, 4, 12])
def test_constraints_settle_what_the_classes_share_on_an_unpenalised_column(seed):
    rng, K = np.random.default_rng(seed), 2 + seed % 2
    X = rng.normal(size=(60, 6))
    y, G = (X[:, :K] + rng.gumbel(size=(60, K))).argmax(axis=1), rng.normal(size=(2, 6))
    options = {"penalty_factors": np.arange(6) > 0, "inequalities": (G, [0, 0.1])}
    fit = wb.solve(wb.ElasticNet(X, y, 0.03, loss="multinomial", **options), "native")

    B = cp.Variable((7, K))
    eta, mix = np.c_[X, np.ones(60)] @ B, cp.sum(cp.abs(B[1:6]) / 2 + B[1:6] ** 2 / 4)
    loss = cp.mean(cp.log_sum_exp(eta, axis=1) - eta[np.arange(60), y])
    model = cp.Problem(cp.Minimize(loss + 0.03 * mix), [G @ B[:6] <= np.c_[[0, 0.1]]])
    assert fit.objective == pytest.approx(model.solve(cp.CLARABEL), abs=1e-7)
