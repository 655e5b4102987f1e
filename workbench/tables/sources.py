"""Files, data frames, standard input and the built-in data, as cells."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from problems.errors import InputError
from workbench.tables.arrow import read_parquet
from workbench.tables.cells import Cells, Format, Sheet, numbered
from workbench.tables.delimited import read_delimited
from workbench.tables.frames import is_frame, read_frame
from workbench.tables.layout import find_table
from workbench.tables.limits import MAX_BYTES, require_within
from workbench.tables.workbook import read_workbook

Source: TypeAlias = Any  # the path of a file, or a data frame

DIABETES = "diabetes"


def read_cells(
    source: Source, form: Format, expected: Collection[str], *, parquet_types: bool = True
) -> Cells:
    """The table in `source`. The `expected` column names help to find its sheet and header."""
    if is_frame(source):
        return read_frame(source, form.decimal, typed=parquet_types)
    if not is_path(source):
        raise InputError(
            "A table is the path of a file, or a data frame of pandas, polars or Arrow, not a "
            f"{type(source).__name__}."
        )
    if source == DIABETES:
        return _diabetes()
    content = read_bytes(source)
    if content.startswith(b"PAR1") and b"\0" in content:  # a CSV may start with a column PAR1
        return read_parquet(content, typed=parquet_types)
    return find_table(read_grid(content, form, expected), form.header, expected)


def read_grid(content: bytes, form: Format, expected: Collection[str] = ()) -> Sheet:
    """Every cell of a workbook's sheet or of delimited text."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or a password-protected workbook. Save it as xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(content, form, expected)
    return read_delimited(content, form)


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def read_bytes(source: str | os.PathLike[str]) -> bytes:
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
    return Cells(pa.table(columns), numbered(range(1, len(data.target) + 1)))
