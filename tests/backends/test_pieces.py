"""A chain behind a dense X, solved by its pieces alone, against Clarabel."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import workbench as wb
from workbench.backends.candidate import Deadline
from workbench.backends.native.hinged import interior, pieces
from workbench.backends.native.hinged.solver import HingedSolver
from workbench.backends.native.solver import proposals

D, EYE = wb.differences(30), sparse.eye_array(30)
UNEVEN = (sparse.diags_array(np.linspace(-2, 2, 29) + 0.05) @ D).tocsr()[np.arange(29) % 7 > 0]
MODELS = {
    "fused": lambda X, y, **rest: wb.GeneralizedLasso(X, y, 0.2, D, **rest),
    "cut": lambda X, y, **rest: wb.GeneralizedLasso(X, y, 0.2, UNEVEN, **rest),
    "l1 after": lambda X, y, **rest: wb.GeneralizedLasso(
        X, y, 0.2, sparse.vstack([D, EYE]), **rest
    ),
    "l1 first": lambda X, y, **rest: wb.GeneralizedLasso(
        X, y, 0.1, sparse.vstack([-2 * EYE, UNEVEN]), **rest
    ),
    "monotone": lambda X, y, **rest: wb.ElasticNet(X, y, 0.2, 0.5, inequalities=(-D, 0), **rest),
    "radius": lambda X, y, **rest: wb.ConstrainedLasso(X, y, 15, inequalities=(-D, 0), **rest),
    "root": lambda X, y, **rest: wb.SqrtLasso(X, y, 0.2, inequalities=(-D, 0), **rest),
    "logistic": lambda X, y, **rest: wb.GeneralizedLasso(
        X, y > np.median(y), 0.05, sparse.vstack([D, EYE]), loss="logistic", **rest
    ),
}


def data(kind):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(70 if kind == "tall" else 24, 30))
    if kind == "alike":
        X = X / 8 + rng.normal(size=(24, 1))
    if kind == "repeated":
        X[:, 5], X[:, 20] = X[:, 4], -X[:, 3]
    return X + 1e4 * (kind == "tall"), X @ np.repeat([-1.0, 0, 1], 10) + rng.normal(size=len(X))


@pytest.mark.parametrize("kind", ["wide", "tall", "alike", "repeated"])
@pytest.mark.parametrize("model", MODELS)
def test_the_pieces_alone_reach_clarabels_optimum(model, kind, monkeypatch):
    monkeypatch.setattr(interior, "_start", None)
    monkeypatch.setattr("workbench.backends.native.coupled.descend_faces", None)
    X, y = data(kind)
    problem = MODELS[model](X, y, weights=np.arange(len(y)) % 6)
    fit = wb.solve(problem, "native")
    assert fit.objective == pytest.approx(problem.to_cvxpy().solve(cp.CLARABEL), 1e-6)
    jumps = np.abs(np.diff(fit.coef))
    assert_array_equal(jumps > 0, jumps > 1e-9)


@pytest.mark.parametrize(("name", "value"), [("MOST_STEPS", 2), ("RESOLUTION", 1e9)])
def test_the_interior_point_method_follows_steps_that_run_out_or_stop_early(
    name, value, monkeypatch
):
    monkeypatch.setattr("workbench.backends.native.coupled.CoupledSolver", None)
    problem = MODELS["l1 after"](*data("wide"))
    expected = wb.solve(problem, "native").coef
    monkeypatch.setattr(pieces, name, value)
    assert wb.solve(problem, "native").coef == pytest.approx(expected, abs=1e-10)


def test_a_wide_fit_near_interpolation_is_certified_without_a_square_matrix():
    rng, d = np.random.default_rng(0), 3_000
    X = rng.normal(size=(40, d))
    problem = wb.GeneralizedLasso(
        X, X[:, :1_000].sum(axis=1) + rng.normal(size=40), 0.01, wb.differences(d)
    )
    fit = wb.solve(problem)
    rough = fit.coef * (1 + 1e-12)  # so that the checker must move its dual point
    tracemalloc.start()
    verdict, peak = wb.certify(problem, rough), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict.optimal and peak < 8 * d * d / 2


@pytest.mark.parametrize(("order", "at_first"), [(1, 0), (2, 1)])
def test_only_the_pieces_answer_is_followed_by_an_interior_one(monkeypatch, order, at_first):
    """Second differences have no pieces, so that their first answer is the interior one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 20))
    problem = wb.GeneralizedLasso(X, X[:, 5:].sum(axis=1), 0.1, wb.differences(20, order))
    solves, solve = [], HingedSolver._solve
    monkeypatch.setattr(HingedSolver, "_solve", lambda *a: solves.append(a) or solve(*a))
    answers = proposals(problem, 0.1, 1e-8, Deadline(None), None)
    next(answers)
    assert len(solves) == at_first
    list(answers)
    assert len(solves) == 1
