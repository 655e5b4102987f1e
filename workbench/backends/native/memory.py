"""Memory for the matrices that grow with the working set."""

import numpy as np

from problems.data.inputs import Array

HUGE_PAGE = 2**18  # doubles


def enlarged(kept: Array, rows: int, columns: int) -> Array:
    """A larger matrix that starts with `kept`.

    A sizeable one lies on huge pages, which saves thousands of page faults. NumPy asks the system
    for those when it allocates two or more, and the ones that are never touched cost nothing.
    """
    if rows * columns < HUGE_PAGE // 4:
        matrix = np.empty((rows, columns))
    else:
        spare = np.empty(rows * columns + 2 * HUGE_PAGE)
        matrix = np.ndarray((rows, columns), float, spare, -spare.ctypes.data % (8 * HUGE_PAGE))
    if kept.size:
        matrix[: len(kept), : kept.shape[1]] = kept
    return matrix
