"""A recognised problem: solve its estimator, and write the answer back in the user's own scale."""

from dataclasses import replace
from typing import cast

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution

from problems.data.inputs import EPS, Array
from problems.errors import NotCertified
from workbench.backends.candidate import Deadline
from workbench.backends.choice import backend_name
from workbench.certificates.checker import Checker
from workbench.cvxpy.duals import dual_values
from workbench.recognition.expressions import Reader
from workbench.recognition.match import Match
from workbench.solving.regression import Solver


class _EntryNames:
    """Each column of X is named after the entry of a variable that it multiplies, when asked."""

    def __init__(self, reader: Reader, columns: Array) -> None:
        self.variables = [(each.name(), each.shape) for each in reader.variables]
        self.starts = np.cumsum([0, *(each.size for each in reader.variables)])
        self.columns = columns

    def __getitem__(self, column: int) -> str:
        places = self.columns[column]  # a whole row, in a matrix of coefficients
        which = self.starts.searchsorted(places[0], "right") - 1
        (name, shape), (start, end) = self.variables[which], self.starts[which : which + 2]
        if not shape:
            return str(name)
        axes = np.unravel_index(places[(start <= places) & (places < end)] - start, shape)
        return f"{name}[{', '.join(':' if np.ptp(each) else str(each[0]) for each in axes)}]"

    def __len__(self) -> int:
        return len(self.columns)


def solve_recognised(
    problem: cp.Problem, match: Match, backend: str, tol: float, deadline: Deadline
) -> SolverStats:
    """Leave in `problem` an answer and duals that are proved for its own objective, or raise."""
    estimator, start, reader = match.estimator, None, Reader(problem.variables())
    estimator.design.names = cast(tuple[str, ...], _EntryNames(reader, match.predictor.columns))
    for accuracy in (tol, max(tol * tol, 64 * EPS)):
        solver = Solver(estimator, backend_name(backend), accuracy, deadline)
        if backend == "auto":  # the conic route has better attempts than this last one
            del solver.backends[-1]
        fit = solver.fit(estimator.required_tuning(), start)
        certificate, start = match.restated(replace(fit.certificate, tol=tol)), fit.theta
        if certificate.optimal or certificate.gap <= 2 * certificate.rounding:
            break
    if not certificate.optimal:
        raise NotCertified(f"{fit.backend}: {certificate.verdict()}", fit)

    z = match.predictor.place(fit.theta, fit.intercept)
    assert isinstance(solver.judge.checker, Checker)
    if (duals := dual_values(match, solver.judge.checker, fit, z)) is None:
        raise NotCertified(f"{fit.backend} gave an answer without dual values that prove it.", fit)
    value = certificate.objective * (-1 if isinstance(problem.objective, cp.Maximize) else 1)
    _write(problem, float(value), reader.values(z), duals)
    penalty = float(match.scale * certificate.penalty)
    certificate = replace(certificate, objective=value, penalty=penalty)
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
