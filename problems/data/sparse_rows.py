"""Least squares on many sparse rows, such as differences, in time that follows their sparsity."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix

BALANCE = 1e-8  # of an augmented system, which keeps its pivots on the rows
RIDGE = 1e-12  # after balancing. It picks the least solution where rows are dependent


def least_squares_on(rows: Matrix) -> Callable[[Array], Array]:
    """From targets to the least s that brings rows' s nearest them. Sparse rows of size one.

    It factorises the augmented system, which does not square their condition number.
    """
    from scipy.sparse.linalg import splu

    m, d = rows.shape
    blocks = [[BALANCE * sparse.eye_array(d), rows.T], [rows, -RIDGE * sparse.eye_array(m)]]
    factors = splu(sparse.block_array(blocks, format="csc"), panel_size=1, relax=1)

    def solve(targets: Array) -> Array:
        s = zeros = np.zeros((m, *targets.shape[1:]))
        for _ in range(3):  # each takes out more of the ridge's effect
            s = s + factors.solve(np.concatenate([targets - rows.T @ s, zeros]))[d:]
        return s

    return solve


def small_null_space(rows: Matrix, most: int) -> Array | None:
    """Columns that span what sparse rows send to zero, unless that takes `most` or more."""
    if rows.shape[0] + most <= rows.shape[1]:
        return None
    rows = rows / abs(rows).max(axis=1).toarray().reshape(-1, 1).clip(1e-300)
    probes = np.random.default_rng(0).normal(size=(rows.shape[1], most))
    basis, sizes, _ = np.linalg.svd(probes - rows.T @ least_squares_on(rows)(probes), False)
    count = np.count_nonzero(sizes > 1e-4)  # a direction keeps a size near one, rounding far less
    return basis[:, : count or 1] * bool(count) if count < most else None
