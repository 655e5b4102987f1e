"""The linear map from a working set's coefficients to the predictors, and the Hessian on it."""

from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, rows_of, spans
from problems.form import Form
from workbench.backends.native.working_set import enlarged


class Predictors:
    """Its coordinates are the intercepts, then the coefficients in the order of their arrival.

    A column is stored once, however many of the K predictors use it. Dense ones are centred. A loss
    that ignores a constant gets an intercept too, which centres them under any curvature.
    """

    def __init__(self, form: Form) -> None:
        design = self.design = form.design
        self.loss = form.loss
        self.K = form.size // design.d
        self.intercepts = self.K * design.is_centred
        ones = np.ones((int(design.is_centred), design.n))
        self.columns: Matrix = sparse.csr_array(ones) if design.is_sparse else ones  # as rows
        self._memory, self._place_of = ones, np.full(design.d, -1)
        # For each coordinate: its predictor, its row of `columns`, and that row's norm.
        self.outputs = np.arange(self.intercepts)
        self.places, self.norms = 0 * self.outputs, np.ones(self.intercepts)

    def __len__(self) -> int:
        return len(self.places)

    def extend(self, new: Array) -> None:
        design, old = self.design, self.columns.shape[0]
        outputs, chosen = np.divmod(new, design.d)
        unseen = chosen[self._place_of[chosen] < 0]
        if self.K > 1:
            unseen = unseen[np.sort(np.unique(unseen, return_index=True)[1])]
        count = old + len(unseen)
        self._place_of[unseen] = np.arange(old, count)
        if design.is_sparse:
            self.columns = sparse.vstack([self.columns, self._sparse(unseen)], format="csr")
        else:
            if count > len(self._memory):
                d = design.d + 1  # so that growing copies at most half of X
                room = d if 2 * count > d else min(4 * count, d // 2)
                self._memory = enlarged(self.columns, room, design.n)
            self.columns = self._memory[:count]
            for span in spans(len(unseen), max(CACHED_CELLS // design.n, 64)):
                part, out = unseen[span], self.columns[old:][span]
                np.subtract(rows_of(design.matrix.T, part), design.centres[part, None], out=out)
            self.columns[old:][design.norms[unseen] == 0] = 0.0
        self.outputs = np.concatenate([self.outputs, outputs])
        self.places = np.concatenate([self.places, self._place_of[chosen]])
        self.norms = np.concatenate([self.norms, design.norms[chosen]])
        self._spread = self.outputs * count + self.places  # among K of every column

    def _sparse(self, chosen: Array) -> Matrix:
        """A column whose mean exceeds its spread is over half full, so centring it costs little."""
        centres, norms = self.design.centres[chosen], self.design.norms[chosen]
        columns = self.design.matrix.T[chosen]
        if (shifts := centres * (np.abs(centres) > norms)).any():
            columns -= sparse.csr_array(shifts[:, None]) @ self.columns[:1]
        if not norms.all():
            columns.data *= (norms > 0).repeat(np.diff(columns.indptr))
        return columns

    def eta(self, x: Array) -> Array:
        """For a row of coordinates each."""
        if self.K > 1:
            spread = np.zeros((len(x), self.K * self.columns.shape[0]))
            spread[:, self._spread] = x
            x = spread.reshape(len(x) * self.K, -1)
        fitted = np.ascontiguousarray(x @ self.columns)
        return self.loss.plus_offset(fitted.reshape(-1, *self.loss.shape))

    def correlations(self, weighted: Array) -> Array:
        """Each coordinate's product with each of these arrays of eta's shape."""
        return self._products(weighted, self.columns)

    def _products(self, weighted: Array, columns: Matrix) -> Array:
        products = weighted.reshape(-1, self.design.n) @ columns.T
        if self.K == 1:
            return np.ascontiguousarray(products)
        return products.reshape(len(weighted), -1).take(self._spread, axis=1)

    def hessian(self, eta: Array, least: Array, dtype: DTypeLike = np.float64) -> Array:
        """The loss's at one point, with `least` added to each predictor's curvature."""
        loss, columns, k = self.loss, self.columns, len(self)
        if loss.has_diagonal_hessian:
            roots = np.sqrt((loss.curvature(eta) + least) * loss.weights).reshape(self.K, -1)
            if self.K == 1:
                return _gram(columns, roots[0], dtype)
            hessian = np.zeros((k, k), dtype)
            for output, root in enumerate(roots):
                own = (self.outputs == output).nonzero()[0]
                hessian[np.ix_(own, own)] = _gram(columns[self.places[own]], root, dtype)
            return hessian
        hessian, narrow = np.empty((k, k), dtype), columns.astype(dtype, copy=False)
        for span in spans(k, CACHED_CELLS // 8 // eta.size + 8):
            block = columns[self.places[span]]
            moves = np.zeros((block.shape[0], self.K, self.design.n))
            own = np.arange(len(moves)), self.outputs[span]
            moves[own] = block.toarray() if self.design.is_sparse else block
            moves = moves.reshape(-1, *eta.shape)
            falls = (loss.hessian_times(eta, moves) + least * moves) * loss.weights
            hessian[span] = self._products(falls.astype(dtype, copy=False), narrow)
        return hessian

    def matrix(self) -> Matrix:
        """The map itself, with the predictors' rows end to end. It is sparse if K is over one."""
        if self.K == 1:
            return self.columns.T
        rows, n = sparse.csr_array(self.columns)[self.places], self.design.n
        places = rows.indices + (n * self.outputs).repeat(np.diff(rows.indptr))
        return sparse.csc_array((rows.data, places, rows.indptr), shape=(self.K * n, len(self)))


def _gram(columns: Matrix, roots: Array, dtype: DTypeLike) -> Array:
    if sparse.issparse(columns):
        scaled = columns @ sparse.diags_array(roots)
        return (scaled @ scaled.T).toarray().astype(dtype)
    parts = spans(len(roots), max(2 * CACHED_CELLS // (len(columns) or 1), 2 * len(columns)))
    blocks = (np.multiply(columns[:, span], roots[span], dtype=dtype) for span in parts)
    return reduce(np.add, (block @ block.T for block in blocks))
