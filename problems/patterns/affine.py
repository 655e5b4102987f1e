"""Affine functions of z, a problem's variables end to end. Data matrices are not copied.

A function has a flat list of entries. Those of a matrix are taken row by row.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix
from problems.data.matrices import dense

MOST_CELLS = 10**7  # of a matrix that is larger than the user's own: the conic backends' limit


class NoMatch(Exception):
    """The problem cannot be shown to be a loss, a penalty and constraints."""


def is_close(first: Any, second: Any) -> bool:
    """Equal but for the rounding of a few products."""
    return bool((np.abs(first - second) <= 8 * EPS * np.abs(second)).all())


@dataclass(frozen=True, eq=False)
class Part:
    """scale * (matrix @ z[columns]).ravel()[rows], or with no matrix scale * z[rows]."""

    scale: Array
    rows: Array
    matrix: Matrix = None
    columns: Any = None  # d by K

    def has_source_of(self, other: "Part") -> bool:
        """Whether `rows` picks from the same numbers in both."""
        A, B = self.matrix, other.matrix
        if A is None or B is None:
            return A is B
        if A.shape != B.shape or not np.array_equal(self.columns, other.columns):
            return False
        if sparse.issparse(A) or sparse.issparse(B):
            return A is B or (sparse.issparse(A) and sparse.issparse(B) and not (A != B).nnz)
        return A.__array_interface__ == B.__array_interface__ or np.array_equal(A, B)

    def adjoint(self, vector: Array, width: int, magnitudes: bool = False) -> Array:
        """The gradient of vector @ self, or the total size of each entry's terms."""
        scaled = np.abs(self.scale * vector) if magnitudes else self.scale * vector
        if self.matrix is None:
            return np.bincount(self.rows, scaled, width)
        matrix, count = abs(self.matrix) if magnitudes else self.matrix, self.columns.shape[1]
        by_row = np.bincount(self.rows, scaled, matrix.shape[0] * count).reshape(-1, count)
        return np.bincount(self.columns.ravel(), (matrix.T @ by_row).ravel(), width)

    def explicit(self, width: int) -> Matrix:
        """The matrix that multiplies z."""
        if self.matrix is None:
            return _picking(self.scale, self.rows, width)
        block, (d, count) = self.matrix, self.columns.shape
        _require_room(len(self.rows) * block.size / block.shape[0], block)
        if count > 1:
            block = sparse.kron(block, sparse.eye_array(count), format="csr")
        block = scaled_rows(block, self.rows, self.scale)
        if 4 * d < width:
            block = sparse.csr_array(block)
        return block @ _picking(np.ones(d * count), self.columns.ravel(), width)

    def after(self, matrix: Matrix, width: int) -> "Part":
        """matrix @ self, whose entries are arranged in as many rows as that takes."""
        (m, d), scale = matrix.shape, self.scale.reshape(matrix.shape[1], -1)
        count = scale.shape[1]
        rows, ones = np.arange(m * count), np.ones(m * count)
        if self.matrix is None and (scale == scale[0, 0]).all():
            return Part(scale[0, 0] * ones, rows, matrix, self.rows.reshape(d, count))
        if self.matrix is None and (scale == scale[:, :1]).all():
            matrix = matrix @ sparse.diags_array(scale[:, 0])
            return Part(ones, rows, matrix, self.rows.reshape(d, count))
        inner, cells = self.explicit(width), m * count * width
        if count > 1 or sparse.issparse(matrix):  # each of its entries brings in a row of inner
            cells = min(cells, matrix.size * inner.size // d)
        _require_room(cells, matrix)
        if count > 1:
            matrix = sparse.kron(matrix, sparse.eye_array(count), format="csr")
        return Part(ones, rows, matrix @ inner, np.arange(width)[:, None])


@dataclass(frozen=True, eq=False)
class Affine:
    """The sum of `parts`, plus `offset`. z has `width` entries."""

    parts: tuple[Part, ...]
    offset: Array
    width: int

    @classmethod
    def picking(cls, entries: Array, width: int) -> "Affine":
        """z[entries]."""
        return cls((Part(np.ones(len(entries)), entries),), np.zeros(len(entries)), width)

    @classmethod
    def total(cls, functions: Sequence["Affine"]) -> "Affine":
        """Their sum, in which parts that differ only in scale become one."""
        alike: dict[tuple[int, int], list[Part]] = {}
        for part in (part for function in functions for part in function.parts):
            others = alike.setdefault((part.rows[0], part.rows[-1]), [])
            for k, other in enumerate(others):
                if np.array_equal(part.rows, other.rows) and part.has_source_of(other):
                    others[k] = replace(other, scale=other.scale + part.scale)
                    break
            else:
                others.append(part)
        first, *offsets = (each.offset for each in functions)
        parts = tuple(part for others in alike.values() for part in others)
        return cls(parts, sum(offsets, first), functions[0].width)

    @classmethod
    def stacked(cls, functions: Sequence["Affine"]) -> "Affine":
        """Their entries, end to end."""
        if len(functions) == 1:
            return functions[0]
        first, offset = functions[0], np.concatenate([each.offset for each in functions])
        if all(len(each.parts) == len(first.parts) for each in functions):
            parts = [_stacked(alike) for alike in zip(*(f.parts for f in functions), strict=True)]
            if None not in parts:
                return cls(tuple(filter(None, parts)), offset, first.width)
        z = cls.picking(np.arange(first.width), first.width)
        return replace(z.after(_vstack(each.explicit() for each in functions)), offset=offset)

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def entrywise(self) -> Part | None:
        """The only part, if each entry depends on a single variable."""
        return self.parts[0] if len(self.parts) == 1 and self.parts[0].matrix is None else None

    @property
    def leading(self) -> Part:
        """The part with the largest matrix, or else the first."""
        if not self.parts:
            raise NoMatch
        return max(self.parts, key=lambda part: 0 if part.matrix is None else part.matrix.size)

    @property
    def factors(self) -> Array:
        """What multiplies each row of the data. Dividing by it leaves the data as they were."""
        return np.where(self.leading.scale != 0, self.leading.scale, 1.0)

    def __mul__(self, factor: Array | float) -> "Affine":
        parts = tuple(replace(part, scale=part.scale * factor) for part in self.parts)
        return Affine(parts, self.offset * factor, self.width)

    def __truediv__(self, divisor: Array | float) -> "Affine":
        parts = tuple(replace(part, scale=part.scale / divisor) for part in self.parts)
        return Affine(parts, self.offset / divisor, self.width)

    def __add__(self, constant: Array | float) -> "Affine":
        return Affine(self.parts, self.offset + constant, self.width)

    def __getitem__(self, entries: Array) -> "Affine":
        parts = (Part(p.scale[entries], p.rows[entries], p.matrix, p.columns) for p in self.parts)
        return Affine(tuple(parts), self.offset[entries], self.width)

    def involved(self) -> Array:
        """A mask of the variables that it may depend on."""
        mask = np.zeros(self.width, dtype=bool)
        for part in self.parts:
            mask[part.rows if part.matrix is None else part.columns] = True
        return mask

    def is_same(self, other: "Affine") -> bool:
        if (len(self), len(self.parts)) != (len(other), len(other.parts)):
            return False
        return is_close(self.offset, other.offset) and all(
            np.array_equal(a.rows, b.rows) and is_close(a.scale, b.scale) and a.has_source_of(b)
            for a, b in zip(self.parts, other.parts, strict=True)
        )

    def after(self, matrix: Matrix) -> "Affine":
        """matrix @ self, whose entries are arranged in as many rows as that takes."""
        offset = self.offset.reshape(matrix.shape[1], -1)
        count = offset.shape[1]
        if picks := _as_picks(matrix):  # such as weights, which leave each entry its own variable
            entries = count * picks[1][:, None] + np.arange(count)
            return self[entries.ravel()] * picks[0].repeat(count)
        offset = (matrix @ offset).ravel() if offset.any() else np.zeros(matrix.shape[0] * count)
        parts = tuple(part.after(matrix, self.width) for part in self.parts)
        return Affine(parts, offset, self.width)

    def explicit(self) -> Matrix:
        """The matrix that multiplies z."""
        blocks = [part.explicit(self.width) for part in self.parts]
        return sum(blocks[1:], blocks[0]) if blocks else sparse.csr_array((len(self), self.width))


def scaled_rows(matrix: Matrix, rows: Array, scale: Array) -> Matrix:
    """scale * matrix[rows], which is the matrix itself if that changes nothing."""
    if len(rows) != matrix.shape[0] or (rows != np.arange(len(rows))).any():
        matrix = (sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix)[rows]
    if (scale == 1).all():
        return matrix
    return sparse.diags_array(scale) @ matrix if sparse.issparse(matrix) else (matrix.T * scale).T


def _picking(scale: Array, entries: Array, width: int) -> Matrix:
    starts = np.arange(len(entries) + 1)
    return sparse.csr_array((scale, entries, starts), shape=(len(entries), width), copy=True)


def _as_picks(matrix: Matrix) -> tuple[Array, Array] | None:
    """Each row's only entry and its column, if no row has more."""
    m = matrix.shape[0]
    if sparse.issparse(matrix):
        if matrix.nnz > m:
            return None
    elif np.count_nonzero(matrix[0]) > 1 or np.count_nonzero(matrix) > m:
        return None
    stored, values, columns = sparse.coo_array(matrix), np.zeros(m), np.zeros(m, dtype=int)
    values[stored.row], columns[stored.row] = stored.data, stored.col
    return (values, columns) if np.bincount(stored.row).max(initial=0) <= 1 else None


def _stacked(parts: Sequence[Part]) -> Part | None:
    first, scale = parts[0], np.concatenate([part.scale for part in parts])
    if all(part.has_source_of(first) for part in parts[1:]):
        return replace(first, scale=scale, rows=np.concatenate([part.rows for part in parts]))
    if not all(p.matrix is not None and np.array_equal(p.columns, first.columns) for p in parts):
        return None
    starts = first.columns.shape[1] * np.cumsum([0] + [part.matrix.shape[0] for part in parts])
    rows = np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)])
    return Part(scale, rows, _vstack(part.matrix for part in parts), first.columns)


def _vstack(matrices: Iterable[Matrix]) -> Matrix:
    """Dense unless it is mostly empty."""
    blocks = list(matrices)
    if sum(b.shape[0] * b.shape[1] for b in blocks) <= 6 * sum(block.size for block in blocks):
        return np.vstack([dense(block) for block in blocks])
    return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")


def _require_room(cells: float, given: Matrix) -> None:
    if cells > max(MOST_CELLS, 4 * given.size):
        raise NoMatch
