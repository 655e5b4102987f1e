"""Multipliers for many sparse rows, by least squares within the ranges that an answer allows.

It takes a few sparse factorisations, where the linear program of `program.py` would take minutes.
Where the rows are dependent, each move is scaled by the room that an entry has (Dikin 1967).
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.inputs import EPS, Array, Matrix
from problems.data.sparse_rows import least_squares_on
from workbench.certificates.bound.points import Points

MANY_ROWS = 200  # with fewer, the linear program is as quick
LONG = 5_000  # rows, from which that program takes a good part of a second
# To a kink, of the largest term: for an exact answer, a conic solver's, and one without ties.
NEAR = (0.0, 1e-7, 1.0)
MOST_STEPS = 40  # twice what an image's grid has needed
TO_BOUNDARY = 0.9  # of the longest step
STALLED = 1e3  # a move this many times too long says that the ranges hold no solution


def fitted_multipliers(point: Points) -> Iterator[Array]:
    """For one answer, under a polyhedral penalty."""
    coupling, penalty, units = point.form.coupling, point.penalty, point.A.units()
    if coupling is None or coupling.shape[0] < MANY_ROWS or not penalty.is_polyhedral:
        return
    x, lam, size = point.x[0], point.lam[0], point.form.size
    rows = sparse.vstack([sparse.eye_array(size), coupling], format="csr").multiply(1 / units)
    lengths = row_sizes(rows := rows.tocsr())
    rows.data /= lengths.repeat(np.diff(rows.indptr))
    ridge = 0.0 if penalty.ridge is None else (lam * penalty.ridge * x)[:size]
    targets, (lower, upper) = (point.correlations[0] - ridge) / units, point.form.box
    if not np.isfinite(targets).all():
        return
    for share in NEAR:
        near, thresholds = share * np.abs(x[:size] * units).max() * lengths, lam * penalty.weights
        low = np.where(x <= lower + near, -np.inf, np.where(x > near, thresholds, -thresholds))
        high = np.where(x >= upper - near, np.inf, np.where(x < -near, -thresholds, thresholds))
        yield (_within(rows, targets, low * lengths, high * lengths) / lengths)[None, size:]


def is_enough(point: Points) -> bool:
    """Whether the linear program would be slow, and a right answer leaves it nothing to choose."""
    form, size = point.form, point.form.size
    if form.coupling is None or not LONG <= form.coupling.shape[0] < size:
        return False
    is_bounded = np.isfinite([side[:size] for side in form.box]).any()
    return form.penalty.is_polyhedral and not (
        is_bounded or (point.lam[0] * form.penalty.weights[:size]).any()
    )


def _within(rows: Matrix, targets: Array, low: Array, high: Array) -> Array:
    """The s from `low` to `high` that brings s @ rows nearest the targets, if it finds one."""
    is_free, far = low < high, np.abs(targets).sum() or 1.0  # no running sum of them is larger
    whole = np.clip(0.0, low, high)
    targets, rows = targets - (whole * ~is_free) @ rows, rows[is_free]
    low, high = low[is_free], high[is_free]
    inset = np.minimum((high - low) / 2, far)
    s = np.clip(0.0, low + inset, high - inset)
    for _ in range(MOST_STEPS * is_free.any()):
        widths = np.minimum(np.minimum(s - low, high - s), far)
        widths /= widths.max()
        move = widths * least_squares_on(rows.multiply(widths[:, None]))(targets - s @ rows)
        overshoot = (move / (np.where(move > 0, high, low) - s)).max()
        goal = s + move
        whole[is_free] = goal.clip(low, high)
        if not np.abs(goal - whole[is_free]).max() > 64 * EPS * np.abs(goal).max():
            break
        if overshoot > STALLED:
            break
        s += TO_BOUNDARY / overshoot * move
    return whole
