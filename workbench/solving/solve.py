"""`solve`, for every kind of problem."""

from typing import TYPE_CHECKING, Any, overload

from problems.errors import InputError
from problems.estimator import Estimator
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.fit import Fit
from workbench.solving.regression import Solver, checked_settings

if TYPE_CHECKING:
    from workbench.eigenvalue.problem import RestrictedEigenvalue
    from workbench.eigenvalue.result import EigenvalueResult


@overload
def solve(
    problem: Estimator,
    backend: str = ...,
    tol: float = ...,
    time_limit: float | None = ...,
    refine: bool = ...,
) -> Fit: ...
@overload
def solve(
    problem: "RestrictedEigenvalue",
    backend: str = ...,
    tol: float = ...,
    time_limit: float | None = ...,
    refine: bool = ...,
) -> "EigenvalueResult": ...
def solve(
    problem: Any,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    refine: bool = True,
) -> Any:
    """A certified answer, or `NotCertified` with the best fit found.

    `tol` bounds the duality gap relative to the objective. With `refine`, a conic solver's answer
    is finished by active-set steps, which give exact zeros.
    """
    if isinstance(problem, Estimator):
        value = problem.required_tuning()
        return Solver.checked(problem, backend, tol, time_limit, refine).fit(value)

    from workbench.eigenvalue.problem import RestrictedEigenvalue
    from workbench.eigenvalue.solve import solve_eigenvalue

    if not isinstance(problem, RestrictedEigenvalue):
        raise InputError(
            f"solve takes a problem such as Lasso(X, y, penalty), not a {type(problem).__name__}. "
            'For a cvxpy.Problem, import workbench.cvxpy and call its solve(method="workbench").'
        )
    return solve_eigenvalue(problem, *checked_settings(backend, tol, time_limit))
