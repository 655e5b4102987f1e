"""The model as a least-squares problem, for the solvers of those (Nelder and Wedderburn 1972)."""

from collections.abc import Callable

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.newton.hessians import exact_hessian
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.newton.steps import Model

MOST_FOR_HESSIAN = 2_500  # coordinates: 50 MB

Solve = Callable[[LeastSquares, float, Array], Solution]  # at a lambda, from a start


class Reweighted(Model):
    """For one lambda at a time. It is slow, but as exact as `solve` is."""

    def __init__(
        self, objective: Objective, precision: float, deadline: Deadline, solve: Solve
    ) -> None:
        super().__init__(objective, precision, deadline)
        self._solve = solve
        self._expected = np.zeros(1)  # the residuals that the latest model foresaw

    def minimum(self, at: Points, damping: Array) -> Array:
        predictors, least = self.objective.predictors, self.least_curvature(at.residuals, damping)
        x, loss = at.x[0, : len(predictors)], predictors.loss
        if (ahead := loss.curvature_ahead(at.eta, self._expected)) is not None:
            least += ahead
        is_plain = predictors.K == 1 and predictors.loss.has_diagonal_hessian
        if is_plain or len(x) > MOST_FOR_HESSIAN:
            model = _from_rows(predictors, x, at.eta[0], at.residuals[0], least[0])
        else:
            hessian = exact_hessian(predictors, at.eta[0], least[0])
            model = _from_hessian(hessian, x, at.correlations[0])
        solution = self._solve(model, at.lams.item(), x)
        self.multipliers = solution.multipliers
        if ahead is not None:
            moves = predictors.eta(solution.x[None, : len(x)]) - at.eta
            self._expected = at.residuals - (loss.curvature(at.eta) + least) * moves
        goal = solution.x[None].copy()
        predictors.drop_idle_intercept(goal)
        return goal


def _from_rows(
    predictors: Predictors, x: Array, eta: Array, residual: Array, least: Array
) -> LeastSquares:
    """Each row is weighted by its curvature, and its response is the working response."""
    loss, matrix = predictors.loss, predictors.matrix()
    curvature = loss.curvature(eta) + least
    curvature += EPS * loss.average(curvature) + EPS**16  # so that no column vanishes
    weights = (curvature * loss.weights).ravel()
    root = np.sqrt(weights)
    if isinstance(matrix, np.ndarray):
        squares = np.einsum("ij,ij,i->j", matrix, matrix, weights)
    else:
        squares = weights @ matrix.power(2)
    response = root * (matrix @ x + (residual / curvature).ravel())
    return LeastSquares(matrix, root, 0 * root, 0 * x, np.sqrt(squares), response)


def _from_hessian(hessian: Array, x: Array, correlations: Array) -> LeastSquares:
    """The rows are those of a Cholesky factor. What is added to it only shortens the step."""
    diagonal = hessian.diagonal()
    units = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    scaled, ones, added = hessian / np.outer(units, units), np.ones(len(x)), len(x) * EPS
    while added < 1e20:
        try:
            factor = np.linalg.cholesky(scaled + np.diag(added * ones))
        except np.linalg.LinAlgError:  # rounding has made it indefinite
            added *= 100
            continue
        response = (x * units) @ factor + np.linalg.solve(factor, correlations / units)
        factor *= (units * (diagonal > 0))[:, None]  # a constant column stays zero
        norms = np.linalg.norm(factor, axis=1)
        return LeastSquares(factor.T, ones, 0 * ones, 0 * ones, norms, response)
    raise ArithmeticError
