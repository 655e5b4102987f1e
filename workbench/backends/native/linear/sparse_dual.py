"""A loss with kinks on a long signal, whose vertices are too large for a dense tableau.

The dual of a sum of kinks has a slope in its range for each, and an equation for each variable.
HiGHS solves that with sparse factors, and the equations' multipliers are the variables.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from problems.data.constraints import LINEAR_PROGRAM
from problems.data.inputs import Array
from problems.errors import BackendError
from problems.form import Form
from workbench.backends.native.faces import Lifted, tidied
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.linear.kinked import KinkedProgram
from workbench.backends.native.linear.kinks import Kinks
from workbench.backends.native.linear.program import PrimalDual

MANY_ROWS, MOST_ROWS = 200, 1_000  # from which HiGHS is the quicker: for a sparse X, and for any


class SparseDual(KinkedProgram):
    @staticmethod
    def suits(form: Form) -> bool:
        """Whether X is sparse and the coupled rows many, or they are more than a tableau holds."""
        design, rows = form.design, 0 if form.coupling is None else form.coupling.shape[0]
        is_sparse = design.is_sparse or design.diagonal is not None
        return rows > (MANY_ROWS if is_sparse else MOST_ROWS)

    def answer(self, value: float) -> PrimalDual:
        assert self.coupling is not None
        design, count, thresholds = self.form.design, self.d + 1, value * self._thresholds
        own, X = np.arange(len(self.units)), sparse.csr_array(design.matrix)[self.counted]
        kinks = Kinks.of(
            (own, np.where(thresholds > 0, 0.0, np.inf), -thresholds, thresholds, 1.0),
            (own, self.lower, -np.inf, 0.0, 1.0),
            (own, self.upper, 0.0, np.inf, 1.0),
            self._row_kinks(len(own)),
        )
        ones = np.full((self.rows, 1), float(design.is_centred))
        predictors = sparse.hstack([X.multiply((design.norms > 0) / design.units), ones])
        M = sparse.vstack([sparse.eye_array(count), self.coupling, predictors], format="csr")
        found = linprog(
            kinks.at,
            A_eq=M[kinks.entry].T,
            b_eq=np.zeros(count),
            bounds=np.c_[kinks.below, kinks.above],
            method="highs-ds",  # twice as fast here as its interior-point method
            options=LINEAR_PROGRAM | {"time_limit": self.deadline.remaining},
        )
        if not found.success:
            raise BackendError("native's linear program was not solved. Try clarabel.")
        slopes = np.bincount(kinks.entry, found.x, M.shape[0])
        theta = self._with_exact_ties(found.eqlin.marginals)
        return self._answer(theta, slopes[len(own) :], slopes[count : len(own)])

    def _with_exact_ties(self, v: Array) -> Array:
        assert self.coupling is not None
        problem, values = Lifted.of(self.form, LeastSquares.of(self.form)), self.coupling @ v
        values *= np.abs(values) > self.perturbation / 1000 * (abs(self.coupling) @ np.abs(v))
        return tidied(problem, np.r_[self._theta(v), values * self.units[self.d + 1 :]])[: self.d]
