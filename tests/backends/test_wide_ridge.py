"""A wide elastic net's path is solved for its residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import workbench as wb
from workbench.backends.native import wide_ridge

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 500))
y = X[:, :10] @ rng.normal(size=10) + rng.normal(size=30)
GRID = np.geomspace(30, 1, 24)


@pytest.fixture
def outcomes(monkeypatch):
    """Whether each call of the engine succeeded."""
    seen, solve = [], wide_ridge.WideRidge.solve

    def watched(*arguments):
        seen.append((found := solve(*arguments)) is not None)
        return found

    monkeypatch.setattr(wide_ridge.WideRidge, "solve", watched)
    return seen


@pytest.mark.parametrize("positive", [False, True])
def test_it_agrees_with_scikit_learn(positive, outcomes):
    weights = np.arange(30) % 4
    problem = wb.ElasticNet(X, y, l1_ratio=0.002, weights=weights, lower=0 if positive else None)
    path = wb.path(problem, GRID)
    peer = ElasticNet(GRID[-1], l1_ratio=0.002, positive=positive, tol=1e-13, max_iter=10**5)
    assert outcomes and all(outcomes)
    assert_allclose(path.coef(23), peer.fit(X, y, weights).coef_, atol=1e-8)


@pytest.mark.parametrize(("steps", "last"), [(1, 1.0), (60, 1e-9)])
def test_descent_takes_over_if_it_is_slow_or_the_ridge_is_weak(steps, last, outcomes, monkeypatch):
    monkeypatch.setattr(wide_ridge, "MOST_STEPS", steps)
    path = wb.path(wb.ElasticNet(X, y, l1_ratio=0), np.r_[GRID[:-1], last])
    A = X - X.mean(axis=0)
    ridge = A.T @ np.linalg.solve(A @ A.T + 30 * last * np.eye(30), y - y.mean())
    assert outcomes.count(False) == 1
    assert_allclose(path.coef(23), ridge, atol=1e-5)
