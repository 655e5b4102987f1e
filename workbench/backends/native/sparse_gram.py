"""The weighted Gram matrix of sparse columns, where that is sparse too."""

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from workbench.backends.compiled import Kernel
from workbench.backends.native.descent.products import ONE

Entries = tuple[Array, Array, Array]  # the starts, indices and values of a compressed matrix


def gram_work(by_column: Matrix) -> tuple[float, float]:
    """The products that forming it takes, and about how many entries it will have."""
    lengths = np.bincount(by_column.indices).astype(float)
    pairs = float(lengths @ lengths)
    # Two columns meet about as often as the product of their lengths says, and count only once.
    sizes, counts = np.unique(np.diff(by_column.indptr), return_counts=True)
    meetings = np.outer(sizes, sizes * (pairs / max(by_column.nnz, 1) ** 2))
    return pairs, float(counts @ np.minimum(meetings, 1) @ counts)


def sparse_gram(by_column: Matrix, by_row: Matrix, weights: Array, room: float) -> Matrix:
    """As a CSR array, from a matrix in both layouts. `room` is a guess at its entries."""
    count, done = len(by_column.indptr) - 1, 0
    data = entries_of(by_column), entries_of(by_row), weights, 1.0, np.arange(count)
    starts, indices, values = np.zeros(count + 1, np.uint64), np.empty(0, np.uint32), np.empty(0)
    while done < count:
        size = 2 * len(values) + int(room) + count + 1
        indices, values = np.resize(indices, size), np.resize(values, size)
        done = add_gram_columns(False, *data, done, (starts, indices, values))
    kept = values[: starts[-1]], indices[: starts[-1]].view(np.int32), starts.astype(np.int32)
    return sparse.csr_array(kept, shape=(count, count))


def entries_of(matrix: Matrix) -> Entries:
    """In the one set of types that the kernel is compiled for."""
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    values = matrix.data.view()
    indices.flags.writeable = values.flags.writeable = False
    return matrix.indptr.astype(np.uint64), indices, values


@Kernel
def add_gram_columns(
    by_column: Entries,
    by_row: Entries,
    weights: Array,
    unit: float,
    members: Array,
    done: int,
    out: Entries,
) -> int:
    """Add columns to `out` while there is room (Gustavson 1978), and say how many it then has.

    The weights are in a `unit` that is applied last, so that counts add up exactly.
    """
    tops, rows, entries = by_column
    lefts, columns, others = by_row
    starts, found, values = out
    sums, is_new = np.zeros(len(tops) - 1), np.ones(len(tops) - 1, np.uint8)
    for place in range(done, len(members)):
        j, end = members[place], starts[place]
        if len(values) - end <= len(sums):
            return place
        is_long = (tops[j + 1] - tops[j]) * len(others) > len(sums) * len(weights)
        for entry in range(tops[j], tops[j + 1]):
            row = rows[entry]
            factor = entries[entry] * weights[row]
            for other in range(lefts[row], lefts[row + ONE]):
                column = columns[other]
                sums[column] += factor * others[other]
                if not is_long:
                    found[end] = column
                    end += is_new[column]
                    is_new[column] = 0
        for each in range(len(sums) * is_long):  # fewer than the products
            found[end] = each
            end += np.uint64(sums[each] != 0)
        for entry in range(starts[place], end):
            column = found[entry]
            values[entry], sums[column], is_new[column] = unit * sums[column], 0.0, 1
        starts[place + 1] = end
    return len(members)
