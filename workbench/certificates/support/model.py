"""A problem's numbers, each with a bound on its distance from the exact one.

The exact problem has the user's doubles for data, and its means, standard deviations and shares of
weight are real numbers. A sum of n terms is charged its worst case, n rounding units of the terms'
sizes (Higham 2002, chapter 3). `EPS` is two such units.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix
from problems.estimator import StandardEstimator
from problems.form import Role


class Model:
    """Minimise loss + lam * (weights' |x| + ridge' x^2 / 2) within `lower` and `upper`.

    With a `radius`, lam is the unknown multiplier of weights' |x| <= radius.
    """

    def __init__(self, problem: StandardEstimator, value: float) -> None:
        form = problem.form
        self.design, self.loss, self.weights = form.design, form.loss, form.penalty.weights
        self.ridge = np.zeros(form.size) if form.penalty.ridge is None else form.penalty.ridge
        self.radius = value if form.role is Role.RADIUS else None
        self.lower, self.upper = np.where(problem.is_idle, np.clip(0.0, *form.box), form.box)
        self.data_rounding = problem.data_rounding
        self._has_exact_weights = not (problem.standardize or problem.data_rounding)
        # Of a weighted sum over the rows: for the sum, the weights' own sum, and the centring.
        self.rounding = (self.design.n + 16) * EPS

        shares = self._scale_errors() if problem.standardize else np.zeros(problem.d)
        shares = problem.per_coefficient(shares + 4 * EPS + problem.data_rounding)
        self.weight_errors = shares * self.weights
        self.ridge_errors = shares * (2 + shares) * self.ridge

    def is_on_radius(self, x: Array) -> bool:
        """Whether the l1 norm is known to equal the radius exactly."""
        if not self._has_exact_weights and self.weights[x != 0].any():
            return False
        terms = zip(self.weights[x != 0], np.abs(x[x != 0]), strict=True)
        return sum(Fraction(weight) * Fraction(size) for weight, size in terms) == self.radius

    def columns(self, chosen: Array) -> Matrix:
        """These columns of X and then one of ones. Each entry has been rounded at most once.

        Where the design is centred, any constant may be taken from a column: no coefficient of the
        optimum changes, and no correlation there.
        """
        design, ones = self.design, np.ones((self.design.n, 1))
        if design.is_sparse:
            return sparse.hstack([design.matrix[:, chosen], sparse.csc_array(ones)], format="csc")
        centres = design.means[chosen] if design.is_centred else 0.0
        return np.hstack([design.X[:, chosen] - centres, ones])

    def stored_norms(self) -> Array:
        """For each column of the design's `matrix`, its root mean square or more."""
        design = self.design
        lost = 2 * EPS * np.abs(design.means) * (design.norms == 0) if design.is_centred else 0.0
        return design.norms + np.abs(design.centres) + lost

    def _scale_errors(self) -> Array:
        """Each standard deviation's relative error. A constant column's is zero by definition."""
        design = self.design
        if not design.is_centred:
            design = replace(design, is_centred=True).measured(np.empty((0, design.n)))
        return 4 * self.rounding * (1 + np.abs(design.centres) / design.units) ** 2
