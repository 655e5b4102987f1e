"""The columns whose log odds the data do not limit, because they separate the classes."""

from dataclasses import replace

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError, listed
from problems.estimator import StandardEstimator
from problems.penalties import L1Penalty
from problems.separation import MOST_NEWTON_STEPS, separating_columns
from workbench.inference.sample import SETTLED, Sample, gram, independent, inverted

# Each of Newton's steps multiplies an endless coefficient's variance by e or more.
RUNAWAY = np.exp(MOST_NEWTON_STEPS / 2)


def endless_sides(problem: StandardEstimator, sample: Sample, controls: Array) -> Array:
    """For each column, 1 or -1 if that side of its interval has no end, and otherwise 0.

    Controls may separate some rows together, as a rare level does. If they separate all, no
    interval is left, and they are refused.
    """
    sides = np.zeros(sample.matrix.shape[1])
    if sample.loss.is_log_odds:
        basis = controls[independent(gram(sample.matrix[:, controls], sample.loss.weights))[0]]
        if len(np.setdiff1d(np.flatnonzero(problem.design.norms), controls)):
            sides = _alone(sample)
        sides[basis] = _together(sample, basis)
        if sides[basis].all():
            require_overlap(problem, controls)
    return sides[: problem.d]


def require_overlap(problem: StandardEstimator, columns: Array) -> None:
    """Refuse columns that separate the classes."""
    weights = 1.0 * ~np.isin(np.arange(problem.d), columns)
    form = replace(problem.form, penalty=L1Penalty(weights))
    if form.loss.is_log_odds and len(found := separating_columns(form, True)):
        raise InputError(
            f"The classes are separated, in all rows or in some, by "
            f"{listed(map(repr, problem.names(found)))}. The data then put no limit on the log "
            "odds, so there are no intervals. Drop or merge such columns, or use stability."
        )


def _alone(sample: Sample) -> Array:
    negative, positive = (sample.matrix[sample.loss.codes == code] for code in (0, 1))
    if not sample.loss.intercept:  # then they must part at zero
        negative, positive = (np.pad(rows, ((0, 1), (0, 0))) for rows in (negative, positive))
    rises = negative.max(axis=0) <= positive.min(axis=0)
    return 1.0 * rises - (positive.max(axis=0) <= negative.min(axis=0))


def _together(sample: Sample, columns: Array) -> Array:
    """By the variances that run away as the likelihood is maximised (Lesaffre and Albert 1989)."""
    loss, B, start = sample.loss, sample.matrix[:, columns], sample.refit(columns).coef
    x, variances = start, []
    for _ in range(MOST_NEWTON_STEPS):
        eta = loss.plus_offset(B @ x)
        inverse = inverted(gram(B, loss.weights * loss.curvature(eta)))
        step = inverse @ (B.T @ (loss.weights * loss.residual(eta)))
        variances.append(np.abs(inverse.diagonal()))
        move = B @ step
        while np.abs(move).max() >= SETTLED and loss.value(eta + move) > loss.value(eta):
            step, move = step / 2, move / 2
        if np.abs(move).max() < SETTLED:
            break
        x = x + step
    return np.copysign(variances[-1] > RUNAWAY * variances[0], x - start)
