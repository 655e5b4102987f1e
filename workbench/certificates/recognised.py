"""The built-in certificate, for an own estimator that is recognised as a loss with a penalty."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.errors import Unsupported
from problems.estimator import Estimator
from workbench.certificates.certificate import Certificate
from workbench.certificates.checker import Checker
from workbench.certificates.findings import Finding
from workbench.certificates.own_estimator import certify_own, has_conditions
from workbench.coefs import Coefs
from workbench.recognition.own_estimator import OwnMatches


@dataclass
class Restated(Finding):
    """A finding whose certificate is for the objective as it was declared."""

    restated: Certificate

    def certificate(self) -> Certificate:
        return self.restated


class RecognisedChecker:
    """It reads the declaration for itself. An estimator's own conditions overrule it."""

    def __init__(self, problem: Estimator, tol: float) -> None:
        self.problem, self.tol = problem.measured_again(), tol

    def judge(self, values: Array, coefs: Coefs, *hints: Any) -> list[Finding]:
        """As `Checker.judge`. There is one value, unless the penalty is proportional to it."""
        problem, proportional = self.problem, self._matches.proportional
        if (match := proportional or self._matches.at(values.item())) is None:
            raise Unsupported(
                f"{type(problem).__name__} was not recognised as a loss with a penalty and has no "
                "optimality conditions, so coefficients alone cannot be certified. Give it an "
                "`optimality` method, or use solve, which certifies its own answer."
            )
        tunings = match.estimator.required_tuning() * (values if proportional else np.ones(1))
        findings: list[Finding] = []
        for k, found in enumerate(Checker(match.estimator, self.tol).judge(tunings, coefs, *hints)):
            coef, value = coefs.at([k]).on(np.arange(problem.d))[0], values.item(k)
            if has_conditions(problem):
                verdict = certify_own(problem, value, coef, float(found.intercept), self.tol)
            else:
                radius = problem.radius_of(coef)
                verdict = replace(match.restated(found.certificate()), penalty=value, radius=radius)
            findings.append(Restated(verdict.optimal, found.of, found.point, verdict))
        return findings

    def certify(self, value: float, theta: Array, intercept: float | None) -> Certificate:
        intercepts = None if intercept is None else np.array([intercept])
        return self.judge(np.array([value]), Coefs.of(theta[None]), intercepts)[0].certificate()

    @cached_property
    def _matches(self) -> OwnMatches:
        return OwnMatches(self.problem)
