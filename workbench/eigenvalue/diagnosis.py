"""Four conditions on a design, and what each says about the lasso in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING

from problems.errors import listed
from workbench.display import LINE, Displayed, Grid
from workbench.eigenvalue.certificates.certificate import Verdict
from workbench.eigenvalue.certificates.error_bounds import CONE_CONSTANTS
from workbench.eigenvalue.result import EigenvalueResult, interval

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Condition:
    """One condition, which asks that a number be as `needs` says.

    `value` is that number as computed, and the true one is proven to lie from `lower` to `upper`.
    `columns` names those that break the condition, the worst first.
    """

    name: str
    verdict: Verdict
    value: float
    lower: float
    upper: float
    needs: str
    implies: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name.capitalize()}: {self.verdict}. {self.finding}"

    @property
    def finding(self) -> str:
        culprits = f" The condition is broken by {listed(self.columns)}."
        return self.implies + (culprits if self.columns else "")

    @property
    def shown(self) -> str:
        """The value if it is known to the digits shown, and otherwise its bracket."""
        if not math.isfinite(self.value):
            return "undefined"
        is_zero = self.value == 0 and self.verdict is not Verdict.UNDECIDED
        if is_zero or f"{self.lower:.4g}" == f"{self.upper:.4g}":
            return f"{self.value:.4g}"
        return interval(self.lower, self.upper, digits=4)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Displayed):
    """Whether the lasso can work when the true coefficients are zero off `support`.

    `signs` follow `support`, and are None for all signs. `bracket` is the full result behind
    `restricted_eigenvalue`, with its certificate and error bounds.
    """

    support: tuple[str, ...]
    signs: tuple[int, ...] | None
    coherence: Condition
    irrepresentable: Condition
    nullspace: Condition
    restricted_eigenvalue: Condition
    bracket: EigenvalueResult

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.coherence, self.irrepresentable, self.nullspace, self.restricted_eigenvalue

    @property
    def question(self) -> str:
        marks = [f" ({'+' if sign > 0 else '-'})" for sign in self.signs or ()]
        names = map(str.__add__, self.support, marks) if marks else self.support
        return f"Can the lasso work if the true columns are {listed(names)}?"

    @property
    def answer(self) -> str:
        """The verdicts in brief. Coherence is left out, since the others say more."""
        selects = {
            Verdict.HOLDS: "It can select exactly these columns",
            Verdict.FAILS: "It cannot be relied on to select exactly these columns",
            Verdict.UNDECIDED: "Whether it can select exactly these columns is undecided",
        }[self.irrepresentable.verdict]
        covers_lasso = self.bracket.problem.alpha >= CONE_CONSTANTS["penalised"]
        if covers_lasso and self.restricted_eigenvalue.verdict is Verdict.HOLDS:
            return f"{selects}. Its error in the coefficients has a proven bound."
        if self.nullspace.verdict is Verdict.FAILS:
            return f"{selects}. Some coefficients on them cannot be recovered, even without noise."
        if self.nullspace.verdict is Verdict.HOLDS:
            return f"{selects}. The constrained lasso can estimate their coefficients."
        return f"{selects}. No bound on its error is proven."

    def table(self) -> Grid:
        rows = [(each.name, each.shown, each.needs, each.verdict) for each in self.conditions]
        return Grid(("condition", "value", "needs", "verdict"), rows, words=range(4))

    def blocks(self) -> Iterator[str | Grid]:
        yield self.question
        yield self.answer
        yield self.table()
        yield "\n".join(fill(str(each), LINE, subsequent_indent="  ") for each in self.conditions)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each condition."""
        import pandas as pd

        return pd.DataFrame(map(vars, self.conditions)).set_index("name")
