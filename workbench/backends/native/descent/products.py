"""Products of a working set's columns with a residual, in any precision and for any lanes.

Sparse columns are not centred, so a residual has one more entry than there are rows: its mean.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.lanes import Lanes

ZERO = np.float32(0)  # a sum that starts here keeps the precision of its terms
ONE = np.uint64(1)  # an unsigned index needs no test of its sign

# Where each column's entries start, their rows (none if dense), their values, and its mean.
Columns = tuple[Array, Array, Array, Array]


@helper
def correlation(columns: Columns, j: int, residual: Array) -> Lanes:
    starts, rows, values, offsets = columns
    total = ZERO
    if not len(rows):
        column, part = values[starts[j] : starts[j + 1]], np.uint64((len(residual) - 1) // 3)
        other = third = ZERO
        for i in range(part):
            total += column[i] * residual[i]
            other += column[i + part] * residual[i + part]
            third += column[i + part + part] * residual[i + part + part]
        for i in range(3 * int(part), len(column)):
            total += column[i] * residual[i]
        return total + other + third
    entry, end, other = starts[j], starts[j + 1], ZERO
    while entry + ONE < end:
        total += values[entry] * residual[rows[entry]]
        other += values[entry + ONE] * residual[rows[entry + ONE]]
        entry += ONE + ONE
    if entry < end:
        total += values[entry] * residual[rows[entry]]
    return total + other - offsets[j] * residual[-1]


@helper
def subtract(columns: Columns, j: int, step: Lanes, residual: Array) -> None:
    starts, rows, values, offsets = columns
    if not len(rows):
        column = values[starts[j] : starts[j + 1]]
        for i in range(len(column)):
            residual[i] -= step * column[i]
        return
    residual[-1] -= step * offsets[j]
    for entry in range(starts[j], starts[j + 1]):
        residual[rows[entry]] -= step * values[entry]


@helper
def _four(values: Array, n: int, first: int, last: int) -> tuple[Array, Array, Array, Array]:
    """Four dense columns from `first` on, with `last` in place of any beyond it."""
    b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return values[first * n :], values[b * n :], values[c * n :], values[d * n :]


@helper
def correlations(columns: Columns, first: int, residual: Array, out: Array) -> None:
    """Fill `out` for the columns from `first` on. Dense ones share a trip through the residual."""
    n, last = len(residual) - 1, len(out) - 1
    if len(columns[1]):
        for j in range(len(out)):
            out[j] = correlation(columns, first + j, residual)
        return
    half = np.uint64(n // 2)  # two sums for each column, as one would wait on its own additions
    for j in range(0, len(out), 4):
        p, q, r, s = _four(columns[2], n, first + j, first + last)
        a = b = c = d = e = f = g = h = ZERO
        for i in range(half):
            top, low = residual[i], residual[i + half]
            a, b, c, d = a + p[i] * top, b + q[i] * top, c + r[i] * top, d + s[i] * top
            k = i + half
            e, f, g, h = e + p[k] * low, f + q[k] * low, g + r[k] * low, h + s[k] * low
        if n % 2:
            k, low = np.uint64(n - 1), residual[n - 1]
            e, f, g, h = e + p[k] * low, f + q[k] * low, g + r[k] * low, h + s[k] * low
        out[j], out[min(j + 1, last)] = a + e, b + f
        out[min(j + 2, last)], out[min(j + 3, last)] = c + g, d + h


@helper
def subtract_all(columns: Columns, first: int, steps: Array, residual: Array) -> None:
    """Take `steps` times the columns from `first` on off the residual."""
    n, count = len(residual) - 1, len(steps)
    if len(columns[1]):
        for j in range(count):
            subtract(columns, first + j, steps[j], residual)
        return
    for j in range(0, count, 4):
        p, q, r, s = _four(columns[2], n, first + j, first + count - 1)
        a, b = steps[j], steps[j + 1] if j + 1 < count else ZERO
        c, d = steps[j + 2] if j + 2 < count else ZERO, steps[j + 3] if j + 3 < count else ZERO
        for i in range(n):
            residual[i] = residual[i] - a * p[i] - b * q[i] - c * r[i] - d * s[i]
