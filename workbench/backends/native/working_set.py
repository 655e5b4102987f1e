"""The few columns that are in play, with their Gram matrix."""

import numpy as np

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, spans
from problems.errors import BackendError
from workbench import costs
from workbench.backends import lanes
from workbench.backends.native.descent.products import Columns, subtract_fitted
from workbench.backends.native.descent.scaled import Scaled
from workbench.backends.native.descent.state import Layout
from workbench.backends.native.least_squares import LeastSquares

MOST_GRAM_COLUMNS = int(costs.LARGEST_ARRAY**0.5)
# Sparse columns before centring. Unsigned indices spare the kernels a test of their sign.
NO_ENTRIES = np.zeros(1, np.uint64), np.empty(0, np.uint32), np.empty(0)


def enlarged(kept: Array, height: int, width: int) -> Array:
    """A larger matrix that starts with `kept`."""
    matrix = np.empty((height, width))
    matrix[: len(kept), : kept.shape[1]] = kept
    return matrix


class WorkingSet:
    """Columns only ever join, so whatever is computed from them stays valid."""

    def __init__(self, loss: LeastSquares) -> None:
        self.loss = loss
        self.columns, self.norms = np.empty(0, dtype=np.int64), np.empty(0)
        self._dense = np.empty((0, len(loss.response)))
        self.is_sparse, self._sparse = loss.is_sparse, NO_ENTRIES
        self._gram, self._in_gram = np.empty((0, 0)), 0
        self.reads_data_gram, self._scaled = False, Scaled()

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def dense(self) -> Array:
        """The columns of A, as rows."""
        return self._dense[: len(self)]

    @property
    def entries(self) -> int:
        return int(self._sparse[0][-1]) if self.is_sparse else len(self) * len(self.loss.ones)

    def use_data_gram(self) -> None:
        """From now on, read the whole problem's Gram matrix rather than the columns."""
        self.reads_data_gram = True
        self._dense = self._dense[:0].copy()

    def extend(self, new: Array) -> None:
        old, self.columns = len(self), np.concatenate([self.columns, new])
        self.norms = self.loss.norms[self.columns]
        if self.is_sparse:
            self._extend_sparse(new)
        elif not self.reads_data_gram:
            if len(self) > len(self._dense):
                d = len(self.loss.norms)  # so that growing copies at most half of X
                capacity = d if 2 * len(self) > d else min(4 * len(self), d // 2)
                self._dense = enlarged(self._dense[:old], capacity, self._dense.shape[1])
            self.loss.write_columns(new, self._dense[old : len(self)])

    def _extend_sparse(self, new: Array) -> None:
        self._append(self.loss.sparse_columns(new))

    def _append(self, added: Matrix) -> None:
        """The rows of a CSR array are the entries of the newest members."""
        self._reserve(old := len(self) - added.shape[0], added.nnz)
        starts, rows, values = self._sparse
        starts[old:] = added.indptr + np.int64(starts[old])
        span = slice(starts[old], starts[-1])
        rows[span], values[span] = added.indices, added.data

    def _reserve(self, old: int, entries: int) -> None:
        """Make room for every member's start, and for this many entries after the `old` members."""
        starts, rows, values = self._sparse
        if (end := int(starts[old])) + entries > len(values):
            size = 2 * (end + entries) + CACHED_CELLS // 4
            kept, rows, values = (rows, values), np.empty(size, np.uint32), np.empty(size)
            rows[:end], values[:end] = kept[0][:end], kept[1][:end]
        self._sparse = np.resize(starts, len(self) + 1), rows, values

    def arrays(self) -> Columns:
        """The columns as the kernels read them, and their means."""
        centres, k, n = self.loss.centres[self.columns], len(self), len(self.loss.ones)
        if self.is_sparse:
            starts, rows, values = self._sparse
            return starts, rows[: starts[-1]], values[: starts[-1]], centres
        starts = np.arange(0, n * k + 1, n, dtype=np.uint64)
        return starts, NO_ENTRIES[1], self._dense.reshape(-1), centres

    def layout(self) -> Layout:
        columns, loss = self.arrays(), self.loss
        scaled = self._scaled.update(columns, self.norms)
        return columns, scaled, columns, scaled, np.append(loss.response, loss.response_mean)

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
        design = self.loss.design
        if design and self.reads_data_gram and np.array_equal(self.columns, np.arange(design.d)):
            self._gram, self._in_gram = np.ascontiguousarray(design.gram), k  # shared, only read
            return self._gram
        if k > len(self._gram):
            capacity = min(2 * k, MOST_GRAM_COLUMNS, len(self.loss.norms))
            self._gram = enlarged(self._gram[:old, :old], capacity, capacity)
        self._write_products(old, self._gram[old:k, :k])
        self._gram[:old, old:k] = self._gram[old:k, :old].T
        self._in_gram = k
        return self._gram

    def _write_products(self, old: int, out: Array) -> None:
        """The inner products of the columns from `old` on with all of them."""
        if self.is_sparse:
            out[:] = self.loss.inner_products(self.columns[old:], self.columns)
        elif self.loss.design is not None and self.reads_data_gram:
            out[:] = self.loss.design.gram[self.columns[old:]].take(self.columns, axis=1)
        else:
            new = self.dense[old:]
            np.matmul(new, self.dense[:old].T, out=out[:, :old])
            np.matmul(new, new.T, out=out[:, old:])  # apart, as BLAS then does only half of it

    def residuals(self, x: Array) -> Array:
        """response - A x, for one point or a row of them each."""
        loss = self.loss
        if not self.is_sparse:
            return loss.response - x @ self.dense
        points, columns = np.atleast_2d(x), self.arrays()
        width, n = (lanes.WIDTH,) if len(points) > 1 else (), len(loss.ones)
        residuals = np.empty((len(points), n))
        for span in spans(len(points), lanes.WIDTH):
            steps, moves = lanes.zeros((len(self), n + 1), width, np.float64)
            out = residuals[span]
            steps.reshape(len(self), moves[0].size)[:, : len(out)] = points[span].T
            subtract_fitted(loss.is_tiny, columns, loss.response, loss.ones, steps, moves)
            out[:] = moves.reshape(n + 1, -1)[:n, : len(out)].T
        return residuals if x.ndim > 1 else residuals[0]

    def null_correlations(self) -> Array:
        """A' response on these columns."""
        loss = self.loss
        if loss.design is not None:
            return loss.null_correlations[self.columns]
        if not self.is_sparse:
            return self.dense @ loss.response
        return loss.correlations(loss.response, self.columns)

    def exactly_at(self, x: Array) -> tuple[Array, Array, float]:
        """x, A'r on these columns from the residual itself, and the residual's norm."""
        whole = np.zeros(len(self.loss.norms))
        whole[self.columns] = x
        return x.copy(), *self.loss.measured_at(whole, self.columns)
