"""Gaussian elimination with partial pivoting on a band (Golub and Van Loan 2013, section 4.3).

`band[j, 2 * width + i - j]` is entry (i, j), as in LAPACK, whose own routines call BLAS for every
column and so take three times as long on a narrow band. They spare small problems the compiler.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from problems.data.inputs import Array
from workbench.backends.compiled import Kernel

SMALL = 20_000  # cells of right-hand sides, up to which LAPACK takes a few milliseconds


def factorised(band: Array, width: int, sides: int) -> Callable[[Array], Array]:
    """A solver for a vector, or for up to `sides` columns. Both it and this overwrite."""
    if len(band) * sides <= SMALL:
        factors, swaps, _ = lapack.dgbtrf(band.T, width, width, overwrite_ab=True)
        return lambda b: lapack.dgbtrs(factors, width, width, b, swaps)[0]
    pivots = np.empty(len(band), np.uint64)
    _eliminate(False, band, width, pivots)

    def solve(b: Array) -> Array:
        _substitute(False, band, width, pivots, b.reshape(len(b), -1))
        return b

    return solve


@Kernel
def _eliminate(band: Array, width: int, pivots: Array) -> None:
    """It leaves the pivots' reciprocals on the diagonal. Unsigned indices need no wrapping."""
    n, middle, u, reach = len(band), 2 * width, np.uint64, 0
    for j in range(n):
        below, best = min(width, n - 1 - j), 0
        for i in range(1, below + 1):
            if abs(band[u(j), u(middle + i)]) > abs(band[u(j), u(middle + best)]):
                best = i
        pivots[u(j)], reach = j + best, max(reach, min(j + best + width, n - 1))
        inverse = 1 / band[u(j), u(middle + best)]
        band[u(j), u(middle + best)] = band[u(j), u(middle)]
        band[u(j), u(middle)] = inverse
        for i in range(1, below + 1):
            band[u(j), u(middle + i)] *= inverse
        for k in range(j + 1, reach + 1):
            top = middle + j - k
            entry = band[u(k), u(top + best)]
            band[u(k), u(top + best)] = band[u(k), u(top)]
            band[u(k), u(top)] = entry
            if entry:
                for i in range(1, below + 1):
                    band[u(k), u(top + i)] -= entry * band[u(j), u(middle + i)]


@Kernel
def _substitute(band: Array, width: int, pivots: Array, b: Array) -> None:
    (n, sides), middle, u = b.shape, 2 * width, np.uint64
    for j in range(n):
        for c in range(sides):
            entry = b[pivots[u(j)], u(c)]
            b[pivots[u(j)], u(c)] = b[u(j), u(c)]
            b[u(j), u(c)] = entry
            for i in range(1, min(width, n - 1 - j) + 1):
                b[u(j + i), u(c)] -= entry * band[u(j), u(middle + i)]
    for j in range(n - 1, -1, -1):
        for c in range(sides):
            entry = b[u(j), u(c)] = b[u(j), u(c)] * band[u(j), u(middle)]
            for i in range(1, min(middle, j) + 1):
                b[u(j - i), u(c)] -= entry * band[u(j), u(middle - i)]
