"""The model that coordinate descent minimises. It is quick unless it is ill-conditioned."""

from typing import ClassVar

import numpy as np

from problems.data.inputs import Array
from workbench import costs
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.native.newton.anderson import Anderson
from workbench.backends.native.newton.gradients import Gradient
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.rows import NO_HESSIANS, NO_INDICES, ModelRows
from workbench.backends.native.newton.steps import USEFUL_DAMPING, Model
from workbench.backends.native.newton.sweeps import SLOW_SWEEPS, minimise_models

# A model gets the sweeps that cost as much as solving its batch by factorisation, within these.
FEWEST_SWEEPS, MOST_SWEEPS = 1000, 30_000
# A step leaves this share of the model's error. Less would be lost in a Hessian that is not exact,
# and an exact one earns a smaller share as the error falls (Dembo, Eisenstat and Steihaug 1982).
FORCING, EXACT_FORCING = 0.03, 1e-3
ROUNDED_UP = 1 + 1e-6  # so that single precision leaves a difference of curvatures positive


class Swept(Model):
    """For one batch of lambdas."""

    widest_ratio: ClassVar[float] = 8.0  # of its first lambda to its last
    foresees: ClassVar[bool] = False  # whether a batch had best start from the solution before it
    reads_eta: ClassVar[bool] = False  # of every point, at each step

    def __init__(self, objective: Objective, precision: float, deadline: Deadline) -> None:
        super().__init__(objective, precision, deadline)
        k, penalty = len(objective.predictors), objective.penalty
        starts = np.arange(k + 1)
        if not penalty.is_polyhedral:
            starts = np.diff(penalty.blocks, prepend=-1, append=-1).nonzero()[0]
        self._groups = starts, np.ones(k), np.array(penalty.unbounded.l1_shares)
        self._widest = 1 if penalty.is_polyhedral else int(np.diff(starts).max(initial=1))
        self._terms = tuple(map(np.array, penalty.terms))
        self._lists = np.empty((5, k), np.int64), np.zeros(k + 1, bool)
        self._anderson = Anderson(penalty, objective.predictors.norms)
        self._is_tiny = objective.predictors.is_tiny
        self._unsettled = 0  # sweeps since a model was last minimised within its turn
        self._patience: float = MOST_SWEEPS
        self._memory: tuple[Array, ...] = ()

    def hold_at_zero(self, coordinates: Array) -> None:
        """Steps then leave them there. Errors are still those of the whole problem."""
        self._terms[2][coordinates] = self._terms[3][coordinates] = 0.0

    def gradient(self, x: Array) -> Gradient:
        gradients = self.objective.gradients
        if len(x) > 1 and gradients.has_kernel and minimise_models.runs_compiled(self._is_tiny):
            return gradients.by_kernel(x, self.reads_eta)
        return gradients.by_numpy(x)

    @property
    def _has_stalled(self) -> bool:
        return self._unsettled >= self._patience

    def _prepare(
        self, rows: ModelRows, lams: Array, shares: Array, changes: int, curvatures: int = 0
    ) -> None:
        """The two counts are the lengths of the state's `change`, and `curvature` with `factor`."""
        k, width = len(rows.norms), (lanes.WIDTH,) * (len(lams) > 1)
        self._rows, self._lams = rows, np.concatenate([lams[:, None], shares], axis=1)
        if not self._memory:
            self._memory = (
                *lanes.empty((6 * k + 3 + 3 * self._widest,), width, np.float64),
                *lanes.empty((curvatures + 2 * changes,), width, np.float32),
            )
            self._plain = tuple(each.reshape(len(each), -1) for each in self._memory)
            price = costs.sweep(int((rows.ends - rows.starts).sum()), k, len(rows.indices) > 0)
            by_factors = len(lams) * costs.ROUNDS * (costs.ROUND + costs.cholesky(k))
            self._patience = min(max(by_factors / price, FEWEST_SWEEPS), MOST_SWEEPS)
            self._most = int(min(max(costs.TURN / price, SLOW_SWEEPS), self._patience / 4))

    def _swept(
        self, x: Array, q: Array, allowed: Array, forcing: float, curvature: Array | None = None
    ) -> Array:
        curvature = np.empty((len(x), 0)) if curvature is None else curvature
        goal = x.copy()
        given = goal, q, allowed, self._lams, curvature
        setting = self._rows, self._terms, self._groups, given, self._memory, self._plain
        sweeps = minimise_models(self._is_tiny, *setting, self._lists, forcing, self._most)
        self._unsettled = (self._unsettled + sweeps) * (sweeps == self._most)
        self.objective.predictors.drop_idle_intercept(goal)
        return goal

    def _mixed(self, at: Points, goal: Array, damping: Array) -> Array:
        if damping.max() > USEFUL_DAMPING:  # a step has just been shortened
            self._anderson.forget()
        return self._anderson.mixed(at.x, goal, at.errors > 1, self._is_tiny)


class OwnCurvatures(Swept):
    """Sweeps read the columns, and each point weighs the rows by its own curvature."""

    reads_eta = True

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._has_stalled:
            return None
        loss, count, size = self.objective.loss, len(at.x), at.eta[0].size
        parts, diagonal = loss.hessian_by_row(at.eta), self.least_curvature(at.residuals, damping)
        if parts is None:
            diagonal += loss.curvature(at.eta)
            curvature, height = np.multiply(diagonal, loss.weights, order="C"), 0
        else:
            curvature, height = np.empty((count, 2, *loss.shape)), len(loss.weights)
            diagonal += parts[0] * ROUNDED_UP
            np.multiply(diagonal, loss.weights, out=curvature[:, 0])
            np.multiply(parts[1], np.sqrt(loss.weights), out=curvature[:, 1])
        given, curvature = (at.x, at.correlations, at.allowed), curvature.reshape(count, -1)
        if not self._memory:
            rows, shares = self._columns(height), np.ones((count, 1))
            self._prepare(rows, at.lams, shares, size + height, curvature.shape[1])
        if parts is None and not loss.has_diagonal_hessian:
            return self._mixed(at, self._swept(*given, FORCING, curvature), damping)
        forcing = min(max(at.errors.max() * self.precision, EXACT_FORCING), FORCING)
        return self._swept(*given, forcing, curvature)

    def _columns(self, height: int) -> ModelRows:
        predictors = self.objective.predictors
        columns, places, n = predictors.columns, predictors.places, predictors.design.n
        if isinstance(columns, np.ndarray):
            source, indices, starts = columns.ravel(), NO_INDICES, np.arange(0, columns.size + 1, n)
        else:
            source, starts = columns.data, columns.indptr.astype(np.int64)
            indices = columns.indices.astype(np.int32, copy=False)
        layout = indices, starts[places], starts[places + 1], n * predictors.outputs, places
        copy, unit = np.empty(len(source), np.float32), self.objective.unit
        return ModelRows(source, NO_HESSIANS, copy, *layout, predictors.norms, unit, height)
