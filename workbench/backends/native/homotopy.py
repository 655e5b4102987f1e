"""The lasso path followed exactly, from knot to knot, as the level falls to zero."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from problems.errors import BackendError, Unsupported
from problems.inputs import Array, Matrix
from workbench.backends.candidate import Deadline, compact, stacked
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.active_set import room_to_move
from workbench.backends.native.cholesky import append, remove, solve_lower, solve_upper
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.vectors import combine_rows, copy

DEPENDENT = 1e-12  # the share of a column that must be new for it to enter
SAME_KNOT = 1e-12  # events this close, relative to the level, happen together
MOST_CELLS = 400_000_000  # of the Gram matrix's rows for the columns that have entered
KNOTS_PER_CALL = 64
PAUSED, FINISHED = -1, -2
# What the kernel keeps between calls: the places in `counters`, and those in `state`.
SIZE, KNOTS, ENTERING, STEPS_LEFT = range(4)
LEVEL, SIGN, NEGLIGIBLE = range(3)


@dataclass(frozen=True)
class Knots:
    levels: Array
    coefs: Matrix


@helper
def _next_entry(
    x: Array,
    gradient: Array,
    turning: Array,
    penalty: tuple[Array, Array, Array],
    is_waiting: Array,
    level: float,
) -> tuple[float, int, float]:
    """The fall in level until a resting column starts to move, the column, and its sign."""
    weights, lower, upper = penalty
    soonest, column, sign = np.inf, -1, 0.0
    for j in range(len(x)):
        rise = weights[j] if x[j] >= 0 else -weights[j]
        fall = weights[j] if x[j] > 0 else -weights[j]
        least_rate = 1e-11 * (weights[j] + abs(turning[j]))
        for way, slope in ((1.0, rise), (-1.0, fall)):
            rate, distance = way * (slope - turning[j]), way * (level * slope - gradient[j])
            if distance < soonest * rate and rate > least_rate and is_waiting[j]:
                # The first of tied columns goes first, which rules out cycling.
                is_sooner = max(distance / rate, 0.0) < soonest - SAME_KNOT * level
                if is_sooner and (x[j] < upper[j] if way > 0 else x[j] > lower[j]):
                    soonest, column = max(distance / rate, 0.0), j
                    sign = np.sign(x[j]) if x[j] != 0 else way
    return soonest, column, sign


@helper
def _write_knot(out: tuple[Array, Array], counters: Array, level: float, x: Array) -> None:
    levels, coefs = out
    levels[counters[KNOTS]] = level
    copy(coefs[counters[KNOTS]], x)
    counters[KNOTS] += 1


@Kernel
def _follow(
    gram_rows: Array,
    row_of: Array,
    point: tuple[Array, Array, Array],
    penalty: tuple[Array, Array, Array],
    support: tuple[Array, Array, Array],
    counters: Array,
    state: Array,
    out: tuple[Array, Array],
) -> int:
    """Advance until `out` is full or the path ends, or return a column whose row is needed."""
    x, gradient, is_waiting = point
    weights = penalty[0]
    factor, order, signs = support
    d, room = len(x), len(factor)
    forward, step, work = np.empty(room), np.empty(room), np.empty(room)
    turning, rows = np.empty(d), np.empty(room, np.int64)
    while counters[KNOTS] < len(out[0]) and counters[STEPS_LEFT] > 0:
        m, entering, level = counters[SIZE], counters[ENTERING], state[LEVEL]
        if entering >= 0:
            if row_of[entering] < 0:
                return entering
            row = gram_rows[row_of[entering]]
            is_waiting[entering], counters[ENTERING] = False, -1
            has_entered = (
                m < room and append(factor, order, m, row, row[entering], work) > DEPENDENT
            )
            if has_entered:
                order[m], signs[entering] = entering, state[SIGN]
                counters[SIZE] = m + 1
            if (
                state[SIGN] == 0
            ):  # one of the unpenalised columns, which enter before the path starts
                return PAUSED
            if has_entered:
                _write_knot(out, counters, level, x)
            continue

        for i in range(m):
            forward[i], rows[i] = weights[order[i]] * signs[order[i]], row_of[order[i]]
        solve_lower(factor, m, forward)
        solve_upper(factor, m, forward, step)
        turning[:] = 0.0
        combine_rows(turning, gram_rows, rows[:m], step)
        length, entering, sign = _next_entry(x, gradient, turning, penalty, is_waiting, level)
        leaving, stop = -1, 0.0
        for i in range(m):
            room_left, end = room_to_move(x, signs, penalty, order[i], step[i])
            if room_left <= length and room_left < np.inf:
                length, leaving, stop = room_left, i, end
        if level - length <= state[NEGLIGIBLE]:
            length, leaving, entering = level, -1, -1

        state[LEVEL], counters[STEPS_LEFT] = level - length, counters[STEPS_LEFT] - 1
        for i in range(m):
            x[order[i]] += length * step[i]
        for j in range(d):
            gradient[j] -= length * turning[j]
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
            _write_knot(out, counters, state[LEVEL], x)
        if state[LEVEL] == 0:
            return FINISHED
    return PAUSED


def follow_path(
    loss: LeastSquares,
    penalty: Penalty,
    start: Array,
    top: float,
    deadline: Deadline,
    report: Callable[[float], object],
) -> Knots:
    """Every knot, from the solution `start` at `top` and above. Reports the support's growth."""
    (n, d), data = loss.matrix.shape, loss.data
    assert data is not None
    room, varies = max(min(np.count_nonzero(data.weights) - data.intercept, d), 1), loss.norms > 0
    if room * d > MOST_CELLS:
        raise Unsupported(
            f"exact_path needs min(n, d) * d to be at most {MOST_CELLS:,}, and it is {room * d:,}. "
            "Use path on a grid."
        )
    if not loss.is_sparse and d <= max(4 * n, 500) and d * d <= MOST_CELLS:
        gram_rows, row_of, filled = np.ascontiguousarray(data.gram), np.arange(d), d
    else:
        gram_rows, row_of, filled = np.empty((room, d)), np.full(d, -1), 0
    x = start.copy()
    gradient = loss.correlations_at(x)
    point = x, gradient * varies, varies.copy()
    terms = penalty.weights, np.where(varies, penalty.lower, x), np.where(varies, penalty.upper, x)
    support = np.empty((room, room)), np.empty(room, np.int64), np.zeros(d)
    reach = (loss.norms / np.where(penalty.weights > 0, penalty.weights, np.nan))[varies]
    negligible = 1e-12 * loss.size * np.nanmin(np.append(reach, top / (loss.size or 1.0)))
    counters, state = np.array([0, 0, -1, 1000 + 100 * room]), np.array([2 * top, 0.0, negligible])
    out = np.empty(KNOTS_PER_CALL), np.empty((KNOTS_PER_CALL, d))

    def advance() -> int:
        nonlocal gram_rows, filled
        kept = point, terms, support, counters, state, out
        while (j := _follow(loss.is_tiny, gram_rows, row_of, *kept)) >= 0:
            if filled == len(gram_rows):
                gram_rows = np.concatenate([gram_rows, np.empty((room, d))])
            gram_rows[filled] = loss.correlations(loss.column(j))
            row_of[j], filled = filled, filled + 1
        return j

    for j in np.flatnonzero(varies & (terms[0] == 0) & (terms[1] < x) & (x < terms[2])):
        counters[ENTERING] = j
        advance()
    levels, coefs, status = [], [], PAUSED
    while status != FINISHED:
        if deadline.passed or counters[STEPS_LEFT] <= 0:
            cause = "its time limit" if deadline.passed else "its limit on steps"
            raise BackendError(
                f"exact_path met {cause} at penalty {state[LEVEL]:g}. Use path on a grid."
            )
        counters[KNOTS] = 0
        size = counters[SIZE]
        status = advance()
        report(counters[SIZE] - size)
        levels.append(out[0][: counters[KNOTS]].copy())
        found = out[1][: counters[KNOTS]]
        used = np.flatnonzero(found.any(axis=0) & varies)
        found[:, used] = penalty.take(used).without_dust(found[:, used], loss.dust(used))
        coefs.append(compact(found))
    at = np.concatenate(levels)
    is_last_at_level = np.append(at[1:] < at[:-1] * (1 - SAME_KNOT), True)
    kept = slice(None) if is_last_at_level.all() else is_last_at_level
    return Knots(at[kept], stacked(coefs)[kept])
