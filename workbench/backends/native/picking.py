"""Kernels that copy a few columns of a matrix, or multiply by them where they lie."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import Kernel
from workbench.backends.native.vectors import dot_rows

Compressed = tuple[Array, Array, Array]  # where each column starts, its entries' rows, their values


@Kernel
def dense_products(rows: Array, chosen: Array, vectors: Array, out: Array) -> None:
    """vectors @ rows[chosen].T, without a copy."""
    for start in range(0, len(chosen), 4):
        for i in range(len(vectors)):
            dot_rows(out[i, start:], rows, chosen[start : start + 4], vectors[i])


@Kernel
def copy_dense(
    layout: Array,
    steps: tuple[int, int],
    chosen: Array,
    centres: Array,
    centred: int,
    root_weights: Array,
    out: Array,
) -> None:
    """The chosen columns, centred in their first rows and weighted, as the rows of `out`."""
    down, across = steps
    n = len(root_weights)
    height = n if down == 1 else 64  # rows that lie apart are read a cacheful at a time
    for top in range(0, n, height):
        for i, j in enumerate(chosen):
            for first, end, centre in ((top, centred, centres[j]), (max(top, centred), n, 0.0)):
                target = out[i, first : min(end, top + height)]
                source, scale = layout[first * down + j * across :], root_weights[first:]
                if down == 1:
                    for row in range(len(target)):
                        target[row] = (source[row] - centre) * scale[row]
                else:
                    for row in range(len(target)):
                        target[row] = (source[row * down] - centre) * scale[row]


@Kernel
def sparse_products(matrix: Compressed, chosen: Array, vectors: Array, out: Array) -> None:
    """vectors @ matrix[:, chosen]."""
    starts, rows, values = matrix
    last = len(vectors) - 1
    for i, j in enumerate(chosen):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        for a in range(0, len(vectors), 4):  # four at a time, with the last repeated at the end
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            p, q, r, s = vectors[a], vectors[b], vectors[c], vectors[d]
            with_p = with_q = with_r = with_s = 0.0
            for entry, value in enumerate(own):
                row = np.uint64(own_rows[entry])  # which needs no test of its sign
                with_p, with_q = with_p + value * p[row], with_q + value * q[row]
                with_r, with_s = with_r + value * r[row], with_s + value * s[row]
            out[a, i], out[b, i], out[c, i], out[d, i] = with_p, with_q, with_r, with_s


@Kernel
def copy_sparse(matrix: Compressed, chosen: Array, root_weights: Array, out: Compressed) -> None:
    """The chosen columns, weighted, to where the starts of `out` say."""
    (starts, rows, values), (out_starts, out_rows, out_values) = matrix, out
    for i, j in enumerate(chosen):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        new_rows, new = out_rows[out_starts[i] :], out_values[out_starts[i] :]
        for entry, row in enumerate(own_rows):
            new_rows[entry], new[entry] = row, own[entry] * root_weights[row]


@Kernel
def subtract_sparse(matrix: Compressed, points: Array, out: Array) -> None:
    """out -= points @ matrix.T."""
    starts, rows, values = matrix
    for point in range(len(points)):
        for j, x in enumerate(points[point]):
            if x:
                for entry in range(starts[j], starts[j + 1]):
                    out[point, rows[entry]] -= x * values[entry]
