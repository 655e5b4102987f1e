"""The minimum of a large sum of kinks, by the simplex method on working sets of rows and columns.

A variable outside the working set stays pinned. A row outside it keeps its slope, as in Portnoy and
Koenker (1997). Each round works out the vertex afresh from M, and admits those that it finds wrong.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lu, qr

from problems.data.inputs import Array
from problems.errors import BackendError
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.basis import Basis, Submatrix
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.tableau import Tableau

ROUNDING = 1e-12  # relative: what a solve with a basis of ordinary condition leaves
LEAST_ADMITTED = 100  # fewer would not repay a new tableau
GROWTH = 0.5  # of a working set in one round. With more, steps cost more than the rounds saved.
MOST_ROUNDS = 1_000  # a guard: a few dozen are usual
PRICE_RISE, HIGHEST_PRICE = 30.0, 1e15  # of breaking a constraint, on the way to meeting it


@dataclass
class Duals:
    """What a vertex's slopes say of it."""

    slopes: Array  # on each entry of x, with those on the pinned ones that balance the rest
    descent: Array  # for each pin, how fast its release would lower the objective
    tolerance: float  # the rounding in that


class Simplex:
    """Holds a vertex, from which each solve starts. Only the slopes may change between solves.

    At the `start` one term of each variable is pinned. A working set that is chosen anew has
    `spare_rows` rows beside those that are pinned.
    """

    def __init__(
        self, M: Operator, kinks: Kinks, start: Array, spare_rows: int, deadline: Deadline
    ) -> None:
        self.M, self.kinks, self.spare_rows, self.deadline = M, kinks, spare_rows, deadline
        self.count, self.length = M.shape[1], sum(M.shape)
        x = self._with_rows(kinks.at[start])
        is_above = (x[kinks.entry] > kinks.at) & (kinks.above < np.inf)
        self.side = np.where(is_above | (kinks.below == -np.inf), 1.0, -1.0)
        self.side[start], self._start = 0.0, start
        self.working = Submatrix(M, np.zeros(self.length, dtype=bool))
        self._tableau: Tableau | None = None
        self._perturbation = 0.0

    def pin(self, terms: Array, variables: Array) -> None:
        """Before any solve, pin these terms of rows, and let as many of the `variables` loose."""
        terms = terms[self.kinks.entry[terms].argsort()]
        block = self.M.block(self.kinks.entry[terms] - self.count, variables)
        if not block.any():
            return
        R, order = qr(block.T, mode="r", pivoting=True, check_finite=False)
        rows = order[: np.count_nonzero(np.abs(R.diagonal()) > ROUNDING**0.5 * abs(R[0, 0]))]
        loose = variables[lu(block[rows].T, p_indices=True)[0] < len(rows)]
        self.side[terms[rows]], self.side[self._start[loose]] = 0.0, 1.0
        needed = np.r_[loose, self.kinks.entry[terms[rows]]]
        self.working = Submatrix(self.M, np.bincount(needed, minlength=self.length) > 0)

    def solve(self, kinks: Kinks, perturbation: float) -> tuple[Array, Array]:
        """The best v, and the slope on each entry of x that proves it."""
        self.kinks, price, ray = kinks, 1.0, None
        if perturbation != self._perturbation:
            self._perturbation, self._at = perturbation, kinks.perturbed(perturbation, self.count)
            self._locate()
        for turn in range(MOST_ROUNDS):
            was_broken = kinks.breaks(self.side) & ~self._is_wrong
            if was_broken.any() and (ray is not None or not self._is_wrong.any()):
                price *= PRICE_RISE
            self._cross()
            duals, is_broken = self._duals(price), kinks.breaks(self.side)
            is_endless = ray is not None and self.working.has[self.count :].all()
            # An edge with no end and next to no slope is the rounding of a redundant constraint.
            is_flat = duals.descent.max() <= duals.tolerance * (100 if is_endless else 1)
            if (is_flat and not (self._is_wrong | is_broken).any()) or self.deadline.passed:
                return self._basis.variables(kinks.at[self._basis.pins]), duals.slopes
            if price > HIGHEST_PRICE or (is_endless and not is_broken.any()):
                break
            self._admit(self._scores(duals, ray), is_first=not turn, wants_rows=ray is not None)
            if self._cross():
                duals = self._duals(price)
            ray = self._descend(kinks.priced(self.side, price), duals)
            self._locate()
        raise BackendError("native's simplex method found no minimum. Try clarabel.")

    def _with_rows(self, v: Array) -> Array:
        return np.concatenate([v, self.M.times(v)])

    def _locate(self) -> None:
        """The vertex, and each term's distance from its kink: negative if its side is wrong."""
        self._basis = Basis(self.working, self.kinks, self.side)
        x = self._with_rows(self._basis.variables(self._at[self._basis.pins]))
        self._distance = self.side * (x[self.kinks.entry] - self._at)
        self._is_wrong = self._distance < -ROUNDING * np.abs(x[: self.count]).max()

    def _cross(self) -> bool:
        """Put right the side of each wrong term in the working set, and say if there was one."""
        crossed = np.flatnonzero(self._is_wrong & self.working.has[self.kinks.entry])
        self.side[crossed] *= -1
        self._distance[crossed] *= -1
        self._is_wrong[crossed] = False
        return bool(len(crossed))

    def _duals(self, price: float) -> Duals:
        kinks, basis = self.kinks.priced(self.side, price), self._basis
        slopes = np.bincount(kinks.entry, kinks.slopes(self.side), self.length)
        gradient = basis.gradient(slopes)
        own, slopes = gradient[basis.entries], slopes - gradient
        descent = np.maximum(own + kinks.below[basis.pins], -own - kinks.above[basis.pins])
        return Duals(slopes, descent, ROUNDING * max(np.abs(slopes).max(), 1.0))

    def _scores(self, duals: Duals, ray: tuple[int, float] | None) -> Array:
        """For each entry, a number that is low if it is likely to matter, and negative if it does.

        A row's is its distance from a kink: along the `ray`, if the last round found one.
        """
        basis, entry, distance = self._basis, self.kinks.entry, self._distance
        if ray is not None:
            move = self._with_rows(basis.variables(ray[1] * (basis.entries == ray[0])))
            speeds = np.maximum(-self.side * move[entry], ROUNDING * np.abs(move).max())
            distance = np.where(self._is_wrong, distance, distance.clip(0) / speeds)
        scores = np.full(self.length, np.inf)
        np.minimum.at(scores, entry, np.where(self._is_wrong, distance, distance.clip(0)))
        scores[basis.entries] = duals.tolerance - duals.descent
        return scores

    def _admit(self, scores: Array, is_first: bool, wants_rows: bool) -> None:
        """The working set only grows within a solve. In its first round it may be chosen anew."""
        chosen, count = self.working.has.copy(), self.count
        is_waiting = (scores < 0) & ~chosen
        columns = max(LEAST_ADMITTED, int(GROWTH * len(self.working.columns)))
        rows = max(LEAST_ADMITTED, int(GROWTH * len(self.working.rows)))
        columns *= bool(is_waiting[:count].any())
        rows *= bool(is_waiting[count:].any()) or wants_rows
        spare = len(self.working.rows) - len(self._basis.rows)
        if is_first and (columns or rows or spare > 4 * self.spare_rows):
            is_cold, chosen = not chosen.any(), self._basis.needed
            chosen[self.kinks.entry[self.kinks.breaks(self.side)]] = True
            columns, rows = LEAST_ADMITTED, max(self.spare_rows, spare // 3)
            if is_cold and self.kinks.slopes(self.side)[self.kinks.entry >= count].any():
                rows = self.length  # far from the answer, no row can be trusted to keep its slope
        for part, more in ((slice(count), columns), (slice(count, None), rows)):
            outside = (~chosen[part]).nonzero()[0]
            if 2 * more < len(outside):  # else the rest would save less than another round costs
                outside = outside[scores[part][outside].argpartition(more)[:more]]
            chosen[part][outside] = True
        if (chosen != self.working.has).any():
            self.working, self._tableau = Submatrix(self.M, chosen), None

    def _descend(self, kinks: Kinks, duals: Duals) -> tuple[int, float] | None:
        if self._tableau is None or self._tableau.steps > len(self.working.columns):
            self._tableau = self._basis.tableau(self.working)  # which clears its rounding
        terms = self.working.has[kinks.entry].nonzero()[0]
        part, side, pinned = kinks.take(terms), self.side[terms], self._tableau.pinned
        gradient = (np.bincount(part.entry, part.slopes(side), self.length) - duals.slopes)[pinned]
        distance = self._distance[terms]
        ray = self._tableau.descend(part, side, distance, gradient, duals.tolerance, self.deadline)
        self.side[terms] = side
        return ray
