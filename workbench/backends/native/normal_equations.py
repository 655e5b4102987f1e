"""Least squares on a tall, sparse design with its rows summed away.

These are the covariance updates of Friedman, Hastie and Tibshirani (2010), on a sparse Gram matrix.
"""

import numpy as np

from problems.data.inputs import ALL, Array
from workbench.backends.native.least_squares import LeastSquares


class NormalEquations(LeastSquares):
    """A "residual" here is A'r over the columns' norms, so it has d entries in place of n.

    It moves along the columns of the Gram matrix, and a correlation is read from one entry.
    """

    has_rows = False

    def __init__(self, on_rows: LeastSquares) -> None:
        design = on_rows.design
        assert design is not None
        per_norm = (design.norms > 0) / design.units
        matrix, response = design.cross_products, design.null_correlations * per_norm
        centres, norms = design.centres, design.norms
        super().__init__(matrix, per_norm, centres * per_norm, centres, norms, response, design)
        self.on_rows, self.rounding, self.scale = on_rows, on_rows.rounding, on_rows.scale
        self.response_mean = 0.0

    def price(self, residuals: int, chosen: Array | None = None) -> float:
        return 0.0

    def correlations(self, residuals: Array, chosen: Array | None = None) -> Array:
        among = ALL if chosen is None else chosen
        return residuals[..., among] * self.norms[among]

    def inner_products(self, left: Array, right: Array) -> Array:
        products = self._transposed[left][:, right].toarray()
        products -= np.outer(self.centres[left], self.centres[right])
        return products

    def measured_at(self, x: Array, chosen: Array) -> tuple[Array, float]:
        return self.on_rows.measured_at(x, chosen)
