"""A working set of rows and columns of M, and the vertex that some pinned terms make in it."""

import numpy as np
from scipy.linalg import lapack
from scipy.linalg.blas import dgemm

from problems.data.inputs import Array
from problems.errors import BackendError
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.tableau import Tableau

MOST_CELLS = 10_000_000  # of a tableau larger than the data. Beyond it, sparse factors do better.


class Submatrix:
    """The entries of x = (v, M v) that `has` marks, with their dense block of M."""

    def __init__(self, M: Operator, has: Array) -> None:
        self.M, self.has, self.count = M, has, M.shape[1]
        self.columns, self.rows = has[: self.count].nonzero()[0], has[self.count :].nonzero()[0]
        if len(self.rows) * len(self.columns) > max(MOST_CELLS, 2 * M.stored):
            raise BackendError("The answer is too dense for native's simplex method. Try clarabel.")
        self.block = M.block(self.rows, self.columns)


class Basis:
    """The square part of M where the pinned rows meet the loose variables, factorised."""

    def __init__(self, working: Submatrix, kinks: Kinks, side: Array) -> None:
        self.M, self.count, self.length = working.M, working.count, len(working.has)
        self.pins = np.flatnonzero(side == 0)
        self.entries = kinks.entry[self.pins]
        self.is_pinned = np.zeros(self.length, dtype=bool)
        self.is_pinned[self.entries] = True
        held, loose = self._split(working)
        self.rows, self.columns = working.rows[held], working.columns[loose]
        if len(self.rows):
            *self._factors, is_singular = lapack.dgetrf(working.block[held][:, loose])
            if is_singular:
                raise BackendError("native lost all precision. Try clarabel.")

    @property
    def needed(self) -> Array:
        """A mask of the entries that every working set must have."""
        return self.is_pinned ^ (np.arange(self.length) < self.count)

    def variables(self, pinned: Array) -> Array:
        """The v that gives the pinned `entries` these values."""
        x = np.bincount(self.entries, pinned, self.length)
        v, wanted = x[: self.count], x[self.count + self.rows]
        v[self.columns] = self._solve(wanted - self.M.times(v)[self.rows] if v.any() else wanted)
        return v

    def gradient(self, slopes: Array) -> Array:
        """Of slopes @ x in the pinned entries of x, and zero at the others."""
        gradient, of_rows = np.zeros(self.length), slopes[self.count :]
        on_v, on_rows = gradient[: self.count], gradient[self.count :]
        on_v += slopes[: self.count] + (self.M.transposed_times(of_rows) if of_rows.any() else 0.0)
        on_rows[self.rows] = self._solve(on_v[self.columns], transposed=True)
        on_v -= self.M.transposed_times(on_rows)
        on_v[self.columns] = 0.0
        return gradient

    def tableau(self, working: Submatrix) -> Tableau:
        (held, loose), size = self._split(working), len(self.rows)
        of_loose = np.hstack([np.eye(size), -working.block[held][:, ~loose]])
        others = working.block[~held]
        of_others = np.zeros(others.shape)
        if size:
            inverse = lapack.dgetri(*self._factors, lwork=64 * size)[0]
            of_loose = dgemm(1.0, of_loose.T, inverse, trans_b=True).T
            of_others = dgemm(1.0, of_loose.T, others[:, loose].T).T
        of_others[:, size:] += others[:, ~loose]
        return Tableau(
            np.vstack([of_loose, of_others]),
            np.concatenate([self.columns, self.count + working.rows[~held]]),
            np.concatenate([self.count + self.rows, working.columns[~loose]]),
            self.length,
        )

    def _split(self, working: Submatrix) -> tuple[Array, Array]:
        """Masks of the working set's pinned rows, and of its loose columns."""
        return self.is_pinned[self.count + working.rows], ~self.is_pinned[working.columns]

    def _solve(self, sides: Array, transposed: bool = False) -> Array:
        return lapack.dgetrs(*self._factors, sides, int(transposed))[0] if len(sides) else sides
