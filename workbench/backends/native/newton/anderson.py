"""Anderson's acceleration (1965; Walker and Ni 2011), for steps whose Hessian is not exact."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.native.penalty import BoundedPenalty

MEMORY = 3  # steps: more saved none on the benchmark
RIDGE = 1e-6  # of the diagonal, since the steps soon lie in line


class Anderson:
    """It mixes the latest goals so that the same mixture of their steps is shortest."""

    def __init__(self, penalty: BoundedPenalty, norms: Array) -> None:
        self._penalty, self._norms = penalty, norms
        self.forget()

    def forget(self) -> None:
        self._goals: Array = np.empty(0)
        self._steps: Array = self._goals

    def mixed(self, x: Array, goal: Array) -> Array:
        """A row for each lambda, on the face of its goal."""
        step, goals, steps = ((goal - x) * self._norms)[:, None], self._goals, self._steps
        if not len(goals):
            self._goals, self._steps = goal[:, None].copy(), step
            return goal
        self._goals = np.concatenate([goal[:, None], goals[:, : MEMORY - 1]], axis=1)
        self._steps = np.concatenate([step, steps[:, : MEMORY - 1]], axis=1)
        changes = step - steps
        products = changes @ changes.mT
        products += np.eye(steps.shape[1]) * (RIDGE * products + 1e-290)
        shares = np.linalg.solve(products, changes @ step.mT)
        mixed = goal - (shares.mT @ (goal[:, None] - goals))[:, 0]
        penalty = self._penalty
        keeps = np.where(penalty.has_own_kink, mixed, goal) * goal > 0
        if penalty.is_bounded:
            keeps &= penalty.lower < np.minimum(goal, mixed)
            keeps &= np.maximum(goal, mixed) < penalty.upper
        return np.where(keeps, mixed, goal)
