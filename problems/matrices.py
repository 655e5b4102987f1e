"""Passes over a large matrix, made in blocks so that none needs a temporary of its size."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from problems.inputs import Array, Matrix

CACHED_CELLS = 2**18
SPARSE_BLOCK = 2**19  # entries


def spans(total: int, most: int) -> list[slice]:
    """range(total) in slices of `most`, or of one if that is less."""
    step = max(most, 1)
    return [slice(start, start + step) for start in range(0, total, step)]


def rows_of(X: Matrix, rows: Array) -> Matrix:
    """A copy of these rows, gathered along X's own memory layout."""
    is_by_column = isinstance(X, np.ndarray) and not X.flags.c_contiguous
    return X.T.take(rows, axis=1).T if is_by_column else X[rows]


def column_blocks(X: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Runs of a CSC array's columns, each as the rows of a CSR array that shares X's memory."""
    (n, d), blocks = X.shape, X.nnz // SPARSE_BLOCK + 1
    for span in spans(d, -(-d // blocks)):
        starts = X.indptr[span.start : span.stop + 1]
        rows, entries = sparse.csr_array((len(starts) - 1, n)), slice(starts[0], starts[-1])
        # Set one by one, since SciPy's constructor would copy them.
        rows.data, rows.indices, rows.indptr = (
            X.data[entries],
            X.indices[entries],
            starts - starts[0],
        )
        yield span, rows


def moments(X: Matrix, vectors: Sequence[Array], weights: Array | None) -> list[Array]:
    """Each column's product with each of the vectors, and last its weighted mean square.

    X comes from memory once, as every block is still in the cache for its later products.
    """
    n, d = X.shape
    if not isinstance(X, np.ndarray):
        weights = np.full(n, 1 / n) if weights is None else weights
        parts = [_sparse_moments(rows, vectors, weights) for _, rows in column_blocks(X)]
    elif X.size <= 2 * CACHED_CELLS:
        return _dense_moments(X, vectors, weights, n)
    elif X.flags.f_contiguous:
        width = 8 * max(CACHED_CELLS // n // 8, 1)  # BLAS takes several columns at a time
        parts = [_dense_moments(X[:, span], vectors, weights, n) for span in spans(d, width)]
    else:
        total = np.zeros((len(vectors) + 1, d))
        for span in spans(n, max(CACHED_CELLS // d, 16)):
            shares = None if weights is None else weights[span]
            total += _dense_moments(X[span], [vector[span] for vector in vectors], shares, n)
        return list(total)
    return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))


def _sparse_moments(rows: Matrix, vectors: Sequence[Array], weights: Array) -> list[Array]:
    products = [rows @ vector for vector in vectors]
    rows.data = rows.data**2
    return [*products, rows @ weights]


def _dense_moments(
    X: Array, vectors: Sequence[Array], weights: Array | None, n: int
) -> list[Array]:
    products = [vector @ X for vector in vectors]
    if weights is not None:
        return [*products, weights @ X**2]
    sums = np.vecdot(X.T, X.T) if X.flags.f_contiguous else np.einsum("ij,ij->j", X, X)
    return [*products, sums / n]
