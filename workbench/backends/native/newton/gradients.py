"""The loss's gradient on a working set: by a kernel for lanes of points, and else by NumPy."""

from typing import Any, NamedTuple

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from workbench.backends import lanes
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.newton.residuals import KERNELS
from workbench.backends.native.newton.trips import BLOCK, Trip

NO_COLUMNS, NO_VALUES = np.empty((0, 0)), np.empty(0)


class Gradient(NamedTuple):
    """A row for each point."""

    correlations: Array
    squares: Array  # the residuals' mean squares
    residuals: Array
    eta: Array | None  # if it was kept


class Gradients:
    def __init__(self, predictors: Predictors) -> None:
        self.predictors, self.loss = predictors, predictors.loss
        self.has_kernel = type(self.loss) in KERNELS
        self._columns: tuple[Array, ...] = ()

    def by_numpy(self, x: Array) -> Gradient:
        loss, predictors = self.loss, self.predictors
        eta = predictors.eta(x)
        residuals = loss.residual(eta)
        weighted, share = residuals, loss.weights[0]  # equal weights can wait for the sums
        if predictors.design.is_weighted:
            weighted, share = residuals * loss.weights, 1.0
        squares = np.vecdot(weighted.reshape(len(x), -1), residuals.reshape(len(x), -1))
        return Gradient(share * predictors.correlations(weighted), share * squares, residuals, eta)

    def by_kernel(self, x: Array, keeps_eta: bool) -> Gradient:
        (count, k), (kernel, given, offset, weights) = x.shape, self._setting
        if not self._columns or len(self._columns[1]) != k + 1:
            self._columns = self._laid_out()
        small = lanes.zeros((k + 1, k + 2, BLOCK), lanes.PAIR, float)
        large = lanes.empty((len(offset), len(offset) * keeps_eta), lanes.PAIR, float)
        lanes.as_rows(small[0])[:count, :k] = x
        kernel(False, Trip(*self._columns, offset, weights, *small[:2], *large, small[2]), given)
        sums, shape = lanes.as_rows(small[1])[:count], (count, *self.loss.shape)
        if not np.isfinite(sums).all():  # the loss's own formulas may go further
            return self.by_numpy(x)
        residuals, eta = (lanes.as_rows(each)[:count] for each in large)
        eta = eta.reshape(shape) if keeps_eta else None
        return Gradient(sums[:, :k].copy(), sums[:, -1], residuals.reshape(shape), eta)

    @cached_property
    def _setting(self) -> tuple[Any, Any, Array, Array]:
        loss, (kernel, read) = self.loss, KERNELS[type(self.loss)]
        offset = loss.plus_offset(np.zeros(loss.shape)).ravel()
        return kernel, read(loss), offset, np.array(loss.weights)

    def _laid_out(self) -> tuple[Array, ...]:
        """The first fields of a `Trip`."""
        predictors, k = self.predictors, len(self.predictors)
        places = np.append(predictors.places, 0)
        if not isinstance(predictors.columns, np.ndarray):
            rows = predictors.by_row
            indices = rows.indices.astype(np.uint32), rows.indptr.astype(np.uint32)
            return NO_COLUMNS, places, rows.data, *indices
        counts = np.bincount(predictors.outputs, minlength=predictors.K)
        owners = np.append(predictors.outputs, np.arange(predictors.K).repeat(-counts % 4))
        coordinates = owners.argsort(kind="stable").clip(max=k).astype(np.uint32)
        starts = np.append(0, (counts + -counts % 4).cumsum()).astype(np.uint32)
        return predictors.columns, places, NO_VALUES, coordinates, starts
