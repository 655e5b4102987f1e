"""Levels that new rows have and an earlier table did not."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.errors import InputError, listed
from workbench.display import counted
from workbench.tables.encoding import Column, Values
from workbench.tables.limits import MANY_LEVELS
from workbench.tables.names import quoted


def unseen_rows(read: Values, column: Column) -> Array:
    return np.isnan(read.recoded(column)) & ~np.isnan(read.values)


def unseen_levels(
    reads: Sequence[Values], columns: Sequence[Column], rows: pd.Index, needed: Array
) -> Iterator[str]:
    """A sentence or two for each factor that has any in the `needed` rows, labelled by `rows`."""
    for read, column in zip(reads, columns, strict=True):
        if not column.levels or not (unseen := needed & unseen_rows(read, column)).any():
            continue
        found = np.unique(read.values[unseen].astype(int), return_index=True, return_counts=True)
        labels = rows[unseen]
        (row, level, count), *others = (
            (labels[first], quoted(read.column.levels[code]), counted(count, "row"))
            for code, first, count in sorted(zip(*found, strict=True), key=lambda each: each[1])
        )
        more = listed((f"{name} ({size} from row {at})" for at, name, size in others), MANY_LEVELS)
        yield (
            f"Row {row}, column {quoted(column.name)} holds {level} ({count} in all)."
            + (f" It also holds {more}." if others else "")
            + f" The fit knows {listed(map(quoted, column.levels))}."
        )


def unseen_error(levels: Sequence[str], advice: str) -> InputError:
    return InputError(
        "\n".join(["The table has levels that the fit has not seen.", *levels, advice])
    )
