"""Inequalities, checked on every draw."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from problems.data.inputs import Array

Case = TypeVar("Case")

# What the lessons count as no difference: a hundred times the solver's tolerance. The theory is
# about exact minimisers, and the constrained cone usually holds with equality.
ALLOWANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Check:
    """How an inequality fared. `set_apart` counts the draws that did not meet its hypothesis."""

    subject: str
    text: str
    latex: str = field(repr=False)
    left: Array = field(repr=False)
    right: Array = field(repr=False)
    set_apart: int

    @property
    def held(self) -> int:
        return int(np.sum(self.left <= self.right + ALLOWANCE * np.abs(self.right)))

    @property
    def violated(self) -> int:
        """Whatever did not hold, so that NaN is a violation."""
        return len(self.left) - self.held

    @property
    def ratios(self) -> Array:
        """The left side over the right, where the right is positive."""
        return self.left[self.right > 0] / self.right[self.right > 0]

    @property
    def tightest(self) -> float | None:
        return float(self.ratios.max()) if self.ratios.size else None

    def record(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("held", "violated", "set_apart")}
        return {
            "subject": self.subject,
            "inequality": self.text,
            **counts,
            "tightest": self.tightest,
        }


@dataclass(frozen=True)
class Inequality(Generic[Case]):
    """left <= right for every case that meets the hypothesis. `sides` gives the two."""

    subject: str
    text: str
    latex: str
    sides: Callable[[Case], tuple[float, float]]
    hypothesis: Callable[[Case], bool] = lambda case: True

    def check(self, cases: Iterable[Case]) -> Check:
        cases = list(cases)
        sides = [self.sides(case) for case in cases if self.hypothesis(case)]
        left, right = np.array(sides, dtype=float).reshape(-1, 2).T
        return Check(self.subject, self.text, self.latex, left, right, len(cases) - len(sides))


def check_all(inequalities: Iterable[Inequality[Case]], cases: list[Case]) -> list[Check]:
    return [inequality.check(cases) for inequality in inequalities]
