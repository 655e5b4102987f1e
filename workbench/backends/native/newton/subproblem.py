"""A smooth loss on the working set alone."""

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.descent.warm_starts import WarmStarts
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.reweighted import Reweighted
from workbench.backends.native.newton.steps import minimise
from workbench.backends.native.newton.swept import Swept, model_for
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
        self._warm_starts = WarmStarts()
        self._begin(start, False)
        self._intercepts = self.objective.best_intercepts(self.x)
        at = self.objective.points(np.ones(1), np.r_[self._intercepts, self.x][None], 1.0, self.x)
        self._residuals = at.residuals

    def solve(self, lams: Array, precision: float) -> Array:
        found, count = [], len(self._intercepts)
        while len(lams):
            kind = model_for(self.objective.predictors)
            model = kind(self.objective, precision, self.deadline, self.loss.is_tiny)
            size = np.count_nonzero(lams[: kind.width] >= lams[0] / kind.span)
            found.append(self._solve_together(model, lams[:size]))
            lams, x = lams[size:], found[-1].x[-1]
            self._intercepts, self.x = x[:count], x[count:]
        self._residuals = np.concatenate([at.residuals for at in found])
        return np.concatenate([at.x[:, count:] for at in found])

    def _solve_together(self, model: Swept, lams: Array) -> Points:
        penalty, logs = self.objective.penalty, np.log(lams + 1e-300)
        x = np.concatenate([self._intercepts, self.x])
        x = penalty.within_bounds(self._warm_starts.guess(logs, x, not penalty.is_polyhedral))
        if not x.size or self._careful or (penalty.is_bounded and not penalty.is_polyhedral):
            at = model.points(lams, x)
        else:
            at = minimise(model, lams, x)
        exact = Reweighted(self.objective, model.precision, self.deadline, self._solve_model)
        for k in (~(at.errors <= 1)).nonzero()[0]:
            better = minimise(exact, lams[k : k + 1], at.x[k : k + 1])
            at.x[k], at.residuals[k] = better.x[0], better.residuals[0]
        self._warm_starts.add(logs, at.x)
        return at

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
