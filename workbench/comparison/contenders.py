"""The three kinds of solver behind one interface."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError, NotCertified
from problems.estimator import Estimator
from workbench.backends import textbook
from workbench.backends.candidate import Deadline
from workbench.backends.declared import Declared, to_unit_size
from workbench.certificates.certify import certify
from workbench.fit import Fit, Raw
from workbench.solving.regression import Solver

MOST_ITERATIONS = 10_000
STALLED = 1e-6  # the textbook's rule: stop once no coefficient moves by this share of the largest
TIGHT = 1e-12  # the tolerance for a convergence curve, which should not end early
GROWTH = 1.4  # from one iteration limit of a curve to the next

INTERIOR_POINT, SPLITTING, ACTIVE_SET = "interior point", "splitting", "active set"
FIRST_ORDER = "first order"
METHODS = {
    **dict.fromkeys(("clarabel", "ecos", "ecos_bb", "cvxopt", "mosek", "piqp"), INTERIOR_POINT),
    **dict.fromkeys(("scs", "osqp"), SPLITTING),
    **dict.fromkeys(("native", "highs", "daqp"), ACTIVE_SET),
    **dict.fromkeys(textbook.METHODS, FIRST_ORDER),
}


@dataclass(frozen=True)
class Contender(ABC):
    """One solver on one problem. Each method gets `time_limit` seconds of its own."""

    problem: Estimator
    name: str
    tol: float
    time_limit: float

    @staticmethod
    def named(problem: Estimator, name: str, tol: float, time_limit: float) -> "Contender":
        kind = Native if name == "native" else Textbook if name in textbook.METHODS else Conic
        return kind(problem, name, tol, time_limit)

    @property
    def value(self) -> float:
        return self.problem.required_tuning()

    @abstractmethod
    def as_given(self) -> Raw:
        """Its answer to the problem as the user wrote it, at its own default settings."""

    @abstractmethod
    def progress(self) -> Iterator[Raw]:
        """Its answers to the rescaled problem after more and more iterations."""

    def refined(self) -> Fit:
        """Its best answer after rescaling and refinement, certified or not."""
        return self._best_fit(self.name)

    def _solver(self, backend: str) -> Solver:
        return Solver(self.problem, backend, self.tol, Deadline(self.time_limit))

    def _best_fit(self, backend: str, start: Array | None = None) -> Fit:
        try:
            return self._solver(backend).fit(self.value, start)
        except NotCertified as error:
            return error.fit


class Native(Contender):
    def as_given(self) -> Raw:
        self.refined()  # loads whichever kernels this problem needs, off the clock
        return self.refined().raw

    def progress(self) -> Iterator[Raw]:
        yield self.as_given()  # it cannot be stopped by a count of iterations


class Conic(Contender):
    def as_given(self) -> Raw:
        began = time.perf_counter()
        declared = Declared(self.problem, self.name, rescale=False)
        declaring = time.perf_counter() - began
        answer = declared.solve(self.value, time_limit=self.time_limit)
        raw = self._solver(self.name).raw(declared, self.value, answer)
        return replace(raw, compile_seconds=declaring + raw.compile_seconds)

    def progress(self) -> Iterator[Raw]:
        """These solvers have no callback, so each point is a fresh run with a higher limit."""
        declared, solver = Declared(self.problem, self.name), self._solver(self.name)
        for limit in _growing_limits():
            if solver.deadline.passed:
                return
            try:
                answer = declared.solve(
                    self.value,
                    tol=TIGHT,
                    time_limit=solver.deadline.remaining,
                    max_iterations=limit,
                )
            except BackendError:  # an early iterate can look like proof of infeasibility
                continue
            if solver.deadline.passed:  # it was cut short, and would double back on the curve
                return
            yield solver.raw(declared, self.value, answer)
            if answer.run.status == "optimal" or (answer.run.iterations or 0) < limit:
                return


class Textbook(Contender):
    def as_given(self) -> Raw:
        return self._raw(self._last(textbook.Composite(self.problem, self.value), 1.0))

    def refined(self) -> Fit:
        return self._best_fit("native", self._last(*self._rescaled()).coef)

    def progress(self) -> Iterator[Raw]:
        limits = set(_growing_limits())
        for step in self._steps(*self._rescaled(), TIGHT):
            if step.status or step.count in limits:
                yield self._raw(step)

    def _rescaled(self) -> tuple[textbook.Composite, Array]:
        scaling = to_unit_size(textbook.supported(self.problem))
        return textbook.Composite(scaling.problem, self.value / scaling.tuning_unit), scaling.units

    def _last(self, composite: textbook.Composite, units: Array | float) -> "Step":
        return next(step for step in self._steps(composite, units, STALLED) if step.status)

    def _steps(
        self, composite: textbook.Composite, units: Array | float, stalled: float
    ) -> Iterator["Step"]:
        """Every iterate. The clock stands still while the caller looks at one."""
        iterates, previous, seconds = textbook.METHODS[self.name](composite), composite.start, 0.0
        for count in range(1, MOST_ITERATIONS + 1):
            began = time.perf_counter()
            theta = next(iterates)
            stops = {
                "converged": np.abs(theta - previous).max() <= stalled * np.abs(theta).max(),
                "time limit": seconds > self.time_limit,
                "iteration limit": count == MOST_ITERATIONS,
            }
            status = next((reason for reason, applies in stops.items() if applies), "")
            previous, seconds = theta, seconds + time.perf_counter() - began
            yield Step(units * theta, count, seconds, status)
            if status:
                return

    def _raw(self, step: "Step") -> Raw:
        intercept = float(self.problem.loss.location)
        intercept -= float(self.problem.design.means @ step.coef) * self.problem.intercept
        certificate = certify(self.problem, step.coef, tol=self.tol)
        return Raw(step.coef, intercept, certificate, step.status, step.count, 0.0, step.seconds)


@dataclass(frozen=True)
class Step:
    coef: Array
    count: int
    seconds: float
    status: str  # empty while the method runs on


def _growing_limits() -> Iterator[int]:
    limit = 1
    while limit < MOST_ITERATIONS:
        yield limit
        limit = max(limit + 1, round(limit * GROWTH))
    yield MOST_ITERATIONS
