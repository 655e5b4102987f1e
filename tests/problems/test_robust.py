"""The Huber and quantile losses, against models that are written out apart from the library."""

import os
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import linprog

import workbench as wb

GROUPS = np.arange(6) // 2


def data(seed=0, n=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    return X, X[:, :3] @ [2, -1, 0.5] + rng.standard_t(2, n)


def linear_program(X, y, level, penalty):
    """In the parts of the intercept, the coefficients and the residuals that have each sign."""
    n, d = X.shape
    A, shared = np.c_[np.ones(n), X, np.eye(n)], np.r_[0, np.full(d, penalty)]
    cost = np.r_[shared, np.full(n, level / n), shared, np.full(n, (1 - level) / n)]
    program = linprog(cost, A_eq=np.c_[A, -A], b_eq=y)
    parts = program.x.reshape(2, -1)
    return (parts[0] - parts[1])[1 : d + 1], program.fun, (cost, np.c_[A, -A])


ESTIMATORS = {
    "lasso": (wb.Lasso, {}, cp.norm1),
    "net": (wb.ElasticNet, {}, lambda b: cp.norm1(b) / 2 + cp.sum_squares(b) / 4),
    "group": (
        wb.GroupLasso,
        {"groups": GROUPS},
        lambda b: 2**0.5 * sum(cp.norm2(b[g == GROUPS]) for g in range(3)),
    ),
    "fused": (wb.GeneralizedLasso, {"D": wb.differences(6)}, lambda b: cp.norm1(cp.diff(b))),
    "ball": (wb.ConstrainedLasso, {}, None),
}


@pytest.mark.parametrize("has_options", [False, True])
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("loss", [wb.Huber(0.7), wb.Quantile(0.25)], ids=repr)
def test_fits_equal_a_model_in_cvxpy(loss, estimator, has_options):
    (X, y), (kind, options, norm) = data(), ESTIMATORS[estimator]
    y, weights, offset = np.round(y), np.ones(60), np.zeros(60)
    b, b0, constraints, value = cp.Variable(6), cp.Variable(), [], 0.1 if norm else 1.5
    if has_options:
        weights, offset = np.arange(60) % 3, np.arange(60) % 2
        constraints = [b <= 0.8, b[0] + b[1] == 0.1]
        options = options | {"upper": 0.8, "equalities": ([1, 1, 0, 0, 0, 0], 0.1)}
    r = y - offset - b0 - X @ b
    terms = cp.huber(r, 0.7) / 2 if isinstance(loss, wb.Huber) else cp.abs(r) / 2 - r / 4
    objective = weights @ terms / weights.sum() + (value * norm(b) if norm else 0)
    model = cp.Problem(cp.Minimize(objective), constraints + [cp.norm1(b) <= value] * (not norm))
    model.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)

    X = sparse.csc_array(X) if has_options else X
    problem = kind(X, y, value, loss=loss, weights=weights, offset=offset, **options)
    fit = wb.solve(problem)
    assert fit.objective == pytest.approx(model.value, rel=1e-8)
    assert wb.certify(problem, fit.coef).optimal
    assert wb.certify(problem, b.value, tol=1e-6).optimal
    assert not wb.certify(problem, fit.coef + np.eye(6)[5] / 20).optimal
    if estimator != "fused":
        assert not fit.coef[np.abs(b.value) < 1e-7].any()


@pytest.mark.parametrize("backend", ["auto", "highs"])
@pytest.mark.parametrize("loss", [wb.Huber(1.0), wb.Quantile(0.5)], ids=repr)
def test_one_huge_response_is_only_a_large_one(loss, backend):
    X, y = data()
    large, huge = (wb.Lasso(X, np.r_[size, y[1:]], 0.05, loss=loss) for size in (100, 1e12))
    fit = wb.solve(huge, backend)
    assert_allclose(fit.coef, wb.solve(large).coef, atol=1e-9)
    assert not wb.certify(huge, fit.coef * 1.001).optimal
    assert not wb.certify(huge, 0 * fit.coef).optimal
    assert not wb.certify(huge, fit.coef, fit.intercept + 0.2).optimal


def test_the_default_threshold_is_robust_equivariant_and_shared_by_the_folds():
    X, y = data()

    def threshold(y, rows=slice(None), **options):
        return wb.Lasso(X[rows], y[rows], loss="huber", **options).loss.threshold

    usual, counts = threshold(y), np.arange(60) % 3
    assert usual == pytest.approx(1.345 * stats.median_abs_deviation(y, scale="normal"), rel=1e-4)
    assert threshold(7 - 1e-6 * y) == pytest.approx(1e-6 * usual)
    assert threshold(np.where(y == y.max(), 1e12, y)) == pytest.approx(usual)
    assert threshold(y + X[:, 0], offset=X[:, 0]) == pytest.approx(usual)
    assert threshold(y, weights=counts) == pytest.approx(threshold(y, np.arange(60).repeat(counts)))
    assert min(threshold(1.0 * (y > 3)), threshold(0 * y), threshold(0 * y + 5)) > 0
    problem = wb.Lasso(X, y, 0.1, loss="huber")
    assert problem.on_rows(np.arange(20)).loss.threshold == usual
    assert f"{usual:.6g}" in str(wb.solve(problem))


@pytest.mark.parametrize(
    "kind, value", [(wb.Huber, 0), (wb.Huber, np.inf), *((wb.Quantile, v) for v in (0, 1, "0.5"))]
)
def test_settings_out_of_range_are_refused(kind, value):
    with pytest.raises(wb.InputError, match=r"threshold|level"):
        kind(value)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_constant_or_an_exact_response_is_fitted(loss):
    X, _ = data()
    fit = wb.solve(wb.Lasso(X, np.full(60, 0.1), 0.1, loss=loss))
    assert not fit.coef.any()
    assert fit.intercept == pytest.approx(0.1)
    assert_allclose(wb.solve(wb.Lasso(X, X[:, 0], 0, loss=loss)).coef, np.eye(6)[0], atol=1e-12)


@pytest.mark.parametrize("backend", ["clarabel", "highs", "ecos", "scs"])
@pytest.mark.parametrize("level", [1e-4, 0.37, 0.99])
def test_every_backend_ends_on_the_linear_programs_vertex(backend, level):
    X, y = data()
    penalty = min(level, 1 - level) / 4
    fit = wb.solve(wb.Lasso(X, y, penalty, loss=wb.Quantile(level)), backend)
    coef = linear_program(X, y, level, penalty)[0]
    assert_allclose(fit.coef, coef, rtol=1e-9)  # which holds at a zero only if it is exact


@pytest.mark.skipif("WORKBENCH_REFERENCE_DATA" not in os.environ, reason="needs reference data")
@pytest.mark.parametrize("level", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("penalty", [0, 1e-3, 1e-2])
def test_barro_and_lees_growth_data(level, penalty):
    table = pd.read_csv(Path(os.environ["WORKBENCH_REFERENCE_DATA"]) / "barro.csv").to_numpy()
    X, y = table[:, 1:], table[:, 0]
    fit = wb.solve(wb.Lasso(X, y, penalty, loss=wb.Quantile(level)))
    coef, objective, _ = linear_program(X, y, level, penalty)
    assert fit.objective == pytest.approx(objective, rel=1e-10)
    assert_allclose(fit.coef, coef, rtol=1e-8)


@pytest.mark.parametrize("estimator", ["lasso", "net", "group"])
@pytest.mark.parametrize("first, unit", [(0, 1e5), (1e12, 1)])
def test_a_grid_starts_just_at_the_empty_model_despite_ties(estimator, first, unit):
    (X, y), (kind, options, _) = data(), ESTIMATORS[estimator]
    problem = kind(X, np.r_[first, unit * np.round(y[1:] / 2)], loss="quantile", **options)
    path = wb.path(problem, 2)
    assert not path.coef(0).any()
    assert wb.solve(problem.at(0.99 * path.penalties[0])).coef.any()


@pytest.mark.parametrize("seed", range(20))
def test_uniqueness_agrees_with_the_extent_of_the_optimal_face(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, size=(8, 2)) * 1.0, rng.integers(4, size=8) * 1.0
    penalty = [0, 1 / 16, 0.1, 1][seed % 4]
    _, least, (cost, A) = linear_program(X, y, 0.5, penalty)
    directions = np.c_[np.eye(3, 11), -np.eye(3, 11)]
    ends = [
        [linprog(s * c, cost[None], [least + 1e-11], A, y).fun for s in (1, -1)] for c in directions
    ]
    fit = wb.solve(wb.Lasso(X, y, penalty, loss="quantile"))
    assert fit.certificate.unique == (np.abs(np.sum(ends, axis=1)).max() < 1e-6)


def test_huber_is_not_unique_where_a_column_meets_only_large_residuals():
    X, y = data()
    assert wb.solve(wb.Lasso(X, y, 0, loss=wb.Huber(1))).certificate.unique
    X[:, 5], y[:2] = np.arange(60) < 2, [50, -50]
    assert wb.solve(wb.Lasso(X, y, 0, loss=wb.Huber(1))).certificate.unique is False


@pytest.mark.parametrize("scale", [1, 1e30])
def test_an_unpenalised_constant_column_stays_out_of_a_quantile_fit(scale):
    X, y = data()
    options = {"loss": "quantile", "standardize": True, "weights": np.arange(60) % 4}
    fit = wb.solve(wb.Lasso(scale * np.c_[X, np.full(60, 3.3)], y, 0.01, **options))
    without = wb.solve(wb.Lasso(X, y, 0.01, **options))
    assert_allclose(scale * fit.coef, np.r_[without.coef, 0], rtol=1e-8)
    assert fit.intercept == pytest.approx(without.intercept)
