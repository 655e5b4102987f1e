"""The native solver: ADMM on the semidefinite relaxation of one piece of the cone.

The scaled form, over-relaxation and the varying penalty parameter rho follow Boyd, Parikh, Chu,
Peleato and Eckstein (2011), sections 3.1 and 3.4.
"""

import math
from copy import copy
from typing import Self

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.projections import MAGNITUDE_WEIGHT, Polyhedron, spectraplex
from workbench.eigenvalue.cone import Cone, Dual, Piece

OVER_RELAXATION = 1.7  # they suggest 1.5 to 1.8
STEPS = 10  # in a round, between two checks of the bound
FIRST_STEPS = 3  # steps in a support's first round, which is all that most supports need
ACCURACY = 0.3  # of the projection on the polyhedron, as a share of the last step
IMBALANCE = 4  # between the two halves of the state's travel, past which rho changes
RHO_DECADES = 8  # how far rho may move from its first value
SINGLE_PRECISION_GAP = 3e-6  # of Sigma's norm; below it rounding would hold the bound back


class Admm:
    """Minimises <Sigma, Z> with (Z, W) semidefinite, its copy Y in the polyhedron, and both equal.

    The whole state is V = Y + U. U is the scaled multiplier of that equality, and the projection
    makes it a feasible dual at every step. The checker works in double precision, so this need not.
    """

    def __init__(self, Sigma: Array, cone: Cone, piece: Piece, upper: float) -> None:
        self.Sigma, self.cone, self.piece = Sigma, cone, piece
        typical = float(np.median(Sigma.diagonal()))
        self.rho = self.first_rho = 4 * math.sqrt(upper * max(typical, upper))
        self.polyhedron = Polyhedron(cone, piece)
        self.V = np.zeros((2, *Sigma.shape), dtype=np.float32)
        self.steps, self.accuracy = STEPS, 0.01

    def branch(self, piece: Piece) -> Self:
        """A solver for another piece that starts from here: most of the multiplier carries over."""
        other = copy(self)
        other.piece = piece
        other.steps = STEPS if piece.support == self.piece.support else FIRST_STEPS
        order, flips = self.piece.layout(self.cone.columns)
        new_order, new_flips = piece.layout(self.cone.columns)
        source = np.argsort(order)[new_order]
        other.V = self.V[:, source][:, :, source].copy()
        other.polyhedron = Polyhedron(self.cone, piece, self.polyhedron.weights[source])
        flips = flips[source] * new_flips
        other.V[0] *= np.outer(flips, flips)
        return other

    def advance(self, gap: float, clock: Clock) -> Dual:
        """One round. `gap` is how far this piece's bound is from the best witness."""
        coarse = gap > SINGLE_PRECISION_GAP * np.linalg.norm(self.Sigma)
        V = self.V = self.V.astype(np.float32 if coarse else np.float64, copy=False)
        cost = (self.piece.arrange(self.Sigma) / self.rho).astype(V.dtype)
        first_Y = Y = self.polyhedron.project(V, self.accuracy)
        first_U = U = V - Y
        for _ in range(self.steps):
            Z, W = Y - U
            step = np.array([spectraplex(Z - cost), spectraplex(W)]) - Y
            V += OVER_RELAXATION * step
            self.accuracy = ACCURACY * float(np.linalg.norm(step))
            Y = self.polyhedron.project(V, self.accuracy)
            U = V - Y
            if clock.expired:
                break
        self.steps = STEPS
        G, H = self.rho * U.astype(np.float64)
        weights = MAGNITUDE_WEIGHT * self.rho * self.polyhedron.weights
        self._rebalance(U, Y[0] - first_Y[0], U[0] - first_U[0])
        return Dual.from_arranged(self.piece, G, MAGNITUDE_WEIGHT * H, weights)

    def _rebalance(self, U: Array, primal_change: Array, dual_change: Array) -> None:
        """A larger rho hastens the multiplier, and a smaller one hastens Y."""
        primal_travel, dual_travel = np.linalg.norm(primal_change), np.linalg.norm(dual_change)
        if dual_travel > IMBALANCE * primal_travel:
            factor = 4.0 if dual_travel > IMBALANCE**2 * primal_travel else 2.0
        elif primal_travel > IMBALANCE * dual_travel:
            factor = 0.5
        else:
            return
        if abs(math.log10(factor * self.rho / self.first_rho)) <= RHO_DECADES:
            self.rho *= factor
            self.V += (1 / factor - 1) * U
            self.polyhedron.weights = self.polyhedron.weights / factor
