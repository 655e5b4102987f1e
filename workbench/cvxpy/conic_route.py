"""Any continuous convex problem: try conic solvers until an answer passes the residual check."""

import math
import time
from dataclasses import dataclass

import cvxpy as cp
from cvxpy.reductions.solution import Solution, failure_solution

from problems.errors import BackendError, Unsupported
from workbench.backends import conic
from workbench.certificates.certificate import Certificate
from workbench.certificates.cone import ConeResiduals, cone_residuals
from workbench.certificates.cone_rays import infeasibility_residual, unboundedness_residual
from workbench.cvxpy.errors import NotConvex, Unsolved
from workbench.cvxpy.report import Report


@dataclass(frozen=True)
class Attempt:
    solver: str
    accuracy: float  # as a fraction of the tolerance that the answer must pass
    balance: bool = False
    max_iterations: int | None = None


# No solver can meet this, so it goes on until it stalls. Tiny optima need that.
_UNTIL_IT_STALLS = 1e-24
_ATTEMPTS = (
    Attempt("clarabel", 1e-3),
    Attempt("clarabel", _UNTIL_IT_STALLS),
    Attempt("clarabel", 1e-3, balance=True),
    Attempt("clarabel", _UNTIL_IT_STALLS, balance=True),
    Attempt("ecos", 1e-3),
    Attempt("scs", 1e-3, balance=True, max_iterations=5_000),
    Attempt("osqp", 1e-3),
)


def solve_conic(problem: cp.Problem, backend: str, tol: float, time_limit: float | None) -> Report:
    """Leave in `problem` an answer, or a claim that it has none, that passes at `tol`."""
    deadline = time.monotonic() + (time_limit or math.inf)
    _require_continuous_convex(problem)
    failures: list[str] = []
    refusals: list[Unsupported] = []
    best: tuple[ConeResiduals, Solution, str] | None = None
    for attempt in _attempts(backend):
        name, seconds = attempt.solver, deadline - time.monotonic()
        if seconds <= 0:
            failures.append("The time limit was reached.")
            break
        looked_like_zero = best is not None
        try:
            run = conic.run(
                problem,
                name,
                tol=tol * attempt.accuracy,
                time_limit=seconds if time_limit else None,
                max_iterations=attempt.max_iterations,
                balance=attempt.balance,
            )
        except conic.NoPoint as error:
            if best is None and (status := _proven_status(error.run, tol)):
                _write_no_solution(problem, status)
                return Report(name, None)
            failures.append(f"{name} gave no point, with the unproven status {error.run.status}.")
        except BackendError as error:
            failures.append(str(error))
        except Unsupported as error:
            refusals.append(error)
            continue
        else:
            residuals = cone_residuals(run.cone)
            if residuals.worst > tol:
                failures.append(f"{name} left a residual of {residuals.worst:.1e}.")
            elif best is None or residuals.worst < best[0].worst or not residuals.at_zero:
                best = residuals, problem.solution, name
        # An optimum that looks like zero may only be small, which one more attempt would show.
        if best and (looked_like_zero or not best[0].at_zero):
            break
    if best is None:
        problem._clear_solution()
        if not failures:
            raise refusals[0]
        raise Unsolved(
            f"No answer passed the residual check at tol={tol:g}. "
            f"{' '.join(dict.fromkeys(failures))} "
            "Bring the data to units near one, or raise tol or time_limit."
        )
    return _write_optimum(problem, *best, tol)


def _write_optimum(
    problem: cp.Problem, residuals: ConeResiduals, solution: Solution, name: str, tol: float
) -> Report:
    solution.status = cp.OPTIMAL
    problem.unpack(solution)
    certificate = Certificate(
        optimal=True,
        gap=residuals.gap * abs(problem.value),
        objective=problem.value,
        tol=tol,
        stationarity=residuals.dual,
        feasibility=residuals.primal,
        complementarity=residuals.gap,
        worst_column=None,
        penalty=math.nan,
        radius=math.nan,
        is_bound=False,
    )
    return Report(name, certificate)


def _require_continuous_convex(problem: cp.Problem) -> None:
    if problem.is_mixed_integer() or any(type(c) is cp.FiniteSet for c in problem.constraints):
        raise Unsupported(
            "The problem has integer or boolean variables, and only continuous problems can be "
            'checked. Leave out method="workbench" to use a mixed-integer solver.'
        )
    for part in (problem.objective, *problem.constraints):
        if not part.is_dcp():
            where = "The objective" if part is problem.objective else "A constraint"
            raise NotConvex(
                f"{where} does not follow CVXPY's DCP rules, so it may not be convex. "
                "Rewrite it with convex atoms, and declare penalty parameters with nonneg=True."
            )


def _attempts(backend: str) -> list[Attempt]:
    if backend == "auto":
        return [attempt for attempt in _ATTEMPTS if attempt.solver in conic.installed_solvers()]
    if backend == "native":
        raise Unsupported(
            "The native solver takes only the lasso, its constrained form and the elastic net, "
            "and this problem was not recognised as one. Leave out solver."
        )
    name = conic.solver_name(backend)
    if name == "clarabel":
        return [attempt for attempt in _ATTEMPTS if attempt.solver == name]
    return [Attempt(name, 1e-3, balance=True), Attempt(name, 1e-6)]


def _proven_status(run: conic.Run, tol: float) -> str | None:
    if run.status.startswith(cp.INFEASIBLE) and infeasibility_residual(run.cone) <= tol:
        return cp.INFEASIBLE
    if run.status.startswith(cp.UNBOUNDED) and unboundedness_residual(run.cone) <= tol:
        return cp.UNBOUNDED
    return None


def _write_no_solution(problem: cp.Problem, status: str) -> None:
    solution = failure_solution(status)
    if isinstance(problem.objective, cp.Maximize):
        solution.opt_val *= -1
    problem.unpack(solution)
