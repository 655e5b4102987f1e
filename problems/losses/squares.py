"""Least squares."""

from typing import TYPE_CHECKING

from problems.data.inputs import Array
from problems.losses.norm import Norm

if TYPE_CHECKING:
    import cvxpy as cp


class Squares(Norm):
    """Half the mean squared residual."""

    name, equation, default_scoring, power = "squares", "RSS / 2n", "mse", 2

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return cp.sum_squares(self.weighted_residual(eta)) / 2

    def of_norm(self, norm: Array) -> Array:
        return norm * norm / 2

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """||r - scale * u||^2 / 2, by the triangle inequality."""
        r = self.residual(eta)
        return self.of_norm((1 - scale) * self.norm(r) + scale * self.norm(r - z))

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        return (1 - scale) ** 2 * value

    def excess(self, eta: Array, value: Array, shift: Array) -> Array:
        return self.of_norm(shift).reshape(len(value), -1).sum(axis=1)

    def gain(self, correlation: Array, value: Array) -> Array:
        return self.of_norm(correlation)
