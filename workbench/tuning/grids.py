"""The tuning values that a sweep uses: the caller's, checked, or the default ones."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from problems import Lasso
from problems.data.inputs import EPS, Array, as_array, as_count, as_nonnegative_vector
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.penalties import L1Penalty
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL, FEASIBLE
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.solving.regression import Solver
from workbench.tuning.fusing import fusing_penalty

POINTS = 100  # as in glmnet
MOST_POINTS = 100_000  # the limit that the manual states
FURTHER_DECADES = 6  # that a grid may grow, beyond what its columns' uneven units call for
JUST_ABOVE = 1 + 2e-6  # the least penalty of a loss with kinks, at which other fits are as good
MOST_SEARCH_STEPS = 20  # this many halvings cover those decades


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
        values = np.geomspace(top, last, points)
        if problem.tuning_name == "radius":
            values = np.linspace(problem.least_tuning, _radius_at(problem, last, deadline), points)
        if problem.tuning_name == "noise":
            values = _noises_between(lasso, top, last, points, deadline)
        further = FURTHER_DECADES + _decades_between(min(top, typical), least)
        return cls(problem, deadline, values, last, max(points // decades, 1), further)

    def extended(self) -> "DefaultGrid | None":
        """The grid down to the next decade that adds values, or None if there is none."""
        start, points, last = self.values[-1], self.points_per_decade + 1, self.last_penalty
        for left in reversed(range(self.decades_left)):
            last /= 10
            if self.problem.tuning_name == "noise":
                further = _noises_between(
                    penalised(self.problem), 10 * last, last, points, self.deadline
                )
                has_room = further[-1] < start * (1 - 1e-9)
            elif self.problem.tuning_name == "radius":
                further = np.linspace(start, _radius_at(self.problem, last, self.deadline), points)
                has_room = further[-1] > start * (1 + 1e-9)
            else:
                further = np.geomspace(start, max(last, self.problem.least_tuning), points)
                has_room = further[-1] < start * (1 - 1e-9)
            if has_room:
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


def penalised(problem: Estimator) -> Estimator:
    return (
        problem.changed(Lasso, tuning=None)
        if problem.has_twin and problem.tuning_name != "penalty"
        else problem
    )


def largest_penalty(
    problem: Estimator, backend: str = "auto", deadline: Deadline | None = None
) -> float:
    """The penalty from which on the fit no longer changes.

    It is exact for a penalty on the coefficients with bounds at most, and for a generalised lasso
    with a smooth loss and no constraints. Else it is within a factor 2.
    """
    problem, deadline = penalised(problem), deadline or Deadline(None)
    if isinstance(problem, StandardEstimator) and problem.form.coupling is None:
        if problem.form.band is not None:  # the band then holds the least norm's correlations
            return problem.form.largest_band() or 1.0
        return most_penalised(problem, deadline)[1]
    if (top := fusing_penalty(problem, deadline)) is not None:
        return top or 1.0
    return _search_for_largest(problem, backend, deadline)


def most_penalised(problem: StandardEstimator, deadline: Deadline) -> tuple[Array, float]:
    """The coefficients at every large penalty, and the least such penalty."""
    form, constraints = problem.form, problem.constraints
    coef = np.clip(0.0, constraints.lower, constraints.upper)
    if (free := (problem.l1_weights == 0) & (_norms(problem) > 0)).any():
        lower, upper = np.where(free, [constraints.lower, constraints.upper], coef)
        only_free = replace(constraints, lower=lower, upper=upper)
        coef = _fit(problem.changed(Lasso, constraints=only_free), 1.0, deadline)
    loss, q = form.loss, problem.design.null_correlations * (_norms(problem) > 0)
    size = loss.null_norm
    if coef.any() or not loss.is_smooth:
        fitted = Checker(problem, DEFAULT_TOL).points(np.ones(1), Coefs.of(coef[None])).fitted
        q, size = fitted.correlations.whole[0], size if loss.is_smooth else 1.0
    q[np.where(q > 0, coef >= constraints.upper, coef <= constraints.lower)] = 0.0
    q[np.abs(q) <= 64 * EPS * size * _norms(problem)] = 0.0
    top = float(form.penalty.dual_norms(q).max())
    if top and loss.kinks is not None:  # q is only one of the subgradients
        solver = Solver(problem, "auto", DEFAULT_TOL, deadline)
        if solver.backends[0].is_exact:
            return coef, _least_by_ties(problem, solver, coef, top)
        return coef, _least_that_holds(problem, coef, top)
    if form.penalty.ridge is not None:  # pure ridge has no top. glmnet, too, starts 1e3 times up
        top = min(top or np.inf, 1e3 * _halving_ridges(problem).max(initial=0.0))
    return coef, float(top) or 1.0


def _least_by_ties(problem: StandardEstimator, solver: Solver, coef: Array, guess: float) -> float:
    """Go to where each fit ties with `coef`, until none beats it (Dinkelbach 1967)."""
    checker, value, has_moved = Checker(problem, DEFAULT_TOL), guess / JUST_ABOVE, False
    for _ in range(MOST_SEARCH_STEPS):
        both = Coefs.of(np.stack([solver.point(value).theta, coef]))
        points = checker.points(np.full(2, value), both)
        if (growth := points.norm[0] - points.norm[1]) > FEASIBLE * points.norm[1]:
            tie = problem.loss.rise(*points.fitted.eta) / growth
            value, has_moved = max(tie, value) * JUST_ABOVE, True
        elif has_moved:
            return value
        else:
            value /= 2
    return guess * JUST_ABOVE


def _least_that_holds(problem: StandardEstimator, coef: Array, guess: float) -> float:
    """Rows at a kink have a choice of slopes, so the least penalty is found by bisection."""
    checker, coefs, near = Checker(problem, DEFAULT_TOL), Coefs.of(coef[None]), JUST_ABOVE
    # A ridge moves no threshold, and can make the gain from passing one too small to see.
    checker.form = replace(checker.form, penalty=replace(checker.form.penalty, ridge=None))
    low, high, value = 0.0, np.inf, guess
    for step in range(48):  # the steps grow until there is a bracket
        if checker.judge(np.array([value]), coefs)[0].optimal:
            high = value
        else:
            low = value
        factor = near ** min(32**step, 2**23)
        if high <= low * near**1.5 or (not low and factor > 1e3):
            break
        value = high / factor if not low else min((low * high) ** 0.5, low * min(factor, 16))
    return high * near if low and high < np.inf else guess * near


def _norms(problem: Estimator) -> Array:
    return problem.per_coefficient(problem.design.norms)


def _halving_ridges(problem: StandardEstimator) -> Array:
    """For each column with a ridge, the penalty that halves its coefficient."""
    ridge, norms = problem.form.penalty.ridge, _norms(problem)
    if ridge is None:
        return np.empty(0)
    counted = ridge[: len(norms)] * norms > 0
    loss = problem.loss  # this is the curvature of the parabola with its slope and its height
    height = min(loss.null_value, 10 * loss.null_norm * loss.unit)  # less a huge response's share
    curvature = loss.null_norm**2 / (2 * height) if height else 1.0
    return curvature * norms[counted] ** 2 / ridge[: len(norms)][counted]


def _decades_between(high: float, low: float) -> int:
    return int(np.log10(max(high / low, 1.0)))


def _entering_penalties(problem: Estimator) -> tuple[float, float]:
    """The largest penalty if all columns were in the median one's units, and in the smallest's."""
    norms, weights, halving, loss = _norms(problem), problem.l1_weights, np.empty(0), problem.loss
    strongest = L1Penalty(norms).dual_norms(problem.design.null_correlations).max()
    if isinstance(problem, StandardEstimator):
        halving = _halving_ridges(problem)
        if problem.form.is_penalised_fit:
            weights = problem.form.penalty.weights[: len(norms)]
        strongest /= (loss.null_norm or 1.0) if loss.power == 1 else 1.0
    counted = weights * norms * strongest > 0
    entering = strongest * norms[counted] / weights[counted]
    kinds = [each for each in (entering, halving) if len(each)] or [np.array([np.inf])]
    return min(float(np.median(each)) for each in kinds), min(float(each.min()) for each in kinds)


def _search_for_largest(problem: Estimator, backend: str, deadline: Deadline) -> float:
    guess = float(L1Penalty(problem.l1_weights).dual_norms(problem.design.null_correlations).max())
    top = guess = max(guess, 2 * problem.least_tuning) or 1.0
    solver = Solver(problem, "auto", DEFAULT_TOL, deadline)
    if not solver.backends[0].is_exact:  # of the slow backends, the caller may know the best
        solver = Solver(problem, backend, DEFAULT_TOL, deadline)
    # Under a curved penalty the fit only approaches its limit.
    is_curved = isinstance(problem, StandardEstimator) and (
        problem.form.penalty.ridge is not None or not problem.form.penalty.is_polyhedral
    )

    def differ(first: Array, second: Array) -> bool:
        change = np.abs(first - second) @ _norms(problem)
        return bool(change > (1e-2 if is_curved else 1e-5) * problem.loss.unit)

    here = solver.point(top).theta
    for _ in range(MOST_SEARCH_STEPS // 2):
        if not differ(here, beyond := solver.point(16 * top).theta):
            break
        top, here = 16 * top, beyond
    for _ in range(MOST_SEARCH_STEPS):
        if top / 2 < problem.least_tuning or differ(here, solver.point(top / 2).theta):
            return top
        top /= 2
    return guess  # the constraints leave the penalty nothing to do


def _noises_between(
    lasso: Estimator, top: float, last: float, points: int, deadline: Deadline
) -> Array:
    """The lasso's at both penalties. Between them, its square is a constant plus the penalty's."""
    solver = Solver(lasso, "auto", DEFAULT_TOL, deadline)
    high, low = (solver.point(penalty).noise for penalty in (top, last))
    shares = (np.geomspace(top / last, 1, points) ** 2 - 1) / ((top / last) ** 2 - 1)
    return np.sqrt(low**2 + shares * max(high**2 - low**2, 0.0))


def _radius_at(problem: Estimator, penalty: float, deadline: Deadline) -> float:
    coef = _fit(penalised(problem), penalty, deadline)
    return max(float(problem.l1_weights @ np.abs(coef)), problem.least_tuning)


def _fit(problem: Estimator, value: float, deadline: Deadline) -> Array:
    return Solver(problem, "auto", DEFAULT_TOL, deadline).point(value).theta
