"""The working-set method: solve on a few columns, check all of them, admit violators, repeat."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from problems.inputs import Array
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native import plan
from workbench.backends.native.active_set.engine import ActiveSet
from workbench.backends.native.descent.engine import Descent
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.screening import Screen
from workbench.backends.native.working_set import WorkingSet

LEVELS_PER_CHECK = 8
MOST_LEVELS_PER_CHECK = 16
SPARE = 1.5  # columns admitted per violator: the runners-up often save a check
SPARE_AHEAD = 2.0  # the same per violator that is only predicted
FEEBLE = 0.7  # of the level: a weaker runner-up is not worth admitting
FEEBLE_NEARBY = 0.9  # the same once a nearby level has been solved
ROUGH = 0.1  # the precision that is enough to find violators
BARELY = 1 + 1e-12  # times the level: a strength up to this is no violation
DEEPEST = 1 / 8  # of the strongest outsider: how low one round looks for a radius


class SeparableSolver:
    """Minimises a least-squares loss plus a `Penalty`, each time from its last answer."""

    def __init__(
        self,
        loss: LeastSquares,
        penalty: Penalty,
        start: Array | None,
        precision: float,
        deadline: Deadline,
        use: plan.Use,
    ) -> None:
        takes_gram, (n, d) = plan.takes_whole_gram(loss, use), loss.matrix.shape
        if takes_gram and penalty.groups is not None:  # descent reads columns, so shorten them
            loss, takes_gram = loss.compressed() if n > 4 * d else loss, False
        self.loss, self.penalty, self.precision, self.deadline = loss, penalty, precision, deadline
        descends = penalty.groups is not None or plan.starts_by_descent(loss, use)
        is_brief = not descends and plan.is_brief(loss, penalty, use)
        self.columns = WorkingSet(loss)
        self.engine: Descent | ActiveSet = (
            Descent(self.columns, deadline)
            if descends
            else ActiveSet(self.columns, deadline, is_brief)
        )
        self._x, self._local, self._outsiders = np.empty(0), penalty, np.count_nonzero(loss.norms)
        self._checked: list[tuple[float, Array]] = []  # the latest two levels, with their residuals
        self._levels_per_check = MOST_LEVELS_PER_CHECK

        # Columns outside the working set rest at the point nearest zero.
        self._rest = penalty.within_bounds(np.zeros(d))
        start = self._rest if start is None else penalty.within_bounds(start)
        if takes_gram:
            self.columns.use_data_gram()
        if takes_gram or (is_brief and n * d <= plan.CACHED_CELLS):
            self._admit(loss.norms.nonzero()[0], start)
        else:
            first = ((start != 0) | (penalty.weights == 0)).nonzero()[0]
            self._admit(first[loss.norms[first] > 0], start)

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.loss, self.penalty)

    def solve(self, level: float, *, check: bool = True) -> Array:
        """The solution, or without `check` the solution on the working set as it stands."""
        levels = np.array([level])
        found = self.sweep(levels) if check else self._answers([self._solve_inside(levels)], 1)
        return found.scattered(len(self._rest))[0]

    def sweep(self, levels: Array) -> Candidates:
        """The solution at each level."""
        return self._answers(list(self._solutions(levels)), len(levels))

    def approach(self, radius: float, floor: float) -> tuple[float, Array] | None:
        """A level and its solution, whose l1 norm is the radius unless that needs under `floor`.

        Only the active set can do this, so with descent at work there is none.
        """
        if not self.engine.is_exact:
            return None
        strongest = self._checked[-1][0] if self._checked else 0.0
        if self._outsiders and not (self._checked and self._x.any()):
            strengths = self._expected_strengths(0.0)
            strongest = strengths.max()
            self._admit_strongest(strengths, max(DEEPEST * strongest, floor), SPARE)
        while isinstance(self.engine, ActiveSet) and len(self._x) and not self.deadline.passed:
            least = max(DEEPEST * strongest, floor) if self._outsiders else floor
            x = self.engine.solve(self._local, self._x, np.array([least]), self.precision, radius)
            self._x, level = x[0], self.engine.level
            if self._outsiders:
                r, strengths = self._check(level)
                strongest = strengths.max()
                if self._admit_strongest(strengths, level, SPARE):
                    continue
                self._checked, strongest = [(level, r)], level
            if level > least or least == floor:
                return level, self._answers([x], 1).scattered(len(self._rest))[0]
        return None

    def _solutions(self, levels: Array) -> Iterator[Array]:
        """Blocks of solutions on the working set, a row for each level until time runs out."""
        while len(levels) and self._outsiders:
            count, violators = self._admit_expected(levels)
            batch, levels = levels[:count], levels[count:]
            while len(batch) > 1 and self._outsiders and not self.deadline.passed:
                good = self._solve_several(batch)
                batch = batch[len(good) :]
                yield good
            if len(batch) > 1:
                levels = np.concatenate([batch, levels])
            elif len(batch):
                yield self._solve_one(batch, violators)
            if self.deadline.passed:
                return
        if len(levels):
            yield self._solve_inside(levels)

    def _solve_one(self, levels: Array, violators: int) -> Array:
        level = levels.item()
        while True:
            is_far = not (self.engine.is_exact or self._checked)
            is_rough = is_far and violators > np.count_nonzero(self._x) / 16
            x = self._solve_inside(levels, ROUGH if is_rough else self.precision)
            if self.deadline.passed or not (self._outsiders or is_rough):
                return x
            r, strengths = self._check(level)
            violators = self._admit_strongest(strengths, level, SPARE)
            if not (violators or is_rough):
                self._checked = [*self._checked[-1:], (level, r)]
                return x

    def _solve_several(self, levels: Array) -> Array:
        """The solutions at the first few of these levels: those that no outsider violates."""
        x = self._solve_inside(levels)
        residuals = self.columns.residuals(x)
        strongest, worst = self.screen.check_each(residuals, levels)
        if not self._admit_strongest(worst, 1.0, SPARE):
            self._checked = list(zip(levels[-2:], residuals[-2:], strict=True))
            return x
        return x[: (strongest / levels > BARELY).argmax()]

    def _check(self, level: float) -> tuple[Array, Array]:
        """The residual of the latest solution, and each column's strength there."""
        r, norms = self.columns.residuals(self._x), self.loss.norms
        if level:
            return r, self.screen.check(r, level)
        # The free columns' correlations should vanish, so they show how much is noise.
        pulls, free = self.loss.correlations(r), self.columns.columns[self._local.free(self._x, 0)]
        noise = 10 * (np.abs(pulls[free]) / norms[free]).max(initial=0)
        return r, self.screen.strengths(pulls * (np.abs(pulls) > noise * norms))

    def _admit_expected(self, levels: Array) -> tuple[int, int]:
        """Returns how many levels to solve before a check, and how many violators to expect."""
        count = int(np.count_nonzero(levels[: self._levels_per_check])) or 1  # zero goes alone
        strengths = self._expected_strengths(levels[count - 1])
        while count > 1 and np.count_nonzero(strengths > levels[count - 1]) > self._quota():
            count //= 2
            strengths = self._expected_strengths(levels[count - 1])
        spare = SPARE_AHEAD if count > 1 else SPARE
        violators = self._admit_strongest(strengths, levels[count - 1], spare)
        is_quiet = violators < 16
        self._levels_per_check = MOST_LEVELS_PER_CHECK if is_quiet else LEVELS_PER_CHECK
        return count, violators

    def _expected_strengths(self, level: float) -> Array:
        """The residual is piecewise linear in the level, so the last two predict it."""
        if not self._checked:
            if not np.count_nonzero(self._x):
                return self.screen.strengths(self.loss.at_zero)
            return self.screen.check(self.columns.residuals(self._x), level)
        (before, earlier), (last, r) = self._checked[0], self._checked[-1]
        if before > last > level:
            r = r + (r - earlier) * ((last - level) / (before - last))
        return self.screen.check(r, level)

    def _solve_inside(self, levels: Array, precision: float | None = None) -> Array:
        if not len(self._x):
            return np.empty((len(levels), 0))
        solved = self.engine.solve(self._local, self._x, levels, precision or self.precision)
        if solved is None:  # too ill-conditioned for coordinate descent
            self.engine = ActiveSet(self.columns, self.deadline)
            return self._solve_inside(levels, precision)
        self._x = solved[-1]
        return solved

    def _admit_strongest(self, strengths: Array, level: float, spare: float) -> int:
        """Admit the violators and some runners-up, up to a quota. Returns how many violate."""
        violators = int(np.count_nonzero(strengths > BARELY * level))
        if violators:
            feeble, quota = FEEBLE_NEARBY if self._checked else FEEBLE, self._quota()
            chosen = (strengths > feeble * level).nonzero()[0]
            count = min(int(spare * violators) + quota // 8, quota)
            if count < len(chosen):
                chosen = chosen[strengths[chosen].argpartition(-count)[-count:]]
                chosen.sort()
            self._admit(chosen, self._rest)
        return violators

    def _quota(self) -> int:
        """A pass over all d columns costs about as much as a Gram matrix of 1.5 sqrt(d) of them."""
        quota = max(int(1.5 * len(self._rest) ** 0.5), int(np.count_nonzero(self._x)))
        has_coped = not self.engine.is_exact and len(self._x) > 0 and self.penalty.groups is None
        return 4 * quota if has_coped else quota  # descent needs no Gram matrix

    def _admit(self, new: Array, start: Array) -> None:
        if not len(new):
            return
        loss, groups, columns = self.loss, self.penalty.groups, self.columns
        if groups is not None:
            is_chosen = np.bincount(groups[new], minlength=groups.max() + 1) > 0
            new = (is_chosen[groups] & (loss.norms > 0)).nonzero()[0]
            new = new[np.argsort(groups[new], kind="stable")]
        elif loss.is_sparse:  # loops of equal length in a row are predicted, and run faster
            starts = loss.matrix.indptr
            new = new[np.argsort(starts[new + 1] - starts[new], kind="stable")]
        elif self.engine.is_exact and plan.has_outgrown_columns(loss, len(columns) + len(new)):
            columns.use_data_gram()
            if len(new) < self._outsiders:
                new = np.setdiff1d(loss.norms.nonzero()[0], columns.columns)
        columns.extend(new)
        self._outsiders -= len(new)
        if self._outsiders:
            self.screen.admit(new)
        self._x = np.concatenate([self._x, start[new]])
        self._local = self.penalty.take(columns.columns)
        has_columns = self.engine.is_exact and not (loss.is_sparse or columns.reads_data_gram)
        if has_columns and plan.is_wide_ridge(loss, self._local):
            self.engine = Descent(columns, self.deadline)

    def _answers(self, blocks: list[Array], count: int) -> Candidates:
        """`count` rows from blocks that were solved as the working set grew."""
        chosen, done = self.columns.columns, 0
        coefs = np.empty((count, len(chosen)))
        coefs[:] = self._rest[chosen]
        for block in blocks:
            coefs[done : done + len(block), : block.shape[1]] = block
            done += len(block)
        if len(chosen):
            coefs = self._local.without_dust(coefs, self.loss.dust(chosen))
        if not (self.penalty.is_bounded and self._rest.any()):
            return Candidates(coefs, columns=chosen)
        whole = np.tile(self._rest, (count, 1))
        whole[:, chosen] = coefs
        return Candidates(whole)
