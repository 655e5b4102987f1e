"""What the losses of exponential families share: each is a divergence of y from its mean."""

from abc import abstractmethod

import numpy as np

from problems.data.inputs import EPS, Array
from problems.losses.base import Loss


class Likelihood(Loss):
    """Its gap can be judged without the part of the loss that no coefficients can change."""

    def pearson_variance(self, eta: Array) -> Array:
        """What Pearson's statistic divides a squared residual by."""
        return self.curvature(eta)

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """The tangent's terms cancel, so beside a huge loss it cannot show that a gap is small."""
        by_tangent = super().fenchel_gap(eta, z, scale) + 4 * EPS * self.value(eta)
        change = self.residual(eta) - (scale * self.residual(z).T).T
        return np.fmin(by_tangent, self._chi_square(eta, change))

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        return (1 - scale) * np.fmin(value, (1 - scale) * self.pearson_statistic(eta))

    @abstractmethod
    def pearson_statistic(self, eta: Array) -> Array:
        """`_chi_square` of the residual itself, in closed form."""

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        """A shift so small is lost in a difference of two values, but the curvature bounds it."""
        size = np.abs(shift).reshape(len(value), -1).max(axis=1)
        if (size < EPS**0.6).all():
            return self.intercept_curvature(value) * size**2
        return super().intercept_cost(eta, value, shift)

    def intercept_curvature(self, value: Array) -> Array | float:
        """At least the second derivative as the best intercepts each move by up to one.

        For classes, a row's is a variance of at most 2^2 (1 - p), and 1 - p is below its loss.
        """
        return 4 * value

    def _chi_square(self, eta: Array, change: Array) -> Array:
        """The Fenchel gap is the divergence of mean + change from the mean, which this bounds."""
        return self.average(change**2 / np.maximum(self.pearson_variance(eta), 1e-300))

    def gain(self, correlation: Array, value: Array) -> Array:
        """By a Newton step at the empty model's curvature."""
        curvature = self.average(self.curvature(self.null_predictor))
        return correlation**2 / np.maximum(2 * curvature, 1e-300)
