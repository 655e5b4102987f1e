"""The same path from a QR factorisation of the support, for columns that nearly cancel.

A Gram matrix squares the columns' condition number, and so loses half of the digits that raw
powers need. This is the homotopy of Osborne, Presnell and Turlach (2000): slower, and as exact as
the data.
"""

import numpy as np
from scipy import linalg

from problems.data.inputs import Array
from workbench.backends.backend import Batch
from workbench.backends.candidate import Deadline
from workbench.backends.native.active_set.moves import ratio_test
from workbench.backends.native.homotopy.entries import next_entry
from workbench.backends.native.homotopy.knots import (
    at_rest,
    joined,
    most_steps,
    negligible_lam,
    stopped,
)
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.coefs import Coefs


class _Support:
    """A full QR factorisation of the columns `order`."""

    def __init__(self, columns: Array) -> None:
        self.columns, self.q, self.r = columns, np.eye(len(columns)), np.empty((len(columns), 0))
        self.order: list[int] = []

    def enter(self, j: int) -> bool:
        m, column = len(self.order), self.columns[:, j]
        if np.linalg.norm(column @ self.q[:, m:]) <= RESOLUTION * np.linalg.norm(column):
            return False
        self.q, self.r = linalg.qr_insert(self.q, self.r, column, m, "col")
        self.order.append(j)
        return True

    def leave(self, place: int) -> None:
        self.q, self.r = linalg.qr_delete(self.q, self.r, place, which="col")
        del self.order[place]

    def segment(self, response: Array, slopes: Array) -> tuple[Array, Array, Array]:
        """The residual at lambda zero, what it gains per unit of lambda, and what x loses."""
        m = len(self.order)
        forward = linalg.solve_triangular(self.r[:m], slopes[self.order], trans="T")
        residual = self.q[:, m:] @ (response @ self.q[:, m:])
        return residual, self.q[:, :m] @ forward, linalg.solve_triangular(self.r[:m], forward)


def follow_path_orthogonally(
    loss: LeastSquares,
    penalty: BoundedPenalty,
    start: Array,
    lam_max: float,
    deadline: Deadline,
    least: float = 0.0,
    radius: float = np.inf,
) -> Batch:
    """Every knot from the solution `start` at `lam_max`, down to `least` or out to `radius`."""
    (x, is_waiting, terms), is_free, resolution = at_rest(loss, penalty, start)
    columns, response = _shortened(loss)
    weights, signs, support = penalty.weights, np.zeros(len(x)), _Support(columns)
    for j in np.flatnonzero(is_free).tolist():
        support.enter(j)
        is_waiting[j] = False
    lam, negligible = 2 * max(lam_max, least), negligible_lam(loss, penalty, lam_max)
    lams, coefs = [], []
    for _ in range(most_steps(min(columns.shape))):
        if deadline.passed:
            break
        held = x.copy()
        held[support.order] = 0.0
        residual, direction, step = support.segment(response - columns @ held, weights * signs)
        rates = direction @ columns
        correlations = residual @ columns + lam * rates
        length, entering, sign = next_entry(
            is_waiting.nonzero()[0], correlations, rates, (x, is_waiting, terms), lam
        )
        leaving, stop = -1, 0.0
        for place, j in enumerate(support.order):
            slack, end = ratio_test(x, signs, terms, j, step[place])
            if slack <= length:
                length, leaving, stop = slack, place, end
        growth = (weights * signs)[support.order] @ step
        until_radius = max(radius - weights @ np.abs(x), 0.0) / growth if growth > 0 else np.inf
        is_last = lam - length <= max(least, negligible) or until_radius <= length
        length = min(lam - least, float(until_radius)) if is_last else length
        x[support.order] += length * step
        lam -= length
        if leaving >= 0 and not is_last:
            x[support.order[leaving]] = stop
            support.leave(leaving)
            is_waiting[:] = loss.norms > 0  # a column that was dependent may no longer be
            is_waiting[support.order] = False
        elif not is_last:
            is_waiting[entering], signs[entering] = False, sign
            if not support.enter(entering):
                continue
        lams.append(lam)
        coefs.append(x.copy())
        if is_last:
            tidy = penalty.snapped(np.array(coefs), resolution)
            return joined([(np.array(lams), Coefs(np.arange(len(x)), tidy))])
    raise stopped(deadline, lam)


def _shortened(loss: LeastSquares) -> tuple[Array, Array]:
    """The columns and the response, rotated into no more rows than they need."""
    block = np.column_stack([*map(loss.column, range(len(loss.norms))), loss.response])
    # The intercept's column goes first, and takes with it what rounding left of the means.
    first = int(loss.ones.any())
    rotated = np.asarray(np.linalg.qr(np.c_[loss.ones, block] if first else block, mode="r"))
    return rotated[first:, first:-1], rotated[first:, -1]
