"""Which columns could be violators, judged by the last two passes over all of them.

A residual is a mixture of those two passes' residuals, whose correlations are known, and a rest.
No column is expected to be much better aligned with the rest than the best one was with the move
between the passes. That is no proof: the certificate looks at every column, and has the last word.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.vectors import add_multiple, copy, dot

CAUTION = 2.0  # times the best alignment that was seen
LEAST_MOVE = 1e-7  # of the residual: a smaller move's correlations are mostly rounding


class Passes:
    """An orthonormal basis for the two residuals, as rows, and its correlations."""

    def __init__(self, norms: Array, residual: Array, correlations: Array) -> None:
        self._norms = norms
        self._basis, self._known = np.zeros((2, len(residual))), np.zeros((2, len(norms)))
        self.add(residual, correlations)

    def add(self, residual: Array, correlations: Array) -> None:
        _remember(False, self._basis, self._known, residual, correlations)

    def most(self, residuals: Array, levels: Array, per_weight: Array) -> Array:
        """For each column, the most that |A'r| * per_weight / level is expected to be."""
        shares = residuals @ self._basis.T
        rests = residuals - shares @ self._basis
        doubts = shares, np.vecdot(rests, rests), levels
        return _most(False, self._known, self._norms, per_weight, *doubts)


@helper
def _normalise(residual: Array, correlations: Array, least: float) -> None:
    length = np.sqrt(dot(residual, residual))
    scale = 1 / length if length > least else 0.0
    for vector in (residual, correlations):
        for i in range(len(vector)):
            vector[i] *= scale


@Kernel
def _remember(basis: Array, known: Array, residual: Array, correlations: Array) -> None:
    for rows, new in ((basis, residual), (known, correlations)):
        copy(rows[1], rows[0])
        copy(rows[0], new)
    _normalise(basis[0], known[0], 0.0)
    shared = dot(basis[0], basis[1])
    add_multiple(basis[1], -shared, basis[0])
    add_multiple(known[1], -shared, known[0])
    _normalise(basis[1], known[1], LEAST_MOVE)


@Kernel
def _most(
    known: Array, norms: Array, per_weight: Array, shares: Array, squares: Array, levels: Array
) -> Array:
    latest, move, seen = known[0], known[1], 0.0
    for j in range(len(norms)):
        if abs(move[j]) > seen * norms[j] and per_weight[j]:
            seen = abs(move[j]) / norms[j]
    alignment = min(CAUTION * seen, 1.0) or 1.0
    most = np.zeros(len(norms))
    for point, level in enumerate(levels):
        a, b = shares[point, 0] / level, shares[point, 1] / level
        doubt = alignment * np.sqrt(squares[point]) / level
        for j in range(len(norms)):
            reach = abs(a * latest[j] + b * move[j]) + doubt * norms[j]
            most[j] = reach if reach > most[j] else most[j]
    for j in range(len(norms)):
        most[j] *= per_weight[j]
    return most
