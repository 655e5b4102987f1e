"""`read_table`, and the table that it gives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from problems.data.inputs import Array
from problems.errors import InputError, listed
from workbench.display import counted, with_and
from workbench.tables.cells import Format
from workbench.tables.columns import FEW_LEVELS, LeftOut
from workbench.tables.design import checksum, design_matrix
from workbench.tables.encoding import Column, ColumnReader, Encoding, Values
from workbench.tables.folding import read_groups, read_times
from workbench.tables.names import quoted
from workbench.tables.new_rows import read_new_rows, reader_for
from workbench.tables.roles import (
    TRUTHS,
    read_classes,
    read_like,
    read_role,
    read_target,
    require_in_range,
)
from workbench.tables.selection import complete_rows, gaps, select
from workbench.tables.sources import DIABETES, Source, is_path, read_cells
from workbench.tables.unseen import unseen_error, unseen_levels

Texts = str | Iterable[str]
MOST_FACTORS = 6  # that a note describes: those with the most levels


@dataclass(frozen=True, eq=False)
class Table:
    """A file or a frame as a regression sees it, indexed by the rows of that source."""

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame  # a frame for several targets, or for a time and an event
    weights: pd.Series | None
    offset: pd.Series | None  # with the logarithm of the exposure
    encoding: Encoding
    rows_dropped: int
    notes: tuple[str, ...]
    checksum: int  # of X as it was read, which is what `encoding` describes
    fold_by: pd.Series | None = None  # a code for each row's group, for cross-validation
    order_by: pd.Series | None = None  # a number that rises with each row's time
    meaning: str = ""  # of a built-in table's target, whose name says nothing

    @property
    def groups(self) -> tuple[str, ...]:
        """One label for each column of `X`. A factor's levels share theirs."""
        return self.encoding.groups

    @property
    def target(self) -> str:
        """The names of the targets."""
        return with_and(column.name for column in self.encoding.targets)

    @property
    def subject(self) -> str:
        """What is predicted, as a title has it."""
        return self.meaning or self.target

    @property
    def rows_used(self) -> int:
        return len(self.X)

    def transform(self, new: Source, *, unseen: str = "error", **written: Any) -> pd.DataFrame:
        """Every row of a raw frame or file in the columns of `X`, with NaN for a missing cell.

        A level that the table lacks is an "error", a missing cell ("skip") or the "reference".
        `written` takes the `separator`, `decimal`, `header` and `sheet` of `read_table`.
        """
        found = read_new_rows(new, self.encoding, Format(**written), unseen)
        return design_matrix(found.columns, found.rows)

    def __str__(self) -> str:
        size = f"{counted(self.rows_used, 'row')}, {counted(self.X.shape[1], 'predictor')}"
        named = [f"{role} {quoted(column.name)}" for role, column in self.encoding.roles]
        return "\n  ".join([f"Table: {listed([size, *named], 12)}", *self.notes])

    __repr__ = __str__


def read_table(
    path: Source,
    target: Texts | None = None,
    *,
    event: str | None = None,
    weights: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    fold_by: str | None = None,
    order_by: str | None = None,
    classes: bool | None = None,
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
    """Read a data frame, a CSV, TSV, xlsx or Parquet file, "-" for standard input, or "diabetes".

    Text becomes factors, incomplete rows are dropped, and identifier, date and constant columns
    are left out; `notes` says what was done. Without a `target`, `y` is None. A target of text or
    booleans is read as classes, unless `classes` is False; True makes classes of numbers too. Each
    other keyword is the command-line option of the same name, which is how errors refer to it.
    """
    targets = () if target is None else _texts(target)
    meaning = ""
    if is_path(path) and path == DIABETES and targets in ((), ("y",), ("target",)):
        targets, meaning = ("target",), "disease progression"
    given = {"event": event, "weights": weights, "offset": offset, "exposure": exposure}
    names = {role: str(name) for role, name in given.items() if name is not None}
    expected = {*targets, *",".join(targets).split(","), *names.values()} - {""}
    cells = read_cells(path, Format(separator, decimal, header, sheet), expected)
    missing, not_missing = _texts(missing), _texts(not_missing)
    reader = ColumnReader(cells, decimal, missing, not_missing)

    places = [("target", place) for place in cells.index.positions(targets, "for --target")]
    places += [(role, cells.index.position(name, f"for --{role}")) for role, name in names.items()]
    dropped, kept, factors = (
        set(cells.index.positions(_texts(given), f"for --{option}"))
        for option, given in (("drop", drop), ("keep", keep), ("factor", factor))
    )
    count, taken = len(places) - len(names), [place for _, place in places]
    group, time = (
        None if name is None else cells.index.position(str(name), f"for --{option}")
        for option, name in (("fold-by", fold_by), ("order-by", order_by))
    )
    if {group, time} & set(taken[: count + (event is not None)]):
        raise InputError("The target cannot make the folds, as it would be no test of a new row.")
    if (event is not None or classes) and count != 1:
        raise InputError(f"With {'classes' if classes else '--event'}, --target takes one column.")
    if event is not None or count > 1:
        classes = False
    responses = []
    for role, place in places:
        may_be_factor = role == "target" and classes is not False
        if place in dropped or (place in factors and not may_be_factor) or taken.count(place) > 1:
            raise InputError(
                f"{quoted(cells.names[place])} is given to --{role} and to another option, or "
                "twice. A column can have only one role."
            )
        if place in factors:
            responses.append(read_classes(reader, place))
        elif role == "target":
            responses.append(read_target(reader, place, classes))
        else:
            responses.append(read_role(reader, role, place))

    others = sorted(set(range(len(cells.names))) - dropped - set(taken) - {group})
    predictors, left_out, complete = select(reader, others, kept, factors, responses)
    notes = [
        f"Left out as {reason}: {listed(map(quoted, columns))}."
        for reason, columns in left_out.items()
    ]
    if not any(read.column.features for read in predictors):
        raise InputError(
            " ".join([f"No predictor is left in {counted(len(cells.rows), 'row')}.", *notes])
            + " Use --keep on a column that should stay."
        )
    columns = [read.column_in(complete) for read in responses]
    encoding = Encoding(
        tuple(read.column_in(complete) for read in predictors),
        tuple(columns[:count]),
        **dict(zip(names, columns[count:], strict=True)),  # type: ignore[arg-type]
        identifiers=tuple(left_out.get(LeftOut.IDENTIFIER, ())),
        missing=missing,
        not_missing=not_missing,
    )
    return replace(
        _assemble(reader, encoding, [*responses, *predictors], complete, notes),
        fold_by=None if group is None else read_groups(reader, group, complete),
        order_by=None if time is None else read_times(reader, time, complete),
        meaning=meaning,
    )


def read_again(path: Source, encoding: Encoding, form: Format) -> Table:
    """The complete rows of a file, with the columns and levels of an earlier table."""
    reader = reader_for(path, encoding, form)
    columns = [read_like(reader, role, column) for role, column in encoding.roles]
    columns += map(reader.like, encoding.predictors)
    complete = complete_rows(columns)
    if levels := list(unseen_levels(columns, encoding.columns, reader.cells.rows, complete)):
        raise unseen_error(levels, "Give the table that the fit was made from.")
    if len(columns[0].column_in(complete).levels) < len(encoding.classes):
        classes = listed(map(quoted, encoding.classes))
        raise InputError(f"The fit has the classes {classes}, and the table lacks some of them.")
    return _assemble(reader, encoding, columns, complete, [])


def _texts(given: Texts) -> tuple[str, ...]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (str(given),) if is_one else tuple(map(str, given))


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
    for (role, column), read in zip(encoding.roles, columns, strict=False):
        require_in_range(reader, role, column, np.where(complete, read.values, np.nan))

    rows = complete if dropped else slice(None)
    index = reader.cells.rows[rows]
    values = {
        column: read.recoded(column)[rows]
        for read, column in zip(columns, encoding.columns, strict=True)
    }
    X = design_matrix([Values(column, values[column]) for column in encoding.predictors], index)
    responses = [
        pd.Series(_labelled(column, values[column]), index, name=column.name, copy=True)
        for column in filter(None, [*encoding.targets, encoding.event])
    ]
    y = pd.concat(responses, axis=1) if len(responses) > 1 else next(iter(responses), None)
    if encoding.classes:
        counts = np.bincount(values[encoding.targets[0]].astype(int), None, len(encoding.classes))
        sizes = (f"{quoted(c)} ({k:,})" for c, k in zip(encoding.classes, counts, strict=True))
        notes.append(f"Classes: {listed(sizes, FEW_LEVELS)}.")
    weights, offset = None, encoding.offset_from(values)
    if encoding.weights:
        weights = pd.Series(values[encoding.weights], index, name=encoding.weights.name, copy=True)
    if offset is not None:
        offset = pd.Series(offset, index, name="offset")
    return Table(X, y, weights, offset, encoding, dropped, tuple(notes), checksum(X))


def _labelled(column: Column, values: Array) -> Array | pd.Categorical:
    """A target's numbers as they are, and its classes by name or as booleans."""
    if not column.levels:
        return values
    labels = pd.Categorical.from_codes(values.astype(int), column.levels)
    return labels == TRUTHS[1] if set(column.levels) <= set(TRUTHS) else labels


def _column_notes(encoding: Encoding) -> Iterator[str]:
    if factors := [column for column in encoding.predictors if column.levels]:
        described = (
            f"{quoted(c.name)} ({len(c.levels):,} levels, reference {quoted(c.levels[0])})"
            for c in sorted(factors, key=lambda c: -len(c.levels) * (len(factors) > MOST_FACTORS))
        )
        yield f"Factors: {listed(described, MOST_FACTORS)}."
    terms = [quoted(encoding.offset.name)] if encoding.offset else []
    terms += [f"the logarithm of {quoted(encoding.exposure.name)}"] if encoding.exposure else []
    if terms:
        yield f"The offset is {' plus '.join(terms)}."
    if units := [f"{quoted(c.name)} in {c.unit}" for c in encoding.columns if c.unit]:
        yield f"Read without their units: {listed(units)}."
