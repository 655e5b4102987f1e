"""The active-set method on a working set, with the factor that it keeps between calls."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.active_set.products import Products
from workbench.backends.native.active_set.steps import Progress, solve_levels
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.room import with_room
from workbench.backends.native.working_set import WorkingSet

DELICATE = 1e-6  # a typical threshold, per unit of the column and the response
BRIEF_CALLS = 8
FIRST_ROOM = 240  # columns of the factor
NOTHING = np.empty((0, 0))


class ActiveSet:
    is_exact = True

    def __init__(self, columns: WorkingSet, deadline: Deadline, is_brief: bool = False) -> None:
        """If it `is_brief`, it reads the columns and forms no Gram matrix until work drags on."""
        self.columns, self.deadline = columns, deadline
        self._brief_calls = BRIEF_CALLS * is_brief
        self._support = NOTHING, np.empty(0, np.int64), np.zeros(len(columns.loss.norms))
        self._progress: Progress = 0, 0.0, 0.0, 0.0

    @property
    def level(self) -> float:
        """The level of the latest solution."""
        return self._progress[1]

    def solve(
        self, penalty: Penalty, x: Array, levels: Array, precision: float, radius: float = np.inf
    ) -> Array:
        """The solution at each level, a row each. A `radius` raises the level to stay within it."""
        columns, k, size = self.columns, len(x), self.columns.loss.size
        self._make_room(k if penalty.has_ridge else min(k, len(columns.loss.response) + 2))
        x, out = x.copy(), np.empty((len(levels), k))
        # A gradient from the Gram matrix is good to EPS times the response, and one from the
        # residual to EPS times the residual. Only a tiny penalty can tell the difference.
        weights = penalty.weights
        delicate = DELICATE * size * columns.norms.dot(weights) / (weights.dot(weights) or np.inf)
        coarse = int(np.count_nonzero(levels > delicate)) if delicate else 0
        self._run(penalty, x, levels[:coarse], radius, (np.zeros(k), columns.at_zero(), size), out)
        for point in range(coarse, len(levels)):
            if point and self.deadline.passed:
                out[point:] = x
                break
            for _ in range(3):
                known = columns.exactly_at(x)
                self._run(penalty, x, levels[point : point + 1], radius, known, out[point:])
        return out

    def _run(
        self,
        penalty: Penalty,
        x: Array,
        levels: Array,
        radius: float,
        known: tuple[Array, Array, float],
        out: Array,
    ) -> None:
        """Call the kernel until it has done every level, moving `x` along."""
        done = stalls = 0
        while done < len(levels):
            setting = self._products(), known, x, penalty.terms
            kept = self._support, self._progress, out[done:]
            self._progress, finished = solve_levels(
                self.columns.loss.is_tiny, *setting, levels[done:], radius, *kept
            )
            done, stalls = done + finished, 0 if finished else stalls + 1
            self._brief_calls = max(self._brief_calls - 1, 0) * (done == len(levels))
            if done < len(levels) and (stalls > 20 + len(x) ** 3 / 2e7 or self.deadline.passed):
                out[done:] = x
                return

    def _products(self) -> Products:
        columns = self.columns
        if self._brief_calls and not columns.reads_data_gram:
            return NOTHING, columns.dense, columns.norms
        return columns.gram(), NOTHING, columns.norms

    def _make_room(self, most: int) -> None:
        (factor, order, signs), m = self._support, self._progress[0]
        if most > len(factor):
            room = max(most + most // 2, FIRST_ROOM) | 8  # a power of two would thrash the cache
            order = np.concatenate([order[:m], np.empty(room - m, np.int64)])
            self._support = with_room(factor[:m, :m], room, room), order, signs
