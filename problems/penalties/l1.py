"""The weighted l1 norm (Tibshirani 1996). With a ridge it is the elastic net's penalty."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.patterns import Kind, Terms
from problems.penalties.penalty import Penalty

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class L1Penalty(Penalty):
    """sum_j weights_j |x_j|: every coordinate is a block of its own."""

    is_polyhedral = True

    def norm_expression(self, x: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return self.weights @ cp.abs(x)

    @classmethod
    def recognise(cls, terms: Terms) -> Penalty:
        return cls(terms.take_by_variable(Kind.ABS, 1))

    def norm(self, x: Array) -> Array:
        return np.abs(x) @ self.weights

    @property
    def blocks(self) -> Array:
        return np.arange(len(self.weights))

    def block_norms(self, x: Array) -> Array:
        return np.abs(x)

    def is_active(self, x: Array) -> Array:
        return x.astype(bool, copy=False)

    def norm_gradient(self, x: Array) -> Array:
        return self.weights * np.sign(x)

    def norm_hessian(self, x: Array) -> Matrix:
        return sparse.csr_array((len(x), len(x)))

    def keeps_out(self, q: Array, lam: float) -> Array:
        return np.abs(q) <= lam * self.weights

    def project(self, q: Array, lam: Array | float) -> Array:
        thresholds = lam * self.weights
        return np.minimum(np.maximum(q, -thresholds), thresholds)
