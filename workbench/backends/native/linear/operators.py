"""The matrices of the linear programs, as products and blocks. None is ever formed."""

import numpy as np
from scipy import sparse

from problems.data.design import Design
from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from workbench.backends.native.linear.kinks import Operator


class UnitColumns:
    """The centred unit columns of X on the rows that have weight, then the intercept's column."""

    def __init__(self, design: Design) -> None:
        self.design, self.counted = design, design.weights.nonzero()[0]
        self.scales = (design.norms > 0) / design.units
        self.shape = len(self.counted), design.d + 1
        self.stored = design.matrix.size

    def times(self, v: Array) -> Array:
        design, theta = self.design, v[:-1] * self.scales
        shift = v[-1] * design.is_centred - design.centres @ theta
        return (design.matrix @ theta)[self.counted] + shift

    def transposed_times(self, u: Array) -> Array:
        design, whole, total = self.design, np.zeros(self.design.n), u.sum()
        whole[self.counted] = u
        products = (whole @ design.matrix - total * design.centres) * self.scales
        return np.append(products, total * design.is_centred)

    def block(self, rows: Array, columns: Array) -> Array:
        design, own = self.design, columns[columns < self.design.d]
        block = np.full((len(rows), len(columns)), float(design.is_centred))
        is_every_row = len(rows) == design.n
        part = (
            design.matrix[:, own]
            if is_every_row
            else design.matrix[np.ix_(self.counted[rows], own)]
        )
        np.multiply(dense(part) - design.centres[own], self.scales[own], out=block[:, : len(own)])
        return block

    def whole(self, columns: Array) -> tuple[Matrix, Array]:
        """These columns, of which the last is the intercept's, each plus a constant, and those.

        The constants keep a sparse X sparse.
        """
        design, own = self.design, columns[:-1]
        if not design.is_sparse:
            return self.block(np.arange(self.shape[0]), columns), np.zeros(len(columns))
        part = design.matrix[:, own].multiply(self.scales[own])
        ones = np.full((design.n, 1), float(design.is_centred))
        constants = np.append(design.centres[own] * self.scales[own], 0.0)
        return sparse.hstack([part, ones], format="csr")[self.counted], constants


class UnitGram:
    """The Gram matrix of the `UnitColumns`: how each coefficient moves each correlation."""

    def __init__(self, design: Design) -> None:
        self.of, self.weights = UnitColumns(design), design.weights[design.weights > 0]
        self.shape, self.stored = (design.d + 1, design.d + 1), self.of.stored

    def times(self, v: Array) -> Array:
        return self.of.transposed_times(self.weights * self.of.times(v))

    transposed_times = times

    def block(self, rows: Array, columns: Array) -> Array:
        block, step = np.zeros((len(rows), len(columns))), 4096  # rows of X made dense at once
        for first in range(0, len(self.weights), step):
            part = np.arange(first, min(first + step, len(self.weights)))
            block += self.of.block(part, rows).T * self.weights[part] @ self.of.block(part, columns)
        return block


class Stacked:
    """An operator with sparse rows beneath it."""

    def __init__(self, top: Operator, bottom: Matrix) -> None:
        self.top, self.bottom, self.height = top, sparse.csr_array(bottom), top.shape[0]
        self.shape = self.height + bottom.shape[0], top.shape[1]
        self.stored = top.stored + bottom.size

    def times(self, v: Array) -> Array:
        return np.concatenate([self.top.times(v), self.bottom @ v])

    def transposed_times(self, u: Array) -> Array:
        return self.top.transposed_times(u[: self.height]) + u[self.height :] @ self.bottom

    def block(self, rows: Array, columns: Array) -> Array:
        top, bottom = rows[rows < self.height], rows[rows >= self.height] - self.height
        return np.vstack([self.top.block(top, columns), self.bottom[bottom][:, columns].toarray()])


class Transposed:
    def __init__(self, of: Operator) -> None:
        self.of, self.shape, self.stored = of, of.shape[::-1], of.stored

    def times(self, v: Array) -> Array:
        return self.of.transposed_times(v)

    def transposed_times(self, u: Array) -> Array:
        return self.of.times(u)

    def block(self, rows: Array, columns: Array) -> Array:
        return np.ascontiguousarray(self.of.block(columns, rows).T)
