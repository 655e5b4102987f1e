"""Proximal Newton steps (Lee, Sun and Saunders 2014), for several lambdas at once."""

from abc import ABC, abstractmethod

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.newton.objective import Objective, Points

MOST_STEPS = 200  # with no minimiser, each step divides the residual by e: this is ample
MOST_IDLE = 3  # steps in a row that lower neither the objective nor the error
MOST_HALVINGS = 60  # which reach a step's last digit
ARMIJO = 0.1  # of the decrease that the slope promises
# Curvature is raised by damping * |residual| / unit, so that a step stays finite where it is zero
# (Levenberg 1944; Marquardt 1963). The least leaves a model's gradient 13 of its 16 digits.
LEAST_DAMPING, USEFUL_DAMPING = 1e-6, 1e-3


class Model(ABC):
    """A quadratic that stands in for the loss, and a way to minimise it with the penalty."""

    def __init__(self, objective: Objective, precision: float, deadline: Deadline) -> None:
        self.objective, self.precision, self.deadline = objective, precision, deadline
        self.multipliers = np.empty(0)  # of the coupling, at the latest minimum

    @abstractmethod
    def minimum(self, at: Points, damping: Array) -> Array | None:
        """For the model drawn at each point, a row each. None if it gives up."""

    def points(self, lams: Array, x: Array) -> Points:
        return self.objective.points(lams, x, self.precision, self.multipliers)

    def least_curvature(self, residuals: Array, damping: Array) -> Array:
        return (np.abs(residuals).T * (damping / (self.objective.loss.unit or 1.0))).T


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is shortened
def minimise(model: Model, lams: Array, x: Array) -> Points:
    """Step from x until every error is at most one, or no step helps."""
    at, damping, idle = model.points(lams, x), np.full(len(x), LEAST_DAMPING), 0
    best = at.errors
    for _ in range(MOST_STEPS):
        if not at.errors.max() > 1 or idle == MOST_IDLE or model.deadline.passed:
            break
        if (goal := model.minimum(at, damping)) is None:
            break
        new, damping = model.points(lams, goal), np.maximum(damping / 10, LEAST_DAMPING)
        # An error can halve only so often, so that is proof enough of progress.
        has_halved, idle = new.errors <= np.maximum(best / 2, 1), idle + 1
        if has_halved.all() or (has_halved & (best > 1)).any():
            idle = 0
        if not has_halved.all():
            shares, has_gained = _line_search(model.objective, at, new, has_halved)
            idle *= not has_gained
            if (is_short := shares < 1).any():
                goal[is_short] = (at.x + shares[:, None] * (goal - at.x))[is_short]
                raised = np.maximum(10 * damping, USEFUL_DAMPING) / np.maximum(shares, 0.01)
                new, damping = model.points(lams, goal), np.where(is_short, raised, damping)
        at, best = new, np.fmin(best, new.errors)
    return at


def _line_search(
    objective: Objective, at: Points, new: Points, is_accepted: Array
) -> tuple[Array, bool]:
    """The share of each step to take (Armijo 1966), and whether any gains more than rounding."""
    lams, steps, moves = at.lams, new.x - at.x, new.eta - at.eta
    size, before = objective.penalty.unbounded.value, objective.values(lams, at.x, at.eta)
    slopes = lams * (size(new.x) - size(at.x)) + objective.loss.average(-at.residuals * moves)
    terms = objective.loss.average(np.abs(at.residuals) * (np.abs(at.eta) + objective.loss.unit))
    rounding, shares = 64 * EPS * (before + terms), np.ones(len(lams))
    for _ in range(MOST_HALVINGS):
        eta = at.eta + (moves.T * shares).T
        gains = before - objective.values(lams, at.x + shares[:, None] * steps, eta)
        is_long = ~(is_accepted | (gains + rounding >= -ARMIJO * shares * np.minimum(slopes, 0)))
        if not is_long.any():
            break
        shares[is_long] /= 2
    return shares, bool((gains > rounding).any())
