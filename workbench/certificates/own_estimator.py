"""Certificates for estimators that users declare themselves."""

import numpy as np

from problems.data.inputs import EPS, Array
from problems.errors import InputError, Unsupported
from problems.estimator import Estimator
from workbench.certificates.certificate import FEASIBLE, OBJECTIVE_FLOOR, Certificate

CROSSING = 1e-9  # by how much of the objective rounding may lift a lower bound above it


def has_conditions(problem: Estimator) -> bool:
    return type(problem).optimality is not Estimator.optimality


def certify_own(
    problem: Estimator, value: float, coef: Array, intercept: float | None, tol: float
) -> Certificate:
    """The certificate that follows from the estimator's own `optimality`."""
    name, problem = type(problem).__name__, problem.at(value)
    if intercept is None and problem.intercept:
        raise InputError(f"Pass the intercept as well: {name} has no formula for the best one.")
    found = problem.optimality(coef, float(intercept or 0.0))
    if found is None:
        raise Unsupported(
            f"{name} has no optimality conditions, so coefficients alone cannot be certified. "
            "Give it an `optimality` method, or use solve, which certifies its own answer."
        )
    empty = problem.optimality(np.zeros(problem.d), float(problem.loss.location))
    assert empty is not None
    scale = max(abs(found.objective), OBJECTIVE_FLOOR * abs(empty.objective))
    feasibility = max(found.feasibility, _infeasibility(problem, coef))
    gap = float(found.objective - found.lower_bound)
    if feasibility <= FEASIBLE and gap < -CROSSING * scale:
        raise InputError(
            f"{name}.optimality gave a lower bound ({found.lower_bound:g}) above the objective "
            f"({found.objective:g}) of a feasible point. Check that its dual point is feasible."
        )
    # Those who write a bound cannot keep every digit of it, so this asks for half as many.
    allowed = np.sqrt(tol) * _changeable(problem, coef, float(intercept or 0.0), found.objective)
    is_close = gap <= min(tol * scale, allowed + 16 * EPS * scale) and scale < np.inf
    violation = np.zeros(1) if found.stationarity is None else np.abs(found.stationarity)
    return Certificate(
        optimal=bool(feasibility <= FEASIBLE and is_close),
        gap=max(gap, 0.0),
        objective=float(found.objective),
        tol=tol,
        stationarity=float(violation.max()),
        feasibility=float(feasibility),
        complementarity=0.0,
        worst_column=problem.design.name(int(violation.argmax())) if violation.any() else None,
        penalty=value,
        radius=problem.radius_of(coef),
    )


def _changeable(problem: Estimator, coef: Array, intercept: float, objective: float) -> float:
    """How far the objective moves if the coefficients vanish, or each explains a typical response.

    Unlike the objective itself, this does not grow with one huge response.
    """
    design, changes = problem.design, []
    for move in (-coef, typical_response(problem) / design.units):
        shift = float(design.means @ move) if problem.intercept else 0.0
        found = problem.optimality(coef + move, intercept - shift)
        assert found is not None
        changes.append(abs(found.objective - objective))
    return float(np.nan_to_num(changes, nan=np.inf).max())


def typical_response(problem: Estimator) -> float:
    """The response's spread, as its median absolute deviation if that is not zero."""
    y = problem.loss.null_residual
    return float(np.median(np.abs(y - np.median(y))) or problem.loss.null_norm)


def _infeasibility(problem: Estimator, coef: Array) -> float:
    """Of the bounds and linear constraints, relative to the size of their terms."""
    constraints, size = problem.constraints, np.abs(coef)
    outside = np.abs(coef - coef.clip(constraints.lower, constraints.upper))
    if constraints.matrix is not None:
        values = constraints.matrix @ coef
        outside = np.r_[
            outside, np.abs(values - values.clip(constraints.floor, constraints.ceiling))
        ]
        size = np.r_[size, abs(constraints.matrix) @ np.full(problem.d, size.max())]
    return float((outside[outside > 0] / (outside + size)[outside > 0]).max(initial=0.0))
