"""Which solvers CVXPY has, and what each calls its options."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from problems.data.inputs import EPS
from problems.errors import InputError


@dataclass(frozen=True)
class Dialect:
    """One solver's option names. A solver outside the table runs at its own defaults."""

    tolerances: tuple[str, ...] = ()
    iterations: tuple[str, ...] = ()
    seconds: tuple[str, ...] = ()
    always: Mapping[str, Any] = field(default_factory=dict)
    unregularised: Mapping[str, Any] = field(default_factory=dict)
    tightest: float = 0.0
    warm_starts: bool = False
    always_ends: bool = False
    takes_cone_data: bool = False  # as P, c, A and b, so that their units can be changed

    def options(
        self, tol: float | None, max_iterations: int | None, seconds: float | None
    ) -> dict[str, Any]:
        options = dict(self.always)
        if tol is not None:
            options |= dict.fromkeys(self.tolerances, max(tol, self.tightest))
        if max_iterations is not None:
            options |= dict.fromkeys(self.iterations, min(max_iterations, 2**31 - 1))
        if seconds is not None:
            options |= dict.fromkeys(self.seconds, seconds)
        return options


DIALECTS = {
    "clarabel": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        ("max_iter",),
        ("time_limit",),
        always={"accept_unknown": True},  # keep the point when progress stalls
        unregularised={
            "static_regularization_enable": False,
            "iterative_refinement_reltol": EPS,
            "iterative_refinement_abstol": 0.0,
        },
        always_ends=True,
        takes_cone_data=True,
    ),
    "ecos": Dialect(("abstol", "reltol", "feastol"), ("max_iters",), always_ends=True),
    "scs": Dialect(
        ("eps_abs", "eps_rel"),
        ("max_iters",),
        ("time_limit_secs",),
        warm_starts=True,
        always_ends=True,
        takes_cone_data=True,
    ),
    "osqp": Dialect(
        ("eps_abs", "eps_rel"),
        ("max_iter",),
        ("time_limit",),
        always={"polishing": True},  # CVXPY turns it off when only a parameter changed
        warm_starts=True,
        always_ends=True,
    ),
    "highs": Dialect(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        ("qp_iteration_limit", "simplex_iteration_limit", "ipm_iteration_limit"),
        ("time_limit",),
        tightest=1e-10,
    ),
}


@cache
def installed_solvers() -> tuple[str, ...]:
    """The solvers that CVXPY can use here, in lower case."""
    import cvxpy as cp

    return tuple(name.lower() for name in cp.installed_solvers())


def has_cone(name: str, *cones: str) -> bool:
    """Whether the solver takes any of these constraints of CVXPY's."""
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC

    supported = getattr(SOLVER_MAP_CONIC.get(name.upper()), "SUPPORTED_CONSTRAINTS", ())
    return any(kind.__name__ in cones for kind in supported)


def load_solvers() -> None:
    """Load the libraries of every installed solver, some of which wait for their first problem."""
    import cvxpy as cp
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    for name in installed_solvers():
        with suppress(Exception):  # a broken solver is reported by the job that asks for it
            (SOLVER_MAP_CONIC | SOLVER_MAP_QP)[name.upper()].import_solver()
            if name in DIALECTS:
                x = cp.Variable()
                cp.Problem(cp.Minimize(x), [x >= 0]).solve(name.upper())


def compiling_solver(program: Any, name: str) -> Any:
    """What CVXPY is asked to compile for: the solver, but with bounds written as inequalities.

    For a solver that takes bounds CVXPY infers some of its own, and they can be false: it bounds
    pos(1 - multiply(y, X @ theta)) below by 1. A certificate would then be of another problem.
    """
    from cvxpy.problems.problem_form import ProblemForm
    from cvxpy.reductions.solvers.solving_chain import _resolve_solver

    solver = _resolve_solver(name.upper(), ProblemForm(program), gp=False)
    return _without_bounds(solver) if solver.BOUNDED_VARIABLES else name.upper()


@cache  # CVXPY keeps a compilation only for the same object
def _without_bounds(solver: Any) -> Any:
    plain = copy(solver)
    plain.BOUNDED_VARIABLES, plain.name = False, partial(str, f"{solver.name()}_WITHOUT_BOUNDS")
    return plain


def solver_name(backend: str) -> str:
    """`backend` in lower case, if it names an installed solver."""
    import cvxpy as cp

    name = backend.lower() if isinstance(backend, str) else ""
    if name in installed_solvers():
        return name
    choices = ", ".join(installed_solvers())
    if name.upper() in cp.settings.SOLVERS:
        package = f" (pip install {name})" if name in DIALECTS and name != "highs" else ""
        raise InputError(
            f"The backend {name!r} is not installed. Install it{package}, or use one of: {choices}."
        )
    raise InputError(f"Unknown backend {backend!r}. Use auto, native or one of: {choices}.")
