"""The native simplex method, against SciPy's `linprog`."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from linear_truth import KINDS, SHAPES, awkward, declared, optimum
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
from workbench.backends.native.linear import basis, kinked, limited, simplex

CASES = [(seed, *case) for seed, case in enumerate(product(KINDS, SHAPES, [(30, 8), (14, 30)]))]


@pytest.fixture(autouse=True)
def tiny_working_sets(monkeypatch):
    """So that small problems take the rounds that large ones do."""
    for module in (simplex, limited):
        monkeypatch.setattr(module, "LEAST_ADMITTED", 3)
    monkeypatch.setattr(kinked, "NEAR_ROWS", 5)
    monkeypatch.setattr(kinked, "LEAST_CELLS", 200)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("seed", "kind", "shape", "size"), CASES)
def test_awkward_data_with_any_options(seed, kind, shape, size):
    X, y, value, options = awkward(seed, kind, shape, *size)
    best, stored = optimum(kind, X, y, value, options), X if seed % 3 else sparse.csr_array(X)
    if best is None:
        with pytest.raises(wb.InputError, match="infeasible"):
            wb.solve(declared(kind, stored, y, value, options))
        return
    fit = wb.solve(declared(kind, stored, y, value, options))
    assert fit.backend == "native"
    assert fit.objective == pytest.approx(best, rel=1e-8, abs=1e-10)
    assert np.abs(fit.coef[fit.support]).min(initial=1.0) > 1e-8
    assert wb.certify(fit.problem, fit.coef, fit.intercept).optimal


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("shape", ["gaussian", "discrete"])
def test_each_point_of_a_path(kind, shape):
    X, y, _, _ = awkward(5, kind, shape, 25, 20)
    path = wb.path(declared(kind, X, y, None, {}), 12)
    assert (path.backend, path.notes) == ("native", ())
    assert not path.coef(0).any()
    for k in (1, 6, 11):
        best = optimum(kind, X, y, path.grid[k], {})
        assert path.certificates[k].objective == pytest.approx(best, rel=1e-8, abs=1e-10)


def test_a_sparse_fit_too_dense_for_a_tableau_moves_on_and_keeps_exact_zeros(monkeypatch):
    X = sparse.eye_array(12, format="csr")[np.arange(60) % 12]
    y = X @ np.r_[5.0, -5.0, np.zeros(10)] + np.sin(np.arange(60))
    problem = declared("quantile", X, y, 0.012, {})
    usual = wb.solve(problem)
    monkeypatch.setattr(basis, "MOST_CELLS", 0)
    monkeypatch.setattr(kinked, "MOST_COLUMNS", 0)
    fit = wb.solve(problem)
    assert (usual.backend, fit.backend) == ("native", "clarabel")
    assert list(fit.support) == list(usual.support)
    assert "clarabel had to take over" in wb.path(problem, [0.012, 0.01]).notes[-1]


def test_the_dantzig_selector_holds_no_gram_matrix():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 6_000))
    problem = wb.DantzigSelector(X, X[:, 0] + 0.1 * rng.normal(size=20), 0.05)
    coef = wb.solve(problem).coef  # whatever must be loaded or compiled is so now
    tracemalloc.start()
    assert wb.solve(problem).certificate.unique
    assert wb.certify(problem, coef).optimal
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes  # the Gram matrix has 300 times as many


def test_a_dantzig_selector_with_a_copied_column_is_not_unique():
    X, y, _, _ = awkward(1, "dantzig", "gaussian", 30, 8)
    assert wb.solve(wb.DantzigSelector(X, y, 0.1)).certificate.unique is True
    assert wb.solve(wb.DantzigSelector(np.c_[X, X[:, 2]], y, 0.1)).certificate.unique is False


def test_a_large_dantzig_selector_finds_its_bounds_infeasible_when_it_is_solved():
    X = np.eye(3).repeat(2_400, axis=0)
    problem = wb.DantzigSelector(X, X @ [3.0, 0, 0], 0.1, intercept=False, upper=1.5)
    with pytest.raises(wb.InputError, match=r"infeasible.* is 0\.5000"):  # (3 - 1.5) / 3
        wb.solve(problem)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("backend", ["clarabel", "highs"])
def test_a_named_conic_backend_gets_the_same_zeros(kind, backend):
    X, y, _, _ = awkward(2, kind, "gaussian", 14, 30)
    problem = declared(kind, X, y, {"pursuit": 0, "radius": 2}.get(kind, 0.1), {})
    native, conic = wb.solve(problem), wb.solve(problem, backend)
    assert list(conic.support) == list(native.support)
    assert_allclose(conic.raw.coef, native.coef, atol=1e-5)
