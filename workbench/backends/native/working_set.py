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
        self.columns = np.empty(0, dtype=np.int64)
        self._dense = np.empty((0, len(loss.response)))
        self._sparse: Matrix = None
        self._gram, self._in_gram = np.empty((0, 0)), 0
        self._at_zero: Array | None = None

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def reads_data_gram(self) -> bool:
        return self._at_zero is not None

    def use_data_gram(self) -> None:
        """From now on, read the whole problem's Gram matrix rather than the columns."""
        self._at_zero = self.loss.correlations(self.loss.response)
        self._dense = self._dense[:0].copy()

    def use_sparse_columns(self) -> None:
        """From now on, hold the columns as a sparse array."""
        if self._sparse is None:
            self._dense, self._at_zero = self._dense[:0].copy(), None
            self._sparse = self.loss.sparse_columns(self.columns)

    def extend(self, new: Array) -> None:
        old, self.columns = len(self), np.concatenate([self.columns, new])
        if self._sparse is not None:
            rows = self.loss.sparse_columns(new)
            self._sparse = sparse.vstack([self._sparse, rows], format="csr") if old else rows
        elif not self.reads_data_gram:
            if len(self) > len(self._dense):
                room = min(2 * len(self), max(len(self), len(self.loss.norms) // 2))
                kept, self._dense = self._dense[:old], np.empty((room, self._dense.shape[1]))
                self._dense[:old] = kept
            self.loss.write_columns(new, self._dense[old : len(self)])

    @property
    def sparse_columns(self) -> Matrix:
        return self._sparse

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
            room = min(k + k // 2 + 32, len(self.loss.norms))
            kept, self._gram = self._gram[:old, :old], np.empty((room, room))
            self._gram[:old, :old] = kept
        self._gram[old:k, :k] = products = self._products(old)
        self._gram[:old, old:k] = products[:, :old].T
        self._in_gram = k
        return self._gram

    def _products(self, old: int) -> Array:
        """The inner products of the columns from `old` on with all of them."""
        if self._sparse is not None:
            offsets = self.loss.offsets[self.columns]
            return (self._sparse[old:] @ self._sparse.T).toarray() - np.outer(
                offsets[old:], offsets
            )
        if self.loss.data is not None and self.reads_data_gram:
            return self.loss.data.gram[self.columns[old:]][:, self.columns]
        return self._dense[old : len(self)] @ self._dense[: len(self)].T

    def residuals(self, x: Array) -> Array:
        """response - A x, for one point or a row of them each."""
        loss = self.loss
        if self._sparse is None:
            return loss.response - x @ self._dense[: len(self)]
        centring = (x @ loss.offsets[self.columns])[..., None] * loss.ones
        return loss.response - x @ self._sparse + centring

    def gradient(self, x: Array) -> Array:
        """A'r on these columns."""
        if self._at_zero is not None:
            return self._at_zero[self.columns] - self.gram()[: len(x), : len(x)] @ x
        r = self.residuals(x)
        if self._sparse is None:
            return self._dense[: len(self)] @ r
        return self._sparse @ r - (r @ self.loss.ones) * self.loss.offsets[self.columns]

    def all_correlations(self, x: Array) -> Array:
        """A'r on every column, for a row of points each."""
        if self.loss.data is not None and self._at_zero is not None:
            return self._at_zero - x @ self.loss.data.gram[self.columns]
        return self.loss.correlations(self.residuals(x))
