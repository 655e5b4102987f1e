"""Kernels that copy a few columns of a matrix, weighted as those of A."""

from problems.data.inputs import Array
from workbench.backends.compiled import Kernel
from workbench.backends.native.vectors import dot_rows

Compressed = tuple[Array, Array, Array]  # where each column starts, its entries' rows, their values


@Kernel
def dense_products(columns: Array, chosen: Array, vectors: Array, out: Array) -> None:
    """vectors @ columns[chosen].T, without a copy."""
    for start in range(0, len(chosen), 4):
        for i in range(len(vectors)):
            dot_rows(out[i, start:], columns, chosen[start : start + 4], vectors[i])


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
def copy_sparse(matrix: Compressed, chosen: Array, root_weights: Array, out: Compressed) -> None:
    """The chosen columns, weighted, to where the starts of `out` say."""
    (starts, rows, values), (out_starts, out_rows, out_values) = matrix, out
    for i, j in enumerate(chosen):
        own_rows, own = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
        new_rows, new = out_rows[out_starts[i] :], out_values[out_starts[i] :]
        for entry, row in enumerate(own_rows):
            new_rows[entry], new[entry] = row, own[entry] * root_weights[row]
