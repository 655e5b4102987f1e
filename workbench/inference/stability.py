"""What `stability` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.errors import listed
from problems.estimator import Estimator
from workbench.display import Displayed, Grid, counted, wrapped
from workbench.inference.intervals import MOST_PRINTED

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Displayed):
    """The share of the halves on which each column of X was selected."""

    problem: Estimator
    frequency: Array  # zero for a column that is not a candidate
    is_candidate: Array  # false for a column that is constant, unpenalised or held by its bounds
    is_even: bool  # whether no penalty factor favours a column, so that all were standardised
    threshold: float
    bound: float  # on the expected number of false selections
    size: int
    draws: int
    seed: int

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    @property
    def selected(self) -> Array:
        """The columns whose frequency reaches the threshold."""
        return np.flatnonzero(self.frequency >= self.threshold)

    @property
    def order(self) -> Array:
        """The candidates from the most frequent to the least."""
        order = np.argsort(-self.frequency, kind="stable")
        return order[self.is_candidate[order]]

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the bound, in whole sentences."""
        if not self.is_even:
            return [
                "The penalty factors favour some columns, so the bound is only the most that could "
                "be selected. For a useful one, declare the problem without them."
            ]
        return [
            "The bound assumes that the rows are independent, that columns with no effect are all "
            "equally likely to be selected, and that the path does no worse than chance."
        ]

    @property
    def notes(self) -> list[str]:
        """The columns that took no part, and what became of the penalty."""
        problem, notes = self.problem, []
        if len(others := np.flatnonzero(~self.is_candidate)):
            names = listed(map(repr, problem.names(others)))
            notes.append(f"Constant, unpenalised or held by bounds, and so not counted: {names}.")
        if self.is_even and not problem.standardize:
            notes.append("The columns were standardised, so that their units favour none.")
        if problem.tuning is not None:
            notes.append(f"The problem's {problem.tuning_name} plays no part in the frequencies.")
        return notes

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {"frequency": self.frequency, "selected": self.frequency >= self.threshold}
        return pd.DataFrame(columns, pd.Index(self.names, name="column"))

    def blocks(self) -> Iterator[str | Grid]:
        yield (
            f"Stability selection on {self.draws:,} halves of the rows (seed {self.seed}), each "
            f"fitted until it has {counted(self.size, 'column')}"
        )
        order, count = self.order, len(self.selected)
        shown = order[:MOST_PRINTED]
        rows = [
            (name, f"{share:.3f}", "yes" * bool(share >= self.threshold))
            for name, share in zip(self.problem.names(shown), self.frequency[shown], strict=True)
        ]
        yield Grid(("column", "frequency", "selected"), rows)
        summary = (
            f"Selected, with a frequency of {self.threshold:g} or more: {count:,} of "
            f"{len(order):,}. The expected number of false selections is at most {self.bound:.3g}."
        )
        summary += f" The {len(shown)} most frequent are shown." * (len(order) > len(shown))
        yield wrapped(summary, *self.assumptions, *self.notes)
