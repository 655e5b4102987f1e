"""The Hessian of least squares, taken apart into what each costs least to factorise as."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix
from workbench.backends.native.least_squares import LeastSquares

SPARSE_ROW = 4  # entries in a row, on average: a dense X with no more is an identity, or nearly


@dataclass
class Hessian:
    """diag(diagonal) + rows' rows + border' diag(signs) border, where only `border` is dense."""

    diagonal: Array
    rows: Matrix
    border: Array
    signs: Array

    @classmethod
    def of(cls, loss: LeastSquares, units: Array) -> "Hessian":
        """For the columns divided by `units`."""
        d, matrix = len(units), sparse_matrix(loss)
        if matrix is None:
            border = dense_factor(loss, units)
            return cls(np.zeros(d), sparse.csr_array((0, d)), border, np.ones(len(border)))
        rows = sparse.csr_array(matrix, copy=True)
        counts = np.diff(rows.indptr)
        rows.data *= loss.root_weights.repeat(counts) / units[rows.indices]
        alone = rows.indptr[:-1][counts == 1]
        diagonal = np.bincount(rows.indices[alone], rows.data[alone] ** 2, d).astype(float)
        centres = (loss.centres / units)[None][: int(loss.centres.any())]
        return cls(diagonal, rows[counts > 1], centres, -np.ones(len(centres)))

    def __matmul__(self, v: Array) -> Array:
        product = self.diagonal * v
        if self.rows.shape[0]:
            product += (self.rows @ v) @ self.rows
        if len(self.border):
            product += (self.signs * (self.border @ v)) @ self.border
        return product


def sparse_matrix(loss: LeastSquares) -> Matrix | None:
    """The loss's matrix as a CSC array, unless it is dense in fact as well as in storage."""
    if loss.is_sparse:
        return loss.matrix.tocsc()
    n, d = loss.matrix.shape
    most = min(SPARSE_ROW, max(d // SPARSE_ROW, 1))
    if np.count_nonzero(loss.matrix[:SPARSE_ROW]) > most * SPARSE_ROW:  # a look at a few rows
        return None
    return sparse.csc_array(loss.matrix) if np.count_nonzero(loss.matrix) <= most * n else None


def dense_factor(loss: LeastSquares, units: Array) -> Array:
    """F with F'F the Gram matrix, and no more rows than columns."""
    (n, d), design = loss.matrix.shape, loss.design
    if n > d and design is not None:
        gram = design.gram / np.outer(units, units)
    else:
        A = (loss.matrix - loss.centres) * np.outer(loss.root_weights, (loss.norms > 0) / units)
        if n <= d:
            return A
        gram = A.T @ A
    values, vectors = np.linalg.eigh(gram)
    kept = values > 4 * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T
