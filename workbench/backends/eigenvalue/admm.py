"""The native solver: ADMM on the semidefinite relaxation of one piece of the cone."""

from copy import copy
from typing import Self

import numpy as np

from problems.eigenvalue_cone import Cone, Dual, Piece
from problems.inputs import Array
from workbench.backends.eigenvalue.clock import Clock
from workbench.backends.eigenvalue.projections import Ball, Cuts, spectraplex

OVER_RELAXATION = 1.7
SINGLE_PRECISION_GAP = 3e-6  # of Sigma's norm; below it rounding would hold the bound back


def step_seconds(columns: int) -> float:
    """The order of one step's time on one core, to judge which relaxation there is time for."""
    return 3e-4 + 4e-8 * columns**2 + 8e-11 * columns**3


class Admm:
    """Minimises <Sigma, Z> with Z in the spectraplex, Y within the cuts, and Z = Y.

    The whole state is V = Y + U. U is the scaled multiplier of Z = Y, and the projection makes it
    a feasible dual at every step. The checker works in double precision, so this need not.
    """

    def __init__(self, Sigma: Array, cone: Cone, piece: Piece, upper: float) -> None:
        self.Sigma, self.cone, self.piece = Sigma, cone, piece
        typical = float(np.median(Sigma.diagonal()))
        self.penalty = 5 * np.sqrt(upper * max(typical, upper))
        self.cuts = Cuts(cone, piece) if piece.support else Ball(cone)
        self.V = np.zeros(Sigma.shape, dtype=np.float32)
        self.steps = 20

    def sibling(self, piece: Piece) -> Self:
        """A solver for another piece that starts from here: most of the multiplier carries over."""
        other = copy(self)
        other.piece, other.cuts, other.V, other.steps = piece, copy(self.cuts), self.V.copy(), 5
        return other

    def advance(self, gap: float, clock: Clock) -> Dual:
        """A few more steps. `gap` is how far this piece's bound is from the best witness."""
        coarse = gap > SINGLE_PRECISION_GAP * np.linalg.norm(self.Sigma)
        V = self.V = self.V.astype(np.float32 if coarse else np.float64, copy=False)
        cost = (self.piece.arrange(self.Sigma) / self.penalty).astype(V.dtype)
        U = self.cuts.excess(V)
        for _ in range(self.steps):
            Y = V - U
            V += OVER_RELAXATION * (spectraplex(Y - U - cost) - Y)
            U = self.cuts.excess(V)
            if clock.expired:
                break
        self.steps = 10
        G = self.penalty * U.astype(np.float64)
        return Dual.from_arranged(self.piece, G, self.penalty * self.cuts.weights)
