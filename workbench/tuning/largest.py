"""Where a path starts: the penalty from which on the fit no longer changes."""

from dataclasses import replace

import numpy as np

from problems import Lasso
from problems.data.inputs import EPS, Array
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from problems.penalties import L1Penalty
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL, FEASIBLE
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.solving.regression import Solver
from workbench.tuning.fusing import fusing_penalty

JUST_ABOVE = 1 + 2e-6  # the least penalty of a loss with kinks, at which other fits are as good
MOST_SEARCH_STEPS = 20  # this many halvings cover six decades


def penalised(problem: Estimator) -> Estimator:
    """The lasso in place of either of its other forms, and any other problem as it is."""
    is_other_form = problem.has_twin and problem.role is not Role.PENALTY
    return problem.changed(Lasso, tuning=None) if is_other_form else problem


def largest_penalty(
    problem: Estimator, backend: str = "auto", deadline: Deadline | None = None
) -> float:
    """The penalty from which on the fit no longer changes.

    It is exact for a penalty on the coefficients with bounds at most, and for a generalised lasso
    with a smooth loss and no constraints. Else it is within a factor 2.
    """
    problem, deadline = penalised(problem), deadline or Deadline(None)
    if isinstance(problem, StandardEstimator):
        if problem.form.coupling is None:
            if problem.role is Role.BAND:  # the band then holds the least norm's correlations
                return problem.form.largest_band() or 1.0
            return most_penalised(problem, deadline)[1]
        if (top := fusing_penalty(problem, deadline)) is not None:
            return top or 1.0
    return _search_for_largest(problem, backend, deadline)


def most_penalised(problem: StandardEstimator, deadline: Deadline) -> tuple[Array, float]:
    """The coefficients at every large penalty, and the least such penalty."""
    form, constraints = problem.form, problem.constraints
    coef = np.clip(0.0, constraints.lower, constraints.upper)
    if (free := (problem.l1_weights == 0) & (problem.coefficient_norms > 0)).any():
        lower, upper = np.where(free, [constraints.lower, constraints.upper], coef)
        only_free = replace(constraints, lower=lower, upper=upper)
        coef = (
            Solver.default(problem.changed(Lasso, constraints=only_free), deadline).point(1.0).theta
        )
    loss, q = form.loss, problem.design.null_correlations * (problem.coefficient_norms > 0)
    size = loss.null_norm
    if coef.any() or not loss.is_smooth:
        fitted = Checker(problem, DEFAULT_TOL).points(np.ones(1), Coefs.of(coef[None])).fitted
        q, size = fitted.correlations.whole[0], size if loss.is_smooth else 1.0
    q[np.where(q > 0, coef >= constraints.upper, coef <= constraints.lower)] = 0.0
    q[np.abs(q) <= 64 * EPS * size * problem.coefficient_norms] = 0.0
    top = float(form.penalty.dual_norms(q).max())
    if top and loss.kinks is not None:  # q is only one of the subgradients
        solver = Solver.default(problem, deadline)
        if solver.backends[0].is_exact:
            return coef, _least_by_ties(problem, solver, coef, top)
        return coef, _least_that_holds(problem, coef, top)
    if form.penalty.ridge is not None:  # pure ridge has no top. glmnet, too, starts 1e3 times up
        top = min(top or np.inf, 1e3 * halving_ridges(problem).max(initial=0.0))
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


def halving_ridges(problem: StandardEstimator) -> Array:
    """For each column with a ridge, the penalty that halves its coefficient."""
    ridge, norms = problem.form.penalty.ridge, problem.coefficient_norms
    if ridge is None:
        return np.empty(0)
    counted = ridge[: len(norms)] * norms > 0
    loss = problem.loss  # this is the curvature of the parabola with its slope and its height
    height = min(loss.null_value, 10 * loss.null_norm * loss.unit)  # less a huge response's share
    curvature = loss.null_norm**2 / (2 * height) if height else 1.0
    return curvature * norms[counted] ** 2 / ridge[: len(norms)][counted]


def _search_for_largest(problem: Estimator, backend: str, deadline: Deadline) -> float:
    guess = float(L1Penalty(problem.l1_weights).dual_norms(problem.design.null_correlations).max())
    top = guess = max(guess, 2 * problem.least_tuning) or 1.0
    solver = Solver.default(problem, deadline)
    if not solver.backends[0].is_exact:  # of the slow backends, the caller may know the best
        solver = Solver(problem, backend, DEFAULT_TOL, deadline)
    # Under a curved penalty the fit only approaches its limit.
    is_curved = (
        isinstance(problem, StandardEstimator) and not problem.form.penalty.is_piecewise_linear
    )

    def differ(first: Array, second: Array) -> bool:
        change = np.abs(first - second) @ problem.coefficient_norms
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
