"""What turns a backend's proposals into fits: the certificate, and refinement to exact zeros."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import Estimator, StandardEstimator
from workbench.backends.backend import Backend, Proposal
from workbench.backends.candidate import Deadline
from workbench.backends.choice import refiner_for
from workbench.certificates.certificate import Certificate
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.fit import Fit, Raw, as_intercept

if TYPE_CHECKING:
    from workbench.certificates.recognised import RecognisedChecker


class Judge(ABC):
    """It measures the user's data again when it is made, which refuses an edited X."""

    problem: Estimator
    deadline: Deadline
    checker: "Checker | RecognisedChecker"
    takes_rough = False  # whether refinement makes up for a loose tolerance

    def fits(
        self, backend: Backend, value: float, start: Array | None, refine: bool
    ) -> Iterator[Fit]:
        """Each of the backend's answers: refined if it needs to be, and then as it came."""
        for proposal in backend.propose(value, start, refine and self.takes_rough):
            given = self.as_it_came(backend.name, value, proposal)
            if backend.is_exact or not refine or self.deadline.passed:
                yield given
                continue
            for fit in self._refined(value, given, proposal):
                notes = (_changes(given, fit.coef), *fit.notes)
                yield replace(fit, backend=given.backend, raw=given.raw, notes=notes)
            yield replace(given, notes=("Refinement did not help, so zeros may not be exact.",))

    def as_it_came(self, backend: str, value: float, proposal: Proposal) -> Fit:
        problem, candidate = self.problem, proposal.candidate
        intercept, certificate = self._verdict(value, proposal)
        coef = problem.coef_of(candidate.scattered(len(problem.scales))[0])
        answer = coef, as_intercept(intercept), certificate
        times = proposal.compile_seconds, proposal.solve_seconds
        raw = Raw(*answer, proposal.status, proposal.iterations, *times)
        hints = None if candidate.multipliers is None else candidate.multipliers[0]
        duals = None if candidate.duals is None else candidate.duals[0]
        at_value = problem if value == problem.tuning else problem.at(value)
        return Fit(*answer, at_value, backend, raw, (), hints, duals=duals)

    def _verdict(self, value: float, proposal: Proposal) -> tuple[Array, Certificate]:
        """The intercept, and the certificate."""
        candidate, given = proposal.candidate, proposal.intercept
        coefs = Coefs.of(candidate.coefs, candidate.columns, candidate.guesses)
        intercepts = None if given is None else np.array([given])
        hints = candidate.multipliers, candidate.duals
        (finding,) = self.checker.judge(np.array([value]), coefs, intercepts, *hints)
        return finding.intercept if given is None else given, finding.certificate()

    @abstractmethod
    def _refined(self, value: float, given: Fit, proposal: Proposal) -> Iterator[Fit]: ...


class StandardJudge(Judge):
    """For a loss and a penalty: the checker's duality gap, and the steps of an exact backend."""

    def __init__(self, problem: StandardEstimator, tol: float, deadline: Deadline) -> None:
        self.problem, self.deadline, self.checker = problem, deadline, Checker(problem, tol)
        self._refiner = refiner_for(problem, tol, deadline)
        self.takes_rough = self._refiner is not None

    def _refined(self, value: float, given: Fit, proposal: Proposal) -> Iterator[Fit]:
        if (refiner := self._refiner) is None:
            return
        with suppress(BackendError):  # the solver's own answer may still pass
            for fit in self.fits(refiner, value, given.theta, refine=False):
                # Every backend should name the same support, whichever solution it came near.
                if fit.certificate.optimal and not (refiner.refusal() or fit.certificate.unique):
                    usual = next(self.fits(refiner, value, None, refine=False))
                    if usual.certificate.optimal:
                        note = f"Of the possible solutions, this is the one {refiner.name} picks."
                        fit = replace(usual, notes=(note,))
                yield fit


def _changes(given: Fit, coef: Array) -> str:
    zeroed = np.count_nonzero((given.coef != 0) & (coef == 0))
    moved = np.abs(coef - given.coef).max()
    return (
        f"{given.backend} said {given.raw.status!r}, with a gap of {given.certificate.gap:.1e}. "
        f"Refinement set {zeroed:,} coefficients to zero and moved none by more than {moved:.1e}."
    )
