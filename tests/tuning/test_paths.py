import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import (
    BACKENDS,
    CONIC,
    assert_solves_lasso,
    case_of,
    draw,
    largest_penalty,
    option_sets,
)
from scipy import linalg, sparse
from sklearn.linear_model import lars_path

import workbench as wb
from workbench.backends.native import plan

X, y = draw(0)
TOP = largest_penalty(X, y)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["lasso", "constrained-lasso"])
def test_a_grid_in_any_order_is_answered_in_that_order(name, backend):
    grid, case = [0.3, 4.0, 0.0, 0.02, 0.3, 1.0], case_of(name)
    path = wb.path(case.problem(), grid, backend)
    assert_array_equal(path.penalties if name == "lasso" else path.radii, grid)
    assert path.backend == backend
    for value, coef, intercept in zip(grid, path.coefs, path.intercepts, strict=True):
        expected = replace(case, value=value).solution()
        assert_allclose([intercept, *coef], [expected.intercept, *expected.coef], atol=1e-7)
    for penalty, coef, intercept in zip(path.penalties, path.coefs, path.intercepts, strict=True):
        assert_solves_lasso(X, y, penalty, coef, intercept)


@pytest.mark.parametrize(("n", "d", "depth"), [(40, 8, 1e-3), (20, 90, 1e-2), (400, 70, 1e-3)])
def test_the_default_grid_runs_from_the_empty_model_to_its_end(n, d, depth):
    rows, target = draw(1, n, d, correlation=0.7, noise=0)
    path = wb.path(wb.Lasso(rows, target))
    assert_allclose(path.penalties, largest_penalty(rows, target) * np.geomspace(1, depth, 100))
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    assert_allclose(path.radii, np.abs(path.coefs).sum(axis=1))
    for penalty, coef, intercept in zip(path.penalties, path.coefs, path.intercepts, strict=True):
        assert_solves_lasso(rows, target, penalty, coef, intercept)


@pytest.mark.parametrize("options", ["no intercept", "weighted", "bounded"])
@pytest.mark.parametrize("name", ["lasso", "elastic-net", "sqrt-lasso"])
def test_the_default_grid_starts_where_the_fit_starts_to_change(name, options):
    case = case_of(name, options)
    top = wb.path(case.problem(), 2).penalties[0]
    above, at, below = (replace(case, value=top * k).solution().coef for k in (3, 1.0001, 0.99))
    assert_allclose(above, at, atol=1e-7)
    assert np.abs(below - at).max() > 1e-4


@pytest.mark.parametrize("backend", CONIC)
def test_cvxpy_compiles_once(backend, monkeypatch):
    compilations, apply = [], SolvingChain.apply

    def counted(*arguments, **keywords):
        compilations.append(1)
        return apply(*arguments, **keywords)

    monkeypatch.setattr(SolvingChain, "apply", counted)
    assert len(wb.path(wb.Lasso(X, y), 6, backend)) == 6
    assert len(compilations) == 1


def test_a_wide_path_is_stored_sparsely():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(15, 12_000))
    target = rows[:, 11_000] - rows[:, 5]
    grid = largest_penalty(rows, target) * np.array([0.2, 1.5, 0.6])
    path = wb.path(wb.Lasso(rows, target), grid)
    assert sparse.issparse(path.coefs)
    assert path.coefs.nnz <= 2 * 15
    for k, penalty in enumerate(grid):
        assert_solves_lasso(rows, target, penalty, path.coef(k), path.intercepts[k])
    assert_allclose(path.predict(rows), rows @ path.coefs.toarray().T + path.intercepts)
    exact = wb.exact_path(wb.Lasso(rows, target))
    assert sparse.issparse(exact.coefs)
    assert_allclose(exact.coef_at(grid[0]), path.coef(0), atol=1e-9)


def test_a_path_as_predictions_a_frame_and_text():
    path = wb.path(wb.Lasso(X, y), [2 * TOP, 0.2])
    fit = wb.solve(wb.Lasso(X, y, 0.2))
    assert_allclose(path.predict(X), np.c_[np.full(40, y.mean()), fit.predict(X)])
    assert_array_equal(path.to_frame().to_numpy(), path.coefs)
    assert "+x0" in str(path)


def test_a_path_that_cannot_be_certified_raises():
    with pytest.raises(wb.NotCertified):
        wb.path(wb.Lasso(X, y), [0.2], tol=1e-300, backend="native")


@pytest.fixture(params=["Gram matrix", "columns"])
def either_table(request, monkeypatch):
    """Small problems are also followed in the way that wide ones are."""
    if request.param == "columns":
        monkeypatch.setattr(plan, "follows_path_by_columns", lambda loss: not loss.is_sparse)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n", "d"), [(40, 10), (15, 40), (30, 900)])
def test_the_knots_are_those_of_lars(seed, n, d):
    rows, target = draw(seed, n, d, correlation=0.8)
    centred = 1e3 * (rows - rows.mean(axis=0)), 1e3 * (target - target.mean())
    knots, _, coefs = lars_path(*centred, method="lasso")
    real = np.argmax(knots < 1e-11 * knots[0]) + 1  # past these it wanders in rounding error
    path = wb.exact_path(wb.Lasso(rows, target))
    assert_allclose(path.penalties, knots[:real] / 1e6, rtol=1e-7, atol=1e-11)
    assert_allclose(path.coefs, coefs.T[:real], atol=1e-7)


def test_events_name_the_columns_that_enter_and_leave():
    path = wb.exact_path(wb.Lasso(*draw(0, 15, 40, correlation=0.8)))
    model = set()
    for event, following in zip(path.events, path.penalties[1:], strict=True):
        model = model - set(event.leaving) | set(event.entering)
        assert model == set(np.flatnonzero(path.coef_at((event.penalty + following) / 2)))
    assert any(event.leaving for event in path.events)


def test_tied_columns_enter_at_one_knot(either_table):
    rows = linalg.hadamard(8)[:, 1:5].astype(float)
    path = wb.exact_path(wb.Lasso(rows, rows @ [2, -2, 2, 1]))
    assert_allclose(path.penalties, [2, 1, 0])
    assert [event.entering for event in path.events] == [(0, 1, 2), (3,)]
    assert_allclose(path.coef_at(0.5), [1.5, -1.5, 1.5, 0.5])


def awkward(kind, seed):
    rng = np.random.default_rng(seed)
    rows, target = draw(seed, 20, 8, correlation=0.6)
    binary = rng.integers(0, 2, (10, 25)).astype(float)
    return {
        "copies": (np.c_[rows, rows[:, :3], -rows[:, :2]], target, {}),
        "averages": (np.c_[rows, (rows[:, 0] + rows[:, 2]) / 2], target, {}),
        "dead columns": (np.c_[np.zeros(20), rows, np.full(20, 0.1)], target, {}),
        "binary and wide": (binary, rng.integers(0, 3, 10).astype(float), {}),
        "non-negative": (*draw(seed, 12, 30), {"lower": 0}),
        "boxed": (rows, target, {"lower": -0.4, "upper": 0.7}),
        "kept from zero": (rows, target, {"lower": 0.1, "upper": 1.0}),
    }[kind]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "kind",
    [
        "copies",
        "averages",
        "dead columns",
        "binary and wide",
        "non-negative",
        "boxed",
        "kept from zero",
    ],
)
def test_no_knot_is_missing(kind, seed, either_table):
    rows, target, bounds = awkward(kind, seed)
    path = wb.exact_path(wb.Lasso(rows, target, **bounds))
    assert path.penalties[-1] == 0
    assert (np.diff(path.penalties) < 0).all()
    between = [(high + low) / 2 for high, low in pairwise(path.penalties)]
    for penalty in [2 * path.penalties[0], *path.penalties, *between]:
        coef = path.coef_at(penalty)
        assert_solves_lasso(rows, target, penalty, coef, path.intercept_at(penalty), **bounds)
        assert path.radius_at(penalty) == pytest.approx(np.abs(coef).sum())


@pytest.mark.parametrize("options", [name for name in option_sets(40, 8) if name != "linear"])
def test_the_exact_path_is_the_mapping(options, either_table):
    lasso, ball = case_of("lasso", options), case_of("constrained-lasso", options)
    path = wb.exact_path(ball.problem())
    assert_allclose(path.coef_at(lasso.value), lasso.solution().coef, atol=1e-8)
    assert_allclose(path.coef_at(path.penalty_at(ball.value)), ball.solution().coef, atol=1e-8)
    assert path.penalty_at(path.radius_at(lasso.value)) == pytest.approx(lasso.value, rel=1e-10)


@pytest.mark.parametrize("options", [name for name in option_sets(40, 8) if name != "linear"])
def test_a_wide_exact_path_skips_no_column_that_enters(options):
    rows, target = draw(1, 25, 700, correlation=0.3)
    rows *= np.geomspace(5, 0.05, 700)
    settings = option_sets(25, 700)[options]
    # Sparse input has every column looked at in every step.
    wide, full = (
        wb.exact_path(wb.Lasso(store(rows), target, **settings))
        for store in (np.asarray, sparse.csc_array)
    )
    assert not wide.notes
    assert_allclose(wide.penalties, full.penalties, rtol=1e-7)
    assert_allclose(wide.coefs, full.coefs, atol=1e-7)


def test_the_flat_ends_of_the_exact_path():
    path = wb.exact_path(wb.Lasso(X, y))
    assert (path.radius_at(9 * TOP), path.penalty_at(1e3)) == (0, 0)
    assert path.penalty_at(0) == pytest.approx(TOP)
    with pytest.raises(wb.InputError, match="radius"):
        wb.exact_path(wb.Lasso(X, y, lower=0.1)).penalty_at(0.5)


@pytest.mark.parametrize("case", [case_of("lasso", "linear"), case_of("group-lasso")])
def test_exact_path_points_to_path_where_it_cannot_follow(case):
    with pytest.raises(wb.Unsupported, match="Use path"):
        wb.exact_path(case.problem())


def test_pickling_a_path_settles_uniqueness_and_keeps_its_certificates():
    X = np.random.default_rng(0).normal(size=(30, 5))
    path = wb.path(wb.Lasso(X, X[:, 0] + X[:, 1] ** 2), grid=5)
    saved = pickle.dumps(path)
    X[:] = 0
    assert all(certificate.unique for certificate in path.certificates)
    assert pickle.loads(saved).certificates == path.certificates


def test_a_printed_exact_path_lists_each_column_at_the_knot_where_it_enters():
    """With X'X/n = I, a column enters when the penalty falls to its correlation."""
    problem = wb.Lasso(2 * np.eye(4)[:, :3], [6.0, -2.0, 4.0, 0.0], intercept=False)
    rows = [line.split() for line in str(wb.exact_path(problem)).split("\n\n")[1].splitlines()[1:]]
    assert [(row[0], *row[3:]) for row in rows] == [
        ("3", "+x0"),
        ("2", "+x2"),
        ("1", "+x1"),
        ("0",),
    ]
