"""The root of the mean squared residual, which is the square-root lasso's loss."""

from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.formula import Formula, Symbols
from problems.losses.base.norm import Norm
from problems.patterns import Kind, LossMatch, NoMatch, Terms

if TYPE_CHECKING:
    import cvxpy as cp


class Root(Norm):
    """It is the largest u'r over the unit ball, so its dual points lie in that ball."""

    name, equation, power, is_smooth = "root", "sqrt(RSS / n)", 1, False

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return cp.norm2(self.weighted_residual(eta))

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """One l2 norm of anything but the variables themselves."""
        taken = terms.take(Kind.LENGTH, lambda term: not term.is_on_variables)
        if len(taken) != 1 or taken[0].groups.any():
            raise NoMatch
        f = taken[0].function
        weights = (taken[0].weights * f.factors) ** 2
        return LossMatch.of_residual(cls(), f / f.factors, weights, weights.sum() ** 0.5)

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(rf"\sqrt{{{symbols.mean}r_i^2}}", (r"r_i = y_i - \eta_i",))

    def of_norm(self, norm: Array) -> Array:
        return norm

    def dual_point(self, eta: Array) -> Array:
        r = self.residual(eta)
        if self.intercept:  # the rounding in eta may be large beside r, and u must sum to zero
            r -= (r @ self.weights)[..., None]
        return r / np.maximum(self.norm(r), 1e-300)[..., None]

    def largest_scale(self, z: Array) -> Array:
        return 1 / np.maximum(self.norm(z), 1.0)

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        r = self.residual(eta)
        return self.norm(r) - scale * self.average(z * r)

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        return shift**2 / (np.hypot(value, shift) + value + 1e-300)

    def gain(self, correlation: Array, value: Array) -> Array:
        return correlation**2 * value / 2

    def curved_part(self, eta: Array, moves: Array) -> Array:
        """The loss is linear along the residual."""
        u = self.dual_point(eta)
        return moves - np.outer(self.average(moves * u), u)
