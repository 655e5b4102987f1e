"""The dual values of a recognised problem's constraints, as the user wrote them."""

import cvxpy as cp
import numpy as np

from problems.data.inputs import Array
from workbench.cvxpy.recognition import Match
from workbench.fit import Fit

_BALANCED = 1e-6  # of the largest gradient that a column could have


def multipliers(match: Match, fit: Fit, z: Array) -> dict[int, Array] | None:
    """By constraint id, with the loss as a sum of squares. None if the fit's hints do not hold."""
    feasible, l1 = match.feasible, match.terms.l1
    duals: dict[int, Array] = {}
    if ball := feasible.ball:
        duals[ball.constraint.id] = np.array(match.scale * fit.penalty / ball.weights.max())
        l1 = l1 + duals[ball.constraint.id] * ball.weights
    if not (feasible.rows or feasible.bounds):
        return duals

    gradient, start = _loss_gradient(match, z), 0
    for rows in feasible.rows:
        if fit.multipliers is None:
            return None
        dual = match.scale * fit.multipliers[start : start + rows.constraint.size]
        if type(rows.constraint) is not cp.constraints.Equality:
            dual = np.maximum(dual, 0.0)
        duals[rows.constraint.id], start = dual, start + dual.size
        gradient += rows.function.adjoint(dual, z.size)

    # Bounds take up what the other terms leave of the gradient. Of equal bounds, the first does.
    excess = -gradient - np.where(z == 0, np.clip(-gradient, -l1, l1), l1 * np.sign(z))
    for bound in feasible.bounds:
        columns = bound.columns
        pushed = np.flatnonzero(_at(z[columns], bound.limit) & (excess[columns] * bound.scale > 0))
        taken, first = np.unique(columns[pushed], return_index=True)
        dual = np.zeros(columns.size)
        dual[pushed[first]] = excess[taken] / bound.scale[pushed[first]]
        excess[taken] = 0.0
        # The two sides of a box share its dual, and so do all entries under one infinity norm.
        dual = dual.reshape(bound.constraint.size, -1).sum(axis=1)
        duals[bound.constraint.id] = duals.get(bound.constraint.id, 0.0) + dual
    own_bounds = np.where(excess > 0, feasible.upper, feasible.lower)
    excess[_at(z, own_bounds)] = 0.0
    return None if feasible.rows and not _is_balanced(match, excess, gradient) else duals


def _at(values: Array, limits: Array) -> Array:
    return np.isclose(values, limits, rtol=1e-9, atol=0)


def _loss_gradient(match: Match, z: Array) -> Array:
    terms = match.terms
    gradient = terms.linear + 2 * terms.ridge * z
    for weights, function in terms.squares or [(np.ones(1), terms.norms[0])]:
        gradient += function.adjoint(2 * weights * function.at(z), z.size)
    return gradient


def _is_balanced(match: Match, excess: Array, gradient: Array) -> bool:
    problem, columns = match.estimator, match.loss.columns
    of_loss = match.scale * problem.loss.null_norm * problem.design.norms
    largest = of_loss + np.abs(gradient[columns])
    return bool((np.abs(excess[columns]) <= _BALANCED * largest).all())
