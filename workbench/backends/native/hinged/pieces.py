"""A chain behind a dense X: proximal steps find its level pieces, and Newton's their levels.

The proximal map is the chain's own solution, shrunk towards zero (Friedman, Hastie, Hoefling and
Tibshirani 2007), and its step is that of Barzilai and Borwein (1988). No step raises the objective.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from problems.data.inputs import EPS, Array
from problems.derived import cached_property
from workbench.backends.candidate import Deadline
from workbench.backends.native.hinged.chain import fused
from workbench.backends.native.hinged.hessian import dense_factor, sparse_matrix
from workbench.backends.native.hinged.links import Links
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares

MOST_STEPS = 400  # proximal ones, which together cost about what the interior-point method does
PRODUCT_SPEED = 16  # how much faster a matrix product is than those steps, cell for cell
ALIKE = 0.95  # a correlation between that at which plain steps win, 0.9, and lose, 0.99
UNEVEN = 4.0  # the columns' mean square over their median one, from which one step suits too few
LONGEST = 1.8  # times the inverse of the curvature along a step. From 2, it may not descend.
DAMPING = 1e-12  # of a column's mean square: dependent pieces then move until two of them meet


@dataclass
class Costs:
    """The penalty at one lambda."""

    low: Array
    high: Array
    thresholds: Array
    ridge: Array


@dataclass
class Pieces:
    loss: LeastSquares
    links: Links
    deadline: Deadline

    @classmethod
    def of(cls, loss: LeastSquares, links: Links, deadline: Deadline) -> "Pieces | None":
        """Shrinking keeps ties only if linked coefficients have the same threshold."""
        if not loss.norms.all():  # beside a column of zeros, rounding in z spoils the dual point
            return None
        squares, changes = loss.norms**2, np.diff(links.thresholds)[links.places]
        is_even = not changes.any() and squares.mean() < UNEVEN * np.median(squares)
        return cls(loss, links, deadline) if is_even and sparse_matrix(loss) is None else None

    def solve(self, lam: float, start: Array | None) -> tuple[Array, Array] | None:
        """x and the rows' multipliers, or None if the steps do not get there."""
        d, penalty, columns = self.links.d, self.links.penalty, self._columns
        costs = Costs(*self.links.ranges(lam), lam * self.links.thresholds, lam * penalty.ridge[:d])
        theta, face = np.zeros(d) if start is None else start[:d], np.empty(0)
        descent, is_still = self._descent(theta, costs), False
        curvature, self._budget = self._typical + costs.ridge.mean(), float(MOST_STEPS)
        while self._budget > 0 and not self.deadline.passed:
            self._budget -= 1
            goal, z, shrunk = self._proximal(theta + descent / curvature, curvature, costs)
            step = goal - theta
            # The first levels that pass are refined once more, as the dual point needs every digit.
            was_still, is_still = is_still, self._is_rounding(curvature * step, theta)
            if is_still and was_still:
                return self.links.lifted(theta, z, curvature * shrunk)
            if self._are_alike and not is_still:
                allowed = _few_breaks(theta, goal, costs)
                goal = self._proximal(theta + descent / curvature, curvature, allowed)[0]
                step = goal - theta
            fitted, along = step @ columns, curvature
            if step.any() and not is_still:
                along = (fitted @ fitted + costs.ridge @ step**2) / (step @ step)
            if along > LONGEST * curvature:
                curvature = max(2 * curvature, along / LONGEST)
                continue
            theta, descent = goal, descent - columns @ fitted - costs.ridge * step
            curvature = max(along, curvature / 4)
            last, face = face, _face(theta)
            if is_still or self._are_alike or np.array_equal(face, last):
                theta = self._levelled(theta, descent, costs)
                descent, face = self._descent(theta, costs), _face(theta)
        return None

    @cached_property
    def _columns(self) -> Array:
        """As rows, with the same inner products as those of X."""
        norms = self.loss.norms
        factor = dense_factor(self.loss, norms)
        return np.multiply(factor.T, norms[:, None], order="C")

    @cached_property
    def _typical(self) -> float:
        """A column's mean square."""
        return float(np.mean(self.loss.norms**2))

    @cached_property
    def _are_alike(self) -> bool:
        """Whether neighbouring columns are, as in a spectrum."""
        columns = self._columns
        return bool(np.vdot(columns[1:], columns[:-1]) > ALIKE * np.vdot(columns[1:], columns[1:]))

    @cached_property
    def _running_sums(self) -> Array:
        sums = np.zeros((self.links.d + 1, self._columns.shape[1]))
        np.cumsum(self._columns, axis=0, out=sums[1:])
        return sums

    def _descent(self, theta: Array, costs: Costs) -> Array:
        """Minus the gradient, from the data."""
        return self.loss.correlations_at(theta) - costs.ridge * theta

    def _proximal(self, aim: Array, curvature: float, costs: Costs) -> tuple[Array, ...]:
        """theta, z, and how far the l1 norm has shrunk theta."""
        h, shrinkage = np.full(len(aim), curvature), costs.thresholds / curvature
        theta, z = fused(h, aim, costs.low, costs.high, self.loss.is_tiny)
        shrunk = theta.clip(-shrinkage, shrinkage)
        return theta - shrunk, z, shrunk

    def _is_rounding(self, violations: Array, theta: Array) -> bool:
        norms = self.loss.norms
        size = self.loss.scale + np.abs(theta * norms).max()
        return bool(np.abs(violations).max() <= RESOLUTION * size * norms.min())

    def _levelled(self, theta: Array, descent: Array, costs: Costs) -> Array:
        """The best levels for theta's pieces. Two that meet on the way there become one."""
        d, is_cut = len(theta), costs.low[:-1] == costs.high[:-1]
        while self._budget > 0:
            dust = 64 * EPS * (np.abs(theta).max() + self.loss.scale / self.loss.norms.sum())
            ends = np.append(((np.abs(np.diff(theta)) > dust) | is_cut).nonzero()[0] + 1, d)
            starts, joins = np.append(0, ends[:-1]), ends[:-1] - 1
            levels, sizes = theta[starts] * (np.abs(theta[starts]) > dust), ends - starts
            jumps, thresholds = np.diff(levels), costs.thresholds[starts]
            free = (levels != 0) | (thresholds == 0)
            forces = np.add.reduceat(descent, starts) - thresholds * sizes * np.sign(levels)
            flows = np.where(jumps > 0, costs.high[joins], costs.low[joins])
            forces[:-1] += flows
            forces[1:] -= flows

            summed = self._running_sums[ends[free]] - self._running_sums[starts[free]]
            self._budget -= 1 + len(summed) ** 2 / (PRODUCT_SPEED * d)
            if not len(summed) or self._budget < 0:
                return levels.repeat(sizes)
            gram, moves = summed @ summed.T, np.zeros(len(levels))
            diagonal = gram.diagonal() + np.add.reduceat(costs.ridge, starts)[free]
            np.fill_diagonal(gram, diagonal + DAMPING * self._typical * sizes[free])
            _, moves[free], failed = dposv(gram, forces[free])
            if failed:
                break
            trials = self._trials(levels, moves, jumps * ~is_cut[joins], thresholds > 0)
            best, gain, count = levels, 0.0, 0
            for trial in trials:
                move, count = (trial - levels)[free], count + 1
                if (found := move @ (forces[free] - gram @ move / 2)) < gain:
                    break
                best, gain = trial, found
            theta, change = best.repeat(sizes), best - levels
            if count == 1:  # nothing was in the way, or nothing is left to gain
                break
            descent = descent - costs.ridge * change.repeat(sizes)
            descent -= self._columns @ (change[free] @ summed)
        return theta

    def _trials(
        self, levels: Array, moves: Array, jumps: Array, is_shrunk: Array
    ) -> Iterator[Array]:
        """The move up to its first kink, then ever more of it with no jump or sign turned round."""
        kinked, towards = np.append(jumps, levels * is_shrunk), -np.append(np.diff(moves), moves)
        share = 1 / (towards[kinked != 0] / kinked[kinked != 0]).max(initial=1.0)
        yield levels + share * moves
        jumps, ones = np.append(jumps, 0.0), np.ones(len(levels))
        order = np.where(jumps > 0, -np.inf, 0.0), np.where(jumps < 0, np.inf, 0.0)
        while share < 1:
            share = min(4 * share + 1 / 256, 1.0)  # so that there are five at most
            trial, _ = fused(ones, levels + share * moves, *order, self.loss.is_tiny)
            yield trial * ((trial * levels > 0) | ~is_shrunk)


def _face(theta: Array) -> Array:
    return np.sign(np.append(theta, theta[1:] - theta[:-1]))


def _few_breaks(theta: Array, goal: Array, costs: Costs) -> Costs:
    """With ties forced, but where theta breaks, and at the steepest of each run of new breaks.

    Similar columns break in long staircases, which would take many steps to level.
    """
    is_open = (np.diff(theta, append=np.inf) != 0) | (costs.low == costs.high)
    jumps = np.diff(goal, append=goal[-1]) * ~is_open
    runs = np.append(0, np.diff(np.sign(jumps)) != 0).cumsum()
    steepest = np.zeros(runs[-1] + 1)
    np.maximum.at(steepest, runs, np.abs(jumps))
    is_open |= (np.abs(jumps) == steepest[runs]) & (jumps != 0)
    forced = np.where(is_open, 0.0, np.inf)
    return replace(costs, low=costs.low - forced, high=costs.high + forced)
