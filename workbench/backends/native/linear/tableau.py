"""The simplex method on a dense tableau, for a small sum of kinks (Fourer 1985).

At a vertex as many entries of x are pinned on kinks as there are variables. A step releases one,
along the steepest edge (Goldfarb and Reid 1977), and passes every kink until the slope turns
(Barrodale and Roberts 1973). The kink where it turns is pinned in its place.
"""

import numpy as np
from scipy.linalg.blas import dgemv, dger

from problems.data.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks

LEAST_PIVOT = 1e-10  # of an edge's length. A slower rate may be only the rounding of a zero.
DUST = 1e-13  # of a pivot: what rounding leaves of a rate of zero
NEAREST = 1e-100  # stands in for a distance of zero
NEAR_KINKS = 64  # that are sorted first, since few steps pass more


class Tableau:
    """`rates[i, p]` is how fast the entry `loose[i]` moves with the pinned entry `pinned[p]`."""

    def __init__(self, rates: Array, loose: Array, pinned: Array, entries: int) -> None:
        self.loose, self.pinned, self.steps = loose, pinned, 0
        # One spare row stands for the entry being released, and one for all that stay pinned.
        self.rates = np.zeros((len(loose) + 2, len(pinned)))
        self.rates[:-2] = rates
        self.row_of = np.full(entries, len(loose) + 1)
        self.row_of[loose] = np.arange(len(loose))
        self.squared_lengths = 1 + np.einsum("ip,ip->p", rates, rates)

    def descend(
        self,
        kinks: Kinks,
        side: Array,
        distance: Array,
        gradient: Array,
        tolerance: float,
        deadline: Deadline,
    ) -> tuple[int, float] | None:
        """Step until no edge descends, or rounding may have built up, and change `side` to match.

        `gradient` is in the pinned entries, without the terms that pin them. If an edge descends
        for ever, return its entry and direction.
        """
        rates, row_of, spare = self.rates, self.row_of, len(self.loose)
        term_of = np.empty(len(row_of), dtype=int)
        term_of[kinks.entry[side == 0]] = np.flatnonzero(side == 0)
        pins = term_of[self.pinned]
        below, above, jumps = kinks.below[pins], kinks.above[pins], kinks.above - kinks.below
        for _ in range(4 * len(pins) + 100):
            descent = np.maximum(gradient + below, -gradient - above)
            gains = np.maximum(descent - tolerance, 0.0)
            p = (gains * gains / self.squared_lengths).argmax()
            if not gains[p] > 0 or deadline.passed:
                break
            released, direction = self.pinned[p], 1.0 if gradient[p] + above[p] < 0 else -1.0
            rates[spare, p], row_of[released] = 1.0, spare
            edge, rows = rates[:, p].copy(), row_of[kinks.entry]
            speeds = (edge * -direction)[rows] * side  # towards each kink
            np.maximum(distance, NEAREST, out=distance)
            slowest = LEAST_PIVOT * float(edge @ edge) ** 0.5
            met = _kinks_met(speeds, distance, jumps, descent[p] - tolerance / 2, slowest)
            if met is None:
                rates[spare, p], row_of[released] = 0.0, spare + 1
                return released, direction

            passed, last, row = met[:-1], met[-1], rows[met[-1]]
            length = distance[last] / speeds[last]
            distance -= length * speeds
            if len(passed):
                side[passed] *= -1
                distance[passed] *= -1
                gradient += dgemv(1.0, rates[rows[passed]].T, side[passed] * jumps[passed])
            gradient[p] += above[p] if direction > 0 else below[p]
            gradient -= (kinks.above if side[last] > 0 else kinks.below)[last] * rates[row]
            side[pins[p]], distance[pins[p]], side[last] = direction, length, 0.0
            pins[p], below[p], above[p] = last, kinks.below[last], kinks.above[last]
            rates[spare, p] = edge[spare] = 0.0
            if row != spare:
                self._exchange(row, p, edge, gradient)
            row_of[self.pinned[p]] = spare + 1
        return None

    def _exchange(self, row: int, p: int, edge: Array, gradient: Array) -> None:
        """Pin the entry of this row, and put the pinned entry p in its place."""
        rates, lengths, pivot = self.rates, self.squared_lengths, edge[row]
        ratios, own = rates[row] / pivot, 1 + edge @ edge
        moving = (np.abs(edge) > DUST * abs(pivot)).nonzero()[0]
        is_sparse = 4 * len(moving) < len(edge)  # as with one-hot columns
        part, speeds = (rates[moving], edge[moving]) if is_sparse else (rates, edge)
        lengths += ratios * (own * ratios - dgemv(2.0, part.T, speeds))
        np.maximum(lengths, 1 + ratios * ratios, out=lengths)
        dger(-1.0, ratios, speeds, a=part.T, overwrite_a=True)
        if is_sparse:
            rates[moving] = part
        slope = gradient[p]
        gradient -= slope * ratios
        rates[row], rates[:, p] = -ratios, edge / pivot
        rates[row, p], gradient[p], lengths[p] = 1 / pivot, slope / pivot, own / pivot**2
        self.loose[row], self.pinned[p] = self.pinned[p], self.loose[row]
        self.row_of[self.loose[row]], self.steps = row, self.steps + 1


def _kinks_met(
    speeds: Array, distance: Array, jumps: Array, descent: float, slowest: float
) -> Array | None:
    """The terms along an edge in order, up to the one that ends its descent, if any does."""
    nearness = speeds / distance
    first = nearness.argmax(0, keepdims=True)
    if (speed := speeds[first[0]]) > slowest and speed * jumps[first[0]] >= descent:
        return first
    ahead = (speeds > slowest).nonzero()[0]
    times, count = -nearness[ahead], NEAR_KINKS
    while True:
        near = times.argpartition(count)[:count] if count < len(ahead) else np.arange(len(ahead))
        met = ahead[near[times[near].argsort()]]
        turn = (speeds[met] * jumps[met]).cumsum().searchsorted(descent)
        if turn < len(met):
            return met[: turn + 1]
        if count >= len(ahead):
            return None
        count *= 8
