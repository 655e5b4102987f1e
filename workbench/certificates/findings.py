"""What a certificate reports beside its verdict: the KKT residuals, and the twin's tuning value."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from problems.form import Role
from workbench.certificates.bound.conjugate import FAR
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.verdicts import Verdicts
from workbench.certificates.certificate import Certificate
from workbench.certificates.support.proof import prove_support
from workbench.certificates.uniqueness import decide_uniqueness


class Findings:
    """All that the certificates of these points will say, an array for each field."""

    def __init__(
        self,
        problem: StandardEstimator,
        verdicts: Verdicts,
        dual: Dual,
        lam: Array,
        excess: Array,
        tol: float,
    ) -> None:
        points, form, size = dual.points, dual.points.form, len(dual.points.columns)
        self.problem, self.verdicts, self.tol = problem, verdicts, tol
        self.values, self.coefs = points.values, points.fitted.coefs
        self.multipliers, self.radius = dual.multipliers, points.norm
        self.duals = None if form.loss.is_smooth else dual.z
        self.penalty = lam if form.role is Role.RADIUS else points.values
        if form.role is Role.NOISE:
            self.penalty = _matching_penalty(dual)
        if form.penalty.ridge is not None:
            self.radius = np.abs(self.coefs.values) @ problem.l1_weights[self.coefs.used]

        violations, slackness = np.abs(excess), np.zeros(len(lam))
        if form.role is Role.RADIUS:
            slackness += lam * np.abs(points.values - points.norm)
        if points.limit is not None:
            slackness += np.abs(points.limit.slackness(dual.z))
        if form.bounds is not None or form.coupling is not None:
            slack = points.conjugate.slack(excess)
            violations *= slack > 0
            reach = np.where(slack[:, size:] < FAR, slack[:, size:], np.abs(points.x[:, size:]))
            slackness += np.vecdot(violations[:, size:], reach)
        self.complementarity = slackness / np.maximum(
            points.objective, form.loss.null_value or EPS**4
        )
        if form.limits_residual:
            units = form.penalty.weights[points.columns]
        else:  # the dual points of a loss with a kink have a size near one
            units = points.A.norms[points.columns] * form.loss.null_norm**form.loss.is_smooth
        violations = violations[:, :size] / np.where(units > 0, units, 1.0)
        self.stationarity = violations.max(axis=1)
        self.worst_column = points.columns[violations.argmax(axis=1)]

    def each(self) -> "list[Finding]":
        passed = self.verdicts.optimal.tolist()
        return [Finding(optimal, self, k) for k, optimal in enumerate(passed)]


def _matching_penalty(dual: Dual) -> Array:
    """The lasso's, for a noise. Where that does not bind, it is the least that gives this fit.

    Linear constraints hide that least one, and it is then infinite.
    """
    points, limit = dual.points, dual.points.limit
    assert limit is not None
    q = points.A.correlations(limit.r * points.A.root_weights)
    lower, upper = (each[: points.form.size] for each in points.form.box)
    theta = points.fitted.coefs.on(np.arange(points.form.size))
    q[np.where(q > 0, theta >= upper, theta <= lower)] = 0.0
    least = points.form.penalty.take(slice(points.form.size)).dual_norms(q).max(axis=1)
    if points.form.coupling is not None:
        least[:] = np.inf
    noise = np.minimum(points.values, limit.size(limit.r))
    implied = np.divide(noise, dual.norm, out=np.where(noise > 0, least, 0.0), where=dual.norm > 0)
    return np.minimum(implied, least)


@dataclass
class Finding:
    """The decision on one point. Its `Certificate` is only a record, which few paths ever read."""

    optimal: bool
    of: Findings
    point: int

    @property
    def intercept(self) -> Array:
        return self.of.verdicts.intercepts[self.point]

    def certificate(self) -> Certificate:
        of, verdicts, k, design = self.of, self.of.verdicts, self.point, self.of.problem.design
        stationarity, worst = of.stationarity.item(k), of.worst_column.item(k) % design.d
        name, error = design.name(worst), verdicts.intercept_error.item(k)
        if error > stationarity:
            stationarity, name = error, "intercept"
        value, lam = of.values.item(k), of.penalty.item(k)
        return Certificate(
            optimal=self.optimal,
            gap=verdicts.gap.item(k),
            objective=verdicts.objective.item(k),
            tol=of.tol,
            stationarity=stationarity,
            feasibility=verdicts.feasibility.item(k),
            complementarity=of.complementarity.item(k),
            worst_column=name if stationarity else None,
            penalty=lam,
            radius=of.radius.item(k),
            rounding=min(verdicts.rounding.item(k), verdicts.gap.item(k)),
            _decide=partial(
                decide_uniqueness, of.problem, value, of.coefs, k, of.multipliers, of.duals
            ),
            _prove=partial(prove_support, of.problem, value, lam, of.coefs, k),
        )


class Settled(Finding):
    """A decision that came with its whole certificate, on a problem with no intercept."""

    def __init__(self, certificate: Certificate) -> None:
        self.optimal, self._certificate = certificate.optimal, certificate

    @property
    def intercept(self) -> Array:
        return np.zeros(())

    def certificate(self) -> Certificate:
        return self._certificate
