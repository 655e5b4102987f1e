"""A scalar CVXPY expression taken apart into the kinds of term that a lasso has."""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.elementwise.power import Power, PowerApprox
from cvxpy.atoms.pnorm import Pnorm, PnormApprox
from cvxpy.atoms.quad_form import QuadForm

from problems.data.inputs import Array
from workbench.cvxpy.affine import (
    Affine,
    Layout,
    NoMatch,
    data,
    entries,
    is_data,
    is_diagonal,
    product,
    require_vector,
    scaling,
    source_entries,
)


class Terms:
    """The sum of constant, linear @ z, l1 @ |z|, ridge @ z^2, `squares` and `norms`.

    Each of `squares` is (w, f) and stands for w @ f(z)^2. Each of `norms` stands for l2(f(z)).
    """

    def __init__(self, layout: Layout, expression: cp.Expression, sign: float = 1.0) -> None:
        self._layout = layout
        self.constant = 0.0
        self.linear, self.l1, self.ridge = np.zeros((3, layout.size))
        self.squares: list[tuple[Array, Affine]] = []
        self.norms: list[Affine] = []
        self._add(np.array([sign]), expression)

    def _add(self, weights: Array, expression: cp.Expression) -> None:
        """Add weights @ expression, by pushing the weights down to its convex atoms."""
        require_vector(expression)
        if expression.size != weights.size:
            raise NoMatch
        kind = type(expression)
        if is_data(expression):
            self.constant += weights @ entries(expression, weights.size)
        elif kind is cp.Variable:
            self.linear[self._layout.columns[expression.id]] += weights
        elif kind is AddExpression:
            for term in expression.args:
                self._add(weights, term)
        elif scaled := scaling(expression):
            self._add(weights * scaled[0], scaled[1])
        elif multiplied := product(expression):
            self._add(multiplied[0].T @ weights, multiplied[1])
        elif (rows := source_entries(expression)) is not None:
            source = expression.args[0]
            self._add(np.bincount(rows, weights, source.size), source)
        elif kind is cp.max and expression.args[0].size == 1:  # norm(column, 1) is written so
            self._add(weights, expression.args[0])
        elif (weights >= 0).all():
            self._add_convex(weights, expression)
        else:
            raise NoMatch

    def _add_convex(self, weights: Array, atom: cp.Expression) -> None:
        kind = type(atom)
        if kind in (cp.abs, cp.norm1):
            self._add_l1(_each(weights, atom), atom.args[0])
        elif kind is cp.quad_over_lin and (divisor := entries(atom.args[1], 1)) > 0:
            self._add_squares(_each(weights, atom) / divisor, atom.args[0])
        elif kind in (Power, PowerApprox) and data(atom.p) == 2:
            self._add_squares(weights, atom.args[0])
        elif kind is QuadForm:
            self._add_squares(weights * _diagonal(atom.args[1]), atom.args[0])
        elif _is_l2_norm(atom):
            self.norms.append(self._layout.read(atom.args[0]).times(weights))
        else:
            raise NoMatch

    def _add_l1(self, weights: Array, inner: cp.Expression) -> None:
        function = self._layout.read(inner)
        part = function.entrywise
        if part is None or function.offset.any():
            raise NoMatch
        self.l1 += np.bincount(part.columns, weights * np.abs(part.scale), self._layout.size)

    def _add_squares(self, weights: Array, inner: cp.Expression) -> None:
        """Add weights @ inner^2, where inner is affine or a multiple of a norm."""
        require_vector(inner)
        if scaled := scaling(inner):
            if scaled[1].size != inner.size:
                raise NoMatch
            self._add_squares(weights * scaled[0] ** 2, scaled[1])
        elif type(inner) is cp.abs or _is_l2_norm(inner):
            self._add_squares(_each(weights, inner), inner.args[0])
        else:
            function = self._layout.read(inner)
            if (part := function.entrywise) and not function.offset.any():
                self.ridge += np.bincount(part.columns, weights * part.scale**2, self._layout.size)
            else:
                self.squares.append((weights, function))


def _each(weights: Array, atom: cp.Expression) -> Array:
    """One weight for each entry of the vector that `atom` either sums over or leaves apart."""
    require_vector(atom.args[0])
    return np.broadcast_to(weights, atom.args[0].size)


def _is_l2_norm(atom: cp.Expression) -> bool:
    return type(atom) in (Pnorm, PnormApprox) and atom.original_p == 2 and atom.size == 1


def _diagonal(expression: cp.Expression) -> Array:
    matrix = data(expression)
    diagonal = matrix.diagonal()
    if not (is_diagonal(matrix) and (diagonal >= 0).all()):
        raise NoMatch
    return diagonal
