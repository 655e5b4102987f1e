"""Further runs of a comparison's solvers: how they converge, scale, and cope with units."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from problems import ConstrainedLasso, Lasso
from problems.data.inputs import Array, as_count, as_number
from problems.errors import BackendError, Unsupported
from problems.estimator import Estimator
from problems.form import Role
from workbench.comparison.contenders import Contender
from workbench.comparison.result import Comparison, Row, Score
from workbench.comparison.table import compare
from workbench.progress import tracked

UNITS = (1e-8, 1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4)
COLUMNS = (20, 40, 80, 160, 320, 640)
MILESTONES = (1e-3, 1e-8)  # the errors at which the report reads each curve
PATIENCE = 0.3  # seconds, after which a solver is given no larger problem


@dataclass(frozen=True, eq=False)
class Convergence:
    """A solver's error as it runs. `iterations` is NaN if it has none."""

    row: Row
    iterations: Array
    seconds: Array
    errors: Array
    is_rescaled: bool = True


@dataclass(frozen=True, eq=False)
class Scaling:
    """The seconds that a solver takes to compile and solve, at its defaults."""

    row: Row
    columns: Array
    seconds: Array


def synthetic_problem(
    n: int = 40, d: int = 60, *, seed: int = 0, constrained: bool = False, unit: float = 1.0
) -> Estimator:
    """A Gaussian design with a tenth of its columns in use, and a response in units of `unit`."""
    n, d, unit = as_count(n, "n", 2), as_count(d, "d"), as_number(unit, "unit", positive=True)
    random, k = np.random.default_rng(as_count(seed, "seed", 0)), max(d // 10, 1)
    X = random.standard_normal((n, d))
    y = unit * (X[:, :k].sum(axis=1) + 0.5 * random.standard_normal(n))
    if constrained:
        return ConstrainedLasso(X, y, radius=0.8 * k * unit)
    return Lasso(X, y, penalty=0.1 * np.abs(X.T @ (y - y.mean())).max() / n)


def convergence(comparison: Comparison) -> list[Convergence]:
    """One curve for each solver, at a tolerance so tight that it shows the method's nature.

    A solver that falls short on the rescaled problem, and did better as given, is traced as given.
    """
    curves = []
    for row in _able(comparison, "convergence"):
        curve = _trace(comparison, row, rescale=True)
        least = curve.errors.min() if curve else np.inf
        error = row.given.error if row.given else None
        if error is not None and least > max(error, MILESTONES[-1]):
            curve = _trace(comparison, row, rescale=False) or curve
        if curve:
            curves.append(curve)
    return curves


def _trace(comparison: Comparison, row: Row, rescale: bool) -> Convergence | None:
    if comparison.reference is None:
        return None
    contender = Contender(comparison.problem, row.backend, comparison.tol, comparison.time_limit)
    points = []
    with suppress(BackendError, Unsupported):
        for raw in contender.iterates(rescale):
            points.append(
                (raw.iterations, raw.solve_seconds, Score.of(raw, comparison.reference).error)
            )
    if not points:
        return None
    iterations, seconds, errors = np.array(points, dtype=float).T
    # A run that took longer than one with more iterations was disturbed.
    seconds = np.minimum.accumulate(seconds[::-1])[::-1]
    return Convergence(row, iterations, seconds, errors, rescale)


def scaling(comparison: Comparison) -> list[Scaling]:
    """Times on synthetic problems with more and more columns, and half as many rows."""
    problems = [_like(comparison, n=max(d // 2, 2), d=d) for d in COLUMNS]
    curves, limits = [], (comparison.tol, comparison.time_limit)
    for row in _able(comparison, "sizes"):
        times: list[float] = []
        with suppress(BackendError, Unsupported):
            for problem in problems:
                contender = Contender(problem, row.backend, *limits)
                seconds = _time(contender)
                if seconds > min(PATIENCE, comparison.time_limit):
                    times += [seconds] * (seconds < comparison.time_limit)
                    break
                times.append(min(seconds, _time(contender)))
        if times:
            curves.append(Scaling(row, np.array(COLUMNS[: len(times)]), np.array(times)))
    return curves


def in_other_units(comparison: Comparison) -> dict[float, Comparison]:
    """One synthetic problem with its response in each unit. The solution only changes in scale."""
    names = [row.backend for row in _able(comparison, "units")] or ["native"]
    settings = names, comparison.tol, comparison.time_limit
    return {unit: compare(_like(comparison, unit=unit), *settings) for unit in UNITS}


def _like(comparison: Comparison, n: int = 40, d: int = 60, unit: float = 1.0) -> Estimator:
    constrained = comparison.problem.role is Role.RADIUS
    return synthetic_problem(n, d, seed=comparison.seed, constrained=constrained, unit=unit)


def _time(contender: Contender) -> float:
    raw = contender.as_given()
    return raw.compile_seconds + raw.solve_seconds


def _able(comparison: Comparison, label: str) -> Iterator[Row]:
    """The solvers that take the problem. With no integers to branch on, ecos_bb repeats ecos."""
    rows = [row for row in comparison if row.is_supported and row.backend != "ecos_bb"]
    return tracked(rows, len(rows), label)
