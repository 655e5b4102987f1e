"""Quantile regression with an l1 penalty, on the coefficients or on rows of the coupling."""

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.interior import near_minimum
from workbench.backends.native.linear.kinks import Kinks
from workbench.backends.native.linear.operators import UnitColumns
from workbench.backends.native.linear.program import LinearProgram, PrimalDual
from workbench.backends.native.linear.simplex import Simplex

NEAR_ROWS = 1_000  # to the fit: about as many as can cross it between two points of a path
LEAST_CELLS, MOST_COLUMNS = 20_000, 2_000  # between which an interior start repays its factors
FEW_COLUMNS = 300  # that cost it less than the steps that would admit a missed one
WILD = 1e4  # units. The interior start draws in any response beyond it.


class KinkedProgram(LinearProgram):
    """loss + lam * l1, times the number of rows. The variables are theta and the intercept."""

    def __init__(self, form: Form, deadline: Deadline) -> None:
        super().__init__(form, deadline)
        self.rows = self.counted.sum()
        self.shares = self.rows * form.design.weights[self.counted]
        self._thresholds = self.rows / self.unit * self.weights  # at a lambda of one

    def _row_kinks(self, first: int) -> tuple:
        """The loss's terms, if its rows come in x from this entry on."""
        assert self.form.loss.kinks is not None
        y, low, high = self.form.loss.kinks
        slopes = -high * self.shares, -low * self.shares
        return first + np.arange(self.rows), y[self.counted] / self.unit, *slopes, 1.0

    def _answer(self, theta: Array, on_rows: Array, on_coupling: Array) -> PrimalDual:
        """With the dual point that these slopes make."""
        z = np.zeros(self.form.design.n)
        z[self.counted] = -on_rows / self.shares
        return PrimalDual(theta, on_coupling * self.unit / self.rows / self.units[self.d + 1 :], z)


class KinkedLoss(KinkedProgram):
    """By the simplex method. It starts near the answer at the first `lam` if that pays."""

    def __init__(self, form: Form, deadline: Deadline, lam: float | None = None) -> None:
        super().__init__(form, deadline)
        count, predictors = self.d + 1, UnitColumns(form.design)
        of_rows = self._row_kinks(count)
        v, tied = self._start(predictors, Kinks.of(of_rows), lam)
        moved = v.nonzero()[0]
        kinks = Kinks.of(*self._penalty_kinks(), of_rows, (moved, v[moved], 0.0, 0.0, 1.0))
        start, first_anchor = np.arange(count), len(kinks.at) - len(moved)
        start[moved] = first_anchor + np.arange(len(moved))  # terms that only hold v until it moves
        self.simplex = Simplex(self._with_coupling(predictors), kinks, start, NEAR_ROWS, deadline)
        self.simplex.pin(first_anchor - self.rows + tied, moved)

    def answer(self, value: float) -> PrimalDual:
        v, slopes = self._solve(*(self._walls + value * self._per_lam))
        return self._answer(self._theta(v), *np.split(slopes[self.d + 1 :], [self.rows]))

    def _penalty_kinks(self) -> list[tuple]:
        """With the bounds. A variable's kink lies within them, and takes in one that it is on."""
        is_variable, thresholds = np.arange(len(self.units)) <= self.d, self._thresholds
        own = np.arange(len(self.units)) + self.rows * ~is_variable
        at = np.clip(0.0, self.lower, self.upper) * is_variable
        kinked = is_variable | (thresholds > 0)
        on_lower, on_upper = (is_variable & (at == each) for each in (self.lower, self.upper))
        self._walls = np.where([on_lower, on_upper], [[-np.inf], [np.inf]], 0.0)[:, kinked]
        self._per_lam = np.where([at > 0, at >= 0], thresholds, -thresholds)[:, kinked]
        return [
            (own[kinked], at[kinked], *self._walls, 1.0),
            (own, np.where(on_lower, np.inf, self.lower), -np.inf, 0.0, 1.0),
            (own, np.where(on_upper, np.inf, self.upper), 0.0, np.inf, 1.0),
        ]

    def _start(
        self, predictors: UnitColumns, rows: Kinks, lam: float | None
    ) -> tuple[Array, Array]:
        """A v near the answer on the columns likely to matter, and the rows that it fits."""
        v, none = np.zeros(self.d + 1), np.arange(0)
        if lam is None or self.form.bounds is not None or self.coupling is not None:
            return v, none
        thresholds = lam * self._thresholds
        is_likely = np.abs(predictors.transposed_times(rows.slopes(-rows.at))) > thresholds / 2
        is_likely |= self.d <= min(self.rows, FEW_COLUMNS)
        columns = np.append(is_likely[:-1].nonzero()[0], self.d)
        if not LEAST_CELLS / self.rows <= len(columns) <= min(2 * self.rows, MOST_COLUMNS):
            return v, none
        A, constants = predictors.whole(columns)
        kinks = Kinks.of(
            (columns, 0.0, -thresholds[columns], thresholds[columns], 1.0),
            (rows.entry, rows.at.clip(-WILD, WILD), rows.below, rows.above, 1.0),
        )
        found, sureness = near_minimum(A, kinks, self.deadline)
        if not np.isfinite(found).all():
            return v, none
        found[-1] += constants @ found
        v[columns] = found * (sureness[: len(columns)] < 1)
        of_rows = sureness[len(columns) :]
        tied = (-of_rows).argsort()[: 3 * len(columns)]  # a vertex needs a third of them
        return v, tied[of_rows[tied] > 1]
