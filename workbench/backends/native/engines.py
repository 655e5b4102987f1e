"""The three ways to solve on a working set. Each keeps what it can between calls."""

from typing import Protocol

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.active_set import solve_on_gram
from workbench.backends.native.cholesky import LEAST_PIVOT
from workbench.backends.native.descent import descend_groups, descend_sparse
from workbench.backends.native.least_squares import Penalty
from workbench.backends.native.working_set import WorkingSet

WORK_PER_CALL = 2e8
MOST_SWEEPS = 3_000  # per level; what is left then is for a method that uses curvature


class Engine(Protocol):
    is_exact: bool

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array | None:
        """The solution at each level, a row each, starting from `x`. None if it stalled."""


class ActiveSet:
    is_exact = True

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline = columns, deadline
        self.factor, self.order = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        self.signs, self.m = np.empty(0), 0

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array:
        k, loss = len(x), self.columns.loss
        has_ridge = bool(penalty.ridge.any())
        self._make_room(k, k if has_ridge else min(k, len(loss.response) + 2))
        gram, gradient, x = self.columns.gram(), self.columns.gradient(x), x.copy()
        terms = penalty.weights, penalty.ridge, penalty.lower, penalty.upper
        out, done, stalls = np.empty((len(levels), k)), 0, 0
        noise = 4 * EPS * loss.size
        while done < len(levels):
            if has_ridge and not stalls:
                self._refactor(gram, levels[done] * penalty.ridge)
            ahead = levels[done : done + 1 if has_ridge else None]
            support = self.factor, self.order, self.signs
            self.m, finished = solve_on_gram(
                k, gram, gradient, x, terms, ahead, noise, support, self.m, out[done:]
            )
            done, stalls = done + finished, 0 if finished else stalls + 1
            if stalls > 20 + k**3 / 2e7 or (done < len(levels) and self.deadline.passed):
                out[done:] = x
                break
        return out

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


class _Descent:
    """What the two kinds of coordinate descent share: warm starts, slacks and patience."""

    is_exact = False

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline = columns, deadline

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array | None:
        loss, out = self.columns.loss, np.empty((len(levels), len(x)))
        noise = 16 * EPS * loss.size * loss.norms[self.columns.columns]
        state, work = self._start(penalty, x)
        burst = int(min(max(WORK_PER_CALL / work, 10), MOST_SWEEPS))
        for point, level in enumerate(levels.tolist()):
            slacks = precision * level * (penalty.weights + penalty.ridge * np.abs(x)) + noise
            for _ in range(MOST_SWEEPS // burst):
                if self._sweep(penalty, state, level, slacks, burst) or self.deadline.passed:
                    break
            else:
                if self._can_give_up(len(x)):
                    return None
            out[point] = state[: len(x)]
        return out

    def _start(self, penalty: Penalty, x: Array) -> tuple[Array, float]:
        """The kernel's state at x, and the work in one sweep."""
        raise NotImplementedError

    def _sweep(
        self, penalty: Penalty, state: Array, level: float, slacks: Array, most: int
    ) -> bool:
        raise NotImplementedError

    def _can_give_up(self, k: int) -> bool:
        return False


class SparseDescent(_Descent):
    MOST_FOR_ACTIVE_SET = 6_000

    def _start(self, penalty: Penalty, x: Array) -> tuple[Array, float]:
        self.columns.use_sparse_columns()
        rows, loss = self.columns.sparse_columns, self.columns.loss
        residual = loss.response - x @ rows
        return np.concatenate([x, residual, [residual @ loss.ones]]), 4 * rows.nnz + len(residual)

    def _sweep(
        self, penalty: Penalty, state: Array, level: float, slacks: Array, most: int
    ) -> bool:
        rows, loss, chosen = self.columns.sparse_columns, self.columns.loss, self.columns.columns
        # Unsigned indices spare numba a test for negative ones.
        arrays = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data
        terms = penalty.weights, penalty.ridge, penalty.lower, penalty.upper
        sizes = loss.offsets[chosen], loss.norms[chosen]
        return descend_sparse(rows.nnz // 8, arrays, *sizes, state, terms, level, slacks, most)

    def _can_give_up(self, k: int) -> bool:
        return k <= self.MOST_FOR_ACTIVE_SET


class GroupDescent(_Descent):
    """For a working set in which each group's columns are adjacent."""

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        super().__init__(columns, deadline)
        self.starts, self.bases, self.curvatures = np.zeros(1, np.int64), np.empty(0), np.empty(0)
        self.basis_starts = np.zeros(1, np.int64)

    def _start(self, penalty: Penalty, x: Array) -> tuple[Array, float]:
        if self.starts[-1] < len(x):
            self._diagonalise_new_groups(penalty)
        return np.concatenate([x, self.columns.gradient(x)]), len(x) ** 2 / 2

    def _sweep(
        self, penalty: Penalty, state: Array, level: float, slacks: Array, most: int
    ) -> bool:
        blocks = self.starts, self.basis_starts, self.bases, self.curvatures
        gram, terms = self.columns.gram(), (penalty.weights, penalty.lower, penalty.upper)
        return descend_groups(4 * len(slacks), gram, blocks, state, terms, level, slacks, most)

    def _diagonalise_new_groups(self, penalty: Penalty) -> None:
        assert penalty.groups is not None
        old, k, gram = self.starts[-1], len(penalty.weights), self.columns.gram()
        starts = old + np.diff(penalty.groups[old:], prepend=-1, append=-1).nonzero()[0]
        sizes = np.diff(starts)
        places = self.basis_starts[-1] + np.concatenate([[0], np.cumsum(sizes**2)])
        self.starts = np.concatenate([self.starts[:-1], starts])
        self.basis_starts = np.concatenate([self.basis_starts[:-1], places])
        self.bases, self.curvatures = (
            np.resize(self.bases, places[-1]),
            np.resize(self.curvatures, k),
        )
        units = np.where(penalty.weights > 0, penalty.weights, 1.0)
        for size in np.unique(sizes):
            members = starts[:-1][sizes == size, None] + np.arange(size)
            across, down = members[:, None, :], members[:, :, None]
            values, vectors = np.linalg.eigh(gram[down, across] / (units[down] * units[across]))
            basis = vectors.mT / units[across]
            # A direction's curvature is noise if the columns along it cancel to rounding.
            gross = (basis**2 * gram[across, across]).sum(axis=2)
            self.curvatures[members] = np.where(values > 1e-14 * gross, values, 0.0)
            entries = places[:-1][sizes == size, None] + np.arange(size**2)
            self.bases[entries] = basis.reshape(len(members), -1)
