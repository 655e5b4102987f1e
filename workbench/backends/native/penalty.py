"""The separable penalty that the working-set solver sees, and the faces that it has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from problems.data.inputs import Array, constant
from problems.form import Form

ROUGH_ZERO = 1e-7  # relative to the fit


@dataclass
class Penalty:
    """level * (weighted l1 or group norm + sum(ridge * x^2) / 2), within bounds."""

    weights: Array
    ridge: Array
    lower: Array
    upper: Array
    groups: Array | None
    has_ridge: bool
    is_bounded: bool

    @classmethod
    def of(cls, form: Form, value: float) -> "Penalty":
        weights = form.penalty.weights
        ridge = constant(len(weights), 0.0) if form.penalty.ridge is None else form.penalty.ridge
        groups = None if form.penalty.is_polyhedral else form.penalty.blocks
        return cls(
            weights,
            ridge,
            *form.box(value),
            groups,
            form.penalty.ridge is not None,
            form.bounds is not None,
        )

    def take(self, chosen: Array | slice) -> "Penalty":
        groups = None if self.groups is None else self.groups[chosen]
        terms = self.weights[chosen], self.ridge[chosen], self.lower[chosen], self.upper[chosen]
        return Penalty(*terms, groups, self.has_ridge, self.is_bounded)

    def within_bounds(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper) if self.is_bounded else x

    def block_norms(self, values: Array) -> Array:
        """For each coordinate, the l2 norm of `values` over its group."""
        if self.groups is None:
            return np.abs(values)
        if values.ndim == 2:
            return np.array([self.block_norms(row) for row in values])
        return np.sqrt(np.bincount(self.groups, values * values))[self.groups]

    @cached_property
    def blocks_a_sign(self) -> bool:
        return self.is_bounded and not (self.lower.all() and self.upper.all())

    @property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        return self.weights, self.ridge, self.lower, self.upper

    def free(self, x: Array, level: float) -> Array:
        """The coordinates that are at neither a kink nor a bound."""
        smooth = (self.block_norms(x) > 0) | (level * self.weights == 0)
        return smooth & (self.lower < x) & (x < self.upper)

    def share_before_a_kink(self, x: Array, move: Array) -> float:
        """How much of a move leaves every group a tenth of its length."""
        assert self.groups is not None
        squares = np.bincount(self.groups, (self.weights * x) ** 2)
        losses = -np.bincount(self.groups, self.weights**2 * x * move)
        return float((0.9 * squares[losses > 0] / losses[losses > 0]).min(initial=1.0))

    def without_dust(self, x: Array, dust: Array) -> Array:
        """x with what is within `dust` of zero or of a bound put onto it."""
        x = np.where(np.abs(x) <= dust, 0.0, x)
        if not self.is_bounded:
            return x
        x = np.where(x <= self.lower + dust * (x != 0), self.lower, x)
        return np.where(x >= self.upper - dust * (x != 0), self.upper, x)

    def rounded(self, x: Array, units: Array, size: float) -> Array:
        """A conic solver's x, with what is nearly at a kink or a bound put onto it."""
        near = ROUGH_ZERO * max(size, np.abs(x * units).max())
        return self.without_dust(x, near / np.where(units > 0, units, np.inf))

    def face(self, x: Array) -> Array:
        """A code for each coordinate: its sign, or its group's presence, and the bound it is on."""
        kinked = self.weights * x
        signs = np.sign(kinked if self.groups is None else self.block_norms(kinked))
        return signs + 4 * (x == self.lower) + 8 * (x == self.upper)
