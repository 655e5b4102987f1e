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
from workbench.backends.native.linear.kinks import Operator
from workbench.backends.native.linear.operators import Stacked
from workbench.backends.native.linear.simplex import Simplex
from workbench.parallel import one_blas_thread

PERTURBATION = 1e-9  # well above rounding, and below the default tolerance


class PrimalDual(NamedTuple):
    theta: Array
    multipliers: Array  # of the coupling
    z: Array  # the checker's dual point


class LinearProgram(ABC):
    """Its x is (theta, intercept, coupling @ theta), each divided by its entry of `units`."""

    simplex: Simplex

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
        lower, upper = form.box
        self.lower = np.insert(lower, self.d, -np.inf) / self.units
        self.upper = np.insert(upper, self.d, np.inf) / self.units
        self.weights = np.insert(form.penalty.weights, self.d, 0.0) * self.units
        self.perturbation = PERTURBATION

    @abstractmethod
    def answer(self, value: float) -> PrimalDual: ...

    @one_blas_thread()
    def propose(self, values: Array, careful: bool = False) -> Candidates:
        self.perturbation = PERTURBATION / 1000**careful
        coefs, multipliers, duals = map(np.array, zip(*map(self.answer, values), strict=True))
        return Candidates(coefs, None if self.coupling is None else multipliers, duals=duals)

    def _solve(self, below: Array, above: Array) -> tuple[Array, Array]:
        return self.simplex.solve(self.simplex.kinks.with_slopes(below, above), self.perturbation)

    def _with_coupling(self, M: Operator) -> Operator:
        return M if self.coupling is None else Stacked(M, self.coupling)

    def _theta(self, x: Array) -> Array:
        """In the data's units. Ties can leave an entry on a kink that is not pinned there."""
        x, units = x[: self.d], self.units[: self.d]
        lower, upper = (each[: self.d] for each in self.form.box)
        theta, dust = x * units, self.perturbation / 100 * max(1.0, np.abs(x).max())
        for kink in (0.0,) if self.form.bounds is None else (0.0, lower, upper):
            theta = np.where(np.abs(x - kink / units) <= dust, kink, theta)
        return theta.clip(lower, upper)
