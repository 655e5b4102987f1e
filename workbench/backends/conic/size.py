"""How large a program the conic backends take."""

from typing import Any

import numpy as np
from scipy import sparse

from problems.cone_program import Cones
from problems.errors import Unsupported

MAX_ENTRIES = 20_000_000
MAX_DENSE_ENTRIES = 70_000_000  # one semidefinite cone of order 128


def require_size(entries: int) -> None:
    """Refuse a program with more than `MAX_ENTRIES` non-zeros, before anything is built."""
    if entries > MAX_ENTRIES:
        raise Unsupported(
            f"This problem has about {entries:,} non-zeros, and a conic backend takes at most "
            f"{MAX_ENTRIES:,}. Use the native backend if it applies, or fewer rows or columns."
        )


def dense_entries(cones: Cones) -> int:
    """The entries of the blocks that an interior-point solver forms for semidefinite cones."""
    return sum((order * (order + 1) // 2) ** 2 for order in cones.semidefinite)


def require_small_matrices(cones: Cones) -> None:
    if dense_entries(cones) > MAX_DENSE_ENTRIES:
        raise Unsupported(
            f"Semidefinite cones of order up to {max(cones.semidefinite)} would need "
            f"{dense_entries(cones):,} dense entries in clarabel, and the limit is "
            f"{MAX_DENSE_ENTRIES:,}. Use scs."
        )


def declared_entries(program: Any) -> int:
    """The non-zeros in a CVXPY problem's data, plus one for each scalar variable."""
    data = (leaf.value for leaf in (*program.constants(), *program.parameters()))
    entries = sum(
        value.nnz if sparse.issparse(value) else np.count_nonzero(value) for value in data
    )
    return int(entries) + sum(variable.size for variable in program.variables())
