"""The one cost model: what each kind of work takes, so that methods can be chosen by price.

A price can only make an answer slower. No verdict depends on one.
"""

import numpy as np

from problems.data.inputs import Matrix

# Per column of each layout, in its share of one pass: to pick it out, and to take one product.
_PER_COLUMN = {"F": (3, 1 / 3), "C": (12, 1 / 3), "sparse": (3, 1 / 3)}


def passes(matrix: Matrix, vectors: int, columns: int | None = None) -> float:
    """The price of products with all columns, or with this many, in passes over the matrix."""
    is_dense = isinstance(matrix, np.ndarray)
    picking, product = _PER_COLUMN["FC"[not matrix.flags.f_contiguous] if is_dense else "sparse"]
    products = max(product * vectors, 1.0)
    return products if columns is None else (picking + products) * columns / matrix.shape[1]
