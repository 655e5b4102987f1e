"""A standard form as a sum of kinks, in which the tuning value changes only slopes.

So each vertex is a feasible start for the next value of a path. A loss with kinks is such a sum as
it stands. A limit on the residual is one in its dual.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.operators import (
    Correlations,
    Predictors,
    Stacked,
    Transposed,
)
from workbench.backends.native.linear.simplex import LEAST_ADMITTED, Simplex

PERTURBATION = 1e-9  # well above rounding, and below the default tolerance
NEAR_ROWS = 2_000  # to the fit: about as many as can cross it between two points of a path


class Answer(NamedTuple):
    theta: Array
    multipliers: Array  # of the coupling
    z: Array  # the checker's dual point


class Program(ABC):
    """Its x is (theta, intercept, coupling @ theta), each divided by its entry of `units`."""

    def __init__(self, form: Form, deadline: Deadline) -> None:
        design, self.form, self.deadline = form.design, form, deadline
        self.d, self.unit, self.counted = design.d, form.loss.unit or 1.0, design.weights > 0
        self.units, self.coupling = np.append(self.unit / design.units, self.unit), None
        if form.coupling is not None:
            coupling = form.coupling @ sparse.diags_array(self.units[:-1])
            sizes = row_sizes(coupling)
            self.coupling = sparse.csr_array(sparse.diags_array(1 / sizes) @ coupling)
            self.coupling.resize((len(sizes), self.d + 1))
            self.units = np.r_[self.units, sizes]
        lower, upper = form.box(0.0)
        self.lower = np.insert(lower, self.d, -np.inf) / self.units
        self.upper = np.insert(upper, self.d, np.inf) / self.units
        self.weights = np.insert(form.penalty.weights, self.d, 0.0) * self.units
        self.perturbation = PERTURBATION

    @abstractmethod
    def answer(self, value: float) -> Answer: ...

    def propose(self, values: Array, careful: bool = False) -> Candidates:
        self.perturbation = PERTURBATION / 1000**careful
        coefs, multipliers, duals = map(np.array, zip(*map(self.answer, values), strict=True))
        return Candidates(coefs, None if self.coupling is None else multipliers, duals=duals)

    def _with_coupling(self, M: Operator) -> Operator:
        return M if self.coupling is None else Stacked(M, self.coupling)

    def _theta(self, x: Array) -> Array:
        """In the data's units. Ties can leave an entry on a kink that is not pinned there."""
        x, units = x[: self.d], self.units[: self.d]
        lower, upper = (each[: self.d] for each in self.form.box(0.0))
        theta, dust = x * units, self.perturbation / 100 * max(1.0, np.abs(x).max())
        for kink in (0.0,) if self.form.bounds is None else (0.0, lower, upper):
            theta = np.where(np.abs(x - kink / units) <= dust, kink, theta)
        return theta.clip(lower, upper)


class KinkedLoss(Program):
    """loss + lam * l1, times the number of rows. The variables are theta and the intercept."""

    def __init__(self, form: Form, deadline: Deadline) -> None:
        super().__init__(form, deadline)
        self.rows = np.count_nonzero(self.counted)
        self.shares = self.rows * form.design.weights[self.counted]
        M = self._with_coupling(Predictors(form.design))
        self.simplex = Simplex(M, self._kinks(0.0), NEAR_ROWS, deadline)

    def answer(self, value: float) -> Answer:
        count, z = self.d + 1, np.zeros(self.form.design.n)
        v, slopes = self.simplex.solve(self._kinks(value), self.perturbation)
        z[self.counted] = -slopes[count : count + self.rows] / self.shares
        multipliers = slopes[count + self.rows :] * self.unit / self.rows / self.units[count:]
        return Answer(self._theta(v), multipliers, z)

    def _kinks(self, lam: float) -> Kinks:
        assert self.form.loss.kinks is not None
        (y, low, high), count, shares = self.form.loss.kinks, self.d + 1, self.shares
        thresholds = lam * self.rows / self.unit * self.weights
        is_variable = np.arange(len(self.units)) < count
        own = np.arange(len(self.units)) + self.rows * ~is_variable
        # A variable's first kink is where it starts, so it takes in any bound that lies there.
        start = np.clip(0.0, self.lower, self.upper) * is_variable
        on_lower, on_upper = (is_variable & (start == each) for each in (self.lower, self.upper))
        below = np.where(on_lower, -np.inf, np.where(start > 0, thresholds, -thresholds))
        above = np.where(on_upper, np.inf, np.where(start < 0, -thresholds, thresholds))
        rows = count + np.arange(self.rows)
        return Kinks.of(
            (own, np.where(is_variable | (self.weights > 0), start, np.inf), below, above, 1.0),
            (own, np.where(on_lower, np.inf, self.lower), -np.inf, 0.0, 1.0),
            (own, np.where(on_upper, np.inf, self.upper), 0.0, np.inf, 1.0),
            (rows, y[self.counted] / self.unit, -high * shares, -low * shares, 1.0),
        )


class LimitedResidual(Program):
    """The least l1 norm with floor <= P x <= ceiling, by its dual in a multiplier v for each row.

    That minimises conjugate(P'v) - sum(min(floor v, ceiling v)), and its slopes in P'v are x.
    It starts from the support of a `lasso`'s theta, which is seldom many steps from the answer.
    """

    def __init__(self, form: Form, deadline: Deadline, lasso: Array) -> None:
        super().__init__(form, deadline)
        design, count, predictors = form.design, self.d + 1, Predictors(form.design)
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
            P, self.centre = (
                Correlations(design),
                predictors.transposed_times(weights * y / self.unit),
            )
            self.widths = np.append(form.band / design.units / self.unit, 0.0)
            start, variables = np.zeros(count), support
        self._start = np.r_[start, np.zeros(len(self.units) - count)]
        M = Transposed(self._with_coupling(P))
        self.simplex = Simplex(M, self._kinks(0.0), LEAST_ADMITTED, deadline)
        self.simplex.pin(len(self._start) + support + count * (x[support] > 0), variables)

    def answer(self, value: float) -> Answer:
        design, height = self.form.design, len(self.centre)
        v, slopes = self.simplex.solve(self._kinks(value), self.perturbation)
        if self.form.band is None:
            z = np.zeros(design.n)
            z[self.counted] = v[:height] / design.weights[self.counted] / self.unit
        else:
            z = v[: self.d] / design.units / self.unit
        return Answer(self._theta(slopes[len(v) :]), -v[height:] / self.units[self.d + 1 :], z)

    def _kinks(self, value: float) -> Kinks:
        count = self.d + 1
        floor = np.concatenate([self.centre - value * self.widths, self.lower[count:]])
        ceiling = np.concatenate([self.centre + value * self.widths, self.upper[count:]])
        weights, lower, upper = self.weights[:count], self.lower[:count], self.upper[:count]
        size = np.where(weights > 0, weights, weights[weights > 0].min(initial=self.unit))
        own, nearest_zero = len(floor) + np.arange(count), np.clip(0.0, lower, upper)
        return Kinks.of(
            (np.arange(len(floor)), self._start, -ceiling, -floor, 1.0),
            (own, -weights, lower - nearest_zero, 0.0, size),
            (own, weights, nearest_zero, upper, size),
        )
