"""The penalty's share of the duality gap. Each row of an array is one point."""

from dataclasses import dataclass

import numpy as np

from problems.inputs import Array
from problems.norms import L1Norm

FAR = 1e200  # stands in for the distance to an absent bound, which zero can multiply


@dataclass
class Penalty:
    """Everything but the loss, at the points `x`, on some of the coordinates."""

    x: Array
    norm: L1Norm
    ridge: Array | None
    bounds: tuple[Array, Array] | None

    def __post_init__(self) -> None:
        self.direction = self.norm.direction(self.x)

    def room(self, push: Array) -> Array:
        """How far x can move in the direction of `push` before it meets a bound."""
        if self.bounds is None:
            return np.full(push.shape, FAR)
        distance = np.where(push > 0, self.bounds[1] - self.x, self.x - self.bounds[0])
        return np.minimum(np.maximum(distance, 0.0), FAR)

    def subgradient(self, q: Array, level: Array) -> Array:
        """The subgradient at x that is nearest q, leaving out what the bounds can supply."""
        if self.bounds is not None:
            q = np.where(self.room(q) > 0, q, 0.0)
        slope = self.direction if self.ridge is None else self.direction + self.ridge * self.x
        return np.where(self.norm.is_in_model(self.x), level * slope, self.norm.clip(q, level))

    def gap(
        self, subgradient: Array, unmet: Array, level: Array, cap: Array
    ) -> tuple[Array, Array]:
        """The scale up to `cap` that makes q = subgradient + unmet feasible, and the gap there."""
        x, norm = self.x, self.norm
        curvature = None if self.ridge is None else level * self.ridge
        against_bounds: Array | float = 0.0
        if self.bounds is not None:
            # A bound takes the excess where that costs less than leaving it, or than scaling.
            room = self.room(unmet)
            is_too_strong = (norm.dual(subgradient + unmet) > level) | (norm.weights == 0)
            reach = np.where(is_too_strong, norm(x)[:, None], norm.weights * np.abs(x))
            held = (room < FAR) & (room * norm.weights <= reach)
            if curvature is not None:
                held &= 2 * room * curvature <= np.abs(unmet)
            against_bounds = np.vecdot(np.abs(unmet), held * room)
            unmet = unmet * ~held
        q = subgradient + unmet
        limiting = unmet != 0 if curvature is None else (unmet != 0) & (curvature == 0)
        scale = cap
        if limiting.any():
            needed = norm.dual(q)
            needed[:, norm.weights == 0] = np.inf
            needed = np.where(limiting, needed, 0.0).max(axis=1, keepdims=True)
            scale = np.minimum(cap, np.divide(level, needed, out=cap.copy(), where=needed > level))
        q *= scale
        quadratic: Array | float = 0.0
        if curvature is not None:
            beyond = q - norm.clip(q, level)
            squares = (beyond - curvature * x) ** 2 / np.where(curvature > 0, curvature, np.inf)
            quadratic, q = squares.sum(axis=1) / 2, q - beyond
        linear = np.vecdot(level * self.direction - q, x)
        return scale[:, 0], np.maximum(linear, 0.0) + quadratic + against_bounds
