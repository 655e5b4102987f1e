"""A table's cells before they mean anything, and the options that say how a file was written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from problems.data.inputs import Array, as_count
from problems.errors import InputError
from workbench.tables.names import NameIndex, quoted

Strings: TypeAlias = Any  # an Arrow array, chunked or not

# Stands for a formula without a value. It is written like #DIV/0!, to count as a failed number.
UNCALCULATED = "#UNCALCULATED!"


class CellError(InputError):
    """The cause and the advice are apart, so that advice for many columns is given once."""

    def __str__(self) -> str:
        return " ".join(self.args)


def uncalculated_formula(place: str) -> CellError:
    return CellError(
        f"{place} holds a formula that was never calculated, so the file has no value for it.",
        "Open the workbook in a spreadsheet program, recalculate it and save it, or write values "
        "in place of the formulas.",
    )


class Meaning(Enum):
    """What a file says of a column, where its values alone would mislead."""

    CATEGORY = auto()
    DATE = auto()
    SECONDS = auto()
    ROW_LABEL = auto()


@dataclass(frozen=True)
class Format:
    """How a file was written. Whatever is None is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None  # the row of column names counted from 1, or 0 for none
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', but it is {self.decimal!r}.")
        if self.header is not None:
            as_count(self.header, "--header", minimum=0)


@dataclass(frozen=True)
class Sheet:
    """Everything in a file as text, titles included. Cells past the end of a row are null."""

    text: pa.Table
    separator: str | None = None


@dataclass(frozen=True)
class Cells:
    """The data rows, under distinct column names. Only a typed source has non-text columns."""

    data: pa.Table
    rows: pd.Index  # a frame's labels, or numbers in the file as a spreadsheet shows them
    separator: str | None = None
    notes: tuple[str, ...] = ()
    advice: str = ""  # what to try when a column is not found
    meanings: Mapping[int, Meaning] = field(default_factory=dict)  # by the column's position

    @cached_property
    def names(self) -> list[str]:
        return self.data.column_names

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.names, self.advice)

    def text(self, column: int) -> Strings:
        return self.data.column(column).cast(pa.string()).fill_null("")

    def place(self, row: int, column: int) -> str:
        return f"Row {self.rows[row]}, column {quoted(self.names[column])}"

    def describe(self, where: Array, column: int) -> str:
        """The first of a column's cells `where` something is wrong."""
        row = int(where.argmax())
        value = self.text(column)[row].as_py().strip()
        unit = " s" if self.meanings.get(column) is Meaning.SECONDS else ""
        return f"{self.place(row, column)} holds {quoted(value + unit)}"

    def require_calculated(self, column: int) -> None:
        cells = self.data.column(column)
        may_be_sheet = self.separator is None and cells.type == pa.string()
        if may_be_sheet and (row := pc.index(cells, UNCALCULATED).as_py()) >= 0:
            raise uncalculated_formula(self.place(row, column))


def numbered(rows: Any) -> pd.Index:
    return pd.Index(rows, name="row")


def cell_text(value: Any, decimal: str) -> str:
    """A value that has a type, as text that reads as the same value."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(float(value))
    # A fourth decimal keeps a true number from looking like a group of thousands.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)


def flattened(text: pa.Table) -> Strings:
    """All cells, trimmed, column after column, so that one call can examine a wide table."""
    chunks = [chunk for column in text.columns for chunk in column.chunks]
    return pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.string()).combine_chunks())


def flags(condition: Any) -> Array:
    """An Arrow condition as NumPy booleans, false where it is null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: Strings, pattern: str) -> Array:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def from_rows(rows: list[list[str]], width: int, padding: str | None = None) -> pa.Table:
    columns = {str(j): [row[j] if j < len(row) else padding for row in rows] for j in range(width)}
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
