"""The natural size of each variable of a cone program, against which its errors are measured.

A variable that is zero at the optimum cannot be measured against itself, so it is given the size at
which it would matter in the rows where it appears. Constants are left out of a row's size: a loose
bound, or the 1 in CVXPY's cone for a square, says nothing about the data's units.
"""

import numpy as np

from problems.cone_program import ConeProgram
from problems.data.inputs import Array
from workbench.certificates.cone.geometry import Blocks, ratio


def variable_sizes(program: ConeProgram, x: Array) -> tuple[Array, Array]:
    """The sizes as all rows suggest them, and as the rows with data in them do, if larger."""
    shift, blocks = _common_shift(program), Blocks(program.cones)
    b, x = program.finite_b - program.A @ shift, x - shift
    A, squared = abs(program.A), program.A.power(2)
    row_norms = np.sqrt(squared.sum(axis=1))
    block_norms = blocks.spread(blocks.largest(row_norms))
    constants = blocks.spread(blocks.largest(b))
    curved = blocks.spread(blocks.sizes > 1) & (constants > 0)
    in_use = _row_sizes(program, A @ np.abs(x), curved * constants, blocks)

    def fitted(counted: Array) -> Array:
        weights = np.where(counted & (block_norms > 0), block_norms**-2.0, 0)
        return ratio(A.T @ (weights * in_use), squared.T @ weights)

    # Where everything is zero, the smallest length that the data mention sets the scale.
    distances = np.abs(b) / row_norms
    lengths = np.abs(np.r_[distances, program.c / program.P.diagonal()])
    lengths = lengths[np.isfinite(lengths) & (lengths > 0)]
    least = lengths.min() if lengths.size else 1.0
    least *= least / distances[curved & (row_norms > 0)].max(initial=least)

    size = np.maximum(np.maximum(np.abs(x), fitted(np.full(b.size, True))), least)
    return size, np.maximum(size, fitted(constants > 0))


def _row_sizes(program: ConeProgram, terms: Array, distances: Array, blocks: Blocks) -> Array:
    """At a distance from a cone's tip, a move of m across it costs only m^2 over the distance."""
    sizes = blocks.spread(blocks.largest(terms))
    sizes *= ratio(sizes, np.maximum(sizes, distances))
    # In l2(v)^2 <= t, v and t have different units.
    squares = program.squares
    heads, lengths = squares.heads, squares.tail_norms(terms)
    sizes = np.where(squares.tails.sum(axis=0) > 0, squares.tails.T @ lengths, sizes)
    sizes[heads] = sizes[heads + 1] = lengths**2 / (2 * (program.b[heads] + program.b[heads + 1]))
    return sizes


def _common_shift(program: ConeProgram) -> Array:
    """A shift of one costless variable that takes up nearly all of b, as an intercept may.

    A response of 1e9 plus noise is as large as its noise, and must be fitted to that accuracy.
    """
    A, shift = program.A, np.zeros(program.c.size)
    used = np.flatnonzero(np.diff(A.indptr))
    wanted = program.finite_b[A.indices] / np.where(A.data == 0, np.nan, A.data)
    low, high = (extreme.reduceat(wanted, A.indptr[used]) for extreme in (np.fmin, np.fmax))
    costless = ((program.c == 0) & (program.P.diagonal() == 0))[used]
    spread = np.where(costless & (high > low), (high - low) / np.abs(high + low), np.inf)
    if spread.min(initial=np.inf) < 0.1:
        best = spread.argmin()
        shift[used[best]] = (low[best] + high[best]) / 2
    return shift
