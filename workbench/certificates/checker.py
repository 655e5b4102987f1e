"""Verdicts on many answers to one problem: a cheap bound for all, then a closer look."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from problems.data import EPS
from problems.form import Form, Loss, Role
from problems.inputs import Array
from problems.matrices import spans
from workbench.certificates.certificate import FEASIBLE, Certificate
from workbench.certificates.design import Design
from workbench.certificates.dual_search import best_dual, without_unpenalised
from workbench.certificates.duality import Points
from workbench.certificates.residuals import Coefs, Residuals
from workbench.certificates.verdicts import Figures, Verdict

FEWEST_POINTS_FOR_GRAM = 8
MOST_CELLS = 2_000_000  # of residuals or correlations held at once
# Points in one batch. Fewer use fewer columns and screen better, but each batch passes over X.
DENSE_BATCH, SPARSE_BATCH = 128, 20


class Checker:
    """It measures the user's data for itself, and reads nothing that a solver has derived."""

    def __init__(self, problem: Any, tol: float) -> None:
        self.declared, self.problem, self.tol = problem, problem.measured_again(), tol
        self.data, self.design = self.problem.data, Design(self.problem.data)

    @property
    def form(self) -> Form:
        return self.problem.form

    def certify(
        self, value: float, coef: Array, intercept: float | None, solution: Array | None = None
    ) -> Certificate:
        """For one answer. The dual point of a `solution` makes a rough answer's gap tight."""
        answer = np.array([value]), Coefs.of(coef[None])
        intercepts = None if intercept is None else np.array([intercept])
        with np.errstate(over="ignore", invalid="ignore"):  # an absurd answer is merely not optimal
            if solution is None:
                return self.judge(*answer, intercepts)[0].certificate()
            return self._look_closely(None, *answer, intercepts, solution).certificate()

    def judge(
        self,
        values: Array,
        coefs: Coefs,
        intercepts: Array | None,
        multipliers: Array | None = None,
    ) -> list[Verdict]:
        """One verdict per point. Without `intercepts`, the best ones are assumed."""
        count, is_radius = len(values), self.form.role is Role.RADIUS

        def part(which: list[int]) -> tuple[Array, Coefs, Array | None]:
            if len(which) == count:
                return values, coefs, intercepts
            given = None if intercepts is None else intercepts[which]
            return values[which], coefs.at(which), given

        found: dict[int, Verdict] = {}
        left = list(range(count))
        for source, most_points in self._sources(count):
            for span in spans(len(left), most_points):
                verdicts = self._look_quickly(source, *part(left[span]))
                found.update(zip(left[span], verdicts, strict=True))
            left = [k for k in left if not found[k].optimal or (is_radius and _is_slack(found[k]))]
        for k in left:
            hint = None if multipliers is None else multipliers[k : k + 1]
            found[k] = self._look_closely(hint, *part([k]))
        return [found[k] for k in range(count)]

    def _sources(self, points: int) -> list[tuple[Callable[[Design, Coefs], Residuals], int]]:
        """Ways to get residuals for the cheap bound, each with how many points it takes at once."""
        data = self.data
        if self.form.rows is not None:
            return []
        most = max(MOST_CELLS // data.d, data.n // 8, 1)
        if data.is_sparse:  # a small X has more to gain from fewer calls
            batch = max(SPARSE_BATCH, MOST_CELLS // max(data.matrix.nnz, data.d))
        else:
            batch = min(most, DENSE_BATCH)
        direct = Residuals.of, min(batch, max(MOST_CELLS // data.n, 8))
        has_many, is_squares = points >= FEWEST_POINTS_FOR_GRAM, self.form.loss is Loss.SQUARES
        if has_many and self.declared.data.has_gram and data.is_tall and is_squares:
            return [(partial(Residuals.from_gram, self.declared.data.gram), most), direct]
        return [direct]

    def _look_quickly(
        self,
        source: Callable[[Design, Coefs], Residuals],
        values: Array,
        coefs: Coefs,
        intercepts: Array | None,
    ) -> list[Verdict]:
        """With the residual as the dual point, on the columns that matter."""
        residuals, norm = source(self.design, coefs), self.form.norm
        matters = self._matters_anyway(coefs)
        for is_complete in (False, True):  # a right answer seldom needs the second round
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
        return Figures(self.declared, points, finding, intercepts, self.tol).verdicts()

    def _matters_anyway(self, coefs: Coefs) -> Array:
        """A mask of the columns that count however weak their correlations are."""
        matters = self.form.norm.weights == 0
        matters[coefs.used if len(coefs.used) else 0] = True  # there is always a worst column
        if self.form.bounds is not None:
            matters |= (self.form.bounds[0] > 0) | (self.form.bounds[1] < 0)
        return self.form.norm.is_in_model(matters)

    def _look_closely(
        self,
        hint: Array | None,
        value: Array,
        coefs: Coefs,
        intercept: Array | None,
        solution: Array | None = None,
    ) -> Verdict:
        def point_at(coefs: Coefs) -> Points:
            return Points(self.problem, self.design, value, Residuals.of(self.design, coefs))

        point = point_at(coefs)
        dual, best = best_dual(point, hint, self.tol)
        if solution is not None:
            optimal, found = best_dual(point_at(Coefs.of(solution[None])), hint, 64 * EPS)
            borrowed = point.find(point.at(optimal.u, optimal.z), found.level)
            best = min(best, borrowed, key=lambda finding: finding.gap[0])
        kkt_dual = dual if point.r_norm[0] == 0 else point.at_residual(dual.z)
        finding = point.find(kkt_dual, best.level)
        finding.gap = best.gap
        return Figures(self.declared, point, finding, intercept, self.tol, dual.z).verdicts()[0]


def _is_slack(verdict: Verdict) -> bool:
    """A slack radius has the multiplier zero, which only the closer look tries."""
    figures, k = verdict.figures, verdict.point
    return bool(figures.radius[k] < figures.values[k] * (1 - FEASIBLE))
