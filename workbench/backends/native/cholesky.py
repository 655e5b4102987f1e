"""An upper Cholesky factor of the Gram matrix of the columns `order[:m]`, as they come and go.

The updates are those of Gill, Golub, Murray and Saunders (1974).
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper, subroutine
from workbench.backends.lanes import WIDTH, by_lane
from workbench.backends.native.vectors import add_four, copy, dot, dot_four

# A smaller share of a square, some 50 roundings, is noise. A dependent column gets this pivot: its
# Newton step is then a long slide along the null space, until another column reaches zero.
LEAST_PIVOT = 1e-14


@subroutine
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
def solve_lower_each(factor: Array, m: int, vectors: Array, side_by_side: Array) -> None:
    """`solve_lower` on each row of `vectors`, a set of lanes at a time."""
    for first in range(0, len(vectors), WIDTH):
        some = vectors[first : first + WIDTH]
        if len(some) == 1:
            solve_lower(factor, m, some[0])
            return
        for lane in range(WIDTH):  # spare lanes repeat the last vector
            copy(side_by_side[:m, lane], some[min(lane, len(some) - 1)])
        solve_lower(factor, m, by_lane(side_by_side))
        for lane in range(len(some)):
            copy(some[lane, :m], side_by_side[:, lane])


@subroutine
def solve_upper(factor: Array, m: int, forward: Array, v: Array) -> None:
    for end in range(m, 0, -4):
        a, b, c, d = max(end - 4, 0), max(end - 3, 0), max(end - 2, 0), end - 1
        rows = factor[a, end:m], factor[b, end:m], factor[c, end:m], factor[d, end:m]
        known = dot_four(v[end:m], rows)
        for i in range(d, a - 1, -1):
            rest = forward[i] - known[i - end + 4]
            for j in range(i + 1, end):
                rest -= factor[i, j] * v[j]
            v[i] = rest / factor[i, i]


@helper
def write_column(factor: Array, m: int, solved: Array, diagonal: float) -> float:
    """Write column m from its `solve_lower`. Returns the share of the column that is new."""
    for i in range(m):
        factor[i, m] = solved[i]
    share = 1.0 - dot(solved[:m], solved[:m]) / diagonal
    # A negative share is all rounding, and with a pivot below that, refinement would diverge.
    factor[m, m] = np.sqrt(max(abs(share), LEAST_PIVOT) * diagonal)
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
