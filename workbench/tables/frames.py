"""Data frames of pandas, polars and Arrow as cells, by way of an Arrow table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from problems.errors import InputError
from workbench.tables.arrow import arrow_cells
from workbench.tables.cells import Cells, cell_text
from workbench.tables.limits import require_shape


def is_frame(source: Any) -> bool:
    is_arrow = hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema")
    return isinstance(source, pd.DataFrame) or is_arrow or hasattr(source, "collect_schema")


def collected(frame: Any) -> Any:
    """A lazy frame of polars with its rows. Anything else is as given."""
    return frame.collect() if is_frame(frame) and hasattr(type(frame), "collect") else frame


def frame_names(frame: Any) -> list[str]:
    return (
        list(map(str, frame.columns))
        if isinstance(frame, pd.DataFrame)
        else pa.schema(frame.schema).names
    )


def read_frame(frame: Any, decimal: str | None, *, typed: bool) -> Cells:
    """The rows keep the labels of a pandas frame, and are otherwise counted from 0."""
    if isinstance(frame, pd.DataFrame):
        require_shape(*frame.shape)
        return _pandas_cells(frame, decimal or ".", typed)
    frame = collected(frame)
    try:
        data = pa.table(frame)
    except pa.ArrowException as error:
        raise InputError(
            f"The frame has a column of a type that cannot be read ({error}). Cast it to numbers "
            "or text, or leave it out of the frame."
        ) from None
    require_shape(*data.shape)
    cells = arrow_cells(data, data.schema.pandas_metadata or {}, typed=typed)
    return replace(cells, rows=pd.RangeIndex(len(data)))


def _pandas_cells(frame: pd.DataFrame, decimal: str, typed: bool) -> Cells:
    """Arrow's own conversion refuses repeated names, mixed objects and sparse columns."""
    index = dict(_named_levels(frame))
    # A series for each column of a wide frame would take most of the time.
    is_double = np.asarray(frame.dtypes == np.float64)
    doubles = (pa.array(x, from_pandas=True) for x in frame.loc[:, is_double].to_numpy().T)
    others = (_array(column, decimal) for _, column in frame.loc[:, ~is_double].items())
    columns = [next(doubles if each else others) for each in is_double]
    columns += (_array(level, decimal) for level in index.values())
    data = pa.table(columns, [*map(_name, frame.columns.tolist()), *index])
    cells = arrow_cells(data, {"index_columns": list(index)}, typed=typed)
    return replace(cells, rows=frame.index.copy())


def _named_levels(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Index]]:
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            yield _name(name), frame.index.get_level_values(level)


def _name(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _array(column: pd.Series | pd.Index, decimal: str) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, _array(column.dtype.categories, decimal)
        levels = levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if not isinstance(column.dtype, pd.IntervalDtype):
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass
    # Values of several types are read as they would be from the cells of a spreadsheet.
    texts = [cell_text(value, decimal).encode(errors="replace") for value in column.tolist()]
    return pa.array(texts, pa.string(), mask=np.asarray(column.isna()))
