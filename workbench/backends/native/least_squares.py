"""The problem that the working-set solver sees: separable penalties on a least-squares loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from problems.data import Data
from problems.form import Form
from problems.inputs import Array, Matrix
from problems.norms import GroupNorm

ROUGH_ZERO = 1e-7  # relative to the fit


@dataclass
class LeastSquares:
    """||response - A x||^2 / 2, with A = root_weights * matrix - outer(ones, offsets)."""

    matrix: Matrix
    root_weights: Array
    ones: Array  # of unit norm, or zero without an intercept
    offsets: Array
    norms: Array
    response: Array
    data: Data | None = None  # whose Gram matrix is that of A
    added_rows: int = 0  # at the end, which are not data and so are not centred

    @classmethod
    def of(cls, data: Data) -> "LeastSquares":
        root = np.sqrt(data.weights)
        ones = root if data.intercept else np.zeros(data.n)
        return cls(data.matrix, root, ones, data.offsets, data.norms, root * data.response, data)

    @cached_property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @cached_property
    def size(self) -> float:
        """The response's norm, which is the scale of rounding in everything else."""
        return float(self.response @ self.response) ** 0.5

    def residual(self, x: Array) -> Array:
        used = x.nonzero()[0]
        fitted = self.matrix[:, used] @ x[used] if 8 * len(used) < len(x) else self.matrix @ x
        return self.response - self.root_weights * fitted + self.ones * (self.offsets @ x)

    def correlations(self, residuals: Array) -> Array:
        """A'r, for one residual or for a row of them each."""
        return (residuals * self.root_weights) @ self.matrix - (
            (residuals @ self.ones)[..., None] * self.offsets
        )

    def write_columns(self, chosen: Array, out: Array) -> Array:
        """Dense columns of A, as the rows of `out`."""
        out[:] = self.matrix.T[chosen]
        out[:, : len(self.ones) - self.added_rows] -= self.offsets[chosen, None]
        out *= self.root_weights
        return out

    def column(self, j: int) -> Array:
        entries = self.matrix[:, [j]].toarray()[:, 0] if self.is_sparse else self.matrix[:, j]
        return (entries - self.offsets[j]) * self.root_weights

    def sparse_columns(self, chosen: Array) -> Matrix:
        """Columns of A before centring, as the rows of a CSR array."""
        rows = sparse.csc_array(self.matrix[:, chosen]).T
        rows.data *= self.root_weights[rows.indices]
        return rows


@dataclass(frozen=True)
class Penalty:
    """level * (weighted l1 or group norm + sum(ridge * x^2) / 2), within bounds."""

    weights: Array
    ridge: Array
    lower: Array
    upper: Array
    groups: Array | None

    @classmethod
    def of(cls, form: Form, value: float) -> "Penalty":
        weights = form.norm.weights
        ridge = np.zeros(len(weights)) if form.ridge is None else form.ridge
        groups = form.norm.groups if isinstance(form.norm, GroupNorm) else None
        return cls(weights, ridge, *form.box(value), groups)

    def take(self, chosen: Array) -> "Penalty":
        groups = None if self.groups is None else self.groups[chosen]
        return Penalty(
            self.weights[chosen], self.ridge[chosen], self.lower[chosen], self.upper[chosen], groups
        )

    def block_norms(self, values: Array) -> Array:
        """For each coordinate, the l2 norm of `values` over its group."""
        if self.groups is None:
            return np.abs(values)
        return np.sqrt(np.bincount(self.groups, values**2))[self.groups]

    def rounded(self, x: Array, units: Array, size: float) -> Array:
        """A conic solver's x, with what is nearly at a kink or a bound put onto it."""
        near = ROUGH_ZERO * max(size, np.abs(x * units).max())
        x = np.where((self.block_norms(x * units) <= near) & (self.weights > 0), 0.0, x)
        reach = near / np.where(units > 0, units, np.inf)
        x = np.where(x <= self.lower + reach, self.lower, x)
        return np.where(x >= self.upper - reach, self.upper, x)

    def face(self, x: Array) -> Array:
        """A code for each coordinate: its sign, or its group's presence, and the bound it is on."""
        kinked = self.weights * x
        signs = np.sign(kinked if self.groups is None else self.block_norms(kinked))
        return signs + 4 * (x == self.lower) + 8 * (x == self.upper)
