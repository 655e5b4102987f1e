"""Any continuous convex problem: try conic solvers until an answer is proved to be optimal."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.problems.problem_form import ProblemForm
from cvxpy.reductions.solution import Solution, failure_solution

from problems.errors import BackendError, InputError, Unsupported
from workbench.backends import conic
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import Certificate
from workbench.certificates.cone.rays import unboundedness_residual
from workbench.certificates.cone.repair import proven_bound, proves_infeasible
from workbench.certificates.cone.verdict import Evidence, Reading
from workbench.cvxpy.errors import NotConvex, Unsolved
from workbench.solving.reading import read


@dataclass(frozen=True)
class Attempt:
    solver: str
    accuracy: float  # as a fraction of the tolerance that the answer must pass
    balance: bool = False
    max_iterations: int | None = None
    regularise: bool = True


# No solver can meet this, so it goes on until it stalls. Tiny optima need that.
_UNTIL_IT_STALLS = 1e-24
_ATTEMPTS = (
    Attempt("clarabel", 1e-3),
    Attempt("clarabel", _UNTIL_IT_STALLS),
    Attempt("clarabel", 1e-3, balance=True),
    Attempt("clarabel", _UNTIL_IT_STALLS, balance=True),
    Attempt("clarabel", 1e-3, regularise=False),
    Attempt("clarabel", _UNTIL_IT_STALLS, balance=True, regularise=False),
    Attempt("ecos", 1e-3),
    Attempt("scs", 1e-3, balance=True, max_iterations=5_000),
    Attempt("osqp", 1e-3),
)
_CHECK = Attempt("clarabel", 1e-3, balance=True)  # of a claim that there is no solution
# Clarabel's work on a semidefinite cone grows as the sixth power of its order, SCS's as the third.
_SEMIDEFINITE_FIRST = (
    Attempt("scs", 1e-3, max_iterations=5_000),
    Attempt("scs", 1e-6, max_iterations=5_000),
)


@dataclass(frozen=True)
class Point:
    solver: str
    solution: Solution
    evidence: Evidence
    reading: Reading


class Search:
    """The points that solvers have given so far, and the best bound that any of them proved."""

    def __init__(self, problem: cp.Problem, tol: float, deadline: Deadline) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        self.points: list[Point] = []
        self.lower = -math.inf

    def run(self, attempt: Attempt, problem: cp.Problem | None = None) -> conic.Run:
        if self.deadline.passed:
            raise BackendError("The time limit was reached.")
        return conic.run(
            problem or self.problem,
            attempt.solver,
            tol=self.tol * attempt.accuracy,
            time_limit=self.deadline.remaining,
            max_iterations=attempt.max_iterations,
            balance=attempt.balance,
            regularise=attempt.regularise,
        )

    def add(self, attempt: Attempt) -> None:
        answer = self.run(attempt).cone
        self.lower = max(self.lower, proven_bound(answer))
        solution, evidence = self.problem.solution, Evidence(answer)
        for values in _nearby_values(self.problem):
            for variable in self.problem.variables():
                variable.save_value(values[variable.id])
            reading = read(self.problem, evidence.least_size)
            if math.isfinite(reading.objective + reading.undercut):
                break
        solution.primal_vars = values
        self.points.append(Point(attempt.solver, solution, evidence, reading))

    def verdicts(self) -> list[tuple[Point, Certificate]]:
        return [(p, p.evidence.certificate(p.reading, self.lower, self.tol)) for p in self.points]

    def no_solution(self, claim: conic.Run, solver: str) -> Solution | None:
        """A claim that the problem is infeasible or unbounded, if a ray bears it out."""
        for run in self._witnesses(claim, solver):
            if run.status.startswith(cp.UNBOUNDED) and self._is_unbounded(run):
                return self._no_feasible_point() or failure_solution(cp.UNBOUNDED)
            if solution := _infeasible(run):
                return solution
        return None

    def _no_feasible_point(self) -> Solution | None:
        """A direction of descent shows nothing if there is no point to start from."""
        try:
            self.run(_CHECK, cp.Problem(cp.Minimize(0), self.problem.constraints))
        except conic.NoPoint as error:
            return _infeasible(error.run)
        except (BackendError, InputError, Unsupported):  # such as having no constraints
            pass
        return None

    def _is_unbounded(self, claim: conic.Run) -> bool:
        """Columns that nearly cancel can make a false ray pass, but then a bound refutes it."""
        if unboundedness_residual(claim.cone) > self.tol:
            return False
        with suppress(BackendError, Unsupported):
            answer = self.run(_CHECK).cone
            self.lower = max(self.lower, proven_bound(answer))
        return self.lower == -math.inf

    def _witnesses(self, claim: conic.Run, solver: str) -> Iterator[conic.Run]:
        """Most solvers give no ray, or a rough one, so Clarabel is asked for the proof."""
        for balance in (False, True) if solver != "clarabel" else ():
            try:
                self.run(replace(_CHECK, balance=balance))
            except conic.NoPoint as error:
                yield error.run
            except (BackendError, Unsupported):
                break
        yield claim


def solve_conic(problem: cp.Problem, backend: str, tol: float, deadline: Deadline) -> SolverStats:
    """Leave in `problem` an answer, or a claim that it has none, that passes at `tol`."""
    _require_continuous_convex(problem)
    search = Search(problem, tol, deadline)
    failures: list[str] = []
    refusals: list[Unsupported] = []
    for attempt in _attempts(problem, backend):
        name = attempt.solver
        try:
            search.add(attempt)
        except conic.NoPoint as error:
            if solution := search.no_solution(error.run, name):
                solution.opt_val *= -1 if isinstance(problem.objective, cp.Maximize) else 1
                problem.unpack(solution)
                return SolverStats(name)
            failures.append(f"{name} gave no point, with the unproven status {error.run.status}.")
        except BackendError as error:
            failures.append(str(error))
        except Unsupported as error:
            refusals.append(error)
        if any(verdict.optimal and verdict.is_bound for _, verdict in search.verdicts()):
            break
    verdicts = search.verdicts()
    if passed := [pair for pair in verdicts if pair[1].optimal]:
        return _write(problem, *min(passed, key=lambda pair: (not pair[1].is_bound, pair[1].gap)))
    problem._clear_solution()
    if verdicts:
        point, best = min(verdicts, key=lambda pair: (pair[1].feasibility > tol, pair[1].gap))
        failures.insert(0, _shortfall(point.solver, best))
    if not failures:
        raise refusals[0]
    raise Unsolved(
        f"No answer could be proved optimal at tol={tol:g}. {' '.join(dict.fromkeys(failures))} "
        "Centre the data and bring them to units near one, or raise tol or time_limit."
    )


def _infeasible(run: conic.Run) -> Solution | None:
    if run.status.startswith(cp.INFEASIBLE) and proves_infeasible(run.cone):
        return failure_solution(cp.INFEASIBLE, dual_vars=run.ray)
    return None


def _nearby_values(problem: cp.Problem) -> Iterator[dict[int, np.ndarray]]:
    """The solver's point, within its variables' attributes, and then with its dust set to zero.

    An entry of -1e-12 is outside the domain of a square root or an entropy.
    """
    point = {v.id: v.project(v.value) for v in problem.variables()}
    yield point
    largest = max(abs(value).max() for value in point.values() if value.size)
    for share in (1e-12, 1e-9, 1e-6):
        yield {key: value * (abs(value) > share * largest) for key, value in point.items()}


def _write(problem: cp.Problem, point: Point, certificate: Certificate) -> SolverStats:
    point.solution.status = cp.OPTIMAL if certificate.is_bound else cp.OPTIMAL_INACCURATE
    problem.unpack(point.solution)
    point.solution.opt_val = problem.value
    return SolverStats(point.solver, extra_stats=replace(certificate, objective=problem.value))


def _shortfall(solver: str, best: Certificate) -> str:
    if best.feasibility > best.tol:
        return (
            f"The best, from {solver}, violates a constraint by {best.feasibility:.1e} of its size."
        )
    if not best.is_bound:
        worst = max(best.stationarity, best.complementarity)
        return f"The best, from {solver}, has no bound and leaves a residual of {worst:.1e}."
    is_inflated = best.gap <= best.tol * abs(best.objective)
    return (
        f"The best, from {solver}, has a proven gap of {best.gap:.1e} "
        f"on an objective of size {abs(best.objective):.3g}"
        + (", most of which comes from a constant or an outlier." if is_inflated else ".")
    )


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


def _attempts(problem: cp.Problem, backend: str) -> list[Attempt]:
    if backend == "auto":
        first = _SEMIDEFINITE_FIRST if cp.PSD in ProblemForm(problem).cones() else ()
        return [a for a in (*first, *_ATTEMPTS) if a.solver in conic.installed_solvers()]
    if backend == "native":
        raise Unsupported(
            "The native solver takes a loss with a penalty and linear constraints, and this "
            "problem was not recognised as one. Leave out solver."
        )
    name = conic.solver_name(backend)
    if name == "clarabel":
        return [attempt for attempt in _ATTEMPTS if attempt.solver == name]
    return [Attempt(name, 1e-3, balance=True), Attempt(name, 1e-6)]
