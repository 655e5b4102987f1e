"""Exact basis pursuit and the Dantzig selector, through their duals."""

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.operators import Transposed, UnitColumns, UnitGram
from workbench.backends.native.linear.program import LinearProgram, PrimalDual
from workbench.backends.native.linear.simplex import LEAST_ADMITTED, Simplex


class LimitedResidual(LinearProgram):
    """The least l1 norm with floor <= P x <= ceiling, by its dual in a multiplier v for each row.

    That minimises conjugate(P'v) - sum(min(floor v, ceiling v)), and its slopes in P'v are x.
    It starts from the support of a `lasso`'s theta, which is seldom many steps from the answer.
    """

    def __init__(self, form: Form, deadline: Deadline, lasso: Array) -> None:
        super().__init__(form, deadline)
        design, count, predictors = form.design, self.d + 1, UnitColumns(form.design)
        x, y = np.append(lasso, 0.0) / self.units[:count], form.loss.null_residual[self.counted]
        is_inside = (x != 0) & (self.lower[:count] < x) & (x < self.upper[:count])
        is_inside[-1] = design.is_centred
        support, weights = is_inside.nonzero()[0], design.weights[self.counted]
        P: Operator
        if form.band is None:
            P, self.centre, self.widths = predictors, y / self.unit, np.zeros(len(y))
            u = weights * (self.centre - predictors.times(x))  # over lambda, the lasso's dual point
            lam = predictors.transposed_times(u) @ (x * is_inside)
            lam /= self.weights[:count] @ np.abs(x * is_inside) or np.inf
            start, variables = u / (lam if lam > 0 else np.inf), np.arange(len(y))
        else:
            P = UnitGram(design)
            self.centre = predictors.transposed_times(weights * y / self.unit)
            self.widths = np.append(form.band / design.units / self.unit, 0.0)
            start, variables = np.zeros(count), support
        start = np.r_[start, np.zeros(len(self.units) - count)]
        prices, lower, upper = self.weights[:count], self.lower[:count], self.upper[:count]
        size = np.where(prices > 0, prices, prices[prices > 0].min(initial=self.unit))
        own, nearest_zero = len(start) + np.arange(count), np.clip(0.0, lower, upper)
        kinks = Kinks.of(
            (np.arange(len(start)), start, *self._slopes(0.0), 1.0),
            (own, -prices, lower - nearest_zero, 0.0, size),
            (own, prices, nearest_zero, upper, size),
        )
        M = Transposed(self._with_coupling(P))
        self.simplex = Simplex(M, kinks, np.arange(len(start)), LEAST_ADMITTED, deadline)
        self.simplex.pin(own[support] + count * (x[support] > 0), variables)

    def answer(self, value: float) -> PrimalDual:
        design, height = self.form.design, len(self.centre)
        v, slopes = self._solve(*self._slopes(value))
        if self.form.band is None:
            z = np.zeros(design.n)
            z[self.counted] = v[:height] / design.weights[self.counted] / self.unit
        else:
            z = v[: self.d] / design.units / self.unit
        return PrimalDual(self._theta(slopes[len(v) :]), -v[height:] / self.units[self.d + 1 :], z)

    def _slopes(self, value: float) -> tuple[Array, Array]:
        floor = np.concatenate([self.centre - value * self.widths, self.lower[self.d + 1 :]])
        ceiling = np.concatenate([self.centre + value * self.widths, self.upper[self.d + 1 :]])
        return -ceiling, -floor
