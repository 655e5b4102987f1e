"""Columns of numbers and of levels as a design matrix, dense or sparse."""

import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from problems.data.inputs import Array, as_matrix
from workbench.tables.encoding import Values
from workbench.tables.limits import MANY_LEVELS, MAX_CELLS, MAX_COLUMNS, require_within


def design_matrix(columns: Sequence[Values], rows: pd.Index) -> pd.DataFrame:
    """Numbers as they are, and an indicator for each level but the reference."""
    features = [feature for read in columns for feature in read.column.features]
    require_within(len(features), MAX_COLUMNS, "columns")
    most_levels = max(len(read.column.levels) for read in columns)
    if most_levels > MANY_LEVELS or len(rows) * len(features) > MAX_CELLS:
        matrix = sparse.hstack([_sparse_block(read) for read in columns], format="csc")
        frame = pd.DataFrame.sparse.from_spmatrix(matrix, rows, features)
        return frame.astype(pd.SparseDtype(float, 0.0))  # pandas 3 takes absent cells for NaN
    matrix = np.empty((len(rows), len(features)), order="F")
    start = 0
    for read in columns:
        block = matrix[:, start : start + len(read.column.features)]
        if read.column.levels:
            np.equal(np.arange(1, len(read.column.levels))[:, None], read.values, out=block.T)
            block[np.isnan(read.values)] = np.nan
        else:
            block[:, 0] = read.values
        start += block.shape[1]
    return pd.DataFrame(matrix, rows, features, copy=False)


def _sparse_block(read: Values) -> sparse.csc_array:
    """A missing level is NaN in the first indicator alone, so that a row has one entry at most."""
    rows = np.flatnonzero(read.values)
    entries, places = read.values[rows], np.zeros(len(rows), int)
    if read.column.levels:
        entries, places = np.sign(entries), np.nan_to_num(entries, nan=1).astype(int) - 1
    shape = len(read.values), len(read.column.features)
    return sparse.csc_array((entries, (rows, places)), shape)


def checksum(X: pd.DataFrame) -> int:
    """Of a design's cells, to tell whether they have been edited."""
    matrix = as_matrix(X, "table.X")
    if sparse.issparse(matrix):
        return zlib.crc32(matrix.data, zlib.crc32(matrix.indices))
    return zlib.crc32(np.ascontiguousarray(matrix.T).data)


def design_times(columns: Sequence[Values], coef: Array) -> Array:
    """The design times `coef`, without forming it. A gap matters only in a column that is used."""
    product = np.zeros((len(columns[0].values), *coef.shape[1:]))
    ends = np.cumsum([max(len(read.column.levels) - 1, 1) for read in columns])
    for read, own in zip(columns, np.split(coef, ends[:-1]), strict=True):
        if not own.any():
            continue
        if read.column.levels:
            effects = np.concatenate([0 * own[:1], own, np.nan * own[:1]])
            product += effects[np.nan_to_num(read.values, nan=-1).astype(int)]
        else:
            product += np.multiply.outer(read.values, own[0])
    return product
