"""Affine CVXPY expressions read as functions of z, the problem's variables end to end.

Only vectors are read: rows, columns and scalars, whose entries have one possible order. Data
matrices are referred to, not copied. Whatever is not understood exactly raises `NoMatch`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.atom import Atom
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense

# Types are compared exactly, here and elsewhere: a subclass may mean something else.
_REARRANGEMENTS = (index, special_index, cp.reshape, cp.transpose, Promote, cp.broadcast_to)


class NoMatch(Exception):
    """The problem is not one that can be proved to be a lasso."""


@dataclass(frozen=True)
class Part:
    """scale * (matrix @ z[columns]), entry by entry. A matrix of None is the identity."""

    scale: Array
    matrix: Matrix | None
    columns: Array

    def explicit(self) -> Matrix:
        """The matrix that multiplies z[columns], scale included."""
        scale = sparse.diags_array(self.scale)
        return scale if self.matrix is None else scale @ self.matrix

    def take(self, rows: Array) -> "Part":
        if self.matrix is None:
            return Part(self.scale[rows], None, self.columns[rows])
        matrix = sparse.csr_array(self.matrix) if sparse.issparse(self.matrix) else self.matrix
        return Part(self.scale[rows], matrix[rows], self.columns)

    def after(self, matrix: Matrix) -> "Part":
        if self.matrix is None and (self.scale == self.scale[0]).all():
            return Part(np.full(matrix.shape[0], self.scale[0]), matrix, self.columns)
        return Part(np.ones(matrix.shape[0]), matrix @ self.explicit(), self.columns)


@dataclass(frozen=True)
class Affine:
    """The sum of `parts`, plus `offset`."""

    parts: tuple[Part, ...]
    offset: Array

    @property
    def entrywise(self) -> Part | None:
        """The only part, if each entry depends on a single variable."""
        return self.parts[0] if len(self.parts) == 1 and self.parts[0].matrix is None else None

    def times(self, factor: Array | float) -> "Affine":
        parts = (Part(factor * part.scale, part.matrix, part.columns) for part in self.parts)
        return Affine(tuple(parts), factor * self.offset)

    def take(self, rows: Array) -> "Affine":
        if np.array_equal(rows, np.arange(self.offset.size)):
            return self
        return Affine(tuple(part.take(rows) for part in self.parts), self.offset[rows])

    def after(self, matrix: Matrix) -> "Affine":
        """matrix @ self."""
        if is_diagonal(matrix):  # weights, which leave each entry to its own variable
            return self.times(matrix.diagonal())
        offset = matrix @ self.offset if self.offset.any() else np.zeros(matrix.shape[0])
        return Affine(tuple(part.after(matrix) for part in self.parts), offset)

    def at(self, z: Array) -> Array:
        return self.offset + sum(
            part.scale * (z[part.columns] if part.matrix is None else part.matrix @ z[part.columns])
            for part in self.parts
        )

    def adjoint(self, vector: Array, size: int) -> Array:
        """The gradient of vector @ self."""
        gradient = np.zeros(size)
        for part in self.parts:
            scaled = part.scale * vector
            pulled = scaled if part.matrix is None else part.matrix.T @ scaled
            gradient += np.bincount(part.columns, pulled, size)
        return gradient


def stack(functions: Sequence[Affine], size: int) -> tuple[Matrix, Array]:
    """M and v with M @ z + v equal to the functions' entries. M is dense unless mostly empty."""
    blocks = []
    for function in functions:
        block = sparse.csr_array((function.offset.size, size))
        for part in function.parts:
            placed = sparse.eye_array(size, format="csr")[part.columns]
            block += sparse.csr_array(part.explicit()) @ placed
        blocks.append(block)
    matrix = sparse.vstack(blocks, format="csc")
    cells = matrix.shape[0] * size
    offset = np.concatenate([function.offset for function in functions])
    return matrix.toarray() if cells <= 6 * matrix.nnz + 100_000 else matrix, offset


def is_diagonal(matrix: Matrix) -> bool:
    if matrix.shape[0] != matrix.shape[1]:
        return False
    stored = matrix.count_nonzero() if sparse.issparse(matrix) else np.count_nonzero(matrix)
    return bool(stored == np.count_nonzero(matrix.diagonal()))


def require_vector(expression: cp.Expression) -> None:
    shape = expression.shape
    if len(shape) > 2 or 0 in shape or (len(shape) == 2 and 1 not in shape):
        raise NoMatch


def is_data(expression: cp.Expression) -> bool:
    if isinstance(expression, Atom):
        return all(map(is_data, expression.args))
    return isinstance(expression, cp.Constant | cp.Parameter)


def data(expression: cp.Expression) -> Matrix:
    """The present value of an expression without variables."""
    value = expression.value if is_data(expression) else None
    if value is None or np.iscomplexobj(value):
        raise NoMatch
    return value if sparse.issparse(value) else np.asarray(value, dtype=float)


def entries(expression: cp.Expression, size: int) -> Array:
    """A vector or a scalar of data, as `size` numbers."""
    require_vector(expression)
    value = dense(data(expression.args[0] if type(expression) is Promote else expression)).ravel()
    return value if value.size == size else np.full(size, value.item())


def source_entries(expression: cp.Expression) -> Array | None:
    """Where each entry comes from, if `expression` only picks or repeats its argument's."""
    if type(expression) not in _REARRANGEMENTS:
        return None
    source = expression.args[0]
    require_vector(source)
    numbered = np.arange(source.size).reshape(source.shape)
    return np.ravel(expression.numeric([numbered])).astype(int)


def scaling(expression: cp.Expression) -> tuple[Array, cp.Expression] | None:
    """(factor, inner), if `expression` is factor * inner entry by entry."""
    kind, size = type(expression), expression.size
    if kind is NegExpression:
        return np.full(size, -1.0), expression.args[0]
    if kind is DivExpression:
        return 1 / entries(expression.args[1], size), expression.args[0]
    if kind is cp.multiply:
        factor, inner = expression.args if is_data(expression.args[0]) else expression.args[::-1]
        return entries(factor, size), inner
    return None


def product(expression: cp.Expression) -> tuple[Matrix, cp.Expression] | None:
    """(matrix, inner), if the entries of `expression` are matrix @ the entries of inner."""
    if type(expression) is Sum:
        inner = expression.args[0]
        if expression.size == 1:
            return np.ones((1, inner.size)), inner
        return sparse.eye_array(inner.size), inner  # along a vector's axis of length one
    if type(expression) is not MulExpression:
        return None
    left, right = expression.args
    matrix, inner = (data(left), right) if is_data(left) else (data(right).T, left)
    if sparse.issparse(matrix) and matrix.ndim == 1:
        matrix = matrix.toarray()
    matrix = matrix[None] if matrix.ndim == 1 else matrix
    if matrix.shape != (expression.size, inner.size):  # an outer product
        raise NoMatch
    return matrix, inner


class Layout:
    """Where each variable sits in z."""

    def __init__(self, variables: Sequence[cp.Variable]) -> None:
        self.variables = variables
        self.size = 0
        self.columns: dict[int, Array] = {}
        for variable in variables:
            self.columns[variable.id] = self.size + np.arange(variable.size)
            self.size += variable.size

    def values(self, z: Array) -> dict[int, Any]:
        return {v.id: z[self.columns[v.id]].reshape(v.shape) for v in self.variables}

    def read(self, expression: cp.Expression) -> Affine:
        require_vector(expression)
        size = expression.size
        if type(expression) is cp.Variable:
            return Affine((Part(np.ones(size), None, self.columns[expression.id]),), np.zeros(size))
        if is_data(expression):
            return Affine((), entries(expression, size))
        if type(expression) is AddExpression:
            terms = [self._read_as(term, size) for term in expression.args]
            parts = tuple(part for term in terms for part in term.parts)
            return Affine(parts, sum((term.offset for term in terms), np.zeros(size)))
        if scaled := scaling(expression):
            return self._read_as(scaled[1], size).times(scaled[0])
        if multiplied := product(expression):
            return self.read(multiplied[1]).after(multiplied[0])
        if (rows := source_entries(expression)) is not None:
            return self.read(expression.args[0]).take(rows)
        raise NoMatch

    def _read_as(self, expression: cp.Expression, size: int) -> Affine:
        if expression.size != size:
            raise NoMatch
        return self.read(expression)
