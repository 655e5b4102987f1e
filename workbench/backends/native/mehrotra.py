"""The step of Mehrotra's (1992) predictor-corrector method, for terms that have one kink each.

A term's value is split into a positive and a negative part. Each is complementary to the slack that
the term's slope z has at one end of its range. Arrays of two rows hold the upper end first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from problems.data.inputs import Array

SIGNS = np.array([[1.0], [-1.0]])

# Newton's step and dz, which bring the terms' values to the given ones plus `softness` times dz.
Newton = Callable[[Array], tuple[Array, Array]]


class Direction(NamedTuple):
    step: Array
    dz: Array
    falls: Array  # of the slacks, as shares
    rises: Array  # of the parts


@dataclass
class Pairs:
    """An absent end has a part of zero and a slack of one."""

    parts: Array
    slacks: Array
    is_end: Array
    is_linear: bool  # and so the parts and the slacks may take steps of different lengths

    @property
    def gap(self) -> float:
        return float(np.vdot(self.parts, self.slacks))

    @property
    def softness(self) -> Array:
        return np.add(*self.parts / self.slacks)

    def predictor(self, newton: Newton) -> Direction:
        return self._towards(newton, np.zeros((2, 1)))

    def advance(self, newton: Newton, predictor: Direction, share: float) -> tuple[Array, Array]:
        """Go along the corrector, at most `share` of the way to an end. Gives the step and dz."""
        primal, dual = self._lengths(predictor, 1.0)
        parts, gap, falls, rises = self.parts, self.gap, predictor.falls, predictor.rises
        ahead = np.vdot(parts + primal * rises, self.slacks * (1 - dual * falls))
        product = (ahead / gap) ** 3 * gap / max(np.count_nonzero(self.is_end), 1)
        corrector = self._towards(newton, self.is_end * product / self.slacks + rises * falls)
        primal, dual = self._lengths(corrector, share)
        self.parts += primal * corrector.rises
        self.slacks *= 1 - dual * corrector.falls
        return primal * corrector.step, dual * corrector.dz

    def _towards(self, newton: Newton, parts: Array) -> Direction:
        step, dz = newton(parts[0] - parts[1])
        falls = SIGNS * dz / self.slacks * self.is_end
        return Direction(step, dz, falls, parts + self.parts * (falls - 1))

    def _lengths(self, along: Direction, share: float) -> tuple[float, float]:
        primal = share / max(-(along.rises / (self.parts + ~self.is_end)).min(), share)
        dual = share / max(along.falls.max(), share)
        return (primal, dual) if self.is_linear else (min(primal, dual),) * 2
