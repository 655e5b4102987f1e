"""From a name to the backends that it stands for."""

from typing import Any

from problems.errors import InputError, Unsupported
from problems.estimator import Estimator, StandardEstimator
from workbench.backends import textbook
from workbench.backends.backend import Backend
from workbench.backends.candidate import Deadline
from workbench.backends.conic_backend import ConicBackend
from workbench.backends.native.backend import NativeBackend
from workbench.backends.native.linear.backend import LinearBackend
from workbench.backends.recognised_backend import RecognisedBackend
from workbench.backends.textbook_backend import TextbookBackend

AUTO = ("native", "clarabel", "scs")
OWN: dict[str, type[Backend]] = {"native": NativeBackend}  # any other name is one of CVXPY's
KINDS: dict[str, type[Backend]] = {**OWN, **dict.fromkeys(textbook.METHODS, TextbookBackend)}


def available_backends() -> tuple[str, ...]:
    """`native`, and every solver that CVXPY has installed."""
    from workbench.backends.conic import installed_solvers

    return (*OWN, *installed_solvers())


def backend_name(backend: Any) -> str:
    """A user's `backend` in lower case, if `solve` takes it."""
    if not isinstance(backend, str):
        raise InputError(f'backend must be a name such as "auto" or "ecos", not {backend!r}.')
    if backend.lower() in ("auto", *OWN):
        return backend.lower()
    from workbench.backends.conic import solver_name

    return solver_name(backend)


def backend_named(name: str, problem: Estimator, tol: float, deadline: Deadline) -> Backend:
    kind = KINDS.get(name, ConicBackend)
    if name == "native":
        if not isinstance(problem, StandardEstimator):
            return RecognisedBackend(backend_named, problem, tol, deadline)
        kind = LinearBackend if LinearBackend.takes(problem) else kind
    return kind(name, problem, tol, deadline)


def backends_for(name: str, problem: Estimator, tol: float, deadline: Deadline) -> list[Backend]:
    """The backends to try in turn. The first takes the problem, or `Unsupported` is raised."""
    names = AUTO if name == "auto" else [name]
    backends = [backend_named(each, problem, tol, deadline) for each in names]
    while reason := backends[0].refusal():
        if not (backends := backends[1:]):
            raise Unsupported(reason)
    return backends


def refiner_for(problem: StandardEstimator, tol: float, deadline: Deadline) -> Backend | None:
    """The backend that gives exact zeros to an answer that is nearly right, if there is one."""
    # A conic solver keeps X sparse, and may reach answers that a dense tableau cannot hold.
    is_sparse_fit = problem.design.is_sparse and problem.loss.kinks is not None
    if LinearBackend.takes(problem) and not is_sparse_fit:
        return LinearBackend("native", problem, tol, deadline)
    if problem.loss.kinks is not None:
        from workbench.backends.crossover import Crossover

        return Crossover("crossover", problem, tol, deadline)
    native = NativeBackend("native", problem, tol, deadline)
    return native if native.can_refine else None
