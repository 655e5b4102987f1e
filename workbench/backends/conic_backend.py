"""Each solver that CVXPY has installed, behind the interface of a backend."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.form import Role
from workbench.backends.backend import (
    MOST_ITERATIONS,
    TIGHT,
    Backend,
    Method,
    Proposal,
    growing_limits,
)
from workbench.backends.candidate import Candidates

if TYPE_CHECKING:
    from workbench.backends.declared import Declared

USUAL_TOL = 1e-8  # Clarabel's and ECOS's default
METHODS = {
    Method.INTERIOR_POINT: ("clarabel", "ecos", "ecos_bb", "cvxopt", "mosek", "piqp"),
    Method.SPLITTING: ("scs", "osqp"),
    Method.ACTIVE_SET: ("highs", "daqp"),
}


class ConicBackend(Backend):
    """A declaration is compiled once. A solver that can starts from its own last answer."""

    @property
    def method(self) -> Method:
        return next((kind for kind, names in METHODS.items() if self.name in names), Method.OTHER)

    def refusal(self) -> str | None:
        """Any other cone that it lacks shows when the program is compiled."""
        from cvxpy import ExpCone
        from cvxpy.problems.problem_form import ProblemForm

        from workbench.backends.conic import has_cone

        if has_cone(self.name, "ExpCone"):
            return None
        if ExpCone not in ProblemForm(self._declared(rescale=True).program).cones():
            return None
        return (
            f"{self.name} lacks the exponential cone, which this problem needs for its logarithms "
            'and exponentials. Use "auto", clarabel, ecos or scs.'
        )

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        tol = USUAL_TOL if rough else min(self.tol, USUAL_TOL) / 100
        brief, patient = (MOST_ITERATIONS, 10 * MOST_ITERATIONS) if rough else (None, None)
        attempts: tuple[tuple[bool, dict[str, Any]], ...] = (
            (True, {"tol": tol, "max_iterations": brief}),
            (True, {"tol": tol / 1000, "max_iterations": patient, "balance": True}),
            (False, {"tol": tol / 1000, "max_iterations": patient}),
            (True, {"max_iterations": patient}),  # asked for too much, a solver may give nothing
            (False, {"max_iterations": patient, "balance": True}),
        )
        failures = []
        for rescale, settings in attempts:
            try:
                yield self._run(value, rescale, warm_start=True, **settings)
            except BackendError as error:
                failures.append(error)
                if self.deadline.passed:
                    raise BackendError(
                        f"{self.name} gave no point. {self.deadline.advice}"
                    ) from error
        if len(failures) == len(attempts):
            raise failures[0]

    def as_given(self, value: float) -> Iterator[Proposal]:
        began = time.perf_counter()
        self._declared(False, value)
        declaring = time.perf_counter() - began
        found = self._run(value, rescale=False)
        yield replace(found, compile_seconds=declaring + found.compile_seconds)

    def iterates(self, value: float, rescale: bool) -> Iterator[Proposal]:
        """These solvers have no callback, so each is a fresh run with a higher limit."""
        tol = TIGHT if rescale else None
        for limit in growing_limits():
            if self.deadline.passed:
                return
            try:
                found = self._run(value, rescale, tol=tol, max_iterations=limit)
            except BackendError:  # an early iterate can look like proof of infeasibility
                continue
            if self.deadline.passed:  # it was cut short, and would double back on a curve
                return
            yield found
            if found.status == "optimal" or (found.iterations or 0) < limit:
                return

    def _run(self, value: float, rescale: bool, **settings: Any) -> Proposal:
        declared = self._declared(rescale, value)
        answer = declared.solve(value, time_limit=self.deadline.remaining, **settings)
        run = answer.run
        claims = run.status, run.iterations, run.compile_seconds, run.solve_seconds
        return Proposal(
            Candidates(answer.coef[None]), *claims, answer.intercept, (declared, answer)
        )

    def _declared(self, rescale: bool, value: float | None = None) -> "Declared":
        from workbench.backends.declared import Declared  # slow to load, and `auto` seldom needs it

        only_zero = value == 0 and self.problem.role is Role.NOISE  # a linear program
        if (key := (rescale, only_zero)) not in self._declarations:
            measured = self.problem.measured_again()
            self._declarations[key] = Declared(
                measured, self.name, rescale=rescale, only_zero=only_zero
            )
        return self._declarations[key]

    @cached_property
    def _declarations(self) -> "dict[tuple[bool, bool], Declared]":
        return {}
