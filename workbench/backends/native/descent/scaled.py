"""The copy of the working set that sweeps read."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.native.descent.products import Columns

# Centring sparse columns on the fly multiplies rounding by the square of mean over spread.
# Up to this it costs one of the three digits that an anchor has to spare.
LARGEST_MEAN_FOR_SINGLE = 4.0


class Scaled:
    """Columns of unit norm, so that single precision has the range for them."""

    def __init__(self) -> None:
        self._values: Array = np.empty(0, np.float32)
        self._count = 0

    def update(self, columns: Columns, norms: Array) -> Columns:
        starts, rows, values, centres = columns
        centres, is_sparse = centres / norms, len(rows) > 0
        needs_double = is_sparse and np.abs(centres).max() > LARGEST_MEAN_FOR_SINGLE
        if needs_double and self._values.dtype == np.float32:
            self._values, self._count = np.empty(0), 0
        first, end = starts[self._count], starts[-1]
        if end > len(self._values):
            kept, self._values = self._values[:first], np.empty(len(values), self._values.dtype)
            self._values[:first] = kept
        new, target, scales = values[first:end], self._values[first:end], 1 / norms[self._count :]
        if is_sparse:
            scales = scales.repeat(np.diff(starts[self._count :]).astype(np.int64))
        else:
            new, target = new.reshape(-1, starts[1]), target.reshape(-1, starts[1])
            scales = scales[:, None]
        np.multiply(new, scales, out=target)
        self._count = len(norms)
        return starts, rows, self._values, centres.astype(self._values.dtype)
