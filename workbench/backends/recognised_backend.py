"""`native` for a user's own estimator, by way of the loss and penalty that it is recognised as."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.errors import BackendError, InputError
from problems.estimator import Estimator
from workbench.backends.backend import Backend, Batch, Method, Proposal
from workbench.backends.candidate import Deadline

if TYPE_CHECKING:
    from workbench.recognition.own_estimator import OwnMatches


class RecognisedBackend(Backend):
    is_exact, method = True, Method.ACTIVE_SET

    def __init__(
        self, named: Callable[..., Backend], problem: Estimator, tol: float, deadline: Deadline
    ) -> None:
        """`named` gives the backend for the estimator that it is recognised as."""
        super().__init__("native", problem, tol, deadline)
        self._for = lambda standard: named("native", standard, tol, deadline)

    @cached_property
    def _matches(self) -> "OwnMatches":
        from workbench.recognition.own_estimator import OwnMatches  # it loads CVXPY

        return OwnMatches(self.problem)

    def refusal(self) -> str | None:
        match = self._matches.at(1.0 if self.problem.tuning is None else self.problem.tuning)
        return self._for(match.estimator).refusal() if match else self._not_recognised()

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        if (match := self._matches.at(value)) is None:
            raise BackendError(self._not_recognised())
        standard, tuning = match.estimator, match.estimator.required_tuning()
        try:
            standard.require_minimiser(tuning)
        except InputError as error:
            raise BackendError(str(error)) from error
        if reason := (backend := self._for(standard)).refusal():
            raise BackendError(reason)
        return backend.propose(tuning, start)

    def sweep(self, values: Array) -> Iterator[Batch]:
        if (match := self._matches.proportional) and values.min() > 0:
            done, standard = 0, match.estimator
            for part, candidates in self._for(standard).sweep(values * standard.required_tuning()):
                yield values[done : (done := done + len(part))], candidates

    def _not_recognised(self) -> str:
        return (
            f"native cannot take {type(self.problem).__name__}, whose declaration was not "
            'recognised as a loss with a penalty. Use "auto" or a conic backend.'
        )
