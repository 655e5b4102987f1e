"""Verdicts and exact zeros for an estimator of which only the declaration is known."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import Estimator
from workbench.backends.backend import Backend, Proposal
from workbench.backends.candidate import Deadline
from workbench.backends.declared import ConicAnswer, Declared
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.cone.repair import proven_bound
from workbench.certificates.cone.verdict import CONE_TOL, Evidence
from workbench.certificates.own_estimator import certify_own, has_conditions, typical_response
from workbench.certificates.recognised import RecognisedChecker
from workbench.fit import Fit, as_intercept
from workbench.solving.judges import Judge
from workbench.solving.reading import read

# Cut-offs for dust, as shares of the largest effect on the fit. Where a coefficient is about to
# enter, an interior-point solver leaves it near the square root of its tolerance.
_SHARES = 10.0 ** -np.arange(3, 15)
_WORTH_A_SOLVE = 1e-5  # larger coefficients are too often real
_SUSPECT = 1e-7  # smaller ones are seldom real
_NO_WORSE = 1e-10  # of the objective: the accuracy that solvers are first asked for


class OwnJudge(Judge):
    """Its conditions judge an answer, or else the best bound that any at that value has proved."""

    def __init__(self, problem: Estimator, tol: float, deadline: Deadline) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        self._measured, self._value, self._lower = problem.measured_again(), math.nan, -math.inf
        self._evidence: Evidence
        self.checker = RecognisedChecker(problem, tol)

    def fits(
        self, backend: Backend, value: float, start: Array | None, refine: bool
    ) -> Iterator[Fit]:
        """Those with suspiciously small coefficients come last: a later attempt may do without."""
        held: list[Fit] = []
        try:
            for fit in super().fits(backend, value, start, refine):
                is_rough = refine and not backend.is_exact
                if is_rough and any(share <= _SUSPECT for share, _ in self._dust(fit.coef)):
                    held.append(fit)
                else:
                    yield fit
        except BackendError:
            if not held:
                raise
        yield from sorted(held, key=lambda fit: len(fit.support))

    def _verdict(self, value: float, proposal: Proposal) -> tuple[Array, Certificate]:
        if proposal.conic is None:  # it is the answer to a recognised loss and penalty
            return super()._verdict(value, proposal)
        declared, answer = proposal.conic
        if value != self._value:
            self._value, self._lower = value, -math.inf
        self._evidence = Evidence(answer.run.cone)
        if not has_conditions(self.problem):
            self._lower = max(self._lower, proven_bound(answer.run.cone))
        return answer.intercept, self._certify(declared, answer)

    def _refined(self, value: float, given: Fit, proposal: Proposal) -> Iterator[Fit]:
        assert proposal.conic is not None
        swept, certificate = self._without_dust(*proposal.conic)
        intercept = as_intercept(swept.intercept)
        yield replace(given, coef=swept.coef, intercept=intercept, certificate=certificate)

    def _without_dust(
        self, declared: Declared, answer: ConicAnswer
    ) -> tuple[ConicAnswer, Certificate]:
        """The sparsest version of the answer last certified that passes and is no worse."""
        given, deadline = self._certify(declared, answer), self.deadline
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

    def _dust(self, coef: Array) -> list[tuple[float, Array]]:
        """Ever smaller sets of small coefficients, each with the least cut-off that gives it."""
        effects = np.abs(coef) * self._measured.design.norms
        size = max(effects.max(), typical_response(self._measured) or math.inf)
        sets = {}
        for share in _SHARES:
            dust = effects <= share * size
            if coef[dust].any():
                sets[dust.tobytes()] = share, dust
        return list(sets.values())

    def _zeroed(self, answer: ConicAnswer, dust: Array) -> ConicAnswer:
        """The intercept takes over the mean of what the dust added to the fit."""
        problem, limits = self._measured, self.problem.constraints
        coef = np.where(dust, 0, answer.coef).clip(limits.lower, limits.upper)
        shift = float(problem.design.means @ (answer.coef - coef)) if problem.intercept else 0.0
        return replace(answer, coef=coef, intercept=answer.intercept + shift)

    def _certify(self, declared: Declared, answer: ConicAnswer) -> Certificate:
        problem, value, coef = self._measured, self._value, answer.coef
        declared.place(answer)
        if has_conditions(problem):
            return certify_own(problem, value, coef, answer.intercept, self.tol)
        reading = read(declared.program, self._evidence.least_size)
        tol = CONE_TOL if self.tol == DEFAULT_TOL else self.tol
        certificate = self._evidence.certificate(reading, self._lower, tol)
        return replace(certificate, penalty=value, radius=problem.radius_of(coef))
