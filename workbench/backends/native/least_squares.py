"""The least-squares loss that the working-set solver sees, and its products with the columns."""

from dataclasses import dataclass

import numpy as np

from problems.data.design import Design
from problems.data.inputs import EPS, Array, Matrix
from problems.derived import cached_property
from problems.form import Form
from workbench import costs
from workbench.backends.native import picking

RESOLUTION = 1e-13  # of the response, some 500 roundings: a smaller change to the fit is none
# Up to these, plain Python runs the kernels in less time than numba takes to load.
TINY_WIDTH, TINY_CELLS = 64, 50_000


@dataclass
class LeastSquares:
    """||response - A x||^2 / 2, with A = root_weights * matrix - outer(ones, centres)."""

    matrix: Matrix
    root_weights: Array
    ones: Array  # of unit norm, or zero without an intercept
    centres: Array
    norms: Array
    response: Array
    design: Design | None = None  # whose Gram matrix is that of A
    added_rows: int = 0  # at the end, which are not data and so are not centred
    rounding: float = RESOLUTION  # as a share of the response

    def __post_init__(self) -> None:
        self.is_sparse = not isinstance(self.matrix, np.ndarray)
        # Whether plain Python would finish before numba loaded. A Gram matrix has no rows to visit.
        (n, d), has_gram = self.matrix.shape, self.design is not None and not self.is_sparse
        self.is_tiny = d <= TINY_WIDTH and (has_gram or n * d <= TINY_CELLS)

    @classmethod
    def of(cls, form: Form) -> "LeastSquares":
        """The least-squares problem whose gradient at zero is that of the form's empty model."""
        design, root = form.design, np.sqrt(form.design.weights)
        ones = root.copy() if design.is_centred else np.zeros(len(root))
        response = root * form.loss.null_residual
        one = cls(design.matrix, root, ones, design.centres, design.norms, response, design)
        return Kronecker(one) if form.loss.outputs else one

    def compressed(self) -> "LeastSquares":
        """The same loss, up to a constant, on no more rows than there are columns."""
        assert self.design is not None
        units = np.where(self.norms > 0, self.norms, np.inf)
        values, vectors = np.linalg.eigh(self.design.gram / np.outer(units, units))
        kept = values >= 4 * EPS * values[-1]
        roots, vectors = np.sqrt(values[kept].clip(1e-300)), vectors[:, kept]
        matrix, ones = (vectors * roots * self.norms[:, None]).T, np.ones(len(roots))
        response = (self.null_correlations / units) @ vectors / roots
        return LeastSquares(matrix, ones, 0 * ones, 0 * self.centres, self.norms, response)

    @cached_property
    def scale(self) -> float:
        """The response's norm, which is the scale of rounding in everything else."""
        return float(self.response.dot(self.response)) ** 0.5

    @cached_property
    def response_mean(self) -> float:
        return float(self.response @ self.ones)

    def resolution(self, chosen: Array) -> Array:
        """The size below which a change to each of these coefficients is rounding."""
        return self.rounding * self.scale / self.norms[chosen]

    def residual(self, x: Array) -> Array:
        used = x.nonzero()[0]
        is_few = costs.share_of_all(self.matrix, 1, len(used)) < 1
        fitted = self.matrix[:, used] @ x[used] if is_few else self.matrix @ x
        return self.response - self.root_weights * fitted + self.ones * (self.centres @ x)

    @property
    def null_correlations(self) -> Array:
        """A' response."""
        return (
            self.correlations(self.response)
            if self.design is None
            else self.design.null_correlations
        )

    def correlations_at(self, x: Array) -> Array:
        return self.correlations(self.residual(x)) if x.any() else self.null_correlations

    def measured_at(self, x: Array, chosen: Array) -> tuple[Array, float]:
        """A'r on the chosen columns from the residual itself, and the residual's norm."""
        r = self.residual(x)
        return self.correlations(r, chosen), float(r @ r) ** 0.5

    def price(self, residuals: int, chosen: Array | None = None) -> float:
        """About what `correlations` costs."""
        return costs.products(self.matrix, residuals, None if chosen is None else len(chosen))

    def correlations(self, residuals: Array, chosen: Array | None = None) -> Array:
        """A'r, for one residual or for a row of them each, on all columns or the chosen."""
        weighted, centres = residuals * self.root_weights, self.centres
        if chosen is not None:
            products, centres = weighted @ self.matrix[:, chosen], centres[chosen]
        elif self.is_sparse:
            products = (self._transposed @ weighted.T).T
        else:
            products = weighted @ self.matrix
        shifts = np.multiply.outer(residuals.dot(self.ones), centres)
        return np.subtract(products, shifts, out=shifts)  # which has each residual's in a row

    @cached_property
    def _layout(self) -> Array:
        """Read-only, so that numba has one type whether or not the user's array is."""
        view = self.matrix.ravel(order="K").view()
        view.flags.writeable = False
        return view

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T

    def write_columns(self, chosen: Array, out: Array) -> Array:
        """Dense columns of A, as the rows of `out`."""
        down, across = self.matrix.strides
        where = self._layout, (down // 8, across // 8), chosen
        centring = self.centres, len(self.ones) - self.added_rows, self.root_weights
        picking.copy_dense(self.is_tiny and out.size <= TINY_CELLS, *where, *centring, out)
        return out

    def column(self, j: int) -> Array:
        entries = self.matrix[:, [j]].toarray()[:, 0] if self.is_sparse else self.matrix[:, j]
        return (entries - self.centres[j]) * self.root_weights

    def inner_products(self, left: Array, right: Array) -> Array:
        """Of these sparse columns of A with those."""
        products = (self.sparse_columns(left) @ self.sparse_columns(right).T).toarray()
        products -= np.outer(self.centres[left], self.centres[right])
        return products

    def sparse_columns(self, chosen: Array) -> Matrix:
        """Columns of A before centring, as the rows of a CSR array."""
        columns = self._transposed[chosen]
        columns.data *= self.root_weights.take(columns.indices)
        return columns


class Kronecker(LeastSquares):
    """The same A for each row of the response, all end to end. It gives only correlations."""

    def __init__(self, one: LeastSquares) -> None:
        norms, response = np.tile(one.norms, len(one.response)), one.response.ravel()
        super().__init__(
            one.matrix, one.root_weights, one.ones, one.centres, norms, response, one.design
        )
        self._one, self._count = one, len(one.response)
        self.is_tiny &= len(norms) <= TINY_WIDTH

    def price(self, residuals: int, chosen: Array | None = None) -> float:
        columns = None if chosen is None else np.unique(chosen % len(self.centres))
        return self._one.price(residuals * self._count, columns)

    def correlations(self, residuals: Array, chosen: Array | None = None) -> Array:
        by_output, points = residuals.reshape(-1, len(self.ones)), residuals.shape[:-1]
        if chosen is None:
            return self._one.correlations(by_output).reshape(*points, -1)
        outputs, columns = np.divmod(chosen, len(self.centres))
        columns, places = np.unique(columns, return_inverse=True)
        products = self._one.correlations(by_output, columns)
        return products.reshape(*points, self._count, len(columns))[..., outputs, places]
