"""The checker's own linear algebra with A and b. Each row of an array is one point."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import sparse

from problems.constraints import row_sizes
from problems.data import EPS, Data
from problems.inputs import ALL, Array, Matrix
from problems.matrices import CACHED_CELLS, rows_of, spans

MANY = 50_000
MOST_DENSE_CELLS = 1_000_000  # of a block of sparse columns that is factorised densely


class Design:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.root_weights = np.sqrt(data.weights)
        # The most that rounding moves a correlation, per unit of the residual's norm.
        self.rounding = (16 + data.n**0.5) * EPS

    def stored_norms(self, chosen: Array | slice = ALL) -> Array:
        """At least the norms of the columns before centring, which set the size of rounding."""
        return self.data.norms[chosen] + np.abs(self.data.offsets[chosen])

    def fitted(self, x: Array, used: Array) -> Array:
        """`matrix` times the coefficients `x` of the columns `used`."""
        data = self.data
        if data.is_sparse:
            return np.ascontiguousarray((data.matrix[:, used] @ x.T).T)
        if not self.is_worth_gathering(len(x), len(used)):
            coefs = np.zeros((len(x), data.d))
            coefs[:, used] = x
            return coefs @ data.matrix.T
        parts = (x[:, span] @ rows for span, rows in self._gathered(used, len(x)))
        fitted = next(parts)
        for part in parts:
            fitted += part
        return fitted

    def correlations(self, u: Array, chosen: Array | slice = ALL) -> Array:
        """A'u on the chosen columns. A constant column's is exactly zero."""
        data, weighted = self.data, u * self.root_weights
        if isinstance(chosen, slice) or not self.is_worth_gathering(len(u), len(chosen)):
            products = (weighted @ data.matrix)[:, chosen]
        elif data.is_sparse:
            products = np.ascontiguousarray(weighted @ data.matrix[:, chosen])
        else:
            products = np.hstack([weighted @ rows.T for _, rows in self._gathered(chosen, len(u))])
        if data.intercept:
            sums = u @ self.root_weights
            if products.size < MANY or not self._is_negligible(sums, u):
                products -= sums[:, None] * data.offsets[chosen]
        if data.has_constant_columns:
            products[:, data.norms[chosen] == 0] = 0.0
        return products

    def _is_negligible(self, sums: Array, u: Array) -> bool:
        """Whether u is so well centred that centring the columns would change only rounding."""
        return bool((np.abs(sums) <= 2 * EPS * np.sqrt(np.vecdot(u, u))).all())

    def is_worth_gathering(self, points: int, columns: int) -> bool:
        """Costs are in passes over X: a product takes about one for every three points."""
        data, product = self.data, max(points / 3, 1)
        gathering = 3 if data.is_sparse or data.matrix.flags.f_contiguous else 12
        return columns * (gathering + product) < data.d * product

    def _gathered(self, chosen: Array, points: int) -> Iterator[tuple[slice, Array]]:
        """Columns of a dense `matrix` as rows, in blocks that are still in the cache when used."""
        for span in spans(len(chosen) or 1, max(CACHED_CELLS // self.data.n, 4 * points)):
            yield span, rows_of(self.data.matrix.T, chosen[span])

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
        from scipy.linalg import lstsq

        # By pivoted QR: the default driver's SVD can put a zero singular value above the cut-off.
        return lstsq(system, targets, self.rounding / 4, check_finite=False, lapack_driver="gelsy")[
            0
        ]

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
