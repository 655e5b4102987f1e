"""From gaps to verdicts, for many points at once."""

from functools import partial

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.points import Points, forgiven_rounding, predictor_rounding
from workbench.certificates.certificate import FEASIBLE


class Verdicts:
    """`optimal`, and the figures behind it, with an entry for each point.

    `gap` is proven for the best intercepts. If others are `given`, what they cost is added.
    """

    def __init__(
        self, points: Points, gap: Array, dual: Dual, given: Array | None, tol: float
    ) -> None:
        self.objective, self.gap, self.feasibility = points.objective, gap, points.infeasibility()
        self.rounding = 8 * EPS * points.objective + points.loss_rounding
        if points.loss.power is None:  # the gap is that of eta as it was rounded
            moved = predictor_rounding(points.form, points.A, points.fitted.coefs)
            self.rounding = self.rounding + moved / 4 * points.fitted.dual_norms
        if points.limit is not None:
            self.rounding = self.rounding + 2 * points.limit.gap_rounding(dual.z)
        self.intercepts, self.intercept_error = points.fitted.intercepts, np.zeros(len(gap))
        if points.loss.intercept:
            self._count_intercepts(points, given)
        gap, whole = np.fmin(self.gap, self.objective), np.maximum(self.objective, points.floor)
        is_close = (gap <= tol * points.stake) & (gap + 4 * EPS * self.objective <= tol * whole)
        self.optimal = is_close & (self.feasibility <= FEASIBLE) & (self.objective < np.inf)
        if points.form.coupling is not None:
            added, most = points.coupling_rounding(dual.multipliers)
            self.objective, self.rounding = self.objective + added, self.rounding + most
        self.gap = np.fmin(gap + self.rounding, self.objective)  # no objective is negative

    def _count_intercepts(self, points: Points, given: Array | None) -> None:
        """Add what they cost by lying further from the best ones than rounding explains."""
        design, loss, fitted = points.form.design, points.loss, points.fitted
        coefs, shape = fitted.coefs, fitted.intercepts.shape
        self.intercepts = loss.location + fitted.intercepts
        size = np.abs(loss.location + loss.null_intercept).max()
        if design.matrix is not design.X:
            shifts = np.tile(design.means - design.centres, points.A.outputs)
            self.intercepts = loss.conventional(self.intercepts - coefs.times(shifts, shape))
            size += np.abs(coefs.values) @ np.abs(shifts[coefs.used])
        rounding = 16 * EPS * size + forgiven_rounding(points.form, points.A, coefs)
        rounding = (rounding + np.zeros(shape[::-1])).T
        cost = partial(loss.intercept_cost, fitted.eta, fitted.losses)
        error = 0 * rounding if given is None else loss.conventional(given) - self.intercepts
        worst = np.maximum(cost(error + rounding), cost(error - rounding))
        if given is None:
            self.rounding = self.rounding + worst
            return
        error *= ~(np.abs(error) <= rounding)
        extra = cost(error)
        self.rounding = self.rounding + np.fmax(worst - extra, 0.0)
        self.objective, self.gap, self.intercepts = self.objective + extra, self.gap + extra, given
        error = np.abs(error).reshape(len(extra), -1).max(axis=1) / (loss.unit or 1.0)
        if points.limit is not None:  # there the intercept is constrained, not chosen
            limited = points.limit.infeasibility(error * (loss.unit or 1.0))
            self.intercept_error = error * (limited > self.feasibility)
            self.feasibility = np.maximum(self.feasibility, limited)
        else:  # where the best intercept is not unique, a distance from it need be no error
            self.intercept_error = error * (extra > 0)
