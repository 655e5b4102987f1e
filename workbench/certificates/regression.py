"""Certificates for answers to regression problems, recomputed from the data."""

from typing import Any

from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.inputs import Array, as_array, as_number, as_vector
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.checker import Checker
from workbench.certificates.own_estimator import certify_own


def certify(
    problem: Estimator, coef: Any, intercept: Any = None, *, tol: float = DEFAULT_TOL
) -> Certificate:
    """The certificate for anybody's coefficients. With no `intercept`, the best one is assumed."""
    require_estimator(problem, "certify")
    value, tol = problem.required_tuning(), as_number(tol, "tol", positive=True)
    coef, intercept = as_answer(problem, coef, intercept)
    if intercept and not problem.intercept:
        raise InputError(
            f"intercept is {intercept:g}, but the problem has none. Declare it with intercept=True."
        )
    if not isinstance(problem, StandardEstimator):
        return certify_own(problem.measured_again(), value, coef, intercept, tol)
    return Checker(problem, tol).certify(value, coef, intercept)


def as_answer(problem: Estimator, coef: Any, intercept: Any) -> tuple[Array, float | None]:
    """Someone's coefficients in the problem's order, by name if they have names."""
    coef = problem.by_name.vector(coef, "coef", absent=0.0)  # tools often list only non-zeros
    if intercept is not None:
        intercept = as_vector(
            as_array(intercept, "intercept").ravel(), "intercept", 1, "fit"
        ).item()
    return as_vector(coef, "coef", problem.d, "column of X"), intercept


def require_estimator(problem: Any, verb: str) -> None:
    if not isinstance(problem, Estimator):
        raise InputError(
            f"{verb} takes a regression problem such as Lasso(X, y, penalty), "
            f"not a {type(problem).__name__}."
        )
