"""The loss within the objective that an own estimator declares."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression

from problems.data.inputs import Array
from problems.errors import InputError
from problems.estimator import Estimator


def declared_loss(problem: Estimator) -> Callable[[Array], Array]:
    """The terms that hold the residual, as a function of each point's intercept + X theta."""
    theta, residual = cp.Variable(len(problem.scales)), cp.Variable(problem.y.shape)
    tuning = cp.Parameter(nonneg=True)
    problem.model(tuning)  # refuses a faulty declaration
    declared = problem.declare(theta, residual, tuning)

    def leaves(part: Any) -> set[int]:
        tunings = [each for each in part.parameters() if each is tuning]
        return {each.id for each in part.variables() + tunings}

    terms = [(term, leaves(term)) for term in _terms(declared.objective.expr)]
    with_residual = [held for _, held in terms if residual.id in held]
    hides_loss = any(
        residual.id in held and held - {residual.id, theta.id, tuning.id}
        for held in map(leaves, declared.constraints)
    )
    if hides_loss or not with_residual or any(len(held) > 1 for held in with_residual):
        raise InputError(
            f"The objective of {type(problem).__name__} has no loss of the residual alone, by "
            'which to score held-out rows. Pass scoring="mse", "mae" or a function of '
            "(y, predicted)."
        )
    loss: Any = sum(term for term, held in terms if held <= {residual.id})
    response = problem.loss.y - (0.0 if problem.loss.offset is None else problem.loss.offset)

    def at(fitted: Array) -> float:
        residual.value = (response - fitted).T
        return float(np.sum(loss.value))

    return lambda points: np.array([at(fitted) for fitted in points])


def _terms(expression: Any) -> list[Any]:
    """The summands, with sums and constant factors multiplied out."""
    parts = expression.args
    if isinstance(expression, AddExpression):
        return [term for part in parts for term in _terms(part)]
    varying = [k for k, part in enumerate(parts) if part.variables()]
    is_linear = isinstance(expression, MulExpression | DivExpression | NegExpression | Sum)
    if not is_linear or len(varying) != 1:
        return [expression]
    (k,) = varying
    return [expression.copy([*parts[:k], term, *parts[k + 1 :]]) for term in _terms(parts[k])]
