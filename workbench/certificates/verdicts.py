"""From gaps to verdicts, for many points at once."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from problems.data import EPS
from problems.estimator import StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from workbench.certificates.certificate import FEASIBLE, Certificate
from workbench.certificates.duality import Finding, Points
from workbench.certificates.uniqueness import decide_uniqueness

INTERCEPT = -1  # as a worst column


class Figures:
    """All that the certificates of these points will say, an array for each field."""

    def __init__(
        self,
        problem: StandardEstimator,
        points: Points,
        finding: Finding,
        intercepts: Array | None,
        tol: float,
        multipliers: Array | None = None,
    ) -> None:
        self.problem, self.tol, self.multipliers = problem, tol, multipliers
        self.values, self.coefs = points.values, points.residuals.coefs
        self.objective, self.rounding = points.objective, 8 * EPS * points.objective
        self.gap, self.feasibility = finding.gap, points.infeasibility()
        self.stationarity, self.worst_column = finding.stationarity, finding.worst_column
        self.complementarity, self.radius = finding.complementarity, points.norm
        self.penalty = finding.level if points.form.role is Role.RADIUS else points.values
        if points.form.ridge is not None:
            self.radius = np.abs(self.coefs.values) @ points.problem.l1_weights[self.coefs.used]
        if intercepts is not None and problem.intercept:
            self._count_intercepts(points, intercepts)
        gap, whole = np.fmin(self.gap, self.objective), np.maximum(self.objective, points.floor)
        self.is_close = (gap <= tol * points.scale) & (
            gap + 4 * EPS * self.objective <= tol * whole
        )
        if points.form.rows is not None:
            added, most = points.row_rounding(multipliers)
            self.objective, self.rounding = self.objective + added, self.rounding + most
        self.gap = np.fmin(self.gap + self.rounding, self.objective)  # no objective is negative

    def verdicts(self) -> "list[Verdict]":
        optimal = self.is_close & (self.feasibility <= FEASIBLE) & (self.objective < np.inf)
        return [Verdict(passed, self, k) for k, passed in enumerate(optimal.tolist())]

    def _count_intercepts(self, points: Points, intercepts: Array) -> None:
        """Add what they cost by lying further from the best ones than rounding explains."""
        data, loss, used = points.data, points.form.loss, self.coefs.used
        size = np.abs(self.coefs.values) @ (np.abs(data.means[used]) + data.norms[used])
        rounding = 16 * EPS * (size + (abs(data.y_mean) + data.y_norm))
        if loss is Loss.SQUARES:
            self.rounding = self.rounding + points.loss(rounding)
        distance = np.abs(intercepts - points.residuals.intercepts)
        if np.count_nonzero(distance <= rounding) == len(distance):
            return
        error = np.maximum(distance - rounding, 0.0)
        extra = points.loss(error)
        if loss is Loss.ROOT:
            extra = error**2 / (np.hypot(points.r_norm, error) + points.r_norm + 1e-300)
        self.objective, self.gap = self.objective + extra, self.gap + extra
        error /= data.y_norm or 1.0
        self.worst_column = np.where(error > self.stationarity, INTERCEPT, self.worst_column)
        self.stationarity = np.maximum(self.stationarity, error)
        if loss is Loss.NONE:  # there the intercept is constrained, not chosen
            self.feasibility = np.maximum(self.feasibility, error)


@dataclass
class Verdict:
    """The decision on one point. Its `Certificate` is only a record, which few paths ever read."""

    optimal: bool
    figures: Figures
    point: int

    def certificate(self) -> Certificate:
        of, k = self.figures, self.point
        stationarity, j = of.stationarity.item(k), of.worst_column.item(k)
        name = "intercept" if j == INTERCEPT else of.problem.data.name(j)
        return Certificate(
            optimal=self.optimal,
            gap=of.gap.item(k),
            objective=of.objective.item(k),
            tol=of.tol,
            stationarity=stationarity,
            feasibility=of.feasibility.item(k),
            complementarity=of.complementarity.item(k),
            worst_column=name if stationarity else None,
            penalty=of.penalty.item(k),
            radius=of.radius.item(k),
            rounding=min(of.rounding.item(k), of.gap.item(k)),
            _uniqueness=partial(
                decide_uniqueness, of.problem, of.values.item(k), of.coefs, k, of.multipliers
            ),
        )
