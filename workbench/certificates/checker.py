"""Certificates for many answers to one problem: a cheap bound for all, then a closer look."""

from collections.abc import Callable
from functools import partial
from itertools import repeat

import numpy as np

from problems.data import EPS
from problems.estimator import StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from problems.matrices import spans
from workbench.certificates.certificate import FEASIBLE, Certificate
from workbench.certificates.design import Design
from workbench.certificates.dual_search import best_dual, without_unpenalised
from workbench.certificates.duality import Finding, Points
from workbench.certificates.residuals import Coefs, Residuals
from workbench.certificates.uniqueness import decide_uniqueness

FEWEST_POINTS_FOR_GRAM = 8
MOST_CELLS = 1_000_000  # of residuals held at once
MOST_POINTS_SPARSE = 20  # in one batch: more would leave the cache, and loosen the screening


class Checker:
    def __init__(self, problem: StandardEstimator, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self.form, self.data, self.design = problem.form, problem.data, Design(problem.data)

    def certify(
        self,
        values: Array,
        coefs: Coefs,
        intercepts: Array | None,
        multipliers: Array | None = None,
    ) -> list[Certificate]:
        """One certificate per point. Without `intercepts`, the best ones are assumed."""
        count, is_radius = len(values), self.form.role is Role.RADIUS

        def part(which: list[int]) -> tuple[Array, Coefs, Array | None]:
            if len(which) == count:
                return values, coefs, intercepts
            given = None if intercepts is None else intercepts[which]
            return values[which], Coefs.of(coefs.values[which], coefs.used), given

        settled: dict[int, Certificate] = {}
        left = list(range(count))
        for source, most_points in self._sources(count):
            for span in spans(len(left), most_points):
                certificates = self._look_quickly(source, *part(left[span]))
                for k, certificate in zip(left[span], certificates, strict=True):
                    # A slack radius has the multiplier zero, which only the closer look tries.
                    is_slack = is_radius and certificate.radius < values[k] * (1 - FEASIBLE)
                    if certificate.optimal and not is_slack:
                        settled[k] = certificate
            left = [k for k in left if k not in settled]
        for k in left:
            hint = None if multipliers is None else multipliers[k : k + 1]
            settled[k] = self._look_closely(hint, *part([k]))
        return [settled[k] for k in range(count)]

    def _sources(self, points: int) -> list[tuple[Callable[[Design, Coefs], Residuals], int]]:
        """Ways to get residuals for the cheap bound, each with how many points it takes at once."""
        data = self.data
        if self.form.rows is not None:
            return []
        most = MOST_POINTS_SPARSE if data.is_sparse else max(2 * MOST_CELLS // data.d, data.n // 8)
        direct = Residuals.of, min(most, max(MOST_CELLS // data.n, 8))
        has_many = points >= FEWEST_POINTS_FOR_GRAM
        if has_many and data.has_gram and data.is_tall and self.form.loss is Loss.SQUARES:
            return [(Residuals.from_gram, most), direct]
        return [direct]

    def _look_quickly(
        self,
        source: Callable[[Design, Coefs], Residuals],
        values: Array,
        coefs: Coefs,
        intercepts: Array | None,
    ) -> list[Certificate]:
        """With the residual as the dual point, on the columns that matter."""
        residuals, norm = source(self.design, coefs), self.form.norm
        matters = self._matters_anyway(coefs)
        for is_complete in (False, True):
            points = Points(self.problem, self.design, values, residuals, matters.nonzero()[0])
            dual = points.at_residual()
            projected = without_unpenalised(points, dual)
            level = points.level_for(projected)
            if is_complete:  # a radius's level may have risen, which makes no new violator
                break
            violators = dual.correlations.violators(norm, level, matters)
            if projected is not dual:
                violators |= projected.correlations.violators(norm, level, matters)
            if not np.count_nonzero(violators):
                break
            matters |= violators
        finding = points.find(dual, level)
        if projected is not dual:
            finding.gap = points.find(projected, level).gap
        return self._certificates(points, finding, intercepts, None)

    def _matters_anyway(self, coefs: Coefs) -> Array:
        """A mask of the columns that count however weak their correlations are."""
        matters = self.form.norm.weights == 0
        matters[coefs.used if len(coefs.used) else 0] = True  # there is always a worst column
        if self.form.bounds is not None:
            matters |= (self.form.bounds[0] > 0) | (self.form.bounds[1] < 0)
        return self.form.norm.is_in_model(matters)

    def _look_closely(
        self, hint: Array | None, value: Array, coefs: Coefs, intercept: Array | None
    ) -> Certificate:
        point = Points(self.problem, self.design, value, Residuals.of(self.design, coefs))
        dual, best = best_dual(point, hint, self.tol)
        finding = point.find(
            dual if point.r_norm[0] == 0 else point.at_residual(dual.z), best.level
        )
        finding.gap = best.gap
        return self._certificates(point, finding, intercept, dual.z)[0]

    def _certificates(
        self, points: Points, finding: Finding, intercepts: Array | None, multipliers: Array | None
    ) -> list[Certificate]:
        problem, data, form, tol = self.problem, self.data, self.form, self.tol
        objective, gap, feasibility = points.objective, finding.gap, points.infeasibility()
        stationarity, columns = finding.stationarity, finding.worst_column
        coefs = points.residuals.coefs
        if intercepts is not None and data.intercept:
            rounding = self._intercept_rounding(coefs)
            error = np.abs(intercepts - points.residuals.intercepts) - rounding
            if form.loss is Loss.SQUARES:  # counted, but never so as to fail what no double passes
                gap = gap + np.minimum(rounding * rounding / 2, tol / 10 * objective)
            if np.count_nonzero(error := np.maximum(error, 0.0)):
                extra = points.loss(np.hypot(points.r_norm, error)) - points.loss(points.r_norm)
                objective, gap = objective + extra, gap + extra
                error /= data.y_norm or 1.0
                columns = np.where(error > stationarity, -1, columns)
                stationarity = np.maximum(stationarity, error)
                if form.loss is Loss.NONE:  # there the intercept is constrained, not chosen
                    feasibility = np.maximum(feasibility, error)
        gap = np.fmin(gap, objective)  # no objective here is negative
        penalties = finding.level if form.role is Role.RADIUS else points.values
        radii = points.norm
        if form.ridge is not None:
            radii = np.abs(coefs.values) @ problem.l1_weights[coefs.used]

        allowed = tol * np.maximum(objective, points.floor)
        optimal = (feasibility <= FEASIBLE) & (gap <= allowed) & (objective < np.inf)
        worst = [
            (data.name(j) if j >= 0 else "intercept") if violation else None
            for j, violation in zip(columns.tolist(), stationarity.tolist(), strict=True)
        ]
        uniqueness = [
            partial(decide_uniqueness, problem, value, coefs, k, multipliers)
            for k, value in enumerate(points.values.tolist())
        ]
        # In the order of the fields: on a small path, keywords would cost a tenth of the time.
        certificates = map(
            Certificate,
            optimal.tolist(),
            gap.tolist(),
            objective.tolist(),
            repeat(tol),
            stationarity.tolist(),
            feasibility.tolist(),
            finding.complementarity.tolist(),
            worst,
            penalties.tolist(),
            radii.tolist(),
            repeat(True),
            uniqueness,
        )
        return list(certificates)

    def _intercept_rounding(self, coefs: Coefs) -> Array:
        """How far rounding alone can put an intercept from the best one."""
        data, used = self.data, coefs.used
        size = np.abs(coefs.values) @ (np.abs(data.means[used]) + data.norms[used])
        return 16 * EPS * (size + (abs(data.y_mean) + data.y_norm))
