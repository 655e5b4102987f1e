"""The relaxed lasso, excluded columns, and cross-validation over more than the penalty."""

import pickle

import numpy as np
import pandas as pd
import pytest
from regression_truth import draw
from scipy import optimize, sparse
from sklearn import linear_model

import workbench as wb


def least_squares(X, y, support, w=None):
    root = np.ones(len(y)) if w is None else np.sqrt(w)
    found = np.linalg.lstsq(np.c_[np.ones(len(y)), X[:, support]] * root[:, None], (y.T * root).T)[
        0
    ]
    coef = np.zeros((X.shape[1], *y.shape[1:]))
    coef[support] = found[1:]
    return coef, found[0]


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ElasticNet, wb.SqrtLasso, wb.DantzigSelector])
@pytest.mark.parametrize("gamma", [0, 0.3, 1])
def test_it_blends_the_fit_with_least_squares_on_its_support(kind, gamma):
    X, y = draw(0, 40, 15)
    w, offset = np.r_[0, np.linspace(1, 3, 39)], np.cos(np.arange(40))
    fit = wb.solve(kind(X, y + 1e3, 0.25, weights=w, offset=offset, standardize=True))
    coef, intercept = least_squares(X, y + 1e3 - offset, fit.support, w)
    relaxed = pickle.loads(pickle.dumps(wb.relax(fit, gamma)))
    np.testing.assert_allclose(relaxed.coef, gamma * fit.coef + (1 - gamma) * coef, atol=1e-9)
    assert relaxed.intercept == pytest.approx(gamma * fit.intercept + (1 - gamma) * intercept)
    assert list(relaxed.support) == list(fit.support) and relaxed.certificate.optimal
    residual = y + 1e3 - relaxed.predict(X, offset=offset)
    assert relaxed.objective == pytest.approx(w @ residual**2 / w.sum() / 2)
    assert relaxed.penalty == fit.penalty and "Relaxed" in str(relaxed)


def test_the_refit_keeps_the_loss_the_bounds_and_the_responses():
    X, y = draw(1, 80, 10, noise=2)
    fit = wb.solve(wb.Lasso(sparse.csr_array(X), y > 3, 0.05, loss="logistic"))
    peer = linear_model.LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky")
    peer.fit(X[:, fit.support], y > 3)
    np.testing.assert_allclose(wb.relax(fit).coef[fit.support], peer.coef_[0], rtol=1e-6)

    fit = wb.solve(wb.ConstrainedLasso(X, y, 2.5, upper=1.5, intercept=False))
    bounded = optimize.lsq_linear(X[:, fit.support], y, (-np.inf, 1.5), "bvls")
    np.testing.assert_allclose(wb.relax(fit).coef[fit.support], bounded.x, atol=1e-9)

    fit = wb.solve(wb.Lasso(X, y, 0.4, equalities=(np.ones(10), 1)))
    assert wb.relax(fit, 0.5).coef.sum() == pytest.approx(1)

    Y = np.c_[y, X[:, 5] + np.sin(y)]
    fit = wb.solve(wb.GroupLasso(X, Y, 0.6))
    np.testing.assert_allclose(wb.relax(fit).coef, least_squares(X, Y, fit.support)[0], atol=1e-7)


def test_an_empty_model_stays_as_it_is():
    X, y = draw(0)
    relaxed = wb.relax(wb.solve(wb.Lasso(X, y, 100)))
    assert not relaxed.coef.any() and relaxed.intercept == pytest.approx(y.mean())


def test_what_has_no_refit_is_refused():
    X, y = draw(0, 10, 30)
    with pytest.raises(wb.InputError, match="10 rows cannot fit"):
        wb.relax(wb.solve(wb.ElasticNet(X, y, 0.1, 0.01)))
    with pytest.raises(wb.InputError, match="refit on the support has no minimiser"):
        wb.relax(wb.solve(wb.Lasso(X, y > 3, 0.01, loss="logistic")))
    with pytest.raises(wb.Unsupported, match="cannot be relaxed"):
        wb.relax(wb.solve(wb.GeneralizedLasso(X, y, 0.1, wb.differences(30))))
    with pytest.raises(wb.InputError, match="gamma"):
        wb.relax(wb.solve(wb.Lasso(X, y, 1)), 1.5)


def test_relaxed_cross_validation_matches_a_loop_over_scikit_learn():
    X, y = draw(2, 45, 20)
    grid, labels = np.array([9.0, 1.0, 0.5, 0.2, 0.05]), np.arange(45) % 3
    found = wb.cross_validate(wb.Lasso(X, y), grid, labels, relax=True)
    gammas, predictions = np.array([1, 0.75, 0.5, 0.25, 0]), np.empty((5, 5, 45))
    for fold, (k, lam) in ((fold, point) for fold in range(3) for point in enumerate(grid)):
        train = labels != fold
        lasso = linear_model.Lasso(lam, tol=1e-13, max_iter=10**5).fit(X[train], y[train])
        coef, intercept = least_squares(X[train], y[train], lasso.coef_.nonzero()[0])
        ends = lasso.predict(X[~train]), X[~train] @ coef + intercept
        predictions[:, k, ~train] = np.c_[gammas, 1 - gammas] @ ends
    errors = ((predictions - y) ** 2).mean(axis=2)
    np.testing.assert_allclose(found.to_frame()["mean"].to_numpy(), errors.ravel(), rtol=1e-7)
    which, point = np.unravel_index(errors.argmin(), errors.shape)
    assert (found.gamma, found.best_index) == (gammas[which], point) and found.gamma < 1
    np.testing.assert_allclose(found.predictions, predictions[which].T, atol=1e-7)
    again = wb.relax(wb.solve(wb.Lasso(X, y, grid[point])), found.gamma)
    np.testing.assert_allclose(found.best.coef, again.coef)
    assert f"gamma {found.gamma:g}" in str(found)


def test_a_support_that_separates_the_classes_is_never_chosen_for_relaxing():
    X, y = draw(3, 40, 30)
    found = wb.cross_validate(wb.Lasso(X, y > 3, loss="logistic"), 8, 3, relax=[0.5])
    assert np.isinf(found.mean[-1]) and np.isfinite(found.mean[found.best_index])
    assert found.best.gamma == 0.5 and found.best.certificate.optimal


@pytest.mark.parametrize(
    "kind, more", [(wb.ElasticNet, {}), (wb.GroupLasso, {"groups": [0, 1] * 6})]
)
def test_the_l1_ratio_is_chosen_on_the_same_folds(kind, more):
    X, y = draw(4, 40, 12)
    ratios = [0.1, 1.0, 0.6]
    found = wb.cross_validate(kind(X, y, **more), 8, 4, l1_ratio=ratios)
    alone = [wb.cross_validate(kind(X, y, l1_ratio=ratio, **more), 8, 4) for ratio in ratios]
    best = min(alone, key=lambda each: each.mean.min())
    assert found.l1_ratio == best.l1_ratio == found.path.problem.l1_ratio
    np.testing.assert_allclose(found.best.coef, best.best.coef)
    for curve, each in zip(found.curves, alone, strict=True):
        np.testing.assert_allclose(curve.mean, each.mean)
    with pytest.raises(wb.InputError, match="Lasso has no l1_ratio"):
        wb.cross_validate(wb.Lasso(X, y), l1_ratio=ratios)


@pytest.mark.parametrize(
    "kind",
    [
        *(wb.Lasso, wb.ConstrainedLasso, wb.ElasticNet, wb.SqrtLasso, wb.GroupLasso),
        *(wb.DantzigSelector, wb.BasisPursuit),
    ],
)
def test_an_infinite_factor_is_the_same_as_dropping_the_column(kind):
    X, y = draw(5, 30, 8)
    factors = np.array([np.inf, 1, 2, 0.5, np.inf, 1, 1, 3])
    kept, groups = np.isfinite(factors), np.array([0, 0, 0, 1, 1, 2, 2, 2])

    def declared(columns):
        more = {"groups": groups[columns]} if kind is wb.GroupLasso else {}
        return kind(X[:, columns], y, penalty_factors=factors[columns], **more)

    found, truth = wb.path(declared(np.arange(8)), 5), wb.path(declared(kept), 5)
    np.testing.assert_allclose(found.grid, truth.grid, rtol=1e-7)
    np.testing.assert_allclose(found.coefs[:, kept], truth.coefs, atol=1e-6)
    assert not found.coefs[:, ~kept].any() and "bounds" not in str(found)


def test_the_adaptive_lasso_is_one_line():
    X, y = draw(6, 60, 12)
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    first = wb.solve(wb.Lasso(frame, y, 0.03))
    with np.errstate(divide="ignore"):
        factors = 1 / np.abs(first.coef)
    fit = wb.solve(wb.Lasso(frame, y, 0.03, penalty_factors=factors))
    peer = linear_model.Lasso(0.03, tol=1e-13).fit(X * np.abs(first.coef), y)
    np.testing.assert_allclose(fit.coef, peer.coef_ * np.abs(first.coef), atol=1e-8)
    assert len(first.support) > 4 and list(fit.support) == [0, 1, 2, 3]
    with pytest.raises(wb.InputError, match="leave zero out"):
        wb.Lasso(frame, y, penalty_factors={"a": np.inf}, lower={"a": 1})
    for wrong in (np.nan, -np.inf):
        with pytest.raises(wb.InputError, match="penalty_factors"):
            wb.Lasso(frame, y, penalty_factors={"a": wrong})
