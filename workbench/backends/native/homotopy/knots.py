"""Setting the kernel up for the problem's shape, and collecting its knots."""

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError, Unsupported
from workbench.backends.backend import Advance, Batch
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native import plan
from workbench.backends.native.homotopy.entries import SAME_KNOT, Resting, new_watch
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
from workbench.coefs import Coefs
from workbench.costs import LARGEST_ARRAY

KNOTS_PER_CALL = 32  # then Python reports progress and looks at the time


def follow_path(
    loss: LeastSquares,
    penalty: BoundedPenalty,
    start: Array,
    lam_max: float,
    deadline: Deadline,
    report: Advance,
) -> Batch:
    """Every knot, from the solution `start` at `lam_max` up. Reports how the support grows."""
    (n, d), design = loss.matrix.shape, loss.design
    assert design is not None
    capacity = max(min(np.count_nonzero(design.weights) - design.is_centred, d), 1)
    if capacity * d > LARGEST_ARRAY:
        raise Unsupported(
            f"exact_path needs min(n, d) * d to be at most {LARGEST_ARRAY:,}, and it is "
            f"{capacity * d:,}. Use path on a grid."
        )
    resting, is_free, resolution = at_rest(loss, penalty, start)
    row_of, filled = np.arange(d), d
    holds_columns = plan.follows_path_by_columns(loss)
    if holds_columns:
        table = loss.write_columns(row_of, np.empty((d, n)))
    elif not loss.is_sparse and d * d <= LARGEST_ARRAY:
        table = np.ascontiguousarray(design.gram)
    else:
        table, row_of, filled = np.empty((capacity, d)), np.full(d, -1), 0
    tracked = loss.residual(start) if holds_columns else loss.correlations_at(start) * resting[1]
    watch, signs, order = new_watch(design.units), np.zeros(d), np.empty(capacity, np.int64)
    support = np.empty((capacity, capacity)), order, signs, np.empty(capacity)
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

    for j in np.flatnonzero(is_free):
        counters[ENTERING] = j
        advance()
    parts, status, starts_in = [], PAUSED, is_free | (start != 0)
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
        parts.append((out[0][:count].copy(), Coefs(used, found)))
    return joined(parts)


def at_rest(
    loss: LeastSquares, penalty: BoundedPenalty, start: Array
) -> tuple[Resting, Array, Array]:
    """The state at `start`, the columns that enter before the path begins, and each resolution."""
    varies, resolution = loss.norms > 0, np.zeros(len(start))
    resolution[varies] = loss.resolution(varies)
    lower, upper = np.where(varies, [penalty.lower, penalty.upper], start)
    is_free = (penalty.weights == 0) & (lower < start) & (start < upper)
    return (start.copy(), varies, (penalty.weights, lower, upper)), is_free, resolution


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


def joined(parts: list[tuple[Array, Coefs]]) -> Batch:
    """One knot for each lambda, on the columns of the last part, which has them all."""
    lams, columns = np.concatenate([lams for lams, _ in parts]), parts[-1][1].used
    coefs = np.concatenate([coefs.on(columns) for _, coefs in parts])
    is_last_at_lam = np.append(lams[1:] < lams[:-1] * (1 - SAME_KNOT), True)
    kept = slice(None) if is_last_at_lam.all() else is_last_at_lam
    return lams[kept], Candidates(coefs[kept], columns=columns)
