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

NO_INDICES, NO_HESSIANS = np.empty(0, np.int32), np.empty((0, 0, 0), np.float32)
MOST_SWEEPS = 1000  # on one model: about the price of solving a batch by factorisation
# A step leaves this share of the model's error. Less would be lost in a Hessian that is not exact,
# and an exact one earns a smaller share as the error falls (Dembo, Eisenstat and Steihaug 1982).
FORCING, EXACT_FORCING = 0.03, 1e-3
TALL = 4  # rows for each coordinate, from which more sweeps cost less than the steps they save
ROUNDED_UP = 1 + 1e-6  # so that single precision leaves a difference of curvatures positive
TALL_FORCING = 1e-2
MOST_DRAWS = 8
SLOW = 0.6  # a step that leaves more of the error calls for a new Hessian


class Swept(Model):
    span: ClassVar[float]  # the most that a batch's first lambda may be, as a multiple of its last
    ends_unseen = True
    width: ClassVar[int] = 2 * lanes.WIDTH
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

    def _prepare(self, rows: Rows, lams: Array, shares: Array, size: int, given: int = 0) -> None:
        """`size` is the length of the kernel's `change`, and `given` that of its curvatures."""
        k, width = len(self.objective.predictors), (lanes.WIDTH,) * (len(lams) > 1)
        self._rows, self._lams = rows, np.hstack([lams[:, None], shares])
        self._memory = (
            *lanes.empty((6 * k + self._lams.shape[1],), width, np.float64),
            *lanes.empty((given + 2 * size,), width, np.float32),
        )
        self._plain = tuple(each.reshape(len(each), -1) for each in self._memory)
        price = costs.sweep(int((rows.ends - rows.starts).sum()), k, len(rows.indices) > 0)
        self._most = int(min(max(costs.TURN / price, PATIENCE), MOST_SWEEPS / 4))

    def _swept(
        self, x: Array, q: Array, allowed: Array, forcing: float, curvature: Array | None = None
    ) -> Array:
        curvature = np.empty((len(x), 0)) if curvature is None else curvature
        given = x.copy(), q, allowed, self._lams, curvature
        setting = self._rows, self._terms, self._groups, given, self._memory, self._plain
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
            shares = np.ones((count, 1))
            self._prepare(
                self._columns(height), at.lams, shares, size + height, size * len(curvatures)
            )
        curvature = np.empty((count, len(curvatures), *loss.shape))
        np.stack(curvatures, axis=1, out=curvature)
        given, curvature = (at.x, at.correlations, at.allowed), curvature.reshape(count, -1)
        if parts is None and not loss.has_diagonal_hessian:
            return self._mixed(at, self._swept(*given, FORCING, curvature), damping)
        forcing = min(max(at.errors.max() * self.precision, EXACT_FORCING), FORCING)
        return self._swept(*given, forcing, curvature)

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
        return Rows(source, NO_HESSIANS, copy, *layout, predictors.norms, unit, height)


class SharedHessian(Swept):
    """Sweeps read the Hessian at the middle point, which the others scale to their own size."""

    width, span = lanes.WIDTH, 2.0  # near separation the curvature is in proportion to lambda
    _errors: Array | None = None
    _draws = 0

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._unsettled >= MOST_SWEEPS:
            return None
        if self._is_stale(at):
            # With a Hessian for each lambda by now, each had better have its own factor.
            if self._draws >= MOST_DRAWS and costs.cholesky(at.x.shape[1]) < costs.ROUND:
                return None
            self._take(at.lams, *self._drawn(at, damping))
        self._errors, is_tall = at.errors, at.residuals[0].size > TALL * at.x.shape[1]
        forcing = TALL_FORCING if is_tall and not at.is_one_point else FORCING
        return self._mixed(at, self._swept(at.x, at.correlations, at.allowed, forcing), damping)

    def _is_stale(self, at: Points) -> bool:
        return self._errors is None or bool((at.errors > np.maximum(SLOW * self._errors, 1)).any())

    def _drawn(self, at: Points, damping: Array) -> tuple[list[Array], Array]:
        """Hessians, and each point's shares of them."""
        predictors, unsolved = self.objective.predictors, (at.errors > 1).nonzero()[0]
        loss, middle = predictors.loss, unsolved[len(unsolved) // 2]
        # The mean curvature changes smoothly, so the ends and the middle stand for every point.
        some = sorted({0, middle, len(damping) - 1})
        eta, least = at.eta_of(some), self.least_curvature(at.residuals[some], damping[some])
        logs, own = np.log(loss.average(loss.curvature(eta) + least) + 1e-300), some.index(middle)
        shares = np.exp(np.interp(np.arange(len(damping)), some, logs) - logs[own])
        return [rough_hessian(predictors, eta[own], least[own], self._is_tiny)], shares[:, None]

    def _take(self, lams: Array, drawn: list[Array], shares: Array) -> None:
        predictors, hessians = self.objective.predictors, np.array(drawn)
        k, squares = len(predictors), predictors.norms**2
        diagonals = hessians.reshape(len(drawn), -1)[:, :: k + 1]
        # A flat coordinate is all rounding.
        np.maximum(diagonals, 1e-14 * (diagonals / squares).max() * squares, out=diagonals)
        norms = np.sqrt(diagonals.max(axis=0), dtype=float)
        layout = np.zeros(k, np.int64), np.full(k, k), np.zeros(k, np.int64), np.full(k, -1)
        copy, unit = np.empty(hessians.size + k, np.float32), predictors.loss.unit or 1.0
        rows = Rows(np.empty(0), hessians, copy, NO_INDICES, *layout, norms, unit, 0)
        self._prepare(rows, lams, shares, k)
        self._draws += 1
        self._anderson.forget()


class BlendedHessians(SharedHessian):
    """Each point's Hessian is on the line between those at the first and the last.

    That doubles the price of a sweep, and saves steps. The line is in lambda, in which the
    coefficients are linear near the empty model, and the curvature is near separation.
    """

    width, span = 2 * lanes.WIDTH, 3.0
    _at_start: list[Array] | None = None

    def _is_stale(self, at: Points) -> bool:
        return self._at_start is not None or super()._is_stale(at)

    def _drawn(self, at: Points, damping: Array) -> tuple[list[Array], Array]:
        known, self._at_start = self._at_start or [], None
        first, last = (at.errors > 1).nonzero()[0][[0, -1]].tolist()
        ends = [first] if at.is_one_point else sorted({0 if known else first, last})
        new, hessians = ends[len(known) :], list(known)
        least = self.least_curvature(at.residuals[new], damping[new])
        for each in zip(at.eta_of(new), least, strict=True):
            hessians.append(rough_hessian(self.objective.predictors, *each, self._is_tiny))
        if at.is_one_point:
            self._at_start = hessians
        if len(ends) == 1:
            return hessians, np.ones((len(at.lams), 1))
        share = np.interp(at.lams, at.lams[ends[::-1]], [0.0, 1.0])
        return hessians, np.stack([share, 1 - share], axis=1)
