"""The lambda at which a lasso solves another problem.

The constrained lasso is the lasso at the lambda where the l1 norm meets the radius. The square-root
lasso is the lasso where lam = penalty * ||r||. While the face (the signs and active bounds) stays
the same, the solution is linear in lambda, so a secant step within one face is exact.

Where a loss is flat in parts, as Huber's is, the solution can jump as lambda passes one value. The
radii in between then belong to mixtures of the solutions on either side.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline

MOST_STEPS = 200
CHORD = 1e-11  # of lambda: an error that leaves nearly all of the default tolerance to the solves
NARROW = 1e-6  # of lambda: nearer to a jump than this, solves stall on the way across it
STEEP = 1e3  # an excess that changes this much faster than lambda may be jumping within a face


@dataclass(frozen=True)
class Solution:
    lam: float
    x: Array
    multipliers: Array
    face: Array
    loss: float = np.nan  # its value, if it is not least squares
    is_mixture: bool = False  # of both sides of a jump, and so only nearly right

    def towards(self, other: "Solution", lam: float, share: float) -> "Solution":
        x = self.x + share * (other.x - self.x)
        multipliers = self.multipliers + share * (other.multipliers - self.multipliers)
        return Solution(lam, x, multipliers, self.face)


@dataclass(frozen=True)
class Target:
    """`excess` is positive below the wanted lambda, and on a face is linear in lam ** power."""

    excess: Callable[[Solution], float]
    power: int
    size: float  # of the terms of the excess
    floor: float  # a lambda below this is as good as zero
    is_linear: bool = True  # otherwise it is only smooth there


def calibrate(
    solve: Callable[[float, bool], Solution], target: Target, start: Solution, deadline: Deadline
) -> Solution:
    """The solution with no excess, or that at lambda zero if even there the excess is negative.

    `solve(lambda, check)` may skip its check of all columns, which is then made once at the end.
    `start` has had that check.
    """
    if abs(target.excess(start)) <= 100 * EPS * target.size:
        return start
    found = _search(solve, target, start, deadline, quick=True)
    checked = solve(found.lam, True)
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
    bracket, feasible, infeasible = _Bracket(target.floor), None, None
    earlier, earlier_excess = None, 0.0
    for _ in range(MOST_STEPS):
        excess, lam = target.excess(latest), latest.lam
        if abs(excess) <= 2 * EPS * target.size or (lam == 0 and excess < 0):
            return latest
        if excess > 0:
            bracket.low, infeasible = lam, latest
        else:
            bracket.high, feasible = lam, latest
        if bracket.is_closed or deadline.passed:
            break

        guess, is_same_face = None, False
        if earlier is not None:
            is_same_face = np.array_equal(latest.face, earlier.face)
            has_stopped = is_same_face and excess >= earlier_excess - EPS * target.size
            if has_stopped and feasible is None and excess <= 1e-11 * target.size:
                return latest  # the constraints allow no smaller norm
            if excess != earlier_excess and lam != earlier.lam:
                share = excess / (excess - earlier_excess)
                guess = _secant(lam, earlier.lam, share, target.power, is_same_face)
                share = share if target.power == 1 else (guess - lam) / (earlier.lam - lam)
                is_exact = -1e-7 <= share <= 1
                if not target.is_linear:  # a chord's error is the product of these distances
                    is_exact = abs((guess - lam) * (guess - earlier.lam)) <= CHORD * guess**2
                    change = abs(excess - earlier_excess) * lam
                    is_exact &= change <= STEEP * target.size * abs(lam - earlier.lam)
                if is_same_face and is_exact:
                    return latest.towards(earlier, guess, share)
        if feasible and infeasible and not target.is_linear:
            jump = target.excess(infeasible) - target.excess(feasible)
            if bracket.high - bracket.low <= NARROW * bracket.low:
                mixture = feasible.towards(infeasible, lam, -target.excess(feasible) / jump)
                return replace(mixture, face=latest.face, is_mixture=True)
            bracket.tie = (feasible.loss - infeasible.loss) / jump
        earlier, earlier_excess = latest, excess
        latest = solve(bracket.next_lam(guess, is_same_face), not quick or bracket.low < 0)
    return feasible or latest


def _secant(lam: float, other: float, share: float, power: int, is_same_face: bool) -> float:
    """The lambda `share` of the way to the other, on the scale where the excess is linear."""
    if power == 1 and not is_same_face and lam and other:  # over many faces, nearly the log
        return float(lam * (other / lam) ** min(max(share, -20.0), 20.0))
    return float(max(lam**power + share * (other**power - lam**power), 0.0) ** (1 / power))


@dataclass
class _Bracket:
    """The lambdas known to be too low and too high, which keep the secant's guesses safe."""

    floor: float
    low: float = -1.0
    high: float = np.inf
    tie: float = np.nan  # where the solutions at both ends are equally good, which finds a jump
    widths: tuple[float, ...] = (np.inf,) * 4  # the latest

    @property
    def is_closed(self) -> bool:
        return self.high - self.low <= 4 * EPS * self.low

    def next_lam(self, guess: float | None, is_same_face: bool) -> float:
        low, high = self.low, self.high
        if high == np.inf:
            if guess is not None and low < guess < 8 * low:
                return guess
            return max((1.5 if guess is None and not is_same_face else 8) * low, self.floor)
        if low < 0:  # go down by degrees: a lambda that is too low admits columns for nothing
            least = high / (100 if is_same_face and not guess else 3)
            lam = max(guess, least) if guess is not None and guess < high else high / 2
            return lam if lam > self.floor else 0.0
        is_slow = high - low > self.widths[-2] / 2 and not is_same_face
        is_stuck = high - low > self.widths[0] / 2
        self.widths = *self.widths[1:], high - low
        if guess is not None and low < guess < high and not is_slow:
            return guess
        if low <= self.tie <= high and not is_stuck:  # beside it, where the further end is
            return self.tie * (1 + NARROW / 3 * (1 if 2 * self.tie < low + high else -1))
        return (low * high) ** 0.5 if low else high / 8
