"""The one cost model: what each kind of work takes, so that methods can be chosen by price.

The unit is one entry of a dense matrix-vector product, about half a nanosecond. The rates were
timed with OpenBLAS on one x86-64 core, and rounded. A price can only make an answer slower: no
verdict depends on one.
"""

import numpy as np

from problems.data.inputs import Matrix

BLAS = 0.1  # a multiply-add in a product of two matrices, which reuses what is in the cache
INDEXED = 4.0  # an entry of a sparse matrix, whose row has to be looked up
STRIDED = 16.0  # an entry that has a cache line to itself
VISIT = 200.0  # what a kernel spends on a column apart from its entries
ROUND = 400_000  # the hundred or so NumPy calls with which Python solves or checks once
ROUNDS = 8  # that a fit at one lambda takes, on the benchmark's inputs
TURN = 1e9  # half a second of a kernel, after which Ctrl-C and the time limit get a turn

# In doubles.
BATCH_CELLS = 2_000_000  # of coefficients or residuals held at once: 16 MB
LARGEST_ARRAY = 400_000_000  # 3.2 GB, which leaves a laptop room for X


def products(matrix: Matrix, vectors: int, columns: int | None = None) -> float:
    """Of these vectors with all columns, or with this many once they are copied out."""
    if not isinstance(matrix, np.ndarray):
        each, copying = INDEXED + vectors, 2 * INDEXED
    else:  # BLAS packs a matrix before it multiplies by another. A copy reads and writes.
        each = 1.0 if vectors == 1 else 2 + BLAS * vectors
        copying = 2.0 if matrix.flags.f_contiguous else STRIDED
    size = max(matrix.size, matrix.shape[1])
    return each * size if columns is None else (copying + each) * size * columns / matrix.shape[1]


def share_of_all(matrix: Matrix, vectors: int, columns: int) -> float:
    """The price of products with this many columns, over that with all of them."""
    return products(matrix, vectors, columns) / products(matrix, vectors)


def batch(matrix: Matrix) -> int:
    """The vectors to multiply at a time, so that only a fifth of the price is that of starting."""
    further = products(matrix, 3) - products(matrix, 2)
    return round(5 * (products(matrix, 2) + ROUND) / further)


def sweep(entries: float, columns: int, is_sparse: bool) -> float:
    """Of coordinate descent, over columns that hold these entries between them."""
    return VISIT * columns + entries * (2 * INDEXED if is_sparse else 1.0)


def gram(entries: float, columns: int, is_sparse: bool = False) -> float:
    """Of the same columns. A sparse one's time goes on the pairs rather than on their entries."""
    return BLAS * entries * columns + VISIT * columns**2 * is_sparse


def cholesky(order: int) -> float:
    """Its order^3 / 6 multiply-adds run at about a third of a matrix product's rate."""
    return BLAS * order * order * order / 2
