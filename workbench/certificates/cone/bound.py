"""The lower bound that one dual point proves for a cone program. Nothing else is trusted.

By weak duality, any w, and any y in the dual cone, with Pw + c + A'y = 0 show that

    optimum >= constant - w'Pw / 2 - b'y.

The equation must hold but for the rounding of its terms. What is left of it is charged to the
bound, with a solver's x in place of the solution. See Neumaier and Shcherbina, "Safe bounds in
linear and mixed-integer linear programming" (2004).
"""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from problems.cone_program import ConeProgram
from problems.data.inputs import EPS, Array

# Sums are taken in extended precision. Where there is none, their allowance grows to match.
Wide = np.longdouble
_ROUNDING = 4  # units in the last place of a sum's terms


class Dual:
    """The dual of `program`, with the rows of its cones gathered by kind, one cone to a line.

    Its squares are in their own basis, where no digits cancel.
    """

    def __init__(self, program: ConeProgram) -> None:
        cones, squares = program.cones, program.squares
        self.absent = program.absent
        self.A = squares.basis.tocsr() @ program.A
        self.b = squares.basis @ program.finite_b
        self.P, self.c, self.constant = program.P, program.c, program.constant
        self._wide = self.P.astype(Wide), self.A.T.astype(Wide)
        self.magnitudes = abs(self.A)

        sizes = cones.block_sizes()
        starts = iter((np.cumsum(sizes) - sizes)[cones.zero + cones.nonnegative :])

        def gathered(kinds: list[tuple[int, int]]) -> Iterator[tuple[int, Array]]:
            firsts = sorted((*kind, next(starts)) for kind in kinds)
            for (label, size), run in groupby(firsts, key=lambda cone: cone[:2]):
                yield label, np.array([cone[2] for cone in run])[:, None] + np.arange(size)

        self.free = np.arange(cones.zero)
        self.nonnegative = cones.zero + np.arange(cones.nonnegative)
        self.second_order, self.squares = [], []
        for _, rows in gathered([(size, size) for size in cones.second_order]):
            is_square = np.isin(rows[:, 0], squares.heads)
            self.second_order.append(rows[~is_square])
            self.squares.append(rows[is_square])
        orders = [(order, cones.stored_entries(order)) for order in cones.semidefinite]
        self.semidefinite = [(rows, cones.layout(order)) for order, rows in gathered(orders)]
        self.exponential = [rows for _, rows in gathered([(3, 3)] * cones.exponential)]
        self.power = [
            (rows, np.array([a for a in cones.power if len(a) == bases]))
            for bases, rows in gathered([(len(a), len(a) + 1) for a in cones.power])
        ]

    def residual(self, w: Array, y: Array) -> tuple[Array, Array]:
        """Pw + c + A'y, and the size of its terms."""
        P, At = self._wide
        w_size, y_size = np.abs(w).astype(float), np.abs(y).astype(float)
        terms = abs(self.P) @ w_size + np.abs(self.c) + self.magnitudes.T @ y_size
        return P @ w + self.c + At @ y, terms

    def lower_bound(self, w: Array, y: Array, x: Array) -> float:
        """A value that no feasible point beats. It is minus infinity if (w, y) proves nothing."""
        w, y = w.astype(Wide), y.astype(Wide)
        residual, terms = self.residual(w, y)
        if not ((np.abs(residual) <= _ROUNDING * EPS * terms).all() and self.contains(y)):
            return -math.inf
        value = self.constant - w @ (self._wide[0] @ w) / 2 - self.b @ y
        summed = np.abs(self.b) @ np.abs(y) + terms @ np.abs(x) + abs(self.constant)
        bound = float(value - np.abs(residual) @ np.abs(x) - np.finfo(Wide).eps * summed)
        return bound if math.isfinite(bound) else -math.inf

    def contains(self, y: Array) -> bool:
        """Whether y is in the dual cone."""
        return bool(np.isfinite(y).all()) and all(held.all() for held in self._conditions(y))

    def _conditions(self, y: Array) -> Iterator[Array]:
        yield y[self.absent] == 0
        yield y[self.nonnegative] >= 0
        for rows in self.second_order:
            yield y[rows[:, 0]] >= np.sqrt((y[rows[:, 1:]] ** 2).sum(axis=1))
        for rows in self.squares:
            yield y[rows[:, :2]] >= 0
            yield 2 * y[rows[:, 0]] * y[rows[:, 1]] >= (y[rows[:, 2:]] ** 2).sum(axis=1)
        for rows, layout in self.semidefinite:
            matrices = layout.matrices(y[rows].astype(float))
            diagonals = np.diagonal(matrices, axis1=1, axis2=2)
            yield (diagonals > 0) | ~matrices.any(axis=2)
            yield np.linalg.eigvalsh(correlations(matrices)[0])[:, 0] >= layout.order * EPS
        for rows in self.exponential:
            u, v, w = y[rows].T
            yield (u <= 0) & (w >= 0) & (v >= exponential_edge(u, w))
        for rows, exponents in self.power:
            yield y[rows[:, :-1]] >= 0
            yield np.abs(y[rows[:, -1]]) <= power_edge(y[rows[:, :-1]], exponents)


def correlations(matrices: Array) -> tuple[Array, Array]:
    """Each matrix scaled to a unit diagonal, where eigenvalues are accurate, and the scales."""
    roots = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2).clip(0))
    scales = roots[:, :, None] * roots[:, None, :]
    scaled = np.divide(matrices, scales, out=np.zeros_like(matrices), where=scales > 0)
    return np.where(np.eye(matrices.shape[1], dtype=bool), 1.0, scaled), scales


def exponential_edge(u: Array, w: Array) -> Array:
    """The least v for which (u, v, w) is in the dual of the exponential cone."""
    with np.errstate(all="ignore"):
        return np.where(u == 0, 0, u - u * np.log(-u / w))


def power_edge(bases: Array, exponents: Array) -> Array:
    """The largest last entry that the dual of a power cone allows beside `bases`."""
    return np.prod((np.abs(bases) / exponents) ** exponents, axis=1)
