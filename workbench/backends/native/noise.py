"""Basis pursuit with some noise: the lasso at the lambda where its residual is that large."""

import numpy as np

from problems import Lasso
from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.calibration import Solution, Target
from workbench.backends.native.solver import Native

# Relative. Its square is what it adds to the noise, which is then rounding. A second attempt goes
# as high as feasibility allows, since the dual point is then shorter and easier to prove.
LEAST_LAM, CAREFUL_LEAST_LAM = 1e-7, 1e-5


class WithinNoise(Native):
    is_calibrated = True

    def __init__(
        self,
        problem: StandardEstimator,
        tol: float,
        deadline: Deadline,
        start: Array | None = None,
        careful: bool = False,
    ) -> None:
        lasso = problem.changed(Lasso)
        super().__init__(lasso, tol, deadline, start=start, sweeping=True, careful=careful)
        self._least_norm = problem.constraints.least_norm(problem.l1_weights)
        penalty = self.form.penalty.take(slice(self.d))
        self._top = penalty.dual_norms(self.loss.null_correlations).max() or 1.0
        self._scale = self.loss.scale or 1.0
        self._least_lam = CAREFUL_LEAST_LAM if careful else LEAST_LAM

    def _target(self, value: float) -> Target:
        def excess(at: Solution) -> float:
            """The least norm of all is the answer wherever it fits, so lambda need not rise."""
            slack = value**2 - self._r_norm(at.x) ** 2
            is_least = self.penalty.weights @ np.abs(at.x) <= self._least_norm * (1 + 1e-10)
            return 0.0 if is_least and slack >= -16 * EPS * value * self._scale else slack

        return Target(excess, 2, value * self._scale / 100, self._floor)

    def _first_lam(self, value: float) -> float:
        return self._top / 2 if self._start is None else super()._first_lam(value)

    def _solve(self, value: float) -> Solution:
        """At the least noise lambda is zero, and its dual point infinite. Stay just above it."""
        found, weights = super()._solve(value), self.penalty.weights[: self.d]
        used = (found.x[: self.d] != 0) & (weights > 0)
        # Lambda adds most to the residual through the column that fits least for its price.
        reach = (self.loss.norms[used] / weights[used]).min(initial=self._top / self._scale)
        if found.lam < (least := self._least_lam * reach * self._r_norm(found.x)):
            self._latest = found = self.solver.solve(least)
        return found

    def _candidates(self, solutions: list[Solution]) -> Candidates:
        """The lasso's dual point, over its lambda."""
        found = super()._candidates(solutions)
        lams = np.array([[solution.lam or np.inf] for solution in solutions])
        roots = np.where(self.loss.root_weights > 0, self.loss.root_weights, np.inf)
        residuals: Array = np.array([self.loss.residual(theta) / roots for theta in found.coefs])
        multipliers = None if found.multipliers is None else found.multipliers / lams
        return Candidates(found.coefs, multipliers, duals=residuals / lams)
