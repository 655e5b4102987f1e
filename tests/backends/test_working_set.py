"""The working-set loop on inputs large enough for screening, against scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet, lars_path

import workbench as wb
from workbench.backends.candidate import Deadline
from workbench.backends.native import screening, separable, solver
from workbench.backends.native.active_set import engine as active_set
from workbench.backends.native.descent import engine as descent


def design(kind, rng):
    if kind == "sparse":
        return sparse.random_array((300, 30_000), density=0.05, rng=rng, format="csc")
    X = rng.normal(size=(3000, 150) if kind == "tall" else (150, 3000))
    if kind == "few factors":
        X = 0.5 * X + rng.normal(size=(150, 6)) @ rng.normal(size=(6, 3000))
    if kind == "heavy tails":
        X = rng.standard_t(2.5, size=X.shape)
    return X if kind == "row-major" else np.asfortranarray(X)


def draw(kind, signals=12):
    rng = np.random.default_rng(0)
    X = design(kind, rng)
    signal = X[:, :signals] @ rng.normal(size=signals)
    y = signal + 0.3 * signal.std() * rng.normal(size=len(signal))
    top = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return X, y, top * np.geomspace(0.99, 0.04, 40)


def by_lars(X, y, grid):
    X = X.toarray() if sparse.issparse(X) else X
    knots, _, coefs = lars_path(X - X.mean(0), y - y.mean(), method="lasso", alpha_min=grid[-1])
    truth = np.zeros((len(grid), X.shape[1]))
    for j in np.flatnonzero(coefs.any(axis=1)):
        truth[:, j] = np.interp(grid, knots[::-1], coefs[j, ::-1])
    return truth


@pytest.fixture
def starts(monkeypatch):
    """Every start of the solver. A second one means that a certificate refused an answer."""
    made, start = [], solver.Native.__init__

    def counted(self, *arguments, **keywords):
        made.append(self)
        start(self, *arguments, **keywords)

    monkeypatch.setattr(solver.Native, "__init__", counted)
    return made


@pytest.mark.parametrize(
    "kind", ["plain", "row-major", "few factors", "heavy tails", "sparse", "tall"]
)
def test_both_forms_agree_with_lars_at_the_first_attempt(kind, starts):
    X, y, grid = draw(kind, signals=100 if kind == "tall" else 12)
    truth = by_lars(X, y, grid)
    radii = np.abs(truth).sum(axis=1)
    for path in wb.path(wb.Lasso(X, y), grid), wb.path(wb.ConstrainedLasso(X, y), radii):
        assert_allclose([path.coef(k) for k in range(len(grid))], truth, atol=1e-6)
        assert_allclose(path.penalties, grid, rtol=1e-6)
    for problem in wb.Lasso(X, y, grid[-1]), wb.ConstrainedLasso(X, y, radii[-1]):
        assert_allclose(wb.solve(problem).coef, truth[-1], atol=1e-6)
    assert len(starts) == 4


@pytest.mark.parametrize("points", [1, 10])
def test_a_violator_that_screening_overlooks_is_found_by_the_certificate(
    points, starts, monkeypatch
):
    X, y, grid = draw("plain")
    grid, expect = grid[-points:], screening.most_expected
    monkeypatch.setattr(screening, "most_expected", lambda *a: expect(*a) * (len(starts) > 1))
    monkeypatch.setattr(separable, "FEW_VIOLATORS", np.inf)  # so that it always asks the screen
    path = wb.path(wb.Lasso(X, y), grid, "native")
    assert len(starts) > 1
    assert_allclose(path.coefs, by_lars(X, y, grid), atol=1e-8)


@pytest.mark.parametrize("kind", ["plain", "sparse"])
def test_weights_and_a_blocked_sign_are_screened_for(kind, starts):
    X, y, grid = draw(kind)
    weights = np.random.default_rng(1).uniform(0.2, 2, len(y))
    path = wb.path(wb.Lasso(X, y, weights=weights, lower=0), grid)
    peer = ElasticNet(alpha=grid[-1], l1_ratio=1, positive=True, tol=1e-13, max_iter=10**5)
    assert_allclose(path.coef(len(grid) - 1), peer.fit(X, y, weights).coef_, atol=1e-6)
    assert len(starts) == 1


def test_an_elastic_net_keeps_its_factor_between_lams_and_stays_exact(starts, monkeypatch):
    monkeypatch.setattr("workbench.backends.native.plan.has_outgrown_factor", lambda *_: False)
    rng = np.random.default_rng(2)
    X = rng.normal(size=(500, 700))
    y = X @ rng.normal(size=700) / 25
    grid = np.geomspace(0.03, 0.01, 30)
    path = wb.path(wb.ElasticNet(X, y, l1_ratio=0.3), grid)
    assert path.support_sizes.min() > 300
    assert max(certificate.stationarity for certificate in path.certificates) < 1e-12
    for k in (7, 18, 29):
        peer = ElasticNet(alpha=grid[k], l1_ratio=0.3, tol=1e-14, max_iter=10**5)
        assert_allclose(path.coefs[k], peer.fit(X, y).coef_, atol=1e-9)
    assert len(starts) == 1


def test_radii_may_repeat_start_at_zero_and_end_slack():
    X, y, grid = draw("plain")
    truth = by_lars(X, y, grid)[20]
    radius = np.abs(truth).sum()
    path = wb.path(wb.ConstrainedLasso(X, y), [0, radius, radius, 100 * radius], "native")
    assert not path.coefs[0].any()
    assert_allclose(path.coefs[1:3], [truth, truth], atol=1e-8)
    assert_allclose(path.predict(X)[:, 3], y, atol=1e-8)


@pytest.mark.parametrize("seed", [2, 4, 5])
def test_nearly_orthogonal_columns_are_not_overlooked(seed, starts):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((50_000, 1000), density=0.01, rng=rng, data_sampler=rng.standard_normal)
    signal = X.tocsc()[:, :20] @ rng.normal(size=20)
    path = wb.path(wb.Lasso(X, signal + 0.3 * signal.std() * rng.normal(size=len(signal))))
    assert path.support_sizes[-1] > 100
    assert len(starts) == 1


@pytest.mark.parametrize("has_groups", [False, True])
def test_an_engine_stops_between_lams_once_time_is_up(has_groups, monkeypatch):
    X, y, _ = draw("tall")
    problem = wb.GroupLasso(X, y, groups=np.arange(150) // 3) if has_groups else wb.Lasso(X, y)
    deadline, calls = Deadline(None), []
    module, name = (descent, "descend") if has_groups else (active_set, "solve_lams")
    kernel = getattr(module, name)

    def expiring(*arguments):
        calls.append(deadline.expire())
        return kernel(*arguments)

    monkeypatch.setattr(module, name, expiring)
    solver.Native(problem, 1e-8, deadline, sweeping=True).propose(np.geomspace(1e-7, 1e-9, 100))
    assert 1 <= len(calls) <= 3


def test_a_tall_group_lasso_with_every_group_in_play_needs_under_one_copy_of_x(starts):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40_000, 120))
    y = X @ rng.normal(size=120) + rng.normal(size=len(X))
    problem = wb.GroupLasso(X, y, 0.05, groups=np.arange(120) // 3)
    wb.solve(problem.on_rows(np.arange(2000)))  # so that compiling is not counted
    tracemalloc.start()
    coef = wb.solve(problem).coef
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    correlations, groups = (
        (X.T @ (y - y.mean() - (X - X.mean(0)) @ coef)) / len(y),
        coef.reshape(-1, 3),
    )
    directions = groups / np.linalg.norm(groups, axis=1, keepdims=True)
    assert_allclose(correlations, 0.05 * 3**0.5 * directions.ravel(), atol=1e-8)
    assert len(starts) == 2
