"""The working-set method: solve on a few columns, check all of them, admit violators, repeat."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from problems.data.inputs import Array
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty
from workbench.backends.native.plan import Use
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.screening import Screen

LEVELS_PER_CHECK = 8
FEW_VIOLATORS = 16  # with fewer expected, the next check covers twice as many levels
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
        use: Use,
    ) -> None:
        self.inside = Restricted(loss, penalty, start, deadline, use)
        self.loss, self.penalty = self.inside.loss, penalty
        self.precision, self.deadline = precision, deadline
        self._checked: list[tuple[float, Array]] = []  # the latest two levels, with their residuals
        self._levels_per_check = 2 * LEVELS_PER_CHECK

    @cached_property
    def screen(self) -> Screen:
        screen = Screen(self.loss, self.penalty)
        screen.admit(self.inside.columns.columns)
        return screen

    def sweep(self, levels: Array) -> Candidates:
        """The solution at each level."""
        return self.inside.answers(list(self._solutions(levels)), len(levels))

    def solve(self, level: float, *, check: bool = True) -> Array:
        """The solution, or without `check` the solution on the working set as it stands."""
        levels = np.array([level])
        (x,) = self._solutions(levels) if check else (self.inside.solve(levels, self.precision),)
        return self._on_all_columns(x)

    def approach(self, radius: float, floor: float) -> tuple[float, Array] | None:
        """A level and its solution, whose l1 norm is the radius unless that needs under `floor`.

        Only the active set can do this, so with descent at work there is none.
        """
        inside, violators = self.inside, 0
        strongest = self._checked[-1][0] if self._checked else 0.0
        if inside.engine.is_exact and inside.outsiders and not (strongest and inside.x.any()):
            strengths = self._expected_strengths(0.0)
            strongest = strengths.max()
            violators = self._admit_strongest(strengths, max(DEEPEST * strongest, floor), SPARE)
        while inside.engine.is_exact and len(inside.x) and not self.deadline.passed:
            least = max(DEEPEST * strongest, floor) if inside.outsiders else floor
            level = strongest = inside.solve_within(radius, least)
            if inside.outsiders:
                r, strengths = self._check(level, violators)
                if violators := self._admit_strongest(strengths, level, SPARE):
                    strongest = strengths.max()
                    continue
                self._checked = [(level, r)]
            if level > least or least == floor:
                return level, self._on_all_columns(inside.x[None])
        return None

    def _solutions(self, levels: Array) -> Iterator[Array]:
        """Blocks of solutions on the working set, a row for each level until time runs out."""
        while len(levels) and self.inside.outsiders:
            count, violators = self._admit_expected(levels)
            while count:
                if count > 1:
                    block = self._solve_several(levels[:count])
                else:
                    block = self._solve_one(levels[:1], violators)
                yield block
                count, levels = count - len(block), levels[len(block) :]
                if self.deadline.passed:
                    return
        if len(levels):
            yield self.inside.solve(levels, self.precision)

    def _solve_one(self, levels: Array, violators: int) -> Array:
        inside, level = self.inside, levels.item()
        while True:
            may_be_rough = inside.outsiders and not (inside.engine.is_exact or self._checked)
            is_rough = may_be_rough and violators > np.count_nonzero(inside.x) / 16
            x = inside.solve(levels, ROUGH if is_rough else self.precision)
            if self.deadline.passed or not inside.outsiders:
                return x
            r, strengths = self._check(level, violators)
            violators = self._admit_strongest(strengths, level, SPARE)
            if not (violators or is_rough):
                self._checked = [*self._checked[-1:], (level, r)]
                return x

    def _solve_several(self, levels: Array) -> Array:
        """The solutions at the first few of these levels: those that no outsider violates."""
        x = self.inside.solve(levels, self.precision)
        if not self.inside.outsiders:
            return x
        residuals = self.inside.columns.residuals(x)
        by_level, by_column = self.screen.check_each(residuals, levels)
        if self._admit_strongest(by_column, 1.0, SPARE):
            return x[: (by_level > BARELY).argmax()]
        self._checked = list(zip(levels[-2:], residuals[-2:], strict=True))
        return x

    def _check(self, level: float, violators: int) -> tuple[Array, Array]:
        """The latest residual and each column's strength there. `violators` were found before."""
        inside, norms = self.inside, self.loss.norms
        r = inside.columns.residuals(inside.x)
        if level:
            is_far = violators > len(inside.x) / 2 + FEW_VIOLATORS
            return r, self.screen.check(r, level, is_far)
        # The free columns' correlations should vanish, so they show how much is noise.
        pulls = self.loss.correlations(r)
        free = inside.columns.columns[inside.penalty.free(inside.x, 0.0)]
        noise = 10 * (np.abs(pulls[free]) / norms[free]).max(initial=0)
        return r, self.screen.strengths(pulls * (np.abs(pulls) > noise * norms))

    def _admit_expected(self, levels: Array) -> tuple[int, int]:
        """Returns how many levels to solve before a check, and how many violators to expect."""
        most = (len(levels) - 1) % self._levels_per_check + 1  # the last, dearest batch is full
        count = int(np.count_nonzero(levels[:most])) or 1  # zero goes alone
        strengths = self._expected_strengths(levels[count - 1])
        while count > 1 and np.count_nonzero(strengths > levels[count - 1]) > self._quota():
            count //= 2
            strengths = self._expected_strengths(levels[count - 1])
        spare = SPARE_AHEAD if count > 1 else SPARE
        violators = self._admit_strongest(strengths, levels[count - 1], spare)
        self._levels_per_check = LEVELS_PER_CHECK * (2 if violators < FEW_VIOLATORS else 1)
        return count, violators

    def _expected_strengths(self, level: float) -> Array:
        """The residual is piecewise linear in the level, so the last two predict it."""
        if not self._checked:
            if not np.count_nonzero(self.inside.x):
                return self.screen.strengths(self.loss.at_zero)
            return self.screen.check(self.inside.columns.residuals(self.inside.x), level)
        (before, earlier), (last, r) = self._checked[0], self._checked[-1]
        if before > last > level:
            r = r + (r - earlier) * ((last - level) / (before - last))
        return self.screen.check(r, level)

    def _admit_strongest(self, strengths: Array, level: float, spare: float) -> int:
        """Admit the violators and some runners-up, up to a quota. Returns how many violate."""
        chosen = (strengths > (FEEBLE_NEARBY if self._checked else FEEBLE) * level).nonzero()[0]
        strengths = strengths[chosen]
        violators = int(np.count_nonzero(strengths > BARELY * level))
        if violators:
            quota = self._quota()
            count = min(int(spare * violators) + quota // 8, quota)
            if count < len(chosen):
                chosen = chosen[strengths.argpartition(-count)[-count:]]
                chosen.sort()
            self.screen.admit(self.inside.admit(chosen))
        return violators

    def _quota(self) -> int:
        """A pass over all d columns costs about as much as a Gram matrix of 1.5 sqrt(d) of them."""
        x, engine = self.inside.x, self.inside.engine
        quota = max(int(1.5 * len(self.loss.norms) ** 0.5), int(np.count_nonzero(x)))
        has_coped = not engine.is_exact and len(x) > 0 and self.penalty.groups is None
        return 4 * quota if has_coped else quota  # descent needs no Gram matrix

    def _on_all_columns(self, x: Array) -> Array:
        return self.inside.answers([x], 1).scattered(len(self.loss.norms))[0]
