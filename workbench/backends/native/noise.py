"""Basis pursuit with some noise: the lasso at the lambda where its residual is that large."""

import numpy as np

from problems import Lasso
from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.calibration import Solution, Target, calibrate
from workbench.backends.native.solver import Native

CLEARANCE = 64 * EPS  # above the least noise, at which itself the multiplier is infinite


class WithinNoise(Native):
    def __init__(
        self,
        problem: StandardEstimator,
        tol: float,
        deadline: Deadline,
        start: Array | None = None,
        careful: bool = False,
    ) -> None:
        super().__init__(
            problem.changed(Lasso),
            tol,
            deadline,
            start=start,
            sweeping=True,
            careful=careful,
            is_calibrated=True,
        )
        self._least_norm = problem.constraints.least_norm(problem.l1_weights)

    def _solve(self, value: float) -> Solution:
        solver, scale = self._solver, self.loss.scale
        first = self._first_lam(0.0) / 4  # half of where the first column enters
        start = self._latest or solver.solve(
            first if self._start is None else self._first_lam(value)
        )
        found = calibrate(solver.solve, self._target(value), start, self.deadline)
        if not found.lam and (least := self._r_norm(found.x)) <= value + CLEARANCE * scale:
            target = self._target(least + CLEARANCE * scale)
            found = calibrate(solver.solve, target, solver.solve(first * EPS**0.5), self.deadline)
        self._latest = found
        return found

    def _target(self, noise: float) -> Target:
        def excess(at: Solution) -> float:
            """The least norm of all is the answer wherever it fits, so lambda need not rise."""
            room = noise**2 - self._r_norm(at.x) ** 2
            is_least = self.penalty.weights @ np.abs(at.x) <= self._least_norm * (1 + 1e-10)
            return min(room, 0.0) if is_least else room

        return Target(excess, 2, noise * self.loss.scale / 100, self._floor)

    def _candidates(self, solutions: list[Solution]) -> Candidates:
        """The lasso's dual point, over its lambda."""
        found = super()._candidates(solutions)
        lams = np.array([[solution.lam or np.inf] for solution in solutions])
        roots = np.where(self.loss.root_weights > 0, self.loss.root_weights, np.inf)
        residuals: Array = np.array([self.loss.residual(theta) / roots for theta in found.coefs])
        multipliers = None if found.multipliers is None else found.multipliers / lams
        return Candidates(found.coefs, multipliers, duals=residuals / lams)
