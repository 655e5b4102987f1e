"""Poisson regression, for counts."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix, as_vector, require_moderate
from problems.derived import cached_property
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.conjugate import KnownConjugate
from problems.losses.base.likelihood import Likelihood
from problems.patterns import LossMatch, Terms, joined

if TYPE_CHECKING:
    import cvxpy as cp

# A mean of exp(300) is far past any count that is taken, and its square is still a double. From
# there the loss goes on along its tangent, so it stays convex and never exceeds the true one.
LARGEST_LOG_MEAN = 300.0


class Poisson(KnownConjugate, Likelihood):
    """The mean of exp(eta) - y eta, counted from its least value, which is at eta = log(y).

    y need not be whole, so a rate will do, with its exposure as the weight.
    """

    name, equation = "poisson", "mean(exp(eta) - y - y (eta - log(y)))"
    measures, ratio = ("deviance", "rmse", "r2"), "rate ratio"
    takes = "counts"
    curvature_rate = 1.0

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        rows = self.weights.nonzero()[0]
        eta, y, log_y = eta[rows], self.y[rows], self._log_y[rows]
        return self.weights[rows] @ (cp.exp(eta) - y - cp.multiply(y, eta - log_y))

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """exp(eta) - y eta. An exposure outside the exponential is a weight, and y a rate."""
        import cvxpy as cp

        weights, eta = joined(terms.take(cp.exp))
        y = -terms.take_slopes(eta, weights, high=0.0)
        terms.add_constant(weights * y, 1 - _log(y))
        return LossMatch(cls(), eta, y, weights, weights.sum())

    def value(self, eta: Array) -> Array:
        if not max(eta.max(initial=0.0), -self._log_y.min()) < LARGEST_LOG_MEAN:
            return self.average(_half_deviances(self.y, self._log_y, eta))
        excess = eta - self._log_y
        rise = np.expm1(excess)
        rise -= excess
        of_zeros = np.exp(eta, out=excess) @ (self.weights * (self.y == 0))
        return rise @ (self.weights * self.y) + of_zeros

    def residual(self, eta: Array) -> Array:
        means = self.curvature(eta)
        return np.subtract(self.y, means, out=means)

    def curvature(self, eta: Array) -> Array:
        is_moderate = eta.max(initial=0.0) < LARGEST_LOG_MEAN
        means = np.exp(eta if is_moderate else np.minimum(eta, LARGEST_LOG_MEAN))
        return means if self._all_count else np.multiply(means, self.weights > 0, out=means)

    def pearson_statistic(self, eta: Array) -> Array:
        means = self.curvature(eta)
        squares = self.y - means
        squares *= squares
        means += 1e-300
        return self.average(np.divide(squares, means, out=squares))

    def intercept_curvature(self, value: Array) -> float:
        return self._mean_count

    def curvature_drift(self, eta: Array, reach: Array) -> float:
        is_exact = (eta + reach)[self.weights > 0].max() < LARGEST_LOG_MEAN
        return super().curvature_drift(eta, reach) if is_exact else np.inf

    @np.errstate(over="ignore")
    def mean(self, eta: Array) -> Array:
        """The expected count."""
        return np.exp(eta)

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        """It makes the expected counts add up to those observed."""
        eta = eta if self._all_count else np.where(self.weights > 0, eta, -np.inf)
        top = eta.max(axis=-1)
        logs = eta - top[..., None]
        return np.log(self._mean_count / (np.exp(logs, out=logs) @ self.weights)) - top

    def dual_point(self, eta: Array) -> Array:
        """u is y less some means. A tangent's could not be set finely enough at a huge count."""
        return self._balanced(self.residual(eta))

    def dual_metric(self, eta: Array, z: Array, moves: Array) -> Array:
        return (self.y - z) * moves

    def dual_step(self, eta: Array, z: Array, move: Array) -> Array:
        move = move / max(1.0, np.abs(move[z < self.y]).max(initial=0.0) / 2)
        return self._balanced(z - self.dual_metric(eta, z, np.expm1(move.clip(max=2))))

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """The loss if the counts were y - scale * u, none of which may be negative."""
        means = self.y - scale[..., None] * z
        gap = self.average(_half_deviances(means, _log(means), eta))
        return np.where((means >= 0).all(axis=-1), gap, np.inf)

    def _balanced(self, u: Array) -> Array:
        """With all its means multiplied by one number, so that it sums to zero if it must."""
        if self.intercept:
            means = self.y - u
            means *= (self.average(u) / self.average(means))[..., None]
            u = np.subtract(u, means, out=means)
            return np.minimum(u, self.y, out=u)
        return np.minimum(u, self.y)

    @property
    def typical_value(self) -> float:
        """With an offset and no intercept, the empty model can expect any multiple of y."""
        return min(self.null_value, self._mean_count or 1.0)

    def at_unit_size(self, intercept: bool) -> tuple[Self, float, Any, float]:
        size, other = self._mean_count or 1.0, self.measured_again()
        other.y, other.offset = self.y / size, self.null_predictor - np.log(size)
        return other.measured_again(), 1.0, self.null_intercept, size

    @cached_property
    def _all_count(self) -> bool:
        return bool(self.weights.all())

    @cached_property
    def _log_y(self) -> Array:
        return _log(self.y)

    @cached_property
    def _mean_count(self) -> float:
        return float(self.y @ self.weights)

    def read(self, y: Any, n: int) -> Array:
        counts = as_vector(y, "y", n, "row of X")
        if counts.min() < 0:
            raise InputError(
                f"y has the negative count {counts.min():g} at position {counts.argmin()} (counted "
                "from 0). The poisson loss takes counts of zero or more."
            )
        return counts

    def check_response(self) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            require_moderate(self.y[:, None], self.weights, self.y**2 @ self.weights, "y")
        if self.intercept and not self._mean_count:
            raise InputError(
                "All the counts in y are zero, in the rows that count, so the intercept would fall "
                "for ever. Add rows with a positive count."
            )

    def recession(self) -> tuple[Matrix, Matrix]:
        """eta may fall where the count is zero, and must stay where it is not."""
        rows, counts = sparse.eye_array(len(self.y), format="csr"), self.weights > 0
        return -rows[counts & (self.y == 0)], rows[counts & (self.y > 0)]

    def describe(self) -> list[str]:
        return ["eta is the logarithm of the expected count"]

    def describe_mean(self) -> str:
        return "the expected count"

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(
            rf"{symbols.mean}(e^{{\eta_i}} - y_i - y_i (\eta_i - \log(y_i)))",
            (r"r_i = y_i - e^{\eta_i}",),
            (r"$0 \log(0)$ counts as 0",),
        )


def _log(counts: Array) -> Array:
    """Zero for a count of zero, by which it is always multiplied."""
    return np.log(np.where(counts > 0, counts, 1.0))


def _half_deviances(y: Array, log_y: Array, eta: Array) -> Array:
    capped = np.minimum(eta, LARGEST_LOG_MEAN)
    excess, mean = capped - log_y, np.exp(capped)
    # Near a huge count, mean - y would cancel all the digits that expm1 keeps.
    is_near = (np.abs(excess) < 1) & (y > 0)
    rise = np.where(is_near, y * np.expm1(excess * is_near), mean - y)
    return rise - y * excess + (mean - y) * (eta - capped)
