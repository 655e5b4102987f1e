"""A problem's constraints sorted into bounds, linear rows and at most one l1 ball."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from problems.data.inputs import Array
from workbench.cvxpy.affine import Affine, Layout, NoMatch, Part, entries, is_data
from workbench.cvxpy.terms import Terms

_BOUNDING_ATTRIBUTES = {"nonneg", "nonpos", "bounds"}


@dataclass(frozen=True)
class Bound:
    """scale * (z[columns] - limit) <= 0."""

    constraint: cp.Constraint
    scale: Array
    columns: Array
    limit: Array


@dataclass(frozen=True)
class Rows:
    """function(z) == 0, or function(z) <= 0."""

    constraint: cp.Constraint
    function: Affine


@dataclass(frozen=True)
class Ball:
    """weights @ |z| <= radius."""

    constraint: cp.Constraint
    weights: Array
    radius: float


class FeasibleSet:
    def __init__(self, layout: Layout, constraints: list[cp.Constraint]) -> None:
        self._layout = layout
        self.lower, self.upper = np.full(layout.size, -np.inf), np.full(layout.size, np.inf)
        self.bounds: list[Bound] = []
        self.equalities: list[Rows] = []
        self.inequalities: list[Rows] = []
        self.ball: Ball | None = None
        for variable in layout.variables:
            self._add_attributes(variable)
        # A constraint that is listed twice has one dual value.
        for constraint in {constraint.id: constraint for constraint in constraints}.values():
            self._add(constraint)

    @property
    def rows(self) -> list[Rows]:
        """In the order in which an estimator takes them."""
        return self.equalities + self.inequalities

    def _add_attributes(self, variable: cp.Variable) -> None:
        given = {name for name, value in variable.attributes.items() if value}
        if type(variable) is not cp.Variable or not given <= _BOUNDING_ATTRIBUTES:
            raise NoMatch
        columns = self._layout.columns[variable.id]
        if "bounds" in given:
            lower, upper = map(cp.Expression.cast, variable.bounds)
            self.lower[columns] = entries(lower, variable.size)
            self.upper[columns] = entries(upper, variable.size)
        if "nonneg" in given:
            np.maximum.at(self.lower, columns, 0.0)
        if "nonpos" in given:
            np.minimum.at(self.upper, columns, 0.0)

    def _add(self, constraint: cp.Constraint) -> None:
        kind = type(constraint)
        if kind is cp.constraints.Equality:
            self.equalities.append(Rows(constraint, self._layout.read(constraint.expr)))
            return
        if kind not in (cp.constraints.Inequality, cp.constraints.NonNeg):
            raise NoMatch
        if kind is cp.constraints.Inequality and _is_box(constraint):
            self._add_box(constraint)
            return
        sign = -1.0 if kind is cp.constraints.NonNeg else 1.0
        try:
            function = self._layout.read(constraint.expr).times(sign)
        except NoMatch:
            self._add_ball(constraint, Terms(self._layout, constraint.expr, sign))
            return
        part = function.entrywise
        if part is None or not part.scale.all():
            self.inequalities.append(Rows(constraint, function))
        else:
            self._add_bound(constraint, part, function.offset)

    def _add_box(self, constraint: cp.Constraint) -> None:
        """|f| <= width is f <= width and -f <= width."""
        magnitude, width = constraint.args
        inner = self._layout.read(magnitude.args[0])
        for side in (inner, inner.times(-1.0)):
            if (part := side.entrywise) is None or not part.scale.all():
                raise NoMatch
            self._add_bound(constraint, part, side.offset - entries(width, side.offset.size))

    def _add_bound(self, constraint: cp.Constraint, part: Part, offset: Array) -> None:
        limit, above = -offset / part.scale, part.scale > 0
        np.minimum.at(self.upper, part.columns[above], limit[above])
        np.maximum.at(self.lower, part.columns[~above], limit[~above])
        self.bounds.append(Bound(constraint, part.scale, part.columns, limit))

    def _add_ball(self, constraint: cp.Constraint, terms: Terms) -> None:
        if self.ball or terms.squares or terms.norms or terms.linear.any() or terms.ridge.any():
            raise NoMatch
        self.ball = Ball(constraint, terms.l1, -terms.constant)


def _is_box(inequality: cp.Constraint) -> bool:
    """Whether it is abs(f) <= data or norm(f, "inf") <= data, and f is not broadcast."""
    left, right = inequality.args
    return type(left) in (cp.abs, cp.norm_inf) and is_data(right) and left.size == inequality.size
