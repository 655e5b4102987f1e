"""Products of a working set's columns with a residual, in any precision and for any lanes.

Sparse columns are not centred, so a residual has one more entry than there are rows: its mean.
Sums take their terms in pairs, which halves the wait for each addition.
"""

from typing import Any

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import InPlaceKernel, helper
from workbench.backends.lanes import Lanes, anywhere, by_lane

ZERO = np.float32(0)  # a sum that starts here keeps the precision of its terms
ONE = np.uint64(1)  # an unsigned index needs no test of its sign
as_index: Any = np.int64  # a helper is compiled again for each type of index that it is given

# Where each column's entries start, their rows (none if dense), their values, and its mean.
Columns = tuple[Array, Array, Array, Array]


@helper
def correlation(columns: Columns, j: int, residual: Array) -> Lanes:
    starts, rows, values, centres = columns
    total, entry, end = ZERO, starts[j], starts[j + 1]
    if not len(rows):
        column, n = values[entry:end], len(residual) - 1
        half = np.uint64(n // 2)
        for i in range(half):
            total += column[i] * residual[i] + column[i + half] * residual[i + half]
        return total + column[n - 1] * residual[n - 1] if n % 2 else total
    other = ZERO
    while entry + ONE < end:
        total += values[entry] * residual[rows[entry]]
        other += values[entry + ONE] * residual[rows[entry + ONE]]
        entry += ONE + ONE
    if entry < end:
        total += values[entry] * residual[rows[entry]]
    return total + other - centres[j] * residual[-1]


@helper
def subtract(columns: Columns, j: int, step: Lanes, residual: Array) -> None:
    starts, rows, values, centres = columns
    if not len(rows):
        column = values[starts[j] : starts[j + 1]]
        for i in range(len(column)):
            residual[i] -= step * column[i]
        return
    residual[-1] -= step * centres[j]
    for entry in range(starts[j], starts[j + 1]):
        residual[rows[entry]] -= step * values[entry]


@InPlaceKernel
def subtract_fitted(columns: Columns, response: Array, ones: Array, x: Array, out: Array) -> None:
    """Turn zeros in `out` into the response less the centred sparse columns times x."""
    steps, residual = by_lane(x), by_lane(out)
    for j in range(len(steps)):
        if anywhere(steps[j] != 0):
            subtract(columns, j, steps[j], residual)
    mean = residual[-1]
    for i in range(len(response)):
        residual[i] += response[i] - mean * ones[i]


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
    half = np.uint64(n // 2)
    for j in range(0, len(out), 4):
        p, q, r, s = _four(columns[2], n, first + j, first + last)
        odd = residual[n - 1] if n % 2 else ZERO
        a, b, c, d = p[n - 1] * odd, q[n - 1] * odd, r[n - 1] * odd, s[n - 1] * odd
        for i in range(half):
            k, top, low = i + half, residual[i], residual[i + half]
            a, b = a + (p[i] * top + p[k] * low), b + (q[i] * top + q[k] * low)
            c, d = c + (r[i] * top + r[k] * low), d + (s[i] * top + s[k] * low)
        out[j], out[min(j + 1, last)], out[min(j + 2, last)], out[min(j + 3, last)] = a, b, c, d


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
