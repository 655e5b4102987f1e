"""The problem that the working-set solver sees: separable penalties on a least-squares loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from problems.data import Data
from problems.form import Form
from problems.inputs import Array, Matrix, constant
from problems.norms import GroupNorm
from workbench.backends.compiled import Kernel

DUST = 1e-13  # a change that moves the fit by less than this share of the response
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

    def compressed(self) -> "LeastSquares":
        """The same loss, up to a constant, on no more rows than there are columns."""
        assert self.data is not None
        units = np.where(self.norms > 0, self.norms, np.inf)
        values, vectors = np.linalg.eigh(self.data.gram / np.outer(units, units))
        kept = values >= 1e-15 * values[-1]
        roots, vectors = np.sqrt(values[kept].clip(1e-300)), vectors[:, kept]
        matrix, ones = (vectors * roots * self.norms[:, None]).T, np.ones(len(roots))
        response = (self.at_zero / units) @ vectors / roots
        return LeastSquares(matrix, ones, 0 * ones, 0 * self.offsets, self.norms, response)

    @cached_property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @cached_property
    def is_tiny(self) -> bool:
        """Whether plain Python would finish long before the compiler did."""
        n, d = self.matrix.shape
        return d <= 64 and n * d <= 50_000

    @cached_property
    def size(self) -> float:
        """The response's norm, which is the scale of rounding in everything else."""
        return float(self.response @ self.response) ** 0.5

    def dust(self, chosen: Array) -> Array:
        """The size below which a change to each of these coefficients is rounding."""
        return DUST * self.size / self.norms[chosen]

    def residual(self, x: Array) -> Array:
        used = x.nonzero()[0]
        fitted = self.matrix[:, used] @ x[used] if 8 * len(used) < len(x) else self.matrix @ x
        return self.response - self.root_weights * fitted + self.ones * (self.offsets @ x)

    @property
    def at_zero(self) -> Array:
        """A' response."""
        return self.correlations(self.response) if self.data is None else self.data.correlations

    @property
    def gather_cost(self) -> int:
        """About how many columns a pass covers in the time that picking out one takes."""
        return 4 if self.is_sparse or self.matrix.flags.f_contiguous else 16

    def correlations(self, residuals: Array, chosen: Array | None = None) -> Array:
        """A'r, for one residual or for a row of them each, on all columns or the chosen."""
        rows = self._transposed if chosen is None else self._transposed[chosen]
        offsets = self.offsets if chosen is None else self.offsets[chosen]
        weighted = residuals * self.root_weights
        products = (rows @ weighted.T).T if self.is_sparse else weighted @ rows.T
        products -= (residuals @ self.ones)[..., None] * offsets
        return products

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T

    def write_columns(self, chosen: Array, out: Array) -> Array:
        """Dense columns of A, as the rows of `out`."""
        layout = self.matrix.ravel(order="K")
        layout.flags.writeable = False  # one type for numba, whether or not the user's array is
        steps = tuple(stride // 8 for stride in self.matrix.strides)
        centred = len(self.ones) - self.added_rows
        _gather(self.is_tiny, layout, steps, chosen, self.offsets, centred, self.root_weights, out)
        return out

    def column(self, j: int) -> Array:
        entries = self.matrix[:, [j]].toarray()[:, 0] if self.is_sparse else self.matrix[:, j]
        return (entries - self.offsets[j]) * self.root_weights

    def sparse_columns(self, chosen: Array) -> Matrix:
        """Columns of A before centring, as the rows of a CSR array."""
        rows = sparse.csr_array(self._transposed[chosen])
        rows.data *= self.root_weights[rows.indices]
        return rows


@Kernel
def _gather(
    layout: Array,
    steps: tuple[int, int],
    chosen: Array,
    offsets: Array,
    centred: int,
    root_weights: Array,
    out: Array,
) -> None:
    down, across = steps
    n = len(root_weights)
    height = n if down == 1 else 64  # rows that lie apart are read a cacheful at a time
    for top in range(0, n, height):
        for i, j in enumerate(chosen):
            for first, end, offset in ((top, centred, offsets[j]), (max(top, centred), n, 0.0)):
                target = out[i, first : min(end, top + height)]
                source, scale = layout[first * down + j * across :], root_weights[first:]
                if down == 1:
                    for row in range(len(target)):
                        target[row] = (source[row] - offset) * scale[row]
                else:
                    for row in range(len(target)):
                        target[row] = (source[row * down] - offset) * scale[row]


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
        ridge = constant(len(weights), 0.0) if form.ridge is None else form.ridge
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
        if values.ndim == 2:
            return np.array([self.block_norms(row) for row in values])
        return np.sqrt(np.bincount(self.groups, values * values))[self.groups]

    @cached_property
    def blocks_a_sign(self) -> bool:
        return not (self.lower.all() and self.upper.all())

    @property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        return self.weights, self.ridge, self.lower, self.upper

    def free(self, x: Array, level: float) -> Array:
        """The coordinates that are at neither a kink nor a bound."""
        smooth = (self.block_norms(x) > 0) | (level * self.weights == 0)
        return smooth & (self.lower < x) & (x < self.upper)

    def share_before_a_kink(self, x: Array, move: Array) -> float:
        """How much of a move leaves every group a tenth of its length."""
        assert self.groups is not None
        squares = np.bincount(self.groups, (self.weights * x) ** 2)
        losses = -np.bincount(self.groups, self.weights**2 * x * move)
        return float((0.9 * squares[losses > 0] / losses[losses > 0]).min(initial=1.0))

    def without_dust(self, x: Array, dust: Array) -> Array:
        """x with what is within `dust` of zero or of a bound put onto it."""
        x = np.where(np.abs(x) <= dust, 0.0, x)
        x = np.where(x <= self.lower + dust * (x != 0), self.lower, x)
        return np.where(x >= self.upper - dust * (x != 0), self.upper, x)

    def rounded(self, x: Array, units: Array, size: float) -> Array:
        """A conic solver's x, with what is nearly at a kink or a bound put onto it."""
        near = ROUGH_ZERO * max(size, np.abs(x * units).max())
        return self.without_dust(x, near / np.where(units > 0, units, np.inf))

    def face(self, x: Array) -> Array:
        """A code for each coordinate: its sign, or its group's presence, and the bound it is on."""
        kinked = self.weights * x
        signs = np.sign(kinked if self.groups is None else self.block_norms(kinked))
        return signs + 4 * (x == self.lower) + 8 * (x == self.upper)
