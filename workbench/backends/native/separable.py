"""The working-set method: solve on a few columns, check all of them, admit violators, repeat.

See Johnson and Guestrin (2015) and, along a path, Tibshirani et al. (2012).
"""

from collections.abc import Iterator

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from workbench.backends.candidate import Candidates
from workbench.backends.native.calibration import Solution
from workbench.backends.native.penalised import PenalisedSolver
from workbench.backends.native.screening import Screen
from workbench.backends.native.subproblem import Subproblem

LAMS_PER_CHECK = 16
FEW_VIOLATORS = 16  # with more expected, the next check covers only one batch of lambdas
SPARE = 1.5  # columns admitted per violator: the runners-up often save a check
SPARE_AHEAD = 2.0  # the same per violator that is only predicted
FEEBLE = 0.7  # of lambda: a weaker runner-up is not worth admitting
FEEBLE_NEARBY = 0.9  # the same once a nearby lambda has been solved
ROUGH = 0.1  # the precision that is enough to find violators
BARELY = 1 + 1e-12  # times lambda: a dual norm up to this is no violation
DEEPEST = 1 / 8  # of the largest dual norm left out: how low one round looks for a radius


class SeparableSolver(PenalisedSolver):
    """For a problem with no coupling. The loss is known only to the subproblem `inside`."""

    def __init__(self, inside: Subproblem, precision: float) -> None:
        self.inside, self.loss, self.penalty = inside, inside.loss, inside.whole
        self.precision, self.deadline = precision, inside.deadline
        self._checked: list[tuple[float, Array]] = []  # the last two lambdas and residuals
        self._lams_per_check = LAMS_PER_CHECK

    @cached_property
    def screen(self) -> Screen:
        screen = Screen(self.loss, self.penalty)
        screen.admit(self.inside.members)
        return screen

    def sweep(self, lams: Array) -> Candidates:
        found = self.inside.answers(list(self._solutions(lams)), len(lams))
        found.guesses = self.inside.intercepts_at(lams)
        return found

    def solve(self, lam: float, check: bool = True) -> Solution:
        lams = np.array([lam])
        (x,) = self._solutions(lams) if check else (self.inside.solve(lams, self.precision),)
        return self._solution(lam, x)

    def approach(self, radius: float, floor: float) -> Solution | None:
        inside, violators = self.inside, 0
        strongest = self._checked[-1][0] if self._checked else 0.0
        if inside.is_exact and inside.left_out and not (strongest and inside.x.any()):
            dual_norms = self._expected_dual_norms(0.0)
            strongest = dual_norms.max()
            violators = self._admit_strongest(dual_norms, max(DEEPEST * strongest, floor), SPARE)
        while inside.is_exact and len(inside.x) and not self.deadline.passed:
            least = max(DEEPEST * strongest, floor) if inside.left_out else floor
            lam = strongest = inside.solve_within(radius, least)
            if inside.left_out:
                r, dual_norms = self._check(lam, violators)
                if violators := self._admit_strongest(dual_norms, lam, SPARE):
                    strongest = dual_norms.max()
                    continue
                self._checked = [(lam, r)]
            if lam > least or least == floor:
                return self._solution(lam, inside.x[None])
        return None

    def _solutions(self, lams: Array) -> Iterator[Array]:
        """Blocks of solutions on the working set, a row for each lambda until time runs out."""
        while len(lams) and self.inside.left_out:
            count, violators = self._admit_expected(lams)
            while count:
                if count > 1:
                    block = self._solve_several(lams[:count])
                else:
                    block = self._solve_one(lams[:1], violators)
                yield block
                count, lams = count - len(block), lams[len(block) :]
                if self.deadline.passed:
                    return
        if len(lams):
            yield self.inside.solve(lams, self.precision)

    def _solve_one(self, lams: Array, violators: int) -> Array:
        inside, lam = self.inside, lams.item()
        while True:
            may_be_rough = inside.left_out and not (inside.is_exact or self._checked)
            is_rough = may_be_rough and violators > np.count_nonzero(inside.x) / 16
            x = inside.solve(lams, ROUGH if is_rough else self.precision)
            if self.deadline.passed or not inside.left_out:
                return x
            r, dual_norms = self._check(lam, violators)
            violators = self._admit_strongest(dual_norms, lam, SPARE)
            if not (violators or is_rough):
                self._checked = [*self._checked[-1:], (lam, r)]
                return x

    def _solve_several(self, lams: Array) -> Array:
        """The solutions at the first few of these lambdas: those with no violator left out."""
        x = self.inside.solve(lams, self.precision)
        if not self.inside.left_out:
            return x
        residuals = self.inside.residuals(x)
        by_lam, by_column = self.screen.check_each(residuals, lams)
        if self._admit_strongest(by_column, 1.0, SPARE):
            return x[: (by_lam > BARELY).argmax()]
        self._checked = list(zip(lams[-2:], residuals[-2:], strict=True))
        return x

    def _check(self, lam: float, violators: int) -> tuple[Array, Array]:
        """The latest residual and each column's dual norm there. `violators` were found before."""
        inside, norms = self.inside, self.loss.norms
        r = inside.residuals(inside.x)
        if lam:
            is_far = violators > len(inside.x) / 2 + FEW_VIOLATORS
            return r, self.screen.check(r, lam, is_far)
        # The free columns' correlations should vanish, so they show how much is noise.
        correlations = self.loss.correlations(r)
        free = inside.members[inside.penalty.free(inside.x, 0.0)]
        noise = 10 * (np.abs(correlations[free]) / norms[free]).max(initial=0)
        return r, self.screen.dual_norms(correlations * (np.abs(correlations) > noise * norms))

    def _admit_expected(self, lams: Array) -> tuple[int, int]:
        """Returns how many lambdas to solve before a check, and how many violators to expect."""
        most = (len(lams) - 1) % self._lams_per_check + 1  # the last, dearest batch is full
        count = int(np.count_nonzero(lams[:most])) * self.inside.batches or 1  # zero goes alone
        dual_norms = self._expected_dual_norms(lams[count - 1])
        while count > 1 and np.count_nonzero(dual_norms > lams[count - 1]) > self._quota():
            count //= 2
            dual_norms = self._expected_dual_norms(lams[count - 1])
        spare = SPARE_AHEAD if count > 1 else SPARE
        violators = self._admit_strongest(dual_norms, lams[count - 1], spare)
        self._lams_per_check = (
            LAMS_PER_CHECK if violators < FEW_VIOLATORS else self.inside.lams_at_once
        )
        return count, violators

    def _expected_dual_norms(self, lam: float) -> Array:
        """The residual is piecewise linear in lambda, so the last two predict it."""
        if not self._checked:
            if not np.count_nonzero(self.inside.x):
                return self.screen.dual_norms(self.loss.null_correlations)
            return self.screen.check(self.inside.residuals(self.inside.x), lam)
        (before, earlier), (last, r) = self._checked[0], self._checked[-1]
        if before > last > lam:
            r = r + (r - earlier) * ((last - lam) / (before - last))
        return self.screen.check(r, lam)

    def _admit_strongest(self, dual_norms: Array, lam: float, spare: float) -> int:
        """Admit the violators and some runners-up, up to a quota. Returns how many violate."""
        chosen = (dual_norms > (FEEBLE_NEARBY if self._checked else FEEBLE) * lam).nonzero()[0]
        dual_norms = dual_norms[chosen]
        violators = int(np.count_nonzero(dual_norms > BARELY * lam))
        if violators:
            quota = self._quota()
            count = min(int(spare * violators) + quota // 8, quota)
            if count < len(chosen):
                chosen = chosen[dual_norms.argpartition(-count)[-count:]]
                chosen.sort()
            self.screen.admit(self.inside.admit(chosen))
        return violators

    def _quota(self) -> int:
        """A pass over all d columns costs about as much as a Gram matrix of 1.5 sqrt(d) of them."""
        x = self.inside.x
        quota = max(int(1.5 * len(self.loss.norms) ** 0.5), int(np.count_nonzero(x)))
        has_coped = self.inside.grows_cheaply and len(x) > 0 and self.penalty.is_polyhedral
        return 4 * quota if has_coped else quota

    def _solution(self, lam: float, x: Array) -> Solution:
        x = self.inside.answers([x], 1).scattered(len(self.loss.norms))[0]
        return Solution(lam, x, np.empty(0), self.penalty.face(x), self.inside.loss_value())
