"""The objective near one point, as a smooth function of the coefficients that are free."""

import numpy as np

from problems.data.inputs import EPS, Array
from problems.data.matrices import CACHED_CELLS, dense, moments, spans
from problems.derived import cached_property
from workbench.certificates.support.model import Model

UNDERFLOW = 1e-150  # more than underflow can take from a residual, and its square is a double
CELL_WORK = 200  # multiplications that take as long as a few elementwise passes over one number


class Face:
    """A coefficient with a sign is free, and any other is held at zero or at a bound.

    The unknowns are the free coefficients and then the intercepts, which are those of the model's
    `columns`. If none are given, the best are taken.
    """

    def __init__(self, model: Model, x: Array, signs: Array, intercepts: Array | None) -> None:
        loss, d = model.loss, model.design.d
        self.model, self.x, self.signs, self.free = model, x, signs, signs.nonzero()[0]
        used = np.unique(np.flatnonzero((x != 0) | (signs != 0)) % d)
        self.block, by_output = model.columns(used), x.reshape(-1, d)[:, used]
        if intercepts is None:
            intercepts = np.zeros(len(by_output))
            if loss.intercept:
                eta = loss.plus_offset(self._times(np.c_[by_output, intercepts]))
                intercepts += loss.best_intercept(eta, loss.null_intercept)
        self.intercepts, self._values = intercepts, np.c_[by_output, intercepts]
        self.eta = loss.plus_offset(self._times(self._values))
        self.residual = loss.residual(self.eta)
        self.bounds = loss.error_bounds(self.eta)

        count = (len(intercepts) - loss.has_redundant_intercept) * loss.intercept
        self.size = len(self.free) + count
        self._outputs = np.r_[self.free // d, np.arange(count)]
        self._places = np.r_[used.searchsorted(self.free % d), np.full(count, len(used))]
        self.correlations = self._products(self.residual, self.block)
        self.slopes = self.on_unknowns(model.weights * signs)  # the gradient of the l1 norm

    @property
    def work(self) -> float:
        """About how many multiplications a step from here takes."""
        products = len(self.intercepts) * self.block.size + 2 * self.size**2
        cells = self.size * self.eta.size + self.model.design.matrix.size / 4
        return self.size * float(products) + CELL_WORK * cells

    def on_unknowns(self, by_coefficient: Array) -> Array:
        """With zero for the intercepts."""
        return np.r_[by_coefficient[self.free], np.zeros(self.size - len(self.free))]

    def move(self, step: Array) -> Array:
        """What this step in the unknowns adds to eta."""
        return self._times(self._spread(step))

    def reach(self, errors: Array) -> Array:
        """How far from `eta` the exact one is, if the unknowns may be off by so much."""
        return self._times(self._spread(errors), absolute=True) + self.eta_errors

    def imbalance(self, lam: float) -> Array:
        """Minus the objective's gradient."""
        return self.correlations - lam * (self.slopes + self.on_unknowns(self.model.ridge * self.x))

    def imbalance_errors(self, lam: float) -> Array:
        """All but what comes from `eta_errors`."""
        model = self.model
        of_penalty = self.on_unknowns(model.weight_errors + model.ridge_errors * np.abs(self.x))
        return self._products(self.residual_errors, self._sizes) + lam * of_penalty

    @cached_property
    def eta_errors(self) -> Array:
        loss, terms = self.model.loss, self._times(np.abs(self._values), absolute=True)
        of_sums = EPS * (self.block.shape[1] * terms + np.abs(self.eta))
        data = np.abs(loss.location)[..., None] + np.abs(self.eta) + terms
        return of_sums + self.bounds.predictor + self.model.data_rounding * data

    @cached_property
    def residual_errors(self) -> Array:
        """They include the rounding in a product with a column."""
        return self.bounds.residual + self.model.rounding * np.abs(self.residual) + UNDERFLOW

    @cached_property
    def of_all_columns(self) -> tuple[Array, Array]:
        """Each coefficient's correlation, and each column's norm as the Hessian measures it."""
        design = self.model.design
        curvature = self.bounds.curvature.reshape(-1, design.n).max(axis=0) * design.weights
        found = moments(
            design.matrix, self.residual.reshape(-1, design.n) * design.weights, curvature
        )
        return found[:-1].ravel(), np.sqrt(found[-1])

    def hessian(self, lam: float) -> Array:
        loss, hessian = self.model.loss, np.empty((self.size, self.size))
        for span in spans(self.size, 8 * CACHED_CELLS // self.eta.size):
            outputs = self._outputs[span]
            moves = np.zeros((len(outputs), len(self.intercepts), self.model.design.n))
            moves[np.arange(len(outputs)), outputs] = dense(self.block[:, self._places[span]]).T
            falls = loss.hessian_times(self.eta, moves.reshape(-1, *loss.shape))
            hessian[span] = self._products(falls, self.block)
        return hessian + np.diag(lam * self.on_unknowns(self.model.ridge))

    def hessian_norms(self, lam: float) -> Array:
        """The products of these bound the sum of the sizes of the terms in each of its entries."""
        squares = self._products(self.bounds.curvature, self.block**2)
        return np.sqrt(squares + lam * self.on_unknowns(self.model.ridge))

    @cached_property
    def _sizes(self) -> Array:
        return abs(self.block)

    def _spread(self, by_unknown: Array) -> Array:
        values = np.zeros(self._values.shape)
        values[self._outputs, self._places] = by_unknown
        return values

    def _times(self, values: Array, absolute: bool = False) -> Array:
        return (values @ (self._sizes if absolute else self.block).T).reshape(self.model.loss.shape)

    def _products(self, like_eta: Array, block: Array) -> Array:
        """For each unknown, the weighted mean of its column in `block` times one eta or several."""
        loss = self.model.loss
        products = (like_eta * loss.weights).reshape(-1, len(loss.weights)) @ block
        points = like_eta.shape[: -len(loss.shape)]
        return products.reshape(*points, *self._values.shape)[..., self._outputs, self._places]
