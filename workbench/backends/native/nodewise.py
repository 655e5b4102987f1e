"""Lassos of each column on all the others (Meinshausen and Bühlmann 2006), on one shared table."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.native.active_set.steps import new_scratch, solve_lams
from workbench.backends.native.least_squares import TINY_WIDTH

WIDEST_GRAM = 5_000  # columns, or 200 MB. Its steps take under half the time of the columns'
SETTLED = 0.9  # a lambda that falls by less than a tenth changes little
MOST_ROUNDS = 12  # a column that others reproduce exactly would lower its lambda for ever


class Nodewise:
    """`columns` holds a column of unit norm in each row."""

    def __init__(self, columns: Array) -> None:
        self.columns, (d, n) = columns, columns.shape
        self._holds_columns = d > max(WIDEST_GRAM, 2 * n)
        table = columns if self._holds_columns else columns @ columns.T
        self._table = np.require(np.asarray(table), None, ("C", "W"))  # as numba has compiled it

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return Nodewise, (self.columns,)  # the table is quicker to make than to send

    def support(self, j: int, penalty: float, most: int) -> Array:
        """That of the square-root lasso of column j, or the last on the way with `most` or fewer.

        It is reached from above by lassos whose lambda is `penalty` times the norm of the residual
        before (Sun and Zhang 2012). Stopping early keeps it from interpolating.
        """
        (d, n), table = self.columns.shape, self._table
        correlations = table @ table[j] if self._holds_columns else table[j]
        x, ones, upper = np.zeros(d), np.ones(d), np.full(d, np.inf)
        upper[j] = 0.0
        capacity = min(d, n + 2) | 8
        factor = np.empty((capacity, capacity)), np.empty(capacity, np.int64), np.zeros(d)
        setting = (table, self._holds_columns, ones), (x.copy(), correlations, 1.0), x
        terms, out = (ones, np.zeros(d), -upper, upper), np.empty((1, d))
        progress, lam, kept = (0, 0.0, 0.0, 0.0), penalty, np.arange(0)
        for _ in range(MOST_ROUNDS):
            lams, scratch = np.array([lam]), new_scratch(setting[0], factor)
            progress, is_solved = solve_lams(
                d <= TINY_WIDTH, *setting, terms, lams, np.inf, factor, progress, out, scratch
            )
            if not is_solved:  # the kernel pauses now and then
                continue
            if len(used := x.nonzero()[0]) > most:
                return kept if len(kept) else used[np.argsort(-np.abs(x[used]))[:most]]
            residual = self.columns[j] - x[used] @ self.columns[used]
            kept, before, lam = used, lam, penalty * float(residual @ residual) ** 0.5
            if lam > SETTLED * before:
                break
        return kept
