"""Time limits, joblib's backends, and falling back, in the verbs that solve many times."""

import pickle
from types import SimpleNamespace

import cvxpy as cp
import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from regression_truth import draw

import workbench as wb
from workbench.backends import candidate
from workbench.backends.native.hinged.solver import HingedSolver
from workbench.backends.native.separable import SeparableSolver
from workbench.solving.regression import Solver

X, y = draw(0, 40, 6)


@pytest.fixture
def clock(monkeypatch):
    """The deadlines' clock, which moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(candidate, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.parametrize("other_clock", [-1e6, 1e6])
def test_a_deadline_travels_as_the_time_that_is_left(clock, other_clock):
    deadline = candidate.Deadline(10)
    clock.now = 4
    message, unlimited = pickle.dumps(deadline), pickle.dumps(candidate.Deadline(None))
    clock.now = other_clock
    arrived, unlimited = pickle.loads(message), pickle.loads(unlimited)
    assert (arrived.remaining, arrived.passed) == (6, False)
    clock.now += 7
    assert (arrived.passed, unlimited.passed, unlimited.remaining) == (True, False, None)


@pytest.mark.parametrize("verb", [wb.path, wb.cross_validate])
@pytest.mark.parametrize(
    "problem",
    [
        wb.GeneralizedLasso(X, y, D=wb.differences(6, 1)),
        wb.Lasso(X, y, equalities=(np.ones(6), 1)),
        wb.ConstrainedLasso(X, y, penalty_factors=[0, 1, 1, 1, 1, 1]),
    ],
    ids=["generalised", "constraints", "radii"],
)
def test_the_search_for_a_grid_stops_at_the_time_limit(clock, monkeypatch, verb, problem):
    fit = Solver.fit

    def slow_fit(*arguments):
        found = fit(*arguments)
        clock.now += 1000
        return found

    monkeypatch.setattr(Solver, "fit", slow_fit)
    with pytest.raises(wb.NotCertified, match="time limit of 900 s"):
        verb(problem, time_limit=900)
    assert clock.now == 1000


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
def test_every_joblib_backend_gives_the_same_results(backend):
    class Own(wb.Estimator):
        def declare(self, theta, residual, penalty):
            fit = self.mean_square(residual) / 2
            return cp.Problem(cp.Minimize(fit + penalty * self.l1(theta)))

    small = {"n": 60, "d": 40, "k": 1, "noise": 0.1, "draws": 2}
    expected = wb.cross_validate(wb.Lasso(X, y), [0.3, 0.1], 3).fold_errors
    lecture = wb.run_lecture(2, **small).checks[0].left
    with joblib.parallel_config(backend=backend, n_jobs=2):
        for kind, share in ((wb.Lasso, 1), (Own, 0.5)):  # Own declares half the mean square
            found = wb.cross_validate(kind(X, y), [0.3, 0.1], 3, time_limit=1e6)
            assert_allclose(found.fold_errors, share * expected, rtol=1e-4)
        assert_allclose(wb.run_lecture(2, **small).checks[0].left, lecture)


def lose_precision(self, levels):
    return candidate.Candidates(np.full((len(levels), 6), np.nan))


def fail_to_factorise(self, levels):
    raise np.linalg.LinAlgError


@pytest.mark.parametrize("failure", [lose_precision, fail_to_factorise])
def test_auto_falls_back_in_every_verb(monkeypatch, failure):
    problem, grid = wb.Lasso(X, y, 0.2), [0.3, 0.1]
    path, validation = wb.path(problem, grid), wb.cross_validate(problem, grid, 3)
    monkeypatch.setattr(SeparableSolver, "sweep", failure)
    assert wb.solve(problem).backend == "clarabel"
    assert_allclose(wb.path(problem, grid).coefs, path.coefs, atol=1e-4)
    found = wb.cross_validate(problem, grid, 3)
    assert_allclose(found.fold_errors, validation.fold_errors, rtol=1e-4)
    assert "clarabel had to take over" in str(found)
    assert wb.check_mapping(problem).holds
    with pytest.raises(wb.BackendError, match="native"):
        wb.cross_validate(problem, grid, 3, backend="native")


def test_a_path_of_signals_solves_no_point_once_the_time_is_up(monkeypatch):
    solved, solve = [], HingedSolver.solve

    def once(self, lam, check=True):
        solved.append(solve(self, lam, check))
        self.deadline.expire()
        return solved[-1]

    monkeypatch.setattr(HingedSolver, "solve", once)
    problem = wb.GeneralizedLasso(None, np.sin(np.arange(50.0)), D=wb.differences(50, 2))
    with pytest.raises(wb.NotCertified, match="time limit"):
        wb.path(problem, np.geomspace(1, 1e-3, 20), time_limit=1e6)
    assert len(solved) == 1


def test_a_path_over_noises_shows_them():
    X = np.random.default_rng(0).normal(size=(10, 30))
    path = wb.path(wb.BasisPursuit(X, X[:, 0]), [0.375, 0.125])
    assert list(path.to_frame().index.get_level_values("noise")) == [0.375, 0.125]
    assert "0.375" in str(path)
