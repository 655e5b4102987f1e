"""The checker's own linear algebra with A and b. Each row of an array is one point."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.constraints import row_sizes
from problems.data import EPS, Data
from problems.inputs import Array, Matrix

MANY = 50_000
MOST_DENSE_CELLS = 1_000_000  # of a block of sparse columns that is factorised densely


@dataclass(frozen=True)
class Residuals:
    """r = b - A theta, at the best intercept for each theta."""

    norms: Array
    correlations: Array  # A'r
    intercepts: Array
    used: Array  # the columns with a non-zero coefficient
    vectors: Array | None  # None when they came from the Gram matrix...
    doubt: Array | None = None  # ...where a correlation may be off by this times its column's norm


class Design:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.root_weights = np.sqrt(data.weights)
        # The most that rounding moves a correlation, per unit of the residual's norm.
        self.rounding = (16 + data.n**0.5) * EPS
        self.stored_norms = data.norms + np.abs(data.offsets)

    def residuals(self, coefs: Array) -> Residuals:
        data = self.data
        used = np.flatnonzero(coefs.any(axis=0))
        if 4 * len(used) > data.d or (len(coefs) == 1 and 16 * len(used) > data.d):
            r = data.response - coefs @ data.matrix.T
        else:
            r = data.response - coefs[:, used] @ data.matrix[:, used].T
        intercepts = np.zeros(len(coefs))
        if data.intercept:
            level = r @ data.weights
            r -= level[:, None]
            intercepts = data.y_mean + level - coefs[:, used] @ (data.means - data.offsets)[used]
        r *= self.root_weights
        return Residuals(np.sqrt(np.vecdot(r, r)), self.correlations(r), intercepts, used, r)

    def residuals_from_gram(self, coefs: Array) -> Residuals:
        """The same without a pass over X per point. One direct pass tests the Gram matrix."""
        data = self.data
        probe, at_zero = coefs.mean(axis=0), data.correlations * (data.norms > 0)
        at_probe = self.residuals(probe[None]).correlations[0]
        correlations = at_zero - coefs @ data.gram
        squares = data.y_norm**2 - np.vecdot(coefs, at_zero + correlations)
        disagreement = np.abs(at_zero - probe @ data.gram - at_probe)[data.norms > 0]
        seen = (disagreement / data.norms[data.norms > 0]).max(initial=0.0)
        doubt = 16 * EPS * (data.y_norm + np.abs(coefs) @ data.norms) + 4 * seen
        intercepts = data.y_mean - coefs @ data.means if data.intercept else np.zeros(len(coefs))
        used = np.flatnonzero(coefs.any(axis=0))
        return Residuals(np.sqrt(squares.clip(0)), correlations, intercepts, used, None, doubt)

    def correlations(self, u: Array) -> Array:
        """A'u. A constant column's is exactly zero."""
        weighted = u * self.root_weights
        products = weighted @ self.data.matrix
        if self.data.intercept:
            sums = weighted.sum(axis=1, keepdims=True)
            if products.size < MANY or not self._is_negligible(sums[:, 0], u):
                products -= sums * self.data.offsets
        if not self.data.norms.all():
            products[:, self.data.norms == 0] = 0.0
        return products

    def _is_negligible(self, sums: Array, u: Array) -> bool:
        """Whether u is so well centred that centring the columns would change only rounding."""
        return bool((np.abs(sums) <= 2 * EPS * np.sqrt(np.vecdot(u, u))).all())

    def columns(self, chosen: Array) -> Array:
        """Columns of A, dense."""
        block = self.data.matrix[:, chosen]
        block = block.toarray() if self.data.is_sparse else block
        varies = self.data.norms[chosen] > 0
        return (block - self.data.offsets[chosen]) * self.root_weights[:, None] * varies

    def least_move(
        self, chosen: Array, defects: Array, rows: Matrix, *, with_data: bool = True
    ) -> tuple[Array, Array]:
        """The smallest (du, dz) with A'du + rows' dz = defects on the chosen columns."""
        data, n = self.data, self.data.n
        units = data.units[chosen]
        rows = rows[:, chosen] @ sparse.diags_array(1 / units)
        lengths = row_sizes(rows)
        rows = sparse.diags_array(1 / lengths) @ rows
        cells = (n + rows.shape[0]) * len(chosen)
        if data.is_sparse and with_data and cells > MOST_DENSE_CELLS:
            moves = self._iterate(chosen, units, rows, defects / units)
        else:
            block = self.columns(chosen) / units if with_data else np.zeros((0, len(chosen)))
            system = np.vstack([block, rows.toarray()]).T
            moves = self._least_norm(system, (defects / units).T).T
        if not with_data:
            return np.zeros((len(defects), n)), moves / lengths
        return moves[:, :n], moves[:, n:] / lengths

    def _least_norm(self, system: Array, targets: Array) -> Array:
        """By the normal equations where they are well conditioned, since that is far quicker."""
        if len(system) <= system.shape[1]:
            products = system @ system.T
            with suppress(np.linalg.LinAlgError):
                if np.linalg.cholesky(products).diagonal().min() > 1e-3:
                    return system.T @ np.linalg.solve(products, targets)
        return np.linalg.lstsq(system, targets, rcond=self.rounding / 4)[0]

    def _iterate(self, chosen: Array, units: Array, rows: Matrix, defects: Array) -> Array:
        from scipy.sparse.linalg import LinearOperator, lsqr

        n, root = self.data.n, self.root_weights
        scale = (self.data.norms[chosen] > 0) / units
        block, offsets = self.data.matrix[:, chosen], self.data.offsets[chosen]
        system = LinearOperator(
            (len(chosen), n + rows.shape[0]),
            lambda v: scale * ((root * v[:n]) @ block - (root @ v[:n]) * offsets) + v[n:] @ rows,
            lambda v: np.r_[root * (block @ (scale * v) - offsets @ (scale * v)), rows @ v],
            dtype=float,
        )
        options = {"atol": 1e-12, "btol": 1e-12, "conlim": 1e12, "iter_lim": 2_000}
        return np.stack([lsqr(system, defect, **options)[0] for defect in defects])
