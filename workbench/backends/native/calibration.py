"""The level of the penalty at which a lasso solves another problem.

The constrained lasso is the lasso at the level where the l1 norm meets the radius. The square-root
lasso is the lasso where level = penalty * ||r||. While the face (the signs and active bounds) stays
the same, the solution is linear in the level, so a secant step within one face is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.candidate import Deadline

MOST_STEPS = 200


@dataclass(frozen=True)
class Solution:
    level: float
    x: Array
    multipliers: Array
    face: Array

    def towards(self, other: "Solution", level: float, share: float) -> "Solution":
        x = self.x + share * (other.x - self.x)
        multipliers = self.multipliers + share * (other.multipliers - self.multipliers)
        return Solution(level, x, multipliers, self.face)


@dataclass(frozen=True)
class Target:
    """`excess` is positive below the wanted level, and on a face is linear in level ** power."""

    excess: Callable[[Solution], float]
    power: int
    size: float  # of the terms of the excess
    floor: float  # a level below this is as good as zero


def calibrate(
    solve: Callable[[float, bool], Solution], target: Target, start: Solution, deadline: Deadline
) -> Solution:
    """The solution with no excess, or that at level zero if even there the excess is negative.

    `solve(level, check)` may skip its check of all columns, which is then made once at the end.
    """
    found = _search(solve, target, start, deadline, quick=True)
    checked = solve(found.level, True)
    if np.array_equal(checked.face, found.face):
        return found
    return _search(solve, target, checked, deadline, quick=False)


def _search(
    solve: Callable[[float, bool], Solution],
    target: Target,
    latest: Solution,
    deadline: Deadline,
    *,
    quick: bool,
) -> Solution:
    low, high, feasible = -1.0, np.inf, None  # the bracket, and the solution at its upper end
    earlier, earlier_excess, widths = None, 0.0, [np.inf, np.inf]
    for _ in range(MOST_STEPS):
        excess, level = target.excess(latest), latest.level
        if abs(excess) <= 2 * EPS * target.size or (level == 0 and excess < 0):
            return latest
        if excess > 0:
            low = level
        else:
            high, feasible = level, latest
        if high - low <= 4 * EPS * low or deadline.passed:
            break

        guess, is_same_face = -1.0, False
        if earlier is not None:
            is_same_face = np.array_equal(latest.face, earlier.face)
            if excess != earlier_excess and level != earlier.level:
                share, power = excess / (excess - earlier_excess), target.power
                crossing = level**power + share * (earlier.level**power - level**power)
                guess = max(crossing, 0.0) ** (1 / power)
                if power > 1:
                    share = (guess - level) / (earlier.level - level)
                elif not is_same_face and level and earlier.level:  # truer over many faces
                    guess = level * (earlier.level / level) ** min(max(share, -20.0), 20.0)
                if is_same_face and -1e-7 <= share <= 1:
                    return latest.towards(earlier, guess, share)
            if high == np.inf and is_same_face and excess >= earlier_excess - EPS * target.size:
                if excess <= 1e-11 * target.size:  # the constraints allow nothing smaller
                    return latest

        if high == np.inf:
            guess = (
                guess if low < guess < 8 * low else max((8 if earlier else 1.5) * low, target.floor)
            )
        elif low < 0:
            least = high / (100 if is_same_face and guess == 0 else 3)
            guess = max(guess, least) if earlier and guess < high else high / 2
            guess *= guess > target.floor
        else:
            widths.append(high - low)
            if not low < guess < high or (widths[-1] > widths[-3] / 2 and not is_same_face):
                guess = (low * high) ** 0.5 if low else high / 8
        earlier, earlier_excess = latest, excess
        latest = solve(guess, not quick or low < 0)
    return feasible or latest
