"""Sigma = X'X/n, which for a wide design is kept as X."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from problems.data.inputs import Array, Matrix


@dataclass(frozen=True, eq=False)
class WideGram:
    """root'root, where root has fewer rows than columns. It is semidefinite and singular.

    Like the matrix, it has rows, a diagonal and products. Only `np.asarray` forms it.
    """

    root: Array

    __array_ufunc__ = None  # so that NumPy leaves `D @ Sigma` to this class

    def __len__(self) -> int:
        return self.root.shape[1]

    def __getitem__(self, rows: Any) -> Array:
        return self.root[:, rows].T @ self.root

    def __rmatmul__(self, D: Array) -> Array:
        return D @ self.root.T @ self.root

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._matrix, dtype=dtype, copy=copy)

    def diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self.root, self.root)

    @cached_property
    def _matrix(self) -> Array:
        return frozen(self.root.T @ self.root)


Gram: TypeAlias = Array | WideGram


def cross_products(X: Matrix) -> Matrix:
    """X'X, summed by halves, so that its rounding does not grow with the rows.

    A long sum of equal terms, as in an indicator column, errs by more than the checker allows.
    """
    rows, columns = X.shape
    if rows <= 4 * (columns + 64):  # whose worst case is half of that allowance
        return X.T @ X
    return cross_products(X[: rows // 2]) + cross_products(X[rows // 2 :])


def frozen(Sigma: Array) -> Array:
    """A copy that is exactly symmetric, and cannot be changed."""
    symmetric = (Sigma + Sigma.T) / 2
    symmetric.flags.writeable = False
    return symmetric
