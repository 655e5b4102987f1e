"""The interface of a backend: it says what it supports, and proposes answers. It certifies none."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from problems.data.inputs import Array
from problems.estimator import Estimator
from workbench.backends.candidate import Candidates, Deadline

if TYPE_CHECKING:
    from workbench.backends.declared import ConicAnswer, Declared

Advance = Callable[[float], object]  # is told of progress
Batch = tuple[Array, Candidates]  # tuning values, with an answer to each

MOST_ITERATIONS = 10_000  # OSQP's default limit, used wherever a method needs one
TIGHT = 1e-12  # a tolerance that a solver seldom meets, so that it does not stop early


class Method(StrEnum):
    INTERIOR_POINT = "interior point"
    SPLITTING = "splitting"
    ACTIVE_SET = "active set"
    FIRST_ORDER = "first order"
    OTHER = "other"


@dataclass(frozen=True)
class Proposal:
    """An answer at one tuning value, and what the backend claims of it."""

    candidate: Candidates
    status: str
    iterations: int | None
    compile_seconds: float
    solve_seconds: float
    intercept: Any = None  # None leaves it to the checker to find the best
    conic: "tuple[Declared, ConicAnswer] | None" = None  # the evidence that an own estimator needs


class Backend(ABC):
    """One solver on one problem, at any tuning values. Making one does no work."""

    # Whether its zeros and active constraints are exact. If not, its answers are refined.
    is_exact: ClassVar[bool] = False

    def __init__(self, name: str, problem: Estimator, tol: float, deadline: Deadline) -> None:
        self.name, self.problem, self.tol, self.deadline = name, problem, tol, deadline

    @property
    @abstractmethod
    def method(self) -> Method: ...

    @abstractmethod
    def refusal(self) -> str | None:
        """Why it cannot take the problem and what to use instead, or None if it can."""

    @abstractmethod
    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        """Answers of growing care, or a `BackendError`. It may make use of a theta to `start` from.

        `rough` says that they will be refined, so that being near is enough.
        """

    def sweep(self, values: Array) -> Iterator[Batch]:
        """Quick answers at the values in order, each from the one before, as far as it gets.

        The values that it does not reach are solved one by one.
        """
        return iter(())

    def knots(self, start: Array, top: float, advance: Advance) -> Iterator[Batch]:
        """The knots of a piecewise linear path, from its solution at `top`, with growing care."""
        return iter(())

    def prepare_folds(self) -> None:
        """Do once the work that the problem's folds can share."""
        return

    def as_given(self, value: float) -> Iterator[Proposal]:
        """What it does with the problem as the user wrote it, at its own default settings."""
        next(self.propose(value, None))  # loads whichever kernels this problem needs, off the clock
        yield from self.propose(value, None)

    def iterates(self, value: float, rescale: bool) -> Iterator[Proposal]:
        """Its answers after more and more iterations, to the rescaled problem or as given.

        One that cannot be stopped by a count of iterations has only its first answer.
        """
        return islice(self.as_given(value), 1)


def growing_limits() -> Iterator[int]:
    """The iteration counts at which `iterates` reports: about seven to a decade."""
    limit = 1
    while limit < MOST_ITERATIONS:
        yield limit
        limit = max(limit + 1, round(limit * 1.4))
    yield MOST_ITERATIONS
