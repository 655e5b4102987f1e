"""The loss's gradient on a working set: by a kernel for lanes of points, and else by NumPy."""

from typing import Any, NamedTuple

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from workbench.backends import lanes
from workbench.backends.compiled import Kernel
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.newton.residuals import KERNELS
from workbench.backends.native.newton.trips import BLOCK, Trip

NO_COLUMNS, NO_VALUES = np.empty((0, 0)), np.empty(0)


class Gradient(NamedTuple):
    """A row for each point. The next evaluation may overwrite the last two."""

    correlations: Array
    squares: Array  # the residuals' mean squares
    residuals: Array
    eta: Array | None  # if it was kept


class Gradients:
    def __init__(self, predictors: Predictors) -> None:
        self.predictors, self.loss = predictors, predictors.loss
        self.has_kernel = type(self.loss) in KERNELS
        self._layout = -1, False  # the arguments from which the trip was made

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
        (count, k), (kernel, given) = x.shape, self._kernel
        if self._layout != (k, keeps_eta):
            self._layout, self._trip = (k, keeps_eta), self._new_trip(k, keeps_eta)
        trip, shape = self._trip, (count, *self.loss.shape)
        lanes.as_rows(trip.x)[:count, :k], trip.correlations[:] = x, 0.0
        kernel(False, trip, given)
        sums = lanes.as_rows(trip.correlations)[:count]
        if not np.isfinite(squares := sums[:, -1].copy()).all():  # the loss itself may go further
            return self.by_numpy(x)
        residuals = lanes.as_rows(trip.residuals)[:count].reshape(shape)
        eta = lanes.as_rows(trip.eta)[:count].reshape(shape) if keeps_eta else None
        return Gradient(sums[:, :k].copy(), squares, residuals, eta)

    @cached_property
    def _kernel(self) -> tuple[Kernel, Any]:
        kernel, read = KERNELS[type(self.loss)]
        return kernel, read(self.loss)

    def _new_trip(self, k: int, keeps_eta: bool) -> Trip:
        offset = self.loss.plus_offset(np.zeros(self.loss.shape)).ravel()
        x, sums = lanes.zeros((k + 1, k + 2), lanes.PAIR, float)
        by_row = lanes.empty((len(offset), len(offset) * keeps_eta, BLOCK), lanes.PAIR, float)
        weights = np.array(self.loss.weights)  # writable, so that there is one type to compile for
        return Trip._make((*self._laid_out(), offset, weights, x, sums, *by_row))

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
