"""What `debias` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtr, stdtrit

from problems.data.inputs import Array
from problems.errors import listed
from problems.estimator import Estimator
from workbench.display import Displayed, Grid, counted, digits_for, wrapped

if TYPE_CHECKING:
    import pandas as pd

MOST_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Displayed):
    """An entry for each column of X, in the data's units.

    A column that is constant, or that others reproduce exactly, has no estimate. Its `coef` is NaN,
    its interval is the whole line and its p-values are one.
    """

    problem: Estimator
    level: float
    coef: Array
    standard_error: Array
    degrees_of_freedom: Array  # of Student's t, which may be infinite
    attenuation: float  # by which log odds may have shrunk, so that the intervals reach further
    separation: Array  # 1 or -1 where a column separates the classes, so that this side has no end
    controls: Array  # the columns that every estimate allows for
    is_classical: bool  # whether those are all, so that sparsity is not assumed
    seed: int

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    @property
    def unidentified(self) -> Array:
        """The columns that have no estimate."""
        return np.flatnonzero(np.isnan(self.coef))

    @cached_property
    def lower(self) -> Array:
        end = np.nan_to_num(self.coef) - self._half_lengths
        return np.where(self.separation < 0, -np.inf, np.minimum(end, self.attenuation * end))

    @cached_property
    def upper(self) -> Array:
        end = np.nan_to_num(self.coef) + self._half_lengths
        return np.where(self.separation > 0, np.inf, np.maximum(end, self.attenuation * end))

    @cached_property
    def p_values(self) -> Array:
        """Two-sided, for the hypothesis that the coefficient is zero."""
        return 2 * stdtr(self.degrees_of_freedom, -self._distances)

    @cached_property
    def adjusted_p_values(self) -> Array:
        """By Holm (1979). Those below a bound include a false one with at most that chance."""
        order = self.order[: len(self.coef) - len(self.unidentified)]
        adjusted = np.ones(len(self.coef))
        adjusted[order] = np.maximum.accumulate(self.p_values[order] * np.arange(len(order), 0, -1))
        return adjusted.clip(max=1.0)

    @property
    def significant(self) -> Array:
        """The columns whose adjusted p-value is at most 1 - level."""
        return np.flatnonzero(self.adjusted_p_values <= 1 - self.level)

    @cached_property
    def order(self) -> Array:
        """The columns from the strongest evidence to the weakest."""
        return np.lexsort((-self._distances, self.p_values, np.isnan(self.coef)))

    @property
    def _distances(self) -> Array:
        return np.abs(np.nan_to_num(self.coef)) / self.standard_error

    @property
    def _half_lengths(self) -> Array:
        return stdtrit(self.degrees_of_freedom, (1 + self.level) / 2) * self.standard_error

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the intervals to cover as they say, in whole sentences."""
        model = "that y is linear in the columns. The noise's variance may differ between rows"
        if self.problem.loss.is_log_odds:
            model = "that the log odds are linear in the columns"
        stated = [f"The intervals assume that the rows are independent, and {model}."]
        if not self.is_classical:
            stated.append(
                "With this many columns they also assume that few coefficients are far from zero. "
                f"Each allows for the {len(self.controls):,} found to explain y (seed "
                f"{self.seed}), and for those that explain its own column."
            )
        if round(self.attenuation, 2) > 1:
            stated.append(
                "Effects too weak to be sure of may have shrunk the log odds, so each interval "
                f"reaches {self.attenuation:.2f} times as far from zero as it otherwise would."
            )
        return stated

    @property
    def notes(self) -> list[str]:
        """The columns that have no interval and why, and what became of the penalty."""
        problem, notes = self.problem, []
        is_constant = problem.design.norms[self.unidentified] == 0
        for cause, columns in (
            ("a constant column", self.unidentified[is_constant]),
            ("a column that others reproduce exactly", self.unidentified[~is_constant]),
        ):
            if len(columns):
                names = listed(map(repr, problem.names(columns)))
                notes.append(f"There is no interval for {cause}: {names}.")
        if self.separation.any():
            names = listed(map(repr, problem.names(np.flatnonzero(self.separation))))
            notes.append(f"An interval has one end if its column separates the classes: {names}.")
        if problem.tuning is not None:
            notes.append(f"The problem's {problem.tuning_name} plays no part in the intervals.")
        return notes

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        fields = "coef", "standard_error", "lower", "upper", "p_values", "adjusted_p_values"
        index = pd.Index(self.names, name="column")
        return pd.DataFrame({field: getattr(self, field) for field in fields}, index)

    def blocks(self) -> Iterator[str | Grid]:
        d, kind = len(self.coef), "Classical" if self.is_classical else "Debiased"
        yield f"{kind} {100 * self.level:g}% intervals for {counted(d, 'coefficient')}"
        shown = self.order[: min(d - len(self.unidentified), MOST_PRINTED)]
        sizes = self.coef, self.standard_error, self.lower, self.upper
        chances = self.p_values, self.adjusted_p_values
        rows = [
            (
                name,
                *(self._written(each, j) for each in sizes),
                *(_chance(each[j]) for each in chances),
            )
            for j, name in zip(shown, self.problem.names(shown), strict=True)
        ]
        yield Grid(("column", "coef", "std. error", "lower", "upper", "p", "adjusted p"), rows)
        summary = (
            f"Significant at {100 * (1 - self.level):g}% after Holm's adjustment: "
            f"{len(self.significant):,} of {d:,}."
        )
        summary += f" The {len(shown)} with the least p-values are shown." * (d > MOST_PRINTED)
        yield wrapped(
            summary, *self.problem.loss.describe(), " ".join(self.assumptions), *self.notes
        )

    def _written(self, values: Array, j: int) -> str:
        return f"{values[j]:.{digits_for(self.coef[j], self.upper[j] - self.lower[j], 4)}g}"


def _chance(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-15 else "<1e-15"
