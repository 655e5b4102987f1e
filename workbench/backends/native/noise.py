"""Basis pursuit with some noise: the lasso at the lambda where its residual is that large."""

import numpy as np

from problems import Lasso
from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.calibration import Solution, Target, calibrate
from workbench.backends.native.solver import Native

LEAST_LAM = 1e-7  # of the first. Its square is what it adds to the noise, which is then rounding.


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
        self._top = (
            self.form.penalty.take(slice(self.d)).dual_norms(self.loss.null_correlations).max()
            or 1.0
        )

    def _solve(self, value: float) -> Solution:
        def excess(at: Solution) -> float:
            """The least norm of all is the answer wherever it fits, so lambda need not rise."""
            slack = value**2 - self._r_norm(at.x) ** 2
            is_least = self.penalty.weights @ np.abs(at.x) <= self._least_norm * (1 + 1e-10)
            return 0.0 if is_least and slack >= -16 * EPS * value * scale else slack

        solve, scale = self._solver.solve, self.loss.scale or 1.0
        first = self._top / 2 if self._start is None else self._first_lam(value)
        target = Target(excess, 2, value * scale / 100, self._floor)
        found = calibrate(solve, target, self._latest or solve(first, True), self.deadline)
        # At the least noise lambda is zero, and its dual point infinite. Stay just above it.
        least = LEAST_LAM * self._top * self._r_norm(found.x) / scale
        self._latest = found if found.lam >= least else solve(least, True)
        return self._latest

    def _candidates(self, solutions: list[Solution]) -> Candidates:
        """The lasso's dual point, over its lambda."""
        found = super()._candidates(solutions)
        lams = np.array([[solution.lam or np.inf] for solution in solutions])
        roots = np.where(self.loss.root_weights > 0, self.loss.root_weights, np.inf)
        residuals: Array = np.array([self.loss.residual(theta) / roots for theta in found.coefs])
        multipliers = None if found.multipliers is None else found.multipliers / lams
        return Candidates(found.coefs, multipliers, duals=residuals / lams)
