"""Findings on many answers to one problem: a cheap bound for all, then a closer look."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from problems.data.inputs import EPS, Array
from problems.data.matrices import CACHED_CELLS, spans
from problems.derived import cached_property
from problems.estimator import StandardEstimator
from problems.form import Form, Role
from workbench import costs
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.gram import PROBES, ProbedGram
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.bound.points import Fitted, Points
from workbench.certificates.bound.signal import SignalBound
from workbench.certificates.bound.verdicts import Verdicts
from workbench.certificates.certificate import FEASIBLE, Certificate
from workbench.certificates.findings import Finding, Findings, Settled
from workbench.certificates.search.duals import best_dual, without_unpenalised
from workbench.coefs import Coefs

Source = Callable[[Coefs], Fitted]


class Checker:
    """It measures the user's data for itself, and reads nothing that a solver has derived."""

    def __init__(self, problem: StandardEstimator, tol: float) -> None:
        self.declared, self.problem, self.tol = problem, problem.measured_again(), tol

    @cached_property
    def form(self) -> Form:
        return self.problem.form

    @cached_property
    def A(self) -> LinearMap:
        return LinearMap(self.form.design, self.form.size // self.form.design.d)

    @cached_property
    def _signal(self) -> SignalBound | None:
        return SignalBound(self.form) if SignalBound.covers(self.form) else None

    def certify(
        self, value: float, theta: Array, intercept: Array | float | None, near: Array | None = None
    ) -> Certificate:
        """For one answer. The dual point of a solution `near` it makes a rough one's gap tight."""
        answer = np.array([value]), Coefs.of(theta[None])
        intercepts = None if intercept is None else np.array([intercept])
        if near is None:
            return self.judge(*answer, intercepts)[0].certificate()
        with np.errstate(all="ignore"):
            return self._look_closely(*answer, intercepts, None, near).certificate()

    @np.errstate(over="ignore", invalid="ignore")  # an absurd answer is merely not optimal
    def judge(
        self,
        values: Array,
        coefs: Coefs,
        intercepts: Array | None = None,
        multipliers: Array | None = None,
        duals: Array | None = None,
    ) -> list[Finding]:
        """One for each point. Without `intercepts` the best are taken.

        `multipliers` and `duals`, which has a z for each point, are hints.
        """
        count, is_radius = len(values), self.form.role is Role.RADIUS

        def part(which: list[int]) -> tuple[Array, Coefs, Array | None]:
            if len(which) == count:
                return values, coefs, intercepts
            given = None if intercepts is None else intercepts[which]
            return values[which], coefs.at(which), given

        found: dict[int, Finding] = {}
        if multipliers is not None and self._signal is not None:
            thetas = coefs.on(np.arange(self.form.size))
            for k, value in enumerate(values.tolist()):
                certificate = self._signal.certificate(value, thetas[k], multipliers[k], self.tol)
                if certificate.optimal:
                    found[k] = Settled(certificate)
        left = [k for k in range(count) if k not in found]
        is_open = self.form.limits_residual and duals is None  # the answer suggests no dual point
        for source, most_points in [] if is_open else self._sources(coefs):
            for span in spans(len(left), most_points):
                z = None if duals is None else duals[left[span]]
                findings = self._look_quickly(source, *part(left[span]), z)
                found.update(zip(left[span], findings, strict=True))
            left = [k for k in left if not found[k].optimal or (is_radius and _is_slack(found[k]))]
        for k in left:
            hint = None if multipliers is None else multipliers[k : k + 1]
            found[k] = self._look_closely(*part([k]), hint, z=None if duals is None else duals[[k]])
        return [found[k] for k in range(count)]

    def points(self, values: Array, coefs: Coefs) -> Points:
        return Points(self.form, self.A, values, Fitted.of(self.form, self.A, coefs))

    def _sources(self, coefs: Coefs) -> list[tuple[Source, int]]:
        """Ways to evaluate the loss for the cheap bound, each with how many points it takes."""
        form, design, solvers = self.form, self.form.design, self.declared.design
        if form.coupling is not None:
            return []
        points, on_rows = len(coefs.values), partial(Fitted.of, form, self.A, is_hasty=True)
        if points == 1:
            return [(on_rows, 1)]
        # Fewer points use fewer columns and screen better, but each batch passes over X.
        most = max(costs.BATCH_CELLS // form.size, design.n // 8, 1)
        cells = min(max(design.matrix.size, CACHED_CELLS) // 2, costs.BATCH_CELLS)
        held = max(cells // (design.n * self.A.outputs), 8)  # beside a small X, stay in the cache
        direct = on_rows, min(costs.batch(design.matrix) // self.A.outputs or 1, most, held)
        gram = solvers.tall_gram
        if gram is not None and form.loss.power == 2 and points > 2 * PROBES:  # to repay its test
            probed = ProbedGram(gram, form, self.A, coefs.used)
            return [(probed.fitted, max(CACHED_CELLS // 2 // form.size, 8)), direct]
        return [direct]

    def _look_quickly(
        self, source: Source, values: Array, coefs: Coefs, intercepts: Array | None, z: Array | None
    ) -> list[Finding]:
        """With z or else the residual as the dual point, on the columns that matter."""
        form, fitted = self.form, source(coefs)
        matters = self._matters_anyway(coefs)
        for is_complete in (False, True):  # a right answer seldom needs the second round
            points = Points(form, self.A, values, fitted, matters.nonzero()[0])
            dual = Dual.at(points, z)
            projected = without_unpenalised(dual)
            lam = projected.least_lam()
            if is_complete:  # a radius's multiplier may have risen, which makes no new violator
                break
            violators = dual.correlations.violators(form.penalty, lam, matters)
            if projected is not dual:
                violators |= projected.correlations.violators(form.penalty, lam, matters)
            if not np.count_nonzero(violators):
                break
            matters = form.penalty.is_active(matters | violators)
        split = dual.excess(lam)
        gap = projected.gap(lam, split if projected is dual else None)
        verdicts = Verdicts(points, gap, projected, intercepts, self.tol)
        return Findings(self.declared, verdicts, dual, lam, split[1], self.tol).each()

    def _matters_anyway(self, coefs: Coefs) -> Array:
        """A mask of the columns that count however weak their correlations are."""
        matters = self.form.penalty.weights == 0
        matters[coefs.used if len(coefs.used) else 0] = True  # there is always a worst column
        if self.form.bounds is not None:
            matters |= (self.form.bounds[0] > 0) | (self.form.bounds[1] < 0)
        return self.form.penalty.is_active(matters)

    def _look_closely(
        self,
        value: Array,
        coefs: Coefs,
        intercept: Array | None,
        hint: Array | None,
        near: Array | None = None,
        z: Array | None = None,
    ) -> Finding:
        point, loss = self.points(value, replace(coefs, guesses=None)), self.form.loss
        gap, dual, lam = best_dual(point, hint, self.tol, z)
        if near is not None:
            _, other, lam = best_dual(self.points(value, Coefs.of(near[None])), hint, 64 * EPS)
            gap = np.fmin(gap, Dual.at(point, other.z, other.multipliers).gap(lam))
        verdicts = Verdicts(point, gap, dual, intercept, self.tol)
        # At a kink of the loss, the KKT conditions hold for the subgradient that was found.
        eta, whole = point.fitted.eta, np.ones(1) * loss.largest_scale(dual.z)
        if loss.is_smooth or loss.fenchel_gap(eta, dual.z, whole) > point.loss_rounding:
            dual = Dual.at(point, None, dual.multipliers)
        excess = dual.excess(lam)[1]
        return Findings(self.declared, verdicts, dual, lam, excess, self.tol).each()[0]


def _is_slack(finding: Finding) -> bool:
    """A slack radius has the multiplier zero, which only the closer look tries."""
    of, k = finding.of, finding.point
    return bool(of.radius[k] < of.values[k] * (1 - FEASIBLE))
