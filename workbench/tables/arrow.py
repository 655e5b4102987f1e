"""An Arrow table or a Parquet file as cells, with the meanings that its types give them."""

import base64
import json
from collections.abc import Collection, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from problems.errors import InputError
from workbench.tables.cells import Cells, Meaning, numbered
from workbench.tables.layout import distinct_columns
from workbench.tables.limits import require_shape
from workbench.tables.names import quoted

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_parquet(content: bytes, *, typed: bool) -> Cells:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        require_shape(file.metadata.num_rows, file.metadata.num_columns)
        data, metadata = file.read(), file.metadata.metadata or {}
        # Arrow restores a category only if its levels are text, but records the type of every one.
        written = data.schema
        if schema := metadata.get(b"ARROW:schema"):
            written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(schema)))
        categories = {field.name for field in written if pa.types.is_dictionary(field.type)}
        pandas = json.loads(metadata.get(b"pandas", "{}"))
        for about in pandas.get("columns", ()):
            if about["pandas_type"] == "categorical":
                categories.add(about.get("field_name", about["name"]))
        return arrow_cells(data, pandas, categories, typed=typed)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Export it again.") from None


def arrow_cells(
    data: pa.Table, pandas: dict[str, Any], categories: Collection[str] = (), *, typed: bool
) -> Cells:
    """`pandas` is the metadata of that name, and `categories` are columns that were dictionaries.

    Unless `typed`, a period or a duration is the count that is stored for it.
    """
    if not data.num_rows:
        raise InputError("The table has no rows of data.")
    untyped = zip(data.column_names, map(_decoded, data.columns), repeat(None))
    read = _typed(data, pandas.get("index_columns", ()), categories) if typed else untyped
    names, columns, meanings, notes = [], [], [], []
    for name, column, meaning in read:
        try:
            is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            columns.append(column if is_number else column.cast(pa.string()))
            names.append(name)
            meanings.append(meaning)
        except pa.ArrowException:
            notes.append(f"Left out {quoted(name)}: it holds {column.type}, not numbers or text.")
    places, renamed = distinct_columns(names, columns)
    return Cells(
        pa.table({name: columns[k] for name, k in places.items()}),
        numbered(range(1, len(data) + 1)),
        notes=(*notes, *renamed),
        meanings={j: meant for j, k in enumerate(places.values()) if (meant := meanings[k])},
    )


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = column.type.value_type
    kind = pa.large_string() if pa.types.is_string_view(kind) else kind  # views have no `take`
    return pa.chunked_array([c.dictionary.cast(kind).take(c.indices) for c in column.chunks], kind)


def _typed(
    data: pa.Table, index: Collection[Any], categories: Collection[str]
) -> Iterator[tuple[str, Any, Meaning | None]]:
    """Each column's name, values and meaning."""
    for field, stored in zip(data.schema, data.columns, strict=True):
        column = _decoded(stored)
        name, kind, meaning = field.name, column.type, None
        if frequency := _period_frequency(field.with_type(kind)):
            column, meaning = _period_names(column, frequency), Meaning.DATE
        elif pa.types.is_duration(kind):
            ticks = column.cast(pa.int64()).to_numpy()
            column = pa.array(ticks / _TICKS_PER_SECOND[kind.unit], from_pandas=True)
            meaning = Meaning.SECONDS
        elif pa.types.is_temporal(kind):
            meaning = Meaning.DATE
        elif column is not stored or name in categories:
            meaning = Meaning.CATEGORY
        elif pa.types.is_decimal(kind) and kind.scale > 0:
            column = column.cast(pa.string()).cast(pa.float64())  # the nearest double
        yield name, column, Meaning.ROW_LABEL if name in index else meaning

    for level in index:  # an evenly spaced index is stored as its ends and its step
        if isinstance(level, dict) and level["name"] is not None:
            labels = range(level["start"], level["stop"], level["step"])
            if len(labels) == len(data):
                yield str(level["name"]), pa.array(labels), Meaning.ROW_LABEL


def _period_frequency(field: pa.Field) -> str | None:
    """Arrow knows pandas' type only once pandas has used it, and else keeps it as metadata."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return None


def _period_names(column: Any, frequency: str) -> pa.Array:
    counts = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    periods = pd.arrays.PeriodArray(counts, dtype=pd.PeriodDtype(frequency))
    return pa.array(np.asarray(periods.astype(str)), pa.string(), mask=periods.isna())
