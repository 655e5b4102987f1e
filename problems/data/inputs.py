"""Users' arguments turned into arrays of doubles, or refused with a message that names them."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from problems.errors import InputError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a NumPy array or a SciPy sparse array
ALL = slice(None)
EPS = float(np.finfo(np.float64).eps)
TIE = 1e-9  # the share by which two numbers may differ and still count as equal
# Past these the squares of entries, and products of those, leave the range of a double.
SMALLEST_SIZE, LARGEST_SIZE = 1e-70, 1e70


@lru_cache(maxsize=32)
def constant(length: int, value: float) -> Array:
    """A read-only vector of one value, which takes no memory however wide the problem."""
    return np.ndarray(length, np.float64, struct.pack("d", value), 0, (0,))


def is_pandas(value: Any) -> bool:
    """Whether this is a data frame or a series, found without importing pandas."""
    return hasattr(value, "iloc")


def as_frame(value: Any, name: str) -> Any:
    """A polars or Arrow table as a pandas data frame. Anything else is as given."""
    if type(value) is np.ndarray or is_pandas(value):
        return value
    if hasattr(value, "collect") and not hasattr(value, "shape"):
        raise InputError(f"{name} is a lazy table. Pass {name}.collect().")
    if not (hasattr(value, "__arrow_c_stream__") and len(getattr(value, "shape", ())) == 2):
        return value
    import pandas as pd
    import pyarrow as pa

    try:
        table = value if isinstance(value, pa.Table) else pa.table(value)
        for j, field in enumerate(table.schema):
            if pa.types.is_decimal(field.type):
                table = table.set_column(j, field.name, table[j].cast(pa.float64()))
        return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    except pa.ArrowException as error:
        raise InputError(f"{name} has a column of a type that cannot be read: {error}") from None


def as_plain(value: Any, name: str) -> Any:
    """`value` in a form that NumPy converts without losing a missing entry."""
    if type(value) is np.ndarray:
        return value
    parts = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part) for part in parts):
        raise InputError(f"{name} has masked entries. Drop those rows or fill them in.")
    value = as_frame(value, name)
    # Arrow's own conversion can fill a missing category with another one.
    return value.to_pylist() if hasattr(value, "to_pylist") and value.null_count else value


def as_array(value: Any, name: str) -> Array:
    """`value` as doubles, with no copy if it already is."""
    value = as_plain(value, name)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers, in a regular shape: {error}") from None
    raise InputError(f"{name} must hold real numbers, not {array.dtype.name} values.")


def as_matrix(value: Any, name: str) -> Matrix:
    """An array, data frame or sparse matrix as a contiguous array or a CSC array of doubles."""
    value = as_frame(value, name)
    if is_pandas(value) and value.ndim == 2:
        value = _frame_values(value, name)
    is_sparse = not isinstance(value, np.ndarray) and sparse.issparse(value)
    matrix = value if is_sparse else as_array(value, name)
    if matrix.ndim != 2:
        raise InputError(
            f"{name} must have rows and columns, but its shape is {matrix.shape}. "
            f"For a single column use {name}.reshape(-1, 1)."
        )
    if 0 in matrix.shape:
        missing = "rows" if matrix.shape[0] == 0 else "columns"
        raise InputError(f"{name} has no {missing}. Give it at least one.")
    if not is_sparse:
        return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)
    if matrix.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype.name} values.")
    canonical = getattr(matrix, "has_canonical_format", False)
    # SciPy sorts and merges entries in place, which must not happen to the caller's arrays.
    columns = sparse.csc_array(matrix, dtype=np.float64, copy=not canonical)
    if canonical and value.format == "csc":
        columns.has_canonical_format = True
    columns.sum_duplicates()
    return columns


def _frame_values(frame: Any, name: str) -> Any:
    dtypes = set(frame.dtypes.tolist())
    if refused := {dtype for dtype in dtypes if dtype.kind not in "biuf"}:
        column, dtype = next(each for each in frame.dtypes.items() if each[1] in refused)
        raise InputError(
            f"Column {column!r} of {name} is {dtype}, not numeric. Encode it, drop it, or "
            "load the table with read_table, which turns text into factors."
        )
    if dtypes and all(getattr(dtype, "fill_value", 1) == 0 for dtype in dtypes):
        return frame.sparse.to_coo()
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def column_names(value: Any, name: str = "X") -> tuple[str, ...] | None:
    """The names of a data frame's columns, or None for anything else."""
    value = as_frame(value, name)
    if not (is_pandas(value) and value.ndim == 2):
        return None
    names = tuple(map(str, np.asarray(value.columns, dtype=object)))
    if len(set(names)) < len(names):
        repeated = next(each for each in names if names.count(each) > 1)
        raise InputError(f"{name} has several columns named {repeated!r}. Rename or drop them.")
    return names


def require_finite(array: Matrix, name: str) -> None:
    """Refuse NaN and infinity, saying where the first one is."""
    if np.isfinite(array.data if sparse.issparse(array) else array).all():
        return
    if sparse.issparse(array):
        entries = array.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        place = (entries.row[first], entries.col[first])
    else:
        place = tuple(np.argwhere(~np.isfinite(array))[0])
    where = f"row {place[0]}, column {place[1]}" if len(place) == 2 else f"position {place[0]}"
    kind = "NaN" if np.isnan(array[place]) else "infinity"
    raise InputError(f"{name} has {kind} at {where} (counted from 0). Drop it or fill it in.")


def require_moderate(
    X: Matrix, weights: Array, squares: Array, name: str, column: Callable[[int], str] | None = None
) -> None:
    """Refuse what the columns' mean squares hint at: NaN, infinity, or extreme magnitudes."""
    squares = squares.ravel()
    if (
        SMALLEST_SIZE**2
        <= squares[squares.argmin()]
        <= squares[squares.argmax()]
        <= LARGEST_SIZE**2
    ):
        return
    extreme = np.flatnonzero(~(squares <= LARGEST_SIZE**2))
    if extreme.size:
        require_finite(X if column or X.shape[1] > 1 else X[:, 0], name)
    else:
        small = np.flatnonzero(squares < SMALLEST_SIZE**2)
        extreme = small[abs(X[:, small]).T @ weights > 0]
    if extreme.size:
        subject = f"Column {column(extreme[0])!r} of {name}" if column else name
        raise InputError(
            f"{subject} has a typical size outside {SMALLEST_SIZE:g} to {LARGEST_SIZE:g}. "
            "Change its units."
        )


def as_vector(value: Any, name: str, length: int, per: str, *, finite: bool = True) -> Array:
    """One number `per` row or column. A single column of them will do."""
    vector = as_array(value, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} must have one value per {per} ({length}), but its shape is {vector.shape}."
        )
    vector = vector.flatten()
    if finite:
        require_finite(vector, name)
    return vector


def as_nonnegative_vector(value: Any, name: str, length: int, per: str) -> Array:
    vector = as_vector(value, name, length, per)
    if vector.min() < 0:
        raise InputError(
            f"{name} has {vector.min():g} at position {vector.argmin()}. "
            "Negative values are not allowed: use zero or more."
        )
    return vector


def as_weights(weights: Any, n: int) -> Array:
    """The rows' weights, scaled to sum to one."""
    if weights is None:
        return np.full(n, 1 / n)
    weights = as_nonnegative_vector(weights, "weights", n, "row of X")
    if not weights.any():
        raise InputError("weights are all zero. Give at least one row a positive weight.")
    weights /= weights.max()
    return weights / weights.sum()


def as_number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is at least zero, or above zero if `positive`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, (float, Real)) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and (value > 0 if positive else value >= 0)):
        wanted = "above zero" if positive else "zero or more"
        raise InputError(f"{name} must be a finite number, {wanted}, but it is {value!r}.")
    return float(value)


def as_share(value: Any, name: str) -> float:
    if isinstance(value, list | tuple):
        raise InputError(f"{name} must be one number. To choose among several, use cross_validate.")
    if (share := as_number(value, name)) > 1:
        raise InputError(f"{name} must be between 0 and 1, but it is {value!r}.")
    return share


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, {minimum} or more, but it is {value!r}.")
    return int(value)


def require_kind(value: Any, kind: type, verb: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{verb} takes a {kind.__name__}, not a {type(value).__name__}.")


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise InputError(f"{name} must be True or False, but it is {value!r}.")
    return bool(value)


def as_codes(value: Any, name: str, length: int, per: str) -> Array:
    """Labels of any kind as integers counted from zero."""
    is_plain = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    labels = np.asarray(as_plain(value, name), dtype=None if is_plain else object)
    if labels.shape != (length,):
        raise InputError(
            f"{name} must have one label per {per} ({length}), but its shape is {labels.shape}."
        )
    if is_plain:
        return np.unique(labels, return_inverse=True)[1]
    codes: dict[Any, int] = {}
    try:
        coded = np.array([codes.setdefault(label, len(codes)) for label in labels.tolist()])
        if not any(label is None or label != label for label in codes):
            return coded
    except TypeError:
        pass
    raise InputError(f"{name} has a missing label, or a list for one. Use numbers or text.")
