"""The inner products of the working set's columns, and what the active set makes of them.

They come from a table with a row for each column: that of the Gram matrix, or the column itself.
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper, subroutine
from workbench.backends.native.cholesky import solve_lower_each, write_column
from workbench.backends.native.vectors import (
    add_multiple,
    combine_rows,
    copy,
    dot,
    dot_block,
    dot_rows,
)

Products = tuple[Array, bool, Array]  # the table, whether it holds the columns, and their norms
Support = tuple[Array, Array, Array]  # the factor, its columns in order, and a sign for each
Workspace = tuple[Array, Array]  # a row for each entering column, and lanes for a few of them


@helper
def write_products(
    table: Array, holds_columns: bool, own: Array, others: Array, out: Array
) -> None:
    """Of the column whose row in the table is `own`, with these others."""
    if holds_columns:
        dot_rows(out, table, others, own)
    else:
        for i, other in enumerate(others):
            out[i] = own[other]


@subroutine
def project(
    products: Products, support: Support, m: int, entering: Array, workspace: Workspace
) -> None:
    """Begin to append several columns to the factor, each in its row of the workspace."""
    (table, holds_columns, _), (factor, order, _), (block, lanes) = products, support, workspace
    if holds_columns:
        dot_block(block, table, entering, order[:m])
    else:
        for i, j in enumerate(entering):
            write_products(table, holds_columns, table[j], order[:m], block[i])
    solve_lower_each(factor, m, block[: len(entering)], lanes)


@subroutine
def complete(
    products: Products, support: Support, m: int, j: int, ridge: float, own: Array, joined: Array
) -> float:
    """Write column j, which `project` began in `own`, as column m. Returns its share that is new.

    `joined` holds the columns that were appended since, and has a last row for this one.
    """
    (table, holds_columns, norms), (factor, order, _) = products, support
    before = m - (len(joined) - 1)
    write_products(table, holds_columns, table[j], order[before:m], own[before:])
    for i in range(before, m):
        own[i] = (own[i] - dot(own[:i], joined[i - before])) / factor[i, i]
    copy(joined[-1, :m], own)
    return write_column(factor, m, own, (norms[j] ** 2 if holds_columns else table[j, j]) + ridge)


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


@subroutine
def move_correlations(
    products: Products,
    correlations: Array,
    x: Array,
    anchor: Array,
    work: tuple[Array, Array, Array],
) -> float:
    """Bring `correlations` and `anchor` to `x`. Returns the length of the terms that this added."""
    (table, holds_columns, norms), (moved, moves, change) = products, work
    count, square = 0, 0.0
    for j in range(len(x)):
        if x[j] != anchor[j]:
            moved[count], moves[count], anchor[j] = j, anchor[j] - x[j], x[j]
            count, square = count + 1, square + (moves[count] * norms[j]) ** 2
    if not holds_columns:
        combine_rows(correlations, table, moved[:count], moves)
    elif count:
        change[:] = 0.0
        combine_rows(change, table, moved[:count], moves)
        for j in range(len(x)):
            moved[j] = j
        dot_rows(moves, table, moved, change)
        add_multiple(correlations, 1.0, moves)
    return np.sqrt(square)
