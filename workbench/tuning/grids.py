"""The tuning values that a sweep uses: the caller's, checked, or the default ones."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from problems.data.inputs import Array, as_array, as_count, as_nonnegative_vector
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from problems.penalties import L1Penalty
from workbench.backends.candidate import Deadline
from workbench.solving.regression import Solver
from workbench.tuning.largest import (
    halving_ridges,
    largest_penalty,
    penalised,
)

POINTS = 100  # as in glmnet
MOST_POINTS = 100_000  # the limit that the manual states
FURTHER_DECADES = 6  # that a grid may grow, beyond what its columns' uneven units call for


@dataclass(frozen=True)
class DefaultGrid:
    """Penalties evenly spaced in their logarithm, or radii evenly spaced over the same range."""

    problem: Estimator
    deadline: Deadline
    values: Array
    last_penalty: float
    points_per_decade: int
    decades_left: int

    @classmethod
    def of(
        cls, problem: Estimator, points: int, backend: str, deadline: Deadline | None = None
    ) -> "DefaultGrid":
        lasso, deadline = penalised(problem), deadline or Deadline(None)
        top = largest_penalty(lasso, backend, deadline)
        typical, least = _entering_penalties(lasso)
        # One column in large units sets the top, and must not keep the rest from entering.
        decades = (3 if problem.n > problem.d else 2) + _decades_between(top, typical)
        last = max(top / 10.0**decades, lasso.least_tuning)
        first = problem.least_tuning if problem.role is Role.RADIUS else top
        values = _values(problem, first, top, last, points, deadline)
        further = FURTHER_DECADES + _decades_between(min(top, typical), least)
        return cls(problem, deadline, values, last, max(points // decades, 1), further)

    def extended(self) -> "DefaultGrid | None":
        """The grid down to the next decade that adds values, or None if there is none."""
        start, points, last = self.values[-1], self.points_per_decade + 1, self.last_penalty
        for left in reversed(range(self.decades_left)):
            last /= 10
            further = _values(self.problem, start, 10 * last, last, points, self.deadline)
            if self.problem.role.loosening * (further[-1] - start) > 1e-9 * start:
                values = np.r_[self.values, further[1:]]
                return replace(self, values=values, last_penalty=last, decades_left=left)
        return None


def grid_for(
    problem: Estimator, grid: Any, backend: str, deadline: Deadline
) -> Array | DefaultGrid:
    """`grid` is the values themselves, how many default ones to use, or None."""
    is_count = grid is None or isinstance(grid, Integral)
    values = None if is_count else as_array(grid, "grid")
    points = as_count(POINTS if grid is None else grid, "grid") if values is None else values.size
    if not 0 < points <= MOST_POINTS:
        raise InputError(f"grid must have from 1 to {MOST_POINTS:,} values, but it has {points:,}.")
    if values is None:
        problem.require_minimiser(np.inf)
        return DefaultGrid.of(problem, points, backend, deadline)
    values = as_nonnegative_vector(np.atleast_1d(values), "grid", points, "point")
    problem.require_minimiser(problem.checked_tuning(values.min()))
    return values


def strictest_first(problem: Estimator, values: Array) -> Array:
    """The order from the most regularised value to the least."""
    return np.argsort(problem.role.loosening * values, kind="stable")


def _decades_between(high: float, low: float) -> int:
    return int(np.log10(max(high / low, 1.0)))


def _entering_penalties(problem: Estimator) -> tuple[float, float]:
    """The largest penalty if all columns were in the median one's units, and in the smallest's."""
    norms, weights, loss = problem.coefficient_norms, problem.l1_weights, problem.loss
    halving = np.empty(0)
    strongest = L1Penalty(norms).dual_norms(problem.design.null_correlations).max()
    if isinstance(problem, StandardEstimator):
        halving = halving_ridges(problem)
        if problem.form.is_penalised_fit:
            weights = problem.form.penalty.weights[: len(norms)]
        strongest /= (loss.null_norm or 1.0) if loss.power == 1 else 1.0
    counted = weights * norms * strongest > 0
    entering = strongest * norms[counted] / weights[counted]
    kinds = [each for each in (entering, halving) if len(each)] or [np.array([np.inf])]
    return min(float(np.median(each)) for each in kinds), min(float(each.min()) for each in kinds)


def _values(
    problem: Estimator, first: float, high: float, low: float, points: int, deadline: Deadline
) -> Array:
    """From `first`, the tuning values that match the penalties from `high` down to `low`."""
    if problem.role is Role.RADIUS:
        coef = Solver.default(penalised(problem), deadline).point(low).theta
        return np.linspace(first, max(problem.radius_of(coef), problem.least_tuning), points)
    if problem.role is Role.NOISE:  # whose square is a constant plus the penalty's
        solver = Solver.default(penalised(problem), deadline)
        most, least = (solver.point(penalty).noise for penalty in (high, low))
        shares = (np.geomspace(high / low, 1, points) ** 2 - 1) / ((high / low) ** 2 - 1)
        return np.sqrt(least**2 + shares * max(most**2 - least**2, 0.0))
    return np.geomspace(first, max(low, problem.least_tuning), points)
