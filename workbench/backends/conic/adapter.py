"""Compile a CVXPY problem, hand it to a solver, and write the answer back."""

from __future__ import annotations

import io
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.data.inputs import as_count, as_number
from problems.errors import BackendError, InputError, Unsupported
from workbench.backends.conic.balance import balanced_units
from workbench.backends.conic.cone_data import as_solution, cone_answer, cone_program
from workbench.backends.conic.job import Job, Outcome
from workbench.backends.conic.size import (
    declared_entries,
    dense_entries,
    require_size,
    require_small_matrices,
)
from workbench.backends.conic.solvers import DIALECTS, Dialect, compiling_solver, solver_name
from workbench.backends.conic.worker import LONGEST_WAIT, borrow_worker

if TYPE_CHECKING:
    import cvxpy as cp

# Below this many non-zeros a solve is over sooner than a worker can start.
_SMALL = 50_000
# A compilation that keeps its parameters takes memory for their entries times the variables'.
_FEW_PARAMETERS = 100
# Seconds past its time limit in which a solver may still hand back its point.
_GRACE = 0.5
# The warning filters belong to the whole process, so threads take turns to change them.
_WARNING_FILTERS = threading.Lock()


@dataclass(frozen=True)
class Run:
    status: str  # the solver's own claim, in CVXPY's words
    iterations: int | None
    compile_seconds: float
    solve_seconds: float
    cone: ConeAnswer
    # With a claim of infeasibility, the ray's part in each of the user's constraints, by id.
    ray: dict[int, Any] = field(default_factory=dict)


class NoPoint(BackendError):
    """The solver ended without a point. `run.status` says why, such as "infeasible"."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.run)


def run(
    program: cp.Problem,
    backend: str,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    warm_start: bool = False,
    balance: bool = False,
    regularise: bool = True,
) -> Run:
    """Solve `program` in silence, and write its values and duals. Earlier ones never survive.

    `tol=None` means the solver's own defaults. At a limit the solver's last point is returned if
    it has one. Compiling counts towards `time_limit`, but cannot be cut short. `balance` lets
    Clarabel and SCS work in units that bring the data near one; the answer is in the program's own.
    Without `regularise` Clarabel is less robust, but can resolve rows that are nearly dependent.
    """
    name = solver_name(backend)
    dialect = DIALECTS.get(name, Dialect())
    if tol is not None:
        tol = as_number(tol, "tol", positive=True)
    if time_limit is not None:
        time_limit = min(as_number(time_limit, "time_limit", positive=True), LONGEST_WAIT)
    if max_iterations is not None:
        max_iterations = as_count(max_iterations, "max_iterations")

    start = time.perf_counter()
    program._clear_solution()
    data, chain, inverse_data = _compile(program, name, dict(dialect.always))
    compiled = data.pop("param_prob")
    cone = cone_program(compiled, chain.solver)
    _require_numbers(cone)
    if name == "clarabel":
        require_small_matrices(cone.cones)
    units = balanced_units(cone) if balance and dialect.takes_cone_data else None
    if units:
        data |= units.solver_data()
    compile_seconds = time.perf_counter() - start

    seconds = None if time_limit is None else max(time_limit - compile_seconds, 1e-3)
    if name == "highs":
        max_iterations, seconds = _limits_for_highs(cone, max_iterations, seconds)
    options = dialect.options(tol, max_iterations, seconds)
    if not regularise:
        options |= dialect.unregularised
    warm_key = None
    if warm_start and dialect.warm_starts and not units:
        # A solver that is kept also keeps its options and its pattern of non-zeros.
        token = program._solver_cache.setdefault("workbench.token", uuid4())
        warm_key = (token, *options, cone.A.nnz, cone.P.nnz)
    job = Job(name, chain.solver, data, inverse_data[-1], options, seconds, warm_key)
    if dialect.always_ends and seconds is None and _may_run_here(cone, name):
        outcome = _solve_here(job, program._solver_cache.setdefault("workbench.memory", {}))
    else:
        with borrow_worker() as worker:
            outcome = worker.solve(job, None if seconds is None else seconds + _GRACE)

    solution, answer = outcome.solution, cone_answer(cone, compiled, outcome)
    if units:
        answer = units.restore(answer, is_ray=outcome.ray is not None)
    status = solution.status
    result = Run(status, solution.attr["num_iters"], compile_seconds, outcome.seconds, answer)
    if not (solution.primal_vars and np.isfinite(answer.x).all()):
        if status.startswith("infeasible") and np.isfinite(answer.y).all():
            ray = _inverted(as_solution(answer, compiled, "infeasible"), chain, inverse_data)
            result = replace(result, ray=ray.dual_vars)
        raise NoPoint(f"{name} gave no point (status {status}). Try another backend.", result)
    if units:
        solution = as_solution(answer, compiled, status)
    solution = _inverted(solution, chain, inverse_data)
    try:
        with _no_warnings():  # an unfinished point may lie outside the objective's domain
            program.unpack(solution)
    except np.linalg.LinAlgError as error:
        raise BackendError(f"The objective has no value at the point of {name}.") from error
    solution.opt_val = program.value
    return result


@contextmanager
def _no_warnings() -> Iterator[None]:
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def _inverted(solution: Any, chain: Any, inverse_data: Any) -> Any:
    """Undo every step of the compilation but the last, the solver's own, which the job undid."""
    for reduction, inverse in zip(chain.reductions[-2::-1], inverse_data[-2::-1], strict=True):
        solution = reduction.invert(solution, inverse)
    return solution


def _compile(program: cp.Problem, name: str, options: dict[str, Any]) -> tuple[Any, Any, Any]:
    import cvxpy as cp

    if not program.variables():
        raise InputError("The problem has no variables, so there is nothing to solve.")
    for parameter in program.parameters():
        if parameter.value is None:
            raise InputError(f"The parameter {parameter.name()} has no value. Set its .value.")
    require_size(declared_entries(program))
    as_constants = sum(parameter.size for parameter in program.parameters()) > _FEW_PARAMETERS
    with _no_warnings():
        try:
            return program.get_problem_data(
                compiling_solver(program, name), ignore_dpp=as_constants, solver_opts=options
            )
        except cp.SolverError as error:
            raise Unsupported(
                f"{name} lacks a cone that this problem needs. Try clarabel or scs."
            ) from error


def _require_numbers(cone: ConeProgram) -> None:
    finite = all(np.isfinite(values).all() for values in (cone.P.data, cone.c, cone.A.data))
    if not finite or np.isnan(cone.b).any():
        raise InputError("The problem's data hold NaN or infinity. Drop them or fill them in.")


def _limits_for_highs(
    cone: ConeProgram, iterations: int | None, seconds: float | None
) -> tuple[int, float]:
    """HiGHS can cycle for ever on duplicated columns, so it never runs without limits."""
    return iterations or 10_000 + 100 * sum(cone.A.shape), seconds or 30 + cone.A.nnz / 2_000


def _may_run_here(cone: ConeProgram, name: str) -> bool:
    """Solvers take over Ctrl-C and print, which can be undone only if no other thread runs."""
    entries = cone.A.nnz + cone.P.nnz + (dense_entries(cone.cones) if name == "clarabel" else 0)
    return entries < _SMALL and threading.active_count() == 1


def _solve_here(job: Job, memory: dict[object, dict[str, Any]]) -> Outcome:
    with redirect_stdout(io.StringIO()), _no_warnings():
        try:
            return job.solve(memory)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust solver is not an Exception
            raise BackendError(f"{job.name} failed: {error!r} Try another backend.") from error
