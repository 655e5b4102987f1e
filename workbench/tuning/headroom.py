"""Whether a smaller penalty could still change a fit by much, so that a grid should go on."""

import numpy as np

from problems.data.inputs import Array
from problems.estimator import Estimator
from problems.form import Form
from problems.penalties import L1Penalty
from workbench.backends.native.least_squares import LeastSquares
from workbench.solving.regression import runs_natively

MOST_FACTORISED = 1_000  # columns whose Gram matrix is formed for this alone
JITTER = (
    1e-10  # on the correlation matrix's diagonal: above its rounding, so that it is never singular
)


def headroom(problem: Estimator, coef: Array) -> float:
    """An estimate of the mean squared residual that the columns have yet to explain.

    A plateau in the error says nothing about this: a column in small units, or one that the others
    nearly span, can enter many factors of ten further down.
    """
    data, bounds, loss = (
        problem.design,
        problem.constraints,
        LeastSquares.of(Form(problem.design, problem.loss, L1Penalty(problem.l1_weights))),
    )
    residual = loss.residual(coef)
    pulls = loss.correlations(residual) / data.units
    can_move = (data.norms > 0) & np.where(pulls > 0, coef < bounds.upper, coef > bounds.lower)
    ends_at_least_squares = runs_natively(problem) and bounds.matrix is None
    if not (can_move & (ends_at_least_squares | (coef == 0))).any():
        return 0.0
    n, pulls, error = np.count_nonzero(data.weights), pulls[can_move], float(residual @ residual)
    is_affordable = data.d <= MOST_FACTORISED or (data.has_gram and data.is_tall)
    if 2 * np.count_nonzero(coef) >= n or not is_affordable:
        # With so many columns any residual can be fitted, so only count one that beats chance,
        # by the universal threshold of Donoho and Johnstone (1994).
        strongest = float(np.square(pulls).max())
        return strongest if n * strongest > 2 * np.log(2 * len(pulls)) * error else 0.0
    if len(pulls) >= n:
        return error
    units = data.units[can_move]
    correlations = data.gram[np.ix_(can_move, can_move)] / np.outer(units, units)
    return float(pulls @ np.linalg.solve(correlations + JITTER * np.eye(len(pulls)), pulls))
