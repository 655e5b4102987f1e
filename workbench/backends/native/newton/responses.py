"""Least squares with several responses, on the one Gram matrix that they share."""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.native.newton.rows import ModelRows
from workbench.backends.native.newton.steps import MOST_IDLE, Solved
from workbench.backends.native.newton.swept import Swept

GRAM_FORCING = 1e-4  # the model is exact, but sweeps read it in single precision
GRAM_ROUNDING = 1000 * EPS  # of a correlation at zero: where less is allowed, the rows must judge


class SharedGram(Swept):
    """The model is the loss itself, so no step reads the rows or needs to be shortened."""

    def solve(self, lams: Array, x: Array) -> Solved:
        objective, idle, best = self.objective, 0, np.inf
        predictors, size = objective.predictors, objective.loss.null_norm
        allowed = objective.allowed(lams, self.precision, np.full(len(lams), size**2))
        gram = predictors.gram
        rows = ModelRows.of_gram(gram, predictors.places, predictors.outputs, objective.unit)
        self._prepare(rows, lams, np.ones((len(lams), 1)), predictors.K * gram.shape[0])
        while True:
            correlations = predictors.quadratic_correlations(x)
            errors = objective.errors(lams, x, correlations, allowed)
            idle, best = idle + (not errors.max() < best), min(best, errors.max())
            is_stuck = idle == MOST_IDLE or self._has_stalled
            if not errors.max() > 1 or is_stuck or self.deadline.passed:
                break
            goal = self._swept(x, correlations, allowed, GRAM_FORCING)
            if not np.isfinite(goal).all():
                break
            x = np.where(errors[:, None] > 1, goal, x)
        is_delicate = (allowed < GRAM_ROUNDING * size * predictors.norms).any(axis=1)
        return Solved(x, (errors <= 1) & ~is_delicate, None)
