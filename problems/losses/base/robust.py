"""What the losses share that grow only linearly with a large residual.

One response may be huge, so sizes are medians, and no difference of two losses is ever taken.
"""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from problems.data.inputs import EPS, Array
from problems.derived import cached_property
from problems.losses.base.residual import ResidualLoss

WILD = 1e5  # units. Beside such a loss, a solver's eight digits leave three for all the rest.


class RobustLoss(ResidualLoss):
    """It is the largest u r - conjugate(u) over an interval of u, which `slopes` gives."""

    @property
    @abstractmethod
    def slopes(self) -> tuple[float, float]: ...

    def centre(self, y: Array) -> Array:
        return weighted_quantile(y, self.weights, 0.5)

    @property
    def unit(self) -> float:
        return self.spread

    @cached_property
    def spread(self) -> float:
        return typical_size(self.response, self.weights, self.y)

    def at_unit_size(self, intercept: bool) -> tuple[Self, float, Any, float]:
        """A lone wild response is drawn in. That changes no solution whose fit stays short of it,
        and the certificate is for the response as it was.
        """
        other, unit, shift, factor = super().at_unit_size(intercept)
        sizes = np.abs(other.y)
        is_wild = sizes > WILD
        if is_wild.any() and np.count_nonzero(is_wild) ** 2 <= len(sizes):
            other, limit = other.measured_again(), WILD**0.5 * sizes[~is_wild].max(initial=1.0)
            other.y = other.y.clip(-limit, limit)
        return other, unit, shift, factor

    def dual_step(self, eta: Array, z: Array, move: Array) -> Array:
        return super().dual_step(eta, z, move).clip(*self.slopes)

    def largest_scale(self, z: Array) -> Array:
        low, high = self.slopes
        return 1 / np.maximum(z / low, z / high).max(axis=-1, initial=1.0)

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        return self.fenchel_gap(eta, self.residual(eta), scale)

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        u = self.residual(eta)
        above_tangent = self.fenchel_gap(eta + shift[..., None], u, np.ones(shift.shape))
        return np.maximum(above_tangent - shift * self.average(u), 0.0)


def weighted_quantile(values: Array, weights: Array, level: float) -> Array:
    """Along the last axis. Where a whole interval qualifies, it is the middle."""
    values, weights = values[..., weights > 0], weights[weights > 0]
    order = values.argsort(axis=-1)
    # Extended sums keep the rounding below that of the weights themselves.
    shares = weights[order].cumsum(axis=-1, dtype=np.longdouble)
    below, wanted = shares[..., :-1], level * shares[..., -1:]
    ends = [(below < wanted * (1 + side * 4 * EPS)).sum(axis=-1) for side in (-1, 1)]
    places = np.take_along_axis(order, np.stack(ends, axis=-1), axis=-1)
    return np.take_along_axis(values, places, axis=-1).mean(axis=-1)


def typical_size(deviations: Array, weights: Array, y: Array) -> float:
    """The median size of the deviations that are more than the rounding in y, or else zero."""
    weights = weights * (np.abs(deviations) > 4 * EPS * np.abs(y))
    return float(weighted_quantile(np.abs(deviations), weights, 0.5)) if weights.any() else 0.0
