"""A smooth loss on the working set alone."""

from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.lanes import WIDTH
from workbench.backends.native.calibration import Solution
from workbench.backends.native.descent.warm_starts import WarmStarts
from workbench.backends.native.least_squares import TINY_CELLS, LeastSquares
from workbench.backends.native.newton.choice import model_for
from workbench.backends.native.newton.objective import Objective
from workbench.backends.native.newton.responses import SharedGram
from workbench.backends.native.newton.reweighted import MOST_FOR_HESSIAN, Reweighted
from workbench.backends.native.newton.steps import Solved
from workbench.backends.native.newton.swept import OwnCurvatures, Swept
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import Use, takes_sparse_gram
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.separable import SeparableSolver
from workbench.backends.native.subproblem import Subproblem
from workbench.costs import BATCH_CELLS

MODEL_PRECISION = 1e-10  # well inside the default tolerance, so that it never limits a step
DUST = 1e-8  # of the largest coefficient's effect on eta, or of the loss's unit
ARRAYS = 8  # of the size of a point and its predictors, that a step holds for each lambda
FEW_COEFFICIENTS = 128  # whose Hessian costs less than Python's share of a step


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
        use: Use,
    ) -> None:
        super().__init__(loss, penalty, deadline)
        self.objective, self._careful = Objective(form, self.members, loss.is_tiny), careful
        self._warm_starts, self._latest = WarmStarts(), np.inf
        self._found: dict[float, Array] = {}  # each lambda's intercepts, for the checker
        # Along a path, all columns cost less than checking them does if they are few, or if one
        # Gram matrix serves for the whole loss.
        is_small = form.size <= FEW_COEFFICIENTS and form.size * form.design.n < TINY_CELLS
        design, is_path = form.design, use is Use.PATH
        has_gram = (
            is_path and form.loss.power == 2 and (design.is_tall or takes_sparse_gram(loss, use))
        )
        if has_gram and design.is_sparse:  # for the checker, which a dense one's `gram` serves
            design.gram_columns = np.arange(design.d), design.cross_products.T
        self._begin(start, has_gram or (is_path and is_small))
        self._intercepts = self.objective.best_intercepts(self.x)
        self._residuals = [self._weighted(form.loss.residual(self._eta()))]

    def _eta(self) -> Array:
        return self.objective.predictors.eta(np.concatenate([self._intercepts, self.x])[None])

    def loss_value(self) -> float:
        return self.objective.loss.value(self._eta()).item()

    def solve(self, lams: Array, precision: float) -> Array:
        found, count, self._residuals = [], len(self._intercepts), []
        loss, predictors = self.objective.loss, self.objective.predictors
        while len(lams):
            kind, width = model_for(predictors)
            is_near = lams[: width if self.batches else 1] >= lams[0] / kind.widest_ratio
            size = np.count_nonzero(is_near)
            batch, lams = lams[:size], lams[size:]
            x, _, residuals = self._solve_together(kind, batch, precision)
            self._intercepts, self.x = x[-1, :count], x[-1, count:]
            found.append(x[:, count:])
            if loss.intercept:
                self._found.update(zip(batch, predictors.uncentred_intercepts(x), strict=True))
            if self.left_out:  # otherwise nothing is checked, and all lambdas come in one call
                residuals = loss.residual(predictors.eta(x)) if residuals is None else residuals
                self._residuals.append(self._weighted(residuals))
            del residuals  # before the next batch needs the memory
        return np.concatenate(found)

    def intercepts_at(self, lams: Array) -> Array | None:
        found = [self._found[lam] for lam in lams.tolist() if lam in self._found]
        return np.array(found) if len(found) == len(lams) else None

    @property
    def lams_at_once(self) -> int:
        return model_for(self.objective.predictors)[1]

    @property
    def batches(self) -> bool:
        """Lanes of many long predictors would outgrow X, and are slower once out of the cache.

        They still pay where they share a Hessian, or a sparse column's look-ups.
        """
        predictors = self.objective.predictors
        cells = WIDTH * ARRAYS * (len(self.loss.response) + len(self.x))
        if predictors.K == 1 or cells <= BATCH_CELLS or self.loss.is_sparse:
            return True
        return len(predictors) <= MOST_FOR_HESSIAN

    def _solve_together(self, kind: type[Swept], lams: Array, precision: float) -> Solved:
        penalty, logs = self.objective.penalty, np.log(lams + 1e-300)
        start = np.concatenate([self._intercepts, self.x])
        x = penalty.within_bounds(self._warm_starts.guess(logs, start, not penalty.is_polyhedral))
        found = Solved(x, np.zeros(len(x), bool), None)
        if x.size and not self._careful:
            model = kind(self.objective, precision, self.deadline)
            is_ahead = kind.foresees and len(lams) > 1 and lams[0] < self._latest
            found = model.solve(lams, start[None] if is_ahead else x)
            if kind is SharedGram and not found.is_optimal.all():  # the rows have more digits
                found = OwnCurvatures(self.objective, precision, self.deadline).solve(lams, found.x)
            if (is_dust := self._dust(lams, found.x)).any():  # if it was real, it will come back
                model = kind(self.objective, precision, self.deadline)
                model.hold_at_zero(is_dust.nonzero()[1])
                found = model.solve(lams, found.x * ~is_dust)
        self._latest = lams[-1]
        for k in (~found.is_optimal).nonzero()[0]:
            exact = Reweighted(self.objective, precision, self.deadline, self._solve_model)
            found.x[k] = exact.solve(lams[k : k + 1], found.x[k : k + 1]).x[0]
            found = found._replace(residuals=None)
        self._warm_starts.add(logs, found.x)
        return found

    def _dust(self, lams: Array, x: Array) -> Array:
        """The coefficients that are so small that they may be only the steps' error at a tie."""
        objective, sizes = self.objective, np.abs(x) * self.objective.predictors.norms
        least = DUST * np.minimum(sizes.max(axis=1, initial=0.0), objective.unit)
        is_dust = (sizes <= least[:, None]) & (x != 0)
        if is_dust.any():
            penalty = objective.penalty
            is_dust &= ~penalty.unbounded.is_differentiable(x * ~is_dust)
            is_dust &= (
                (lams[:, None] * penalty.weights > 0) & (penalty.lower <= 0) & (penalty.upper >= 0)
            )
        return is_dust

    def residuals(self, x: Array) -> Array:
        if len(self._residuals) > 1:
            self._residuals = [np.concatenate(self._residuals)]
        return self._residuals[0] if x.ndim == 2 else self._residuals[0][-1]

    def _weighted(self, residuals: Array) -> Array:
        order: Any = "C" if residuals.ndim > 2 else "K"  # one predictor's lanes stay side by side
        weighted = np.multiply(residuals, self.loss.root_weights, order=order)
        return weighted.reshape(len(weighted), -1)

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
