"""`read_table`, and reading further rows in the way that a table was read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.display import listed
from workbench.tables.cells import Format
from workbench.tables.columns import LeftOut
from workbench.tables.encoding import ColumnReader, Encoding, Values, design_matrix
from workbench.tables.names import counted, quoted
from workbench.tables.selection import complete_rows, gaps, select
from workbench.tables.sources import DIABETES, Source, read_cells
from workbench.tables.unseen import unseen_error, unseen_levels, unseen_rows

Texts = str | Iterable[str]

_UNSEEN_NOTES = {
    "skip": "Levels that the fit has not seen count as missing cells.",
    "reference": "Levels that the fit has not seen count as the reference, the first it knows.",
}


@dataclass(frozen=True, eq=False)
class Table:
    """A file as a regression sees it. `X`, `y` and `weights` are indexed by the file's rows."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    encoding: Encoding
    rows_dropped: int
    notes: tuple[str, ...]

    @property
    def groups(self) -> tuple[str, ...]:
        """One label for each column of `X`. A factor's levels share theirs."""
        return self.encoding.groups

    @property
    def rows_used(self) -> int:
        return len(self.X)

    def __str__(self) -> str:
        size = f"{counted(self.rows_used, 'row')}, {counted(self.X.shape[1], 'predictor')}"
        roles = {"target": self.encoding.target, "weights": self.encoding.weights}
        named = [f"{role} {quoted(column.name)}" for role, column in roles.items() if column]
        return "\n  ".join([f"Table: {', '.join([size, *named])}", *self.notes])

    __repr__ = __str__


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict. `X` is NaN where a cell is missing."""

    X: pd.DataFrame
    labels: pd.DataFrame  # the identifier columns, as text
    has_unseen: bool  # whether any level was new
    notes: tuple[str, ...]


def read_table(
    path: Source,
    target: str | None = None,
    *,
    weights: str | None = None,
    drop: Texts = (),
    keep: Texts = (),
    factor: Texts = (),
    missing: Texts = (),
    not_missing: Texts = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a CSV, TSV, xlsx or Parquet file, "-" for standard input, or "diabetes".

    Text becomes factors, incomplete rows are dropped, and identifier, date and constant columns
    are left out; `notes` says what was done. Without a `target`, `y` is None. Each keyword is the
    command-line option of the same name, which is how errors refer to it.
    """
    if path == DIABETES and target in (None, "y"):
        target = "target"
    roles = {"--target": target, "--weights": weights}
    names = {option: str(name) for option, name in roles.items() if name is not None}
    cells = read_cells(path, Format(separator, decimal, header, sheet), list(names.values()))
    missing, not_missing = _texts(missing), _texts(not_missing)
    reader = ColumnReader(cells, decimal, missing, not_missing)

    places = {option: cells.index.position(name, f"for {option}") for option, name in names.items()}
    dropped, kept, factors = (
        set(cells.index.positions(_texts(given), f"for --{option}"))
        for option, given in (("drop", drop), ("keep", keep), ("factor", factor))
    )
    for option, place in places.items():
        if place in dropped | factors or list(places.values()).count(place) > 1:
            raise InputError(
                f"{quoted(cells.names[place])} is given to {option} and to another option. "
                "A column can have only one role."
            )
    responses = {option: reader.required_numbers(place) for option, place in places.items()}

    others = sorted(set(range(len(cells.names))) - dropped - set(places.values()))
    chosen = select(reader, others, kept, factors, list(responses.values()))
    predictors, left_out = chosen.predictors, chosen.left_out
    notes = [
        f"Left out as {reason}: {listed(map(quoted, columns))}."
        for reason, columns in left_out.items()
    ]
    if not any(read.column.features for read in predictors):
        raise InputError(
            " ".join([f"No predictor is left in {counted(len(cells.rows), 'row')}.", *notes])
            + " Use --keep on a column that should stay."
        )
    encoding = Encoding(
        tuple(read.column_in(chosen.complete) for read in predictors),
        target=None if target is None else responses["--target"].column,
        weights=None if weights is None else responses["--weights"].column,
        identifiers=tuple(left_out.get(LeftOut.IDENTIFIER, ())),
        missing=missing,
        not_missing=not_missing,
        parquet_types=True,
    )
    return _assemble(reader, encoding, [*responses.values(), *predictors], chosen.complete, notes)


def read_again(path: Source, encoding: Encoding, form: Format) -> Table:
    """The complete rows of a file, with the columns and levels of an earlier table."""
    reader = _reader_for(path, encoding, form)
    columns = [reader.like(column) for column in encoding.columns]
    complete = complete_rows(columns)
    if levels := list(unseen_levels(columns, encoding.columns, reader.cells.rows, complete)):
        raise unseen_error(levels, "Give the table that the fit was made from.")
    return _assemble(reader, encoding, columns, complete, [])


def read_new_rows(path: Source, encoding: Encoding, form: Format, unseen: str = "error") -> NewRows:
    """Every row of a file, with the predictors of an earlier table. It needs no target.

    A new level is refused if `unseen` is "error", missing if "skip", or else the "reference".
    """
    reader = _reader_for(path, encoding, form)
    cells, every = reader.cells, np.ones(len(reader.cells.rows), dtype=bool)
    reads = [reader.like(column) for column in encoding.predictors]
    levels = list(unseen_levels(reads, encoding.predictors, cells.rows, every))
    if levels and unseen == "error":
        raise unseen_error(
            levels,
            "Correct the cells, or give --unseen skip to leave those rows without a prediction, "
            "or --unseen reference to predict them as the first level that the fit knows.",
        )
    columns = []
    for read, column in zip(reads, encoding.predictors, strict=True):
        values = read.recoded(column)
        if unseen == "reference" and column.levels:
            values[unseen_rows(read, column)] = 0
        columns.append(Values(column, values))
    X = design_matrix(columns)
    X.index = pd.Index(cells.rows, name="row")
    labels = {
        name: cells.text(cells.names.index(name)).to_pylist()
        for identifier in encoding.identifiers
        for name in cells.index.matches(identifier)
    }
    notes = (*cells.notes, _UNSEEN_NOTES[unseen], *levels) if levels else cells.notes
    return NewRows(X, pd.DataFrame(labels, index=X.index), bool(levels), notes)


def _reader_for(path: Source, encoding: Encoding, form: Format) -> ColumnReader:
    names = [column.name for column in encoding.columns]
    cells = read_cells(path, form, names, parquet_types=encoding.parquet_types)
    return ColumnReader(cells, form.decimal, encoding.missing, encoding.not_missing)


def _texts(given: Texts) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _assemble(
    reader: ColumnReader,
    encoding: Encoding,
    columns: Sequence[Values],
    complete: Array,
    left_out: list[str],
) -> Table:
    """`columns` are the encoding's, in its order, with all their rows."""
    dropped = int((~complete).sum())
    notes = [*reader.cells.notes, *left_out]
    if dropped:
        notes.append(f"Dropped {counted(dropped, 'row')} with missing cells in {gaps(columns)}.")
    notes += _column_notes(encoding)

    rows = complete if dropped else slice(None)
    index = pd.Index(reader.cells.rows[rows], name="row")
    values = {
        column: read.recoded(column)[rows]
        for read, column in zip(columns, encoding.columns, strict=True)
    }
    X = design_matrix([Values(column, values[column]) for column in encoding.predictors])
    X.index = index
    y, weights = (
        pd.Series(values[column], index, name=column.name, copy=True) if column else None
        for column in (encoding.target, encoding.weights)
    )
    if weights is not None and weights.min() < 0:
        raise InputError(
            f"Row {weights.idxmin()}, column {quoted(weights.name)} holds {weights.min():g}. "
            "A weight must be zero or more."
        )
    return Table(X, y, weights, encoding, dropped, tuple(notes))


def _column_notes(encoding: Encoding) -> Iterator[str]:
    if factors := [column for column in encoding.predictors if column.levels]:
        described = (
            f"{quoted(c.name)} ({len(c.levels)} levels, reference {quoted(c.levels[0])})"
            for c in factors
        )
        yield f"Factors: {', '.join(described)}."
    if units := [f"{quoted(c.name)} in {c.unit}" for c in encoding.columns if c.unit]:
        yield f"Read without their units: {listed(units)}."
