"""What the losses that depend only on the residual's l2 norm share."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property, underived
from problems.losses.base import Loss
from problems.losses.base.residual import ResidualLoss

if TYPE_CHECKING:
    import cvxpy as cp


class Norm(ResidualLoss):
    """A `power` of the residual's root mean square. Its solutions are those of least squares.

    So `residual` and `curvature` are those of least squares, whatever the power.
    """

    power: ClassVar[int]
    measures = ("rmse", "r2", "mae")
    default_scoring = "mse"

    @classmethod
    def like(cls, other: Loss) -> Self:
        """This loss on the data of another."""
        loss = cls()
        vars(loss).update(underived(other))
        return loss

    @abstractmethod
    def of_norm(self, norm: Array) -> Array:
        """The loss of a residual with this root mean square."""

    def weighted_residual(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return cp.multiply(np.broadcast_to(self.weights**0.5, self.shape), self.response - eta)

    def norm(self, residual: Array) -> Array:
        return np.sqrt(self.average(residual * residual))

    def value(self, eta: Array) -> Array:
        return self.of_norm(self.norm(self.response - eta))

    def deviance(self, eta: Array) -> Array:
        return self.average((self.response - eta) ** 2)

    def residual(self, eta: Array) -> Array:
        return self.response - eta

    def curvature(self, eta: Array) -> Array:
        return np.ones(eta.shape)

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        return -(eta @ self.weights)  # the response is centred

    @cached_property
    def null_intercept(self) -> Array:
        return np.zeros(self.shape[:-1])

    @cached_property
    def null_residual(self) -> Array:
        return self.response

    @cached_property
    def null_value(self) -> float:
        return float(self.of_norm(np.array(self.null_norm)))
