"""Coordinate descent on a working set, with what it keeps between calls."""

import math

import numpy as np

from problems.data.inputs import EPS, Array
from workbench import costs
from workbench.backends import lanes
from workbench.backends.candidate import Deadline
from workbench.backends.native.descent.groups import Bases
from workbench.backends.native.descent.newton import step_by_rows, steps_by_gram
from workbench.backends.native.descent.order import new_order
from workbench.backends.native.descent.state import Blocks, State, Task, new_state
from workbench.backends.native.descent.sweeps import descend
from workbench.backends.native.descent.warm_starts import WarmStarts
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import is_wide_ridge
from workbench.backends.native.working_set import WorkingSet

MOST_FOR_FACTOR = 6_000  # columns, whose factorisation takes ten turns and cannot be interrupted
MOST_SWEEPS = 30_000  # per lambda, several times what text needs near interpolation
USUAL_SWEEPS = 200  # that sparse designs take on the benchmark when all goes well
SPARSE_PATIENCE = 3  # on text near interpolation, the active set costs this many times its price
BURST = 80  # sweeps in one call, which repays its start without momentum
MOST_TURNS = 60  # between sweeps and Newton steps: a guard, as a face is found in a few
# Up to this many entries of X, a path with groups gives even a lone lambda all the lanes. That
# costs a millisecond or two, and the kernel for one lambda would take seconds to compile.
FEW_ENTRIES = 250_000


class Descent:
    """Coordinate descent, for as long as it costs less than a factorisation would."""

    is_exact = False

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline, self.bases = columns, deadline, Bases()
        self._warm_starts, self._is_slow = WarmStarts(), np.zeros(1, bool)
        self._crawls_below = 0.0  # columns; with more, sweeps may again be cheaper than a factor
        self._keeps_lanes = False

    def solve(
        self, penalty: BoundedPenalty, x: Array, lams: Array, precision: float
    ) -> Array | None:
        """The solution at each lambda, a row each. None if it gave up, with `x` moved on."""
        task, blocks = self._task(penalty, x, precision), self.bases.blocks(self.columns, penalty)
        has_groups = blocks is not None
        if penalty.is_bounded and not lams.any():
            blocks = None  # nothing ties a group together, and bounds would shorten its steps
        if has_groups and len(lams) > 1:
            self._keeps_lanes = math.prod(self.columns.loss.matrix.shape) <= FEW_ENTRIES
        out, done = np.empty((len(lams), len(x))), 0
        while done < len(lams):
            if done and self.deadline.passed:
                out[done:] = out[done - 1]
                break
            crawls = len(x) < self._crawls_below
            count = (len(lams) - done - 1) % lanes.WIDTH + 1  # the last, dearest batch is full
            # A sweep of all lanes takes as long as two or three of one lambda.
            is_alone = crawls or (count < 3 and not self._keeps_lanes)
            batch = lams[done : done + (1 if is_alone else count)]
            points, is_solved = self._warm_starts.guess(batch, x, has_groups), True
            if crawls:
                self._alternate(task, blocks, penalty, batch, points)
            else:
                is_solved = self._descend_patiently(task, blocks, penalty, batch, points)
            self._warm_starts.add(batch, points)
            if is_solved:
                out[done : done + len(batch)], done = points, done + len(batch)
            elif has_groups or self._is_wide_ridge(penalty):
                self._crawls_below = 1.5 * len(x)
            else:
                x[:] = points[0]
                return None
        return out

    def _descend_patiently(
        self, task: Task, blocks: Blocks | None, penalty: BoundedPenalty, lams: Array, x: Array
    ) -> bool:
        """False if it is time to use curvature instead."""
        swept, state = 0, self._state(task, lams, x)
        while True:
            patience, burst = self._patience(penalty, x)
            if swept >= patience:
                return False
            swept += burst
            if self._descend(task, blocks, state, x, burst):
                return True
            if patience == np.inf and swept >= MOST_SWEEPS:
                return True  # there is nothing else to try, and the certificate will judge it

    def _alternate(
        self, task: Task, blocks: Blocks | None, penalty: BoundedPenalty, lam: Array, x: Array
    ) -> None:
        """A few sweeps to find the face, then Newton's method on it, and so on."""
        tolerances = lam * task.tolerances + task.noise * task.norms
        for turn in range(MOST_TURNS):
            if self._descend(task, blocks, self._state(task, lam, x), x, min(4 + turn**2, BURST)):
                return
            if self._is_wide_ridge(penalty):
                x[0] = step_by_rows(self.columns, penalty, x[0], lam.item())
            else:
                x[0] = steps_by_gram(self.columns, penalty, x[0], lam.item(), tolerances)

    def _state(self, task: Task, lams: Array, x: Array) -> State:
        in_lanes = len(lams) > 1 or (self._keeps_lanes and not self._crawls_below)
        return new_state(task, lams, x, self.bases.widest, in_lanes)

    def _descend(
        self, task: Task, blocks: Blocks | None, state: State, x: Array, sweeps: int
    ) -> bool:
        """Move the state on, and copy its points to x. True once solved, or out of time."""
        count = len(task.norms) if blocks is None else len(blocks[0]) - 1
        order = new_order(count, len(task.columns[1]), self._is_slow)
        is_settled = descend(self.columns.loss.is_tiny, task, blocks, state, order, sweeps)
        x[:] = state.x.reshape(len(task.norms), -1).T[: len(x)]
        return is_settled or self.deadline.passed

    def _task(self, penalty: BoundedPenalty, x: Array, precision: float) -> Task:
        loss, norms = self.columns.loss, self.columns.norms
        return Task(
            *self.columns.layout(),
            norms,
            unit=float(loss.scale + np.abs(x) @ norms) or 1.0,
            terms=penalty.terms,
            tolerances=precision * (penalty.weights + penalty.ridge * np.abs(x)),
            noise=16 * EPS * loss.scale,
        )

    def _is_wide_ridge(self, penalty: BoundedPenalty) -> bool:
        return not self.columns.is_sparse and is_wide_ridge(self.columns.loss, penalty)

    def _patience(self, penalty: BoundedPenalty, x: Array) -> tuple[float, int]:
        """The sweeps that cost as much as factorising x's support, and those to make at a time."""
        (count, k), n, is_sparse = x.shape, len(self.columns.loss.ones), self.columns.is_sparse
        m, entries = max(int(np.count_nonzero(x[-1])), k // 3, 1), self.columns.entries
        sweep = costs.sweep(entries * m / k, m, is_sparse)
        if self._is_wide_ridge(penalty):
            order, gram = n, costs.gram(m * n, n)
        else:
            order, gram = m, costs.gram(entries, k, is_sparse)
        patience = (costs.ROUNDS / 2 * costs.ROUND + gram + costs.cholesky(order)) / sweep + 5
        if is_sparse:  # the support will outgrow what a factor suits, so descent gets its chance
            patience = SPARSE_PATIENCE * patience + USUAL_SWEEPS
        if not penalty.is_polyhedral:  # a curved norm needs a couple of factors for each lambda
            patience *= 2 * count
        elif penalty.has_ridge:  # and a ridge one
            patience *= count
        patience = min(patience, MOST_SWEEPS / 2) if order <= MOST_FOR_FACTOR else np.inf
        return patience, int(min(max(costs.TURN / sweep, BURST), patience + 1, MOST_SWEEPS))
