"""The model that coordinate descent minimises. It is quick unless it is ill-conditioned."""

from typing import ClassVar

import numpy as np

from problems.data.inputs import Array
from workbench import costs
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.native.newton.anderson import Anderson
from workbench.backends.native.newton.gradients import Gradient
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
MOST_DRAWS = 8
SLOW = 0.6  # a step that leaves more of the error calls for a new Hessian


class Swept(Model):
    span: ClassVar[float]  # the most that a batch's first lambda may be, as a multiple of its last
    reads_eta: ClassVar[bool] = False  # of every point, at each step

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

    def gradient(self, x: Array) -> Gradient:
        gradients = self.objective.gradients
        is_compiled = not self._is_tiny or minimise_models._is_worth_waiting_for()
        if len(x) > 1 and gradients.has_kernel and is_compiled:
            return gradients.by_kernel(x, self.reads_eta)
        return gradients.by_numpy(x)

    def _prepare(self, rows: Rows, count: int, size: int, curvatures: int = 0) -> None:
        """`size` is the length of the kernel's `change`."""
        k, width = len(self.objective.predictors), lanes.PAIR * (count > 1)
        (doubles,) = lanes.empty((6 * k + 1,), width, np.float64)
        singles = lanes.zeros((2 * size, curvatures), width, np.float32)
        self._memory = lanes.as_rows(doubles).T, doubles, *singles
        price = costs.sweep(int((rows.ends - rows.starts).sum()), k, len(rows.indices) > 0)
        self._most = int(min(max(costs.TURN / price, PATIENCE), MOST_SWEEPS / 4))
        self._rows = rows

    def _swept(self, lams: Array, x: Array, q: Array, allowed: Array, forcing: float) -> Array:
        given = x.copy(), q, allowed, lams[:, None].copy()
        setting = self._rows, self._terms, self._groups, given, self._memory
        sweeps = minimise_models(self._is_tiny, *setting, forcing, self._most)
        self._unsettled = (self._unsettled + sweeps) * (sweeps == self._most)
        self.objective.predictors.drop_idle_intercept(given[0])
        return given[0]

    def _mixed(self, at: Points, goal: Array, damping: Array) -> Array:
        if damping.max() > USEFUL_DAMPING:  # a step has just been shortened
            self._anderson.forget()
        # A solved point's steps are rounding, which mixing would magnify where the loss is flat.
        return np.where(at.errors[:, None] > 1, self._anderson.mixed(at.x, goal), goal)


class OwnCurvatures(Swept):
    """Sweeps read the columns, and each point weighs the rows by its own curvature."""

    span, reads_eta = 8.0, True  # further off, the warm starts are poor

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._unsettled >= MOST_SWEEPS:
            return None
        loss, count = self.objective.loss, len(at.x)
        parts, height = loss.hessian_by_row(at.eta), 0
        if parts is None:
            curvatures = [self.curvature(at, damping) * loss.weights]
        else:
            diagonal = parts[0] * ROUNDED_UP + self.least_curvature(at.residuals, damping)
            curvatures = [diagonal * loss.weights, parts[1] * np.sqrt(loss.weights)]
            height = len(loss.weights)
        size = at.eta[0].size
        if not self._memory:
            self._prepare(self._columns(height), count, size + height, size * len(curvatures))
        own = lanes.as_rows(self._memory[-1])
        for place, curvature in enumerate(curvatures):
            own[:count, place * size : (place + 1) * size] = curvature.reshape(count, -1)
        own[count:] = own[count - 1]
        given = at.lams, at.x, at.correlations, at.allowed
        if parts is None and not loss.has_diagonal_hessian:
            return self._mixed(at, self._swept(*given, FORCING), damping)
        forcing = min(max(at.errors.max() * self.precision, EXACT_FORCING), FORCING)
        return self._swept(*given, forcing)

    def _columns(self, height: int) -> Rows:
        predictors = self.objective.predictors
        columns, places, n = predictors.columns, predictors.places, predictors.design.n
        if isinstance(columns, np.ndarray):
            source, indices, starts = columns.ravel(), NO_INDICES, np.arange(0, columns.size + 1, n)
        else:
            source, starts = columns.data, columns.indptr.astype(np.int64)
            indices = columns.indices.astype(np.int32, copy=False)
        layout = indices, starts[places], starts[places + 1], n * predictors.outputs, places
        copy, unit = np.empty(len(source), np.float32), predictors.loss.unit or 1.0
        return Rows(source, NO_HESSIAN, copy, *layout, predictors.norms, unit, height)


class SharedHessian(Swept):
    """Sweeps read the Hessian at one of the points, which the others scale to their own size."""

    span = 3.0  # near separation the curvature is in proportion to lambda
    _errors: Array | None = None
    _draws = 0

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._unsettled >= MOST_SWEEPS:
            return None
        if self._errors is None or (at.errors > np.maximum(SLOW * self._errors, 1)).any():
            # With a Hessian for each lambda by now, each had better have its own factor.
            if self._draws >= MOST_DRAWS and costs.cholesky(at.x.shape[1]) < costs.ROUND:
                return None
            self._draws += 1
            self._draw(at, damping)
        self._errors, scales = at.errors, self._scales[:, None]
        given = at.lams / self._scales, at.x, at.correlations / scales, at.allowed / scales
        forcing = EXACT_FORCING if at.residuals[0].size > TALL * at.x.shape[1] else FORCING
        return self._mixed(at, self._swept(*given, forcing), damping)

    def _draw(self, at: Points, damping: Array) -> None:
        predictors, unsolved = self.objective.predictors, (at.errors > 1).nonzero()[0]
        loss, k, middle = predictors.loss, len(predictors), unsolved[len(unsolved) // 2]
        # The mean curvature changes smoothly, so the ends and the middle stand for every point.
        some = sorted({0, middle, len(damping) - 1})
        eta, least = at.eta_of(some), self.least_curvature(at.residuals[some], damping[some])
        logs = np.log(loss.average(loss.curvature(eta) + least) + 1e-300)
        sizes, place = np.exp(np.interp(np.arange(len(damping)), some, logs)), some.index(middle)
        hessian = rough_hessian(predictors, eta[place], least[place])
        floor = 1e-14 * sizes[middle] * predictors.norms**2  # a flat coordinate is all rounding
        norms = np.sqrt(np.maximum(hessian.diagonal(), floor))
        layout = np.zeros(k, np.int64), np.full(k, k), np.zeros(k, np.int64), np.empty(k, np.int64)
        copy, unit = np.empty(k * k + k, np.float32), loss.unit or 1.0
        rows = Rows(np.empty(0), hessian, copy, NO_INDICES, *layout, norms, unit, 0)
        self._prepare(rows, len(damping), k)
        self._scales = sizes / sizes[middle]
        self._anderson.forget()
