"""How large a program the conic backends take."""

from typing import Any

import numpy as np
from scipy import sparse

from problems.cone_program import Cones
from problems.errors import Unsupported

MAX_ENTRIES = 10_000_000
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
    """About how many non-zeros compiling would give: the data's, and one for each variable."""
    parts = (program.objective, *program.constraints)
    in_data = sum(_entries(argument) for part in parts for argument in part.args)
    return in_data + sum(variable.size for variable in program.variables())


def _entries(expression: Any) -> int:
    import cvxpy as cp

    if isinstance(expression, cp.Constant | cp.Parameter):
        value = expression.value
        return int(value.nnz if sparse.issparse(value) else np.count_nonzero(value))
    if not isinstance(expression, cp.atoms.atom.Atom):
        return 0
    counts = [_entries(argument) for argument in expression.args]
    if type(expression) is cp.MulExpression and expression.ndim == 2:
        # A matrix of data is repeated for each column, or row, of a matrix of variables.
        left, right = (argument.is_constant() for argument in expression.args)
        if left != right:
            counts[right] *= expression.shape[left]
    return sum(counts)
