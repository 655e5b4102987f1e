"""The kernel that steps from knot to knot.

It works from a `table` with one row for each column, and keeps one vector up to date. Either the
rows are those of the Gram matrix and it tracks the correlations, or they are the columns
themselves and it tracks the residual.
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.active_set.moves import ratio_test
from workbench.backends.native.active_set.products import write_products
from workbench.backends.native.cholesky import (
    LEAST_PIVOT,
    remove,
    solve_lower,
    solve_upper,
    write_column,
)
from workbench.backends.native.homotopy.entries import (
    Resting,
    Watch,
    next_entry,
    next_entry_of_those_due,
)
from workbench.backends.native.vectors import combine_rows, copy, dot

DEPENDENT = 100 * LEAST_PIVOT  # of its square must be new for a column to enter with two digits
PAUSED, FINISHED = -1, -2
# What the kernel keeps between calls: the places in `counters`, and those in `state`.
SIZE, KNOTS, ENTERING, STEPS_LEFT = range(4)
LAM, SIGN, NEGLIGIBLE = range(3)


@helper
def _write_knot(out: tuple[Array, Array], counters: Array, lam: float, x: Array) -> None:
    lams, coefs = out
    lams[counters[KNOTS]] = lam
    copy(coefs[counters[KNOTS]], x)
    counters[KNOTS] += 1


@Kernel
def take_steps(
    table: Array,
    row_of: Array,
    holds_columns: bool,
    tracked: Array,
    resting: Resting,
    support: tuple[Array, Array, Array, Array],
    watch: Watch,
    counters: Array,
    state: Array,
    out: tuple[Array, Array],
) -> int:
    """Advance until `out` is full or the path ends, or return a column whose row is needed."""
    x, is_waiting, penalty = resting
    weights = penalty[0]
    factor, order, signs, forward = support  # `forward` solves factor' forward = weights * signs
    capacity = len(factor)
    step, work = np.empty(capacity), np.empty(capacity)
    change, rows = np.empty(len(tracked)), np.empty(capacity, np.int64)
    while counters[KNOTS] < len(out[0]) and counters[STEPS_LEFT] > 0:
        m, entering, lam = counters[SIZE], counters[ENTERING], state[LAM]
        if entering >= 0:
            if row_of[entering] < 0:
                return entering
            row = table[row_of[entering]]
            write_products(table, holds_columns, row, order[:m], work)
            is_waiting[entering], counters[ENTERING] = False, -1
            solve_lower(factor, m, work)
            diagonal = dot(row, row) if holds_columns else row[entering]
            has_entered = m < capacity and write_column(factor, m, work, diagonal) > DEPENDENT
            if has_entered:
                order[m], signs[entering], counters[SIZE] = entering, state[SIGN], m + 1
                slope = weights[entering] * state[SIGN]
                forward[m] = (slope - dot(work[:m], forward[:m])) / factor[m, m]
            if state[SIGN] == 0:  # an unpenalised column, which enters before the path starts
                return PAUSED
            if has_entered:
                _write_knot(out, counters, lam, x)
            continue

        for i in range(m):
            rows[i] = row_of[order[i]]
        solve_upper(factor, m, forward, step)
        change[:] = 0.0
        combine_rows(change, table, rows[:m], step)
        length, leaving, stop = np.inf, -1, 0.0
        for i in range(m):
            slack, end = ratio_test(x, signs, penalty, order[i], step[i])
            if slack <= length and slack < np.inf:
                length, leaving, stop = slack, i, end
        until_entry, entering, sign = (
            next_entry_of_those_due(table, tracked, change, resting, lam, length, watch)
            if holds_columns
            else next_entry(watch[0], tracked, change, resting, lam)
        )
        if until_entry < length:
            length, leaving = until_entry, -1
        if lam - length <= state[NEGLIGIBLE]:
            length, leaving, entering = lam, -1, -1

        state[LAM], counters[STEPS_LEFT] = lam - length, counters[STEPS_LEFT] - 1
        for i in range(m):
            x[order[i]] += length * step[i]
        for i in range(len(tracked)):
            tracked[i] -= length * change[i]
        if leaving >= 0:
            x[order[leaving]] = stop
            remove(factor, order, m, leaving, forward, work)
            counters[SIZE] = m - 1
            is_waiting[:] = True  # a column that was dependent may no longer be
            for j in order[: m - 1]:
                is_waiting[j] = False
        else:
            counters[ENTERING], state[SIGN] = entering, sign
        if counters[ENTERING] < 0:
            _write_knot(out, counters, state[LAM], x)
        if state[LAM] == 0:
            return FINISHED
    return PAUSED
