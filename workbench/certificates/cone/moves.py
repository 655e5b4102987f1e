"""How a dual point may move and stay in its cone, for the search in `repair`.

A point moves freely along its cone's surface, and across it in proportion to its distance from it.
As in the barrier's metric, an inequality's multiplier moves in proportion to itself. A move along a
curved surface leaves the cone only to second order, which `drawn_inside` then mends.
"""

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix
from workbench.certificates.cone.bound import Dual, correlations, exponential_edge, power_edge

_MARGIN = 64 * EPS  # how far inside a curved cone a point is put, so that rounding leaves it there
_SHRINK = 0.01  # what remains of a multiplier that a move would take through zero


def drawn_inside(dual: Dual, y: Array, before: Array) -> Array:
    """A point of the dual cone near y, which was reached from `before`."""
    y = np.where(dual.absent, 0, y)

    def keep_sign(rows: Array, sign: int = 1) -> None:
        y[rows] = np.where(sign * y[rows] < 0, sign * _SHRINK * np.abs(before[rows]), y[rows])

    def lift(rows: Array, edge: Array, size: Array) -> None:
        y[rows] = np.where(y[rows] < edge + _MARGIN * size / 8, edge + _MARGIN * size, y[rows])

    def follow(rows: Array, lead: int) -> None:
        """A cone's point goes to its tip if its leading entry has."""
        y[rows[(y[rows[:, lead]] == 0) & (before[rows[:, lead]] != 0)]] = 0

    keep_sign(dual.nonnegative)
    for rows in dual.second_order:
        follow(rows, 0)
        length = np.sqrt((y[rows[:, 1:]] ** 2).sum(axis=1))
        lift(rows[:, 0], length, length)
    for rows in dual.squares:  # the constant edge is in no equation, so it is as small as can be
        keep_sign(rows[:, 1])
        follow(rows, 1)
        squared, moving = (y[rows[:, 2:]] ** 2).sum(axis=1), y[rows[:, 1]]
        moving = np.where((moving == 0) & (squared > 0), EPS * np.sqrt(squared), moving)
        y[rows[:, 0]] = np.where(squared == 0, 0, (1 + _MARGIN) * squared / (2 * moving))
        y[rows[:, 1]] = moving
    for rows, layout in dual.semidefinite:
        keep_sign(rows[:, layout.rows == layout.columns])
        scaled, scales = correlations(layout.matrices(y[rows].astype(float)))
        values, vectors = np.linalg.eigh(scaled)
        least = _MARGIN * layout.order
        missing = np.where(values < least / 8, least - values, 0)
        y[rows] += layout.vectors(scales * ((vectors * missing[:, None]) @ vectors.mT))
        y[rows] *= layout.vectors(scales) > 0
    for rows in dual.exponential:
        keep_sign(rows[:, 0], -1)
        keep_sign(rows[:, 2])
        y[rows[:, 0]] *= y[rows[:, 2]] > 0
        edge = exponential_edge(y[rows[:, 0]], y[rows[:, 2]])
        lift(rows[:, 1], edge, np.abs(edge) - y[rows[:, 0]])
    for rows, exponents in dual.power:
        keep_sign(rows[:, :-1])
        edge, last = power_edge(y[rows[:, :-1]], exponents), y[rows[:, -1]]
        is_out = np.abs(last) > (1 - _MARGIN / 8) * edge
        y[rows[:, -1]] = np.where(is_out, np.sign(last) * (1 - _MARGIN) * edge, last)
    return y


class Moves:
    """The inverse of the metric at y, which is GG' but for the semidefinite cones.

    Their part would be dense, so it is only ever applied. `rough` is G with a diagonal for it.
    """

    def __init__(self, dual: Dual, y: Array, free_sizes: Array) -> None:
        self._parts: list[Matrix] = []
        self._height = y.size
        self._add(dual.free[:, None], free_sizes[:, None])
        self._add(dual.nonnegative[:, None], y[dual.nonnegative, None])
        for rows in dual.second_order:
            head, tail = y[rows[:, :1]], y[rows[:, 1:]]
            self._add(rows[:, :1], head - np.linalg.norm(tail, axis=1, keepdims=True))
            self._add(_pairs(rows[:, 1:], rows[:, :1]), _pairs(head, tail))
        for rows in dual.squares:
            self._add(rows[:, 1:2], y[rows[:, 1:2]])
            self._add(rows[:, 2:, None], np.linalg.norm(y[rows[:, 2:]], axis=1)[:, None, None])
        for rows in dual.exponential:
            u, v, w = y[rows].T
            edge = exponential_edge(u, w)
            self._add(rows[:, 1:2], (v - edge)[:, None])
            self._add(rows, np.c_[u, edge, w])
            self._add(rows[:, 1:], np.c_[u, w])
        for rows, exponents in dual.power:
            bases, last = y[rows[:, :-1]], y[rows[:, -1:]]
            self._add(rows[:, -1:], power_edge(bases, exponents)[:, None] - np.abs(last))
            self._add(_pairs(rows[:, :-1], rows[:, -1:]), _pairs(bases, exponents * last))
        self.G = sparse.hstack(self._parts, format="csr")

        self._matrices = []
        for rows, layout in dual.semidefinite:
            scaled, scales = correlations(layout.matrices(y[rows]))
            self._matrices.append((rows, layout, scaled, scales))
            self._add(rows[:, :, None], scales[:, layout.rows, layout.columns, None])
        self.rough = sparse.hstack(self._parts, format="csr")

    def __call__(self, gradient: Array) -> Array:
        """The move that answers `gradient`."""
        move = self.G @ (self.G.T @ gradient)
        for rows, layout, scaled, scales in self._matrices:
            # YZ + ZY is tangent to the matrices that have Y's rank.
            move[rows] = layout.vectors(
                scales * (scaled @ (scales * layout.matrices(gradient[rows])))
            )
        return move

    def _add(self, rows: Array, values: Array) -> None:
        """Further columns of G. The last axis runs along one column."""
        rows, values = np.broadcast_arrays(rows, values)
        starts = np.arange(0, rows.size + 1, rows.shape[-1])
        shape = self._height, starts.size - 1
        self._parts.append(sparse.csc_array((values.ravel(), rows.ravel(), starts), shape=shape))


def _pairs(first: Array, second: Array) -> Array:
    return np.stack(np.broadcast_arrays(first, second), axis=-1)
