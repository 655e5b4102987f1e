"""Whether a smaller penalty could still change a fit by much, so that a grid should go on."""

import numpy as np

from problems.data.design import Design
from problems.data.inputs import Array
from problems.estimator import Estimator, StandardEstimator

MOST_FACTORISED = 1_000  # columns whose Gram matrix is formed for this alone
JITTER = 1e-10  # above the rounding in a correlation matrix, so that it is never singular
SEPARATED = 1e-3  # the share of the null deviance at which glmnet ends a path


def headroom(problem: Estimator, theta: Array, intercept: Array) -> float | None:
    """An estimate of the deviance that the columns have yet to explain.

    It is the fit's deviance times the share of its residual that least squares on them would take.
    A plateau in the error says nothing about this: a column in small units, or one that the others
    nearly span, can enter many factors of ten further down. None if the fit as good as separates
    the classes, so that a smaller penalty would only inflate it.
    """
    design, loss = problem.design, problem.loss
    coef = theta.reshape(*loss.shape[:-1], design.d)
    shift = intercept - loss.location + coef @ design.means if design.is_centred else 0.0
    fitted = (design.matrix @ coef.T).T + np.asarray(shift - coef @ design.centres)[..., None]
    eta = loss.plus_offset(fitted)
    if loss.classes is not None and loss.value(eta) < SEPARATED * loss.null_value:
        return None
    return _explicable_share(problem, theta, loss.residual(eta)) * float(loss.deviance(eta))


def is_affordable(design: Design) -> bool:
    """Whether factorising the Gram matrix costs little beside the folds."""
    return design.d <= MOST_FACTORISED or (design.has_gram and design.is_tall)


def _explicable_share(problem: Estimator, theta: Array, residual: Array) -> float:
    design, loss, bounds = problem.design, problem.loss, problem.constraints
    weighted = np.atleast_2d(residual * design.weights)
    products = weighted @ design.matrix - weighted.sum(axis=1)[:, None] * design.centres
    can_move = np.where(products.ravel() > 0, theta < bounds.upper, theta > bounds.lower)
    is_uncoupled = isinstance(problem, StandardEstimator) and problem.form.coupling is None
    if not (is_uncoupled and (loss.is_smooth or loss.power)):  # its correlations may never vanish
        waiting = can_move & (theta == 0) & (problem.coefficient_norms > 0)
        can_move &= waiting.any()
    can_move = can_move.reshape(products.shape)
    columns = can_move.any(axis=0) & (design.norms > 0)
    mean_square = float(loss.average(residual * residual))
    if not (columns.any() and mean_square):
        return 0.0
    units = design.units[columns]
    correlations = (products * can_move)[:, columns] / (units * mean_square**0.5)
    n, used = np.count_nonzero(design.weights), theta.reshape(products.shape).any(axis=0).sum()
    # A likelihood nears its perfect fit with fewer columns than least squares needs.
    if 2 * (used if loss.power else len(units)) >= n or not is_affordable(design):
        # With so many columns any residual can be fitted, so only count one that beats chance,
        # by the universal threshold of Donoho and Johnstone (1994).
        strongest = float(np.square(correlations).sum(axis=0).max())
        return strongest if n * strongest > 2 * np.log(2 * len(units)) else 0.0
    if len(units) >= n:
        return 1.0
    gram = design.gram[np.ix_(columns, columns)] / np.outer(units, units)
    steps = np.linalg.solve(gram + JITTER * np.eye(len(units)), correlations.T)
    return float(np.vdot(correlations.T, steps))
