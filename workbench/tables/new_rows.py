"""Rows to predict, read with the columns and levels of an earlier table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.tables.cells import Format
from workbench.tables.encoding import ColumnReader, Encoding, Values
from workbench.tables.roles import read_like, require_in_range
from workbench.tables.sources import Source, read_cells
from workbench.tables.unseen import unseen_error, unseen_levels, unseen_rows

_UNSEEN_NOTES = {
    "skip": "Levels that the fit has not seen count as missing cells.",
    "reference": "Levels that the fit has not seen count as the reference, the first it knows.",
}


@dataclass(frozen=True, eq=False)
class NewRows:
    """Every row of a source. Values are NaN where a cell is missing."""

    reader: ColumnReader
    encoding: Encoding
    columns: list[Values]  # the predictors, in the encoding's levels
    skipped: Array  # the mask of the rows that an unseen level leaves without a prediction
    notes: tuple[str, ...]

    @property
    def rows(self) -> pd.Index:
        return self.reader.cells.rows

    def identifiers(self) -> pd.DataFrame:
        """The columns that label the rows, as text."""
        cells = self.reader.cells
        names = (name for each in self.encoding.identifiers for name in cells.index.matches(each))
        texts = {name: cells.text(cells.names.index(name)).to_pylist() for name in names}
        return pd.DataFrame(texts, index=self.rows)

    def offset(self) -> Array | None:
        shifts = {}
        for role, column in self.encoding.roles:
            if role in ("offset", "exposure"):
                shifts[column] = read_like(self.reader, role, column).values
                require_in_range(self.reader, role, column, shifts[column])
        return self.encoding.offset_from(shifts)


def read_new_rows(source: Source, encoding: Encoding, form: Format, unseen: str) -> NewRows:
    """A new level is refused if `unseen` is "error", missing if "skip", or else the "reference"."""
    require_unseen_choice(unseen)
    reader = reader_for(source, encoding, form)
    cells, every = reader.cells, np.ones(len(reader.cells.rows), dtype=bool)
    reads = [reader.like(column) for column in encoding.predictors]
    levels = list(unseen_levels(reads, encoding.predictors, cells.rows, every))
    if levels and unseen == "error":
        raise unseen_error(
            levels,
            "Correct the cells, or give --unseen skip to leave those rows without a prediction, "
            "or --unseen reference to predict them as the first level that the fit knows. In "
            'Python these are unseen="skip" and unseen="reference".',
        )
    columns, skipped = [], ~every
    for read, column in zip(reads, encoding.predictors, strict=True):
        values = read.recoded(column)
        if levels and column.levels and unseen == "reference":
            values[unseen_rows(read, column)] = 0
        elif levels and column.levels:
            skipped |= unseen_rows(read, column)
        columns.append(Values(column, values))
    notes = (*cells.notes, _UNSEEN_NOTES[unseen], *levels) if levels else cells.notes
    return NewRows(reader, encoding, columns, skipped, notes)


def require_unseen_choice(unseen: str) -> None:
    if unseen not in ("error", *_UNSEEN_NOTES):
        raise InputError(f'unseen must be "error", "skip" or "reference", but it is {unseen!r}.')


def reader_for(source: Source, encoding: Encoding, form: Format) -> ColumnReader:
    names = [column.name for column in encoding.columns]
    cells = read_cells(source, form, names, parquet_types=encoding.parquet_types)
    return ColumnReader(cells, form.decimal, encoding.missing, encoding.not_missing)
