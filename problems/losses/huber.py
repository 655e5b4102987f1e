"""Huber's loss (1964): least squares for small residuals, and absolute values for large ones."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from problems.data.inputs import EPS, TIE, Array, as_number
from problems.formula import Formula, Symbols
from problems.losses.base.robust import RobustLoss, typical_size, weighted_quantile
from problems.patterns import LossMatch, NoMatch, Terms, is_close, joined
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp

# 1.345 standard deviations keep 95% of least squares' efficiency under normal noise (Holland and
# Welsch 1977), and a normal's median absolute deviation is 0.6745 of them.
DEVIATIONS = 1.345 / 0.6745


class Huber(RobustLoss):
    """The mean of r^2 / 2 for a residual r up to the threshold t, and else of t (|r| - t / 2).

    `threshold` is in the response's units. By default it is 1.345 standard deviations of y less
    the offset, as the median absolute deviation estimates them from all of the problem's rows.
    """

    name, equation = "huber", "mean(huber(y - eta))"
    measures = ("mae", "rmse", "r2")
    settings = (
        Setting("threshold", float, "where Huber's loss turns linear (default: from the response)"),
    )
    curvature_rate = 0.0  # while no row crosses the threshold
    threshold: Any  # None only until the loss has data

    def __init__(self, threshold: float | None = None) -> None:
        if threshold is not None:
            threshold = as_number(threshold, "threshold", positive=True)
        self.threshold = threshold

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return self.weights @ cp.huber(self.response - eta, self.threshold) / 2

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """CVXPY's huber(f, M) is twice ours, and equals k^2 huber(f / k, M / k)."""
        from cvxpy.atoms.elementwise.huber import HuberAtom

        taken = terms.take(HuberAtom)
        weights, f = joined(taken)
        if any(term.atom.M.value is None for term in taken):
            raise NoMatch
        thresholds = np.concatenate(
            [np.full(len(term.weights), term.atom.M.value) for term in taken]
        )
        threshold = thresholds[0] / abs(f.factors[0])
        factors = np.sign(f.factors) * thresholds / threshold
        factors = f.factors if is_close(factors, f.factors) else factors
        weights = weights * factors**2
        return LossMatch.of_residual(cls(threshold), f / factors, weights, 2 * weights.sum())

    def value(self, eta: Array) -> Array:
        u = self.residual(eta)
        return self.average(u * (self.response - eta - u / 2))

    def residual(self, eta: Array) -> Array:
        return (self.response - eta).clip(*self.slopes)

    def curvature(self, eta: Array) -> Array:
        return (np.abs(self.response - eta) <= self.threshold).astype(float)

    def curvature_drift(self, eta: Array, reach: Array) -> float:
        sizes = np.abs(self.response - eta)
        stays = np.abs(sizes - self.threshold) > 2 * (reach + EPS * sizes)  # twice, for rounding
        return 0.0 if stays[self.weights > 0].all() else np.inf

    def curvature_ahead(self, eta: Array, expected: Array) -> Array:
        """The slope of the chord from a linear row to where its residual is the expected one.

        It makes Newton's method primal-dual, as in Chan, Golub and Mulet (1999).
        """
        r, t = self.response - eta, self.threshold
        u = expected.clip(-t, t)
        return np.divide(r.clip(-t, t) - u, r - u, out=0 * r, where=np.abs(r) > t)

    @property
    def slopes(self) -> tuple[float, float]:
        return -self.threshold, self.threshold

    def describe(self) -> list[str]:
        return [f"Huber's threshold is {self.threshold:.6g}, in the response's units"]

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(
            rf"{symbols.mean}h(y_i - \eta_i)",
            (r"r_i = \max(-t, \min(t, y_i - \eta_i))",),
            ("$h(u)$ is $u^2/2$ while $|u|$ is within the threshold $t$, and else $t(|u| - t/2)$",),
        )

    def on(self, y: Any, weights: Array, offset: Any, intercept: bool) -> Self:
        loss = super().on(y, weights, offset, intercept)
        if loss.threshold is None:
            deviations = loss.response - weighted_quantile(loss.response, weights, 0.5)
            spread = typical_size(deviations, weights, loss.y)
            loss.threshold = DEVIATIONS * (spread or typical_size(loss.y, weights, loss.y) or 1.0)
        return loss

    @property
    def unit(self) -> float:
        return self.spread or self.threshold

    def in_units(self, unit: float) -> Self:
        other = super().in_units(unit)
        other.threshold = self.threshold / unit
        return other

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        u = self.residual(eta)
        short = u - scale[..., None] * z
        return self.average(short * short / 2 + np.abs(short * (self.response - eta - u)))

    def gain(self, correlation: Array, value: Array) -> Array:
        return correlation**2 / 2  # as the curvature is at most one

    def curved_part(self, eta: Array, moves: Array) -> Array:
        return moves * self.curvature(eta)

    def linear_rows(self, eta: Array, z: Array, gap: float) -> tuple[Array, Array, bool]:
        r, t = self.response - eta, self.threshold
        error = TIE * t + np.sqrt(2 * gap / np.maximum(self.weights, 1e-300))  # in a row's u
        rises, falls = (r > t + error) | (r <= error - t), (r < -t - error) | (r >= t - error)
        return (
            rises,
            falls,
            bool((error <= 1e3 * TIE * t)[(rises != falls) & (self.weights > 0)].all()),
        )
