"""The verdict on one answer to a regression problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from problems.errors import InputError

DEFAULT_TOL = 1e-8
FEASIBLE = 1e-9  # the relative violation of a constraint that still counts as rounding
OBJECTIVE_FLOOR = 1e-12  # of the empty model's loss, so that a perfect fit can be certified


@dataclass(frozen=True)
class Certificate:
    """`optimal` means feasible, with `gap` at most `tol` times the objective.

    `gap` bounds objective minus optimum, in the objective's units, unless `is_bound` is false.
    The three KKT residuals have no units. `penalty` and `radius` are the two forms' tuning values
    as this answer implies them. `rounding` is the part of `gap` that comes from storing the answer
    in doubles, which the verdict leaves out.
    """

    optimal: bool
    gap: float
    objective: float
    tol: float
    stationarity: float
    feasibility: float
    complementarity: float
    worst_column: str | None
    penalty: float
    radius: float
    is_bound: bool = True
    rounding: float = 0.0
    _uniqueness: Callable[[], bool | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def unique(self) -> bool | None:
        """Whether no other coefficients are optimal, or None if that is undecided.

        It needs a factorisation that the verdict does not, so it is worked out on first use.
        That raises `InputError` if X has been edited since.
        """
        return self._uniqueness() if self.optimal and self._uniqueness else None

    @property
    def feasible(self) -> bool:
        return self.feasibility <= FEASIBLE or self.optimal

    @property
    def relative_gap(self) -> float:
        return self.gap / self.objective if self.objective > 0 else self.gap

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds the answer, not the data that it would be worked out from.
        return {**self.__dict__, "unique": self._unique_if_known(), "_uniqueness": None}

    def _unique_if_known(self) -> bool | None:
        try:
            return self.unique
        except InputError:
            return None

    def __str__(self) -> str:
        worst = f" (worst column: {self.worst_column})" if self.worst_column else ""
        lines = [
            self.verdict(),
            f"KKT residuals: stationarity {self.stationarity:.1e}{worst}, "
            f"feasibility {self.feasibility:.1e}, "
            f"complementary slackness {self.complementarity:.1e}.",
        ]
        if self.optimal:
            lines.append(_UNIQUENESS[self._unique_if_known()])
        return "\n".join(lines)

    def verdict(self) -> str:
        """The finding in one sentence."""
        if not self.is_bound:
            outcome = "Passed" if self.optimal else "NOT passed"
            return (
                f"{outcome}: the solver's residuals were recomputed against a tolerance of "
                f"{self.tol:g}. They are residuals, not a bound on the error."
            )
        distance = f"the objective {self.objective:.10g} is within {self.gap:.1e} of the optimum"
        if self.optimal and self.gap > self.tol * self.objective < 2 * self.rounding:
            return (
                f"Certified optimal but for rounding: {distance}, and {self.rounding:.1e} of that "
                "comes from storing the coefficients in double precision."
            )
        if self.optimal:
            return f"Certified optimal: {distance}."
        if not self.feasible:
            return f"NOT certified: a constraint is violated by {self.feasibility:.1e} of its size."
        return (
            f"NOT certified: all that can be shown is that {distance}, "
            f"and the tolerance is {self.tol:g} of the objective."
        )


_UNIQUENESS = {
    True: "The solution is unique.",
    False: "The solution is not unique: other coefficients are just as good.",
    None: "Whether the solution is unique is undecided.",
}
