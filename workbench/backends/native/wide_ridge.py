"""An elastic net's path with far more columns in play than rows, solved for its residuals.

With a ridge on every column, the coefficients are a function of the correlations. The dual is then
smooth, and much better conditioned than the primal. Conjugate gradients minimise it for a batch of
lambdas at once, preconditioned by their mean Hessian.
"""

import numpy as np

from problems.data.inputs import EPS, Array
from problems.data.matrices import spans
from workbench import costs
from workbench.backends.candidate import Deadline
from workbench.backends.native.descent.warm_starts import FARTHEST
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet

BATCH = 16  # lambdas whose Hessians are still alike, on the default grid
MOST_STEPS = 60  # ten to thirty are usual. Many more mean that the ridge is too weak to smooth
WEAKEST = 1e-6  # of a column's square: a weaker ridge magnifies rounding past the precision
PATIENCE = 4.0  # times a Hessian's price is spent on steps before it is renewed


class WideRidge:
    is_exact = False

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline = columns, deadline
        self._solved: list[tuple[float, Array]] = []  # the last two lambdas and residuals
        self._inverse, self._spent = np.empty(0), np.inf

    def solve(
        self, penalty: BoundedPenalty, x: Array, lams: Array, precision: float
    ) -> Array | None:
        """The solution at each lambda, a row each. None if it gave up."""
        if not (lams.min() * penalty.ridge > WEAKEST * self.columns.norms**2).all():
            return None
        out = np.empty((len(lams), len(x)))
        for span in spans(len(lams), BATCH):
            batch, residuals = lams[span], self._guess(lams[span], x)
            if (found := self._minimise(penalty, batch[:, None], residuals, precision)) is None:
                return None
            out[span], self._solved = (
                found,
                [*self._solved, *zip(batch, residuals, strict=True)][-2:],
            )
        return out

    def _guess(self, lams: Array, x: Array) -> Array:
        """Residuals on the line through the last two."""
        if not self._solved:
            return np.tile(self.columns.residuals(x), (len(lams), 1))
        (before, earlier), (last, r) = self._solved[0], self._solved[-1]
        reach = (last - lams) / (before - last or np.inf)
        return r + np.outer(reach.clip(-FARTHEST, FARTHEST), r - earlier)

    def _minimise(
        self, penalty: BoundedPenalty, lams: Array, r: Array, precision: float
    ) -> Array | None:
        """Move each row of r until it is the residual of the coefficients that it implies."""
        A, loss = self.columns.dense, self.columns.loss
        correlations, thresholds, curvatures = r @ A.T, lams * penalty.weights, lams * penalty.ridge
        strongest = np.abs(correlations / self.columns.norms).max(axis=1)
        tolerances = precision * strongest + 16 * EPS * loss.scale
        direction, earlier, square = 0 * r, 0 * r, np.ones(len(r))
        for _ in range(MOST_STEPS):
            beyond = correlations - np.minimum(np.maximum(correlations, -thresholds), thresholds)
            x = penalty.within_bounds(beyond / curvatures)
            missed = loss.response - x @ A - r
            if (np.vecdot(missed, missed) <= tolerances**2).all() or self.deadline.passed:
                return x
            slopes = (penalty.free(x, 1.0) if penalty.is_bounded else x != 0) / curvatures
            step = missed @ self._preconditioner(slopes)
            share = np.vecdot(step, missed - earlier) / square  # of Polak and Ribière (1969)
            direction = step + share.clip(0)[:, None] * direction
            earlier, square = missed, np.vecdot(step, missed).clip(1e-300)
            moves = direction @ A.T
            along = np.vecdot(direction, direction) + np.vecdot(moves * slopes, moves)
            length = (np.vecdot(missed, direction) / along.clip(1e-300))[:, None]
            r += length * direction
            correlations += length * moves
        return None

    def _preconditioner(self, slopes: Array) -> Array:
        """The inverse of a recent Hessian. `slopes` are those of x against the correlations."""
        A, n = self.columns.dense, len(self.columns.loss.response)
        self._spent += 2 * costs.products(A, len(slopes)) + costs.ROUND / 2
        if self._spent > PATIENCE * (costs.gram(A.size, n) + 6 * costs.cholesky(n)):
            scaled = A * np.sqrt(slopes.mean(axis=0))[:, None]
            self._inverse, self._spent = np.linalg.inv(np.eye(n) + scaled.T @ scaled), 0.0
        return self._inverse
