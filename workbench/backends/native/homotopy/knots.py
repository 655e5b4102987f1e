"""Setting the kernel up for the problem's shape, and collecting its knots."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError, Unsupported
from workbench.backends.candidate import Deadline
from workbench.backends.native import plan
from workbench.backends.native.homotopy.entries import SAME_KNOT, new_watch
from workbench.backends.native.homotopy.steps import (
    ENTERING,
    FINISHED,
    KNOTS,
    LAM,
    PAUSED,
    SIZE,
    STEPS_LEFT,
    take_steps,
)
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.costs import LARGEST_ARRAY

KNOTS_PER_CALL = 32  # then Python reports progress and looks at the time


@dataclass(frozen=True)
class Knots:
    lams: Array
    coefs: Array
    columns: Array  # those that `coefs` holds. The others are zero all along


def follow_path(
    loss: LeastSquares,
    penalty: BoundedPenalty,
    start: Array,
    lam_max: float,
    deadline: Deadline,
    report: Callable[[float], object],
) -> Knots:
    """Every knot, from the solution `start` at `lam_max` up. Reports how the support grows."""
    (n, d), design = loss.matrix.shape, loss.design
    assert design is not None
    capacity, varies = (
        max(min(np.count_nonzero(design.weights) - design.is_centred, d), 1),
        loss.norms > 0,
    )
    if capacity * d > LARGEST_ARRAY:
        raise Unsupported(
            f"exact_path needs min(n, d) * d to be at most {LARGEST_ARRAY:,}, and it is "
            f"{capacity * d:,}. Use path on a grid."
        )
    x, row_of, filled = start.copy(), np.arange(d), d
    holds_columns = plan.follows_path_by_columns(loss)
    if holds_columns:
        table = loss.write_columns(row_of, np.empty((d, n)))
    elif not loss.is_sparse and d * d <= LARGEST_ARRAY:
        table = np.ascontiguousarray(design.gram)
    else:
        table, row_of, filled = np.empty((capacity, d)), np.full(d, -1), 0
    tracked = loss.residual(x) if holds_columns else loss.correlations_at(x) * varies
    terms = penalty.weights, np.where(varies, penalty.lower, x), np.where(varies, penalty.upper, x)
    resting, watch = (x, varies.copy(), terms), new_watch(design.units)
    signs = np.zeros(d)
    support = (
        np.empty((capacity, capacity)),
        np.empty(capacity, np.int64),
        signs,
        np.empty(capacity),
    )
    counters = np.array([0, 0, -1, most_steps(int(capacity))])
    state = np.array([2 * lam_max, 0.0, negligible_lam(loss, penalty, lam_max)])
    out = np.empty(KNOTS_PER_CALL), np.empty((KNOTS_PER_CALL, d))

    def advance() -> int:
        nonlocal table, filled
        kept = holds_columns, tracked, resting, support, watch, counters, state, out
        while (j := take_steps(loss.is_tiny, table, row_of, *kept)) >= 0:
            if filled == len(table):
                table = np.concatenate([table, np.empty((capacity, d))])
            table[filled] = loss.correlations(loss.column(j))
            row_of[j], filled = filled, filled + 1
        return j

    is_free = varies & (terms[0] == 0) & (terms[1] < x) & (x < terms[2])
    for j in np.flatnonzero(is_free):
        counters[ENTERING] = j
        advance()
    parts, status, starts_in, resolution = [], PAUSED, is_free | (start != 0), np.zeros(d)
    resolution[varies] = loss.resolution(varies)
    while status != FINISHED:
        if deadline.passed or counters[STEPS_LEFT] <= 0:
            raise stopped(deadline, state[LAM])
        counters[KNOTS] = 0
        size = counters[SIZE]
        status = advance()
        report(counters[SIZE] - size)
        used, count = np.flatnonzero(starts_in | (signs != 0)), counters[KNOTS]
        found = out[1][:count].take(used, axis=1)
        found = penalty.take(used).snapped(found, resolution[used])
        parts.append(Knots(out[0][:count].copy(), found, used))
    return joined(parts)


def most_steps(rank: int) -> int:
    """A guard against cycling. Paths of real data have a few knots for each unit of rank."""
    return 1000 + 100 * rank


def negligible_lam(loss: LeastSquares, penalty: BoundedPenalty, lam_max: float) -> float:
    """The lambda below which a knot cannot be told from the path's end."""
    reach = (loss.norms / np.where(penalty.weights > 0, penalty.weights, np.nan))[loss.norms > 0]
    return (
        SAME_KNOT * loss.scale * float(np.nanmin(np.append(reach, lam_max / (loss.scale or 1.0))))
    )


def stopped(deadline: Deadline, lam: float) -> BackendError:
    cause = "its time limit" if deadline.passed else "its limit on steps"
    return BackendError(f"exact_path met {cause} at penalty {lam:g}. Use path on a grid.")


def joined(parts: list[Knots]) -> Knots:
    """One knot for each lambda, on the columns of the last part, which has them all."""
    lams, columns = np.concatenate([part.lams for part in parts]), parts[-1].columns
    coefs, first = np.zeros((len(lams), len(columns))), 0
    for part in parts:
        coefs[first : first + len(part.lams), columns.searchsorted(part.columns)] = part.coefs
        first += len(part.lams)
    is_last_at_lam = np.append(lams[1:] < lams[:-1] * (1 - SAME_KNOT), True)
    kept = slice(None) if is_last_at_lam.all() else is_last_at_lam
    return Knots(lams[kept], coefs[kept], columns)
