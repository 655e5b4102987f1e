"""The columns that say which rows belong together, and which came first."""

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.tables.encoding import ColumnReader


def read_groups(reader: ColumnReader, position: int, rows: Array) -> pd.Series:
    """A code for the group of each of the `rows`."""
    rule = "Every row needs a group for --fold-by. Fill the cell in, or remove the row."
    return _in_rows(reader, position, reader.factor(position).values, rows, rule)


def read_times(reader: ColumnReader, position: int, rows: Array) -> pd.Series:
    """For each of the `rows`, a number that rises with its time."""
    if (read := reader.numbers(position)) is not None:
        times = read.values
    else:  # 01/02/2024 may be in January or in February, so the year must come first
        text = pd.Series(reader.cells.text(position).to_pylist(), dtype="string").str.strip()
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        times = dates.rank(method="dense").to_numpy()
    rule = "--order-by needs a number or a date in every row, written as in 2024-01-31."
    return _in_rows(reader, position, times, rows, rule)


def _in_rows(
    reader: ColumnReader, position: int, found: Array, rows: Array, rule: str
) -> pd.Series:
    if (wrong := np.isnan(found) & rows).any():
        raise InputError(f"{reader.cells.describe(wrong, position)}. {rule}")
    return pd.Series(found[rows], reader.cells.rows[rows], name=reader.cells.names[position])
