"""An upper Cholesky factor of the Gram matrix of the columns `order[:m]`, as they come and go."""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.native.vectors import add_four, dot

# A dependent column gets this pivot. Its Newton step is then a long slide along the null space,
# which ends where another column reaches zero and leaves.
LEAST_PIVOT = 1e-14


@helper
def solve_lower(factor: Array, m: int, v: Array) -> None:
    for start in range(0, m, 4):
        end = min(start + 4, m)
        for i in range(start, end):
            v[i] /= factor[i, i]
            for j in range(i + 1, end):
                v[j] -= v[i] * factor[i, j]
        if end < m:
            a, b, c, d = start, start + 1, start + 2, start + 3
            rows = factor[a, end:m], factor[b, end:m], factor[c, end:m], factor[d, end:m]
            add_four(v[end:m], (-v[a], -v[b], -v[c], -v[d]), rows)


@helper
def solve_upper(factor: Array, m: int, forward: Array, v: Array) -> None:
    for i in range(m - 1, -1, -1):
        v[i] = (forward[i] - dot(factor[i, i + 1 : m], v[i + 1 : m])) / factor[i, i]


@helper
def append(factor: Array, order: Array, m: int, row: Array, diagonal: float, work: Array) -> float:
    """Write column m of the factor. Returns the share of the new column that is new."""
    for i in range(m):
        work[i] = row[order[i]]
    solve_lower(factor, m, work)
    for i in range(m):
        factor[i, m] = work[i]
    share = 1.0 - dot(work[:m], work[:m]) / diagonal
    factor[m, m] = np.sqrt(max(share, LEAST_PIVOT) * diagonal)
    return share


@helper
def remove(factor: Array, order: Array, m: int, place: int, forward: Array, work: Array) -> None:
    """Drop a column from the factor by Givens rotations, which also carry `forward` along."""
    for i in range(place):
        kept, source = factor[i, place : m - 1], factor[i, place + 1 : m]
        for j in range(len(kept)):
            work[j] = source[j]
        for j in range(len(kept)):
            kept[j] = work[j]
    for j in range(place + 1, m):
        work[j] = factor[place, j]
    for i in range(place, m - 1):
        order[i] = order[i + 1]
        carried, below, out = work[i + 1 : m], factor[i + 1, i + 1 : m], factor[i, i : m - 1]
        length = np.sqrt(carried[0] ** 2 + below[0] ** 2)
        c, s = carried[0] / length, below[0] / length
        for j in range(len(out)):
            out[j] = c * carried[j] + s * below[j]
            carried[j] = c * below[j] - s * carried[j]
        first, second = forward[i], forward[i + 1]
        forward[i], forward[i + 1] = c * first + s * second, c * second - s * first
