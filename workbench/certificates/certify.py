"""Certificates for answers to regression problems, recomputed from the data."""

from typing import Any

import numpy as np

from problems.data.inputs import Array, as_array, as_number, as_vector, require_finite
from problems.data.labels import Names
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.checker import Checker
from workbench.certificates.own_estimator import certify_own, has_conditions


def certify(
    problem: Estimator, coef: Any, intercept: Any = None, *, tol: float = DEFAULT_TOL
) -> Certificate:
    """The certificate for anybody's coefficients. With no `intercept`, the best one is assumed."""
    require_estimator(problem, "certify")
    value, tol = problem.required_tuning(), as_number(tol, "tol", positive=True)
    coef, intercept = as_answer(problem, coef, intercept)
    if np.any(intercept) and not problem.intercept:
        raise InputError(
            f"intercept is {intercept}, but the problem has none. Declare it with intercept=True."
        )
    problem.require_minimiser(value)
    if isinstance(problem, StandardEstimator):
        return Checker(problem, tol).certify(value, coef, intercept)
    if has_conditions(problem):
        return certify_own(problem.measured_again(), value, coef, intercept, tol)
    from workbench.certificates.recognised import RecognisedChecker  # it loads CVXPY

    return RecognisedChecker(problem, tol).certify(value, coef, intercept)


def as_answer(problem: Estimator, coef: Any, intercept: Any) -> tuple[Array, Any]:
    """Someone's coefficients as `theta`, matched by name if they have any, and the intercept."""
    outputs = problem.loss.outputs
    if intercept is not None:
        intercept = as_array(intercept, "intercept").ravel()
        intercept = as_vector(intercept, "intercept", len(outputs) or 1, "predictor")
        intercept = intercept if outputs else intercept.item()
    if not outputs:
        coef = problem.by_name.vector(coef, "coef", absent=0.0)  # tools often list only non-zeros
        return as_vector(coef, "coef", problem.d, "column of X"), intercept
    coef = Names(outputs, len(outputs), "predictor").along(coef, "coef", 1)
    coef = as_array(problem.by_name.along(coef, "coef", 0), "coef")
    if coef.shape != (problem.d, len(outputs)):
        raise InputError(f"coef must have the shape {problem.d, len(outputs)}, not {coef.shape}.")
    require_finite(coef, "coef")
    return coef.T.ravel(), intercept


def require_estimator(problem: Any, verb: str) -> None:
    if not isinstance(problem, Estimator):
        raise InputError(
            f"{verb} takes a regression problem such as Lasso(X, y, penalty), "
            f"not a {type(problem).__name__}."
        )
