"""The dual values of a recognised problem's constraints, from the dual point of its certificate."""

import cvxpy as cp
import numpy as np

from problems.data.inputs import TIE, Array
from workbench.certificates.checker import Checker
from workbench.certificates.search.duals import best_dual
from workbench.coefs import Coefs
from workbench.fit import Fit
from workbench.recognition.constraints import LinearRows
from workbench.recognition.match import Match


def dual_values(match: Match, checker: Checker, fit: Fit, z: Array) -> dict[int, Array] | None:
    """By constraint id, in the user's scale. None if no dual point proves the fit."""
    feasible, tilt, order = match.feasible, match.tilt, match.predictor.order
    if not (feasible.rows or feasible.bounds or match.limit):
        return {}
    point = checker.points(np.array([fit.problem.tuning]), Coefs.of(fit.theta[None]))
    hint, known = (None if each is None else each[None] for each in (fit.multipliers, fit.duals))
    with np.errstate(all="ignore"):
        gap, dual, lam = best_dual(point, hint, checker.tol, known)
    if not np.fmin(gap, point.objective)[0] <= max(
        checker.tol * fit.objective, fit.certificate.gap
    ):
        return None

    values: dict[int, Array] = {}

    def add(rows: LinearRows, multipliers: Array) -> None:
        gathered = np.bincount(rows.owners, multipliers, rows.constraint.size)
        values[rows.constraint.id] = values.get(rows.constraint.id, 0.0) + gathered

    if match.limit:
        for key, value in match.limit(lam.item(), dual.z[0]).items():
            values[key] = match.scale * value
    # The constraints come last in q.
    start = dual.q.shape[1] - sum(len(rows.function) for rows in feasible.rows)
    for rows in feasible.rows:
        found = match.scale * dual.q[0, start : (start := start + len(rows.function))]
        is_equality = type(rows.constraint) is cp.constraints.Equality
        add(rows, found + tilt.multiplier * (rows is tilt.budget) if is_equality else found.clip(0))

    # Bounds take up what the penalty leaves of the correlations.
    subgradient, excess = np.zeros((2, len(z)))
    subgradient[order], excess[order] = (match.scale * v[0, : len(order)] for v in dual.excess(lam))
    # At zero, a linear term that passed for an l1 norm has its whole slope.
    signs = feasible.signs
    excess += signs * np.minimum(signs * subgradient - tilt.weights, 0.0) * (tilt.weights > 0)
    for rows in feasible.bounds:
        add(rows, _share_of(excess, rows, z))
    return values


def _share_of(excess: Array, bounds: LinearRows, z: Array) -> Array:
    """These bounds' multipliers, taken out of `excess`. Of equal bounds, the first has it."""
    part, multipliers = bounds.function.leading, np.zeros(len(bounds.function))
    is_active = np.isclose(part.scale * z[part.rows], -bounds.function.offset, rtol=TIE, atol=0)
    pushed = np.flatnonzero(is_active & (excess[part.rows] * part.scale > 0))
    taken, first = np.unique(part.rows[pushed], return_index=True)
    multipliers[pushed[first]] = excess[taken] / part.scale[pushed[first]]
    excess[taken] = 0.0
    return multipliers
