"""The columns' statistics, and products with chosen columns, in every layout and in blocks."""

import numpy as np
import pytest
from scipy import sparse

import workbench as wb
from problems.data import matrices
from workbench.certificates.bound import linear_map

rng = np.random.default_rng(0)
X = (2 + rng.normal(size=(50, 203))) * (rng.uniform(size=(50, 203)) < 0.3)
X[:, 5], X[:, 6], X[:, -1] = 1e6 + rng.normal(size=50), 3.0, 0.0
y = rng.normal(size=50)


@pytest.fixture(params=[np.asfortranarray, np.ascontiguousarray, sparse.csc_array])
def layout(request):
    return request.param


@pytest.fixture(autouse=True, params=[300, 10**6], ids=["in blocks", "whole"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(matrices, "SPARSE_BLOCK", request.param)
    for module in (matrices, linear_map):
        monkeypatch.setattr(module, "CACHED_CELLS", request.param)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, np.arange(50.0)], ids=["even", "weighted"])
def test_the_statistics_are_those_of_the_formed_matrix(layout, intercept, weights):
    given = layout(X.copy())
    data = wb.Lasso(given, y, weights=weights, intercept=intercept).design
    w = np.full(50, 1 / 50) if weights is None else weights / weights.sum()
    centred = X - w @ X
    A = np.sqrt(w)[:, None] * (centred if intercept else X)
    close = {"rtol": 1e-9, "atol": 1e-9}
    np.testing.assert_allclose(data.means, w @ X, **close)
    np.testing.assert_allclose(data.spreads, np.sqrt(w @ centred**2), **close)
    np.testing.assert_allclose(data.norms, np.linalg.norm(A, axis=0), **close)
    np.testing.assert_allclose(
        data.null_correlations, (np.sqrt(w) * (y - intercept * w @ y)) @ A, **close
    )
    np.testing.assert_allclose(data.gram, A.T @ A, **close)
    assert data.spreads[6] == 0
    assert (sparse.csc_array(given).toarray() == X).all()


@pytest.mark.parametrize("points", [1, 3])
@pytest.mark.parametrize("count", [0, 14, 200])
def test_products_with_chosen_columns(layout, points, count):
    rng, chosen = np.random.default_rng(count), np.arange(count)
    data = wb.Lasso(layout(X), y).design
    x, u = rng.normal(size=(points, count)), rng.normal(size=(points, 50))
    products = linear_map.LinearMap(data, 1)
    centred = (X - X.mean(axis=0))[:, chosen]
    fitted = products.fitted(x, chosen) - (x @ data.centres[chosen])[:, None]
    np.testing.assert_allclose(fitted, x @ centred.T, atol=1e-8)
    np.testing.assert_allclose(products.correlations(u, chosen), u @ centred / 50**0.5, atol=1e-8)
