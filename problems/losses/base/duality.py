"""The loss's half of a duality gap. The defaults draw it from a tangent of a smooth loss.

The checker trusts `dual_point`, `dual_residual`, `dual_rounding`, `largest_scale`, the two gaps and
`intercept_cost`. The others steer its search, or bear only on the tolerance and on uniqueness.
"""

import numpy as np

from problems.data.inputs import EPS, Array
from problems.losses.base.function import LossFunction


class Duality(LossFunction):
    """A dual point is given by a `z` of the shape of eta."""

    def dual_point(self, eta: Array) -> Array:
        """The z that eta suggests. Here it is the predictor at which a tangent is drawn."""
        return eta

    def dual_residual(self, z: Array) -> Array:
        """The vector u whose correlations with the columns must stay within the penalty."""
        return self.residual(z)

    def dual_rounding(self, z: Array) -> Array | float:
        """The rounding in u that comes from z, as a root mean square."""
        sizes = np.abs(z)
        sizes += 1
        sizes *= self.curvature(z)
        return 4 * EPS * np.sqrt(self.average(np.square(sizes, out=sizes)))

    def largest_scale(self, z: Array) -> Array | float:
        """The most that u may be multiplied by, up to one."""
        return 1.0

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """At least loss(eta) + conjugate(-scale * u) + scale * u'eta, for a scale from 0 to 1.

        The loss lies above zero and above its tangent at z, so above `scale` times that tangent.
        """
        tangent = self.value(z) - self.average(self.residual(z) * (eta - z))
        return np.maximum(self.value(eta) - scale * tangent, 0.0)

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        """`fenchel_gap` for the z that eta suggests, where `value` is the loss at eta."""
        return (1 - scale) * value

    def rise(self, start: Array, end: Array) -> float:
        """From one eta to another, row by row: one huge residual would hide a difference."""
        above_tangent = self.fenchel_gap(end, self.dual_point(start), np.ones(()))
        return float(above_tangent - self.average(self.residual(start) * (end - start)))

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        """What it adds to `value`, the loss at eta, to move the best intercept by `shift`."""
        return np.maximum(self.value(eta + shift[..., None]) - value, 0.0)

    def gain(self, correlation: Array, value: Array) -> Array | float:
        """The least that a unit column with this correlation can take off the loss.

        A loss that gives none has its gap judged against the whole objective.
        """
        return np.inf

    def dual_step(self, eta: Array, z: Array, move: Array) -> Array:
        """The z whose u is lower by `dual_metric` of the move, to first order."""
        z = z + move / max(1.0, np.abs(move).max() / (2 * self.unit))  # a tangent is only local
        return z + self.best_intercept(z, 0 * z[..., 0])[..., None] if self.intercept else z

    def dual_metric(self, eta: Array, z: Array, moves: Array) -> Array:
        """How much u falls in `dual_step`, for each of these moves."""
        return self.hessian_times(z, moves)

    def linear_rows(self, eta: Array, z: Array, gap: float) -> tuple[Array, Array, bool] | None:
        """If the loss has straight pieces: the rows whose eta can rise along one, those whose eta
        can fall, and whether that is known sharply. z is a dual point that proves this gap.
        """
        return None

    def curved_part(self, eta: Array, moves: Array) -> Array:
        """Each move of one eta without the part along which the loss is linear."""
        return moves
