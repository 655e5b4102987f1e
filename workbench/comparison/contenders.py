"""The runs that a comparison makes of one backend."""

from collections.abc import Iterator
from dataclasses import dataclass

from problems.errors import NotCertified
from problems.estimator import Estimator
from workbench.backends.backend import Method
from workbench.backends.candidate import Deadline
from workbench.backends.choice import backend_named
from workbench.fit import Fit, Raw
from workbench.solving.regression import Solver


@dataclass(frozen=True)
class Contender:
    """One backend on one problem. Each run starts afresh, with `time_limit` seconds of its own."""

    problem: Estimator
    name: str
    tol: float
    time_limit: float

    @property
    def method(self) -> Method:
        return backend_named(self.name, self.problem, self.tol, Deadline(None)).method

    def as_given(self) -> Raw:
        """Its answer to the problem as the user wrote it, at its own default settings."""
        solver, value = self._solver(), self.problem.required_tuning()
        for proposal in solver.backends[0].as_given(value):
            raw = solver.judge.as_it_came(self.name, value, proposal).raw
            if raw.certificate.optimal or solver.deadline.passed:
                break
        return raw

    def refined(self) -> Fit:
        """Its best answer after rescaling and refinement, certified or not."""
        try:
            return self._solver().fit(self.problem.required_tuning())
        except NotCertified as error:
            return error.fit

    def iterates(self, rescale: bool = True) -> Iterator[Raw]:
        solver, value = self._solver(), self.problem.required_tuning()
        for proposal in solver.backends[0].iterates(value, rescale):
            yield solver.judge.as_it_came(self.name, value, proposal).raw

    def _solver(self) -> Solver:
        return Solver(self.problem, self.name, self.tol, Deadline(self.time_limit))
