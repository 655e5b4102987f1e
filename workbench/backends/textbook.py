"""First-order methods as the textbooks state them, written to be read rather than to be fast.

Each minimises f(theta) + g(theta), where f is the squared loss and g is the penalty or the
constraint. Each is an endless generator of iterates, so that when to stop is a separate matter.
"""

from collections.abc import Callable, Iterator

import numpy as np

from problems.data.inputs import Array
from problems.errors import Unsupported
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role

POWER_STEPS = 30  # a rough estimate will do, as `curvature` adds a margin


def proximal_gradient(problem: "SplitObjective") -> Iterator[Array]:
    """A gradient step on f, then the proximal map of g. The error falls like 1/t at worst.

    When g is a constraint its proximal map is the projection, and this is projected gradient.
    """
    theta, step = problem.start, 1 / problem.curvature()
    while True:
        theta = problem.prox(theta - step * problem.gradient(theta), step)
        yield theta


def fista(problem: "SplitObjective") -> Iterator[Array]:
    """The same step from a point further ahead (Beck and Teboulle, 2009): 1/t^2 at worst."""
    theta, step = problem.start, 1 / problem.curvature()
    ahead, t = theta, 1.0
    while True:
        previous, theta = theta, problem.prox(ahead - step * problem.gradient(ahead), step)
        next_t = (1 + np.sqrt(1 + 4 * t**2)) / 2
        ahead, t = theta + (t - 1) / next_t * (theta - previous), next_t
        yield theta


def coordinate_descent(problem: "SplitObjective") -> Iterator[Array]:
    """Minimise over each coefficient in turn (Friedman, Hastie, Hoefling and Tibshirani 2007)."""
    if problem.radius is not None:
        raise Unsupported(
            "This method needs a penalty that separates over the coefficients. "
            "On the edge of the l1 ball it would stall."
        )
    design, theta = problem.design, problem.start.copy()
    # The residual is kept as `residual + shift`, so that centring never fills a sparse column in.
    residual, shift = problem.response - design.matrix @ theta, design.centres @ theta
    while True:
        for j in np.flatnonzero(design.norms):
            rows, column = problem.column(j)
            correlation = (
                column @ (design.weights[rows] * residual[rows]) + shift * design.centres[j]
            )
            step = 1 / design.norms[j] ** 2
            change = problem.shrink(theta[j] + step * correlation, step, j) - theta[j]
            theta[j] += change
            residual[rows] -= change * column
            shift += change * design.centres[j]
        yield theta.copy()


def soft_threshold(v: Array, threshold: Array | float) -> Array:
    """The proximal map of the l1 norm: move towards zero by `threshold`, and stop there."""
    return np.sign(v) * np.maximum(np.abs(v) - threshold, 0.0)


def project_on_l1_ball(v: Array, radius: float, weights: Array) -> Array:
    """The nearest point with sum(weights * |x|) <= radius: soft thresholding, just far enough
    (Duchi, Shalev-Shwartz, Singer and Chandra 2008).
    """
    if weights @ np.abs(v) <= radius:
        return v
    sizes, w = np.abs(v[weights > 0]), weights[weights > 0]
    order = np.argsort(-sizes / w)
    # The threshold that would be right if only the largest 1, 2, 3, ... entries survived.
    thresholds = (np.cumsum((w * sizes)[order]) - radius) / np.cumsum(w[order] ** 2)
    return soft_threshold(v, thresholds.max() * weights)


class SplitObjective:
    """A lasso, elastic net or constrained lasso as f + g. The intercept is centred away."""

    def __init__(self, problem: Estimator, value: float) -> None:
        assert isinstance(problem, StandardEstimator)
        constraints, form = problem.constraints, problem.form
        self.radius = value if form.role is Role.RADIUS else None
        self.design, self.penalty, self.l1 = problem.design, value, form.penalty.weights
        self.response = form.loss.null_residual
        self.ridge = np.zeros(problem.d) if form.penalty.ridge is None else form.penalty.ridge
        self.lower, self.upper = constraints.lower, constraints.upper
        self.start = np.zeros(problem.d).clip(self.lower, self.upper)

    def gradient(self, theta: Array) -> Array:
        """Of f: minus the correlations X'r/n."""
        return -self._correlations(self.response - self.design.fitted(theta))

    def curvature(self) -> float:
        """The largest eigenvalue of X'X/n, by power iteration. Its reciprocal is a safe step."""
        v, size = np.random.default_rng(0).standard_normal(self.design.d), 1.0
        for _ in range(POWER_STEPS):
            v = self._correlations(self.design.fitted(v / size))
            size = float(np.linalg.norm(v)) or 1.0
        return 1.05 * size  # the iteration approaches from below

    def prox(self, v: Array, step: float) -> Array:
        """The minimiser of g(x) + ||x - v||^2 / (2 step)."""
        if self.radius is not None:
            return project_on_l1_ball(v, self.radius, self.l1)
        return self.shrink(v, step, slice(None))

    def shrink(self, v: Array, step: float, j: int | np.integer | slice) -> Array:
        """The penalty's proximal map, on the coefficients `j`."""
        shrinkage = step * self.penalty
        shrunk = soft_threshold(v, shrinkage * self.l1[j]) / (1 + shrinkage * self.ridge[j])
        return np.minimum(np.maximum(shrunk, self.lower[j]), self.upper[j])

    def column(self, j: int | np.integer) -> tuple[Array | slice, Array]:
        """The rows in which a column is stored, and its entries there."""
        X = self.design.matrix
        if not self.design.is_sparse:
            return slice(None), X[:, j]
        stored = slice(X.indptr[j], X.indptr[j + 1])
        return X.indices[stored], X.data[stored]

    def _correlations(self, residual: Array) -> Array:
        return np.where(self.design.norms > 0, self.design.correlations(residual), 0.0)


METHODS: dict[str, Callable[[SplitObjective], Iterator[Array]]] = {
    "proximal gradient": proximal_gradient,
    "projected gradient": proximal_gradient,
    "fista": fista,
    "coordinate descent": coordinate_descent,
}
