"""The two ways to solve on a working set. Each keeps what it can between calls."""

from typing import Protocol

import numpy as np

from problems.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.active_set import solve_on_gram
from workbench.backends.native.cholesky import LEAST_PIVOT
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.working_set import WorkingSet

MOST_TO_REFACTOR_IN_KERNEL = 128
DELICATE = 1e-6  # a typical threshold, per unit of the column and the response


class Engine(Protocol):
    is_exact: bool

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array | None:
        """The solution at each level, a row each, starting from `x`.

        None if it gave up, with `x` moved to where it had got.
        """


class ActiveSet:
    is_exact = True

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline = columns, deadline
        self.factor, self.order = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        self.signs, self.m, self._has_ridge = np.empty(0), 0, False

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array:
        columns, k, loss = self.columns, len(x), self.columns.loss
        self._has_ridge = bool(penalty.ridge.any())
        self._make_room(k, k if self._has_ridge else min(k, len(loss.response) + 2))
        x, out = x.copy(), np.empty((len(levels), k))
        at_zero = np.zeros(k), columns.at_zero(), loss.size
        # A gradient from the Gram matrix is good to EPS times the response, and one from the
        # residual to EPS times the residual. Only a tiny penalty can tell the difference.
        delicate = DELICATE * loss.size * (loss.norms[columns.columns] @ penalty.weights)
        coarse = np.count_nonzero(levels * (penalty.weights @ penalty.weights) > delicate)
        self._run(penalty, x, levels[:coarse], at_zero, out)
        for point in range(coarse, len(levels)):
            for _ in range(3):
                self._run(penalty, x, levels[point : point + 1], columns.exactly_at(x), out[point:])
        return out

    def _run(
        self,
        penalty: Penalty,
        x: Array,
        levels: Array,
        known: tuple[Array, Array, float],
        out: Array,
    ) -> None:
        """Call the kernel until it has done every level, moving `x` along."""
        gram, is_tiny, done, stalls = self.columns.gram(), self.columns.loss.is_tiny, 0, 0
        while done < len(levels):
            # A ridge changes the factor at every level, and LAPACK is quicker at a large one.
            by_lapack = self._has_ridge and self.m > MOST_TO_REFACTOR_IN_KERNEL
            if by_lapack and not stalls:
                self._refactor(gram, levels[done] * penalty.ridge)
            ahead = levels[done : done + (1 if by_lapack else 8) if self._has_ridge else None]
            support, in_kernel = (
                (self.factor, self.order, self.signs),
                self._has_ridge and not by_lapack,
            )
            self.m, finished = solve_on_gram(
                is_tiny,
                gram,
                known,
                x,
                penalty.terms,
                ahead,
                support,
                self.m,
                in_kernel,
                out[done:],
            )
            done, stalls = done + finished, 0 if finished else stalls + 1
            if stalls > 20 + len(x) ** 3 / 2e7 or (done < len(levels) and self.deadline.passed):
                out[done:] = x
                return

    def _make_room(self, k: int, most: int) -> None:
        if k > len(self.signs):
            self.signs = np.concatenate([self.signs, np.zeros(k - len(self.signs))])
        if most > len(self.factor):
            m, room = self.m, (most + most // 2) | 8  # a power of two would thrash the cache
            factor, order = self.factor[:m, :m], self.order[:m]
            self.factor, self.order = np.empty((room, room)), np.empty(room, dtype=np.int64)
            self.factor[:m, :m], self.order[:m] = factor, order

    def _refactor(self, gram: Array, ridge: Array) -> None:
        m, order = self.m, self.order[: self.m]
        block = gram[order].take(order, axis=1)
        block.flat[:: m + 1] = block.diagonal() * (1 + LEAST_PIVOT) + ridge[order]
        try:
            self.factor[:m, :m] = np.linalg.cholesky(block.T, upper=True)
        except np.linalg.LinAlgError:  # the kernel adds the columns back one by one
            self.signs[:], self.m = 0.0, 0
