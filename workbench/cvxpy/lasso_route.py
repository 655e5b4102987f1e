"""A recognised problem: solve its estimator, and write the answer back in the user's own scale."""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution

from problems.data.inputs import Array
from problems.errors import BackendError, NotCertified
from workbench.cvxpy.duals import multipliers
from workbench.cvxpy.errors import Unsolved
from workbench.cvxpy.recognition import Match
from workbench.solving.solve import solve

_EXACT_FIT = 1e-10  # a residual this small beside the response is rounding


def solve_lasso(
    problem: cp.Problem, match: Match, backend: str, tol: float, time_limit: float | None
) -> SolverStats | None:
    """None if the fit comes without multipliers that prove it, which CVXPY users expect."""
    try:
        fit = solve(match.estimator, backend=backend, tol=tol, time_limit=time_limit)
    except (NotCertified, BackendError) as error:
        raise Unsolved(str(error), getattr(error, "fit", None)) from error
    loss = match.loss
    z = np.empty(match.layout.size)
    z[loss.columns] = fit.coef
    if loss.intercept is not None:
        z[loss.intercept] = fit.intercept / loss.slope

    duals = multipliers(match, fit, z)
    if duals is None:
        return None

    value, gap = match.scale * fit.objective + loss.constant, match.scale * fit.certificate.gap
    stretch = 1.0  # the derivative of the user's objective by the sum of squares
    if match.terms.norms:
        norm = math.sqrt(value)
        value, gap = norm, gap / max(norm, math.sqrt(gap)) if gap else 0.0
        response = math.sqrt(match.scale / 2) * match.estimator.loss.null_norm
        stretch = 0.5 / norm if norm > _EXACT_FIT * response else 0.0
    value += match.terms.constant
    if isinstance(problem.objective, cp.Maximize):
        value = -value

    duals = {key: stretch * dual for key, dual in duals.items()}
    _write(problem, float(value), match.layout.values(z), duals)
    penalty = stretch * match.scale * fit.certificate.penalty
    certificate = replace(fit.certificate, objective=problem.value, gap=gap, penalty=penalty)
    return SolverStats(fit.backend, extra_stats=certificate)


def _write(
    problem: cp.Problem, value: float, values: dict[int, Array], duals: dict[int, Array]
) -> None:
    """What `problem.unpack` does, without its pass over the data to find the objective again."""
    for variable in problem.variables():
        variable.save_value(values[variable.id])
    for constraint in problem.constraints:
        constraint.save_dual_value(duals[constraint.id].reshape(constraint.shape))
    problem._value, problem._status = value, cp.OPTIMAL
    problem._solution = Solution(cp.OPTIMAL, value, values, duals, {})
