"""Proximal Newton steps (Lee, Sun and Saunders 2014), for several lambdas at once."""

from typing import NamedTuple

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.newton.gradients import Gradient
from workbench.backends.native.newton.objective import Objective, Points

MOST_STEPS = 200  # with no minimiser, each step divides the residual by e: this is ample
MOST_IDLE = 3  # steps in a row that lower neither the objective nor the error
IMPROVED = 0.9  # of the least error so far: at this rate, the steps that are allowed gain 9 digits
MOST_HALVINGS = 60  # which reach a step's last digit
ARMIJO = 0.1  # of the decrease that the slope promises
# Of the slope. Where curvature can jump, as Huber's does, the larger took half again as long.
WOLFE, SHARP_WOLFE = 0.3, 1e-3
# Curvature is raised by damping * |residual| / unit, so that a step stays finite where it is zero
# (Levenberg 1944; Marquardt 1963). The usual one costs a least-squares model 3 of its 16 digits.
LEAST_DAMPING, USUAL_DAMPING, USEFUL_DAMPING = 1e-14, 1e-6, 1e-3


class Solved(NamedTuple):
    """A row for each lambda."""

    x: Array
    is_optimal: Array
    residuals: Array | None  # if they were worked out on the way


class Model:
    """A quadratic that stands in for the loss, and a way to minimise it with the penalty."""

    def __init__(self, objective: Objective, precision: float, deadline: Deadline) -> None:
        self.objective, self.precision, self.deadline = objective, precision, deadline
        self.multipliers = np.empty(0)  # of the coupling, at the latest minimum
        self.has_given_up = False

    def minimum(self, at: Points, damping: Array) -> Array | None:
        """Of the model at each point, a row each. None if it gives up."""
        return None

    def solve(self, lams: Array, x: Array) -> Solved:
        at = minimise(self, lams, x)
        return Solved(at.x, at.errors <= 1, None if at.is_one_point else at.residuals)

    def points(self, lams: Array, x: Array) -> Points:
        return self.objective.points(lams, x, self.gradient(x), self.precision, self.multipliers)

    def gradient(self, x: Array) -> Gradient:
        return self.objective.gradients.by_numpy(x)

    def least_curvature(self, residuals: Array, damping: Array) -> Array:
        least = np.abs(residuals).T
        least *= damping / self.objective.unit
        return least.T


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is shortened
def minimise(model: Model, lams: Array, x: Array) -> Points:
    """Step from x until every error is at most one, or no step helps."""
    at, damping, idle = model.points(lams, x), np.full(len(lams), USUAL_DAMPING), 0
    best = at.errors
    for _ in range(MOST_STEPS):
        if not at.errors.max() > 1 or idle == MOST_IDLE or model.deadline.passed:
            break
        goal = model.minimum(at, damping)
        if goal is None or model.has_given_up or not np.isfinite(goal).all():
            break
        np.copyto(goal, at.x, where=at.errors[:, None] <= 1)  # rounding could make dust of a zero
        new = model.points(lams, goal)
        # An error can halve only so often, so that is proof enough of progress.
        is_accepted = new.errors <= np.maximum(best / 2, 1)
        if is_accepted.all():
            damping, idle = np.minimum(damping, damping / 10 + USUAL_DAMPING), 0
        else:
            lengths, doubtful = np.ones(len(lams)), (~is_accepted).nonzero()[0]
            lengths[doubtful], has_gained = _line_search(model.objective, at, new, doubtful)
            has_improved = (new.errors < IMPROVED * best) & (best > 1)
            idle = 0 if has_gained or has_improved.any() else idle + 1
            raised = np.maximum(damping, USEFUL_DAMPING) / np.maximum(lengths, 0.01)
            damping = np.where(lengths < 1, raised, damping / 10).clip(LEAST_DAMPING, 1)
            if (is_short := lengths < 1).any():
                goal[is_short] = (at.x + lengths[:, None] * (goal - at.x))[is_short]
                new = model.points(lams, goal)
        at, best = new, np.fmin(best, new.errors)
    return at


def _line_search(objective: Objective, at: Points, new: Points, some: Array) -> tuple[Array, bool]:
    """The length of each of these steps, up to one, and whether any gains more than rounding.

    A whole step must gain enough (Armijo 1966). Otherwise bisection finds where the objective has
    nearly stopped falling (Wolfe 1969), which also lands it in a narrow band of high curvature.
    """
    loss, size, lams = objective.loss, objective.penalty.unbounded.value, at.lams[some]
    x, eta, end = at.x[some], *(objective.predictors.eta(each.x[some]) for each in (at, new))
    residuals, wolfe = loss.residual(eta), WOLFE if loss.curvature_rate else SHARP_WOLFE
    moves, rise = end - eta, lams * (size(new.x[some]) - size(x))
    fall = np.maximum(loss.average(residuals * moves) - rise, 0.0)
    before = objective.values(lams, x, eta)
    gains = before - objective.values(lams, new.x[some], end)
    terms = loss.average(np.abs(residuals) * (np.abs(eta) + loss.unit))
    rounding, lengths = 64 * EPS * (before + terms + loss.typical_value), np.ones(len(lams))
    is_open = ~(gains + rounding >= ARMIJO * fall)
    is_short, is_open, low, high = is_open, is_open & (fall > 0), 0 * lengths, lengths
    for _ in range(MOST_HALVINGS):
        if not is_open.any():
            break
        lengths = np.where(is_open, (low + high) / 2, lengths)
        left = loss.average(loss.residual(eta + (moves.T * lengths).T) * moves) - rise
        low, high = np.where(left >= 0, lengths, low), np.where(left >= 0, high, lengths)
        is_open = is_open & ~((left >= 0) & (left <= wolfe * fall))
    gains = np.where(is_short, low * fall / 2, gains)
    return np.where(is_short, low, 1.0), bool((gains > rounding).any())
