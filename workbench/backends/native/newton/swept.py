"""The model that coordinate descent minimises. It is quick unless it is ill-conditioned."""

from typing import ClassVar

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from workbench import costs
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.native.newton.anderson import Anderson
from workbench.backends.native.newton.hessians import rough_hessian
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.steps import USEFUL_DAMPING, Model
from workbench.backends.native.newton.sweeps import PATIENCE, Rows, minimise_models

NO_INDICES, NO_HESSIAN = np.empty(0, np.int32), np.empty((0, 0), np.float32)
MOST_SWEEPS = 1000  # on one model: about the price of solving a batch by factorisation
# A step leaves this share of the model's error. Less would be lost in a Hessian that is not exact,
# and an exact one earns a smaller share as the error falls (Dembo, Eisenstat and Steihaug 1982).
FORCING, EXACT_FORCING = 0.03, 1e-3
TALL = 4  # rows for each coordinate, from which more sweeps cost less than the steps they save
ROUNDED_UP = 1 + 1e-6  # so that single precision leaves a difference of curvatures positive
SLOW = 0.6  # a step that leaves more of the error calls for a new Hessian


class Swept(Model):
    width: ClassVar[int]  # the most lambdas that it takes at once
    span: ClassVar[float]  # and the most that the first may be, as a multiple of the last

    def __init__(
        self, objective: Objective, precision: float, deadline: Deadline, is_tiny: bool
    ) -> None:
        super().__init__(objective, precision, deadline)
        k, penalty = len(objective.predictors), objective.penalty
        starts = np.arange(k + 1)
        if not penalty.is_polyhedral:
            starts = np.diff(penalty.blocks, prepend=-1, append=-1).nonzero()[0]
        self._groups = starts, np.ones(k), np.array(penalty.unbounded.l1_shares)
        self._terms = tuple(map(np.array, penalty.terms))
        self._anderson = Anderson(penalty, objective.predictors.norms)
        self._is_tiny, self._unsettled = is_tiny, 0
        self._memory: tuple[Array, ...] = ()

    def _swept(self, rows: Rows, given: tuple[Array, ...], forcing: float, size: int) -> Array:
        """`size` is the length of the kernel's `change`."""
        (count, k), n = given[1].shape, given[4].shape[1]
        if not self._memory:
            width = (lanes.WIDTH,) * (count > 1)
            self._memory = (
                *lanes.zeros((6 * k + 1,), width, np.float64),
                *lanes.zeros((n + 2 * size,), width, np.float32),
            )
        setting = rows, self._terms, self._groups, given, self._memory
        price = costs.sweep(int((rows.ends - rows.starts).sum()), k, len(rows.indices) > 0)
        most = int(min(max(costs.TURN / price, PATIENCE), MOST_SWEEPS / 4))
        sweeps = minimise_models(self._is_tiny, *setting, forcing, most)
        self._unsettled = (self._unsettled + sweeps) * (sweeps == most)
        self.objective.predictors.drop_idle_intercept(given[1])
        return given[1]

    def _mixed(self, at: Points, goal: Array, damping: Array) -> Array:
        if damping.max() > USEFUL_DAMPING:  # a step has just been shortened
            self._anderson.forget()
        # A solved point's steps are rounding, which mixing would magnify where the loss is flat.
        return np.where(at.errors[:, None] > 1, self._anderson.mixed(at.x, goal), goal)


class OwnCurvatures(Swept):
    """Sweeps read the columns, and each point weighs the rows by its own curvature."""

    width, span = 4 * lanes.WIDTH, 8.0  # further off, the warm starts are poor

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._unsettled >= MOST_SWEEPS:
            return None
        loss, count = self.objective.loss, len(at.x)
        parts, rows = loss.hessian_by_row(at.eta), self._rows
        if parts is None:
            curvature = (self.curvature(at, damping) * loss.weights).reshape(count, -1)
        else:
            diagonal = parts[0] * ROUNDED_UP + self.least_curvature(at.residuals, damping)
            both = np.hstack([diagonal * loss.weights, parts[1] * np.sqrt(loss.weights)])
            curvature, rows = both.reshape(count, -1), rows._replace(height=len(loss.weights))
        given = at.lams[:, None].copy(), at.x.copy(), at.correlations, at.allowed, curvature
        size = at.eta[0].size + rows.height
        if parts is None and not loss.has_diagonal_hessian:
            return self._mixed(at, self._swept(rows, given, FORCING, size), damping)
        forcing = min(max(at.errors.max() * self.precision, EXACT_FORCING), FORCING)
        return self._swept(rows, given, forcing, size)

    @cached_property
    def _rows(self) -> Rows:
        predictors = self.objective.predictors
        columns, places, n = predictors.columns, predictors.places, predictors.design.n
        if isinstance(columns, np.ndarray):
            source, indices, starts = columns.ravel(), NO_INDICES, np.arange(0, columns.size + 1, n)
        else:
            source, starts = columns.data, columns.indptr.astype(np.int64)
            indices = columns.indices.astype(np.int32, copy=False)
        layout = indices, starts[places], starts[places + 1], n * predictors.outputs, places
        copy, unit = np.empty(len(source), np.float32), predictors.loss.unit or 1.0
        return Rows(source, NO_HESSIAN, copy, *layout, predictors.norms, unit, 0)


class SharedHessian(Swept):
    """Sweeps read the Hessian at one of the points, which the others scale to their own size."""

    width, span = lanes.WIDTH, 2.0  # near separation the curvature is in proportion to lambda
    _errors: Array | None = None
    _draws = 0

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._unsettled >= MOST_SWEEPS:
            return None
        if self._errors is None or (at.errors > np.maximum(SLOW * self._errors, 1)).any():
            # With a Hessian for each lambda by now, each had better have its own factor.
            if self._draws >= self.width and costs.cholesky(at.x.shape[1]) < costs.ROUND:
                return None
            self._draws += 1
            self._draw(at, damping)
        self._errors, scaled = at.errors, (at.lams[:, None], at.correlations, at.allowed)
        lams, correlations, allowed = (each / self._scales for each in scaled)
        given = lams, at.x.copy(), correlations, allowed, np.empty((len(lams), 0))
        k = at.x.shape[1]
        forcing = EXACT_FORCING if at.eta[0].size > TALL * k else FORCING
        return self._mixed(at, self._swept(self._rows, given, forcing, k), damping)

    def _sizes(self, at: Points, damping: Array) -> Array:
        """Each point's mean curvature. It changes smoothly, so the ends stand for all of them."""
        loss, ends = self.objective.loss, slice(None, None, len(damping) - 1 or 1)
        places = np.arange(len(damping))
        curvature, damped = (
            np.exp(np.interp(places, places[ends], np.log(loss.average(each) + 1e-300)))
            for each in (loss.curvature(at.eta[ends]), np.abs(at.residuals[ends]))
        )
        return curvature + damped * damping / (loss.unit or 1.0)

    def _draw(self, at: Points, damping: Array) -> None:
        predictors, unsolved = self.objective.predictors, (at.errors > 1).nonzero()[0]
        loss, k, middle = predictors.loss, len(predictors), unsolved[len(unsolved) // 2]
        sizes = self._sizes(at, damping)
        least = self.least_curvature(at.residuals[middle], damping[middle])
        hessian = rough_hessian(predictors, at.eta[middle], least)
        floor = 1e-14 * sizes[middle] * predictors.norms**2  # a flat coordinate is all rounding
        norms = np.sqrt(np.maximum(hessian.diagonal(), floor))
        layout = np.zeros(k, np.int64), np.full(k, k), np.zeros(k, np.int64), np.empty(k, np.int64)
        copy, unit = np.empty(k * k + k, np.float32), loss.unit or 1.0
        self._rows = Rows(np.empty(0), hessian, copy, NO_INDICES, *layout, norms, unit, 0)
        self._scales = (sizes / sizes[middle])[:, None]
        self._anderson.forget()
