"""How large a program the conic backends take."""

from typing import Any

import numpy as np
from scipy import sparse

from problems.errors import Unsupported

MAX_ENTRIES = 20_000_000


def require_size(entries: int) -> None:
    """Refuse a program with more than `MAX_ENTRIES` non-zeros, before anything is built."""
    if entries > MAX_ENTRIES:
        raise Unsupported(
            f"This problem has about {entries:,} non-zeros, and a conic backend takes at most "
            f"{MAX_ENTRIES:,}. Use the native backend if it applies, or fewer rows or columns."
        )


def declared_entries(program: Any) -> int:
    """The non-zeros in a CVXPY problem's data, plus one for each scalar variable."""
    data = (leaf.value for leaf in (*program.constants(), *program.parameters()))
    entries = sum(
        value.nnz if sparse.issparse(value) else np.count_nonzero(value) for value in data
    )
    return int(entries) + sum(variable.size for variable in program.variables())
