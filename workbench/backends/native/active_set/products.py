"""The inner products of the working set's columns, and what the active set makes of them.

They come from a Gram matrix, or where that is empty, from the columns as they are needed.
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.native.cholesky import solve_lower_each, write_column
from workbench.backends.native.vectors import (
    add_multiple,
    combine_rows,
    copy,
    dot,
    dot_block,
    dot_rows,
)

Products = tuple[Array, Array, Array]  # the Gram matrix, the columns as rows, and their norms
Support = tuple[Array, Array, Array]  # the factor, its columns in order, and a sign for each
Workspace = tuple[Array, Array]  # a row for each entering column, and lanes for a few of them


@helper
def _write_products(products: Products, j: int, others: Array, out: Array) -> None:
    gram, columns, _ = products
    if not len(gram):
        dot_rows(out, columns, others, columns[j])
        return
    for i, other in enumerate(others):
        out[i] = gram[j, other]


@helper
def project(
    products: Products, support: Support, m: int, entering: Array, workspace: Workspace
) -> None:
    """Begin to append several columns to the factor, each in its row of the workspace."""
    (gram, columns, _), (factor, order, _), (block, lanes) = products, support, workspace
    if len(gram):
        for i, j in enumerate(entering):
            _write_products(products, j, order[:m], block[i])
    else:
        dot_block(block, columns, entering, order[:m])
    solve_lower_each(factor, m, block[: len(entering)], lanes)


@helper
def complete(
    products: Products, support: Support, m: int, j: int, ridge: float, own: Array, joined: Array
) -> float:
    """Write column j, which `project` began in `own`, as column m. Returns its share that is new.

    `joined` holds the columns that were appended since, and has a last row for this one.
    """
    (gram, _, norms), (factor, order, _) = products, support
    before = m - (len(joined) - 1)
    _write_products(products, j, order[before:m], own[before:])
    for i in range(before, m):
        own[i] = (own[i] - dot(own[:i], joined[i - before])) / factor[i, i]
    copy(joined[-1, :m], own)
    return write_column(factor, m, own, (gram[j, j] if len(gram) else norms[j] ** 2) + ridge)


@helper
def refactor(
    products: Products, support: Support, m: int, ridge: Array, workspace: Workspace
) -> None:
    order, block = support[1], workspace[0]
    for before in range(0, m, len(block)):
        entering = order[before : min(before + len(block), m)]
        project(products, support, before, entering, workspace)
        for i, j in enumerate(entering):
            complete(products, support, before + i, j, ridge[j], block[i], block[: i + 1])


@helper
def move_correlations(
    products: Products,
    correlations: Array,
    x: Array,
    anchor: Array,
    work: tuple[Array, Array, Array],
) -> float:
    """Bring `correlations` and `anchor` to `x`. Returns the length of the terms that this added."""
    (gram, columns, norms), (moved, moves, change) = products, work
    count, square = 0, 0.0
    for j in range(len(x)):
        if x[j] != anchor[j]:
            moved[count], moves[count], anchor[j] = j, anchor[j] - x[j], x[j]
            count, square = count + 1, square + (moves[count] * norms[j]) ** 2
    if len(gram):
        combine_rows(correlations, gram, moved[:count], moves)
    elif count:
        change[:] = 0.0
        combine_rows(change, columns, moved[:count], moves)
        for j in range(len(x)):
            moved[j] = j
        dot_rows(moves, columns, moved, change)
        add_multiple(correlations, 1.0, moves)
    return np.sqrt(square)
