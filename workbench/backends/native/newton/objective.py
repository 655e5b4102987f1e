"""The objective on a working set, and how far points are from its minimum."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array
from problems.form import Form
from workbench.backends.native.newton.gradients import Gradient, Gradients
from workbench.backends.native.newton.predictors import Predictors
from workbench.backends.native.penalty import BoundedPenalty


@dataclass
class Points:
    """A row for each lambda."""

    lams: Array
    x: Array
    eta: Any  # this and the next are as in `Gradient`
    residuals: Array
    correlations: Array
    allowed: Array  # the violation of each KKT condition that counts as none
    errors: Array  # the largest violation, in those units

    @property
    def is_one_point(self) -> bool:
        """Whether several lambdas have yet to leave a start that they share."""
        return len(self.residuals) < len(self.lams)


class Objective:
    """A point holds the coordinates of `predictors`, and then any values of the coupling."""

    def __init__(self, form: Form, chosen: Array, is_tiny: bool = False) -> None:
        self.loss, self.predictors, self._form = form.loss, Predictors(form, is_tiny), form
        self.gradients = Gradients(self.predictors)
        count, length = self.predictors.intercepts, len(form.penalty.weights)
        free, (lower, upper) = np.full(count, np.inf), form.box
        bounds = np.concatenate([lower, -free]), np.concatenate([upper, free])
        self._whole = BoundedPenalty(form.penalty.extended(count), *bounds, form.bounds is not None)
        self._members, self._coupled = length + np.arange(count), np.arange(form.size, length)
        self.coupling = None
        if form.coupling is not None:
            zeros = sparse.csr_array((len(self._coupled), count))
            self.coupling = sparse.hstack([zeros, form.coupling], format="csr")
        self.unit = form.loss.unit or 1.0  # of eta
        typical = form.loss.typical_value / self.unit
        self._least_square = EPS * typical**2 + EPS**16  # of a residual
        self.extend(chosen)

    def extend(self, new: Array) -> None:
        self.predictors.extend(new)
        self._members = np.concatenate([self._members, new])
        self.penalty = self._whole.take(np.concatenate([self._members, self._coupled]))
        weights, norms = self.penalty.weights, self.predictors.norms
        norms = np.where(norms > 0, norms, 1.0)
        if self.coupling is not None:
            norms = np.r_[norms, 1 / (abs(self.coupling) @ (1 / norms)).clip(EPS**4)]
        # What an unpenalised coordinate leaves undone shows in the others, so it follows them.
        is_penalised = weights > 0
        weakest = (weights / norms).min(where=is_penalised, initial=np.inf)
        slopes = np.where(is_penalised, weights, (weakest if weakest < np.inf else 0.0) * norms)
        self._allowances = np.array([slopes, norms])  # per unit of lambda, and of noise

    @property
    def form(self) -> Form:
        """For its penalty, bounds and coupling, which are on these coordinates."""
        penalty = self.penalty
        bounds = (penalty.lower, penalty.upper) if penalty.is_bounded else None
        return replace(self._form, penalty=penalty.unbounded, bounds=bounds, coupling=self.coupling)

    def values(self, lams: Array, x: Array, eta: Array) -> Array:
        return self.loss.value(eta) + lams * self.penalty.unbounded.value(x)

    def points(
        self, lams: Array, x: Array, gradient: Gradient, precision: float, multipliers: Array
    ) -> Points:
        q, squares, residuals, eta = gradient
        if len(x) < len(lams):  # they share a start
            x, q, squares = (each.repeat(len(lams), axis=0) for each in (x, q, squares))
        whole, allowed = q, self.allowed(lams, precision, squares)
        if self.coupling is not None:
            whole = np.hstack([q - multipliers @ self.coupling, multipliers[None]])
        errors = self.errors(lams, x, whole, allowed)
        return Points(lams, x, eta, residuals, q, allowed, errors)

    def allowed(self, lams: Array, precision: float, squares: Array) -> Array:
        """`precision` times each threshold, and the rounding of a residual with this square."""
        # A wild point earns no more allowance, and with no minimiser it must not shrink for ever.
        noise = 8 * EPS * np.sqrt(np.fmin(squares, self.loss.null_norm**2) + self._least_square)
        return np.array([precision * lams, noise]).T @ self._allowances

    def errors(self, lams: Array, x: Array, correlations: Array, allowed: Array) -> Array:
        errors = self.penalty.block_norms(self.penalty.violations(x, correlations, lams) / allowed)
        return errors.max(axis=1, initial=0.0)

    def best_intercepts(self, theta: Array) -> Array:
        loss, intercepts = self.loss, np.zeros(self.predictors.intercepts)
        if not loss.intercept:
            return intercepts
        if not theta.any():
            return intercepts + loss.null_intercept
        eta = self.predictors.eta(np.r_[intercepts, theta][None])[0]
        return intercepts + loss.best_intercept(eta, loss.null_intercept)
