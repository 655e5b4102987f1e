"""A user's own estimator as the loss, penalty and constraints that it declares."""

import math
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression

from problems.derived import cached_property
from problems.estimator import Estimator, StandardEstimator
from workbench.recognition.expressions import Reader
from workbench.recognition.match import Match
from workbench.recognition.recognise import recognise


class OwnMatches:
    """Matches whose coefficients and intercept are those of the estimator itself."""

    def __init__(self, problem: Estimator) -> None:
        self.problem, self._tuning = problem, cp.Parameter(nonneg=True)
        self._model = problem.model(self._tuning)

    def at(self, value: float) -> Match | None:
        if match := self.proportional:
            estimator = match.estimator
            return replace(match, estimator=estimator.at(value * estimator.required_tuning()))
        return self._recognised(value)

    @cached_property
    def proportional(self) -> Match | None:
        """The match at a value of one, if any other value only multiplies its penalty.

        That is so if the objective is linear in the value, and at zero is the same loss alone.
        """
        program = self._model.program
        is_fixed = not any(self._holds_tuning(each) for each in program.constraints)
        if not is_fixed or self._degree(program.objective.expr) != 1:
            return None
        one, zero = self._recognised(1.0), self._recognised(0.0)
        if not (one and zero) or one.limit or zero.estimator.tuning:
            return None
        is_same = (one.scale, one.left.constant) == (zero.scale, zero.left.constant)
        return one if is_same and _share_a_loss(one.estimator, zero.estimator) else None

    def _recognised(self, value: float) -> Match | None:
        problem, model, self._tuning.value = self.problem, self._model, value
        if (match := recognise(model.program)) is None:
            return None
        columns, predictor = Reader(model.program.variables()).columns, match.predictor
        is_alike = (
            np.array_equal(predictor.order, columns.get(model.theta.id, []))
            and len(columns) == 1 + problem.intercept
            and (not problem.intercept or getattr(model.intercept, "id", None) in columns)
            and match.estimator.intercept == problem.intercept
            and np.all(predictor.slopes == 1)
        )
        if not is_alike:
            return None
        match.estimator.design.names = problem.design.names
        return match

    def _holds_tuning(self, part: cp.Expression | cp.Constraint) -> bool:
        return any(each is self._tuning for each in part.parameters())

    def _degree(self, expression: cp.Expression) -> float:
        """As a polynomial in the tuning value. It is infinite if that is not plain to see."""
        if expression is self._tuning or not self._holds_tuning(expression):
            return float(expression is self._tuning)
        degrees = [self._degree(each) for each in expression.args]
        if type(expression) in (AddExpression, NegExpression, Promote, Sum):
            return max(degrees)
        if type(expression) in (MulExpression, cp.multiply):
            return sum(degrees)
        return degrees[0] if type(expression) is DivExpression and not degrees[1] else math.inf


def _share_a_loss(first: StandardEstimator, second: StandardEstimator) -> bool:
    def facts(problem: StandardEstimator) -> tuple[Any, ...]:
        loss = problem.loss
        return repr(loss), loss.y, loss.weights, loss.offset, problem.design.norms

    return all(map(np.array_equal, facts(first), facts(second)))
