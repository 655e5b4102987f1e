"""The solve method that is registered with CVXPY."""

import time
from typing import Any

import cvxpy as cp

from problems.data.inputs import as_number
from problems.errors import InputError, Unsupported, WorkbenchError
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.cone.verdict import CONE_TOL
from workbench.cvxpy.conic_route import solve_conic
from workbench.cvxpy.errors import Unsolved
from workbench.cvxpy.recognised_route import solve_recognised
from workbench.recognition.recognise import recognise


def solve_problem(
    problem: cp.Problem,
    solver: str | None = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    verbose: bool = False,
    warm_start: bool = True,
    **unknown: Any,
) -> float:
    """Solve `problem` in place and return its optimal value, as `problem.solve()` does.

    `warm_start` is accepted because CVXPY code often passes it. Every solve starts afresh.
    """
    start = time.perf_counter()
    if unknown:
        raise InputError(
            f'method="workbench" does not take {", ".join(unknown)}. '
            "Its options are solver, tol, time_limit and verbose."
        )
    if tol is not None:
        tol = as_number(tol, "tol", positive=True)
    if time_limit is not None:
        time_limit = as_number(time_limit, "time_limit", positive=True)
    backend, deadline = "auto" if solver is None else str(solver).lower(), Deadline(time_limit)

    # After an exception CVXPY would otherwise still show the previous solve.
    problem._clear_solution()
    problem._solver_stats = None
    stats = None
    if match := recognise(problem):
        try:
            stats = solve_recognised(problem, match, backend, tol or DEFAULT_TOL, deadline)
        except WorkbenchError as error:
            if backend == "native" and isinstance(error, InputError | Unsupported):
                raise
            if backend == "native" or deadline.passed:
                raise Unsolved(str(error), getattr(error, "fit", None)) from error
    if stats is None:
        match, stats = None, solve_conic(problem, backend, tol or CONE_TOL, deadline)
    problem._solver_stats, stats.solve_time = stats, time.perf_counter() - start
    if verbose:
        form = repr(match.estimator) if match else "a cone program"
        print(f"Solved as {form} by {stats.solver_name}.\n{stats.extra_stats or problem.status}")
    return problem.value
