"""Least squares on a tall, sparse design with its rows summed away.

These are the covariance updates of Friedman, Hastie and Tibshirani (2010): a column of the sparse
Gram matrix is formed when it joins the working set.
"""

import numpy as np

from problems.data.inputs import ALL, Array
from problems.data.matrices import compressed_columns
from problems.derived import cached_property
from workbench.backends.compiled import InPlaceKernel
from workbench.backends.native.descent.scaled import Scaled
from workbench.backends.native.descent.state import Layout
from workbench.backends.native.least_squares import TINY_WIDTH, LeastSquares
from workbench.backends.native.sparse_gram import Entries, add_gram_columns, entries_of
from workbench.backends.native.working_set import WorkingSet


class NormalEquations(LeastSquares):
    """A "residual" here is A'r, with d entries in place of n. No sweep or check reads X."""

    def __init__(self, on_rows: LeastSquares) -> None:
        design, centres = on_rows.design, on_rows.centres
        assert design is not None
        response, root = design.null_correlations, on_rows.root_weights
        super().__init__(on_rows.matrix, root, centres, centres, on_rows.norms, response, design)
        self.on_rows, self.rounding, self.scale = on_rows, on_rows.rounding, on_rows.scale
        self.is_tiny = design.d <= TINY_WIDTH

    def price(self, residuals: int, chosen: Array | None = None) -> float:
        return 0.0

    def correlations(self, residuals: Array, chosen: Array | None = None) -> Array:
        return residuals[..., ALL if chosen is None else chosen]

    def measured_at(self, x: Array, chosen: Array) -> tuple[Array, float]:
        return self.on_rows.measured_at(x, chosen)


class GramSet(WorkingSet):
    """The working set of `NormalEquations`. It leaves what it forms for the checker to test."""

    def __init__(self, loss: NormalEquations) -> None:
        super().__init__(loss)
        assert loss.design is not None
        self.design = loss.design
        self._layout: Layout | None = None

    def _extend_sparse(self, new: Array) -> None:
        design, count = self.design, len(self)
        if self.loss.is_tiny:  # which must not wait for a kernel
            self._append(design.cross_products[new])
        else:
            self._form(count - len(new))
        self._formed, self._layout = compressed_columns(*self.arrays()[:3], design.d), None
        design.gram_columns = self.columns, self._formed

    def _form(self, done: int) -> None:
        while done < len(self):
            self._reserve(done, self.design.d + 1)
            done = add_gram_columns(False, *self._data, self.columns, done, self._sparse)

    @cached_property
    def _data(self) -> tuple[Entries, Entries, Array, float]:
        design, unit = self.design, float(self.design.weights.max())
        return entries_of(design.matrix), entries_of(design.by_row), design.weights / unit, unit

    @property
    def entries(self) -> int:
        return len(self.layout()[0][2])

    def layout(self) -> Layout:
        """Sweeps need only the members' products with one another, over their norms.

        A step changes one entry, and a correlation reads a column: reading is quicker than writing.
        """
        if self._layout is None:
            (*whole, centres), count, norms = self.arrays(), len(self), self.norms
            among = tuple(np.empty(len(each) + 1, each.dtype) for each in whole)
            places = np.full(self.design.d, count, np.uint32)
            places[self.columns] = np.arange(count)
            end = _among(False, tuple(whole), places, np.r_[1 / norms, 0], among)
            columns = among[0][:-1], among[1][:end], among[2][:end], centres
            scaled = Scaled().update(columns, norms)
            own = np.arange(count + 1, dtype=np.uint64), np.arange(count, dtype=np.uint32)
            steps = *own, np.ones_like(scaled[3]), scaled[3]
            response = np.append(self.null_correlations() / norms, 0.0)
            self._layout = columns, steps, (*own, norms, centres), scaled, response
        return self._layout

    def _write_products(self, old: int, out: Array) -> None:
        centres = self.loss.centres[self.columns]
        out[:] = self._formed[self.columns, old:].toarray().T
        out -= np.outer(centres[old:], centres)


@InPlaceKernel
def _among(whole: Entries, places: Array, scales: Array, out: Entries) -> int:
    """Copy and scale the entries whose rows are members, numbered by place, and count them."""
    (starts, rows, values), end = whole, np.uint64(0)
    count = len(starts) - 1
    for column in range(count):
        out[0][column] = end
        for entry in range(starts[column], starts[column + 1]):
            place = places[rows[entry]]
            out[1][end], out[2][end] = place, values[entry] * scales[place]
            end += np.uint64(place < count)
    out[0][count] = end
    return int(end)
