"""A cone program and a primal-dual answer to it, as plain NumPy and SciPy data.

    minimise x'Px / 2 + c'x + constant   subject to   b - Ax in K

The dual vector y lies in the dual cone of K, and Px + c + A'y = 0.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.derived import cached_property


@dataclass(frozen=True, eq=False)
class MatrixLayout:
    """Where the rows of a semidefinite cone sit in its matrix. Both maps keep inner products."""

    order: int
    rows: Array
    columns: Array
    weights: Array

    def matrices(self, vectors: Array) -> Array:
        halves = np.zeros((len(vectors), self.order, self.order))
        halves[:, self.rows, self.columns] = vectors * self.weights / 2
        return halves + halves.mT

    def vectors(self, matrices: Array) -> Array:
        """Of the matrices' symmetric parts."""
        return (matrices + matrices.mT)[:, self.rows, self.columns] * self.weights / 2


@dataclass(frozen=True)
class Cones:
    """The factors of K, in the order in which they take up rows."""

    zero: int = 0
    nonnegative: int = 0
    second_order: tuple[int, ...] = ()  # rows in each: (t, v) with l2(v) <= t
    semidefinite: tuple[int, ...] = ()  # the order of each matrix
    exponential: int = 0  # three rows each: (u, v, w) with v exp(u / v) <= w
    power: tuple[tuple[float, ...], ...] = ()  # exponents a: (v, w) with |w| <= prod(v^a)
    # Which entries of a matrix are stored, by columns. Triangles scale off-diagonals by sqrt(2).
    stored: Literal["lower", "upper", "full"] = "lower"

    def stored_entries(self, order: int) -> int:
        return order**2 if self.stored == "full" else order * (order + 1) // 2

    def layout(self, order: int) -> MatrixLayout:
        columns, rows = np.indices((order, order)).reshape(2, -1)
        if self.stored == "full":
            return MatrixLayout(order, rows, columns, np.ones(rows.size))
        kept = rows >= columns if self.stored == "lower" else rows <= columns
        rows, columns = rows[kept], columns[kept]
        return MatrixLayout(order, rows, columns, np.where(rows == columns, 1, np.sqrt(2)))

    def block_sizes(self) -> Array:
        """The rows in each cone. An equality or an inequality is a cone of one row."""
        sizes = (
            np.ones(self.zero + self.nonnegative),
            self.second_order,
            [self.stored_entries(order) for order in self.semidefinite],
            np.full(self.exponential, 3),
            [len(exponents) + 1 for exponents in self.power],
        )
        return np.concatenate(sizes).astype(int)


@dataclass(frozen=True, eq=False)
class SquareCones:
    """The second-order cones (1 + t, 1 - t, 2v), in which CVXPY writes l2(v)^2 <= t.

    Far from t = 1 their first two rows nearly cancel. `basis`, which is its own inverse, turns
    those rows into a constant edge and a moving one, with l2(tail)^2 <= 2 * constant * moving.
    """

    heads: Array  # each one's first row
    tails: Matrix  # sums each one's rows after the first two
    basis: Matrix

    def tail_norms(self, vector: Array) -> Array:
        return np.sqrt(self.tails @ vector**2)


@dataclass(frozen=True, eq=False)
class ConeProgram:
    P: Matrix
    c: Array
    A: Matrix
    b: Array
    cones: Cones
    constant: float = 0.0

    @property
    def absent(self) -> Array:
        """The inequalities against infinity."""
        return np.isposinf(self.b)

    @property
    def finite_b(self) -> Array:
        return np.where(self.absent, 0, self.b)

    @property
    def has_objective(self) -> bool:
        return bool(self.c.any() or self.P.count_nonzero())

    def without_objective(self) -> "ConeProgram":
        P, c = sparse.csc_array(self.P.shape), np.zeros(self.c.size)
        return replace(self, P=P, c=c, constant=0.0)

    @cached_property
    def squares(self) -> SquareCones:
        cones, rows, sizes = self.cones, self.b.size, self.cones.block_sizes()
        blocks = cones.zero + cones.nonnegative + np.flatnonzero(np.array(cones.second_order) > 2)
        heads = (np.cumsum(sizes) - sizes)[blocks]
        constant = abs(self.A[heads] + self.A[heads + 1]).sum(axis=1) == 0
        kept = constant & (self.b[heads] + self.b[heads + 1] > 0)
        blocks, heads = blocks[kept], heads[kept]

        block_of = np.repeat(np.arange(sizes.size), sizes)
        in_tail = np.ones(rows)
        in_tail[heads] = in_tail[heads + 1] = 0
        tails = sparse.csr_array((in_tail, (block_of, np.arange(rows))), shape=(sizes.size, rows))
        edges = (np.r_[heads, heads, heads + 1, heads + 1], np.tile(np.r_[heads, heads + 1], 2))
        signs = np.repeat([1.0, 1.0, 1.0, -1.0], heads.size)
        mixing = sparse.csr_array((signs * np.sqrt(0.5), edges), shape=(rows, rows))
        return SquareCones(heads, tails[blocks], sparse.diags_array(in_tail) + mixing)


@dataclass(frozen=True, eq=False)
class ConeAnswer:
    """A solver's answer. Entries that it did not give are NaN.

    With a claim that the program is unbounded or infeasible, x or y is the ray that should show it.
    """

    program: ConeProgram
    x: Array
    y: Array
