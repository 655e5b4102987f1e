"""Passes over a large matrix, made in blocks so that none needs a temporary of its size."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix

CACHED_CELLS = 2**18
LONGEST_RUN = 2**12  # cells of a tile that lie next to one another in memory
SPARSE_BLOCK = 2**19  # entries
FEW_VECTORS = 4  # whose products with a cached block are quicker one at a time than together


def spans(total: int, most: int) -> list[slice]:
    """range(total) in slices of `most`, or of one if that is less."""
    step = max(most, 1)
    return [slice(start, start + step) for start in range(0, total, step)]


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def rows_of(X: Matrix, rows: Array) -> Matrix:
    """A copy of these rows, gathered along X's own memory layout."""
    is_by_column = isinstance(X, np.ndarray) and not X.flags.c_contiguous
    return X.T.take(rows, axis=1).T if is_by_column else X[rows]


def diagonal_of(X: Matrix) -> Array | None:
    """The entries of a diagonal array or CSC array, such as a signal's identity, or else None."""
    n, d = X.shape
    if n != d:
        return None
    if isinstance(X, np.ndarray):
        is_diagonal = not X[0, 1:].any() and np.count_nonzero(X) == np.count_nonzero(X.diagonal())
        return X.diagonal() if is_diagonal else None
    places = np.arange(d, dtype=X.indices.dtype)
    is_diagonal = np.array_equal(X.indices, places) and np.array_equal(X.indptr[:-1], places)
    return X.data if is_diagonal else None


def compressed_columns(starts: Array, rows: Array, values: Array, height: int) -> Matrix:
    """A CSC array that shares the memory of its entries, which SciPy's constructor would copy."""
    return _filled(sparse.csc_array((height, len(starts) - 1)), starts, rows, values)


def _filled(matrix: Matrix, starts: Array, indices: Array, values: Array) -> Matrix:
    matrix.indices, matrix.data = indices.view(f"i{indices.itemsize}"), values
    matrix.indptr = starts.astype(matrix.indices.dtype if starts[-1] < 2**31 else np.int64)
    return matrix


def column_blocks(X: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Runs of a CSC array's columns, each as the rows of a CSR array that shares X's memory."""
    (n, d), blocks = X.shape, X.nnz // SPARSE_BLOCK + 1
    for span in spans(d, -(-d // blocks)):
        starts = X.indptr[span.start : span.stop + 1]
        rows, entries = sparse.csr_array((len(starts) - 1, n)), slice(starts[0], starts[-1])
        yield span, _filled(rows, starts - starts[0], X.indices[entries], X.data[entries])


def moments(X: Matrix, vectors: Array, weights: Array | None) -> Array:
    """Each column's product with each row of `vectors`, and last its weighted mean square.

    X comes from memory once, as every block is still in the cache for its later products.
    """
    n, d = X.shape
    found, are_few = np.zeros((len(vectors) + 1, d)), len(vectors) <= FEW_VECTORS
    if not isinstance(X, np.ndarray):
        weights = np.full(n, 1 / n) if weights is None else weights
        for span, rows in column_blocks(X):
            found[:-1, span] = [rows @ v for v in vectors] if are_few else (rows @ vectors.T).T
            rows.data = rows.data**2
            found[-1, span] = rows @ weights
        return found
    along = min(n if X.flags.f_contiguous else d, LONGEST_RUN)
    across = 8 * (CACHED_CELLS // 16 // along)  # BLAS takes several runs at a time
    height, width = (along, across) if X.flags.f_contiguous else (across, along)
    for rows, columns in product(spans(n, height), spans(d, width)):
        tile, out = X[rows, columns], found[:, columns]
        out[:-1] += (vectors[:, None, rows] @ tile)[:, 0] if are_few else vectors[:, rows] @ tile
        if weights is not None:
            out[-1] += weights[rows] @ (tile * tile)
        elif X.flags.f_contiguous:
            out[-1] += np.vecdot(tile.T, tile.T) / n
        else:
            out[-1] += np.einsum("ij,ij->j", tile, tile) / n
    return found
