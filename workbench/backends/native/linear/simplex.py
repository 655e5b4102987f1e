"""The minimum of a large sum of kinks, by the simplex method on working sets of rows and columns.

A variable outside the working set stays pinned. A row outside it keeps its slope, as in Portnoy and
Koenker (1997). Each round works out the vertex afresh from M, and admits those that are wrong.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.linalg.blas import dgemm

from problems.data.inputs import Array
from problems.errors import BackendError
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.tableau import Tableau

ROUNDING = 1e-12  # relative: what a solve with a basis of ordinary condition leaves
LEAST_ADMITTED = 50  # fewer would not repay a new tableau
MOST_ROUNDS = 300  # a guard: a few dozen are the most seen
PRICE_RISE, HIGHEST_PRICE = 30.0, 1e15  # of breaking a constraint, on the way to meeting it
MOST_CELLS = 50_000_000  # of a tableau, at which one step takes a tenth of a second


class Simplex:
    """Holds a vertex, from which each solve starts. Only the slopes may change between solves."""

    def __init__(self, M: Operator, kinks: Kinks, spare_rows: int, deadline: Deadline) -> None:
        """A new working set has `spare_rows` rows beside those that are pinned."""
        self.M, self.spare_rows, self.deadline = M, spare_rows, deadline
        self.count, self.entries = M.shape[1], sum(M.shape)
        x = self._with_rows(kinks.at[: self.count])
        is_above = (x[kinks.entry] > kinks.at) & (kinks.above < np.inf)
        self.side = np.where(is_above | (kinks.below == -np.inf), 1.0, -1.0)
        self.side[: self.count] = 0.0
        self._select(np.zeros(self.entries, dtype=bool))

    def solve(self, kinks: Kinks, perturbation: float) -> tuple[Array, Array]:
        """The best v, and the slope on each entry of x that proves it."""
        at, side, price = kinks.perturbed(perturbation, self.count), self.side, 1.0
        ray, is_first = None, True
        for _ in range(MOST_ROUNDS):
            basis = Basis(self, kinks)
            x = self._with_rows(basis.vertex(at))
            distance = side * (x[kinks.entry] - at)
            is_wrong = distance < -ROUNDING * np.abs(x[: self.count]).max()
            crossed = is_wrong & self.is_working[kinks.entry]
            side[crossed], distance[crossed] = -side[crossed], -distance[crossed]
            is_wrong &= ~crossed

            # A broken constraint has a finite slope, which rises until it is met.
            is_broken = np.isinf(kinks.slopes(side))
            price *= PRICE_RISE if (is_broken & ~crossed).any() and not is_wrong.any() else 1.0
            priced = _priced(kinks, is_broken, price)
            slopes = np.bincount(kinks.entry, priced.slopes(side), self.entries)
            gradient = basis.gradient(slopes)
            pull = gradient[kinks.entry[basis.pins]]
            descent = np.maximum(pull + kinks.below[basis.pins], -pull - kinks.above[basis.pins])
            tolerance = ROUNDING * max(np.abs(slopes - gradient).max(), 1.0)
            is_optimal = descent.max() <= tolerance and not (is_wrong | is_broken).any()
            if is_optimal or self.deadline.passed:
                return basis.vertex(kinks.at), slopes - gradient
            if price > HIGHEST_PRICE:
                break

            # Who joins the working set: the least scores, of which those below zero are wrong.
            scores = np.full(self.entries, np.inf)
            if ray is not None or not self.is_working.any():
                move = np.zeros(self.entries)
                if ray is None:
                    move[kinks.entry[basis.pins]] = -np.sign(pull) * descent.clip(0)
                else:
                    move[ray[0]] = ray[1]
                speeds = -side * self._with_rows(basis.vertex(move[kinks.entry]))[kinks.entry]
                distance_ahead = distance / np.maximum(
                    speeds, ROUNDING * np.abs(speeds).max() + 1e-200
                )
                np.minimum.at(scores, kinks.entry, distance_ahead)
            else:
                np.minimum.at(scores, kinks.entry, distance)
            scores[kinks.entry[basis.pins]] = tolerance - descent
            if ray is not None and self.is_working[self.count :].all() and not is_broken.any():
                break
            needed = basis.needed(kinks.entry[is_broken]) if is_first else None
            self._admit(scores, needed, ray is not None, is_wrong.any())
            ray, is_first = self._descend(priced, distance, gradient, tolerance), False
        raise BackendError("native's simplex method found no minimum. Try clarabel.")

    def _with_rows(self, v: Array) -> Array:
        return np.concatenate([v, self.M.times(v)])

    def _select(self, is_working: Array) -> None:
        self.is_working, self._tableau = is_working, None
        self.columns, self.rows = (each.nonzero()[0] for each in np.split(is_working, [self.count]))
        if len(self.rows) * len(self.columns) > MOST_CELLS:
            raise BackendError(
                "The solution is too dense for native's simplex method. Try clarabel."
            )
        self.block = self.M.block(self.rows, self.columns)

    def _admit(self, scores: Array, needed: Array | None, is_endless: bool, is_wrong: bool) -> None:
        """The working set only grows within a solve. At the start of one it may be chosen anew."""
        count, chosen = self.count, self.is_working.copy()
        waiting = np.count_nonzero((scores < 0)[:count] & ~chosen[:count])
        columns = max(LEAST_ADMITTED, 2 * waiting) if waiting else 0
        rows = max(LEAST_ADMITTED, 2 * np.count_nonzero((scores < 0)[count:] & ~chosen[count:]))
        rows = len(self.rows) if is_endless else min(rows, len(self.rows)) * is_wrong
        columns = min(columns, max(len(self.columns), LEAST_ADMITTED))
        if needed is not None and (waiting or not chosen.any()):
            chosen, rows = needed, self.spare_rows
            columns = max(LEAST_ADMITTED, min(2 * np.count_nonzero(scores[:count] < 0), 500))
        for part, more in ((slice(count), columns), (slice(count, None), rows)):
            outside = (~chosen[part]).nonzero()[0]
            if 3 * more < 2 * len(outside):  # else the rest would save less than another round
                outside = outside[scores[part][outside].argpartition(more)[:more]]
            chosen[part][outside] = True
        if (chosen != self.is_working).any():
            self._select(chosen)

    def _descend(
        self, kinks: Kinks, distance: Array, gradient: Array, tolerance: float
    ) -> tuple[int, float] | None:
        if self._tableau is None or self._tableau.steps > len(self.columns):
            self._tableau = Basis(self, kinks).tableau()
        terms = self.is_working[kinks.entry].nonzero()[0]
        side, gradient = self.side[terms], gradient[self._tableau.pinned]
        ray = self._tableau.descend(
            kinks.take(terms), side, distance[terms], gradient, tolerance, self.deadline
        )
        self.side[terms] = side
        return ray


class Basis:
    """The square part of M where the pinned rows meet the loose variables, factorised."""

    def __init__(self, simplex: Simplex, kinks: Kinks) -> None:
        self.of, self.pins = simplex, np.flatnonzero(simplex.side == 0)
        self.entries = kinks.entry[self.pins]
        self.is_pinned = np.zeros(simplex.entries, dtype=bool)
        self.is_pinned[self.entries] = True
        self.held = self.is_pinned[simplex.count + simplex.rows]  # among the working rows
        self.free = ~self.is_pinned[simplex.columns]  # among the working columns
        self.rows, self.columns = simplex.rows[self.held], simplex.columns[self.free]
        self.held_rows = simplex.block[self.held]
        if len(self.rows):
            *self._factors, is_singular = lapack.dgetrf(self.held_rows[:, self.free])
            if is_singular:
                raise BackendError("native lost all precision. Try clarabel.")

    def vertex(self, at: Array) -> Array:
        """The v that puts each pinned term at this point."""
        x, simplex = np.zeros(self.of.entries), self.of
        x[self.entries] = at[self.pins]
        v, wanted = x[: simplex.count], x[simplex.count + self.rows]
        if v.any():
            wanted = wanted - simplex.M.times(v)[self.rows]
        v[self.columns] = self._solve(wanted)
        return v

    def gradient(self, slopes: Array) -> Array:
        """Of slopes @ x in the pinned entries of x, and zero at the others."""
        simplex, gradient = self.of, np.zeros(self.of.entries)
        on_v, on_rows = gradient[: simplex.count], gradient[simplex.count :]
        on_v += slopes[: simplex.count]
        if slopes[simplex.count :].any():
            on_v += simplex.M.transposed_times(slopes[simplex.count :])
        on_rows[self.rows] = self._solve(on_v[self.columns], transposed=True)
        on_v -= simplex.M.transposed_times(on_rows)
        on_v[self.columns] = 0.0
        return gradient

    def needed(self, broken: Array) -> Array:
        """A mask of the entries that any working set must hold."""
        mask = self.is_pinned ^ (np.arange(self.of.entries) < self.of.count)
        mask[broken] = True
        return mask

    def tableau(self) -> Tableau:
        simplex, others = self.of, self.of.block[~self.held]
        of_free = self._solve(np.hstack([np.eye(len(self.rows)), -self.held_rows[:, ~self.free]]))
        of_others = (
            dgemm(1.0, of_free.T, others[:, self.free].T).T if len(self.rows) else 0 * others
        )
        of_others[:, len(self.rows) :] += others[:, ~self.free]
        loose = np.r_[self.columns, simplex.count + simplex.rows[~self.held]]
        pinned = np.r_[simplex.count + self.rows, simplex.columns[~self.free]]
        return Tableau(np.vstack([of_free, of_others]), loose, pinned, simplex.entries)

    def _solve(self, sides: Array, transposed: bool = False) -> Array:
        return lapack.dgetrs(*self._factors, sides, int(transposed))[0] if len(sides) else sides


def _priced(kinks: Kinks, is_broken: Array, price: float) -> Kinks:
    below = np.where(is_broken & (kinks.below == -np.inf), kinks.above - price, kinks.below)
    above = np.where(is_broken & (kinks.above == np.inf), kinks.below + price, kinks.above)
    return replace(kinks, below=below, above=above)
