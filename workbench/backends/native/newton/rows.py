"""What sweeps read of Newton's model, and what they change, for one lambda or for lanes of them.

A coordinate's correlation in the model is that in the loss, less its row times `change`. Either the
rows are those of Hessians, which each lane mixes in its own shares, and `change` is the move so
far. Or they are columns of X, and `change` is the move of eta times each lane's own curvature.
"""

from typing import NamedTuple

import numpy as np

from problems.data.inputs import Array, Matrix
from workbench.backends.compiled import helper
from workbench.backends.lanes import Lanes, single
from workbench.backends.native.descent.products import ZERO

NO_SOURCE, NO_INDICES = np.empty(0), np.empty(0, np.int32)
NO_HESSIANS = np.empty((0, 0, 0), np.float32)


class ModelRows(NamedTuple):
    """A row for each coordinate. Sweeps read a copy of unit size, in single precision."""

    source: Array  # of the columns
    hessians: Array  # empty if there is nothing to copy from them
    values: Array  # the copy. That of Hessians has only the coordinates that are moving
    indices: Array  # none if the rows are dense
    starts: Array
    ends: Array
    firsts: Array  # where the part of `change` that it reads begins
    places: Array  # of its own move in `change`, unless the rows are columns. -1 until it is copied
    norms: Array
    unit: float  # in which `change` is counted
    height: int  # the rows of X if there is a `factor`, and else zero

    @classmethod
    def of_gram(cls, gram: Matrix, places: Array, outputs: Array, unit: float) -> "ModelRows":
        """Each predictor has this Hessian, in which each coordinate has a place."""
        m, diagonal = gram.shape[0], gram.diagonal()
        norms = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        if isinstance(gram, np.ndarray):
            values = (gram / norms / norms[:, None]).ravel()
            indices, starts = NO_INDICES, m * np.arange(m + 1)
        else:
            indices, starts = (
                gram.indices.astype(np.int32, copy=False),
                gram.indptr.astype(np.int64),
            )
            values = gram.data / (norms.take(indices) * norms.repeat(np.diff(starts)))
        layout = indices, starts[places], starts[places + 1], m * outputs, m * outputs + places
        return cls(
            NO_SOURCE, NO_HESSIANS, values.astype(np.float32), *layout, norms[places], unit, 0
        )


class ModelState(NamedTuple):
    """Each entry is a number, or else a lane for each lambda."""

    lam: Array  # one entry
    shares: Array  # of each Hessian, or else a single one
    x: Array
    correlations: Array
    allowed: Array
    diagonal: Array
    velocity: Array
    steps: Array
    scratch: Array  # for one group
    curvature: Array  # empty if the rows are those of Hessians
    factor: Array  # each row of X takes its outer product off the curvature. It may be empty
    change: Array  # at x + momentum * velocity, followed by each row's product with `factor`
    earlier: Array  # the same at x, after the sweep before


@helper
def _place(indices: Array, i: int) -> np.uint64:
    """The row of X that holds a column's entry i."""
    return np.uint64(indices[np.uint64(i)] if len(indices) else i)


@helper
def _dot(own: Array, change: Array) -> Lanes:
    total, part = ZERO, np.uint64(len(own) // 4)  # four terms at a time shorten the wait for a sum
    for a in range(part):
        b, c, d = a + part, a + part + part, a + part + part + part
        total += own[a] * change[a] + own[b] * change[b] + own[c] * change[c] + own[d] * change[d]
    for i in range(part + part + part + part, np.uint64(len(own))):
        total += own[i] * change[i]
    return total


@helper
def product(rows: ModelRows, j: int, state: ModelState) -> Lanes:
    start, end, total = rows.starts[j], rows.ends[j], ZERO
    own, change = rows.values[start:end], state.change[rows.firsts[j] :]
    indices = rows.indices[start:end]
    if rows.height:
        factor, along = state.factor[rows.firsts[j] :], state.change[len(state.factor) :]
        other = ZERO  # the two sums take turns, so that neither waits for itself
        for i in range(len(own)):
            place = _place(indices, i)
            total, other = other + own[i] * (change[place] - factor[place] * along[place]), total
        total += other
    elif len(indices):
        other = ZERO
        for i in range(len(own)):
            total, other = other + own[i] * change[np.uint64(indices[i])], total
        total = single(state.shares[0]) * (total + other)
    else:
        for part in range(len(state.shares)):
            row = rows.values[start + part * len(own) : end + part * len(own)]
            total += single(state.shares[part]) * _dot(row, change)
    return rows.norms[j] * rows.unit * total


@helper
def add(rows: ModelRows, j: int, move: Lanes, state: ModelState) -> None:
    step, first = single(move * (rows.norms[j] / rows.unit)), rows.firsts[j]
    if not len(state.curvature):
        state.change[rows.places[j]] += step
        return
    own, indices = rows.values[rows.starts[j] : rows.ends[j]], rows.indices[rows.starts[j] :]
    change, curvature = state.change[first:], state.curvature[first:]
    if rows.height:
        factor, along = state.factor[first:], state.change[len(state.factor) :]
        for i in range(len(own)):
            place, moved = _place(indices, i), step * own[i]
            change[place] += moved * curvature[place]
            along[place] += moved * factor[place]
    elif len(indices):
        for i in range(len(own)):
            place = np.uint64(indices[i])
            change[place] += step * own[i] * curvature[place]
    else:
        for i in range(len(own)):
            change[i] += step * own[i] * curvature[i]


@helper
def find_diagonal(rows: ModelRows, j: int, state: ModelState) -> Lanes:
    """Of the model's Hessian. A column is copied on the way."""
    start, end, scale, total = rows.starts[j], rows.ends[j], 1 / rows.norms[j], ZERO
    if not len(state.curvature):
        diagonal = 0.0 if len(rows.hessians) else state.shares[0] * rows.norms[j] ** 2
        for part in range(len(rows.hessians)):
            diagonal += state.shares[part] * rows.hessians[part, j, j]
        return diagonal
    own, source, indices = rows.values[start:end], rows.source[start:end], rows.indices[start:end]
    curvature, factor = state.curvature[rows.firsts[j] :], state.factor[rows.firsts[j] :]
    for i in range(len(own)):
        own[i] = scale * source[i]
    for i in range(len(own)):
        place = _place(indices, i)
        net = curvature[place] - factor[place] * factor[place] if rows.height else curvature[place]
        total += own[i] * own[i] * net
    return rows.norms[j] ** 2 * total


@helper
def copy_hessians(rows: ModelRows, moving: Array) -> None:
    m, parts = len(moving), len(rows.hessians)
    scales = rows.values[len(rows.values) - m :]
    for j in range(len(rows.places)):
        rows.places[j] = -1
    for i in range(m):
        scales[i] = 1 / rows.norms[moving[i]]
    for i in range(m):
        j, start = moving[i], i * m * parts
        rows.starts[j], rows.ends[j], rows.places[j] = start, start + m, i
        for part in range(parts):
            own, source = rows.values[start + part * m :], rows.hessians[part, j]
            for place in range(m):
                own[place] = source[np.uint64(moving[place])] * scales[i] * scales[place]
