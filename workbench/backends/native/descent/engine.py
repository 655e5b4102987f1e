"""Coordinate descent on a working set, with what it keeps between calls."""

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.descent.anderson import new_history
from workbench.backends.native.descent.groups import Bases, newton_steps
from workbench.backends.native.descent.ridge import step_in_row_space
from workbench.backends.native.descent.sweeps import descend
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.plan import is_wide_ridge
from workbench.backends.native.working_set import WorkingSet

# Work is counted in the multiply-adds of a dense sweep.
WORK_PER_CALL = 5e8
PER_COLUMN = 200
PER_FACTORISATION = 1.5e6
FEW_SWEEPS = 4
NEWTON_AS_SWEEPS = 30
MOST_FOR_FACTOR = 6_000  # columns
REMEMBERED = 18
MOST_SWEEPS = 3_000  # per level; what is left then is for a method that uses curvature


class Descent:
    """Coordinate descent, for as long as it costs less than a factorisation would."""

    is_exact = False

    def __init__(self, columns: WorkingSet, deadline: Deadline) -> None:
        self.columns, self.deadline, self.bases = columns, deadline, Bases()
        self._solved: dict[float, Array] = {}  # the latest few solutions, by level
        self._has_crawled = False

    def solve(self, penalty: Penalty, x: Array, levels: Array, precision: float) -> Array | None:
        columns, k = self.columns, len(x)
        norms, out = columns.loss.norms[columns.columns], np.empty((len(levels), k))
        setting = columns.arrays(), self.bases.blocks(columns, penalty), penalty.terms
        room = new_history(k, k + len(columns.loss.ones) + 1), np.empty((3, k))
        slopes = precision * (penalty.weights + penalty.ridge * np.abs(x))
        noise = 16 * EPS * columns.loss.size * norms
        line = self._known_line(x, levels[0])
        for point, level in enumerate(levels.tolist()):
            (before, earlier), (last, state) = line
            if before != last and abs(level - last) <= 2 * abs(before - last):
                state = state + (earlier - state) * ((level - last) / (before - last))
            state, sizes, swept = state.copy(), (norms, level * slopes + noise), 0
            burst = self._patience(penalty, state[:k])[1]
            while swept < MOST_SWEEPS and not self.deadline.passed:
                limit = FEW_SWEEPS if self._has_crawled else burst
                if descend(columns.loss.is_tiny, *setting, level, state, sizes, limit, *room):
                    break
                swept += limit
                if not self._has_crawled and swept < self._patience(penalty, state[:k])[0]:
                    continue
                if penalty.groups is None and not self._is_wide_ridge(penalty):
                    x[:] = state[:k]
                    return None
                self._has_crawled, swept = True, swept + NEWTON_AS_SWEEPS
                if penalty.groups is None:
                    state = columns.state(step_in_row_space(columns, penalty, state[:k], level))
                else:
                    state = columns.state(
                        newton_steps(columns, penalty, state[:k], level, sizes[1])
                    )
            line = line[1], (level, state)
            out[point] = state[:k].clip(penalty.lower, penalty.upper)
            self._solved[level] = out[point]
        self._solved = dict(list(self._solved.items())[-REMEMBERED:])
        return out

    def _is_wide_ridge(self, penalty: Penalty) -> bool:
        return not self.columns.is_sparse and is_wide_ridge(self.columns.loss, penalty)

    def _patience(self, penalty: Penalty, x: Array) -> tuple[float, int]:
        """The sweeps that cost as much as factorising x's support, and those to make at a time."""
        k, entries, n = len(x), self.columns.entries, len(self.columns.loss.ones)
        m = max(int(np.count_nonzero(x)), k // 3, 1)
        sweep = m * (PER_COLUMN + entries / k * (8 if self.columns.is_sparse else 1))
        order, products = (n, m * n * n) if self._is_wide_ridge(penalty) else (m, entries * k)
        patience = (PER_FACTORISATION + order**3 / 10 + products / 8) / sweep + 5
        patience = min(patience, MOST_SWEEPS / 2)
        burst = int(min(max(WORK_PER_CALL / sweep, 10), patience + 1))
        return (np.inf if order > MOST_FOR_FACTOR else patience), burst

    def _known_line(self, x: Array, level: float) -> tuple[tuple[float, Array], ...]:
        """The states of the two solutions nearest in level, or else that of x, twice."""
        nearest = sorted(self._solved, key=lambda solved: abs(solved - level))[:2]
        if len(nearest) < 2:
            return ((level, self.columns.state(x)),) * 2
        padded = np.zeros((2, len(x)))
        for row, known in zip(padded, nearest[::-1], strict=True):
            row[: len(self._solved[known])] = self._solved[known]
        return tuple(zip(nearest[::-1], map(self.columns.state, padded), strict=True))
