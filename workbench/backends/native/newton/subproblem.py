"""A smooth loss on the working set alone."""

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.lanes import WIDTH
from workbench.backends.native.calibration import Solution
from workbench.backends.native.descent.warm_starts import WarmStarts
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.reweighted import MOST_FOR_HESSIAN, Reweighted
from workbench.backends.native.newton.steps import minimise
from workbench.backends.native.newton.swept import Swept, model_for
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import Use
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.separable import SeparableSolver
from workbench.backends.native.subproblem import Subproblem
from workbench.costs import BATCH_CELLS

MODEL_PRECISION = 1e-10  # well inside the default tolerance, so that it never limits a step
ARRAYS = 8  # of the size of a point and its predictors, that a step holds for each lambda


class NewtonSubproblem(Subproblem):
    """Sweeps go first, unless it is `careful`. What they leave unsolved goes to least squares."""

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
        self._residuals = [form.loss.residual(self._eta())]

    def _eta(self) -> Array:
        return self.objective.predictors.eta(np.concatenate([self._intercepts, self.x])[None])

    def loss_value(self) -> float:
        return self.objective.loss.value(self._eta()).item()

    def solve(self, lams: Array, precision: float) -> Array:
        found, count, self._residuals = [], len(self._intercepts), []
        while len(lams):
            kind = model_for(self.objective.predictors, self.loss.is_tiny)
            model = kind(self.objective, precision, self.deadline, self.loss.is_tiny)
            most = min(kind.width, max(self._room // WIDTH, 1) * WIDTH) if self.batches else 1
            size = np.count_nonzero(lams[:most] >= lams[0] / kind.span)
            at, lams = self._solve_together(model, lams[:size]), lams[size:]
            self._intercepts, self.x = at.x[-1, :count], at.x[-1, count:]
            found.append(at.x[:, count:])
            if self.left_out:  # otherwise nothing is checked, and all lambdas come in one call
                self._residuals.append(at.residuals)
            del at, model  # before the next batch needs the room
        return np.concatenate(found)

    @property
    def _room(self) -> int:
        """For how many lambdas at once."""
        return BATCH_CELLS // (ARRAYS * (len(self.loss.response) + len(self.x)))

    @property
    def batches(self) -> bool:
        """Lanes of many long predictors would outgrow X, and are slower once out of the cache.

        They still pay where they share a Hessian, or a sparse column's look-ups.
        """
        predictors = self.objective.predictors
        if predictors.K == 1 or self._room >= WIDTH or self.loss.is_sparse:
            return True
        return len(predictors) <= MOST_FOR_HESSIAN

    def _solve_together(self, model: Swept, lams: Array) -> Points:
        penalty, logs = self.objective.penalty, np.log(lams + 1e-300)
        x = np.concatenate([self._intercepts, self.x])
        x = penalty.within_bounds(self._warm_starts.guess(logs, x, not penalty.is_polyhedral))
        at = model.points(lams, x) if self._careful or not x.size else minimise(model, lams, x)
        exact = Reweighted(self.objective, model.precision, self.deadline, self._solve_model)
        for k in (~(at.errors <= 1)).nonzero()[0]:
            better = minimise(exact, lams[k : k + 1], at.x[k : k + 1])
            at.x[k], at.residuals[k] = better.x[0], better.residuals[0]
        self._warm_starts.add(logs, at.x)
        return at

    def residuals(self, x: Array) -> Array:
        self._residuals = [np.concatenate(self._residuals)]
        residuals = self._residuals[0] * self.loss.root_weights
        residuals = residuals.reshape(len(residuals), -1)
        return residuals if x.ndim == 2 else residuals[-1]

    def _extend(self, new: Array) -> None:
        self.objective.extend(new)

    def _solve_model(self, model: LeastSquares, lam: float, x: Array) -> Solution:
        if self._careful:
            from workbench.backends.native.coupled import CoupledSolver

            return CoupledSolver(
                self.objective.form, model, x, MODEL_PRECISION, self.deadline
            ).solve(lam)
        inside = Restricted(model, self.objective.penalty, x, self.deadline, Use.REPEATEDLY)
        return SeparableSolver(inside, MODEL_PRECISION).solve(lam)

    def _resolution(self) -> Array:
        return self.loss.rounding * self.objective.loss.unit / self.loss.norms[self.members]
