"""The QPs of many sign patterns at once, roughly, by FISTA (Beck and Teboulle 2009).

Each is solved as: minimise D' Sigma D / 2 - s'u over s u >= 0 and l1(v) <= alpha s'u, whose
minimiser is a multiple of the QP's. All patterns share one matrix product in single precision.
"""

from itertools import compress

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.cone import Cone, Relaxation
from workbench.eigenvalue.gram import Gram, WideGram

STEPS = 20  # in a round, between two checks of the bounds


class Patterns:
    """One row of `points` for each piece that is still being improved."""

    def __init__(self, Sigma: Gram, cone: Cone, step: float) -> None:
        """`step` is at most the inverse of Sigma's largest eigenvalue."""
        self.alpha, self.taken = cone.alpha, 0
        self.pieces = pieces = list(cone.cover(Relaxation.QP))
        self.scaled: Gram = (
            WideGram((Sigma.root * np.sqrt(step)).astype(np.float32))
            if isinstance(Sigma, WideGram)
            else (Sigma * step).astype(np.float32)
        )
        self.supports = np.array([piece.support for piece in pieces])
        self.signs = np.array([piece.signs for piece in pieces], dtype=np.float32)
        self.points = self.previous = np.zeros((len(pieces), cone.columns), dtype=np.float32)
        self.thresholds = np.zeros((len(pieces), 1), dtype=np.float32)

    def keep(self, rows: Array) -> None:
        self.pieces = list(compress(self.pieces, rows))
        self.supports, self.signs = self.supports[rows], self.signs[rows]
        self.points, self.previous = self.points[rows], self.previous[rows]
        self.thresholds = self.thresholds[rows]

    def advance(self, clock: Clock) -> Array:
        """One round, and the points after it."""
        for _ in range(STEPS):
            ahead = self.points + self.taken / (self.taken + 3) * (self.points - self.previous)
            ahead -= ahead @ self.scaled
            self.previous, self.points = self.points, self._project(ahead)
            self.taken += 1
            if clock.expired:
                break
        return self.points

    @property
    def values(self) -> Array:
        """Each point's objective, which is least where its pattern's part of phi2 is."""
        u = np.take_along_axis(self.points, self.supports, axis=1)
        return np.vecdot(self.points @ self.scaled, self.points) / 2 - np.vecdot(u, self.signs)

    def _project(self, D: Array) -> Array:
        """The nearest points of the cones, once the linear term has moved u by s.

        Entries off the support shrink by a threshold, and those on it grow by alpha times that.
        Newton's method finds it from the last one.
        """
        u = self.signs * np.take_along_axis(D, self.supports, axis=1) + 1
        np.put_along_axis(D, self.supports, 0, axis=1)
        sizes, alpha, m = np.abs(D), self.alpha, self.thresholds
        for _ in range(2):
            off, on = np.maximum(sizes - m, 0), np.maximum(u + alpha * m, 0)
            excess = off.sum(axis=1) - alpha * on.sum(axis=1)
            slope = np.count_nonzero(off, axis=1) + alpha**2 * np.count_nonzero(on, axis=1)
            m = np.maximum(m + (excess / np.maximum(slope, 1e-30))[:, None], 0, dtype=np.float32)
        self.thresholds = m
        D -= np.clip(D, -m, m)
        np.put_along_axis(D, self.supports, self.signs * np.maximum(u + alpha * m, 0), axis=1)
        return D
