"""The sizes past which a table is refused, before the memory for it is taken."""

from problems.errors import InputError

MAX_BYTES = 2**30
MAX_COLUMNS = 200_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 20_000_000
MAX_CLASSES = 1_000
MANY_LEVELS = 1_000  # a factor with more makes the design sparse


def require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table has more than {limit:,} {what}, which is the limit. Use part of it, or "
            "pass an array or a sparse matrix to the library."
        )


def require_shape(rows: int, columns: int) -> None:
    require_within(columns, MAX_COLUMNS, "columns")
    require_within(rows * columns, MAX_CELLS, "cells")
