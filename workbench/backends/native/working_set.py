"""The few columns that are in play, with their Gram matrix."""

import numpy as np
from scipy import sparse

from problems.errors import BackendError
from problems.inputs import Array, Matrix
from workbench.backends.native.least_squares import LeastSquares

MOST_GRAM_COLUMNS = 20_000  # 3.2 GB


class WorkingSet:
    """Columns only ever join, so whatever is computed from them stays valid."""

    def __init__(self, loss: LeastSquares) -> None:
        self.loss = loss
        self.columns, self.norms = np.empty(0, dtype=np.int64), np.empty(0)
        self._dense = np.empty((0, len(loss.response)))
        self._sparse: Matrix = loss.sparse_columns(self.columns) if loss.is_sparse else None
        self._gram, self._in_gram = np.empty((0, 0)), 0
        self.reads_data_gram = False

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_sparse(self) -> bool:
        return self._sparse is not None

    @property
    def dense(self) -> Array:
        """The columns of A, as rows."""
        return self._dense[: len(self)]

    @property
    def entries(self) -> int:
        return self._sparse.nnz if self.is_sparse else len(self) * len(self.loss.ones)

    def use_data_gram(self) -> None:
        """From now on, read the whole problem's Gram matrix rather than the columns."""
        self.reads_data_gram = True
        self._dense = self._dense[:0].copy()

    def extend(self, new: Array) -> None:
        old, self.columns = len(self), np.concatenate([self.columns, new])
        self.norms = self.loss.norms[self.columns]
        if self._sparse is not None:
            rows = self.loss.sparse_columns(new)
            self._sparse = sparse.vstack([self._sparse, rows], format="csr") if old else rows
        elif not self.reads_data_gram:
            if len(self) > len(self._dense):
                room = min(4 * len(self), max(len(self), len(self.loss.norms) // 2))
                kept, self._dense = self._dense[:old], np.empty((room, self._dense.shape[1]))
                self._dense[:old] = kept
            self.loss.write_columns(new, self._dense[old : len(self)])

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """The columns as coordinate descent reads them. Unsigned indices spare it a sign test."""
        offsets, k, n = self.loss.offsets[self.columns], len(self), len(self.loss.ones)
        if not self.is_sparse:
            starts = np.arange(0, n * k + 1, n, dtype=np.uint64)
            return starts, np.empty(0, np.uint32), self._dense.reshape(-1), offsets
        rows = self._sparse
        return rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data, offsets

    def state(self, x: Array) -> Array:
        """x, its residual before centring, and that residual's mean."""
        loss = self.loss
        residual = loss.response - x @ (self._sparse if self.is_sparse else self.dense)
        return np.concatenate([x, residual, [residual @ loss.ones * self.is_sparse]])

    def gram(self) -> Array:
        """A square array whose leading block is the Gram matrix."""
        old, k = self._in_gram, len(self)
        if old == k:
            return self._gram
        if k > MOST_GRAM_COLUMNS:
            raise BackendError(
                f"native holds a Gram matrix for at most {MOST_GRAM_COLUMNS:,} columns, and "
                f"this fit needs {k:,}. Raise the penalty or drop columns."
            )
        if k > len(self._gram):
            room = min(2 * k if k < 1000 else k + k // 2, len(self.loss.norms))
            kept, self._gram = self._gram[:old, :old], np.empty((room, room))
            self._gram[:old, :old] = kept
        self._write_products(old, self._gram[old:k, :k])
        self._gram[:old, old:k] = self._gram[old:k, :old].T
        self._in_gram = k
        return self._gram

    def _write_products(self, old: int, out: Array) -> None:
        """The inner products of the columns from `old` on with all of them."""
        if self._sparse is not None:
            offsets = self.loss.offsets[self.columns]
            out[:] = (self._sparse[old:] @ self._sparse.T).toarray()
            out -= np.outer(offsets[old:], offsets)
        elif self.loss.data is not None and self.reads_data_gram:
            out[:] = self.loss.data.gram[self.columns[old:]].take(self.columns, axis=1)
        else:
            new = self.dense[old:]
            np.matmul(new, self.dense[:old].T, out=out[:, :old])
            np.matmul(new, new.T, out=out[:, old:])  # apart, as BLAS then does only half of it

    def residuals(self, x: Array) -> Array:
        """response - A x, for one point or a row of them each."""
        loss = self.loss
        if self._sparse is None:
            return loss.response - x @ self.dense
        centring = (x @ loss.offsets[self.columns])[..., None] * loss.ones
        return np.subtract(loss.response + centring, x @ self._sparse, order="C")

    def at_zero(self) -> Array:
        """A' response on these columns."""
        loss = self.loss
        if loss.data is not None:
            return loss.at_zero[self.columns]
        if self._sparse is None:
            return self.dense @ loss.response
        return loss.correlations(loss.response, self.columns)

    def exactly_at(self, x: Array) -> tuple[Array, Array, float]:
        """x, A'r on these columns from the residual itself, and the residual's norm."""
        whole = np.zeros(len(self.loss.norms))
        whole[self.columns] = x
        r = self.loss.residual(whole)
        return x.copy(), self.loss.correlations(r, self.columns), float(r @ r) ** 0.5
