"""The norms that penalties are made of, with what optimality conditions need to know of them.

Methods take one point per row and give one value per coordinate. A zero weight means unpenalised.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from problems.inputs import Array


@dataclass(frozen=True)
class L1Norm:
    """sum_j weights_j |x_j|."""

    weights: Array

    def __call__(self, x: Array) -> Array:
        return np.abs(x) @ self.weights

    def sizes(self, x: Array) -> Array:
        """The size of the block that each coordinate belongs to: here, itself."""
        return np.abs(x)

    def is_in_model(self, x: Array) -> Array:
        """Whether the block that each coordinate belongs to is not zero."""
        return x.astype(bool, copy=False)

    def direction(self, x: Array) -> Array:
        """The norm's gradient, taken as zero at a kink."""
        return self.weights * np.sign(x)

    def dual(self, q: Array) -> Array:
        """The penalty at which the correlations `q` would be just strong enough to enter."""
        return self.sizes(q * self._reciprocals)

    def keeps_out(self, q: Array, level: float) -> Array:
        """Which penalised coordinates `q` is too weak to bring in at this level. Never a NaN."""
        return np.abs(q) <= level * self.weights

    def clip(self, q: Array, level: Array) -> Array:
        """`q` drawn into the subdifferential at zero of `level` times the norm."""
        reach = level * self.weights
        return np.minimum(np.maximum(q, -reach), reach)

    def take(self, coordinates: Array) -> "L1Norm":
        return L1Norm(self.weights[coordinates])

    def extended(self, weights: Array) -> "L1Norm":
        """The norm with further coordinates, each a block of its own."""
        return L1Norm(np.concatenate([self.weights, weights]))

    @cached_property
    def _reciprocals(self) -> Array:
        return 1 / np.where(self.weights > 0, self.weights, np.inf)


@dataclass(frozen=True)
class GroupNorm(L1Norm):
    """The sum over groups of the l2 norm of weights * x. `groups` holds integer labels."""

    groups: Array

    def __call__(self, x: Array) -> Array:
        return self._lengths(self.weights * x).sum(axis=-1)

    def is_in_model(self, x: Array) -> Array:
        return self._spread(self._lengths(x.astype(float, copy=False)) > 0)

    def keeps_out(self, q: Array, level: float) -> Array:
        return self.dual(q) <= level

    def sizes(self, x: Array) -> Array:
        return self._spread(self._lengths(x))

    def direction(self, x: Array) -> Array:
        weighted = self.weights * x
        lengths = self._lengths(weighted)
        weighted *= self.weights
        weighted /= self._spread(np.where(lengths > 0, lengths, 1.0))
        return weighted

    def clip(self, q: Array, level: Array) -> Array:
        dual = self._lengths(q * self._reciprocals)
        return q * self._spread(np.minimum(level, dual) / np.where(dual > 0, dual, 1.0))

    def take(self, coordinates: Array) -> "GroupNorm":
        return GroupNorm(self.weights[coordinates], self.groups[coordinates])

    def extended(self, weights: Array) -> "GroupNorm":
        labels = self.groups.max() + 1 + np.arange(len(weights))
        return GroupNorm(np.r_[self.weights, weights], np.r_[self.groups, labels])

    def _lengths(self, x: Array) -> Array:
        """The l2 norm of each group."""
        order, starts, _ = self._blocks
        squares = x.take(order, axis=-1)
        return np.sqrt(np.add.reduceat(np.square(squares, out=squares), starts, axis=-1))

    def _spread(self, by_group: Array) -> Array:
        return by_group.take(self._blocks[2], axis=-1)

    @cached_property
    def _blocks(self) -> tuple[Array, Array, Array]:
        _, block_of, counts = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.argsort(block_of, kind="stable"), np.cumsum(counts) - counts, block_of
