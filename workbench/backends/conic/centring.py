"""A change of variables that takes a large common value out of a cone program's columns and of b.

A column of timestamps is nearly a multiple of the intercept's, which no scaling can mend. Letting
the intercept take up that multiple leaves the same program, with the column centred.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from problems.cone_program import ConeProgram
from problems.data.inputs import Array, Matrix

_NEARLY = 0.1  # a column is centred if half of its entries are within this share of their middle


@dataclass(frozen=True)
class Centring:
    """The program's x is shear @ z + offset, where z solves `program`."""

    program: ConeProgram
    shear: Matrix
    offset: Array


def centring(program: ConeProgram) -> Centring:
    A, size = sparse.csc_array(program.A, copy=True), program.c.size
    A.eliminate_zeros()
    shear, offset = sparse.eye_array(size, format="csc"), np.zeros(size)
    intercept = _intercept(A, program.P, program.c)
    if intercept is None:
        return Centring(program, shear, offset)
    column = A[:, [intercept]]
    beside = sparse.hstack([A, program.b[:, None]], format="csr")[column.indices].tocsc()
    filled = np.flatnonzero(2 * np.diff(beside.indptr) > column.nnz)
    multiples, centres = beside[:, filled].toarray() / column.data[:, None], np.zeros(size + 1)
    with np.errstate(invalid="ignore"):  # b may be infinite
        middle = np.median(multiples, axis=0)
        spread = np.median(np.abs(multiples - middle), axis=0)
    centres[filled] = np.where((spread > 0) & (spread < _NEARLY * np.abs(middle)), middle, 0)
    offset[intercept] = centres[-1]
    shear -= shear[:, [intercept]] @ sparse.csr_array(centres[None, :-1])
    centred = replace(program, c=shear.T @ program.c, A=A @ shear, b=program.b - A @ offset)
    return Centring(centred, shear, offset)


def _intercept(A: Matrix, P: Matrix, c: Array) -> int | None:
    """Of the long columns that P leaves alone, the one whose entries are most alike in size.

    A tie goes to a column with no cost, since the variable for a maximum also has equal entries.
    """
    counts = np.diff(A.indptr)
    used = np.flatnonzero(counts)
    candidates = ((2 * counts > counts.max()) & (counts > 2) & (P.diagonal() == 0))[used]
    if not candidates.any():
        return None
    low, high = (f.reduceat(np.abs(A.data), A.indptr[used]) for f in (np.minimum, np.maximum))
    ranges = np.where(candidates, high / low, np.inf)
    return int(used[np.lexsort((-counts[used], c[used] != 0, ranges))[0]])
