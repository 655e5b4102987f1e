"""The working-set method: solve on a few columns, check all of them, admit violators, repeat."""

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.engines import ActiveSet, Engine, GroupDescent, SparseDescent
from workbench.backends.native.least_squares import LeastSquares, Penalty
from workbench.backends.native.working_set import WorkingSet

DUST = 1e-14  # a coefficient that moves the fit by less than this share of the response
NEAR = 0.9  # a column this close to entering is admitted along with the violators
SMALL_GRAM_WORK = 1e6  # n d^2, below which picking columns costs more than it saves
SMALL_GRAM_FOR_SWEEP = 450  # columns
MOST_FOR_GRAM = 3_000  # columns, past which a wide working set goes without a Gram matrix
FEW_SPARSE_COLUMNS = 256
LEVELS_PER_CHECK = 6


class SeparableSolver:
    """Minimises a least-squares loss plus a `Penalty`, each time from its last answer."""

    def __init__(
        self,
        loss: LeastSquares,
        penalty: Penalty,
        start: Array | None,
        precision: float,
        deadline: Deadline,
        *,
        sweeping: bool = False,
    ) -> None:
        self.loss, self.penalty, self.precision, self.deadline = loss, penalty, precision, deadline
        self.columns = WorkingSet(loss)
        n, d = loss.matrix.shape
        self.engine: Engine = ActiveSet(self.columns, deadline)
        if loss.is_sparse:
            self.columns.use_sparse_columns()
        if penalty.groups is not None:
            self.engine = GroupDescent(self.columns, deadline)
        elif loss.is_sparse and d > FEW_SPARSE_COLUMNS:
            self.engine = SparseDescent(self.columns, deadline)

        # Columns outside the working set rest at the point nearest zero.
        self._rest = np.minimum(np.maximum(penalty.lower, 0.0), penalty.upper)
        start = self._rest if start is None else start.clip(penalty.lower, penalty.upper)
        self._x, self._local = np.empty(0), penalty
        self._last_correlations: Array | None = None
        self._last_level = np.inf
        self._varies = varies = loss.norms > 0
        self._outside = varies / np.where(penalty.weights > 0, penalty.weights, np.inf)
        self._signs_blocked = bool((penalty.lower == 0).any() or (penalty.upper == 0).any())
        first = (start != 0) | (penalty.weights == 0)
        if loss.data is not None and not loss.is_sparse:
            is_small = n * d * d <= SMALL_GRAM_WORK or (sweeping and d <= SMALL_GRAM_FOR_SWEEP)
            if is_small or (loss.data.is_tall and (sweeping or loss.data.has_gram)):
                self.columns.use_data_gram()
                first |= penalty.groups is None
        self._admit((first & varies).nonzero()[0], start)

    def solve(self, level: float, *, check: bool = True) -> Array:
        """The solution, or without `check` the solution on the working set as it stands."""
        if check:
            return self.sweep(np.array([level]))[0]
        out = np.empty((1, len(self._rest)))
        self._write(self._solve_inside(np.array([level]), self.precision), out)
        return out[0]

    def sweep(self, levels: Array) -> Array:
        """The solution at each level, a row each."""
        out, done = np.empty((len(levels), len(self._rest))), 0
        while done < len(levels):
            if self._outside.any():
                count = 1 if self.loss.is_sparse else LEVELS_PER_CHECK
                solved = self._solve_batch(levels[done : done + count])
            else:
                solved = self._solve_inside(levels[done:], self.precision)
            self._write(solved, out[done : done + len(solved)])
            done += len(solved)
        return out

    def _solve_batch(self, levels: Array) -> Array:
        """The solutions at the first few of these levels: those that no outsider violates."""
        if self._last_correlations is None:
            self._last_correlations = self.columns.all_correlations(self._x[None])[0]
        # Correlations mostly shrink with the level, so few that are far from it will catch up.
        expected = max(2 * levels[-1] - self._last_level, NEAR * levels[-1])
        is_crowded = self._admit_strongest(self._strengths(self._last_correlations), expected)
        while True:
            if is_crowded:  # far from the answer, where precision and more levels are wasted
                levels = levels[:1]
            is_rough = is_crowded and not self.engine.is_exact
            x = self._solve_inside(levels, 1e-2 if is_rough else self.precision)
            correlations = self.columns.all_correlations(x)
            strengths = self._strengths(correlations)
            violated = self._violated(x, correlations, strengths, levels)
            good = 0 if is_rough else int(violated.argmax()) if violated.any() else len(levels)
            if self.deadline.passed:
                good = len(levels)
            is_crowded = False
            if violated.any():
                relative = strengths / np.where(levels > 0, levels, 1.0)[:, None]
                count = len(self.columns)
                self._admit_strongest(relative.max(axis=0), NEAR * (levels[-1] > 0))
                is_crowded = len(levels) == 1 and len(self.columns) > 1.02 * count
            if good:
                self._last_correlations, self._last_level = correlations[good - 1], levels[good - 1]
                return x[:good]

    def _solve_inside(self, levels: Array, precision: float) -> Array:
        if not len(self._x):
            return np.empty((len(levels), 0))
        solved = self.engine.solve(self._local, self._x, levels, precision)
        if solved is None:  # too ill-conditioned for coordinate descent
            self.engine = ActiveSet(self.columns, self.deadline)
            return self._solve_inside(levels, precision)
        self._x = solved[-1]
        return solved

    def _strengths(self, correlations: Array) -> Array:
        """The level at which each column outside the working set would enter."""
        if self._signs_blocked:
            blocked = np.where(correlations > 0, self.penalty.upper == 0, self.penalty.lower == 0)
            correlations = np.where(blocked, 0.0, correlations)
        scaled = correlations * self._outside
        if self.penalty.groups is None:
            return np.abs(scaled, out=scaled)
        return np.apply_along_axis(self.penalty.block_norms, -1, scaled) * self._varies

    def _violated(self, x: Array, correlations: Array, strengths: Array, levels: Array) -> Array:
        """At which levels an outsider is too strong by more than rounding."""
        violated, chosen = strengths.max(axis=1) > levels * (1 + 1e-12), self.columns.columns
        for point in violated.nonzero()[0]:
            noise = 4 * EPS * self.loss.size
            if not levels[point]:  # the free columns' correlations should vanish: theirs is noise
                free = chosen[(self._local.lower < x[point]) & (x[point] < self._local.upper)]
                noise += 10 * (np.abs(correlations[point, free]) / self.loss.norms[free]).max(
                    initial=0
                )
            over = (strengths[point] > levels[point]).nonzero()[0]
            margins = noise * self.loss.norms[over] * self._outside[over]
            violated[point] = (strengths[point, over] > levels[point] + margins).any()
        return violated

    def _admit_strongest(self, strengths: Array, threshold: float) -> bool:
        """Admit the columns above the threshold, or the strongest. True if some had to wait."""
        chosen = (strengths > threshold).nonzero()[0]
        # A pass over all d columns costs about as much as a Gram matrix of 2 sqrt(d) of them.
        quota = max(int(2 * len(strengths) ** 0.5), 2 * np.count_nonzero(self._x))
        is_crowded = len(chosen) > quota
        if is_crowded:
            chosen = np.sort(chosen[np.argpartition(strengths[chosen], -quota)[-quota:]])
        self._admit(chosen, self._rest)
        return is_crowded

    def _admit(self, new: Array, start: Array) -> None:
        if not len(new):
            return
        groups, (n, d), data = self.penalty.groups, self.loss.matrix.shape, self.loss.data
        if groups is not None:
            new = (np.isin(groups, groups[new]) & self._varies).nonzero()[0]
            new = new[np.argsort(groups[new], kind="stable")]
        k = len(self.columns) + len(new)
        if data is not None and data.is_tall and 2 * k > d and not self.columns.reads_data_gram:
            self.columns.use_data_gram()
        if k > max(MOST_FOR_GRAM, 4 * n) and self.engine.is_exact and self.penalty.ridge.any():
            self.columns.use_sparse_columns()
            self.engine = SparseDescent(self.columns, self.deadline)
        self.columns.extend(new)
        self._x = np.concatenate([self._x, start[new]])
        self._outside[new] = 0.0
        self._local = self.penalty.take(self.columns.columns)

    def _write(self, x: Array, out: Array) -> None:
        chosen = self.columns.columns[: x.shape[1]]
        is_dust = np.abs(x) * self.loss.norms[chosen] <= DUST * self.loss.size
        out[:] = self._rest
        out[:, chosen] = np.where(is_dust, self._rest[chosen], x)
