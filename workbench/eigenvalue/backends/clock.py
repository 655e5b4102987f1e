"""A deadline that the stages of one search share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter


@dataclass(frozen=True)
class Clock:
    """`on_look` hears of every look at the clock, which is what moves a progress bar."""

    deadline: float
    on_look: Callable[[], object] = lambda: None

    @property
    def left(self) -> float:
        self.on_look()
        return self.deadline - perf_counter()

    @property
    def expired(self) -> bool:
        return self.left <= 0

    def share(self, fraction: float) -> "Clock":
        """A clock for a stage that may take this fraction of the time that is left."""
        return self.earlier((1 - fraction) * max(self.left, 0))

    def earlier(self, seconds: float) -> "Clock":
        return replace(self, deadline=self.deadline - seconds)
