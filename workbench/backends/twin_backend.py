"""`native` for a user's own estimator, by way of the loss and penalty that it is recognised as."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.errors import BackendError, InputError
from problems.estimator import Estimator
from workbench.backends.backend import Backend, Batch, Method, Proposal
from workbench.backends.candidate import Deadline

if TYPE_CHECKING:
    from workbench.recognition.twin import Twin


class TwinBackend(Backend):
    is_exact, method = True, Method.ACTIVE_SET

    def __init__(
        self, named: Callable[..., Backend], problem: Estimator, tol: float, deadline: Deadline
    ) -> None:
        """`named` gives the backend for the twin."""
        super().__init__("native", problem, tol, deadline)
        self._for = lambda twin: named("native", twin, tol, deadline)

    @cached_property
    def _twin(self) -> "Twin":
        from workbench.recognition.twin import Twin  # it loads CVXPY

        return Twin(self.problem)

    def refusal(self) -> str | None:
        match = self._twin.at(1.0 if self.problem.tuning is None else self.problem.tuning)
        return self._for(match.estimator).refusal() if match else self._not_recognised()

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        if (match := self._twin.at(value)) is None:
            raise BackendError(self._not_recognised())
        twin, tuning = match.estimator, match.estimator.required_tuning()
        try:
            twin.require_minimiser(tuning)
        except InputError as error:
            raise BackendError(str(error)) from error
        if reason := (backend := self._for(twin)).refusal():
            raise BackendError(reason)
        return backend.propose(tuning, start)

    def sweep(self, values: Array) -> Iterator[Batch]:
        if (match := self._twin.proportional) and values.min() > 0:
            done, twin = 0, match.estimator
            for part, candidates in self._for(twin).sweep(values * twin.required_tuning()):
                yield values[done : (done := done + len(part))], candidates

    def as_given(self, value: float) -> Iterator[Proposal]:
        next(self.propose(value, None))  # loads whichever kernels this problem needs, off the clock
        yield from self.propose(value, None)

    def iterates(self, value: float, rescale: bool) -> Iterator[Proposal]:
        return islice(self.as_given(value), 1)

    def _not_recognised(self) -> str:
        return (
            f"native cannot take {type(self.problem).__name__}, whose declaration was not "
            'recognised as a loss with a penalty. Use "auto" or a conic backend.'
        )
