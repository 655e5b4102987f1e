"""The tuning values that a sweep uses: the caller's, checked, or the default ones."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from problems import ConstrainedLasso, Lasso
from problems.data import EPS
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.form import Loss
from problems.inputs import Array, as_array, as_count, as_nonnegative_vector
from problems.norms import L1Norm
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.design import Design
from workbench.solving.regression import Solver, runs_natively

POINTS = 100
MOST_POINTS = 100_000
MOST_DECADES = 9


@dataclass(frozen=True)
class DefaultGrid:
    """Penalties evenly spaced in their logarithm, or radii evenly spaced over the same range."""

    problem: Estimator
    top: float
    decades: int
    values: Array

    @classmethod
    def of(cls, problem: Estimator, points: int, backend: str) -> "DefaultGrid":
        top, decades = largest_penalty(problem, backend), 3 if problem.n > problem.d else 2
        values = top * np.logspace(0, -decades, points)
        if isinstance(problem, ConstrainedLasso):
            values = np.linspace(
                problem.least_radius, _radius_at(problem, top / 10**decades), points
            )
        return cls(problem, top, decades, values)

    def extended(self) -> "DefaultGrid | None":
        """The grid with one more decade of penalties, or None if it is as long as it gets."""
        if self.decades >= MOST_DECADES:
            return None
        points, last = max(len(self.values) // self.decades, 1), self.values[-1]
        further = last * np.logspace(0, -1, points + 1)[1:]
        if isinstance(self.problem, ConstrainedLasso):
            end = _radius_at(self.problem, self.top / 10 ** (self.decades + 1))
            if end <= last * (1 + 1e-9):
                return None
            further = np.linspace(last, end, points + 1)[1:]
        return replace(self, decades=self.decades + 1, values=np.r_[self.values, further])


def grid_for(problem: Estimator, grid: Any, backend: str) -> Array | DefaultGrid:
    """`grid` is the values themselves, how many default ones to use, or None."""
    is_count = grid is None or isinstance(grid, Integral)
    values = None if is_count else as_array(grid, "grid")
    points = as_count(POINTS if grid is None else grid, "grid") if values is None else values.size
    if not 0 < points <= MOST_POINTS:
        raise InputError(f"grid must have from 1 to {MOST_POINTS:,} values, but it has {points:,}.")
    if values is None:
        return DefaultGrid.of(problem, points, backend)
    values = as_nonnegative_vector(np.atleast_1d(values), "grid", points, "point")
    problem.checked_tuning(values.min())
    return values


def penalised(problem: Estimator) -> Estimator:
    return problem.changed(Lasso, tuning=None) if isinstance(problem, ConstrainedLasso) else problem


def largest_penalty(problem: Estimator, backend: str = "auto") -> float:
    """The penalty from which on the fit no longer changes.

    It is exact for a penalty on the coefficients with bounds at most, and else within a factor 2.
    """
    problem = penalised(problem)
    if isinstance(problem, StandardEstimator) and problem.form.rows is None:
        return most_penalised(problem)[1]
    return _search_for_largest(problem, backend)


def most_penalised(problem: StandardEstimator) -> tuple[Array, float]:
    """The coefficients at every large penalty, and the least such penalty."""
    form, constraints = problem.form, problem.constraints
    coef = np.clip(0.0, constraints.lower, constraints.upper)
    if (free := (problem.l1_weights == 0) & (problem.data.norms > 0)).any():
        lower, upper = (
            np.where(free, constraints.lower, coef),
            np.where(free, constraints.upper, coef),
        )
        only_free = problem.changed(
            Lasso, constraints=replace(constraints, lower=lower, upper=upper)
        )
        coef = _fit(only_free, "auto", 1.0)
    residuals = Design(problem.data).residuals(coef[None])
    pulls = residuals.correlations[0]
    pulls[np.where(pulls > 0, coef >= constraints.upper, coef <= constraints.lower)] = 0.0
    pulls[np.abs(pulls) <= 64 * EPS * problem.data.y_norm * problem.data.norms] = 0.0
    top = float(form.norm.dual(pulls).max())
    if form.ridge is not None:  # near pure ridge nothing ever reaches zero
        top = min(top or np.inf, 1e3 * L1Norm(problem.l1_weights).dual(pulls).max())
    if form.loss is Loss.ROOT and top:
        top /= residuals.norms[0]
    return coef, float(top) or 1.0


def _search_for_largest(problem: Estimator, backend: str) -> float:
    pulls = Design(problem.data).residuals(np.zeros((1, problem.d))).correlations[0]
    top = float(L1Norm(problem.l1_weights).dual(pulls).max()) or 1.0
    solver = Solver(
        problem, "auto" if runs_natively(problem) else backend, DEFAULT_TOL, Deadline(None)
    )

    def differ(first: Array, second: Array) -> bool:
        change = np.abs(first - second) @ problem.data.norms
        return bool(change > 1e-6 * problem.data.y_norm)

    here = solver.fit(top).coef
    for _ in range(10):
        if not differ(here, beyond := solver.fit(16 * top).coef):
            break
        top, here = 16 * top, beyond
    for _ in range(30):
        if differ(here, solver.fit(top / 2).coef):
            break
        top /= 2
    return top


def _radius_at(problem: ConstrainedLasso, penalty: float) -> float:
    coef = _fit(penalised(problem), "auto", penalty)
    return max(float(problem.l1_weights @ np.abs(coef)), problem.least_radius)


def _fit(problem: Estimator, backend: str, value: float) -> Array:
    return Solver(problem, backend, DEFAULT_TOL, Deadline(None)).fit(value).coef
