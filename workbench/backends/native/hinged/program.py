"""The problem at one lambda, in units where its columns and rows have unit size."""

from dataclasses import dataclass

from problems.data.inputs import Array
from workbench.backends.native.hinged.hinges import Hinges
from workbench.backends.native.hinged.system import Step, System
from workbench.backends.native.least_squares import LeastSquares


@dataclass
class Guess:
    """`sides` is the sign of each hinge's value, so that a zero pins it to its kink."""

    theta: Array
    z: Array
    sides: Array


@dataclass
class QuadraticProgram:
    loss: LeastSquares
    units: Array
    ridge: Array | float
    hinges: Hinges
    ends: Array  # of z: high, then low
    system: System
    pivots: bool = False

    def factorised(self, softness: Array) -> Step:
        return self.system.factorised(softness, self.ridge, self.pivots)

    def smooth_part(self, theta: Array) -> tuple[float, Array]:
        """The loss with the ridge, and minus its gradient."""
        residual, shrinkage = self.loss.residual(theta / self.units), self.ridge * theta
        correlations = self.loss.correlations(residual) * (self.loss.norms > 0) / self.units
        return float(residual @ residual + shrinkage @ theta) / 2, correlations - shrinkage

    def curved(self, v: Array) -> Array:
        """The smooth part's Hessian times v."""
        return self.system.hessian @ v + self.ridge * v
