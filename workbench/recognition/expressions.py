"""Affine CVXPY expressions, read as functions of the problem's variables."""

import math
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.atom import Atom
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.patterns import Affine, NoMatch

_BOUNDING_ATTRIBUTES = {"nonneg", "nonpos", "bounds"}
# Types are compared exactly, here and elsewhere: a subclass may mean something else.
_REARRANGEMENTS = {
    *(index, special_index, diag_mat, cp.reshape, cp.transpose),
    *(Promote, cp.broadcast_to, Hstack, Vstack, Concatenate),
}


class Reader:
    """It knows where each variable sits in z, and reads a shared expression only once."""

    def __init__(self, variables: Sequence[cp.Variable]) -> None:
        self.variables, self.width = variables, 0
        self.columns: dict[int, Array] = {}
        for variable in variables:
            if type(variable) is not cp.Variable or attributes_of(variable) - _BOUNDING_ATTRIBUTES:
                raise NoMatch
            self.columns[variable.id] = self.width + np.arange(variable.size)
            self.width += variable.size
        self.has_multiplied = False  # whether it has computed a matrix from others
        self._is_data: dict[int, bool] = {}
        self._functions: dict[int, Affine] = {}

    def values(self, z: Array) -> dict[int, Array]:
        return {v.id: z[self.columns[v.id]].reshape(v.shape) for v in self.variables}

    def is_data(self, expression: cp.Expression) -> bool:
        if not isinstance(expression, Atom):
            return isinstance(expression, cp.Constant | cp.Parameter)
        if id(expression) not in self._is_data:
            self._is_data[id(expression)] = all(map(self.is_data, expression.args))
        return self._is_data[id(expression)]

    def is_affine(self, expression: cp.Expression) -> bool:
        """By its atoms. CVXPY's own test makes passes over the data."""
        if isinstance(expression, cp.Variable) or id(expression) in self._functions:
            return True
        is_linear = isinstance(expression, AffAtom)
        return self.is_data(expression) or (is_linear and all(map(self.is_affine, expression.args)))

    def data(self, expression: cp.Expression) -> Matrix:
        """The present value of an expression without variables."""
        if not self.is_data(expression):
            raise NoMatch
        return as_real(expression.value)

    def entries(self, expression: cp.Expression, shape: tuple[int, ...]) -> Array:
        """The value of an expression without variables, broadcast to this shape and flat."""
        while type(expression) is Promote:
            expression = expression.args[0]
        value = dense(self.data(expression))
        return np.full(shape, value.item() if value.size == 1 else value).ravel()

    def scaling(self, expression: cp.Expression) -> tuple[Array, cp.Expression] | None:
        """(factors, inner), if `expression` is factors * inner entry by entry."""
        kind, shape, args = type(expression), expression.shape, expression.args
        if kind is NegExpression:
            return np.full(shape, -1.0).ravel(), args[0]
        if kind is DivExpression:
            return 1 / self.entries(args[1], shape), args[0]
        if kind is cp.multiply:
            factor, inner = args if self.is_data(args[0]) else args[::-1]
            return self.entries(factor, shape), inner
        return None

    def product(self, expression: cp.Expression) -> tuple[Matrix, cp.Expression, bool] | None:
        """(M, inner, is_transposed), if `expression` is M @ inner, or else (M @ inner.T).T."""
        if type(expression) is not MulExpression:
            return None
        left, right = expression.args
        if not (0 < left.ndim <= 2 and 0 < right.ndim <= 2):
            raise NoMatch
        is_transposed = not self.is_data(left)
        matrix, inner = (self.data(right).T, left) if is_transposed else (self.data(left), right)
        return dense(matrix)[None] if matrix.ndim == 1 else matrix, inner, is_transposed

    def read(self, expression: cp.Expression, shape: tuple[int, ...] | None = None) -> Affine:
        """The function, broadcast to `shape` if that is given."""
        if id(expression) not in self._functions:
            self._functions[id(expression)] = self._read(expression)
        function = self._functions[id(expression)]
        entries = None if shape is None else broadcast(expression.shape, shape)
        return function if entries is None else function[entries]

    def after(self, function: Affine, matrix: Matrix) -> Affine:
        """matrix @ function."""
        product, given = function.after(matrix), [matrix, *(p.matrix for p in function.parts)]
        is_new = (all(part.matrix is not each for each in given) for part in product.parts)
        self.has_multiplied |= any(is_new)
        return product

    def _read(self, expression: cp.Expression) -> Affine:
        kind, shape = type(expression), expression.shape
        if 0 in shape:
            raise NoMatch
        if kind is cp.Variable:
            return Affine.picking(self.columns[expression.id], self.width)
        if self.is_data(expression):
            return Affine((), self.entries(expression, shape), self.width)
        if kind in (index, special_index) and type(source := expression.args[0]) is cp.Variable:
            # At a cost that does not grow with the variable, as each of many groups has one.
            picked = expression.numeric([self.columns[source.id].reshape(source.shape)])
            return Affine.picking(np.ravel(picked), self.width)
        if (entries := source_entries(expression)) is not None:
            return Affine.stacked([self.read(each) for each in expression.args])[entries]
        if kind is AddExpression:
            return Affine.total([self.read(term, shape) for term in expression.args])
        if scaled := self.scaling(expression):
            return self.read(scaled[1], shape) * scaled[0]
        if kind is Sum:
            into = owners(expression)
            adding = sparse.csr_array((np.ones(len(into)), (into, np.arange(len(into)))))
            return self.after(self.read(expression.args[0]), adding)
        if multiplied := self.product(expression):
            matrix, inner, is_transposed = multiplied
            function, (m, d) = self.read(inner), matrix.shape
            if not is_transposed or len(function) == d:
                return self.after(function, matrix)
            count = len(function) // d
            return self.after(function[_transposed(count, d)], matrix)[_transposed(m, count)]
        raise NoMatch


def attributes_of(variable: cp.Variable) -> set[str]:
    given = variable.attributes.items()
    return {name for name, value in given if value is not None and value is not False}


def as_real(value: Any) -> Matrix:
    if value is None or np.iscomplexobj(value):
        raise NoMatch
    return value if sparse.issparse(value) else np.asarray(value, dtype=float)


def broadcast(shape: tuple[int, ...], to: tuple[int, ...]) -> Array | None:
    """Where each entry comes from, or None if the entries stay as they are."""
    if shape == to or (size := math.prod(shape)) == math.prod(to):
        return None
    return np.broadcast_to(np.arange(size).reshape(shape if size > 1 else ()), to).ravel()


def source_entries(expression: cp.Expression) -> Array | None:
    """Where each entry comes from, if `expression` only picks or repeats those of its arguments."""
    if type(expression) not in _REARRANGEMENTS:
        return None
    numbered, start = [], 0
    for source in expression.args:
        numbered.append(np.arange(start, start + source.size).reshape(source.shape))
        start += source.size
    return np.ravel(expression.numeric(numbered)).astype(int, copy=False)


def owners(atom: cp.Expression) -> Array:
    """For each entry of its first argument, the entry of `atom` that it goes into."""
    shape, axis, size = atom.args[0].shape, getattr(atom, "axis", None), atom.size
    if size == 1:
        return np.zeros(math.prod(shape), dtype=int)
    if size == math.prod(shape):
        return np.arange(size)
    if axis is None:
        raise NoMatch
    kept = np.array(shape)
    kept[np.array(axis)] = 1
    return np.broadcast_to(np.arange(size).reshape(kept), shape).ravel()


def _transposed(rows: int, columns: int) -> Array:
    return np.arange(rows * columns).reshape(rows, columns).T.ravel()
