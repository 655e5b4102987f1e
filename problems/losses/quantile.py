"""The loss of quantile regression (Koenker and Bassett 1978)."""

from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import EPS, TIE, Array, as_number
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.robust import RobustLoss, weighted_quantile
from problems.patterns import Kind, LossMatch, NoMatch, Term, Terms, joined
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp


class Quantile(RobustLoss):
    """The mean of max(level r, (level - 1) r) over the residuals r. Level 0.5 fits the median."""

    name, equation, is_smooth = "quantile", "mean(pinball(y - eta))", False
    measures = ("loss", "below")
    settings = (Setting("level", float, "the quantile to fit, between 0 and 1 (default 0.5)"),)

    def __init__(self, level: float = 0.5) -> None:
        self.level = self.predicted_quantile = as_number(level, "level", positive=True)
        if self.level >= 1:
            raise InputError(f"level must lie strictly between 0 and 1, but it is {level!r}.")

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        r = self.response - eta
        return self.weights @ cp.maximum(self.level * r, (self.level - 1) * r)

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """|f| + slope * f is twice the loss of the residual -f at the level (1 - slope) / 2."""
        distinct: list[Term] = []
        for term in terms.take(Kind.ABS, lambda term: not term.is_homogeneous):
            term = terms.unmasked(term, np.abs)
            factors = term.function.factors
            weights, f = term.weights * np.abs(factors), term.function / factors
            if distinct and f.is_same(distinct[-1].function):  # as in pos(r) + neg(r)
                weights += distinct.pop().weights
            distinct.append(Term(Kind.ABS, weights, f))
        weights, f = joined(distinct)
        slopes = terms.take_slopes(f, weights)[weights > 0]
        if not len(slopes) or np.ptp(slopes) > 16 * EPS or abs(slopes[0]) > 1 - TIE:
            raise NoMatch
        return LossMatch.of_residual(cls((1 - slopes[0]) / 2), f, weights, 2 * weights.sum())

    def value(self, eta: Array) -> Array:
        r = self.response - eta
        return self.average(np.maximum(self.level * r, (self.level - 1) * r))

    def residual(self, eta: Array) -> Array:
        """Rows that are fitted exactly may have any slope. They share the one that balances."""
        r = self.response - eta
        is_tied = np.abs(r) <= 4 * EPS * (np.abs(eta) + self.unit)
        u = np.where(is_tied, 0.0, self.level - (r < 0))
        if self.intercept:
            balance = -self.average(u) / np.maximum(self.average(is_tied), 1e-300)
            u += is_tied * balance.clip(*self.slopes)[..., None]
        return u

    def curvature(self, eta: Array) -> Array:
        return np.zeros(eta.shape)

    @property
    def slopes(self) -> tuple[float, float]:
        return self.level - 1, self.level

    @property
    def kinks(self) -> tuple[Array, float, float]:
        return self.response, *self.slopes

    def describe(self) -> list[str]:
        return [f"eta is the {self.level:g} quantile of the response"]

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(
            rf"{symbols.mean}\max(\tau (y_i - \eta_i), (\tau - 1)(y_i - \eta_i))",
            meanings=(
                rf"$\tau$ is the level, {self.level:g}",
                r"$r_i$ is $\tau$ for a row above the fit, $\tau - 1$ for one below it, and "
                "between the two for one on it",
            ),
        )

    def centre(self, y: Array) -> Array:
        return weighted_quantile(y, self.weights, self.level)

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        return self.centre(self.response - eta)

    def dual_metric(self, eta: Array, z: Array, moves: Array) -> Array:
        """Only the rows whose slope lies inside its range move (Dikin's scaling)."""
        return (z - self.slopes[0]) * (self.slopes[1] - z) * moves

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        r = self.response - eta
        return self.average(np.abs((self.level - (r < 0) - scale[..., None] * z) * r))

    def gain(self, correlation: Array, value: Array) -> Array:
        """As if the residuals were spread evenly over one unit, which is all that a scale needs."""
        return correlation**2 * self.unit / 2

    def curved_part(self, eta: Array, moves: Array) -> Array:
        return 0 * moves

    def linear_rows(self, eta: Array, z: Array, gap: float) -> tuple[Array, Array, bool]:
        """A row can leave its kink only to the side whose slope the dual point has."""
        r, (low, high) = self.response - eta, self.slopes
        is_off = np.abs(r) > TIE * (self.unit + np.abs(eta))
        return is_off | (z <= low * (1 - TIE)), is_off | (z >= high * (1 - TIE)), True
