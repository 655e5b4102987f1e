"""The working-set method: solve on a few columns, check all of them, admit violators, repeat."""

import numpy as np

from problems.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.descent.engine import Descent
from workbench.backends.native.engines import ActiveSet, Engine
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.plan import Use, is_wide_ridge, starts_by_descent, takes_whole_gram
from workbench.backends.native.screening import Screen
from workbench.backends.native.working_set import WorkingSet

LEVELS_PER_CHECK = 8
SPARE = 1.5  # columns admitted per violator: the runners-up often save a check
SPARE_AHEAD = 2.0  # the same per violator that is only predicted
FEEBLE = 0.7  # of the level: a weaker runner-up is not worth admitting
ROUGH = 0.1  # the precision that is enough to find violators


class SeparableSolver:
    """Minimises a least-squares loss plus a `Penalty`, each time from its last answer."""

    def __init__(
        self,
        loss: LeastSquares,
        penalty: Penalty,
        start: Array | None,
        precision: float,
        deadline: Deadline,
        use: Use,
    ) -> None:
        takes_all, (n, d) = takes_whole_gram(loss, use), loss.matrix.shape
        if takes_all and penalty.groups is not None:  # descent reads columns, so shorten them
            loss, takes_all = loss.compressed() if n > 4 * d else loss, False
        self.loss, self.penalty, self.precision, self.deadline = loss, penalty, precision, deadline
        self.columns, self.screen = WorkingSet(loss), Screen(loss, penalty)
        descends = penalty.groups is not None or starts_by_descent(loss, use)
        self.engine: Engine = (Descent if descends else ActiveSet)(self.columns, deadline)

        # Columns outside the working set rest at the point nearest zero.
        self._rest = np.minimum(np.maximum(penalty.lower, 0.0), penalty.upper)
        start = self._rest if start is None else start.clip(penalty.lower, penalty.upper)
        self._x, self._local = np.empty(0), penalty
        self._checked: list[tuple[float, Array]] = []  # the latest levels, with A'r at each
        self._levels_per_check = LEVELS_PER_CHECK
        first = (start != 0) | (penalty.weights == 0)
        if takes_all:
            self.columns.use_data_gram()
            first[:] = True
        self._admit((first & (loss.norms > 0)).nonzero()[0], start)

    def solve(self, level: float, *, check: bool = True) -> Array:
        """The solution, or without `check` the solution on the working set as it stands."""
        if check:
            return self.sweep(np.array([level]))[0]
        out = self._rest[None].copy()
        self._write(self._solve_inside(np.array([level]), self.precision), out)
        return out[0]

    def sweep(self, levels: Array) -> Array:
        """The solution at each level, a row each."""
        out, done = np.zeros((len(levels), len(self._rest))), 0
        if self._rest.any():
            out[:] = self._rest
        while done < len(levels):
            if self.screen.has_outsiders:
                solved = self._solve_and_check(levels[done : done + self._levels_per_check])
            else:
                solved = self._solve_inside(levels[done:], self.precision)
            self._write(solved, out[done : done + len(solved)])
            done = len(levels) if self.deadline.passed else done + len(solved)
        return out

    def _solve_and_check(self, levels: Array) -> Array:
        """The solutions at the first few of these levels: those that no outsider violates."""
        spare = SPARE_AHEAD if len(levels) > 1 else SPARE
        violators = self._admit_strongest(self._expected_strengths(levels[-1]), levels[-1], spare)
        if violators > 2 * self._quota():  # far from the answer, where further levels are wasted
            levels = levels[:1]
        while True:
            is_far = not self._checked and violators > np.count_nonzero(self._x) / 16
            is_rough = is_far and len(levels) == 1 and not self.engine.is_exact
            x = self._solve_inside(levels, ROUGH if is_rough else self.precision)
            correlations, doubt = self._correlations(x, levels)
            strengths = self.screen.strengths(correlations)
            good, violators = self._count_good(x, correlations, strengths, levels - doubt), 0
            if self.deadline.passed:
                return x
            if good < len(levels):
                worst = strengths[good]
                for later in range(good + 1, np.count_nonzero(levels)):
                    worst = np.maximum(worst, strengths[later] * (levels[good] / levels[later]))
                violators = self._admit_strongest(worst, levels[good] - doubt, SPARE)
            if self.loss.is_sparse:  # a second solve costs more than a check, unless it is rare
                is_easy = good == len(levels) and 30 * self.columns.entries < self.loss.matrix.nnz
                self._levels_per_check = (2 if is_easy else 1) * LEVELS_PER_CHECK
            if good and not is_rough:
                latest = [(levels[k], correlations[k]) for k in range(max(good - 2, 0), good)]
                self._checked = [*self._checked, *latest][-2:]
                return x[:good]

    def _count_good(self, x: Array, correlations: Array, strengths: Array, levels: Array) -> int:
        """How many levels pass before an outsider is too strong by more than rounding."""
        for k in (strengths.max(axis=1) > levels).nonzero()[0].tolist():
            noise = 0.0
            if not levels[k]:  # the free columns' correlations should vanish, so they are noise
                free = self.columns.columns[self._local.free(x[k], 0.0)]
                noise = 10 * (np.abs(correlations[k, free]) / self.loss.norms[free]).max(initial=0)
            if self.screen.has_violator(strengths[k], levels[k], noise):
                return k
        return len(levels)

    def _expected_strengths(self, level: float) -> Array:
        """Correlations are piecewise linear in the level, so the last two checks predict them."""
        if not self._checked and not self._x.any():
            return self.screen.strengths(self.loss.at_zero)
        if not self._checked:
            return self.screen.strengths(self._correlations(self._x[None], np.zeros(1))[0][0])
        (before, earlier), (last, latest) = self._checked[0], self._checked[-1]
        if before > last > level:
            latest = latest + (latest - earlier) * ((last - level) / (before - last))
        return self.screen.strengths(latest)

    def _correlations(self, x: Array, levels: Array) -> tuple[Array, float]:
        if self.columns.reads_data_gram:
            return self.columns.correlations_from_gram(x), 0.0
        return self.screen.correlations(self.columns.residuals(x), levels)

    def _solve_inside(self, levels: Array, precision: float) -> Array:
        if not len(self._x):
            return np.empty((len(levels), 0))
        solved = self.engine.solve(self._local, self._x, levels, precision)
        if solved is None:  # too ill-conditioned for coordinate descent
            self.engine = ActiveSet(self.columns, self.deadline)
            return self._solve_inside(levels, precision)
        self._x = solved[-1]
        return solved

    def _admit_strongest(self, strengths: Array, level: float, spare: float) -> int:
        """Admit the violators and some runners-up, up to a quota. Returns how many violate."""
        violators = int(np.count_nonzero(strengths > level))
        if violators:
            quota = self._quota()
            count = min(int(spare * violators) + quota // 8, quota, len(strengths))
            chosen = strengths.argpartition(-count)[-count:]
            chosen.sort()
            self._admit(chosen[strengths[chosen] > FEEBLE * level], self._rest)
        return violators

    def _quota(self) -> int:
        """A pass over all d columns costs about as much as a Gram matrix of 1.5 sqrt(d) of them."""
        quota = max(int(1.5 * len(self._rest) ** 0.5), int(np.count_nonzero(self._x)))
        has_coped = not self.engine.is_exact and len(self._x) > 0 and self.penalty.groups is None
        return 4 * quota if has_coped else quota  # descent needs no Gram matrix

    def _admit(self, new: Array, start: Array) -> None:
        if not len(new):
            return
        groups, data = self.penalty.groups, self.loss.data
        if groups is not None:
            is_chosen = np.bincount(groups[new], minlength=groups.max() + 1) > 0
            new = (is_chosen[groups] & (self.loss.norms > 0)).nonzero()[0]
            new = new[np.argsort(groups[new], kind="stable")]
        elif self.loss.is_sparse:  # loops of equal length in a row are predicted, and run faster
            starts = self.loss.matrix.indptr
            new = new[np.argsort(starts[new + 1] - starts[new], kind="stable")]
        is_exact = self.engine.is_exact and not self.columns.reads_data_gram
        if (
            is_exact
            and data is not None
            and data.is_tall
            and 2 * (len(self._x) + len(new)) > data.d
        ):
            self.columns.use_data_gram()
        self.columns.extend(new)
        self.screen.admit(new)
        self._x = np.concatenate([self._x, start[new]])
        self._local = self.penalty.take(self.columns.columns)
        if is_exact and not self.loss.is_sparse and is_wide_ridge(self.loss, self._local):
            self.engine = Descent(self.columns, self.deadline)

    def _write(self, x: Array, out: Array) -> None:
        chosen = self.columns.columns[: x.shape[1]]
        out[:, chosen] = self.penalty.take(chosen).without_dust(x, self.loss.dust(chosen))
