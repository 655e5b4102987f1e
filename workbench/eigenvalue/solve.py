"""Brackets the restricted eigenvalue: backends propose, and the checker says what is proven."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from problems.data.inputs import as_number, require_kind
from problems.errors import Unsupported
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.declared import Declared
from workbench.eigenvalue.cone import Relaxation
from workbench.eigenvalue.problem import MAX_PATTERNS, MAX_PIECES, RestrictedEigenvalue
from workbench.eigenvalue.result import EigenvalueResult
from workbench.eigenvalue.search import Search
from workbench.parallel import one_blas_thread
from workbench.progress import progress

DEFAULT_TIME_LIMIT = 30.0  # seconds, as the manual states


def solve_eigenvalue(
    problem: RestrictedEigenvalue, backend: str, tol: float, time_limit: float | None
) -> EigenvalueResult:
    """Tighten the bracket until its relative width is `tol`, it stalls, or time is up."""
    with countdown(time_limit) as clock:
        return tighten(problem, backend, tol, clock)


def decide_eigenvalue(
    problem: RestrictedEigenvalue, time_limit: float | None = None
) -> EigenvalueResult:
    """Stop as soon as the restricted eigenvalue is proven positive or zero.

    The bracket is as valid as that of `solve`, but wide. This is far quicker.
    """
    require_kind(problem, RestrictedEigenvalue, "decide_eigenvalue")
    with countdown(time_limit) as clock:
        return decide(problem, clock)


def tighten(
    problem: RestrictedEigenvalue, backend: str, tol: float, clock: Clock
) -> EigenvalueResult:
    if backend not in ("auto", "native"):
        return _tighten_as_declared(problem, backend, tol, clock)
    search = Search(problem, tol)
    search.prune_patterns(clock.share(0.5))
    search.find_witnesses(clock.share(0.3))
    search.relax_natively(clock)
    if not search.settled:
        search.add_shift(clock)
    return search.result("native")


def decide(
    problem: RestrictedEigenvalue, clock: Clock, *, compatibility: bool = False
) -> EigenvalueResult:
    """The verdict and, if asked for, a tight bracket on the compatibility constant."""
    search = Search(problem, DEFAULT_TOL)
    if compatibility or not search.decided:
        search.prune_patterns(clock.share(0.8), until_decided=not compatibility)
    if not search.decided:
        search.find_witnesses(clock.share(0.5))
        search.relax_natively(clock, until_decided=True)
    return search.result("native")


def _tighten_as_declared(
    problem: RestrictedEigenvalue, backend: str, tol: float, clock: Clock
) -> EigenvalueResult:
    solver = Declared(problem.gram, problem.cone, backend)
    listable = Relaxation.QP in problem.relaxations() and problem.cone.patterns <= MAX_PATTERNS
    if not (solver.semidefinite or listable):
        raise Unsupported(
            f"{backend} has no semidefinite cone, so it needs a QP for every sign pattern of every "
            f"support. The limits are {MAX_PATTERNS} patterns and {MAX_PIECES:,} QPs, and this "
            "problem is past them. Use native or scs."
        )
    search = Search(problem, tol)
    search.find_witnesses(clock.share(0.2))
    if listable:
        search.solve_patterns(solver.point, clock.share(0.4 if solver.semidefinite else 0.9))
    if solver.semidefinite:
        search.relax_as_declared(solver, clock.share(0.9))
    search.add_shift(clock)
    if solver.failure and not solver.answered:
        raise solver.failure
    return search.result(solver.backend)


@contextmanager
def countdown(time_limit: float | None) -> Iterator[Clock]:
    """A clock that fills the progress bar as the time runs out."""
    seconds = DEFAULT_TIME_LIMIT if time_limit is None else time_limit
    seconds = as_number(seconds, "time_limit", positive=True)
    start, shown = perf_counter(), 0.0
    # NumPy and SciPy each have a pool of BLAS threads, and taking turns they stall one another.
    with one_blas_thread(), progress(seconds, "Restricted eigenvalue") as advance:

        def show() -> None:
            nonlocal shown
            elapsed = min(perf_counter() - start, seconds)
            advance(elapsed - shown)
            shown = elapsed

        yield Clock(start + seconds, show)
