"""The linear map from a working set's coefficients to the predictors."""

import math

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import CACHED_CELLS, dense, rows_of, spans
from problems.derived import cached_property
from problems.form import Form
from workbench import costs
from workbench.backends.native.sparse_gram import gram_work, sparse_gram
from workbench.backends.native.working_set import enlarged

FEW_COLUMNS = 128  # whose Gram matrix is dense, since a sparse one's upkeep would cost more
FAR = 100.0  # interquartile ranges: centring further off leaves single precision too few digits


class Predictors:
    """Its coordinates are the intercepts, then the coefficients in the order of their arrival.

    A column is stored once, however many of the K predictors use it. Dense ones are centred. A loss
    that ignores a constant gets an intercept too, which centres them under any curvature.
    """

    def __init__(self, form: Form, is_tiny: bool) -> None:
        design = self.design = form.design
        self.loss, self.is_tiny = form.loss, is_tiny  # as in `LeastSquares`
        self.K = form.size // design.d
        self.intercepts = self.K * design.is_centred
        ones = np.ones((int(design.is_centred), design.n))
        self.columns: Matrix = ones  # as rows
        self._memory: Matrix = sparse.csr_array(ones) if design.is_sparse else ones
        self._place_of, self._shifts = np.full(design.d, -1), np.zeros(len(ones))
        self._gram: Matrix = np.empty((0, 0))
        self._at_zero = np.empty((self.K, 0))
        # For each coordinate: its predictor, its row of `columns`, and that row's norm.
        self.outputs = np.arange(self.intercepts)
        self.places, self.norms = 0 * self.outputs, np.ones(self.intercepts)

    def __len__(self) -> int:
        return len(self.places)

    def extend(self, new: Array) -> None:
        design, old = self.design, self.columns.shape[0]
        for name in "by_row", "gram_work":
            vars(self).pop(name, None)
        outputs, chosen = np.divmod(new, design.d)
        unseen = chosen[self._place_of[chosen] < 0]
        if self.K > 1:
            unseen = unseen[np.sort(np.unique(unseen, return_index=True)[1])]
        count = old + len(unseen)
        self._place_of[unseen] = np.arange(old, count)
        if design.is_sparse:
            shifts = design.centres[unseen]
            # A column whose mean exceeds its spread is over half full, so centring costs little.
            shifts = shifts * (np.abs(shifts) > design.norms[unseen])
            self._memory = sparse.vstack([self._memory, self._sparse(unseen, shifts)], format="csr")
            is_full = count < costs.INDEXED * self._memory.nnz / design.n
            is_small = count * design.n < costs.BATCH_CELLS
            self.columns = self._memory.toarray() if is_full and is_small else self._memory
        else:
            shifts = self._centres(unseen)
            if count > len(self._memory):
                d = design.d + 1  # so that growing copies at most half of X
                room = d if 2 * count > d else min(4 * count, d // 2)
                self._memory = enlarged(self.columns, room, design.n)
            self.columns = self._memory[:count]
            for span in spans(len(unseen), max(CACHED_CELLS // design.n, 64)):
                part, out = unseen[span], self.columns[old:][span]
                np.subtract(rows_of(design.matrix.T, part), shifts[span, None], out=out)
            self.columns[old:][design.norms[unseen] == 0] = 0.0
        self._transposed, self._shifts = self.columns.T, np.concatenate([self._shifts, shifts])
        self.outputs = np.concatenate([self.outputs, outputs])
        self.places = np.concatenate([self.places, self._place_of[chosen]])
        self.norms = np.concatenate([self.norms, design.norms[chosen]])
        self._spread = self.outputs * count + self.places  # among K of every column

    def _centres(self, chosen: Array) -> Array:
        """The means, or a median where a huge entry has dragged the mean from all the others.

        A loss can go flat on that entry's row, and then the digits of the others decide the fit.
        """
        design, means = self.design, self.design.centres[chosen]
        if self.loss.is_coercive or not design.is_centred:
            return means
        sample = np.sort(design.matrix[self._sampled[:, None], chosen], axis=0)
        low, median, high = sample[2], sample[4], sample[6]
        return np.where((low < high) & (FAR * (high - low) < np.abs(means - median)), median, means)

    @cached_property
    def _sampled(self) -> Array:
        rows = self.design.weights.nonzero()[0]
        return rows[np.arange(9) * len(rows) // 9]

    def _sparse(self, chosen: Array, shifts: Array) -> Matrix:
        columns, norms = self.design.matrix.T[chosen], self.design.norms[chosen]
        if shifts.any():
            columns -= sparse.csr_array(shifts[:, None]) @ self._memory[:1]
        if not norms.all():
            columns.data *= (norms > 0).repeat(np.diff(columns.indptr))
        return columns

    def eta(self, x: Array) -> Array:
        """For a row of coordinates each, which may go on with values of the coupling."""
        x = x[:, : len(self)]
        if isinstance(self.columns, np.ndarray):
            fitted = self._by_column(x) @ self.columns
        else:
            fitted = np.ascontiguousarray((self._transposed @ self._by_column(x).T).T)
        return self.loss.plus_offset(fitted.reshape(-1, *self.loss.shape))

    def correlations(self, weighted: Array) -> Array:
        """Each coordinate's product with each of these arrays of eta's shape."""
        return self._by_coordinate((self.columns @ weighted.reshape(-1, self.design.n).T).T)

    def drop_idle_intercept(self, x: Array) -> None:
        """Put one that the loss ignores back to zero, or it drifts and takes eta's digits."""
        if not self.loss.intercept:
            x[:, : self.intercepts] = 0.0

    def uncentred_intercepts(self, x: Array) -> Array:
        """Those that go with the design's own `matrix`."""
        moved = (self._by_column(x) @ self._shifts).reshape(len(x), self.K)
        return (x[:, : self.K] - moved).reshape(len(x), *self.loss.shape[:-1])

    @property
    def gram(self) -> Matrix:
        """Of `columns`, under the rows' weights."""
        old, count, design = self._gram.shape[0], self.columns.shape[0], self.design
        if old < count and (self.has_sparse_gram or sparse.issparse(self._gram)):
            self._gram = self.sparse_gram(self.loss.weights)
            self._at_zero = (self.loss.null_residual * self.loss.weights) @ self._transposed
        elif old < count and design.is_tall and (design.has_gram or 2 * count > design.d):
            kept = (self._place_of >= 0).nonzero()[0]  # the design's own serves the checker too
            places = self._place_of[kept]
            self._gram, self._at_zero = np.eye(count), np.zeros((self.K, count))
            self._gram[np.ix_(places, places)] = design.gram[np.ix_(kept, kept)]
            self._at_zero[:, places] = design.null_correlations.reshape(self.K, -1)[:, kept]
        elif old < count:
            self._gram, weights = enlarged(self._gram, count, count), self.loss.weights
            at_zero = [self._at_zero]
            for span in spans(count - old, max(CACHED_CELLS // self.design.n, 64)):
                first, end = old + span.start, min(old + span.stop, count)
                new = self.columns[first:end] * weights
                products = dense(new @ self.columns[:end].T)
                self._gram[first:end, :end], self._gram[:end, first:end] = products, products.T
                at_zero.append(self.loss.null_residual @ new.T)
            self._at_zero = np.hstack(at_zero)
        return self._gram

    @cached_property
    def gram_work(self) -> tuple[float, float]:
        """The products and the entries of a sparse Gram matrix."""
        return gram_work(self._memory)

    @property
    def has_sparse_gram(self) -> bool:
        """Whether that is the cheaper to read."""
        m, is_sparse = self.columns.shape[0], sparse.issparse(self.columns)
        return is_sparse and m > FEW_COLUMNS and costs.INDEXED * self.gram_work[1] < m * m

    def sparse_gram(self, weights: Array) -> Matrix:
        by_row = self.by_row if self.K == 1 else self._memory.T.tocsr()
        return sparse_gram(self._memory, by_row, np.array(weights), self.gram_work[1])

    def quadratic_correlations(self, x: Array) -> Array:
        """Those of the residual at each row of x, if the loss is least squares."""
        fitted = (self._by_column(x) @ self.gram).reshape(len(x), self.K, -1)
        return self._by_coordinate(self._at_zero - fitted)

    def _by_column(self, x: Array) -> Array:
        """A row for each point and predictor, with an entry for each of `columns`."""
        if self.K == 1:
            return x
        spread = np.zeros((len(x), self.K * self.columns.shape[0]))
        spread[:, self._spread] = x
        return spread.reshape(len(x) * self.K, -1)

    def _by_coordinate(self, by_column: Array) -> Array:
        if self.K == 1:
            return np.ascontiguousarray(by_column)
        points = math.prod(by_column.shape[:-1]) // self.K
        return by_column.reshape(points, -1).take(self._spread, axis=1)

    @cached_property
    def by_row(self) -> Matrix:
        """`matrix` as a CSR array."""
        return self.matrix().tocsr()

    def matrix(self) -> Matrix:
        """The map itself, with the predictors' rows end to end. It is sparse if K is over one."""
        if self.K == 1:
            return self.columns.T
        rows, n = sparse.csr_array(self.columns)[self.places], self.design.n
        places = rows.indices + (n * self.outputs).repeat(np.diff(rows.indptr))
        return sparse.csc_array((rows.data, places, rows.indptr), shape=(self.K * n, len(self)))
