"""Files, standard input and the built-in data, as cells."""

import gzip
import io
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from problems.errors import InputError
from workbench.display import listed
from workbench.tables.cells import Cells, Format, Grid, from_rows
from workbench.tables.delimited import read_delimited
from workbench.tables.layout import SEARCHED_ROWS, distinct_columns, find_table
from workbench.tables.limits import MAX_BYTES, MAX_WORKBOOK_CELLS, require_shape, require_within
from workbench.tables.names import Names, name_key, quoted

Source: TypeAlias = str | os.PathLike[str]

DIABETES = "diabetes"


def read_cells(source: Source, form: Format, expected: Collection[str]) -> Cells:
    """The table in `source`. The `expected` column names help to find its sheet and header."""
    if source == DIABETES:
        return _diabetes()
    content = read_bytes(source)
    if content.startswith(b"PAR1") and b"\0" in content:  # a CSV may start with a column PAR1
        return _read_parquet(content)
    return find_table(read_grid(content, form, expected), form.header, expected)


def read_grid(content: bytes, form: Format, expected: Collection[str] = ()) -> Grid:
    """Every cell of a workbook's sheet or of delimited text."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or a password-protected workbook. Save it as xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(content, form, expected)
    return read_delimited(content, form)


def read_bytes(source: Source) -> bytes:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is the path of a file, not a {type(source).__name__}.")
    try:
        if source == "-":
            return _read_within_limit(sys.stdin.buffer)
        path = Path(source).expanduser()
        require_within(path.stat().st_size, MAX_BYTES, "bytes")
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as unpacked:
                return _read_within_limit(unpacked)
        with path.open("rb") as file:
            return file.read() if path.is_file() else _read_within_limit(file)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {source}: {reason}. A table is a file, '-' for standard input, "
            f"or '{DIABETES}'."
        ) from None


def _read_within_limit(stream: Any) -> bytes:
    """In pieces, because one read up to the limit would reserve all that memory."""
    content = io.BytesIO()
    while content.write(stream.read(2**22)):
        require_within(content.tell(), MAX_BYTES, "bytes")
    return content.getvalue()


def _diabetes() -> Cells:
    from sklearn.datasets import load_diabetes

    data = load_diabetes(scaled=False)
    columns = dict(zip(data.feature_names, data.data.T, strict=True), target=data.target)
    return Cells(pa.table(columns), np.arange(len(data.target)) + 1)


def _read_parquet(content: bytes) -> Cells:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        require_shape(file.metadata.num_rows, file.metadata.num_columns)
        data = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Export it again.") from None
    if not data.num_rows:
        raise InputError("The table has no rows of data.")
    names, columns, notes = [], [], []
    for name, column in zip(data.column_names, data.columns, strict=True):
        try:
            is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            columns.append(column if is_number else column.cast(pa.string()))
            names.append(name)
        except pa.ArrowException:
            notes.append(f"Left out {quoted(name)}: it holds {column.type}, not numbers or text.")
    data, renamed = distinct_columns(names, columns)
    return Cells(data, np.arange(len(data)) + 1, notes=(*notes, *renamed))


def _read_workbook(content: bytes, form: Format, expected: Collection[str]) -> Grid:
    import openpyxl

    rows, cells = [], 0
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings():
            require_within(sum(part.file_size for part in archive.filelist), MAX_BYTES, "bytes")
            # It warns of styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            width = 0
            for row in _rows(_choose_sheet(book.worksheets, form, expected), form):
                rows.append(row)
                width = max(width, len(row))
                cells = len(rows) * width if row else cells
                require_within(cells, MAX_WORKBOOK_CELLS, "cells in a sheet")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(
            f"The file is not a readable xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None
    while rows and not rows[-1]:
        rows.pop()
    return Grid(from_rows(rows, width, padding=""))


def _choose_sheet(sheets: list[Any], form: Format, expected: Collection[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if form.sheet is not None:
        if not (found := Names(titles).matches(str(form.sheet))):
            raise InputError(
                f"There is no sheet {form.sheet!r}. Give --sheet one of "
                f"{listed(map(quoted, titles))}."
            )
        return sheets[titles.index(found[0])]
    keys = set(map(name_key, expected))
    scores = []
    for sheet in sheets:
        top = [row for row in _rows(sheet, form, last=SEARCHED_ROWS) if row]
        named = max((len(keys.intersection(map(name_key, row))) for row in top), default=0)
        # A sheet that describes the columns names them too, but holds no numbers.
        has_numbers = any(cell[-1:].isdigit() for row in top for cell in row)
        scores.append((named, bool(top), has_numbers, sheet.sheet_state == "visible"))
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores)[1]:
        raise InputError(
            f"The table could be in any of the sheets {listed(quoted(s.title) for s in best)}. "
            "Choose one with --sheet."
        )
    return best[0]


def _rows(sheet: Any, form: Format, last: int | None = None) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    for values in sheet.iter_rows(max_row=last, values_only=True):
        row = [_cell_text(value, form.decimal or ".") for value in values]
        while row and not row[-1]:
            row.pop()
        yield row


def _cell_text(value: Any, decimal: str) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(value)
    # A fourth decimal keeps a true number from looking like a group of thousands.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
