"""A kernel that copies a few columns of a matrix, weighted as those of A."""

from problems.data.inputs import Array
from workbench.backends.compiled import InPlaceKernel


@InPlaceKernel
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
