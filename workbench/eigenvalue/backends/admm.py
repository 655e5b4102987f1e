"""The native solver: ADMM on the semidefinite relaxation of one piece of the cone.

The scaled form, over-relaxation and the varying penalty parameter follow Boyd, Parikh, Chu,
Peleato and Eckstein (2011), sections 3.1 and 3.4.
"""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.projections import Polyhedron, semidefinite
from workbench.eigenvalue.cone import Cone, Dual, Piece

# For the first rounds on a piece, and then for each: the steps, the steps to each projection of W,
# and the weight of W. Most pieces need only G, and are done in a round. The last few per cent come
# from H, which moves faster the more W weighs. These and the next two did best on Gaussian designs.
SCHEDULE = ((8, 4, 0.05), (6, 2, 0.3), (12, 2, 0.6))
SUPPORT_SCALE = 2.0
FIRST_TRACE = 0.15  # times d and the upper bound, unless that is small beside Sigma
GLANCE = (4, 4, 0.05)  # a first round on another support, which is seldom near the worst
OVER_RELAXATION = 1.8  # they suggest 1.5 to 1.8
ACCURACY = 0.3  # of the projection on the polyhedron, as a share of the last step
IMBALANCE = 4  # between the two halves of the state's travel, past which the trace changes
LARGEST_TRACE = 1e4  # times Sigma's norm: past this the dual would be lost in Y's rounding
SINGLE_PRECISION_GAP = 3e-6  # of Sigma's norm; below it rounding would hold the bound back


class Admm:
    """Minimises <Sigma - aim I, Z> with (Z, W) semidefinite, and equal to Y in the polyhedron.

    These sets are cones. If the bound can reach `aim`, the least value is 0 and a dual that proves
    it is soon found. If not, Z grows until it meets `trace`, which plays the part of the penalty
    parameter, and the multiplier of that limit lowers `aim` to the value of the relaxation.

    The whole state is V = Y + U. U is the scaled multiplier of the equality, and the projection
    makes it a valid dual at every step. The checker works in double precision, so this need not.
    """

    def __init__(
        self, Sigma: Array, cone: Cone, guides: Mapping[Piece, Array], piece: Piece, upper: float
    ) -> None:
        """`guides` has a guess at the minimiser for some pieces."""
        self.Sigma, self.cone, self.guides, self.piece = Sigma, cone, guides, piece
        self.unit = float(np.linalg.norm(Sigma))
        self.scales = _scales(cone, piece, guides.get(piece))
        self.polyhedron = Polyhedron(cone, piece, self.scales, balance=1)
        self.V = np.zeros((2, *Sigma.shape), dtype=np.float32)
        self.schedule: tuple[tuple[int, int, float], ...] = SCHEDULE[-1:]
        typical = max(float(np.median(Sigma.diagonal())), upper)
        self.trace = (
            max(FIRST_TRACE * cone.columns * upper, 4 * (upper * typical) ** 0.5) / self.unit
        )
        self.accuracy, self.aim = 0.0, np.inf

    def branch(self, piece: Piece) -> Self:
        """A solver for another piece that starts from this one's dual, most of which still fits."""
        other = copy(self)
        other.piece, other.scales = piece, _scales(self.cone, piece, self.guides.get(piece))
        order, flips = self.piece.layout(self.cone.columns)
        new_order, new_flips = piece.layout(self.cone.columns)
        source = np.argsort(order)[new_order]
        ratios = (other.scales / self.scales[source]).astype(self.V.dtype)
        other.polyhedron = Polyhedron(self.cone, piece, other.scales, self.polyhedron.balance)
        other.polyhedron.weights = self.polyhedron.weights[source] * ratios
        Y = self.polyhedron.project(self.V, self.accuracy)
        stretch = np.outer(ratios, ratios)
        other.V = (self.V - Y).take(source, 1).take(source, 2) * stretch
        if piece in self.piece.halves():
            other.V += Y / stretch
        else:
            other.aim = np.inf
            other.schedule = (
                SCHEDULE if piece.support == self.piece.support else (GLANCE, *SCHEDULE)
            )
        flips = flips[source] * new_flips
        other.V[0] *= np.outer(flips, flips)
        return other

    def advance(self, gap: float, ceiling: float, clock: Clock) -> Dual:
        """One round. The bound is `gap` from the best witness, and need not pass `ceiling`."""
        coarse = gap > SINGLE_PRECISION_GAP * self.unit
        V = self.V = self.V.astype(np.float32 if coarse else np.float64, copy=False)
        stretch = np.outer(self.scales, self.scales / self.unit)
        cost = (self.piece.arrange(self.Sigma) * stretch).astype(V.dtype)
        Y = self.polyhedron.project(V, self.accuracy)
        steps, period, balance = self.schedule[0]
        self.schedule = self.schedule[1:] or self.schedule
        self._reweigh(Y, balance)
        first_Y, first_U = Y[0], V[0] - Y[0]
        for count in range(steps):
            step = Y - V
            step += Y
            step[0] = self._primal(step[0] - cost, ceiling)
            step[1] = Y[1] if count % period else semidefinite(step[1])[0]
            step -= Y
            self.accuracy = ACCURACY * float(np.linalg.norm(step))
            step *= OVER_RELAXATION
            V += step
            Y = self.polyhedron.project(V, self.accuracy)
            if clock.expired:
                break
        U = V - Y
        if self.aim < ceiling:
            self._rebalance(Y, Y[0] - first_Y, U[0] - first_U)
        G, H = U / stretch
        weights = self.polyhedron.weights * self.unit
        weights = weights / self.scales if self.piece.support else weights
        return Dual.from_arranged(self.piece, G, balance * H, balance * weights)

    def _primal(self, M: Array, ceiling: float) -> Array:
        """The semidefinite step in Z. It also moves the aim, by the method of Dinkelbach (1967)."""
        self.aim = min(self.aim, ceiling)
        M.flat[:: len(M) + 1] += self.aim / self.unit * self.scales**2
        Z, shift = semidefinite(M, self.trace, least=(self.aim - ceiling) / self.unit)
        size = Z.diagonal() @ self.scales**2
        self.aim -= self.unit * shift * (float(Z.trace() / size) if size else 1)
        return Z

    def _reweigh(self, Y: Array, balance: float) -> None:
        """Change the weight of W, and keep the dual as it is."""
        factor = self.polyhedron.balance / balance
        self.V[1] += (factor - 1) * (self.V[1] - Y[1])
        self.polyhedron.weights *= factor
        self.polyhedron.balance = balance

    def _rebalance(self, Y: Array, primal_change: Array, dual_change: Array) -> None:
        """A larger trace hastens the multiplier, and a smaller one hastens Y."""
        primal_travel, dual_travel = np.linalg.norm(primal_change), np.linalg.norm(dual_change)
        if dual_travel > IMBALANCE * primal_travel:
            factor = 4.0 if dual_travel > IMBALANCE**2 * primal_travel else 2.0
        elif primal_travel > IMBALANCE * dual_travel:
            factor = 0.5
        else:
            return
        if factor * self.trace < LARGEST_TRACE:
            self.trace *= factor
            self.V += (factor - 1) * Y


def _scales(cone: Cone, piece: Piece, guide: Array | None) -> Array:
    """A diagonal preconditioner, from a guess at the piece's minimiser.

    The dual must be most accurate along that one direction, which in the plain Frobenius norm
    counts for no more than each of the d - n others that Sigma does not see.
    """
    order, _ = piece.layout(cone.columns)
    scales = np.ones(cone.columns)
    if guide is not None and guide.any():
        scales = np.hypot(scales, np.sqrt(cone.columns) * guide[order] / np.linalg.norm(guide))
    scales[: len(piece.support)] = SUPPORT_SCALE
    return scales
