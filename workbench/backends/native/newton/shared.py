"""Models in which the lambdas of a batch share their Hessians, and keep them for several steps."""

import numpy as np

from problems.data.inputs import Array, Matrix
from workbench import costs
from workbench.backends.lanes import WIDTH
from workbench.backends.native.newton.factored import Factored, price
from workbench.backends.native.newton.hessians import rough_hessian
from workbench.backends.native.newton.objective import Points
from workbench.backends.native.newton.rows import NO_INDICES, NO_SOURCE, ModelRows
from workbench.backends.native.newton.swept import FORCING, Swept

SLOW = 0.6  # a step that leaves more of the error calls for a new Hessian
FLAT = 1e-14  # of the curvature: a coordinate with less has only rounding
MOST_RENEWALS = 8  # of the Hessian, after which each lambda gets its own factor if that is cheap


class SharedHessian(Swept):
    """Sweeps read the Hessian at the middle point, which the others scale to their own size."""

    widest_ratio = 2.0  # near separation the curvature is in proportion to lambda
    forcing = FORCING
    _errors: Array | None = None
    _factored: Factored | None = None
    _renewals = 0

    def minimum(self, at: Points, damping: Array) -> Array | None:
        if self._has_stalled:
            return None
        if self._is_stale(at):
            if self._renewals >= MOST_RENEWALS and costs.cholesky(at.x.shape[1]) < costs.ROUND:
                return None
            self._take(at.lams, *self._new_hessians(at, damping))
            self._factored, self._renewals = None, self._renewals + 1
            self._anderson.forget()
        self._errors, goal = at.errors, self._swept(at.x, at.correlations, at.allowed, self.forcing)
        if self._unsettled and self.objective.penalty.is_polyhedral:
            self._finish(at, goal)
        return self._mixed(at, goal, damping)

    def _finish(self, at: Points, goal: Array) -> None:
        """Correct the sweeps' goals. For so small a move, the middle point's Hessian will do."""
        objective, hessians, shares = self.objective, self._rows.hessians, self._lams[:, 1:]
        if self._factored is None:
            middle = np.tensordot(shares[len(shares) // 2], hessians, 1)
            self._factored = Factored(middle, self._terms, self._is_tiny)
        left = at.correlations - (shares.T[..., None] * (goal - at.x) @ hessians).sum(axis=0)
        self._factored.minimise(at.lams, goal, left, objective.loss.null_norm)
        objective.predictors.drop_idle_intercept(goal)
        self._unsettled = 0

    def _is_stale(self, at: Points) -> bool:
        return self._errors is None or bool((at.errors > np.maximum(SLOW * self._errors, 1)).any())

    def _new_hessians(self, at: Points, damping: Array) -> tuple[list[Matrix], Array]:
        """Hessians, and each point's shares of them."""
        loss, unsolved = self.objective.loss, (at.errors > 1).nonzero()[0]
        # The mean curvature changes smoothly, so the ends and the middle stand for every point.
        some = sorted({0, middle := unsolved[len(unsolved) // 2], len(damping) - 1})
        (eta, least), own = self._eta_at(at, damping, some), some.index(middle)
        logs = np.log(loss.average(loss.curvature(eta) + least) + 1e-300)
        shares = np.exp(np.interp(np.arange(len(damping)), some, logs) - logs[own])
        return [self._hessian(eta[own], least[own])], shares[:, None]

    def _hessian(self, eta: Array, least: Array) -> Matrix:
        return rough_hessian(self.objective.predictors, eta, least)

    def _eta_at(self, at: Points, damping: Array, some: list[int]) -> tuple[Array, Array]:
        """At these points, with the least curvature there."""
        eta = self.objective.predictors.eta(at.x[some]) if at.eta is None else at.eta[some]
        return eta, self.least_curvature(at.residuals[some], damping[some])

    def _take(self, lams: Array, formed: list[Array], shares: Array) -> None:
        predictors, hessians = self.objective.predictors, np.array(formed)
        k, squares = len(predictors), predictors.norms**2
        diagonals = hessians.reshape(len(formed), -1)[:, :: k + 1]
        floors = FLAT * (diagonals / squares).max() * squares
        norms = np.sqrt(np.maximum(diagonals, floors, out=diagonals).max(axis=0), dtype=float)
        layout = np.zeros(k, np.int64), np.full(k, k), np.zeros(k, np.int64), np.full(k, -1)
        copy, unit = np.empty(hessians.size + k, np.float32), self.objective.unit
        rows = ModelRows(NO_SOURCE, hessians, copy, NO_INDICES, *layout, norms, unit, 0)
        self._prepare(rows, lams, shares, k)
        if self.objective.penalty.is_polyhedral:  # sweep for as long as that is the cheaper way
            sets = -(-len(lams) // WIDTH)
            sweep = sets * costs.sweep(hessians.size, k, False)
            self._most = min(self._most, int(price(len(lams), k) / sweep) + 4)


class SparseHessian(SharedHessian):
    """For columns that seldom meet in a row, such as those of factors with many levels."""

    def _hessian(self, eta: Array, least: Array) -> Matrix:
        loss = self.objective.loss
        curvature = loss.curvature(eta) + least
        curvature += FLAT * loss.average(curvature)
        return self.objective.predictors.sparse_gram(curvature * loss.weights)

    def _take(self, lams: Array, formed: list[Matrix], shares: Array) -> None:
        predictors, unit = self.objective.predictors, self.objective.unit
        rows = ModelRows.of_gram(formed[0], predictors.places, predictors.outputs, unit)
        self._prepare(rows, lams, shares, len(predictors))

    def _finish(self, at: Points, goal: Array) -> None:
        """A factor would be dense, so the next step's sweeps go on instead."""


class BlendedHessians(SharedHessian):
    """Each point's Hessian is on the line between those at the first and the last.

    That doubles the price of a sweep, and saves steps. The line is in lambda, in which the
    coefficients are linear near the empty model, and the curvature is near separation.
    """

    widest_ratio, foresees, forcing = 3.0, True, FORCING / 5
    _at_start: list[Array] | None = None  # while the last point has yet to be foreseen

    def _is_stale(self, at: Points) -> bool:
        return self._at_start is not None or super()._is_stale(at)

    def _new_hessians(self, at: Points, damping: Array) -> tuple[list[Array], Array]:
        known, unsolved = self._at_start or [], (at.errors > 1).nonzero()[0].tolist()
        ends = [0] if at.is_one_point else sorted({0 if known else unsolved[0], unsolved[-1]})
        new = zip(*self._eta_at(at, damping, ends[len(known) :] or ends), strict=True)
        hessians = [*known, *(self._hessian(*each) for each in new)]
        self._at_start = hessians if at.is_one_point else None
        if len(ends) == 1:
            return hessians[-1:], np.ones((len(at.lams), 1))
        share = np.interp(at.lams, at.lams[ends[::-1]], [0.0, 1.0])
        return hessians, np.column_stack([share, 1 - share])
