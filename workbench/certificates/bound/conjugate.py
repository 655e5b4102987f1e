"""The share of the duality gap that the penalty and the bounds have. Each row is one point."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from problems.penalties import Penalty

FAR = 1e200  # stands in for the distance to an absent bound, which zero can multiply


@dataclass
class Conjugate:
    """h = lam * penalty within the bounds, at the points `x`. Its gap is h(x) + h*(q) - q'x."""

    x: Array
    penalty: Penalty
    bounds: tuple[Array, Array] | None

    def __post_init__(self) -> None:
        self.norm_gradient = self.penalty.norm_gradient(self.x)

    def slack(self, q: Array) -> Array:
        """How far x can move in the direction of `q` before it meets a bound."""
        if self.bounds is None:
            return np.full(q.shape, FAR)
        distance = np.where(q > 0, self.bounds[1] - self.x, self.x - self.bounds[0])
        return np.minimum(np.maximum(distance, 0.0), FAR)

    def subgradient(self, q: Array, lam: Array) -> Array:
        """The subgradient at x that is nearest q, leaving out what the bounds can supply."""
        penalty, gradient = self.penalty, self.norm_gradient
        if self.bounds is not None:
            q = np.where(self.slack(q) > 0, q, 0.0)
        if penalty.ridge is not None:
            gradient = gradient + penalty.ridge * self.x
        at_kink = penalty.project_at(self.x, q, lam)
        return np.where(penalty.is_differentiable(self.x), lam * gradient, at_kink)

    def gap(self, subgradient: Array, unmet: Array, lam: Array, cap: Array) -> tuple[Array, Array]:
        """The scale up to `cap` that makes q = subgradient + unmet feasible, and the gap there."""
        x, penalty, weights = self.x, self.penalty, self.penalty.weights
        curvature = None if penalty.ridge is None else lam * penalty.ridge
        against_bounds: Array | float = 0.0
        if self.bounds is not None:
            # A bound takes the excess where that costs less than leaving it, or than scaling.
            slack = self.slack(unmet)
            is_too_strong = (penalty.dual_norms(subgradient + unmet) > lam) | (weights == 0)
            reach = np.where(is_too_strong, penalty.norm(x)[:, None], weights * np.abs(x))
            held = (slack < FAR) & (slack * weights <= reach)
            if curvature is not None:
                held &= 2 * slack * curvature <= np.abs(unmet)
            against_bounds = np.vecdot(np.abs(unmet), held * slack)
            unmet = unmet * ~held
        q = subgradient + unmet
        limiting = unmet != 0 if curvature is None else (unmet != 0) & (curvature == 0)
        scale = cap
        if limiting.any():
            needed = penalty.dual_norms(q)
            needed[:, weights == 0] = np.inf
            needed = np.where(limiting, needed, 0.0).max(axis=1, keepdims=True)
            scale = np.minimum(cap, np.divide(lam, needed, out=cap.copy(), where=needed > lam))
        q *= scale
        quadratic: Array | float = 0.0
        if curvature is not None:
            beyond = q - penalty.project(q, lam)
            squares = (beyond - curvature * x) ** 2 / np.where(curvature > 0, curvature, np.inf)
            quadratic, q = squares.sum(axis=1) / 2, q - beyond
        linear = np.vecdot(lam * self.norm_gradient - q, x)
        return scale[:, 0], np.maximum(linear, 0.0) + quadratic + against_bounds
