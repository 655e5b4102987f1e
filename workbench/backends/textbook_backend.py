"""The textbook methods behind the interface of a backend: when to stop them, and their clock."""

import math
import time
from collections.abc import Iterator

import numpy as np

from problems.data.inputs import Array
from problems.estimator import StandardEstimator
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
from workbench.backends.textbook import METHODS, SplitObjective

STALLED = 1e-6  # the textbook's rule: stop once no coefficient moves by this share of the largest


class TextbookBackend(Backend):
    problem: StandardEstimator  # unless it refuses
    method = Method.FIRST_ORDER

    def refusal(self) -> str | None:
        problem = self.problem
        form = problem.form if isinstance(problem, StandardEstimator) else None
        if not (form and form.is_penalised_fit and form.penalty.is_polyhedral):
            reason = "The textbook methods take Lasso, ElasticNet and ConstrainedLasso."
        elif not form.is_quadratic:
            reason = "The textbook methods take least squares with one response."
        elif form.coupling is not None or (form.role is Role.RADIUS and form.bounds is not None):
            reason = "With these constraints the proximal map has no closed form."
        else:
            return None
        return f'{reason} Use "auto".'

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        share = 0.5 if rough else 1.0  # of the time: the rest is for refinement
        return (step for step in self._run(value, True, STALLED, share) if step.status)

    def as_given(self, value: float) -> Iterator[Proposal]:
        return (step for step in self._run(value, False, STALLED) if step.status)

    def iterates(self, value: float, rescale: bool) -> Iterator[Proposal]:
        limits, steps = (
            set(growing_limits()),
            self._run(value, rescale, TIGHT if rescale else STALLED),
        )
        return (step for step in steps if step.status or step.iterations in limits)

    def _run(
        self, value: float, rescale: bool, stalled: float, share: float = 1.0
    ) -> Iterator[Proposal]:
        """Every iterate. Only the last has a status. The clock stops while the caller has one."""
        from workbench.backends.declared import Rescaling, to_unit_size

        problem, allowed = self.problem, share * (self.deadline.seconds or math.inf)
        scaling = to_unit_size(problem) if rescale else Rescaling(problem, np.ones(problem.d))
        composite = SplitObjective(scaling.problem, value / scaling.tuning_unit)
        iterates, previous, seconds = METHODS[self.name](composite), composite.start, 0.0
        for count in range(1, MOST_ITERATIONS + 1):
            began = time.perf_counter()
            theta = next(iterates)
            stops = {
                "converged": np.abs(theta - previous).max() <= stalled * np.abs(theta).max(),
                "time limit": seconds > allowed,
                "iteration limit": count == MOST_ITERATIONS,
            }
            status = next((reason for reason, applies in stops.items() if applies), "")
            previous, seconds = theta, seconds + time.perf_counter() - began
            yield Proposal(Candidates((scaling.units * theta)[None]), status, count, 0.0, seconds)
            if status:
                return
