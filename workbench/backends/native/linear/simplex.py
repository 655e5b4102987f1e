"""The minimum of a large sum of kinks, by the simplex method on working sets of rows and columns.

A variable outside the working set stays pinned. A row outside it keeps its slope, as in Portnoy and
Koenker (1997). Each round works out the vertex afresh from M, and admits those that are wrong.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, lu, qr
from scipy.linalg.blas import dgemm

from problems.data.inputs import Array
from problems.errors import BackendError
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.tableau import Tableau

ROUNDING = 1e-12  # relative: what a solve with a basis of ordinary condition leaves
LEAST_ADMITTED = 50  # fewer would not repay a new tableau
PRICE, FIRST = 1.0, 100
MOST_ROUNDS = 300  # a guard: a few dozen are the most seen
PRICE_RISE, HIGHEST_PRICE = 30.0, 1e15  # of breaking a constraint, on the way to meeting it
MOST_CELLS = 50_000_000  # of a tableau, at which one step takes a tenth of a second


class Simplex:
    """Holds a vertex, from which each solve starts. Only the slopes may change between solves."""

    def __init__(self, M: Operator, kinks: Kinks, spare_rows: int, growth: float, deadline: Deadline) -> None:
        """A new working set has `spare_rows` rows beside those that are pinned."""
        self.M, self.spare_rows, self.growth, self.deadline = M, spare_rows, growth, deadline
        self.count, self.entries, self._entry = M.shape[1], sum(M.shape), kinks.entry
        x = self._with_rows(kinks.at[: self.count])
        is_above = (x[kinks.entry] > kinks.at) & (kinks.above < np.inf)
        self.side = np.where(is_above | (kinks.below == -np.inf), 1.0, -1.0)
        self.side[: self.count] = 0.0
        self._select(np.zeros(self.entries, dtype=bool))

    def pin(self, kinks: Kinks, terms: Array, variables: Array) -> None:
        """Before any solve: start with these terms of rows pinned, as far as they are independent.

        As many of the `variables` come loose in their place.
        """
        terms = terms[kinks.entry[terms].argsort()]
        block = self.M.block(kinks.entry[terms] - self.count, variables)
        if not block.size:
            return
        R, order = qr(block.T, mode="r", pivoting=True, check_finite=False)
        rows = order[: np.count_nonzero(np.abs(R.diagonal()) > ROUNDING**0.5 * abs(R[0, 0]))]
        if len(rows):
            loose = variables[lu(block[rows].T, p_indices=True)[0] < len(rows)]
            self.side[terms[rows]] = 0.0
            self.side[loose] = np.where(kinks.above[loose] < np.inf, 1.0, -1.0)
            self._select(np.isin(np.arange(self.entries), np.r_[loose, kinks.entry[terms[rows]]]))

    def solve(self, kinks: Kinks, perturbation: float) -> tuple[Array, Array]:
        """The best v, and the slope on each entry of x that proves it."""
        at, side, price = kinks.perturbed(perturbation, self.count), self.side, PRICE
        ray = None
        for turn in range(MOST_ROUNDS):
            basis = Basis(self, kinks)
            x = self._with_rows(basis.vertex(at))
            distance = side * (x[kinks.entry] - at)
            is_wrong = distance < -ROUNDING * np.abs(x[: self.count]).max()
            is_broken = np.isinf(kinks.slopes(side))
            if (is_broken & ~is_wrong).any() and (ray is not None or not is_wrong.any()):
                price *= PRICE_RISE
            self._cross(is_wrong, distance)
            slopes, gradient, descent, tolerance = basis.duals(_priced(kinks, side, price))
            is_optimal = descent.max() <= tolerance and not is_wrong.any()
            if (is_optimal and np.isfinite(kinks.slopes(side)).all()) or self.deadline.passed:
                return basis.vertex(kinks.at), slopes - gradient
            if price > HIGHEST_PRICE:
                break

            scores = np.full(self.entries, np.inf)
            if ray is not None or not self.is_working.any():
                move = -np.sign(gradient) * np.bincount(basis.entries, descent.clip(0), self.entries)
                if ray is not None:
                    move = np.bincount(ray[:1], ray[1:], self.entries)
                speeds = -side * self._with_rows(basis.vertex(move[kinks.entry]))[kinks.entry]
                slowest = ROUNDING * np.abs(speeds).max() + 1e-200
                np.minimum.at(scores, kinks.entry, distance / np.maximum(speeds, slowest))
            else:
                np.minimum.at(scores, kinks.entry, distance)
            scores[basis.entries] = tolerance - descent
            is_broken = np.isinf(kinks.slopes(side))
            if ray is not None and self.is_working[self.count :].all() and not is_broken.any():
                break
            needed = basis.needed(kinks.entry[is_broken]) if not turn else None
            self._admit(scores, needed, ray is not None)
            priced = _priced(kinks, side, price)
            if self._cross(is_wrong, distance):
                priced = _priced(kinks, side, price)
                gradient = basis.duals(priced)[1]
            ray = self._descend(priced, distance, gradient, tolerance)
        raise BackendError("native's simplex method found no minimum. Try clarabel.")

    def _with_rows(self, v: Array) -> Array:
        return np.concatenate([v, self.M.times(v)])

    def _cross(self, is_wrong: Array, distance: Array) -> bool:
        """Put right the side of each wrong term in the working set, and say if there was one."""
        crossed = is_wrong & self.is_working[self._entry]
        self.side[crossed] *= -1
        distance[crossed] *= -1
        is_wrong[crossed] = False
        return bool(crossed.any())

    def _select(self, is_working: Array) -> None:
        self.is_working, self._tableau = is_working, None
        self.columns, self.rows = (each.nonzero()[0] for each in np.split(is_working, [self.count]))
        if len(self.rows) * len(self.columns) > MOST_CELLS:
            raise BackendError("The answer is too dense for native's simplex method. Try clarabel.")
        self.block = self.M.block(self.rows, self.columns)

    def _admit(self, scores: Array, needed: Array | None, is_endless: bool) -> None:
        """Those with the least scores, which are negative where the vertex is wrong.

        The working set only grows within a solve. At the start of one it may be chosen anew.
        """
        count, chosen = self.count, self.is_working.copy()
        is_waiting = (scores < 0) & ~chosen
        columns, rows = (
            max(LEAST_ADMITTED, min(2 * waiting, int(self.growth * len(working)))) * bool(waiting)
            for working, waiting in (
                (self.columns, is_waiting[:count].sum()),
                (self.rows, self.entries if is_endless else is_waiting[count:].sum()),
            )
        )
        if needed is not None and (is_waiting.any() or (needed == chosen).all()):
            chosen, columns, rows = needed, FIRST, self.spare_rows if needed.any() or self.growth < 1 else self.entries
        for part, more in ((slice(count), columns), (slice(count, None), rows)):
            outside = (~chosen[part]).nonzero()[0]
            if 2 * more < len(outside):  # else the rest would save less than another round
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

    def duals(self, kinks: Kinks) -> tuple[Array, Array, Array, float]:
        """The slopes, their `gradient`, how fast each pin could descend, and the rounding in it."""
        slopes = np.bincount(kinks.entry, kinks.slopes(self.of.side), self.of.entries)
        gradient = self.gradient(slopes)
        own = gradient[self.entries]
        descent = np.maximum(own + kinks.below[self.pins], -own - kinks.above[self.pins])
        return slopes, gradient, descent, ROUNDING * max(np.abs(slopes - gradient).max(), 1.0)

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


def _priced(kinks: Kinks, side: Array, price: float) -> Kinks:
    """A broken constraint has a finite slope, which rises until it is met."""
    is_broken = np.isinf(kinks.slopes(side))
    below = np.where(is_broken & (kinks.below == -np.inf), kinks.above - price, kinks.below)
    above = np.where(is_broken & (kinks.above == np.inf), kinks.below + price, kinks.above)
    return replace(kinks, below=below, above=above)
