"""A standard form as a sum of kinks, in which the tuning value changes only slopes.

So each vertex is a feasible start for the next value of a path. A loss with kinks is such a sum as
it stands. A limit on the residual is one in its dual, where zero is feasible.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.inputs import Array
from problems.form import Form, Role
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.linear.kinks import Kinks, Operator
from workbench.backends.native.linear.operators import (
    Correlations,
    Predictors,
    Stacked,
    Transposed,
)
from workbench.backends.native.linear.simplex import ROUNDING, Simplex

SPARE, G = 100, 2
PERTURBATION = 1e-9  # well above rounding, and below the default tolerance
Answer = tuple[Array, Array, Array]  # theta, the coupling's multipliers, and the checker's z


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
        self._simplex: Simplex | None = None

    @abstractmethod
    def answer(self, value: float, perturbation: float) -> Answer: ...

    def propose(self, values: Array, careful: bool = False) -> Candidates:
        perturbation = PERTURBATION / 1000**careful
        answers = [self.answer(value, perturbation) for value in values.tolist()]
        coefs, multipliers, duals = map(np.array, zip(*answers, strict=True))
        return Candidates(coefs, None if self.coupling is None else multipliers, duals=duals)

    def with_coupling(self, M: Operator) -> Operator:
        return M if self.coupling is None else Stacked(M, self.coupling)

    def theta(self, x: Array, dust: float) -> Array:
        """In the data's units. Ties can leave an entry on a kink that is not pinned there."""
        x, (lower, upper) = x[: self.d], (each[: self.d] for each in self.form.box(0.0))
        theta = x * self.units[: self.d]
        for kink in (0.0, lower, upper):
            theta = np.where(np.abs(x - kink / self.units[: self.d]) <= dust, kink, theta)
        return theta.clip(lower, upper)


class KinkedLoss(Program):
    """loss + lam * l1, times n. The variables are theta and the intercept."""

    def answer(self, value: float, perturbation: float) -> Answer:
        form, count, rows = self.form, self.d + 1, np.count_nonzero(self.counted)
        assert form.loss.kinks is not None
        (y, low, high), shares = form.loss.kinks, rows * form.design.weights[self.counted]
        y, thresholds = y[self.counted] / self.unit, value * rows / self.unit * self.weights
        own = np.r_[np.arange(count), count + rows + np.arange(len(self.units) - count)]
        # A variable's first kink is where it starts, so it takes in any bound that lies there.
        start = np.where(own < count, np.clip(0.0, self.lower, self.upper), 0.0)
        on_lower, on_upper = ((own < count) & (start == each) for each in (self.lower, self.upper))
        below = np.where(on_lower, -np.inf, np.where(start > 0, thresholds, -thresholds))
        above = np.where(on_upper, np.inf, np.where(start < 0, -thresholds, thresholds))
        kinks = Kinks.of(
            (own, np.where((own < count) | (self.weights > 0), start, np.inf), below, above, 1.0),
            (own, np.where(on_lower, np.inf, self.lower), -np.inf, 0.0, 1.0),
            (own, np.where(on_upper, np.inf, self.upper), 0.0, np.inf, 1.0),
            (count + np.arange(rows), y, -high * shares, -low * shares, 1.0),
        )
        if self._simplex is None:
            M = self.with_coupling(Predictors(form.design))
            self._simplex = Simplex(M, kinks, 2000, G, self.deadline)
        v, slopes = self._simplex.solve(kinks, perturbation)
        z = np.zeros(form.design.n)
        z[self.counted] = (-slopes[count : count + rows] / shares).clip(low, high)
        multipliers = slopes[count + rows :] * self.unit / rows / self.units[count:]
        return self.theta(v, ROUNDING / 100 * max(1.0, np.abs(v).max())), multipliers, z


class LimitedResidual(Program):
    """The least l1 norm with floor <= P x <= ceiling, by its dual in a multiplier v for each row.

    That minimises conjugate(P'v) - sum(min(floor v, ceiling v)), and its slopes in P'v are x.
    """

    def __init__(self, form: Form, deadline: Deadline, near: Array | None = None) -> None:
        super().__init__(form, deadline)
        self.near = near
        design, predictors = form.design, Predictors(form.design)
        self.centre = form.loss.null_residual[self.counted] / self.unit
        self.widths, self.P = np.zeros(len(self.centre)), predictors
        if form.band is not None:
            self.centre = predictors.transposed_times(design.weights[self.counted] * self.centre)
            self.widths = np.append(form.band / design.units / self.unit, 0.0)
            self.P = Correlations(design)
        self.anchor = np.zeros(len(self.centre) + len(self.units) - self.d - 1)
        if near is not None and form.band is None:
            # The lasso's dual point, whose scale is the largest that is feasible.
            r = self.centre - predictors.times(np.append(near / self.units[: self.d], 0.0))
            u = r * design.weights[self.counted]
            strength = np.abs(predictors.transposed_times(u)) / np.where(self.weights > 0, self.weights, np.inf)[: self.d + 1]
            moved = np.append(near != np.clip(0.0, *form.box(0.0))[: self.d], False)
            if (lam := np.median(strength[moved]) if moved.any() else 0.0) > 0:
                self.anchor[: len(u)] = u / lam

    def _start_near(self, kinks: Kinks, theta: Array) -> None:
        x, first = np.append(theta / self.units[: self.d], 1.0), len(self.anchor)
        count = self.d + 1
        is_inside = (x != 0) & (self.lower[:count] < x) & (x < self.upper[:count])
        is_inside[-1] = self.form.design.is_centred
        columns = is_inside.nonzero()[0]
        variables = np.arange(len(self.centre)) if self.form.band is None else columns
        self._simplex.pin(kinks, first + columns + count * (x[columns] > 0), variables)

    def answer(self, value: float, perturbation: float) -> Answer:
        design, count, height = self.form.design, self.d + 1, len(self.centre)
        floor = np.r_[self.centre - value * self.widths, self.lower[count:]]
        ceiling = np.r_[self.centre + value * self.widths, self.upper[count:]]
        weights, lower, upper = self.weights[:count], self.lower[:count], self.upper[:count]
        size = np.where(weights > 0, weights, weights[weights > 0].min(initial=self.unit))
        own, nearest_zero = len(floor) + np.arange(count), np.clip(0.0, lower, upper)
        kinks = Kinks.of(
            (np.arange(len(floor)), self.anchor, -ceiling, -floor, 1.0),
            (own, -weights, lower - nearest_zero, 0.0, size),
            (own, weights, nearest_zero, upper, size),
        )
        if self._simplex is None:
            M = Transposed(self.with_coupling(self.P))
            self._simplex = Simplex(M, kinks, SPARE, 0.3, self.deadline)
            if self.near is not None:
                self._start_near(kinks, self.near)
        v, slopes = self._simplex.solve(kinks, perturbation)
        if self.form.role is Role.BAND:
            z = v[: self.d] / design.units / self.unit
        else:
            z = np.zeros(design.n)
            z[self.counted] = v[:height] / design.weights[self.counted] / self.unit
        return self.theta(slopes[own], ROUNDING), -v[height:] / self.units[count:], z
