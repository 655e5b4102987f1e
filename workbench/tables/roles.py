"""The columns that are not predictors: targets, events, weights, offsets and exposures."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.tables.cells import CellError, Meaning, matching
from workbench.tables.columns import FEW_LEVELS, LeftOut, read_predictor
from workbench.tables.encoding import Column, ColumnReader, Values
from workbench.tables.limits import MAX_CLASSES
from workbench.tables.names import quoted
from workbench.tables.numerals import has_numbers

TRUTHS = ("False", "True")  # the classes of a boolean target
_ANSWERS = Column("", ("no", "yes"))
_EVENT_RULE = "An event is 1, TRUE or yes, and a censored time is 0, FALSE or no."


def read_target(reader: ColumnReader, position: int, classes: bool | None) -> Values:
    """Numbers, or `classes`. If that is None, text and booleans are classes where it is plain."""
    if classes is False:
        return reader.required_numbers(position)
    try:
        read = reader.required_numbers(position)
    except CellError as fault:
        read = reader.factor(position)
        if has_numbers(read.column.levels) or not _is_categorical(reader, position):
            advice = "If the target holds classes, give it to --factor as well."
            raise CellError(*fault.args, advice) from None
        if not classes:
            _require_plain_classes(reader, position, read)
        return read
    return read_classes(reader, position) if classes or _is_boolean(reader, position) else read


def read_classes(reader: ColumnReader, position: int, known: Collection[str] = ()) -> Values:
    """Any column as classes. Numbers keep their order, and lose the way that they were written."""
    read = reader.factor(position, known)
    with suppress(CellError):
        numbers = reader.required_numbers(position).values + 0.0  # there is no class -0
        distinct = np.unique(numbers[~np.isnan(numbers)])
        levels = [np.format_float_positional(number, trim="-") for number in distinct]
        if _is_boolean(reader, position):
            levels = [TRUTHS[int(number)] for number in distinct]
        codes = np.where(np.isnan(numbers), np.nan, distinct.searchsorted(numbers))
        read = Values(Column(read.column.name, tuple(levels)), codes)
    if len(read.column.levels) > MAX_CLASSES:
        raise InputError(
            f"Column {quoted(read.column.name)} has {len(read.column.levels):,} different values, "
            f"and a target can have {MAX_CLASSES:,} classes."
        )
    return read


def read_role(reader: ColumnReader, role: str, position: int) -> Values:
    """An event, weights, an offset or an exposure."""
    try:
        return reader.required_numbers(position)
    except CellError:
        if role != "event" or has_numbers((words := reader.factor(position)).column.levels):
            raise
    events = words.recoded(_ANSWERS)
    _refuse(reader, position, np.isnan(events) > np.isnan(words.values), _EVENT_RULE)
    return Values(Column(words.column.name), events)


def read_like(reader: ColumnReader, role: str, column: Column) -> Values:
    """The column that had this role in an earlier table. Classes are still the file's own."""
    position = reader.cells.index.position(column.name, f"for the fit's {role}")
    if column.levels:
        return read_classes(reader, position, column.levels)
    return read_role(reader, role, position) if role == "event" else reader.like(column)


def require_in_range(reader: ColumnReader, role: str, column: Column, values: Array) -> None:
    """`values` has NaN in the rows that do not count."""
    rules = {
        "event": ((values != 0) & (values != 1), _EVENT_RULE),
        "weights": (values < 0, "A weight must be zero or more."),
        "exposure": (values <= 0, "An exposure must be above zero, to have a logarithm."),
    }
    if role in rules:
        wrong, rule = rules[role]
        _refuse(
            reader, reader.cells.index.position(column.name, ""), wrong > np.isnan(values), rule
        )


def _refuse(reader: ColumnReader, position: int, wrong: Array, rule: str) -> None:
    if wrong.any():
        raise InputError(f"{reader.cells.describe(wrong, position)}. {rule}")


def _is_boolean(reader: ColumnReader, position: int) -> bool:
    """For a column that reads as numbers."""
    if reader.cells.data.column(position).type != pa.string():
        return False
    return bool(matching(reader.cells.text(position), r"(?i)\W*(true|false)\W*").any())


def _is_categorical(reader: ColumnReader, position: int) -> bool:
    """Not dates, and not numbers that something keeps from being read."""
    if reader.cells.meanings.get(position) is Meaning.CATEGORY:
        return True
    with suppress(CellError):
        return read_predictor(reader, position) is not LeftOut.DATE
    return False


def _require_plain_classes(reader: ColumnReader, position: int, read: Values) -> None:
    """Names and free text are no classes, and a third value in one row is more likely a slip."""
    counts = np.bincount(read.values[~np.isnan(read.values)].astype(int))
    advice = "If they are classes, give --loss multinomial."
    if len(counts) > FEW_LEVELS:
        raise InputError(
            f"The target {quoted(read.column.name)} is text with {len(counts):,} different values. "
            + advice
        )
    if len(counts) > 2:
        _refuse(
            reader,
            position,
            np.isin(read.values, np.flatnonzero(counts == 1)),
            f"No other row does, and the target has {len(counts)} different values. Correct the "
            f"cell, or give its text to --missing. {advice}",
        )
