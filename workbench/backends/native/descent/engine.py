"""Coordinate descent on a working set, with what it keeps between calls."""

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.native.descent.groups import Bases, newton_steps
from workbench.backends.native.descent.order import new_order
from workbench.backends.native.descent.ridge import step_in_row_space
from workbench.backends.native.descent.scaled import Scaled
from workbench.backends.native.descent.sweeps import Blocks, State, Task, descend
from workbench.backends.native.descent.trail import Trail
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.plan import is_wide_ridge
from workbench.backends.native.working_set import WorkingSet

# Work is counted in the multiply-adds of a dense sweep.
WORK_PER_CALL = 2e9
FEWEST_PER_CALL = 80  # sweeps: a new call starts without momentum
PER_COLUMN = 200
PER_FACTORISATION = 1.5e6
PER_SPARSE_PRODUCT = 150  # of two columns, in a Gram matrix
NEWTON_STEPS_PER_LEVEL = 2
FEW_SWEEPS = 4
MOST_TURNS = 60
MOST_FOR_FACTOR = 6_000  # columns
MOST_SWEEPS = 3_000  # per level; what is left then is for a method that uses curvature
FEWEST_FOR_LANES = 3  # levels


class Descent:
    """Coordinate descent, for as long as it costs less than a factorisation would."""

    is_exact = False

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline, self.bases = columns, deadline, Bases()
        self._trail = Trail()
        self._scaled = Scaled()
        self._crawls_below = 0.0  # columns; with more, sweeps may again be cheaper than a factor

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array | None:
        task, blocks = self._task(penalty, x, precision), self.bases.blocks(self.columns, penalty)
        out, done = np.empty((len(levels), len(x))), 0
        while done < len(levels):
            crawls = len(x) < self._crawls_below
            count = (len(levels) - done - 1) % lanes.WIDTH + 1  # the last, dearest batch is full
            batch = levels[done : done + (1 if crawls or count < FEWEST_FOR_LANES else count)]
            points, is_solved = self._trail.guess(batch, x, blocks is not None), True
            if crawls:
                self._alternate(task, blocks, penalty, batch, points)
            else:
                is_solved = self._descend_patiently(task, blocks, penalty, batch, points)
            self._trail.add(batch, points)
            if is_solved:
                out[done : done + len(batch)], done = points, done + len(batch)
            elif blocks is not None or self._is_wide_ridge(penalty):
                self._crawls_below = 1.5 * len(x)
            else:
                x[:] = points[0]
                return None
        return out

    def _descend_patiently(
        self, task: Task, blocks: Blocks | None, penalty: Penalty, levels: Array, x: Array
    ) -> bool:
        """False if it is time to use curvature instead."""
        swept = 0
        while True:
            patience, burst = self._patience(penalty, x)
            if swept >= patience:
                return False
            if self._descend(task, blocks, levels, x, burst) or swept >= MOST_SWEEPS:
                return True
            swept += burst

    def _alternate(
        self, task: Task, blocks: Blocks | None, penalty: Penalty, level: Array, x: Array
    ) -> None:
        """A few sweeps to find the face, then Newton's method on it, and so on."""
        slacks = level * task.slopes + task.noise * task.norms
        for turn in range(MOST_TURNS):
            if self._descend(task, blocks, level, x, FEW_SWEEPS + turn**2):
                return
            if penalty.groups is None:
                x[0] = step_in_row_space(self.columns, penalty, x[0], level.item())
            else:
                x[0] = newton_steps(self.columns, penalty, x[0], level.item(), slacks)

    def _descend(
        self, task: Task, blocks: Blocks | None, levels: Array, x: Array, sweeps: int
    ) -> bool:
        """Move each row of x towards its level's solution. True once there, or out of time."""
        (count, k), rows = x.shape, len(task.response)
        width = () if count == 1 else (lanes.WIDTH,)
        widest = 1 if blocks is None else self.bases.widest
        double = lanes.zeros((3 * k + rows + 5 * widest, *width))
        single = lanes.zeros((2 * rows + widest, *width), task.scaled[2].dtype)
        state = State(
            *(double[:k], double[k : 2 * k], double[2 * k : 3 * k], double[3 * k : 3 * k + rows]),
            *(single[:rows], single[rows : 2 * rows], double[3 * k + rows :], single[2 * rows :]),
        )
        by_level = state.x.reshape(k, -1).T
        by_level[:count], by_level[count:] = x, x[-1]  # spare lanes repeat the last level
        padded = levels.take(np.arange(len(by_level)), mode="clip").reshape(1, *width)
        order = new_order(k if blocks is None else len(blocks[0]) - 1, len(task.columns[1]))
        is_settled = descend(self.columns.loss.is_tiny, task, blocks, padded, state, order, sweeps)
        x[:] = by_level[:count]
        return bool(is_settled) or self.deadline.passed

    def _task(self, penalty: Penalty, x: Array, precision: float) -> Task:
        loss, columns = self.columns.loss, self.columns.arrays()
        norms, response = self.columns.norms, loss.response
        return Task(
            columns,
            self._scaled.update(columns, norms),
            norms,
            np.append(response, response @ loss.ones),
            unit=float((response @ response) ** 0.5 + np.abs(x) @ norms) or 1.0,
            terms=penalty.terms,
            slopes=precision * (penalty.weights + penalty.ridge * np.abs(x)),
            noise=16 * EPS * loss.size,
        )

    def _is_wide_ridge(self, penalty: Penalty) -> bool:
        return not self.columns.is_sparse and is_wide_ridge(self.columns.loss, penalty)

    def _patience(self, penalty: Penalty, x: Array) -> tuple[float, int]:
        """The sweeps that cost as much as factorising x's support, and those to make at a time."""
        (count, k), entries, n = x.shape, self.columns.entries, len(self.columns.loss.ones)
        m = max(int(np.count_nonzero(x[-1])), k // 3, 1)
        sweep = m * (PER_COLUMN + entries / k * (8 if self.columns.is_sparse else 1))
        order, products = (n, m * n * n) if self._is_wide_ridge(penalty) else (m, entries * k)
        gram = products / 8 + PER_SPARSE_PRODUCT * k * k * self.columns.is_sparse
        patience = (PER_FACTORISATION + order**3 / 10 + gram) / sweep + 5
        if penalty.groups is not None:
            patience *= NEWTON_STEPS_PER_LEVEL * count
        patience = min(patience, MOST_SWEEPS / 2)
        patience = np.inf if order > MOST_FOR_FACTOR else patience
        return patience, int(
            min(max(WORK_PER_CALL / sweep, FEWEST_PER_CALL), patience + 1, MOST_SWEEPS)
        )
