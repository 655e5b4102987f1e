"""How a path holds its coefficients: in a dense array, or in a CSR array if they are wide."""

import numpy as np
from scipy import sparse

from problems.data.inputs import Matrix
from workbench.coefs import Coefs

MOST_DENSE_COLUMNS = 10_000  # as the manual states: 8 MB for the default grid


def stacked(parts: list[Coefs], d: int) -> Matrix:
    """A row of `d` coefficients for each point of each part."""
    if d > MOST_DENSE_COLUMNS:
        return sparse.vstack([_sparse_rows(part, d) for part in parts], format="csr")
    coefs, start = np.zeros((sum(len(part.values) for part in parts), d)), 0
    for part in parts:
        coefs[start : start + len(part.values), part.used] = part.values
        start += len(part.values)
    return coefs


def _sparse_rows(part: Coefs, d: int) -> Matrix:
    is_entry = part.values != 0
    columns = np.broadcast_to(part.used, is_entry.shape)[is_entry]
    starts = np.r_[0, np.count_nonzero(is_entry, axis=1).cumsum()]
    return sparse.csr_array((part.values[is_entry], columns, starts), shape=(len(is_entry), d))
