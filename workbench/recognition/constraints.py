"""A problem's constraints sorted into bounds, linear rows, and limits on a convex function."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from problems.data.constraints import Constraints
from problems.data.inputs import EPS, Array
from problems.patterns import Affine, Kind, NoMatch, Term, Terms
from workbench.recognition.expressions import Reader, attributes_of, owners
from workbench.recognition.summands import terms_of


@dataclass(frozen=True, eq=False)
class LinearRows:
    """function(z) == 0, or function(z) <= 0. Each entry's multiplier adds to a dual value."""

    constraint: cp.Constraint
    function: Affine
    owners: Array  # the entry of the constraint that each belongs to


@dataclass(frozen=True, eq=False)
class NormConstraint:
    """terms <= 0."""

    constraint: cp.Constraint
    terms: Terms


@dataclass(frozen=True, eq=False)
class Tilt:
    """A linear term as `weights` @ |z|, once `multiplier` times an equality is added to it."""

    weights: Array
    budget: LinearRows | None = None
    multiplier: float = 0.0


class FeasibleSet:
    def __init__(self, reader: Reader, constraints: list[cp.Constraint]) -> None:
        self._reader = reader
        self.lower, self.upper = np.full(reader.width, -np.inf), np.full(reader.width, np.inf)
        self.bounds: list[LinearRows] = []
        self.equalities: list[LinearRows] = []
        self.inequalities: list[LinearRows] = []
        self.limits: list[NormConstraint] = []
        for variable in reader.variables:
            self._add_attributes(variable)
        for constraint in constraints:
            self._add(constraint)
        if not ((self.lower <= self.upper) & (self.lower < np.inf) & (self.upper > -np.inf)).all():
            raise NoMatch

    @property
    def rows(self) -> list[LinearRows]:
        """In the order in which an estimator takes them."""
        return self.equalities + self.inequalities

    @property
    def signs(self) -> Array:
        """Of the variables that have only one. It is zero for the others."""
        return np.where(self.lower >= 0, 1.0, np.where(self.upper <= 0, -1.0, 0.0))

    def unconstrained(self) -> Array:
        """A mask of the variables that no bound or linear row involves."""
        free = np.isneginf(self.lower) & np.isposinf(self.upper)
        for rows in self.rows:
            free &= ~rows.function.involved()
        return free

    def on(self, columns: Array) -> Constraints:
        """The bounds and rows, on these variables, which are all that they involve."""
        lower, upper = self.lower[columns], self.upper[columns]
        if not self.rows:
            return Constraints(lower, upper, None, np.empty(0), np.empty(0))
        blocks = [sparse.csr_array(rows.function.explicit()) for rows in self.rows]
        matrix = sparse.vstack(blocks, format="csr")[:, columns]
        matrix.eliminate_zeros()
        ceiling = -np.concatenate([rows.function.offset for rows in self.rows])
        is_equal = np.arange(len(ceiling)) < sum(len(rows.function) for rows in self.equalities)
        if not np.isfinite(matrix.data.sum() + ceiling.sum()):
            raise NoMatch
        return Constraints(lower, upper, matrix, np.where(is_equal, ceiling, -np.inf), ceiling)

    def tilt(self, gradient: Array) -> Tilt | None:
        """On variables of one sign, a linear term that rises away from zero is an l1 norm.

        Under a budget such as sum(z) == 1 any does, since a multiple of the budget is a constant.
        """
        if not gradient.any():
            return Tilt(gradient)
        signs = self.signs
        if not gradient[signs == 0].any() and (signs * gradient >= 0).all():
            return Tilt(signs * gradient)
        for budget in (rows for rows in self.equalities if len(rows.function) == 1):
            row = sparse.csr_array(budget.function.explicit()).toarray()[0]
            held, side = row != 0, np.sign(signs @ row)
            if held.any() and (side * signs * row > 0)[held].all() and not gradient[~held].any():
                multiplier = side * np.max(-side * gradient[held] / row[held])
                weights = signs * (gradient + multiplier * row)
                return Tilt(weights * (weights > 4 * EPS * np.abs(gradient)), budget, multiplier)
        return None

    def take_tilt(self, terms: Terms) -> Tilt | None:
        """Turn the linear terms into an l1 norm, if they are one."""
        tilt = self.tilt(terms.gradient())
        if tilt and tilt.weights.any():
            z = Affine.picking(np.arange(terms.width), terms.width)
            terms.convex.append(Term(Kind.ABS, tilt.weights, z))
        if tilt and tilt.budget:
            terms.add_constant(np.array([tilt.multiplier]), tilt.budget.function.offset)
        return tilt

    def _add_attributes(self, variable: cp.Variable) -> None:
        given, columns = attributes_of(variable), self._reader.columns[variable.id]
        if "bounds" in given:
            lower, upper = map(cp.Expression.cast, variable.bounds)
            self.lower[columns] = self._reader.entries(lower, variable.shape)
            self.upper[columns] = self._reader.entries(upper, variable.shape)
        if "nonneg" in given:
            np.maximum.at(self.lower, columns, 0.0)
        if "nonpos" in given:
            np.minimum.at(self.upper, columns, 0.0)

    def _add(self, constraint: cp.Constraint) -> None:
        reader, kind, each = self._reader, type(constraint), np.arange(constraint.size)
        sign = -1.0 if kind is cp.constraints.NonNeg else 1.0
        if kind is cp.constraints.Equality:
            self.equalities.append(LinearRows(constraint, reader.read(constraint.expr), each))
        elif kind not in (cp.constraints.Inequality, cp.constraints.NonNeg):
            raise NoMatch
        elif reader.is_affine(constraint.expr):
            self._add_inequality(LinearRows(constraint, reader.read(constraint.expr) * sign, each))
        elif band := as_band(reader, constraint):
            inner, widths, into = band
            for side in (1.0, -1.0):
                self._add_inequality(
                    LinearRows(constraint, reader.read(inner) * side + -widths, into)
                )
        else:
            self.limits.append(NormConstraint(constraint, terms_of(reader, constraint.expr, sign)))

    def _add_inequality(self, rows: LinearRows) -> None:
        part = rows.function.entrywise
        if part is None or not part.scale.all():
            self.inequalities.append(rows)
            return
        limit, above = -rows.function.offset / part.scale, part.scale > 0
        np.minimum.at(self.upper, part.rows[above], limit[above])
        np.maximum.at(self.lower, part.rows[~above], limit[~above])
        self.bounds.append(rows)


def as_band(reader: Reader, constraint: cp.Constraint) -> tuple[cp.Expression, Array, Array] | None:
    """(f, widths, owners), if it says |f| <= widths by abs, the infinity norm or max(abs)."""
    if type(constraint) is not cp.constraints.Inequality:
        return None
    left, right = constraint.args
    if left.size != constraint.size or not reader.is_data(right):
        return None
    is_largest = type(left) is cp.max and type(left.args[0]) is cp.abs
    if not (is_largest or type(left) in (cp.abs, cp.norm_inf)):
        return None
    inner, into = (left.args[0] if is_largest else left).args[0], owners(left)
    return inner, reader.entries(right, constraint.shape)[into], into
