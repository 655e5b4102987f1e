"""A smooth loss on the working set alone."""

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares
from workbench.backends.native.newton.objective import Objective
from workbench.backends.native.newton.reweighted import Reweighted
from workbench.backends.native.newton.steps import minimise
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import Use
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.separable import SeparableSolver
from workbench.backends.native.subproblem import Subproblem


class NewtonSubproblem(Subproblem):
    def __init__(
        self,
        form: Form,
        loss: LeastSquares,
        penalty: BoundedPenalty,
        start: Array | None,
        deadline: Deadline,
        careful: bool,
    ) -> None:
        super().__init__(loss, penalty, deadline)
        self.objective, self._careful = Objective(form, self.members), careful
        self._begin(start, False)
        self._intercepts = self.objective.best_intercepts(self.x)
        at = self.objective.points(np.ones(1), np.r_[self._intercepts, self.x][None], 1.0, self.x)
        self._residuals = at.residuals

    def solve(self, lams: Array, precision: float) -> Array:
        model = Reweighted(self.objective, precision, self.deadline, self._solve_model)
        x, found = np.r_[self._intercepts, self.x][None], []
        for k in range(len(lams)):
            found.append(minimise(model, lams[k : k + 1], x))
            x = found[-1].x
        self._residuals = np.concatenate([at.residuals for at in found])
        x = np.concatenate([at.x for at in found])
        count = len(self._intercepts)
        self._intercepts, self.x = x[-1, :count], x[-1, count:]
        return x[:, count:]

    def residuals(self, x: Array) -> Array:
        residuals = (self._residuals * self.loss.root_weights).reshape(len(self._residuals), -1)
        return residuals if x.ndim == 2 else residuals[-1]

    def _extend(self, new: Array) -> None:
        self.objective.extend(new)

    def _solve_model(self, model: LeastSquares, lam: float, x: Array) -> Solution:
        if self._careful:
            from workbench.backends.native.coupled import CoupledSolver

            return CoupledSolver(self.objective.form, model, x, 1e-11, self.deadline).solve(lam)
        inside = Restricted(model, self.objective.penalty, x, self.deadline, Use.REPEATEDLY)
        return SeparableSolver(inside, 1e-10).solve(lam)

    def _resolution(self) -> Array:
        return RESOLUTION * self.objective.loss.unit / self.loss.norms[self.members]
