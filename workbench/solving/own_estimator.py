"""Verdicts and exact zeros for an estimator of which only the declaration is known."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import Estimator
from workbench.backends.candidate import Deadline
from workbench.backends.declared import Answer, Declared
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.cone.repair import proven_bound
from workbench.certificates.cone.verdict import CONE_TOL, Evidence
from workbench.certificates.own_estimator import certify_own, has_conditions, typical_response
from workbench.solving.reading import read

# Cut-offs for dust, as shares of the largest effect on the fit. Where a coefficient is about to
# enter, an interior-point solver leaves it near the square root of its tolerance.
_SHARES = 10.0 ** -np.arange(3, 15)
_WORTH_A_SOLVE = 1e-5  # larger coefficients are too often real
_SUSPECT = 1e-7  # smaller ones are seldom real
_NO_WORSE = 1e-10  # of the objective: the accuracy that solvers are first asked for


class OwnJudge:
    """Judges the answers at one tuning value, against the best bound that any of them proves."""

    def __init__(self, problem: Estimator, value: float, tol: float) -> None:
        self.problem, self.value, self.tol = problem, value, tol
        self._lower = -math.inf
        self._evidence: Evidence

    def certify(self, declared: Declared, answer: Answer) -> Certificate:
        """The verdict on the answer that `declared` has just given."""
        self._evidence = Evidence(answer.run.cone)
        if not has_conditions(self.problem):
            self._lower = max(self._lower, proven_bound(answer.run.cone))
        return self._certify(declared, answer)

    def without_dust(
        self, declared: Declared, answer: Answer, deadline: Deadline
    ) -> tuple[Answer, Certificate]:
        """The sparsest version of the answer last certified that passes and is no worse."""
        given = self._certify(declared, answer)
        before = read(declared.program, self._evidence.least_size)
        error = min(given.gap, _NO_WORSE * abs(given.objective)) + self._evidence.zero(before)
        ceiling = given.objective + before.undercut + error

        def passes(certificate: Certificate) -> bool:
            return certificate.optimal and certificate.objective <= ceiling

        for share, dust in self._dust(answer.coef):
            swept = self._zeroed(answer, dust)
            if passes(certificate := self._certify(declared, swept)):
                return swept, certificate
            # Other coefficients may have to take up the dust's part, as under an equality.
            if share <= _WORTH_A_SOLVE and given.optimal and not deadline.passed:
                with suppress(BackendError):
                    swept = self._zeroed(declared.solve_without(dust, deadline.remaining), dust)
                    if passes(certificate := self._certify(declared, swept)):
                        return swept, certificate
        return answer, given

    def is_dusty(self, coef: Array) -> bool:
        """Whether a more accurate answer is likely to have fewer non-zeros."""
        return any(share <= _SUSPECT for share, _ in self._dust(coef))

    def _dust(self, coef: Array) -> list[tuple[float, Array]]:
        """Ever smaller sets of small coefficients, each with the least cut-off that gives it."""
        design = self.problem.design
        effects = np.abs(coef) * design.norms
        size = max(effects.max(), typical_response(self.problem) or math.inf)
        sets = {}
        for share in _SHARES:
            dust = effects <= share * size
            if coef[dust].any():
                sets[dust.tobytes()] = share, dust
        return list(sets.values())

    def _zeroed(self, answer: Answer, dust: Array) -> Answer:
        """The intercept takes over the mean of what the dust added to the fit."""
        problem, limits = self.problem, self.problem.constraints
        coef = np.where(dust, 0, answer.coef).clip(limits.lower, limits.upper)
        shift = float(problem.design.means @ (answer.coef - coef)) if problem.intercept else 0.0
        return replace(answer, coef=coef, intercept=answer.intercept + shift)

    def _certify(self, declared: Declared, answer: Answer) -> Certificate:
        problem, value, coef = self.problem, self.value, answer.coef
        declared.place(answer)
        if has_conditions(problem):
            return certify_own(problem, value, coef, answer.intercept, self.tol)
        reading = read(declared.program, self._evidence.least_size)
        tol = CONE_TOL if self.tol == DEFAULT_TOL else self.tol
        certificate = self._evidence.certificate(reading, self._lower, tol)
        return replace(certificate, penalty=value, radius=float(problem.l1_weights @ np.abs(coef)))
