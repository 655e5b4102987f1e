"""Vector operations for the kernels.

They are loops rather than BLAS calls: numba's BLAS is SciPy's, whose threads would fight NumPy's.
Callers pass slices, because numba vectorises only loops that count from zero.
"""

from problems.inputs import Array
from workbench.backends.compiled import helper


@helper
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add_multiple(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@helper
def add_four(target: Array, scales: tuple[float, ...], sources: tuple[Array, ...]) -> None:
    """Four `add_multiple`s for one trip through `target`."""
    a, b, c, d = scales
    p, q, r, s = sources
    for i in range(len(target)):
        target[i] += a * p[i] + b * q[i] + c * r[i] + d * s[i]


@helper
def copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@helper
def combine_rows(target: Array, matrix: Array, rows: Array, scales: Array) -> None:
    """Add scales[i] times the start of matrix[rows[i]] to `target`, for every i."""
    k, count = len(target), len(rows)
    for i in range(0, count - 3, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        sources = matrix[a, :k], matrix[b, :k], matrix[c, :k], matrix[d, :k]
        add_four(target, (scales[i], scales[i + 1], scales[i + 2], scales[i + 3]), sources)
    for i in range(count - count % 4, count):
        add_multiple(target, scales[i], matrix[rows[i], :k])
