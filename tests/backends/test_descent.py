"""Coordinate descent by itself, where no second attempt can cover for it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn.linear_model import ElasticNet

import workbench as wb
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.compiled import Kernel
from workbench.backends.lanes import anywhere, by_lane, choose, clip, largest, reciprocal, single
from workbench.backends.native.descent import engine
from workbench.backends.native.descent.order import list_visits, new_order
from workbench.backends.native.descent.warm_starts import WarmStarts
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet

PRECISION = 2.5e-9
SIZES = [1, 2, 3, 4, 5, 7, 1, 9, 4, 4] * 3  # of groups, with every remainder by four


def draw(n, d, shared=0.0, density=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) + shared * rng.normal(size=(n, 1))
    if density:
        X = sparse.csc_array(np.abs(X) * (rng.random((n, d)) < density))
    return X, X[:, :12] @ rng.normal(size=12) + rng.normal(size=n)


def grid(X, y, depth, count):
    top = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return top * np.geomspace(depth, 1, count)[::-1]


def start(problem):
    """An engine whose working set is every column."""
    columns = WorkingSet(LeastSquares.of(problem.form))
    columns.extend(np.arange(problem.d))
    return engine.Descent(columns, Deadline(None)), BoundedPenalty.of(problem.form).take(
        columns.columns
    )


def descend(problem, lams):
    descent, penalty = start(problem)
    return descent.solve(penalty, np.zeros(problem.d), lams, PRECISION)


def group_violation(X, y, groups, coef, lam):
    """The largest distance of a group's gradient from its subdifferential, over lambda."""
    r = y - X @ coef
    gradient, worst = X.T @ (r - r.mean()) / len(y) / lam, 0.0
    for group in range(groups.max() + 1):
        x, correlation = coef[groups == group], gradient[groups == group]
        correlation = correlation / np.sqrt(len(x))
        off = (
            np.linalg.norm(correlation - x / np.linalg.norm(x))
            if x.any()
            else np.linalg.norm(correlation) - 1
        )
        worst = max(worst, off)
    return worst


@pytest.fixture
def patient(monkeypatch):
    """Descent never turns to a factorisation."""
    monkeypatch.setattr(engine, "MOST_FOR_FACTOR", 0)


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize("count", [1, 2, 5, 17])
@pytest.mark.parametrize(("n", "density"), [(80, None), (81, None), (200, 0.1)])
def test_groups_of_any_size_meet_their_optimality_conditions(n, density, count):
    groups = np.repeat(np.arange(len(SIZES)), SIZES)
    X, y = draw(n, len(groups), 0.5, density)
    lams = grid(X, y, 0.02, count)
    coefs = descend(wb.GroupLasso(X, y, groups=groups), lams)
    assert 0 < np.count_nonzero(coefs[-1]) < len(groups)
    for coef, lam in zip(coefs, lams, strict=True):
        assert group_violation(X, y, groups, coef, lam) < 2e-8


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize("count", [1, 11])
@pytest.mark.parametrize("density", [None, 0.05])
@pytest.mark.parametrize(("l1_ratio", "positive"), [(1, False), (0.5, False), (1, True)])
def test_single_columns_agree_with_scikit_learn(l1_ratio, positive, density, count):
    X, y = draw(151, 400, density=density)
    lams = grid(X, y, 0.05, count)
    problem = wb.ElasticNet(X, y, l1_ratio=l1_ratio, lower=0 if positive else None)
    for coef, lam in zip(descend(problem, lams), lams, strict=True):
        peer = ElasticNet(lam, l1_ratio=l1_ratio, positive=positive, tol=1e-14, max_iter=10**5)
        assert_allclose(coef, peer.fit(X, y).coef_, atol=1e-7)


@pytest.mark.usefixtures("patient")
def test_bounded_groups_agree_with_cvxpy_in_every_lane():
    X, y = draw(60, 80)
    problem = wb.GroupLasso(X, y, groups=np.arange(80) // 4, lower=-0.1, upper=0.4)
    lams = grid(X, y, 0.05, 8)
    coefs = descend(problem, lams)
    assert (coefs.min(), coefs.max()) == (-0.1, 0.4)
    for coef, lam in zip(coefs, lams, strict=True):
        assert_allclose(coef, wb.solve(problem.at(lam), "clarabel").raw.coef, atol=2e-4)
        assert wb.certify(problem.at(lam), coef).optimal


def test_large_groups_of_correlated_columns_are_as_accurate_as_any():
    X, y = draw(100, 400, shared=3)
    groups, lams = np.arange(400) // 40, grid(X, y, 0.03, 16)
    coefs = descend(wb.GroupLasso(X, y, groups=groups), lams)
    for coef, lam in zip(coefs, lams, strict=True):
        assert group_violation(X, y, groups, coef, lam) < 2e-8


def test_a_lam_of_zero_among_the_lanes_gives_least_squares():
    X, y = draw(300, 80)
    problem = wb.GroupLasso(X, y, groups=np.arange(80) // 4, intercept=False)
    coefs = descend(problem, np.array([50, 0.1, 0.01, 0]))
    assert not coefs[0].any()
    assert_allclose(coefs[-1], np.linalg.lstsq(X, y)[0], atol=1e-11)


@pytest.mark.usefixtures("patient")
def test_bounded_groups_in_mixed_units_reach_least_squares():
    (X, y), units = draw(200, 80), 10 ** np.random.default_rng(1).uniform(-3, 3, 80)
    groups, upper = np.arange(80) // 4, 0.1 / units
    problem = wb.GroupLasso(X * units, y, groups=groups, upper=upper, intercept=False)
    truth = lsq_linear(X, y, (-np.inf, 0.1), method="bvls").x
    assert_allclose(descend(problem, np.zeros(1))[0] * units, truth, atol=1e-9)


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(("across", "down"), [(1e-60, 1e60), (1e60, 1e-60), (1e-60, 1e-60)])
def test_units_beyond_single_precision_change_nothing(across, down):
    X, y = draw(100, 200)
    lams = grid(X, y, 0.05, 8)
    coefs = descend(wb.Lasso(X * across, y * down), lams * across * down)
    assert_allclose(coefs * across / down, descend(wb.Lasso(X, y), lams), atol=1e-7)


@pytest.mark.usefixtures("patient")
def test_sparse_columns_with_large_means_may_join_later():
    X, y = draw(100, 200)
    lams, shifted = grid(X, y, 0.1, 8), sparse.csc_array(X + 100 * (np.arange(200) >= 80))
    problem = wb.Lasso(shifted, y)
    columns, penalty = (
        WorkingSet(LeastSquares.of(problem.form)),
        BoundedPenalty.of(problem.form),
    )
    descent = engine.Descent(columns, Deadline(None))
    for new in np.arange(80), np.arange(80, 200):
        columns.extend(new)
        local = penalty.take(columns.columns)
        coefs = descent.solve(local, np.zeros(len(columns)), lams, PRECISION)
    truth = ElasticNet(lams[-1], l1_ratio=1, tol=1e-14, max_iter=10**5).fit(X, y).coef_
    assert_allclose(coefs[-1], truth, atol=1e-7)


@pytest.mark.usefixtures("patient")
def test_correlated_sparse_columns_converge_once_their_runs_are_broken_up():
    rng = np.random.default_rng(0)
    X = sparse.csc_array(1.0 * (rng.random((150, 1500)) < 0.4))
    y = X[:, :100] @ rng.normal(size=100)
    lam = grid(X, y, 0.01, 1)
    coef = descend(wb.Lasso(X, y, intercept=False), lam)[0]
    gradient = X.T @ (y - X @ coef) / 150 / lam
    assert np.abs(gradient).max() < 1 + 1e-7
    assert_allclose(gradient[coef != 0], np.sign(coef[coef != 0]), atol=1e-7)


@pytest.mark.parametrize("count", [1, 12])
def test_groups_that_crawl_are_finished_by_newtons_method(count, monkeypatch):
    monkeypatch.setattr(engine, "MOST_SWEEPS", 40)
    X, y = draw(30, 120, shared=5)
    groups, lams = np.arange(120) // 3, grid(X, y, 1e-4, count)
    for coef, lam in zip(descend(wb.GroupLasso(X, y, groups=groups), lams), lams, strict=True):
        assert group_violation(X, y, groups, coef, lam) < 1e-7


def test_a_lasso_that_crawls_is_handed_back_improved():
    X, y = draw(100, 100, shared=30)
    (descent, penalty), x = start(wb.Lasso(X, y)), np.zeros(100)
    assert descent.solve(penalty, x, grid(X, y, 1e-7, 1), PRECISION) is None
    assert np.var(y - X @ x) < np.var(y) / 2


@pytest.mark.parametrize("count", [1, 4])
def test_plain_python_finds_what_the_compiled_kernels_find(count, monkeypatch):
    X, y = draw(21, 12)
    problem = wb.GroupLasso(X, y, groups=np.repeat(np.arange(4), [1, 2, 4, 5]), upper=0.5)
    lams, found = grid(X, y, 0.1, count), []
    for is_compiled in True, False:
        monkeypatch.setattr(Kernel, "runs_compiled", lambda *_, it=is_compiled: it)
        found.append(descend(problem, lams))
    assert_allclose(*found, atol=1e-7)
    assert wb.certify(problem.at(lams[-1]), found[1][-1]).optimal


def test_a_small_path_with_groups_needs_only_the_kernel_for_lanes(monkeypatch):
    (X, y), groups = draw(80, sum(SIZES)), np.repeat(np.arange(len(SIZES)), SIZES)
    kernel, shapes, lams = engine.descend, set(), grid(X, y, 0.1, lanes.WIDTH + 1)

    def recording(is_tiny, task, blocks, state, *rest):
        shapes.add(state.lam.shape)
        return kernel(is_tiny, task, blocks, state, *rest)

    monkeypatch.setattr(engine, "descend", recording)
    for coef, lam in zip(descend(wb.GroupLasso(X, y, groups=groups), lams), lams, strict=True):
        assert group_violation(X, y, groups, coef, lam) < 1e-7
    assert shapes == {(1, lanes.WIDTH)}


@Kernel
def _every_operation(left, right, out):
    a, b, out = by_lane(left)[0], by_lane(right)[0], by_lane(out)
    out[0] = (a + b) * (2 - a) / b - abs(-a) * reciprocal(a)
    out[1] = choose(a < b, np.sqrt(abs(b)), clip(a, -0.5, 0.5))
    out[2] = single(a)
    return largest(a), anywhere(a > b), anywhere(a != a)


@pytest.mark.parametrize("width", [(), (lanes.WIDTH,)])
def test_compiled_lanes_do_what_numpy_does(width):
    a, b = np.random.default_rng(0).normal(size=(2, 1, *width))
    b, out = b.astype(np.float32), np.zeros((3, *width))
    assert _every_operation(False, a, b, out) == (a.max(), (a > b).any(), False)
    assert_allclose(out[:1], (a + b) * (2 - a) / b - np.sign(a), rtol=1e-13)
    assert_allclose(out[1:2], np.where(a < b, np.sqrt(abs(b)), a.clip(-0.5, 0.5)), rtol=1e-7)
    assert_array_equal(out[2:], a.astype(np.float32))


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize(("count", "entries"), [(1, 0), (50, 0), (1001, 5000), (300, 10**6)])
def test_a_sweep_visits_each_wanted_block_once(count, entries, is_slow):
    order = new_order(count, entries, np.array([is_slow]))
    order.is_moving[::3] = True
    for sweep, is_full in enumerate([True, False, True]):
        visits = order.visits[: list_visits(order, sweep, is_full)]
        assert_array_equal(np.sort(visits), np.arange(0, count, 1 if is_full else 3))


def test_a_guess_follows_the_last_two_solutions_up_to_a_kink():
    warm_starts, rest = WarmStarts(), np.array([0.0, 0.0, 7.0])
    assert_array_equal(warm_starts.guess(np.array([5.0]), np.array([1.0, 2.0]), False), [[1, 2]])
    warm_starts.add(np.array([5.0, 4.0]), np.array([[1.0, 3.0], [2.0, 1.0]]))
    assert_array_equal(warm_starts.guess(np.array([5.0, 2.0]), rest, False), [[1, 3, 7], [4, 0, 7]])
